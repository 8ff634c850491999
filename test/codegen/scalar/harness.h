// Compiles expansions of `ScalarLowering` on their own, and maps them over arrays.
#pragma once

#include "scalar/scalar.h"

#include <functional>
#include <span>
#include <string>
#include <vector>

namespace top::test {

struct Machine {
  std::string arch;
  int lanes; ///< 0 for scalars.
  /// A CPU whose choice of expansions to take instead, though the code runs on `arch`.
  std::string imitates;

  [[nodiscard]] codegen::Arithmetic arithmetic() const;
};

/// This CPU, on x86 also one without fused multiply-add, and this CPU with a Cortex-M4's
/// expansions.
std::vector<Machine> machines();

class ScalarKernels {
public:
  using Body = std::function<mlir::Value(codegen::ScalarLowering&, mlir::ImplicitLocOpBuilder&,
                                         mlir::ValueRange)>;

  explicit ScalarKernels(Machine machine);
  ScalarKernels(const ScalarKernels&) = delete;
  ScalarKernels& operator=(const ScalarKernels&) = delete;
  ~ScalarKernels();

  /// Each returns the number by which to run the kernel. All come before the first run.
  size_t add(std::vector<DType> operands, DType result, const Body& body);
  size_t add(ir::Elementwise kind, DType dtype);

  /// Elements go in and out as their bits.
  std::vector<uint64_t> run(size_t kernel, std::span<const std::vector<uint64_t>> operands);

private:
  void load();

  Machine machine_;
  mlir::MLIRContext context_{mlir::MLIRContext::Threading::DISABLED};
  mlir::OwningOpRef<mlir::ModuleOp> module_;
  size_t count_ = 0;
  void* library_ = nullptr;
};

/// The bits of the nearest element of a floating-point dtype, and the value of any real element.
uint64_t encode(DType dtype, long double value);
long double decode(DType dtype, uint64_t bits);

} // namespace top::test
