// The ops that map each element on its own, and the scalar bodies that are made of them.
#pragma once

#include <top/ir/ops.h>
#include <top/signature.h>

#include <array>

namespace top::ir::interpreter {

/// An elementwise op, `convert`, `bitcast` or `reduce_precision`, on any number of elements.
class Pointwise {
public:
  using Inputs = std::array<const std::byte*, 3>;

  /// Nothing for any other op.
  static std::optional<Pointwise> of(mlir::Operation* op);

  /// Writes `count` elements of the result.
  void run(const Inputs& inputs, std::byte* output, int64_t count) const;
  [[nodiscard]] Buffer run(std::span<const Buffer> operands, const Spec& result) const;

private:
  enum class Form : uint8_t { copy, select, convert, reducePrecision, arithmetic };

  template <class Number>
  void calculate(const Inputs& inputs, std::byte* output, int64_t count) const;

  Form form_ = Form::copy;
  Elementwise kind_ = Elementwise::add;
  unsigned arity_ = 1;
  DType from_ = f32, to_ = f32;
  uint64_t exponentBits_ = 0, mantissaBits_ = 0;
};

/// The body of a reduction, scatter or sort, ready to run many times without allocating.
class ScalarBody {
public:
  ScalarBody(mlir::Region& body, const Bindings& bindings);

  void setArgument(size_t index, const Buffer& array, int64_t position);
  void run();
  void getResult(size_t index, const Buffer& array, int64_t position) const;
  [[nodiscard]] bool isResultTrue() const;

private:
  struct alignas(16) Register {
    std::array<std::byte, 16> bytes{};
  };
  struct Step {
    Pointwise op;
    std::array<size_t, 3> inputs{};
    size_t output = 0;
  };
  using Registers = llvm::SmallVector<size_t>;

  Registers append(mlir::Block& block, const Registers& arguments, const Bindings& bindings);
  size_t newRegister(const Buffer& initial = {});

  std::vector<Register> registers_;
  std::vector<Step> steps_;
  Registers results_;
};

mlir::Block& bodyOfCallee(mlir::func::CallOp call);

} // namespace top::ir::interpreter
