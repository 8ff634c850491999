// Checks and times one case of a bundle: a folder with a module, inputs and expected results.
//
// To keep a bundle small, a large array is stored as one period. An input repeats its period, and
// a result is added up period by period, so each of its elements still counts.
#include "compare.h"

#include <top/runtime.h>
#include <top/runtime/command_line.h>

#include <algorithm>
#include <chrono>
#include <cstring>

namespace {

using namespace top;
using Clock = std::chrono::steady_clock;

/// By the last of these, a call replays what the driver recorded.
constexpr int warm_up_calls = 4;

Buffer repeated(const Buffer& period, const Spec& spec) {
  if (period.dtype() != spec.dtype || (period.size() == 0 && byte_size(spec) != 0))
    throw Error(ErrorKind::file_error, fmt::format("an input does not fit {}", spec));
  const Buffer array = Buffer::allocate(spec);
  for (std::size_t done = 0; done < array.byte_size(); done += period.byte_size())
    std::memcpy(array.data() + done, period.data(),
                std::min(period.byte_size(), array.byte_size() - done));
  return array;
}

/// Long sums may be ordered freely, so the bound is relative to the result's largest value.
void check_result(std::size_t index, const Buffer& result, const Buffer& expected) {
  if (result.dtype() != expected.dtype() || expected.size() > result.size() ||
      (expected.size() == 0 && result.size() != 0))
    throw Error(ErrorKind::check_failed, fmt::format("result {} is {}", index, result.spec()));
  std::vector<std::complex<double>> sums(expected.size());
  for (std::int64_t i = 0; i < result.size(); ++i)
    sums[i % expected.size()] += compare::element(result, i);
  double largest = 0;
  for (std::int64_t i = 0; i < expected.size(); ++i)
    largest = std::max(largest, std::abs(compare::element(expected, i)));
  double tolerance = real_dtype(result.dtype()) == f64 ? 5e-10 : 1e-3;
  if (!is_inexact(result.dtype())) tolerance = 0;
  for (std::int64_t i = 0; i < expected.size(); ++i) {
    const std::complex<double> wanted = compare::element(expected, i);
    if (std::abs(sums[i] - wanted) <= tolerance * largest) continue; // Not so for NaN.
    throw Error(ErrorKind::check_failed, fmt::format("result {} has {} at {}, where {} is expected",
                                                     index, sums[i].real(), i, wanted.real()));
  }
}

void check_results(std::span<const Buffer> results, std::span<const NamedArray> expected) {
  if (results.size() != expected.size())
    throw Error(ErrorKind::check_failed, fmt::format("there are {} results", results.size()));
  for (std::size_t i = 0; i < results.size(); ++i)
    check_result(i, results[i].to({}), expected[i].buffer);
}

/// Returns the median microseconds of a call that is waited for, or 0 if there is no time to use.
double run_case(const std::filesystem::path& folder, Device device, double seconds) {
  const Entry entry = Module::load((folder / "module.topx").string(), device).entry();
  const std::vector<NamedArray> inputs = read_arrays(folder / "inputs.npz");
  const std::vector<NamedArray> expected = read_arrays(folder / "expected.npz");
  std::vector<Buffer> arguments;
  arguments.reserve(inputs.size());
  for (const Parameter& parameter : entry.signature().arguments)
    arguments.push_back(repeated(inputs.at(arguments.size()).buffer, parameter.spec).to(device));
  check_results(entry(arguments), expected);
  if (seconds == 0) return 0;

  std::vector<double> samples;
  std::vector<Buffer> results;
  double spent = 0;
  for (int call = -warm_up_calls + 1; call < 3 || spent < seconds; ++call) {
    results.clear();
    const Clock::time_point start = Clock::now();
    results = entry(arguments);
    device.synchronize();
    if (call < 0) continue;
    samples.push_back(std::chrono::duration<double>(Clock::now() - start).count());
    spent += samples.back();
  }
  check_results(results, expected);
  std::ranges::sort(samples);
  return 1e6 * samples[samples.size() / 2];
}

/// Prints the name and the description of a device, or else of the first GPU.
int describe(std::string_view name) {
  for (const Backend backend : {Backend::cuda, Backend::rocm, Backend::vulkan}) {
    if (!name.empty() && Device(name).backend() != backend) continue;
    const BackendReport report = status(backend);
    for (const auto& [device, description] : report.devices) {
      if (!name.empty() && device != Device(name)) continue;
      fmt::print("{} {}\n", device, description);
      return 0;
    }
    if (!report.reason.empty()) fmt::print(stderr, "{}: {}\n", backend, report.reason);
  }
  fmt::print(stderr, "bundle_check: there is no {}\n", name.empty() ? "GPU" : name);
  return 1;
}

} // namespace

int main(int argc, char** argv) {
  try {
    if (argc == 2) return describe(argv[1]);
    if (argc != 4) {
      fmt::print(stderr, "usage: bundle_check DEVICE [FOLDER SECONDS]\n");
      return 2;
    }
    const double microseconds = run_case(argv[2], argv[1], std::stod(argv[3]));
    fmt::print("ok{}\n", microseconds > 0 ? fmt::format(" {:12.1f} us", microseconds) : "");
    return 0;
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
  }
}
