// The commands of toptool. Each returns its exit status, or throws an `Error`.
#pragma once

#include <top/device.h>
#include <top/dim.h>
#include <top/read_options.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace top::tool {

inline constexpr int exitFailure = 1;
inline constexpr int exitUsage = 2;

enum class Emit : std::uint8_t { module, top, stablehlo, dot, kernels, llvm, assembly, binary };

struct Transformation {
  enum class Kind : std::uint8_t { grad, jvp, vjp, vmap, bind };
  Kind kind = Kind::grad;
  std::vector<unsigned> arguments;
  std::optional<Dim> batchSize;            ///< For `vmap`, which otherwise makes up a symbol.
  std::vector<std::pair<Dim, Dim>> values; ///< For `bind`: symbols, and what replaces them.
};

/// Which function to work on, and what to turn it into first.
struct ProgramOptions {
  std::string file;
  std::string entry; ///< Empty for `main`, or for every public function where that makes sense.
  std::vector<Transformation> transformations;
  std::string checkpoint;
  bool strongZeros = false;
  bool checkNans = false;
  bool asWritten = false;
  std::string target, arch; ///< Lists with commas. Both are empty for the device's own.
  std::vector<unsigned> donated;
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
int bench(const ProgramOptions& source, const CallOptions& call, const BenchOptions& options);
int compile(const ProgramOptions& source, Emit emit, const std::string& output);
int inspect(const ProgramOptions& source);
int check(const CheckOptions& options);
int quantize(const QuantizeOptions& options);
int devices(bool json);
/// Takes the words after `opt` unparsed, since the passes' flags come from MLIR's registry.
int opt(std::span<char* const> words);

} // namespace top::tool
