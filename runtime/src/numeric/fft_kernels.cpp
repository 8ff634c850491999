#include "src/numeric/fft_kernels.h"

#include <algorithm>
#include <cstring>
#include <utility>

// Wide vectors pass only between functions that are inlined into one with the right target.
#pragma GCC diagnostic ignored "-Wpsabi"
#ifdef __clang__
#pragma clang fp contract(fast)
#endif
#define TOP_INLINE [[gnu::always_inline]] inline

namespace top::fourier {
namespace {

using std::int64_t;

/// The vector width, in bytes, for which the odd radices get specialised code.
#ifdef __x86_64__
constexpr int widest = 32;
#else
constexpr int widest = 16;
#endif

/// The loops on vectors of `bytes` bytes.
template <class T, int bytes>
struct Loops {
  using V [[gnu::vector_size(bytes)]] = T;
  static constexpr int64_t item = 2 * sizeof(T);
  static constexpr int lanes = bytes / item;
  static constexpr auto parts = std::make_index_sequence<bytes / sizeof(T)>();

  TOP_INLINE static V load(const std::byte* from) {
    V x;
    std::memcpy(&x, from, bytes);
    return x;
  }
  TOP_INLINE static void store(std::byte* to, const V& x) { std::memcpy(to, &x, bytes); }

  /// Part i of the result is part `(i & keep) ^ flip`.
  template <int keep, int flip, std::size_t... i>
  TOP_INLINE static V shuffled(const V& x, std::index_sequence<i...>) {
    return __builtin_shufflevector(x, x, ((i & keep) ^ flip)...);
  }
  TOP_INLINE static V swapped(const V& x) { return shuffled<15, 1>(x, parts); }
  TOP_INLINE static V backwards(const V& x) { return shuffled<15, 2 * lanes - 2>(x, parts); }

  template <std::size_t... i>
  TOP_INLINE static V pairs(T re, T im, std::index_sequence<i...>) {
    return V{(i % 2 == 0 ? re : im)...};
  }
  /// `swapped(x) * turn(false)` is i x, and with `true` it is -i x.
  TOP_INLINE static V turn(bool conjugate) {
    return conjugate ? pairs(1, -1, parts) : pairs(-1, 1, parts);
  }
  TOP_INLINE static V times(const V& x, const V& factors, const V& i) {
    return x * shuffled<14, 0>(factors, parts) + swapped(x) * (shuffled<14, 1>(factors, parts) * i);
  }

  /// The DFT of an odd length, from the sums and differences of opposite terms.
  TOP_INLINE static void odd_transform(const V* x, V* y, int radix, const T* roots, const V& i) {
    y[0] = x[0];
    for (int j = 1; 2 * j < radix; ++j) y[0] += x[j];
    for (int k = 1; 2 * k < radix; ++k) {
      V even = x[0] + x[1] * roots[2 * k];
      V odd = x[radix - 1] * roots[2 * k + 1];
      for (int j = 2, power = k; 2 * j < radix; ++j) {
        power += power + k < radix ? k : k - radix;
        even += x[j] * roots[2 * power];
        odd += x[radix - j] * roots[2 * power + 1];
      }
      odd = swapped(odd) * i;
      y[k] = even + odd;
      y[radix - k] = even - odd;
    }
  }

  /// `fixed` is the radix, or 0 for any that is odd.
  template <int fixed>
  TOP_INLINE static void butterflies(const Stage& stage, const std::byte* __restrict in,
                                     std::byte* __restrict out, int64_t stride, bool inverse) {
    constexpr int most = fixed != 0 ? fixed : largest_radix;
    const int radix = fixed != 0 ? fixed : stage.radix;
    const int kept = radix % 2 == 0 ? radix : stage.kept;
    const int64_t count = stage.count;
    const int64_t run = stride * item;
    const int64_t apart = run * count;
    const V i = turn(inverse);
    const T* roots = reinterpret_cast<const T*>(stage.roots);
    const T* twiddles = reinterpret_cast<const T*>(stage.twiddles);
    V x[most], y[most], re[most], im[most];
    for (int64_t p = 0; p < count; ++p, out += (kept - 1) * run) {
      for (int k = 1; k < radix; ++k, twiddles += 2) {
        re[k] = pairs(twiddles[0], twiddles[0], parts);
        im[k] = i * twiddles[1];
      }
      for (const std::byte* end = in + run; in != end; in += bytes, out += bytes) {
        x[0] = load(in);
        for (int j = 1; 2 * j < radix; ++j) {
          const V a = load(in + j * apart), b = load(in + (radix - j) * apart);
          x[j] = a + b;
          x[radix - j] = a - b;
        }
        if constexpr (fixed == 2) {
          y[0] = x[0] + load(in + apart);
          y[1] = x[0] - load(in + apart);
        } else if constexpr (fixed == 4) {
          const V middle = load(in + 2 * apart), turned = swapped(x[3]);
          const V sum = x[0] + middle, difference = x[0] - middle;
          y[0] = sum + x[1];
          y[1] = difference - turned * i;
          y[2] = sum - x[1];
          y[3] = difference + turned * i;
        } else {
          odd_transform(x, y, radix, roots, i);
        }
        store(out, y[0]);
        // With the radix for its bound, the loop unrolls.
        for (int k = 1; k < radix; ++k)
          if (k < kept) store(out + k * run, p == 0 ? y[k] : y[k] * re[k] + swapped(y[k]) * im[k]);
      }
    }
  }

  TOP_INLINE static void stage(const Stage& stage, const std::byte* in, std::byte* out,
                               int64_t stride, bool inverse) {
    if (stage.radix == 2) return butterflies<2>(stage, in, out, stride, inverse);
    if (stage.radix == 4) return butterflies<4>(stage, in, out, stride, inverse);
    if constexpr (bytes == widest) {
      if (stage.radix == 3) return butterflies<3>(stage, in, out, stride, inverse);
      if (stage.radix == 5) return butterflies<5>(stage, in, out, stride, inverse);
    }
    butterflies<0>(stage, in, out, stride, inverse);
  }

  TOP_INLINE static void multiply(std::byte* x, const std::byte* factors, int64_t count,
                                  bool conjugate, double scale) {
    const V i = turn(conjugate);
    for (int64_t at = 0; at < count * item; at += bytes) {
      const V scaled = load(x + at) * static_cast<T>(scale);
      store(x + at, factors != nullptr ? times(scaled, load(factors + at), i) : scaled);
    }
  }

  /// Does frequencies k and `half - k` for each k from `first`, until the two would overlap.
  TOP_INLINE static int64_t untangle_from(int64_t first, std::byte* to, const std::byte* from,
                                          const std::byte* turns, int64_t half, bool inverse) {
    const V conjugate = pairs(1, -1, parts), i = turn(inverse);
    int64_t k = first;
    for (; 2 * (k + lanes - 1) <= half; k += lanes) {
      const int64_t low = k * item, high = (half - k - lanes + 1) * item;
      const V a = load(from + low) * T(0.5);
      const V b = backwards(load(from + high)) * (conjugate * T(0.5));
      const V odd = times(a - b, load(turns + low), i);
      store(to + low, a + b + odd);
      store(to + high, backwards((a + b - odd) * conjugate));
    }
    return k;
  }

  TOP_INLINE static void untangle(std::byte* to, const std::byte* from, const std::byte* turns,
                                  int64_t half, bool inverse) {
    const T* in = reinterpret_cast<const T*>(from);
    T* out = reinterpret_cast<T*>(to);
    const T a = in[0], b = in[inverse ? 2 * half : 1];
    out[0] = inverse ? (a + b) / 2 : a + b;
    out[1] = inverse ? (a - b) / 2 : 0;
    if (!inverse) {
      out[2 * half] = a - b;
      out[2 * half + 1] = 0;
    }
    const int64_t rest = untangle_from(1, to, from, turns, half, inverse);
    if constexpr (lanes > 1) Loops<T, item>::untangle_from(rest, to, from, turns, half, inverse);
  }

  TOP_INLINE static void separate(std::byte* x, const std::byte* factors, int64_t rows,
                                  int64_t width) {
    const V conjugate = pairs(1, -1, parts), i = turn(false);
    const int64_t run = width * item;
    for (int64_t k = 0; 2 * k < rows; ++k) {
      for (int64_t low = k * run; low < (k + 1) * run; low += bytes) {
        const int64_t high = low + (rows - 2 * k) * run;
        const V a = load(x + low) * T(0.5);
        const V b = load(x + (k == 0 ? low : high)) * (conjugate * T(0.5));
        store(x + low, times(a + b, load(factors + low), i));
        store(x + high, times(a - b, load(factors + high), i));
      }
    }
  }
};

template <int64_t item>
void copy(const Signals& to, const Signals& from, int signals, int64_t length) {
  // Copies, since the compiler must assume that a store changes the originals.
  const Signals out = to, in = from;
  int64_t j = 0;
  if (signals == group_size && out.apart == item && in.apart == item) {
    for (; j < length; ++j)
      std::memcpy(out.data + j * out.step, in.data + j * in.step, group_size * item);
  }
  // Whole cache lines of one signal at a time, since those of several may evict each other.
  constexpr int run = 128 / item;
  for (; j + run <= length; j += run) {
    for (int k = 0; k < signals; ++k) {
      std::byte* a = out.data + k * out.apart + j * out.step;
      const std::byte* b = in.data + k * in.apart + j * in.step;
      for (int i = 0; i < run; ++i, a += out.step, b += in.step) std::memcpy(a, b, item);
    }
  }
  for (; j < length; ++j)
    for (int k = 0; k < signals; ++k)
      std::memcpy(out.data + k * out.apart + j * out.step, in.data + k * in.apart + j * in.step,
                  item);
}

template <class T>
T* element(const Signals& signals, int signal, int64_t j) {
  return reinterpret_cast<T*>(signals.data + signal * signals.apart + j * signals.step);
}

template <class T>
void hartley(std::byte* __restrict to, const std::byte* __restrict from, int64_t length) {
  const T* in = reinterpret_cast<const T*>(from);
  T* out = reinterpret_cast<T*>(to);
  out[0] = in[0];
  for (int64_t j = 1; j <= length / 2; ++j) {
    out[j] = in[2 * j] - in[2 * j + 1];
    out[length - j] = in[2 * j] + in[2 * j + 1];
  }
}

template <class T>
void widen(const Signals& to, const Signals& from, int signals, int64_t length, bool inverse) {
  using Number [[gnu::vector_size(2 * sizeof(T))]] = T;
  const Signals out = to, in = from;
  const auto set = [&](int signal, int64_t j, T value) {
    const Number number{value, 0};
    std::memcpy(element<T>(out, signal, j), &number, sizeof number);
  };
  constexpr int64_t run = 64;
  const int64_t count = inverse ? length / 2 + 1 : length;
  for (int signal = 0; signal < signals; ++signal) set(signal, 0, *element<T>(in, signal, 0));
  for (int64_t start = 1; start < count; start += run) {
    const int64_t end = std::min(start + run, count);
    for (int signal = 0; signal < signals; ++signal) {
      const T* x = element<T>(in, signal, 0);
      if (!inverse) {
        for (int64_t j = start; j < end; ++j) set(signal, j, x[j]);
        continue;
      }
      for (int64_t j = start; j < end; ++j) {
        const T re = x[2 * j], im = x[2 * j + 1];
        set(signal, j, re - im);
        set(signal, length - j, re + im);
      }
    }
  }
}

template <class T>
void narrow(const Signals& to, const Signals& from, int signals, int64_t length, int64_t radix,
            bool inverse) {
  using Number [[gnu::vector_size(2 * sizeof(T))]] = T;
  const Signals out = to, in = from;
  const T scale = 1 / static_cast<T>(length);
  // The inner loop crosses the signals, or if there is only one, its frequencies.
  const bool alone = signals == 1;
  const int64_t step = alone ? in.step : in.apart;
  const int64_t up = alone ? out.step : out.apart, down = alone ? -up : up;
  const auto emit = [&](int64_t j, int64_t k, int64_t count) {
    const std::byte* x = in.data + j * in.step;
    const int64_t own = k * out.step, mirror = (length - k) * out.step;
    Number number;
    if (inverse) {
      for (int64_t i = 0; i < count; ++i) {
        std::memcpy(&number, x + i * step, sizeof number);
        *reinterpret_cast<T*>(out.data + own + i * up) = (number[0] - number[1]) * scale;
        *reinterpret_cast<T*>(out.data + mirror + i * down) = (number[0] + number[1]) * scale;
      }
      return;
    }
    const bool is_upper = 2 * k > length;
    const Number signs{1, static_cast<T>(is_upper ? -1 : 1)};
    const int64_t first = is_upper ? mirror : own, next = is_upper ? down : up;
    for (int64_t i = 0; i < count; ++i) {
      std::memcpy(&number, x + i * step, sizeof number);
      number *= signs;
      std::memcpy(out.data + first + i * next, &number, sizeof number);
    }
  };
  for (int signal = 0; signal < signals; ++signal) {
    T* y = element<T>(out, signal, 0);
    y[0] = *element<T>(in, signal, 0) * (inverse ? scale : 1);
    if (!inverse) y[1] = 0;
  }
  // Each run of `kept` frequencies lies wholly below or wholly above the middle of the spectrum.
  const int64_t kept = radix / 2 + 1, run = alone ? kept : 1;
  for (int64_t start = 0, j = 0; start < length; start += radix, j += kept)
    for (int64_t c = start == 0 ? 1 : 0; c < kept; c += run)
      emit(j + c, start + c, alone ? kept - c : signals);
}

template <class T>
constexpr Kernels baseline{Loops<T, 16>::item,
                           Loops<T, 16>::lanes,
                           Loops<T, 16>::stage,
                           Loops<T, 16>::multiply,
                           Loops<T, 16>::untangle,
                           Loops<T, 16>::separate,
                           hartley<T>,
                           widen<T>,
                           narrow<T>,
                           copy<2 * sizeof(T)>};

#ifdef __x86_64__
template <auto function, class... Args>
[[gnu::target("avx2,fma")]] void with_avx2(Args... args) {
  function(args...);
}

template <class T>
constexpr Kernels avx2{Loops<T, 32>::item,
                       Loops<T, 32>::lanes,
                       with_avx2<Loops<T, 32>::stage>,
                       with_avx2<Loops<T, 32>::multiply>,
                       with_avx2<Loops<T, 32>::untangle>,
                       with_avx2<Loops<T, 32>::separate>,
                       hartley<T>,
                       widen<T>,
                       narrow<T>,
                       copy<2 * sizeof(T)>};
#endif

} // namespace

const Kernels& kernels_for(bool doubles) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
    return doubles ? avx2<double> : avx2<float>;
#endif
  return doubles ? baseline<double> : baseline<float>;
}

} // namespace top::fourier
