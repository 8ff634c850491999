// The host functions `top.fft.fft` and `top.fft.ifft`, along the axis that their configuration
// numbers, and `top.fft.rfft` and `top.fft.irfft`, along the last.
#include "src/builtins.h"
#include "src/numeric/fft_plan.h"
#include "src/numeric/tasks.h"

#include <top/error.h>

#include <algorithm>
#include <charconv>

namespace top {
namespace fourier {
namespace {

using Buffers = std::span<const Buffer>;
using std::int64_t;

/// With fewer elements, waking another thread takes longer than it saves.
constexpr int64_t least_shared = 1 << 13;

void expect(bool fits) {
  if (!fits)
    throw Error(ErrorKind::invalid_program, "the arrays of a call to top.fft do not fit it");
}

/// The signals have the shape [outer, n, inner], and the spectra [outer, bins, inner].
struct Extents {
  int64_t outer = 1, n = 1, inner = 1, bins = 1;
};

/// Runs in parallel over groups of signals, or within each transform if there are too few groups.
void transform(const Buffer& signals, const Buffer& spectra, const Extents& extents, bool inverse) {
  const auto [outer, n, inner, bins] = extents;
  // Signals are grouped along `inner`, unless that is 1.
  const bool along_rows = inner == 1;
  const int64_t neighbours = along_rows ? outer : inner;
  const std::shared_ptr<const Plan> plan = Plan::of({.length = n,
                                                     .doubles = spectra.dtype() == c128,
                                                     .real = !is_complex(signals.dtype()),
                                                     .many = neighbours >= group_size});
  const int at_once = plan->at_once();
  const int64_t groups = (neighbours + at_once - 1) / at_once;
  const int64_t tasks = along_rows ? groups : outer * groups;

  const int threads = signals.size() < least_shared ? 1 : host_call_threads();
  const bool few = at_once == 1 && tasks < 2 * int64_t{threads} && tasks != threads;
  const int within = few ? threads : 1;
  const int64_t stride = (within * plan->group_bytes + plan->signal_bytes + 127) & -128;
  const Block scratch(threads / within * stride);

  struct Side {
    std::byte* data;
    int64_t item, length;
  };
  const Side times{signals.data(), static_cast<int64_t>(itemsize(signals.dtype())), n};
  const Side frequencies{spectra.data(), plan->kernels.item, bins};
  const auto run = [&, inner = inner](int64_t task, std::byte* own) {
    const int64_t first = task % groups * at_once;
    const auto group = [&](const Side& side) {
      const int64_t apart = (along_rows ? side.length : 1) * side.item, step = inner * side.item;
      return Signals{side.data + task / groups * side.length * step + first * apart, apart, step};
    };
    plan->transform(group(inverse ? times : frequencies), group(inverse ? frequencies : times),
                    static_cast<int>(std::min<int64_t>(at_once, neighbours - first)),
                    {.inverse = inverse, .threads = within, .scratch = own});
  };
  for_each_task(tasks, threads / within, run, scratch.data(), stride);
}

void call(bool is_real, bool inverse, std::string_view config, Buffers inputs, Buffers outputs) {
  expect(inputs.size() == 1 && outputs.size() == 1);
  const Buffer& signals = inverse ? outputs[0] : inputs[0];
  const Buffer& spectra = inverse ? inputs[0] : outputs[0];
  const Shape& shape = signals.shape();
  std::size_t axis = shape.size() - 1;
  if (!is_real) std::from_chars(config.data(), config.data() + config.size(), axis);
  expect(axis < shape.size() && is_complex(spectra.dtype()) &&
         signals.dtype() == (is_real ? real_dtype(spectra.dtype()) : spectra.dtype()));
  if (signals.size() == 0) {
    // A symbolic length that turns out to be 0 has one frequency.
    std::fill_n(outputs[0].data(), outputs[0].byte_size(), std::byte{});
    return;
  }
  Extents extents{.n = shape[axis].value()};
  while (++axis < shape.size()) extents.inner *= shape[axis].value();
  extents.outer = signals.size() / extents.n / extents.inner;
  extents.bins = is_real ? extents.n / 2 + 1 : extents.n;
  expect(spectra.size() == extents.outer * extents.bins * extents.inner);
  transform(signals, spectra, extents, inverse);
}

} // namespace
} // namespace fourier

HostFunction find_fft_function(std::string_view name) {
  const bool is_real = name == "top.fft.rfft" || name == "top.fft.irfft";
  if (!is_real && name != "top.fft.fft" && name != "top.fft.ifft") return nullptr;
  const bool inverse = name.starts_with("top.fft.i");
  return [=](std::string_view config, fourier::Buffers inputs, fourier::Buffers outputs) {
    fourier::call(is_real, inverse, config, inputs, outputs);
  };
}

} // namespace top
