// Completes the derivative of V g(w) V^H, and of its like, where eigenvalues or singular values
// repeat.
//
// The rules of `eigh` and `svd` do not turn vectors within a cluster of equal values. The matrix W
// that the values stand for then gains entries E off its diagonal, for which the tangent of the
// vector w has no room. This follows the vectors and the values through the ops after them, and
// where something linear in the vectors meets a function of the values, it adds what X g(W) has
// over X g(w): the tangent X E g'(w). Without a cluster, E is zero.
#pragma once

#include "rules/rules.h"

namespace top::transforms {

class Clusters {
public:
  /// Takes each op after its rule. Returns what the tangent of its one result still lacks.
  Tangent follow(Jvp& d, Operation* op);

private:
  /// How an array depends on the vectors or values of one factorisation.
  struct Trail {
    Value coupling; ///< E, for all the values.
    /// The array's axis for each batch axis of the factorisation, and last the one along values.
    Axes places;
    /// Position i along that axis belongs to value `first + step * i`.
    Dim first = 0;
    int64_t step = 1;
    /// g'(w) for a function of the values. Null for what is linear in the vectors.
    Value slope;
    /// For the latter, how E acts on it.
    bool transposed = false, conjugated = false;

    [[nodiscard]] bool hasValuesOf(const Trail& other) const {
      return coupling == other.coupling && first == other.first && step == other.step;
    }
  };

  void start(Jvp& d, Operation* op);
  [[nodiscard]] const Trail* trailOf(Value value) const;
  static std::optional<Trail> throughLayout(Trail trail, Operation* op);
  [[nodiscard]] std::optional<Trail> throughElementwise(ir::ElementwiseOp op) const;
  [[nodiscard]] std::optional<Trail> throughDot(ir::DotOp op) const;
  Value slopeOf(Builder& b, Operation* op) const;
  Tangent missingTerm(Builder& b, Operation* op) const;
  /// X E
  static Val coupled(Val x, const Trail& trail);

  llvm::DenseMap<Value, Trail> trails_;
};

} // namespace top::transforms
