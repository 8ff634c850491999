#include "core/floats.h"
#include "core/operation.h"

#include <top/creation.h>
#include <top/elementwise.h>
#include <top/fft.h>
#include <top/layout.h>

namespace top::fft {
using namespace detail;

namespace {

using Kind = ir::FftKind;

bool is_inverse(Kind kind) { return kind == Kind::ifft || kind == Kind::irfft; }

/// Crops an axis, or pads it with zeros.
ir::Val with_size(ir::Val x, std::int64_t axis, Dim size) {
  if (size <= x.shape()[axis]) return builder().sliceAxis(x, axis, 0, size);
  const Shape low(x.rank());
  Shape high = low;
  high[axis] = size - x.shape()[axis];
  return builder().pad(x, builder().scalar(x.dtype(), 0), low, high);
}

ir::Val along(Kind kind, ir::Val x, std::int64_t axis, Dim length) {
  const std::int64_t last = x.rank() - 1;
  x = with_size(x, axis, kind == Kind::irfft ? length / 2 + 1 : length);
  return builder().moveAxis(builder().fft(kind, builder().moveAxis(x, axis, last), length), last,
                            axis);
}

Array as_input(Kind kind, const Array& x) {
  Array wide = to_single_or_wider(x);
  if (kind != Kind::rfft) return convert(wide, real_dtype(wide.dtype()) == f32 ? c64 : c128);
  if (is_complex(x.dtype()))
    fail(ErrorKind::dtype_mismatch, "takes a real array, but got {}; use fft", x.spec());
  return wide;
}

Axes last_axes(std::size_t count) {
  Axes axes;
  for (auto axis = -static_cast<std::int64_t>(count); axis < 0; ++axis) axes.push_back(axis);
  return axes;
}

/// `count` is the number of axes if the options give none.
Array transform(const char* name, Kind kind, const Operand& x, const OptionsN& options,
                std::size_t count) {
  return operation(name, x.where(), [&] {
    if (!options.s.empty()) count = options.s.size();
    const ir::Axes axes =
        axes_of(options.axes.empty() ? last_axes(count) : options.axes, rank_of(x));
    if (axes.empty()) fail(ErrorKind::rank_mismatch, "{} has no axis to transform", x.spec());
    Shape lengths = options.s;
    if (lengths.empty()) {
      for (const std::int64_t axis : axes) lengths.push_back(x.shape(axis));
      if (kind == Kind::irfft) lengths.back() = 2 * (lengths.back() - 1);
    }
    if (lengths.size() != axes.size())
      fail(ErrorKind::invalid_argument, "got {} lengths for {} axes", lengths.size(), axes.size());
    for (const Dim length : lengths)
      if (length <= 0)
        fail(ErrorKind::invalid_argument, "a signal needs at least one point, not {}", length);

    // Only the last axis is real, so it comes first on the way in and last on the way out.
    ir::Val y = value(as_input(kind, x));
    const bool inverse = is_inverse(kind);
    if (!inverse) y = along(kind, y, axes.back(), lengths.back());
    for (std::size_t i = 0; i + 1 < axes.size(); ++i)
      y = along(inverse ? Kind::ifft : Kind::fft, y, axes[i], lengths[i]);
    if (inverse) y = along(kind, y, axes.back(), lengths.back());

    if (options.norm == Norm::backward) return wrap(y);
    Array factor = wrap(builder().size(element_count(lengths), real_dtype(y.dtype())));
    if (options.norm == Norm::ortho) factor = sqrt(factor);
    return wrap(y) * (inverse ? factor : 1 / factor);
  });
}

Array transform(const char* name, Kind kind, const Operand& x, const Options& options) {
  Shape lengths;
  if (options.n.position) lengths.push_back(*options.n.position);
  return transform(name, kind, x, {lengths, options.axis, options.norm}, 1);
}

Array frequencies(const Array& cycles, Dim n, const Array& spacing, DType dtype) {
  if (n <= 0) fail(ErrorKind::invalid_argument, "a signal needs at least one point, not {}", n);
  return convert(convert(cycles, f64) / (Operand(n) * convert(spacing, f64)), dtype);
}

Array shift(const char* name, const Operand& x, const Axes& axes, bool back) {
  return operation(name, x.where(), [&] {
    ir::Val y = value(x);
    for (const std::int64_t axis : axes_of(axes, rank_of(x))) {
      const Dim size = y.shape()[axis];
      const Dim cut = back ? size / 2 : size - size / 2;
      const ir::Val tail = builder().sliceAxis(y, axis, cut, size);
      y = builder().concatenate({tail, builder().sliceAxis(y, axis, 0, cut)}, axis);
    }
    return wrap(y, x.is_weak());
  });
}

} // namespace

#define TOP_TRANSFORM(name)                                                                        \
  Array name(const Operand& x, const Options& options) {                                           \
    return transform("fft::" #name, Kind::name, x, options);                                       \
  }                                                                                                \
  Array name##2(const Operand& x, const OptionsN& options) {                                       \
    return transform("fft::" #name "2", Kind::name, x, options, 2);                                \
  }                                                                                                \
  Array name##n(const Operand& x, const OptionsN& options) {                                       \
    return transform("fft::" #name "n", Kind::name, x, options, x.rank(x.where()));                \
  }                                                                                                \
  Array name(const Operand& x) { return name(x, {}); }                                             \
  Array name##2(const Operand& x) { return name##2(x, {}); }                                       \
  Array name##n(const Operand& x) { return name##n(x, {}); }
TOP_TRANSFORM(fft)
TOP_TRANSFORM(ifft)
TOP_TRANSFORM(rfft)
TOP_TRANSFORM(irfft)
#undef TOP_TRANSFORM

Array fftfreq(Dim n, const Operand& spacing, DType dtype) {
  return operation("fft::fftfreq", spacing.where(), [&] {
    const Array k = iota(i64, {n});
    return frequencies(where(2 * k < n, k, k - n), n, spacing, dtype);
  });
}

Array rfftfreq(Dim n, const Operand& spacing, DType dtype) {
  return operation("fft::rfftfreq", spacing.where(),
                   [&] { return frequencies(iota(i64, {n / 2 + 1}), n, spacing, dtype); });
}

Array fftshift(const Operand& x, const Axes& axes) {
  return shift("fft::fftshift", x, axes, false);
}
Array fftshift(const Operand& x) { return fftshift(x, every_axis(x)); }
Array ifftshift(const Operand& x, const Axes& axes) {
  return shift("fft::ifftshift", x, axes, true);
}
Array ifftshift(const Operand& x) { return ifftshift(x, every_axis(x)); }

} // namespace top::fft
