#include "machine.h"

#include "cpu/integer_dot.h"
#include "cpu/target.h"
#include "gpu/schedule.h"

#include <top/error.h>
#include <top/format.h>

#include <llvm/ADT/StringExtras.h>

namespace top::codegen {
namespace {

enum class Targets : uint8_t { cpu, gpu, any };
enum class Stages : uint8_t { plan, schedule, any };

/// A row of parameters.def.
struct Tunable {
  std::string name;
  int64_t Machine::* member;
  Targets targets;
  Stages stages;
  int64_t least, most;
  int64_t (*initial)(const Machine&);
  std::string_view summary;

  [[nodiscard]] bool appliesTo(const Machine& machine) const {
    return targets != (machine.gpu ? Targets::cpu : Targets::gpu);
  }
};

std::string kebabCase(llvm::StringRef member) {
  std::string name = llvm::convertToSnakeFromCamelCase(member);
  std::ranges::replace(name, '_', '-');
  return name;
}

const std::vector<Tunable>& tunables() {
  static const std::vector<Tunable> rows{
#define PARAMETER(member, targets, stages, least, most, initial, summary)                          \
  {kebabCase(#member),                                                                             \
   &Machine::member,                                                                               \
   Targets::targets,                                                                               \
   Stages::stages,                                                                                 \
   least,                                                                                          \
   most,                                                                                           \
   []([[maybe_unused]] const Machine& m) -> int64_t { return initial; },                           \
   summary},
#include "parameters.def"
  };
  return rows;
}

[[noreturn]] void refuse(std::string message) {
  throw Error(ErrorKind::invalid_argument, std::move(message));
}

/// The row that a setting is for. Throws unless the setting is valid on some target.
const Tunable& tunableFor(const Setting& setting) {
  const auto row = std::ranges::find(tunables(), setting.name, &Tunable::name);
  if (row == tunables().end())
    refuse(fmt::format("there is no parameter '{}'; `toptool compile --emit machine` lists them",
                       setting.name));
  if (setting.value < row->least || setting.value > row->most)
    refuse(fmt::format("{} must be from {} to {}, not {}", row->name, row->least, row->most,
                       setting.value));
  if (setting.kernel && row->stages == Stages::plan)
    refuse(fmt::format("{} decides what the kernels are, so it cannot be set for one of them",
                       row->name));
  return *row;
}

} // namespace

Setting Setting::parse(std::string_view text) {
  auto [name, value] = llvm::StringRef(text).split('=');
  Setting setting;
  bool valid = llvm::to_integer(value, setting.value, 10);
  if (name.contains(':')) {
    valid &= llvm::to_integer(name.split(':').first, setting.kernel.emplace(), 10);
    name = name.split(':').second;
  }
  if (!valid)
    refuse(fmt::format("expected NAME=NUMBER or KERNEL:NAME=NUMBER, such as k-block=128, not '{}'",
                       text));
  setting.name = name;
  tunableFor(setting);
  return setting;
}

Machine Machine::of(const Options& options, std::optional<size_t> kernel) {
  const cpu::Target target = cpu::Target::named(options.arch);
  Machine machine{.gpu = options.gpu,
                  .vectorBytes = target.vectorBytes,
                  .vectorRegisters = target.vectorRegisters,
                  .arithmetic = options.gpu ? gpu::arithmeticOf(*options.gpu) : target.arithmetic,
                  .isObject = options.object.has_value(),
                  .is32Bit = target.pointerBits == 32,
                  .isSmall = target.isSmall,
                  .alignment = target.alignment()};
  if (const cpu::IntegerDot dot(target, 8); dot.parts() == 1)
    machine.byteDot = {i8, dot.bias() != 0 ? u8 : i8};
  for (const Setting& setting : options.tuning)
    if (!tunableFor(setting).appliesTo(machine))
      refuse(fmt::format("{} does not apply to a {}", setting.name, machine.gpu ? "GPU" : "CPU"));
  for (const Tunable& row : tunables()) {
    machine.*row.member = row.initial(machine);
    // A setting for one kernel wins over one for all, whichever comes first.
    for (const std::optional<size_t> scope : {std::optional<size_t>(), kernel})
      for (const Setting& setting : options.tuning)
        if (setting.name == row.name && setting.kernel == scope)
          machine.*row.member = setting.value;
  }
  if (machine.is32Bit && machine.maxLanes > 1)
    refuse(options.arch + " has no vectors, so max-lanes must be 1");
  return machine;
}

std::string describeMachine(const Options& options) {
  const Machine machine = Machine::of(options);
  std::string text;
  if (machine.gpu)
    text =
        fmt::format("# {} {}: subgroups of {}, {} bytes of shared memory\n", machine.gpu->backend,
                    machine.gpu->arch, machine.gpu->subgroup_size, machine.gpu->max_shared_bytes);
  else if (machine.is32Bit)
    text = fmt::format("# cpu {}: no vectors\n", options.arch);
  else
    text = fmt::format("# cpu {}: {} vector registers of {} bytes\n",
                       cpu::Target::named(options.arch).cpu, machine.vectorRegisters,
                       machine.vectorBytes);
  for (const Tunable& row : tunables())
    if (row.appliesTo(machine))
      text += fmt::format("{:<28} # {} ({} to {})\n",
                          fmt::format("{}={}", row.name, machine.*row.member), row.summary,
                          row.least, row.most);
  return text;
}

} // namespace top::codegen
