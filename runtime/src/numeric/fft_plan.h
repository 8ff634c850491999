// What a Fourier transform of one length needs that does not depend on the signal.
#pragma once

#include "src/block.h"
#include "src/numeric/fft_kernels.h"

#include <array>
#include <memory>

namespace top::fourier {

/// All the stages of one length.
struct Stages {
  std::int64_t length = 1;
  int count = 0;
  std::array<Stage, 40> stages{};
  Block tables;
};

struct Request {
  std::int64_t length = 0;
  bool doubles = false;
  bool real = false;
  /// Whether there are enough signals to fill groups.
  bool many = false;

  friend bool operator==(const Request&, const Request&) = default;
};

/// One call, as one thread sees it.
struct Run {
  bool inverse = false;
  double scale = 1; ///< `transform` sets it.
  int threads = 1;
  /// `group_bytes` for each of the threads, and then `signal_bytes`.
  std::byte* scratch = nullptr;
};

class Plan {
public:
  explicit Plan(const Request& request);
  /// Plans are kept for later calls, within a limit on their memory.
  static std::shared_ptr<const Plan> of(const Request& request);

  /// Transforms up to `at_once()` signals. `to` and `from` do not overlap. The elements of real
  /// signals and of their half spectra are contiguous.
  void transform(const Signals& to, const Signals& from, int signals, Run run) const;
  [[nodiscard]] int at_once() const { return method_ == Method::groups ? group_size : 1; }

  const Request request;
  const Kernels& kernels;
  std::int64_t group_bytes = 0, signal_bytes = 0;

private:
  enum class Method : std::uint8_t {
    groups,    ///< Short signals, side by side.
    four_step, ///< One long signal, as a matrix whose columns go side by side.
    chirp,     ///< Bluestein's convolution, for a length with a large prime factor.
  };

  void plan_four_step();
  void plan_real_columns();
  void plan_chirp();
  [[nodiscard]] bool is_odd_real() const { return request.real && length_ == request.length; }
  void transform_group(const Stages& stages, const Signals& to, const Signals& from, int signals,
                       const std::byte* factors, const Run& run) const;
  /// Runs the stages on a group at the start of `scratch`, and returns where it has ended up.
  std::byte* run_stages(const Stages& stages, std::int64_t width, const Run& run) const;
  void transform_complex(const Signals& to, const Signals& from, int signals, const Run& run) const;
  void transform_even(const Signals& to, const Signals& from, int signals, const Run& run) const;
  void transform_odd(const Signals& to, const Signals& from, int signals, const Run& run) const;
  [[nodiscard]] Signals group_in(std::byte* scratch, int signals, std::int64_t length) const;
  [[nodiscard]] std::byte* spare(const Run& run) const;
  void transform_columns(const Signals& to, const Signals& from, const Run& run) const;
  /// Keeps only the lower half of each column's spectrum. It reads one number beyond the signal.
  void transform_real_columns(std::byte* to, std::byte* from, const Run& run) const;
  /// Both `to` and `from` have `rows` rows.
  void transform_rows(const Signals& to, const Signals& from, std::int64_t rows,
                      const Run& run) const;
  void four_step(const Signals& to, const Signals& from, const Run& run) const;
  void convolve(const Signals& to, const Signals& from, const Run& run) const;
  [[nodiscard]] std::size_t bytes() const;

  /// The complex transform's length. A real signal of even length n is taken as n/2 complex
  /// numbers.
  std::int64_t length_;
  Block turns_; ///< For `Kernels::untangle`.
  Method method_ = Method::groups;
  Stages first_, second_;
  /// The twiddle factors of the four-step method, or Bluestein's chirp.
  Block factors_;
  std::unique_ptr<const Plan> padded_;
  Block response_;
};

} // namespace top::fourier
