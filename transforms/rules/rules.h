// The op interface behind which each op has its rules, side by side in one struct:
//
//   struct NegRules {
//     using Op = ir::NegOp;
//     static Tangent jvp(Jvp& d, Op op);                       // `Tangents` for several results
//     static void transpose(Cotangents& t, Op op, Val ct);     // only if the op can be linear
//     static Val batch(Batch& v, Op op);                       // `Values` for several results
//   };
//
// Loops, branches and calls have none: they are the structure that each transformation walks.
#pragma once

#include "rules/cotangents.h"
#include "rules/formulas.h"
#include "rules/tangent.h"

#include <mlir/IR/IRMapping.h>

namespace top::transforms {

using Tangents = SmallVector<Tangent, 2>;

/// What a JVP rule sees. It inserts after its op, whose operands and results it may use.
struct Jvp {
  explicit Jvp(Builder& builder) : b(builder) {}

  Builder& b;
  llvm::DenseMap<Value, Value> tangents;
  /// Pairs of an old value and a new one, whose uses change over when the transformation ends.
  SmallVector<std::pair<Value, Value>> replacements;

  Tangent operator()(Value primal) const { return b(tangents.lookup(primal)); }
  /// Has the type of `primal`, so for blocks, whose tangents are `f32`, it is always zeros.
  [[nodiscard]] Val orZeros(Value primal) const {
    return (primal.getDefiningOp<ir::QuantizeOp>() ? Tangent() : (*this)(primal))
        .orZerosLike(b(primal));
  }
  void replace(ValueRange old, ValueRange with) {
    for (auto [from, to] : llvm::zip_equal(old, with)) replacements.emplace_back(from, to);
  }
};

/// What a batching rule sees. The batch is always the first axis, and a rule batches every result.
struct Batch {
  Builder& b;
  Dim size;
  /// The values of the function of one example that differ between examples.
  ValueSet varying;
  mlir::IRMapping mapping;

  [[nodiscard]] bool varies(Value value) const { return varying.contains(value); }
  /// What a value has become. It has the batch axis only if it varies.
  [[nodiscard]] Val get(Value value) const { return b(mapping.lookupOrDefault(value)); }
  /// What a value has become, with the batch axis.
  Val operator()(Value value) const;
  [[nodiscard]] Values all(ValueRange values) const;
  [[nodiscard]] Shape shapeOf(Value value) const { return prepend(size, typeOf(value).getShape()); }
};

Type batchedType(Type example, Dim size);

struct RulesTraits {
  /// Each is null where the op lacks it.
  struct Concept {
    Tangents (*jvp)(Jvp&, Operation*) = nullptr;
    void (*transpose)(Cotangents&, Operation*) = nullptr;
    Values (*batch)(Batch&, Operation*) = nullptr;
    /// True if the derivative is zero wherever there is one.
    bool (*isFlat)(Operation*) = nullptr;
    /// Builds the op from others, to be differentiated in its place, or returns nothing.
    Values (*expand)(Builder&, Operation*) = nullptr;
  };
  template <class>
  struct Model;
  template <class>
  struct FallbackModel;
  template <class, class>
  struct ExternalModel;
};

class RulesInterface : public mlir::OpInterface<RulesInterface, RulesTraits> {
public:
  using OpInterface::OpInterface;
  /// All null for an op without the interface.
  static const Concept& of(Operation* op);
};

/// The external model that gives an op the rules of a struct.
template <class Rules>
struct RulesModel : RulesInterface::Concept {
  using Interface = RulesInterface;
  using Op = Rules::Op;

  RulesModel() {
    if constexpr (requires { Rules::jvp; })
      jvp = [](Jvp& d, Operation* op) { return Tangents{Rules::jvp(d, cast<Op>(op))}; };
    if constexpr (requires(Cotangents& t, Op op) { Rules::transpose(t, op); })
      transpose = [](Cotangents& t, Operation* op) { Rules::transpose(t, cast<Op>(op)); };
    else if constexpr (requires { Rules::transpose; })
      transpose = [](Cotangents& t, Operation* op) {
        Rules::transpose(t, cast<Op>(op), t.take(op->getResult(0)));
      };
    if constexpr (requires { Rules::batch; })
      batch = [](Batch& v, Operation* op) { return Values{Rules::batch(v, cast<Op>(op))}; };
    if constexpr (requires { Rules::isFlat; })
      isFlat = [](Operation* op) { return Rules::isFlat(cast<Op>(op)); };
    if constexpr (requires { Rules::expand; })
      expand = [](Builder& b, Operation* op) { return Rules::expand(b, cast<Op>(op)); };
  }
};

template <class... Rules>
void attachRules(mlir::MLIRContext* context) {
  (mlir::OperationName(Rules::Op::getOperationName(), context)
       .template attachInterface<RulesModel<Rules>>(),
   ...);
}

/// Gives all ops their rules, unless they have them.
void loadRules(mlir::MLIRContext* context);
void loadElementwiseRules(mlir::MLIRContext* context);
void loadLayoutRules(mlir::MLIRContext* context);
void loadIndexingRules(mlir::MLIRContext* context);
void loadReductionRules(mlir::MLIRContext* context);
void loadLinearAlgebraRules(mlir::MLIRContext* context);
void loadQuantizedRules(mlir::MLIRContext* context);
void loadFactorizationRules(mlir::MLIRContext* context);
void loadCollectiveRules(mlir::MLIRContext* context);
void loadStackRules(mlir::MLIRContext* context);

/// True of the types whose values can have a tangent other than zero.
bool isDifferentiable(Type type);

/// `rule` completes "... has no".
[[noreturn]] void failMissingRule(Operation* op, std::string_view rule);
[[noreturn]] void failNotLinear(Operation* op);

/// The JVP of an op that is linear in all of its inexact operands together: the op on the tangents.
struct Linear {
  static Tangents jvp(Jvp& d, Operation* op);
};

/// The JVP of an op that is linear in each of its two operands.
struct Bilinear {
  static Tangent jvp(Jvp& d, Operation* op);
};

/// The tangent of out = combiner(x, y).
Tangent combinerJvp(ir::Combiner combiner, Val x, Val y, Val out, Tangent dx, Tangent dy);

/// Copies a scalar body to the insertion point, for vectors of `size` elements.
Values inlineBatched(Builder& b, Block& body, ValueRange arguments, Dim size);

} // namespace top::transforms
