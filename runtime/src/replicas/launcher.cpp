#include "src/replicas/launcher.h"

#include <fmt/core.h>

#include <charconv>
#include <cstdint>
#include <cstdlib>
#include <limits>
#include <optional>
#include <string_view>

namespace top::replicas {
namespace {

/// How to read a launcher's environment variable for the number of processes.
enum class Size : std::uint8_t {
  exact,
  lower_bound,  ///< There may be more processes, whatever it says.
  one_if_unset, ///< If only the rank is set, the process is a batch script, which runs once.
};

struct Variables {
  const char* rank;
  const char* size;
  Size meaning = Size::exact;
};

/// In order of precedence. Schedulers come last, since an MPI launcher may run within their jobs.
constexpr Variables launchers[] = {
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
    {"PMI_RANK", "PMI_SIZE"},
    {"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"},
    {"JSM_NAMESPACE_RANK", "JSM_NAMESPACE_SIZE"},
    {"PALS_RANKID", "PALS_LOCAL_SIZE", Size::lower_bound},
    // PMIx has no variable of its own for the size.
    {"PMIX_RANK", "SLURM_STEP_NUM_TASKS", Size::lower_bound},
    {"FLUX_TASK_RANK", "FLUX_JOB_SIZE"},
    // Not SLURM_NTASKS, which a batch script has too.
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", Size::one_if_unset},
};

std::optional<int> number_in(const char* variable) {
  const char* setting = std::getenv(variable);
  const std::string_view text = setting != nullptr ? setting : "";
  int number = -1;
  std::from_chars(text.begin(), text.end(), number);
  if (number < 0 || number == std::numeric_limits<int>::max()) return std::nullopt;
  return number;
}

} // namespace

Launch launch() {
  for (const Variables& variables : launchers) {
    const std::optional<int> rank = number_in(variables.rank), size = number_in(variables.size);
    if (!rank && !(size && variables.meaning == Size::exact)) continue;
    Launch found{.rank = rank.value_or(0)};
    const bool by_size = size.value_or(0) > found.rank;
    found.least = by_size ? size.value_or(0) : found.rank + 1;
    found.has_peers = found.least > 1 || variables.meaning == Size::lower_bound ||
                      (variables.meaning == Size::exact && !size);
    found.evidence = by_size ? fmt::format("{}={}", variables.size, found.least)
                             : fmt::format("{}={}", variables.rank, found.rank);
    return found;
  }
  return {};
}

} // namespace top::replicas
