// Programs with their arguments, and the checks that all transformations of them must pass.
#pragma once

#include "support/buffers.h"

#include <top/ir/builder.h>
#include <top/ir/program.h>
#include <top/transforms/transforms.h>

#include <functional>

namespace top::test {

using Buffers = std::vector<Buffer>;
using Vals = std::vector<ir::Val>;
using Build = std::function<ir::Values(ir::Builder&, const Vals&)>;
using transforms::DiffOptions;

mlir::MLIRContext* sharedContext();

Buffer reals(Shape shape, double low = -1, double high = 1);
Buffer complexes(Shape shape);
Buffer doubles(Shape shape, const std::vector<double>& values);
Buffer integers(Shape shape, const std::vector<double>& values);

/// A function `@main`. Each transformation gives a verified copy, with random arguments added.
class Sample {
public:
  Sample(Buffers arguments, const Build& build);
  /// With these types, which may be symbolic.
  Sample(const std::vector<Spec>& specs, Buffers arguments, const Build& build);
  Sample(Buffers arguments, std::string_view text);
  Sample(Buffers arguments, mlir::ModuleOp module);

  [[nodiscard]] mlir::func::FuncOp function() const;
  [[nodiscard]] std::string text() const;
  [[nodiscard]] Buffers run() const { return run(arguments); }
  [[nodiscard]] Buffers run(const Buffers& inputs) const;
  /// The positions of the floating-point and complex arguments.
  [[nodiscard]] std::vector<unsigned> inexact() const;

  [[nodiscard]] Sample with(llvm::function_ref<void(mlir::func::FuncOp)> transform,
                            const Buffers& added = {}) const;
  [[nodiscard]] Sample jvp(llvm::ArrayRef<unsigned> in, const DiffOptions& options = {}) const;
  [[nodiscard]] Sample vjp(llvm::ArrayRef<unsigned> in, const DiffOptions& options = {}) const;
  [[nodiscard]] Sample grad(llvm::ArrayRef<unsigned> in, const DiffOptions& options = {}) const;
  /// Returns only this result.
  [[nodiscard]] Sample result(unsigned position) const;
  /// Over three examples, which differ in the arguments `in`.
  [[nodiscard]] Sample vmap(llvm::ArrayRef<unsigned> in) const;

  Buffers arguments;

private:
  mlir::OwningOpRef<mlir::ModuleOp> module_;
};

void checkClose(const Buffer& actual, const Buffer& expected, double tolerance = 1e-12);
void checkClose(const Buffer& actual, const std::vector<double>& expected,
                double tolerance = 1e-12);

/// <Jv, w> = <v, Jᵀw>, and both modes keep the function's values.
void checkAdjoint(const Sample& sample, llvm::ArrayRef<unsigned> in,
                  const DiffOptions& options = {});
/// That, and the JVP against central differences; then the same for both modes, down to `order`.
void checkDerivatives(const Sample& sample, llvm::ArrayRef<unsigned> in, int order,
                      const DiffOptions& options = {});
/// `vmap` against a loop.
void checkVmap(const Sample& sample, llvm::ArrayRef<unsigned> in);
/// Second derivatives and `vmap` in all arguments, and first derivatives and `vmap` in each alone.
void checkEverything(const Sample& sample, const DiffOptions& options = {});

/// The message of the `Error` that `work` throws, or nothing.
std::string errorOf(llvm::function_ref<void()> work);

} // namespace top::test
