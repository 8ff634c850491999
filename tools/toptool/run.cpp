// `toptool run`, `toptool bench` and `toptool devices`.
#include "program.h"

#include <top/error.h>
#include <top/format.h>
#include <top/runtime/command_line.h>
#include <top/threads.h>

#include <llvm/Support/FormatVariadic.h>
#include <llvm/Support/JSON.h>

#include <chrono>

namespace top::tool {
namespace {

double secondsOf(llvm::function_ref<void()> work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

double median(std::vector<double> samples) {
  const auto middle = samples.begin() + std::ssize(samples) / 2;
  std::ranges::nth_element(samples, middle);
  return *middle;
}

struct Report {
  double compileSeconds = 0, medianSeconds = 0, leastSeconds = 0;
  int64_t calls = 0;
  size_t tempBytes = 0, kernels = 0;
  std::vector<KernelTime> profile;
};

/// A call includes allocating and freeing its results, which an application pays for too.
void timeCalls(llvm::function_ref<void()> call, double seconds, Report& report) {
  constexpr size_t leastSamples = 3;
  // Shorter calls are timed in runs, or reading the clock would be a part of the result.
  constexpr double leastSampleSeconds = 5e-6;
  call();
  int64_t run = 1;
  std::vector<double> samples;
  for (double total = 0; total < seconds || samples.size() < leastSamples;) {
    const double taken = first_replicas(secondsOf([&] {
      for (int64_t i = 0; i < run; ++i) call();
    }));
    samples.push_back(taken / static_cast<double>(run));
    report.calls += run;
    total += taken;
    if (taken < leastSampleSeconds) run *= 2;
  }
  report.leastSeconds = std::ranges::min(samples);
  report.medianSeconds = median(std::move(samples));
}

/// The median time of each kernel, the slowest first.
std::vector<KernelTime> profileKernels(const Entry& entry, std::span<const Buffer> arguments,
                                       double seconds) {
  constexpr int mostCalls = 1000;
  std::vector<KernelTime> kernels = entry.profile(arguments);
  std::vector<std::vector<double>> samples(kernels.size());
  double total = 0;
  for (int calls = 0; calls == 0 || (total < seconds && calls < mostCalls); ++calls) {
    total += first_replicas(secondsOf([&] { kernels = entry.profile(arguments); }));
    for (const auto& [times, kernel] : llvm::zip(samples, kernels)) times.push_back(kernel.seconds);
  }
  for (const auto& [times, kernel] : llvm::zip(samples, kernels)) kernel.seconds = median(times);
  std::ranges::sort(kernels, std::greater(), &KernelTime::seconds);
  return kernels;
}

void printJson(const Report& report, bool profile) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  llvm::json::OStream json(stream);
  const auto number = [&](llvm::StringRef key, double value) {
    json.attributeBegin(key);
    json.rawValue(fmt::format("{:.6g}", value));
    json.attributeEnd();
  };
  json.object([&] {
    number("median_us", 1e6 * report.medianSeconds);
    number("min_us", 1e6 * report.leastSeconds);
    json.attribute("calls", report.calls);
    json.attribute("threads", thread_count());
    number("compile_ms", 1e3 * report.compileSeconds);
    json.attribute("temp_bytes", report.tempBytes);
    json.attribute("kernels", report.kernels);
    if (!profile) return;
    json.attributeArray("profile", [&] {
      for (const KernelTime& kernel : report.profile) {
        json.object([&] {
          json.attribute("kernel", kernel.kernel);
          json.attribute("launches", kernel.launches);
          number("median_us", 1e6 * kernel.seconds);
        });
      }
    });
  });
  fmt::print("{}\n", text);
}

void printTable(const Report& report) {
  fmt::print("median     {:.3f} us\n", 1e6 * report.medianSeconds);
  fmt::print("fastest    {:.3f} us\n", 1e6 * report.leastSeconds);
  fmt::print("calls      {}\n", report.calls);
  fmt::print("threads    {}\n", thread_count());
  fmt::print("compile    {:.1f} ms\n", 1e3 * report.compileSeconds);
  fmt::print("temporary  {} bytes\n", report.tempBytes);
  fmt::print("kernels    {}\n", report.kernels);
  if (report.profile.empty()) return;
  double total = 0;
  for (const KernelTime& kernel : report.profile) total += kernel.seconds;
  fmt::print("\n{:>12} {:>6} {:>9}  {}\n", "us per call", "share", "launches", "kernel");
  for (const KernelTime& kernel : report.profile)
    fmt::print("{:12.3f} {:5.1f}% {:9}  {}\n", 1e6 * kernel.seconds,
               total > 0 ? 100 * kernel.seconds / total : 0, kernel.launches, kernel.kernel);
}

llvm::json::Value describeBackend(Backend backend) {
  const BackendReport report = status(backend);
  llvm::json::Array devices;
  for (const DeviceInfo& info : report.devices) devices.push_back(info.device.name());
  return llvm::json::Object{{"backend", std::string(to_string(backend))},
                            {"compiled", compiled(backend)},
                            {"status", std::string(to_string(report.status))},
                            {"reason", llvm::json::fixUTF8(report.reason)},
                            {"devices", std::move(devices)}};
}

} // namespace

int devices(bool json) {
  if (json) {
    llvm::json::Array list;
    for (const Backend backend : local_backends) list.push_back(describeBackend(backend));
    fmt::print("{}\n", llvm::formatv("{0:2}", llvm::json::Value(std::move(list))).str());
    return 0;
  }
  for (const Backend backend : local_backends) {
    const BackendReport report = status(backend);
    fmt::print("{:<10} {}{}{}\n", backend, report.status, report.reason.empty() ? "" : ": ",
               report.reason);
    for (const DeviceInfo& info : report.devices)
      fmt::print("  {:<8} {}\n", info.device, info.description);
  }
  return 0;
}

int run(const ProgramOptions& source, const CallOptions& call, const std::string& output) {
  const FileContents file = read_file(source.file, call.read);
  Program program(file, source);
  const Signature signature = program.signature();
  std::vector<Buffer> arguments = read_inputs(signature, call.inputs, call.read);
  check_output(signature, output);
  try {
    const Program::Function function = program.load(call.device);
    arguments = move_all(std::move(arguments), call.device);
    write_outputs(signature, move_all(function(arguments), {}), output);
  } catch (const Error& error) {
    // Compiled code knows no lines, so the program as a whole is what asked for too much.
    throw error.kind() == ErrorKind::out_of_memory ? error.at({file.name}) : error;
  }
  return 0;
}

int bench(ProgramOptions source, const CallOptions& call, const BenchOptions& options) {
  source.useCache = false;
  const FileContents file = read_file(source.file, call.read);
  Report report;
  std::optional<Program> program;
  report.compileSeconds = secondsOf([&] { program.emplace(file, source); });
  if (options.profile) program->text("--profile");
  const std::vector<Buffer> arguments =
      move_all(read_inputs(program->signature(), call.inputs, call.read), call.device);
  // Opening the device is no part of compiling.
  call.device.synchronize();
  Program::Function function;
  report.compileSeconds += secondsOf([&] { function = program->load(call.device); });

  const auto callAndWait = [&] {
    const std::vector<Buffer> results = function(arguments);
    call.device.synchronize();
  };
  timeCalls(callAndWait, options.seconds, report);
  if (call.device.backend() != Backend::interp) {
    const Module module = program->compile(call.device);
    report.tempBytes = module.entry(program->entryName()).temp_bytes(arguments);
    report.kernels = program->entryIn(module.image()).kernels.size();
  }
  if (options.profile) {
    // A build of its own, so that the marks between kernels stay out of the figures above.
    Program marked(file, source);
    marked.keepOnlyEntry();
    report.profile =
        profileKernels(marked.compile(call.device, /*profile=*/true).entry(marked.entryName()),
                       arguments, options.seconds);
  }
  if (options.json)
    printJson(report, options.profile);
  else
    printTable(report);
  return 0;
}

} // namespace top::tool
