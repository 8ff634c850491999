#include "interpreter/view.h"

#include <cstring>

namespace top::ir::interpreter {
namespace {

View rowMajor(AxesRef sizes) {
  View view{.sizes = Axes(sizes), .strides = Axes(sizes.size())};
  int64_t stride = 1;
  for (size_t axis = sizes.size(); axis-- > 0; stride *= sizes[axis]) view.strides[axis] = stride;
  return view;
}

/// A step along an axis of one element is never taken, and may be too long to multiply.
int64_t strideOf(int64_t count, int64_t stride, int64_t step) {
  return count > 1 ? stride * step : 0;
}

template <size_t Width>
void copyRow(const std::byte* source, int64_t from, std::byte* target, int64_t to, int64_t count) {
  constexpr auto width = static_cast<int64_t>(Width);
  if (from == 1 && to == 1)
    std::memcpy(target, source, count * Width);
  else
    for (int64_t i = 0; i < count; ++i)
      std::memcpy(target + (i * to * width), source + (i * from * width), Width);
}

} // namespace

Axes sizesOf(const Shape& shape) {
  Axes sizes;
  for (const Dim size : shape) sizes.push_back(size.value());
  return sizes;
}

View View::of(const Shape& shape) { return rowMajor(sizesOf(shape)); }

View View::only(AxesRef axes) const {
  View view{.start = start};
  for (const int64_t axis : axes) {
    view.sizes.push_back(sizes[axis]);
    view.strides.push_back(strides[axis]);
  }
  return view;
}

View View::without(AxesRef axes, AxesRef more) const {
  return only(otherAxes(static_cast<int64_t>(sizes.size()), axes, more));
}

void View::restrict(int64_t axis, int64_t first, int64_t count, int64_t step) {
  if (count > 0) start += first * strides[axis];
  sizes[axis] = count;
  strides[axis] = strideOf(count, strides[axis], step);
}

View View::windows(AxesRef shape, AxesRef steps, AxesRef dilations) const {
  View view{.start = start, .sizes = Axes(shape)};
  const bool empty = llvm::is_contained(shape, 0);
  for (const AxesRef factors : {steps, dilations})
    for (auto [stride, factor] : llvm::zip(strides, factors))
      view.strides.push_back(empty ? 0 : strideOf(shape[view.strides.size()], stride, factor));
  return view;
}

Positions View::positions() const {
  if (llvm::is_contained(sizes, 0)) return {};
  Positions all{start};
  all.reserve(std::accumulate(sizes.begin(), sizes.end(), int64_t{1}, std::multiplies()));
  for (size_t axis = sizes.size(); axis-- > 0;) {
    const size_t inner = all.size();
    all.resize(inner * sizes[axis]);
    int64_t* table = all.data();
    const int64_t stride = strides[axis];
    for (size_t i = inner, end = all.size(); i < end; ++i) table[i] = table[i - inner] + stride;
  }
  return all;
}

void copy(const Buffer& source, const View& from, const Buffer& target, const View& to) {
  if (llvm::is_contained(from.sizes, 0)) return;
  const size_t width = itemsize(source.dtype());
  if (from.sizes.empty()) {
    std::memcpy(target.data() + (to.start * width), source.data() + (from.start * width), width);
    return;
  }
  constexpr std::array rowCopiers{copyRow<1>, copyRow<2>, copyRow<4>, copyRow<8>, copyRow<16>};
  const auto copier = rowCopiers[llvm::Log2_64(width)];
  const int64_t last = static_cast<int64_t>(from.sizes.size()) - 1;
  const Positions sources = from.without(last).positions();
  const Positions targets = to.without(last).positions();
  for (size_t row = 0; row < sources.size(); ++row)
    copier(source.data() + (sources[row] * width), from.strides[last],
           target.data() + (targets[row] * width), to.strides[last], from.sizes[last]);
}

void copyEach(const Buffer& source, const Positions& from, const Buffer& target,
              const Positions& to) {
  const size_t width = itemsize(source.dtype());
  const std::byte* in = source.data();
  std::byte* out = target.data();
  for (size_t i = 0; i < from.size(); ++i)
    std::memcpy(out + (to[i] * width), in + (from[i] * width), width);
}

Buffer collect(const Buffer& source, const View& view, const Spec& spec) {
  Buffer result = Buffer::allocate(spec);
  copy(source, view, result, rowMajor(view.sizes));
  return result;
}

Buffer filled(const Spec& spec, const Buffer& scalar) {
  return collect(scalar, {.sizes = {element_count(spec.shape).value()}, .strides = {0}}, spec);
}

} // namespace top::ir::interpreter
