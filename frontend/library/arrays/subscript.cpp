// NumPy's indexing. An index that picks one box becomes a slice; any other, a gather or a scatter.
#include "core/literals.h"

#include <top/creation.h>
#include <top/elementwise.h>
#include <top/indexing.h>
#include <top/layout.h>
#include <top/sets.h>

namespace top {
using namespace detail;

namespace {

using Kind = Index::Kind;

/// What an index takes from one axis: `size` positions from `start` on, or those in `places`.
struct Pick {
  Dim start = 0, size = 1;
  std::int64_t step = 1;
  Array places; ///< Of i64, with negative ones already wrapped.
  bool is_range = false;
};

Pick pick_range(const Slice& range, Dim size) {
  if (range.step == 0) fail(ErrorKind::invalid_argument, "the step of a slice is 0");
  const bool forward = range.step > 0;
  const Dim first = forward ? 0 : -1, last = forward ? size : size - 1;
  // An end that a symbolic size may or may not reach is checked when the program is called.
  const auto resolve = [&](const Slice::End& end, Dim open) {
    if (!end.position) return open;
    const Dim position = *end.position < 0 ? *end.position + size : *end.position;
    if (position < first) return first;
    return position > last ? last : position;
  };
  const Dim start = resolve(range.start, forward ? first : last);
  const Dim stop = resolve(range.stop, forward ? last : first);
  const Dim span = forward ? stop - start : start - stop;
  if (span <= 0) return {.size = 0, .is_range = true};
  const Dim count = (span - 1) / (forward ? Dim(range.step) : -Dim(range.step)) + 1;
  return {.start = start, .size = count, .step = count == 1 ? 1 : range.step, .is_range = true};
}

/// The positions of the true elements, as an array of integers for each axis of the mask.
Arrays positions_in(const Array& mask) {
  const Buffer elements = try_evaluate(mask);
  if (!elements) return nonzero(mask);
  const Buffer flags = elements.to({});
  std::vector<std::vector<std::int64_t>> positions(mask.rank());
  for (auto [flat, chosen] : llvm::enumerate(flags.elements<bool>())) {
    if (!chosen) continue;
    auto rest = static_cast<std::int64_t>(flat);
    for (std::size_t axis = mask.rank(); axis-- > 0;) {
      positions[axis].push_back(rest % mask.shape()[axis].value());
      rest /= mask.shape()[axis].value();
    }
  }
  Arrays arrays;
  for (const auto& each : positions) arrays.push_back(array(each));
  return arrays;
}

std::size_t axes_used(const Index& index) {
  if (index.kind == Kind::newaxis || index.kind == Kind::ellipsis) return 0;
  return index.kind == Kind::array && index.array.dtype() == bool_ ? index.array.rank() : 1;
}

/// An index, resolved against an array.
class Selection {
public:
  Selection(Array x, std::span<const Index> indices) : x_(std::move(x)) {
    std::size_t used = 0;
    for (const Index& index : indices) used += axes_used(index);
    if (used > x_.rank()) {
      fail(ErrorKind::rank_mismatch, "{} indices are too many for {}", used, x_.spec());
    }
    if (std::ranges::count(indices, Kind::ellipsis, &Index::kind) > 1) {
      fail(ErrorKind::invalid_argument, "an index can have only one ellipsis");
    }
    for (const Index& index : indices) add(index, x_.rank() - used);
    while (picks_.size() < x_.rank()) add(all, 0);

    // The axes of the index arrays go where those stood, or first if something stood between them.
    const std::size_t place = runs_ > 1 ? 0 : first_run_;
    shape_.insert(shape_.begin() + static_cast<std::ptrdiff_t>(place), batch_.begin(),
                  batch_.end());
    sources_.insert(sources_.begin() + place, batch_.size(), from_arrays);
  }

  [[nodiscard]] Array get() const {
    if (element_count(shape_) == 0) return cast(zeros(shape_, x_.dtype()), Type::of(x_));
    if (batch_.empty()) return reshape(get_box(), shape_);
    const Scattered at = scattered();
    const ir::Val gathered = builder().gather(value(x_), value(at.indices), at.indexing, at.window);
    return reshape(wrap(gathered, x_.is_weak()), shape_);
  }

  [[nodiscard]] Array update(ir::Combiner combiner, const Array& values) const {
    check_storable(values, x_.dtype());
    if (x_.dtype() == bool_ && combiner != ir::Combiner::set) {
      const bool is_or = combiner == ir::Combiner::add || combiner == ir::Combiner::max;
      combiner = is_or ? ir::Combiner::any : ir::Combiner::all;
    }
    (combiner == ir::Combiner::add ? check_addend : check_holds)(values, x_.dtype());
    const Array updates = broadcast_to(wrap(converted_value(values, x_.dtype())), shape_);
    if (element_count(shape_) == 0) return x_;
    if (batch_.empty() && llvm::all_of(picks_, [](const Pick& pick) { return pick.step == 1; })) {
      return update_box(combiner, updates);
    }
    const Scattered at = scattered();
    const ir::Val input = value(x_), indices = value(at.indices);
    return wrap(builder().scatter(combiner, input, indices, value(reshape(updates, at.shape)),
                                  at.indexing, batch_.empty()));
  }

private:
  /// In `sources_`, for axes of the result that are not an axis of the array.
  static constexpr std::int64_t from_arrays = -1, from_newaxis = -2;

  void add(const Index& index, std::size_t left_out) {
    const bool is_point = index.kind == Kind::position || index.kind == Kind::array;
    if (is_point && !in_run_ && runs_++ == 0) first_run_ = shape_.size();
    in_run_ = is_point;
    switch (index.kind) {
    case Kind::position: add_position(index.position); break;
    case Kind::array: add_array(index.array); break;
    case Kind::slice:
      sources_.push_back(std::ssize(picks_));
      picks_.push_back(pick_range(index.range, next_size()));
      shape_.push_back(picks_.back().size);
      break;
    case Kind::newaxis:
      sources_.push_back(from_newaxis);
      shape_.emplace_back(1);
      break;
    case Kind::ellipsis:
      for (std::size_t i = 0; i < left_out; ++i) add(all, 0);
      break;
    }
  }

  [[nodiscard]] Dim next_size() const { return x_.shape()[picks_.size()]; }

  void add_position(Dim given) {
    const Dim position = given < 0 ? given + next_size() : given;
    if (position < 0 || position >= next_size()) {
      fail(ErrorKind::invalid_argument, "{} is out of range for axis {} of {}", given,
           picks_.size(), x_.spec());
    }
    picks_.push_back({.start = position});
  }

  void add_array(const Array& index) {
    if (index.dtype() == bool_ && index.rank() > 0) {
      if (!llvm::equal(index.shape(),
                       llvm::ArrayRef(x_.shape()).slice(picks_.size(), index.rank()))) {
        fail(ErrorKind::shape_mismatch, "the mask {} does not fit {}", index.spec(), x_.spec());
      }
      for (const Array& positions : positions_in(index)) add_array(positions);
      return;
    }
    if (!is_integer(index.dtype())) {
      fail(ErrorKind::dtype_mismatch, "an index must be of integers, or a mask, but is {}",
           index.spec());
    }
    if (next_size() == 0 && index.size() != 0) {
      fail(ErrorKind::invalid_argument, "axis {} of {} is empty", picks_.size(), x_.spec());
    }
    const Array wide = convert(index, i64);
    const Array places =
        is_signed(index.dtype()) ? where(wide < 0, wide + next_size(), wide) : wide;
    batch_ = broadcast_shapes(batch_, index.shape());
    picks_.push_back({.places = places});
  }

  /// The first corner of the box, which has `picks_[i].size` positions along axis i.
  [[nodiscard]] ir::Values corner(const Shape& starts) const {
    ir::Values all;
    for (auto [pick, start] : llvm::zip_equal(picks_, starts)) {
      all.push_back(pick.places.is_null() ? value(Operand(start)) : value(pick.places));
    }
    return all;
  }

  [[nodiscard]] Array get_box() const {
    Shape starts, limits;
    Axes strides, reversed;
    for (auto [axis, pick] : llvm::enumerate(picks_)) {
      const Dim last = pick.start + (pick.size - 1) * pick.step;
      starts.push_back(pick.step > 0 ? pick.start : last);
      limits.push_back(pick.step > 0 ? last + 1 : pick.start + 1);
      strides.push_back(std::abs(pick.step));
      if (pick.step < 0) reversed.push_back(static_cast<std::int64_t>(axis));
    }
    Array box;
    if (llvm::all_of(picks_, [](const Pick& pick) { return pick.places.is_null(); })) {
      box = slice(x_, starts, limits, strides);
    } else {
      // The dynamic slice goes first, to read no more of the array than it must.
      Shape spans;
      for (auto [start, limit] : llvm::zip_equal(starts, limits)) spans.push_back(limit - start);
      const ir::Val input = value(x_);
      box = wrap(builder().dynamicSlice(input, corner(starts), spans), x_.is_weak());
      box = slice(box, Shape(spans.size(), 0), spans, strides);
    }
    return reversed.empty() ? box : reverse(box, reversed);
  }

  [[nodiscard]] Array update_box(ir::Combiner combiner, const Array& updates) const {
    Shape starts, sizes;
    Array inside;
    for (auto [pick, size] : llvm::zip_equal(picks_, x_.shape())) {
      starts.push_back(pick.start);
      sizes.push_back(pick.size);
      if (pick.places.is_null()) continue;
      const Array fits = (pick.places >= 0) & (pick.places < size);
      inside = inside.is_null() ? fits : inside & fits;
    }
    ir::Builder& b = builder();
    const ir::Values first = corner(starts);
    const ir::Val input = value(x_);
    ir::Val box = value(reshape(updates, sizes));
    if (combiner != ir::Combiner::set || !inside.is_null()) {
      const ir::Val old = value(get_box());
      box = b.combine(combiner, old, box);
      if (!inside.is_null()) box = b.select(value(inside), box, old);
    }
    return wrap(b.dynamicUpdateSlice(input, box, first));
  }

  struct Scattered {
    Array indices;
    ir::Indexing indexing;
    Shape window; ///< Along each axis of the array.
    Shape shape;  ///< Of the result, without new axes.
  };

  /// Ranges with a step of 1 are windows. Each other range is one more axis of the indices.
  [[nodiscard]] Scattered scattered() const {
    Scattered at;
    Shape batch;
    std::int64_t arrays_end = 0;
    llvm::SmallVector<std::int64_t> batch_axis(picks_.size());
    for (auto [source, size] : llvm::zip_equal(sources_, shape_)) {
      if (source == from_newaxis) continue;
      if (source >= 0 && picks_[source].step == 1) {
        at.indexing.window.push_back(std::ssize(at.shape));
      } else {
        if (source >= 0) batch_axis[source] = std::ssize(batch);
        batch.push_back(size);
        if (source == from_arrays) arrays_end = std::ssize(batch);
      }
      at.shape.push_back(size);
    }

    Arrays components;
    for (auto [axis, pick] : llvm::enumerate(picks_)) {
      const bool is_window = pick.is_range && pick.step == 1;
      at.window.push_back(is_window ? pick.size : 1);
      if (!is_window) at.indexing.collapsed.push_back(static_cast<std::int64_t>(axis));
      if (is_window && pick.start == 0) continue;
      at.indexing.indexed.push_back(static_cast<std::int64_t>(axis));
      if (!pick.places.is_null()) {
        Axes axes = all_axes(rank_of(pick.places));
        for (std::int64_t& each : axes) each += arrays_end - rank_of(pick.places);
        components.push_back(broadcast_in_dim(pick.places, batch, axes));
      } else if (pick.step == 1) {
        components.push_back(full(batch, pick.start, i64));
      } else {
        components.push_back(iota(i64, batch, batch_axis[axis]) * pick.step + pick.start);
      }
    }
    at.indices = stack(components, -1);
    return at;
  }

  Array x_;
  std::vector<Pick> picks_;                 ///< One for each axis of the array.
  Shape batch_;                             ///< What the index arrays broadcast to.
  Shape shape_;                             ///< Of the result.
  llvm::SmallVector<std::int64_t> sources_; ///< For each axis of the result.
  /// A run is some integers and arrays with nothing between them.
  std::size_t runs_ = 0, first_run_ = 0;
  bool in_run_ = false;
};

Array update(const char* name, ir::Combiner combiner, const Array& x,
             std::span<const Index> indices, const Operand& values) {
  return operation(name, values.where(), [&] {
    // One value under a mask needs no list of positions, and so no size from data.
    if (indices.size() == 1 && indices[0].kind == Kind::array && values.rank() == 0 &&
        indices[0].array.spec() == spec(bool_, x.shape())) {
      return where(indices[0].array, Selection(x, {}).update(combiner, values), x);
    }
    return Selection(x, indices).update(combiner, values);
  });
}

} // namespace

Array Array::pick(const Index* indices, std::size_t count) const {
  return operation("indexing", count == 0 ? Where() : indices->where,
                   [&] { return Selection(*this, {indices, count}).get(); });
}

Array Array::operator[](const Index& index) const { return pick(&index, 1); }

Array ArrayAt::get() const { return array_.pick(indices_.data(), indices_.size()); }

Array ArrayAt::set(const Operand& values) const {
  return update("set", ir::Combiner::set, array_, indices_, values);
}

Array ArrayAt::add(const Operand& values) const {
  return update("add", ir::Combiner::add, array_, indices_, values);
}

Array ArrayAt::subtract(const Operand& values) const {
  return operation("subtract", values.where(), [&] {
    // Negating in another dtype would wrap at the wrong width.
    check_storable(values, array_.dtype());
    check_addend(values, array_.dtype());
    return add(-converted(values, {array_.dtype(), false}));
  });
}

Array ArrayAt::multiply(const Operand& values) const {
  return update("multiply", ir::Combiner::mul, array_, indices_, values);
}

Array ArrayAt::min(const Operand& values) const {
  return update("min", ir::Combiner::min, array_, indices_, values);
}

Array ArrayAt::max(const Operand& values) const {
  return update("max", ir::Combiner::max, array_, indices_, values);
}

} // namespace top
