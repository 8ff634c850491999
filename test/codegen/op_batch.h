// Many uses of ops in one function, so that they compile together.
#pragma once

#include "support/buffers.h"

#include <top/codegen/tuning.h>
#include <top/device.h>
#include <top/ir/builder.h>

#include <mlir/IR/OwningOpRef.h>

#include <functional>

namespace top::test {

/// Makes the elements of an argument.
using Data = std::function<Buffer(Random&, const Spec&)>;

Data wholeData(int64_t low = -2, int64_t high = 2);
Data realData(double low, double high);
/// Where code goes wrong: extremes, infinities, NaN, zeros, subnormals, ties and shift widths.
Buffer edgeData(Random& random, const Spec& spec);

/// The GPU that tests run on: the one that TOP_TEST_GPU names, or else Vulkan's first.
Device testGpu();

using Callable = std::function<std::vector<Buffer>(std::span<const Buffer>)>;
using Compiler = std::function<Callable(mlir::ModuleOp)>;

/// Compiles `@main` for the device, and returns a function of arrays in main memory. If
/// TOP_TEST_OBJECT names a CPU, an object for that takes the place of a module for this one.
Callable compileFor(mlir::ModuleOp module, Device device, const std::string& arch = "native",
                    const std::vector<codegen::Setting>& tuning = {});

class OpBatch : public ir::Builder {
public:
  static constexpr Tolerance exactly{.signed_zeros = true};

  explicit OpBatch(mlir::MLIRContext* context);

  std::vector<codegen::Setting> tuning;

  /// A new argument. Its shape may use the symbol `n`.
  ir::Val input(DType dtype, const Shape& shape, Data data = wholeData());
  /// Returns the values from the function.
  void compare(mlir::ValueRange values, Tolerance tolerance = {});
  [[nodiscard]] bool contains(llvm::StringRef opName);
  /// Compiles the function, and checks it against the interpreter for each of these values of `n`.
  void check(llvm::ArrayRef<int64_t> sizes, const std::string& arch = "native") {
    check(sizes, Device(), arch);
  }
  void check(llvm::ArrayRef<int64_t> sizes, Device device, const std::string& arch);
  void checkWith(llvm::ArrayRef<int64_t> sizes, const Compiler& compile);
  void checkOnGpu(llvm::ArrayRef<int64_t> sizes) { check(sizes, testGpu(), "native"); }

private:
  mlir::OwningOpRef<mlir::ModuleOp> module_;
  mlir::func::FuncOp main_;
  std::vector<Data> data_;
  ir::Values results_;
  std::vector<Tolerance> tolerances_;
};

} // namespace top::test
