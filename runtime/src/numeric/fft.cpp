// The host functions `top.fft.fft` and `top.fft.ifft`, along the axis that their configuration
// numbers, and `top.fft.rfft` and `top.fft.irfft`, along the last.
#include "src/builtins.h"
#include "src/numeric/fft_plan.h"
#include "src/numeric/tasks.h"

#include <top/error.h>

#include <algorithm>
#include <charconv>
#include <cstring>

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

/// Runs `work(task, run, spare)` for each task, with `spare_bytes` of memory of its own. The
/// threads share the tasks, or if those are too few, the work within each.
template <class Work>
void share(const Plan& plan, int64_t tasks, int64_t elements, bool inverse, int64_t spare_bytes,
           const Work& work) {
  const int threads = elements < least_shared ? 1 : host_call_threads();
  const int within =
      plan.at_once() == 1 && tasks < 2 * int64_t{threads} && tasks != threads ? threads : 1;
  const int64_t needed = within * plan.group_bytes + plan.signal_bytes;
  const int64_t stride = (needed + spare_bytes + 127) & -128;
  const Block scratch(threads / within * stride);
  const double scale = inverse ? 1 / static_cast<double>(plan.request.length) : 1;
  const auto run = [&](int64_t task, std::byte* own) {
    work(task, Run{inverse, scale, within, own}, own + needed);
  };
  for_each_task(tasks, threads / within, run, scratch.data(), stride);
}

void transform_complex(bool inverse, std::string_view config, Buffers inputs, Buffers outputs) {
  expect(inputs.size() == 1 && outputs.size() == 1 && inputs[0].spec() == outputs[0].spec());
  const Buffer& input = inputs[0];
  const Shape& shape = input.shape();
  std::size_t axis = shape.size();
  std::from_chars(config.data(), config.data() + config.size(), axis);
  expect(axis < shape.size() && is_complex(input.dtype()));
  if (input.size() == 0) return;

  // The array is [outer, n, inner]. Signals are grouped along `inner`, unless that is 1.
  const int64_t n = shape[axis].value();
  int64_t inner = 1;
  while (++axis < shape.size()) inner *= shape[axis].value();
  const int64_t outer = input.size() / n / inner;
  const int64_t neighbours = inner == 1 ? outer : inner;
  const std::shared_ptr<const Plan> plan =
      Plan::of({.length = n, .doubles = input.dtype() == c128, .many = neighbours >= group_size});
  const int64_t item = plan->kernels.item;
  const int64_t apart = (inner == 1 ? n : 1) * item;
  const int at_once = plan->at_once();
  const int64_t groups = (neighbours + at_once - 1) / at_once;
  std::byte* const from = input.data();
  std::byte* const to = outputs[0].data();
  share(*plan, inner == 1 ? groups : outer * groups, input.size(), inverse, 0,
        [&](int64_t task, const Run& run, std::byte*) {
          const int64_t first = task % groups * at_once;
          const int64_t offset = task / groups * n * inner * item + first * apart;
          plan->transform({to + offset, apart, inner * item}, {from + offset, apart, inner * item},
                          static_cast<int>(std::min<int64_t>(at_once, neighbours - first)), run);
        });
}

/// An odd number of real elements cannot be packed in pairs, so each gets an imaginary part. The
/// inverse keeps the real part of a spectrum in which the positive frequencies count twice.
template <class T>
void widen(std::byte* to, const std::byte* from, int64_t n, bool inverse) {
  const T* in = reinterpret_cast<const T*>(from);
  T* out = reinterpret_cast<T*>(to);
  std::fill_n(out, 2 * n, 0);
  out[0] = in[0];
  if (inverse)
    for (int64_t i = 2; i <= n; ++i) out[i] = 2 * in[i];
  else
    for (int64_t i = 1; i < n; ++i) out[2 * i] = in[i];
}

template <class T>
void narrow(std::byte* to, const std::byte* from, int64_t n, bool inverse) {
  const T* in = reinterpret_cast<const T*>(from);
  T* out = reinterpret_cast<T*>(to);
  if (inverse) {
    for (int64_t i = 0; i < n; ++i) out[i] = in[2 * i];
    return;
  }
  std::copy_n(in, n + 1, out);
  out[1] = 0;
}

void transform_real(bool inverse, Buffers inputs, Buffers outputs) {
  expect(inputs.size() == 1 && outputs.size() == 1);
  const Buffer& signals = inverse ? outputs[0] : inputs[0];
  const Buffer& spectra = inverse ? inputs[0] : outputs[0];
  expect(is_complex(spectra.dtype()) && signals.dtype() == real_dtype(spectra.dtype()) &&
         !signals.shape().empty());
  if (signals.size() == 0) {
    // A symbolic length that turns out to be 0 has one frequency.
    std::fill_n(outputs[0].data(), outputs[0].byte_size(), std::byte{});
    return;
  }
  const int64_t n = signals.shape().back().value();
  const int64_t count = signals.size() / n;
  expect(spectra.size() == count * (n / 2 + 1));

  const bool packed = n % 2 == 0, doubles = signals.dtype() == f64;
  const int64_t length = packed ? n / 2 : n;
  const std::shared_ptr<const Plan> plan =
      Plan::of({.length = length, .doubles = doubles, .packed = packed, .many = count >= group_size});
  const int64_t item = plan->kernels.item;
  const int at_once = plan->at_once();
  const int64_t group_bytes = at_once * length * item;
  const Signals reals{signals.data(), n * item / 2, item};
  const Signals halves{spectra.data(), (n / 2 + 1) * item, item};

  const auto work = [&](int64_t task, const Run& run, std::byte* spare) {
    const int64_t first = task * at_once;
    const int here = static_cast<int>(std::min<int64_t>(at_once, count - first));
    Signals from = inverse ? halves : reals, to = inverse ? reals : halves;
    from.data += first * from.apart;
    to.data += first * to.apart;
    const auto convert = [&](const Signals& into, const Signals& source, auto odd) {
      for (int k = 0; k < here; ++k) {
        std::byte* a = into.data + k * into.apart;
        const std::byte* b = source.data + k * source.apart;
        packed ? plan->kernels.untangle(a, b, plan->turns.data(), length, inverse)
               : odd(a, b, n, inverse);
      }
    };
    const Signals in = packed && !inverse ? from : Signals{spare, length * item, item};
    const Signals out = packed ? to : Signals{spare + group_bytes, length * item, item};
    if (!packed || inverse) convert(in, from, doubles ? widen<double> : widen<float>);
    plan->transform(out, in, here, run);
    if (!packed || !inverse) convert(to, out, doubles ? narrow<double> : narrow<float>);
  };
  const int64_t spare_groups = packed ? int{inverse} : 2;
  share(*plan, (count + at_once - 1) / at_once, count * length, inverse, spare_groups * group_bytes,
        work);
}

} // namespace
} // namespace fourier

HostFunction find_fft_function(std::string_view name) {
  const bool is_real = name == "top.fft.rfft" || name == "top.fft.irfft";
  if (!is_real && name != "top.fft.fft" && name != "top.fft.ifft") return nullptr;
  const bool inverse = name.starts_with("top.fft.i");
  return [=](std::string_view config, fourier::Buffers inputs, fourier::Buffers outputs) {
    is_real ? fourier::transform_real(inverse, inputs, outputs)
            : fourier::transform_complex(inverse, config, inputs, outputs);
  };
}

} // namespace top
