// The generator's choices, its operands, and the order of its steps.
#include "support/programs/generator.h"

#include <cmath>

namespace top::test {
namespace {

using ir::Elementwise;

constexpr int64_t maxRank = 4;
/// Far below 1, the least that a wrong index or a missed element changes.
constexpr double maxError = 1e-3;
constexpr double maxSmoothBound = 500;

bool mayRound(DType dtype) { return dtype == f32 || dtype == f64; }

Range rounded(Range range, DType dtype, int64_t roundings = 1) {
  if (!is_inexact(dtype)) return {dtype == bool_ ? 1 : unbounded};
  if (!range.exact() || range.bound > wholeLimit(dtype))
    range.error += static_cast<double>(roundings) * epsilon(dtype) * range.bound;
  return range;
}

} // namespace

double wholeLimit(DType dtype) { return 2 / epsilon(dtype); }

Range either(Range a, Range b) { return {std::max(a.bound, b.bound), std::max(a.error, b.error)}; }

Range plus(Range a, Range b, DType dtype) {
  return rounded({a.bound + b.bound, a.error + b.error}, dtype);
}

Range times(Range a, Range b, DType dtype) {
  return rounded({a.bound * b.bound, a.bound * b.error + (b.bound + b.error) * a.error}, dtype);
}

Range summed(Range each, int64_t count, DType dtype) {
  const auto terms = static_cast<double>(std::max<int64_t>(count, 1));
  return rounded({terms * each.bound, terms * each.error}, dtype, count);
}

Generator::Generator(RandomProgram& program, uint64_t seed, const ProgramOptions& options)
    : program_(program), options_(options), random_(seed),
      b_(program.function().getLoc(), program.function().front().getTerminator()) {
  large_ = options.large && chance(0.06);
  maxElements_ = options.smooth ? 100 : 1200;
  if (large_) maxElements_ = 160'000;
  usualDtype_ = options.smooth ? f64 : oneOf({f32, f32, f32, f64, f64, i32, randomDtype()});
  if (options.symbolic && chance(0.25)) {
    symbols_.emplace_back(Dim("n"), large_ ? integer(100, 300) : oneOf({0, 1, 2, 5, 8, 17, 35}));
    if (chance(0.4)) symbols_.emplace_back(Dim("m"), oneOf({0, 1, 3, 4, 16, 19}));
  }
}

ir::Axes Generator::permutation(int64_t rank) {
  ir::Axes axes;
  for (int64_t axis = 0; axis < rank; ++axis) axes.insert(axes.begin() + integer(0, axis), axis);
  return axes;
}

ir::Axes Generator::someAxes(int64_t rank, double probability) {
  ir::Axes axes;
  for (int64_t axis = 0; axis < rank; ++axis)
    if (chance(probability)) axes.push_back(axis);
  return axes;
}

DType Generator::randomDtype() {
  if (options_.smooth) return f64;
  if (chance(0.4)) return usualDtype_;
  return static_cast<DType>(integer(0, static_cast<int64_t>(c128)));
}

Dim Generator::randomSize(int64_t most) {
  if (!symbols_.empty() && chance(0.35)) {
    const Dim symbol = symbols_[integer(0, std::ssize(symbols_) - 1)].first;
    const Dim size = oneOf({symbol, symbol, symbol, symbol + 3, 2 * symbol + 1});
    if (actual(size) <= most) return size;
  }
  if (chance(0.02)) return 0;
  int64_t size = integer(1, 6);
  if (large_ && chance(0.8))
    size = chance(0.2) ? integer(most / 2, most) : integer(30, 400);
  else if (chance(0.4))
    size = (int64_t{4} << integer(0, 5)) + integer(-1, 1);
  return size <= most ? size : integer(1, std::max<int64_t>(most, 1));
}

Shape Generator::randomShape(int64_t rank) {
  Shape shape;
  for (int64_t axis = 0; axis < rank; ++axis) {
    const Dim size = randomSize(maxElements_ / 2 / std::max<int64_t>(count(shape), 1));
    shape.insert(shape.begin() + integer(0, axis), size);
  }
  return shape;
}

int64_t Generator::actual(Dim size) const {
  return size
      .substitute([&](Dim symbol) -> Dim {
        return llvm::find_if(symbols_, [&](auto bound) { return bound.first == symbol; })->second;
      })
      .value();
}

Buffer Generator::randomElements(DType dtype, ir::ShapeRef shape, int64_t low, int64_t high) {
  Spec spec{dtype};
  for (const Dim size : shape) spec.shape.emplace_back(actual(size));
  return random_whole_buffer(random_, spec, is_unsigned(dtype) ? 0 : low, high);
}

Item Generator::argument(DType dtype, ir::ShapeRef shape) {
  Range range{dtype == bool_ ? 1 : tameBound};
  Buffer elements = randomElements(dtype, shape, -4, 4);
  if (options_.smooth && dtype == f64) {
    elements = random_buffer(random_, elements.spec());
    range = {1, epsilon(f64)};
  } else if (is_integer(dtype) && chance(0.3)) {
    for (std::byte& byte : std::span(elements.data(), elements.byte_size()))
      byte = static_cast<std::byte>(random_.bits());
    range = {unbounded};
  }
  return {b_(program_.addArgument(b_.arrayType(dtype, shape), elements)), range};
}

Item Generator::fresh(DType dtype, ir::ShapeRef shape) {
  const int64_t rank = std::ssize(shape), choice = integer(0, 11);
  const Range constant{dtype == bool_ ? 1 : tameBound};
  if (choice == 0)
    return {b_.full(b_.arrayType(dtype, shape), static_cast<double>(integer(0, 3))), constant};
  if (choice == 1 && is_static(shape) && count(shape) > 0 && count(shape) < 100)
    return {b_.constant(randomElements(dtype, shape, -4, 4)), constant};
  if (choice == 2 && rank > 0 && (is_integer(dtype) || mayRound(dtype))) {
    const int64_t axis = integer(0, rank - 1);
    return {b_.iota(dtype, shape, axis),
            {is_integer(dtype) ? unbounded : static_cast<double>(actual(shape[axis]))}};
  }
  if (choice <= 5) {
    const ir::Axes axes = someAxes(rank, 0.5);
    Shape sizes;
    for (const int64_t axis : axes) sizes.push_back(chance(0.15) ? 1 : shape[axis]);
    const Item part = argument(dtype, sizes);
    return {b_.broadcast(part, shape, axes), part.range};
  }
  return argument(dtype, shape);
}

std::optional<Item> Generator::find(Filter filter) {
  const auto found = llvm::to_vector(llvm::make_filter_range(pool_, filter));
  if (found.empty()) return std::nullopt;
  return chance(0.55) ? found.back() : found[integer(0, std::ssize(found) - 1)];
}

Item Generator::pick(Filter filter) {
  if (const std::optional<Item> found = find(filter)) return *found;
  const DType dtype = mayRound(usualDtype_) ? usualDtype_ : f32;
  const Shape shape = randomShape(2);
  return {b_(program_.addArgument(b_.arrayType(dtype, shape), randomElements(dtype, shape, -4, 4))),
          {tameBound, options_.smooth ? epsilon(dtype) : 0}};
}

Item Generator::obtain(DType dtype, ir::ShapeRef shape, bool exact) {
  const auto usable = [&](const Item& item) {
    return item.range.exact() || (!exact && mayRound(dtype));
  };
  if (chance(0.6)) {
    const auto found =
        find([&](const Item& item) { return usable(item) && item.shape() == shape; });
    if (found) return converted(*found, dtype);
  }
  if (chance(0.4)) {
    std::optional<Item> found = find(usable);
    if (found) found = resized(*found, shape);
    if (found) return converted(*found, dtype);
  }
  return fresh(dtype, shape);
}

ir::Val Generator::indices(DType dtype, ir::ShapeRef shape, int64_t limit) {
  const int64_t high = std::min<int64_t>(limit + 1, itemsize(dtype) == 1 ? 120 : 30'000);
  if (chance(0.6))
    return b_(
        program_.addArgument(b_.arrayType(dtype, shape), randomElements(dtype, shape, -1, high)));
  const Item any = obtain(dtype, shape);
  return chance(0.3) ? b_(any)
                     : apply(Elementwise::rem, any, any.like(static_cast<double>(high + 1)));
}

Item Generator::converted(const Item& item, DType dtype) {
  if (item.dtype() == dtype) return item;
  if (dtype == bool_) return {chance(0.3) ? b_.convert(item, bool_) : item > 0, {1}};
  if (is_integer(dtype)) {
    const bool kept = is_signed(dtype) && item.range.bound < 128;
    return {b_.convert(item, dtype), {kept ? item.range.bound : unbounded}};
  }
  const Item source = item.range.bound > wholeLimit(dtype) ? tame(item) : item;
  return {b_.convert(source, dtype), rounded(source.range, dtype)};
}

std::optional<Item> Generator::resized(Item item, ir::ShapeRef shape) {
  if (item.type().getNumElements() == element_count(shape))
    return Item{b_.reshape(item, shape), item.range};
  // Surplus axes merge into the first; those that are missing come from a broadcast.
  const size_t rank = std::min(shape.size(), item.shape().size());
  if (rank == 0 && item.rank() > 0) {
    const Dim size = item.type().getNumElements();
    if (least(size) == 0) return std::nullopt;
    const int64_t index = integer(0, least(size) - 1);
    return Item{b_.reshape(b_.sliceAxis(b_.reshape(item, size), 0, index, index + 1), {}),
                item.range};
  }
  Shape merged = item.shape().take_back(rank).vec(), high;
  if (rank > 0) merged[0] *= element_count(item.shape().drop_back(rank));
  for (const auto [from, to] : llvm::zip_equal(merged, shape.take_back(rank))) {
    if (!(to - from).is_static()) return std::nullopt;
    high.push_back(to - from);
  }
  const ir::Val padded =
      b_.pad(b_.reshape(item, merged), b_.scalar(item.dtype(), 1), Shape(rank), high);
  return Item{b_.broadcastTo(padded, shape), either(item.range, {1})};
}

Item Generator::tame(const Item& item) {
  if (item.range.bound <= tameBound) return item;
  const auto wrap = [&](ir::Val x) {
    if (is_integer(x.dtype()) || (item.range.exact() && chance(0.7)))
      return apply(Elementwise::rem, x, x.like(5));
    return apply(Elementwise::clamp, x.like(-4), x, x.like(4));
  };
  if (is_complex(item.dtype())) {
    const ir::Val real = wrap(apply(Elementwise::real, item));
    return {apply(Elementwise::complex, real, wrap(apply(Elementwise::imag, item))), {tameBound}};
  }
  if (options_.smooth && !item.range.exact())
    return {apply(Elementwise::atan, item), {2, item.range.error}};
  return {wrap(item), {4, item.range.error}};
}

Item Generator::moderate(const Item& item) {
  if (!is_inexact(item.dtype())) return item;
  const bool roomy = item.range.exact() && itemsize(item.dtype()) > 2 && !options_.smooth;
  return roomy && item.range.bound <= 200 ? item : tame(item);
}

void Generator::offer(mlir::Value value, Range range) {
  const Item item{b_(value), range};
  if (item.rank() > maxRank || count(item.shape()) > maxElements_) return;
  if (options_.smooth) {
    if (item.dtype() == f64 && range.bound > maxSmoothBound) return;
  } else if (!range.exact() && (!mayRound(item.dtype()) || range.error > maxError)) {
    return;
  }
  pool_.push_back(item);
  if (depth_ == 0) program_.errors[value] = range.error;
}

void Generator::step() {
  struct Step {
    void (Generator::*run)();
    int weight;
  };
  const int control = std::max(0, 4 - 2 * depth_ - (large_ ? 2 : 0));
  const auto steps = std::to_array<Step>({
      {&Generator::unary, 4},
      {&Generator::transcendental, options_.smooth ? 14 : 4},
      {&Generator::binary, 16},
      {&Generator::compare, 2},
      {&Generator::select, 3},
      {&Generator::convert, 4},
      {&Generator::reduce, 8},
      {&Generator::normalize, 3},
      {&Generator::reduceWith, 2},
      {&Generator::cumulative, 2},
      {&Generator::sort, large_ ? 0 : 2},
      {&Generator::dot, large_ ? 16 : 6},
      {&Generator::convolution, 1},
      {&Generator::transpose, 5},
      {&Generator::reshape, 5},
      {&Generator::broadcast, 4},
      {&Generator::slice, 4},
      {&Generator::pad, 3},
      {&Generator::concatenate, 3},
      {&Generator::windows, 2},
      {&Generator::dynamicSlice, 2},
      {&Generator::dynamicUpdateSlice, 3},
      {&Generator::gather, 3},
      {&Generator::scatter, 3},
      {&Generator::scan, control},
      {&Generator::whileLoop, control / 2},
      {&Generator::cond, control / 2},
  });
  int total = 0;
  for (const Step& each : steps) total += each.weight;
  int64_t ticket = integer(0, total - 1);
  const Step& chosen =
      *llvm::find_if(steps, [&](Step each) { return (ticket -= each.weight) < 0; });
  (this->*chosen.run)();
}

// Returns what nothing uses, so that every step counts, and at times any value, which may be an
// argument, a value that is also updated in place, or a result already.
void Generator::finish() {
  ir::Values results;
  for (const Item& item : pool_) {
    if (options_.smooth && item.dtype() != f64) continue;
    const bool last = item.use_empty() && !llvm::isa<mlir::BlockArgument>(item);
    if (last || chance(0.06)) results.push_back(item);
    if (last && chance(0.04)) results.push_back(item);
  }
  if (results.empty()) results.push_back(pool_.front());
  program_.setResults(results);
}

void Generator::generate() {
  const Item first = argument(usualDtype_, randomShape(oneOf({0, 1, 1, 2, 2, 2, 2, 3, 3, 4})));
  for (const auto& [symbol, value] : symbols_) argument(usualDtype_, symbol);
  pool_.push_back(first);
  const int64_t steps = integer(1, large_ ? (options_.steps + 1) / 2 : options_.steps);
  for (int64_t i = 0; i < steps; ++i) step();
  finish();
}

RandomProgram randomProgram(mlir::MLIRContext* context, uint64_t seed,
                            const ProgramOptions& options) {
  ir::Builder builder(mlir::UnknownLoc::get(context), context);
  RandomProgram program;
  program.module = mlir::ModuleOp::create(builder.getLoc());
  builder.setInsertionPointToEnd(program.module->getBody());
  auto main = mlir::func::FuncOp::create(builder, "main", builder.getFunctionType({}, {}));
  builder.setInsertionPointToEnd(main.addEntryBlock());
  mlir::func::ReturnOp::create(builder);
  Generator(program, seed, options).generate();
  return program;
}

} // namespace top::test
