// Strided views, which turn the ops' index arithmetic into tables of positions.
#pragma once

#include <top/ir/builder.h>

namespace top::ir::interpreter {

using Positions = std::vector<int64_t>;

Axes sizesOf(const Shape& shape);

/// Some elements of a row-major array: index `i...` is at `start + sum(i * strides)`.
struct View {
  /// All the elements of an array of this shape.
  static View of(const Shape& shape);

  /// The view with only these axes, in this order, and the others at index 0.
  [[nodiscard]] View only(AxesRef axes) const;
  [[nodiscard]] View without(AxesRef axes, AxesRef more = {}) const;
  /// Keeps `count` indices of `axis`, from `first` on, `step` apart.
  void restrict(int64_t axis, int64_t first, int64_t count, int64_t step = 1);
  /// The axes of the places, then those within a window. `shape` has the sizes of both.
  [[nodiscard]] View windows(AxesRef shape, AxesRef steps, AxesRef dilations) const;

  /// Where each element is, in row-major order.
  [[nodiscard]] Positions positions() const;

  int64_t start = 0;
  Axes sizes, strides;
};

/// The views have the same sizes.
void copy(const Buffer& source, const View& from, const Buffer& target, const View& to);
void copyEach(const Buffer& source, const Positions& from, const Buffer& target,
              const Positions& to);
/// The elements of the view, in row-major order, as an array of `spec`.
Buffer collect(const Buffer& source, const View& view, const Spec& spec);
Buffer filled(const Spec& spec, const Buffer& scalar);

} // namespace top::ir::interpreter
