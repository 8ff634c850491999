// The commands of toptool. Each returns its exit status, or throws an `Error`.
#pragma once

#include <top/codegen/stages.h>
#include <top/codegen/tuning.h>
#include <top/device.h>
#include <top/dim.h>
#include <top/read_options.h>
#include <top/transforms/entry.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace top::tool {

inline constexpr int exitFailure = 1;
inline constexpr int exitUsage = 2;

enum class Emit : std::uint8_t {
  module,
  object,
  top,
  stablehlo,
  dot,
  machine,
  kernels,
  llvm,
  assembly,
  binary
};

using transforms::Transformation;

/// Which program to work on, what to turn it into first, and how to compile it.
struct ProgramOptions : transforms::EntryOptions {
  std::string file;
  bool asWritten = false;
  bool ignoreShardings = false;
  /// The command makes code for a job that may have more replicas than its own.
  bool isForLater = false;
  std::string target, arch; ///< Lists with commas. Both are empty for the device's own.
  std::vector<codegen::Setting> tuning;
  codegen::Watcher watcher;
  bool useCache = true;
};

struct CompileOptions {
  Emit emit = Emit::module;
  std::string output; ///< Empty to keep no module, and only watch the stages.
  std::vector<std::string> printAfter;
  bool timeStages = false;
  /// Of an object. With either, the other kinds of `emit` show an object too.
  std::optional<std::string> name;
  std::optional<int64_t> loopBytes;
};

struct CallOptions {
  std::vector<std::string> inputs;
  Device device;
  ReadOptions read;
};

struct BenchOptions {
  double seconds = 1;
  bool json = false;
  bool profile = false;
};

struct CheckOptions {
  std::vector<std::string> files;
  Device device;
  bool roundTrip = false;
  int jobs = 1;
  unsigned timeoutSeconds = 120;
};

struct QuantizeOptions {
  std::string file, output, type;
  std::vector<std::string> keep, transpose; ///< Patterns of names.
  bool pure = false;
  ReadOptions read;
};

int run(const ProgramOptions& source, const CallOptions& call, const std::string& output);
int bench(ProgramOptions source, const CallOptions& call, const BenchOptions& options);
int compile(ProgramOptions source, const CompileOptions& options);
int inspect(ProgramOptions source);
int check(const CheckOptions& options);
int quantize(const QuantizeOptions& options);
int devices(bool json);
/// Takes the words after `opt` unparsed, since the passes' flags come from MLIR's registry.
int opt(std::span<char* const> words);

} // namespace top::tool
