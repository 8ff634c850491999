#include "harness.h"

#include <top/error.h>
#include <top/ir/interpreter.h>

#include <catch2/catch.hpp>

namespace top::test {
namespace {

using Complex = std::complex<double>;
using mlir::func::FuncOp;

constexpr int64_t examples = 3;

/// Tests draw the same numbers whichever others run.
Random& generator() {
  static std::string test;
  static Random random(0);
  if (const std::string now = Catch::getResultCapture().getCurrentTestName(); now != test) {
    test = now;
    random = Random(1);
  }
  return random;
}

Buffer randomLike(const Buffer& buffer) {
  return is_inexact(buffer.dtype()) ? random_buffer(generator(), buffer.spec())
                                    : Buffer::zeros(buffer.spec());
}

Buffer tabulate(const Spec& spec, llvm::function_ref<Complex(int64_t)> at) {
  const Buffer buffer = Buffer::allocate(spec);
  for (int64_t i = 0; i < buffer.size(); ++i) set_element(buffer, i, at(i));
  return buffer;
}

Complex at(const Buffer& buffer, int64_t i) { return Complex(element(buffer, i)); }

/// The pairing under which cotangents are not conjugated, and the size of its terms.
std::pair<double, double> pairing(llvm::ArrayRef<Buffer> left, llvm::ArrayRef<Buffer> right) {
  double sum = 0;
  double size = 0;
  for (auto [a, b] : llvm::zip_equal(left, right)) {
    REQUIRE(a.spec() == b.spec());
    for (int64_t i = 0; i < a.size(); ++i) {
      sum += (at(a, i) * at(b, i)).real();
      size += std::abs(at(a, i) * at(b, i));
    }
  }
  return {sum, size};
}

void checkPrefix(const Buffers& actual, const Buffers& expected) {
  for (auto [a, e] : llvm::zip(actual, expected)) checkClose(a, e);
}

void checkDifferences(const Sample& sample, const Sample& forward, llvm::ArrayRef<unsigned> in) {
  constexpr double step = 1e-6;
  const auto moved = [&](double by) {
    Buffers inputs = sample.arguments;
    for (auto [k, position] : llvm::enumerate(in)) {
      const Buffer& x = sample.arguments[position];
      const Buffer& v = forward.arguments[sample.arguments.size() + k];
      inputs[position] = tabulate(x.spec(), [&](int64_t i) { return at(x, i) + by * at(v, i); });
    }
    return sample.run(inputs);
  };
  const Buffers above = moved(step);
  const Buffers below = moved(-step);
  const Buffers results = forward.run();
  for (size_t k = 0; k < above.size(); ++k) {
    INFO("the tangent of result " << k);
    double largest = 1;
    for (int64_t i = 0; i < above[k].size(); ++i)
      largest = std::max(largest, std::abs(at(above[k], i)));
    checkClose(
        results[above.size() + k],
        tabulate(above[k].spec(),
                 [&](int64_t i) { return (at(above[k], i) - at(below[k], i)) / (2 * step); }),
        1e-6 + (1e-8 * largest));
  }
}

void checkPair(const Sample& sample, const Sample& forward, const Sample& reverse) {
  const Buffers values = sample.run();
  const Buffers tangents = forward.run();
  const Buffers cotangents = reverse.run();
  checkPrefix(tangents, values);
  checkPrefix(cotangents, values);
  const size_t count = sample.arguments.size();
  const auto [left, leftSize] = pairing(llvm::ArrayRef(tangents).drop_front(values.size()),
                                        llvm::ArrayRef(reverse.arguments).drop_front(count));
  const auto [right, rightSize] = pairing(llvm::ArrayRef(forward.arguments).drop_front(count),
                                          llvm::ArrayRef(cotangents).drop_front(values.size()));
  CHECK(std::abs(left - right) <= 1e-11 * (1 + leftSize + rightSize));
}

Buffer exampleOf(const Buffer& batch, int64_t index) {
  const Spec one{batch.dtype(), Shape(batch.shape().begin() + 1, batch.shape().end())};
  return Buffer::copy_of(one, batch.data() + (index * batch.byte_size() / examples));
}

} // namespace

mlir::MLIRContext* sharedContext() {
  static const auto context = ir::makeContext();
  return context.get();
}

Buffer reals(Shape shape, double low, double high) {
  return random_buffer(generator(), {f64, std::move(shape)}, low, high);
}
Buffer complexes(Shape shape) { return random_buffer(generator(), {c128, std::move(shape)}); }
Buffer doubles(Shape shape, const std::vector<double>& values) {
  return make_buffer({f64, std::move(shape)}, values);
}
Buffer integers(Shape shape, const std::vector<double>& values) {
  return make_buffer({i32, std::move(shape)}, values);
}

Sample::Sample(Buffers arguments, const Build& build) : Sample({}, std::move(arguments), build) {}

Sample::Sample(const std::vector<Spec>& specs, Buffers arguments, const Build& build)
    : arguments(std::move(arguments)) {
  ir::Builder b(mlir::FileLineColLoc::get(sharedContext(), "sample.cpp", 7, 0), sharedContext());
  module_ = mlir::ModuleOp::create(b.getLoc());
  llvm::SmallVector<mlir::Type> types;
  for (auto [i, argument] : llvm::enumerate(this->arguments))
    types.push_back(
        ir::ArrayType::of(sharedContext(), i < specs.size() ? specs[i] : argument.spec()));
  b.setInsertionPointToEnd(module_->getBody());
  auto main = FuncOp::create(b, "main", b.getFunctionType(types, {}));
  b.setInsertionPointToEnd(main.addEntryBlock());
  Vals inputs;
  for (const mlir::Value argument : main.getArguments()) inputs.push_back(b(argument));
  const ir::Values results = build(b, inputs);
  mlir::func::ReturnOp::create(b, results);
  main.setType(b.getFunctionType(types, mlir::ValueRange(results).getTypes()));
}

Sample::Sample(Buffers arguments, std::string_view text)
    : arguments(std::move(arguments)),
      module_(ir::parseProgram(sharedContext(), text, "sample.mlir")) {}

Sample::Sample(Buffers arguments, mlir::ModuleOp module)
    : arguments(std::move(arguments)), module_(module.clone()) {}

FuncOp Sample::function() const { return ir::findFunction(*module_, "main"); }
std::string Sample::text() const { return ir::printProgram(*module_); }
Buffers Sample::run(const Buffers& inputs) const { return ir::interpret(function(), inputs); }

std::vector<unsigned> Sample::inexact() const {
  std::vector<unsigned> positions;
  for (auto [i, argument] : llvm::enumerate(arguments))
    if (is_inexact(argument.dtype())) positions.push_back(i);
  return positions;
}

Sample Sample::with(llvm::function_ref<void(FuncOp)> transform, const Buffers& added) const {
  Sample copy(arguments, *module_);
  llvm::append_range(copy.arguments, added);
  transform(copy.function());
  ir::verifyProgram(*copy.module_);
  return copy;
}

Sample Sample::jvp(llvm::ArrayRef<unsigned> in, const DiffOptions& options) const {
  Buffers tangents;
  for (const unsigned position : in) tangents.push_back(randomLike(arguments[position]));
  return with([&](FuncOp f) { transforms::jvp(f, in, options); }, tangents);
}

Sample Sample::vjp(llvm::ArrayRef<unsigned> in, const DiffOptions& options) const {
  Buffers cotangents = run();
  for (Buffer& cotangent : cotangents) cotangent = randomLike(cotangent);
  return with([&](FuncOp f) { transforms::valueAndVjp(f, in, options); }, cotangents);
}

Sample Sample::grad(llvm::ArrayRef<unsigned> in, const DiffOptions& options) const {
  return with([&](FuncOp f) { transforms::valueAndGrad(f, in, options); });
}

Sample Sample::result(unsigned position) const {
  return with([&](FuncOp f) {
    mlir::Operation* terminator = f.front().getTerminator();
    const mlir::Value kept = terminator->getOperand(position);
    terminator->setOperands(kept);
    f.removeResAttrsAttr();
    f.setType(mlir::FunctionType::get(f.getContext(), f.getArgumentTypes(), kept.getType()));
  });
}

Sample Sample::vmap(llvm::ArrayRef<unsigned> in) const {
  std::vector<transforms::BatchAxis> axes(arguments.size());
  for (const unsigned position : in) axes[position] = 0;
  Sample batched = with([&](FuncOp f) {
    transforms::vmap(f, examples, axes, std::vector<transforms::BatchAxis>(f.getNumResults(), 0));
  });
  // Floats shrink, which keeps them in their domain, and the others step through some values.
  for (const unsigned position : in) {
    const Buffer& x = arguments[position];
    Spec spec = x.spec();
    spec.shape.insert(spec.shape.begin(), examples);
    batched.arguments[position] = tabulate(spec, [&](int64_t i) -> Complex {
      const int64_t example = i / x.size();
      const Complex value = at(x, i % x.size());
      if (is_inexact(x.dtype())) return value * (1 - (0.13 * static_cast<double>(example)));
      return x.dtype() == bool_ ? Complex((value != 0.0) != (example == 1))
                                : value + static_cast<double>(example);
    });
  }
  return batched;
}

void checkClose(const Buffer& actual, const Buffer& expected, double tolerance) {
  REQUIRE(actual.spec() == expected.spec());
  bool close = true;
  for (int64_t i = 0; i < actual.size(); ++i)
    close &= at(actual, i) == at(expected, i) || std::abs(at(actual, i) - at(expected, i)) <=
                                                     tolerance * (1 + std::abs(at(expected, i)));
  if (!close) UNSCOPED_INFO("actual " << to_string(actual) << "\nexpected " << to_string(expected));
  CHECK(close);
}

void checkClose(const Buffer& actual, const std::vector<double>& expected, double tolerance) {
  checkClose(actual, make_buffer(actual.spec(), expected), tolerance);
}

void checkAdjoint(const Sample& sample, llvm::ArrayRef<unsigned> in, const DiffOptions& options) {
  const Sample forward = sample.jvp(in, options);
  checkPair(sample, forward, sample.vjp(in, options));
}

void checkDerivatives(const Sample& sample, llvm::ArrayRef<unsigned> in, int order,
                      const DiffOptions& options) {
  const Sample forward = sample.jvp(in, options);
  const Sample reverse = sample.vjp(in, options);
  checkDifferences(sample, forward, in);
  checkPair(sample, forward, reverse);
  if (order == 1) return;
  for (const Sample* derivative : {&forward, &reverse}) {
    INFO((derivative == &forward ? "of the JVP" : "of the VJP"));
    std::vector<unsigned> all = in.vec();
    for (size_t i = sample.arguments.size(); i < derivative->arguments.size(); ++i)
      if (is_inexact(derivative->arguments[i].dtype())) all.push_back(i);
    checkDerivatives(*derivative, all, order - 1, options);
  }
}

void checkVmap(const Sample& sample, llvm::ArrayRef<unsigned> in) {
  INFO("vmap in " << in.size() << " arguments from " << in[0]);
  const Sample batched = sample.vmap(in);
  const Buffers results = batched.run();
  for (int64_t example = 0; example < examples; ++example) {
    Buffers inputs = sample.arguments;
    for (const unsigned position : in)
      inputs[position] = exampleOf(batched.arguments[position], example);
    for (auto [actual, expected] : llvm::zip_equal(results, sample.run(inputs)))
      checkClose(exampleOf(actual, example), expected, 1e-11);
  }
}

void checkEverything(const Sample& sample, const DiffOptions& options) {
  const std::vector<unsigned> inexact = sample.inexact();
  const auto all = llvm::to_vector(llvm::seq<unsigned>(sample.arguments.size()));
  checkDerivatives(sample, inexact, 2, options);
  checkVmap(sample, all);
  if (all.size() == 1) return;
  for (const unsigned position : all) {
    INFO("in argument " << position << " alone");
    if (inexact.size() > 1 && llvm::is_contained(inexact, position))
      checkDerivatives(sample, position, 1, options);
    checkVmap(sample, position);
  }
}

std::string errorOf(llvm::function_ref<void()> work) {
  try {
    work();
  } catch (const Error& error) {
    return error.what();
  }
  return {};
}

} // namespace top::test
