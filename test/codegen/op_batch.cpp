#include "op_batch.h"

#include "object_runner.h"

#include <top/codegen/compile.h>
#include <top/error.h>
#include <top/ir/interpreter.h>
#include <top/ir/program.h>
#include <top/module.h>
#include <top/runtime/driver.h>

#include <catch2/catch.hpp>

#include <cstdlib>
#include <cstring>

namespace top::test {
namespace {

uint64_t edgeInteger(Random& random, DType dtype) {
  const uint64_t width = 8 * itemsize(dtype), sign = uint64_t{1} << (width - 1);
  const auto edges = std::to_array<uint64_t>(
      {0, 1, 2, 3, ~0ULL, ~1ULL, sign, sign - 1, sign + 1, width - 1, width, width + 1});
  return random.chance(0.75) ? edges[random.bits() % edges.size()]
                             : random.bits() >> random.integer(0, 63);
}

double edgeReal(Random& random, DType dtype) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  std::pair extremes{3.3e38, 1e-39};
  if (dtype == f16) extremes = {65504, 1e-6};
  if (dtype == f64) extremes = {1.7e308, 1e-310};
  const auto [huge, subnormal] = extremes;
  const auto edges = std::to_array<double>(
      {0, 0.5, 1, 1.5, 2.5, 128, 0x1p31, 0x1p63, huge, subnormal, infinity, std::nan("")});
  const double size =
      random.chance(0.75) ? edges[random.bits() % edges.size()] : random.real(0, 300);
  return random.chance(0.5) ? size : -size;
}

std::string describe(mlir::Value value) {
  std::string text;
  llvm::raw_string_ostream(text) << value;
  return text;
}

} // namespace

Data wholeData(int64_t low, int64_t high) {
  return [=](Random& random, const Spec& spec) {
    return random_whole_buffer(random, spec, low, high);
  };
}

Data realData(double low, double high) {
  return [=](Random& random, const Spec& spec) { return random_buffer(random, spec, low, high); };
}

Buffer edgeData(Random& random, const Spec& spec) {
  const Buffer buffer = random_whole_buffer(random, spec, 0, 1);
  const DType part = real_dtype(spec.dtype);
  for (int64_t i = 0; i < buffer.size(); ++i) {
    if (is_inexact(part)) {
      set_element(buffer, i, {edgeReal(random, part), edgeReal(random, part)});
    } else if (is_integer(part)) {
      const uint64_t bits = edgeInteger(random, part);
      std::memcpy(buffer.data() + i * itemsize(part), &bits, itemsize(part));
    }
  }
  return buffer;
}

Device testGpu() {
  const char* name = std::getenv("TOP_TEST_GPU"); // NOLINT(concurrency-mt-unsafe)
  return name != nullptr ? name : "vulkan";
}

Callable compileFor(mlir::ModuleOp module, Device device, const std::string& arch,
                    const std::vector<codegen::Setting>& tuning) {
  codegen::Options options{.arch = arch, .tuning = tuning};
  if (const char* other = std::getenv("TOP_TEST_OBJECT");
      other != nullptr && device == Device()) // NOLINT(concurrency-mt-unsafe)
    return asObject(module, {.arch = other});
  if (device != Device()) options.gpu = device.driver().target().gpu;
  const Entry entry =
      Module(codegen::compile(*mlir::OwningOpRef(module.clone()), options), device).entry();
  return [=](std::span<const Buffer> arguments) {
    std::vector<Buffer> placed;
    for (const Buffer& argument : arguments)
      placed.push_back(Buffer::copy_of(argument.spec(), argument.data()).to(device));
    std::vector<Buffer> results = entry(placed);
    for (Buffer& result : results) result = result.to(Device());
    for (auto [now, before] : llvm::zip_equal(placed, arguments))
      if (const std::string change = difference(now.to(Device()), before); !change.empty())
        throw Error(ErrorKind::internal, "the call wrote to an argument: " + change);
    return results;
  };
}

OpBatch::OpBatch(mlir::MLIRContext* context)
    : Builder(mlir::UnknownLoc::get(context), context), module_(mlir::ModuleOp::create(getLoc())) {
  setInsertionPointToEnd(module_->getBody());
  main_ = mlir::func::FuncOp::create(*this, "main", getFunctionType({}, {}));
  setInsertionPointToEnd(main_.addEntryBlock());
  input(i8, {"n"});
}

ir::Val OpBatch::input(DType dtype, const Shape& shape, Data data) {
  data_.push_back(std::move(data));
  return (*this)(main_.front().addArgument(arrayType(dtype, shape), getLoc()));
}

void OpBatch::compare(mlir::ValueRange values, Tolerance tolerance) {
  llvm::append_range(results_, values);
  tolerances_.resize(results_.size(), tolerance);
}

bool OpBatch::contains(llvm::StringRef opName) {
  const auto match = [&](mlir::Operation* op) {
    return op->getName().getStringRef() == opName ? mlir::WalkResult::interrupt()
                                                  : mlir::WalkResult::advance();
  };
  return main_.walk(match).wasInterrupted();
}

void OpBatch::check(llvm::ArrayRef<int64_t> sizes, Device device, const std::string& arch) {
  checkWith(sizes, [&](mlir::ModuleOp module) { return compileFor(module, device, arch, tuning); });
}

void OpBatch::checkWith(llvm::ArrayRef<int64_t> sizes, const Compiler& compile) {
  mlir::func::ReturnOp::create(*this, results_);
  main_.setType(
      getFunctionType(main_.front().getArgumentTypes(), mlir::ValueRange(results_).getTypes()));
  ir::verifyProgram(*module_);
  const Callable entry = compile(*module_);

  Random random(1);
  std::vector<bool> reported(results_.size());
  for (const int64_t n : sizes) {
    std::vector<Buffer> arguments;
    for (const auto& [argument, data] : llvm::zip_equal(main_.getArguments(), data_)) {
      Spec spec = ir::typeOf(argument).getSpec();
      for (Dim& size : spec.shape) size = size.substitute([&](Dim) { return n; });
      arguments.push_back(data(random, spec));
    }
    const std::vector<Buffer> expected = ir::interpret(main_, arguments), actual = entry(arguments);
    REQUIRE(actual.size() == expected.size());
    for (size_t i = 0; i < actual.size(); ++i) {
      const std::string text = difference(actual[i], expected[i], tolerances_[i]);
      if (text.empty() || reported[i]) continue;
      reported[i] = true;
      FAIL_CHECK(describe(results_[i]) << "\nwith n = " << n << ", " << text);
    }
  }
}

} // namespace top::test
