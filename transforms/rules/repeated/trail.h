// How an array depends on the values or the vectors of one `eigh` or `svd`.
#pragma once

#include "rules/rules.h"

namespace top::transforms {

/// A mask of the factors of an SVD. The vectors of `eigh` are on the left.
enum Sides : std::uint8_t { noSide, leftSide, rightSide, bothSides };

struct Trail {
  enum class Role : std::uint8_t {
    values,  ///< A function of each value.
    vectors, ///< Linear in each vector.
    pairs,   ///< Linear in each vector and in its conjugate, or in its partner on the other side.
  };

  Role role = Role::values;
  /// The array's axis for each batch axis of the factorisation, and last the one along values.
  Axes places;
  /// Position i along that axis belongs to value `first + step * i`.
  Dim first = 0;
  int64_t step = 1;
  /// For values on the diagonal of a matrix, its other axis.
  std::optional<int64_t> across;
  Sides sides = noSide;
  bool conjugated = false;

  /// For vectors and pairs, the same array computed from V E instead of the vectors V, where E is
  /// the off-diagonal perturbation within clusters (repeated.h).
  Val shadow;
  /// For values, an infinitesimal that moves with the other arguments of their function. May be
  /// null.
  Val drift;

  // These have an element for each matrix and position.

  /// Whether values that are equal have been treated differently, as by different weights.
  Val uneven;
  /// The order to which the weights of a vector vanish, as functions of its value.
  Val damping;

  [[nodiscard]] int64_t axis() const { return places.back(); }
  [[nodiscard]] Dim count() const { return uneven.shape().back(); }
  [[nodiscard]] bool hasValuesOf(const Trail& other) const {
    return first == other.first && step == other.step && count() == other.count();
  }

  /// The part of `all` that belongs to these positions, along `axis`.
  [[nodiscard]] Val window(Val all, int64_t along) const;
  [[nodiscard]] Val window(Val all) const { return window(all, all.rank() - 1); }
  /// From an element for each matrix and position to the array's shape, and back.
  [[nodiscard]] Val spread(Val each, ShapeRef shape) const;
  [[nodiscard]] Val collect(ir::Combiner combiner, Val x) const;

  /// The trail of the result of a layout op or a sum, unless that loses one of the places.
  [[nodiscard]] std::optional<Trail> after(Operation* op) const;
};

/// Whether a value is known to be the same all along an axis.
bool isUniform(Value value, int64_t axis);

} // namespace top::transforms
