// The command line of toptool. It is the one file that includes CLI11, which is slow to compile.
#include "commands.h"

#include <top/error.h>
#include <top/runtime/command_line.h>
#include <top/threads.h>

#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include <charconv>
#include <cmath>
#include <csignal>
#include <map>
#include <set>

namespace top::tool {
namespace {

/// Everything that the words can say; each command reads its part.
struct Options {
  ProgramOptions program;
  CallOptions call;
  CompileOptions compile;
  BenchOptions bench;
  CheckOptions check;
  QuantizeOptions quantize;
  std::vector<std::vector<std::string>> inputGroups; ///< The words after each `--input`.
  std::string device = "cpu", emit = "module", output;
  int threads = 0, jobs = 0;
  bool devicesAsJson = false;
};

constexpr int mostThreads = 1024;

const std::map<std::string, Emit> artifacts{
    {"module", Emit::module},       {"object", Emit::object}, {"top", Emit::top},
    {"stablehlo", Emit::stablehlo}, {"dot", Emit::dot},       {"machine", Emit::machine},
    {"kernels", Emit::kernels},     {"llvm", Emit::llvm},     {"asm", Emit::assembly},
    {"binary", Emit::binary}};

std::optional<unsigned> parseIndex(std::string_view text) {
  unsigned index = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), index);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return index;
}

/// Reads `0,2`, and for `vmap` also `0,2:SIZE`.
Transformation parseTransformation(const std::string& flag, Transformation::Kind kind,
                                   const std::string& text) {
  Transformation result{.kind = kind};
  std::string_view list = text;
  if (const size_t colon = list.find(':');
      kind == Transformation::Kind::vmap && colon != std::string::npos) {
    try {
      result.batchSize = Dim::parse(list.substr(colon + 1));
    } catch (const Error& error) {
      throw CLI::ValidationError(flag, error.what());
    }
    if (*result.batchSize < 0) throw CLI::ValidationError(flag, "the size is negative");
    list = list.substr(0, colon);
  }
  for (size_t start = 0; start <= list.size();) {
    const size_t end = std::min(list.find(',', start), list.size());
    const std::optional<unsigned> index = parseIndex(list.substr(start, end - start));
    if (!index)
      throw CLI::ValidationError(
          flag, fmt::format("expected numbers of arguments, such as 0,2, not '{}'", text));
    if (std::ranges::count(result.arguments, *index) > 0)
      throw CLI::ValidationError(flag, fmt::format("argument {} is listed twice", *index));
    result.arguments.push_back(*index);
    start = end + 1;
  }
  return result;
}

Device parseDevice(const std::string& text) {
  try {
    return text;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::invalid_argument) throw;
    throw CLI::ValidationError("--device", error.what());
  }
}

std::string checkTargets(const std::string& list) {
  for (const std::string& name : CLI::detail::split(list, ','))
    if (!std::set<std::string>{"cpu", "cuda", "rocm", "hip", "spirv", "vulkan"}.contains(name))
      return fmt::format("expected cpu, cuda, rocm or spirv, not '{}'", name);
  return {};
}

/// Reads `batch=32,n=max(2*m, 1)`.
Transformation parseBindings(const std::string& text) {
  Transformation result{.kind = Transformation::Kind::bind};
  for (std::string_view rest = text;;) {
    const size_t equals = rest.find('=');
    if (equals == std::string_view::npos || equals == 0)
      throw CLI::ValidationError(
          "--bind", fmt::format("expected SYMBOL=SIZE, such as batch=32, not '{}'", text));
    const size_t next = rest.find('=', equals + 1);
    const size_t end = next == std::string_view::npos ? rest.size() : rest.rfind(',', next);
    if (end == std::string_view::npos || end < equals)
      throw CLI::ValidationError("--bind",
                                 fmt::format("expected commas between bindings in '{}'", text));
    try {
      result.values.emplace_back(Dim::parse(rest.substr(0, equals)),
                                 Dim::parse(rest.substr(equals + 1, end - equals - 1)));
    } catch (const Error& error) {
      throw CLI::ValidationError("--bind", error.what());
    }
    if (end == rest.size()) return result;
    rest.remove_prefix(end + 1);
  }
}

/// Reads `k-block=128,3:max-lanes=4`.
void addSettings(const std::string& list, std::vector<codegen::Setting>& settings) {
  try {
    for (const std::string& text : CLI::detail::split(list, ','))
      settings.push_back(codegen::Setting::parse(text));
  } catch (const Error& error) {
    throw CLI::ValidationError("--tune", error.what());
  }
}

void addProgramOptions(CLI::App& command, ProgramOptions& program) {
  command.add_option(
      "FILE", program.file,
      "A file of jax.export, StableHLO text or bytecode, top text, a .topx module, or -");
  command.add_option("--entry", program.entry, "The function to use, instead of main")
      ->type_name("NAME");
  const auto list = [&](const std::string& flag, std::string& words, const std::string& help) {
    const auto append = [&words](const std::string& more) { words += more + ','; };
    return command.add_option_function<std::string>(flag, append, help)->trigger_on_parse();
  };
  list("--target", program.target, "cpu, cuda, rocm or spirv; several give code for each")
      ->check(checkTargets)
      ->type_name("TARGET,...");
  list("--arch", program.arch,
       "native, x86-64-v2, x86-64-v3, x86-64-v4, aarch64, the name of a CPU, for an object also "
       "armv7-a, cortex-m4 or cortex-m7, or a GPU such as "
       "sm_80, gfx90a or vulkan1.2; several give code for each")
      ->type_name("ARCH,...");
  command
      .add_option_function<std::string>(
          "--donate",
          [&](const std::string& text) {
            program.donated = parseTransformation("--donate", {}, text).arguments;
          },
          "Let the code update these arguments in place")
      ->type_name("I,J");
  command
      .add_option_function<std::string>(
          "--tune", [&](const std::string& text) { addSettings(text, program.tuning); },
          "Override parameters that `compile --emit machine` lists, for all kernels or for one")
      ->trigger_on_parse()
      ->type_name("[KERNEL:]NAME=N,...");

  const std::string group = "Transformations, which apply from left to right";
  const auto transformation = [&](const std::string& flag, Transformation::Kind kind,
                                  const std::string& help) {
    const auto append = [=, &program](const std::string& text) {
      program.transformations.push_back(parseTransformation(flag, kind, text));
    };
    command.add_option_function<std::string>(flag, append, help)
        ->trigger_on_parse()
        ->type_name("I,J")
        ->group(group);
  };
  using enum Transformation::Kind;
  transformation("--grad", grad,
                 "Return the scalar result, then its gradient in each of these arguments");
  transformation("--jvp", jvp,
                 "Also take a tangent for each of these arguments, and return one for each result");
  transformation(
      "--vjp", vjp,
      "Also take a cotangent for each result, and return one for each of these arguments");
  transformation("--vmap", vmap,
                 "Map over a new first axis of these arguments; I,J:SIZE fixes its size");
  command
      .add_option_function<std::string>(
          "--bind",
          [&program](const std::string& text) {
            program.transformations.push_back(parseBindings(text));
          },
          "Replace symbols by numbers or expressions, as in batch=32,n=2*m")
      ->trigger_on_parse()
      ->type_name("SYMBOL=SIZE")
      ->group(group);
  command
      .add_option("--checkpoint", program.checkpoint,
                  "What a gradient stores: balanced, disabled, nothing, sqrt, or names of ops")
      ->type_name("POLICY")
      ->group(group);
  command
      .add_flag("--as-written", program.asWritten,
                "Differentiate a program from JAX by its ops, which have lost stop_gradient and "
                "custom rules")
      ->group(group);
  command
      .add_flag("--ignore-shardings", program.ignoreShardings,
                "Do not partition a program from JAX by its shardings")
      ->group(group);
  command
      .add_flag("--strong-zeros", program.strongZeros,
                "Let a zero cotangent win over an infinite derivative")
      ->group(group);
  command
      .add_flag("--check-nans", program.checkNans,
                "Fail at the first op that makes a NaN or an infinity")
      ->group(group);
}

void addDeviceOptions(CLI::App& command, Options& options) {
  command
      .add_option("--device", options.device,
                  "cpu (the default), interp, cuda, rocm or vulkan, with an optional :N; or "
                  "ssh://HOST/DEVICE")
      ->type_name("DEVICE");
  command
      .add_option("--threads", options.threads,
                  "The most threads for a call (default: the cores that are allowed)")
      ->check(CLI::Range(1, mostThreads).description(""))
      ->type_name("N");
}

void addMap(CLI::App& command, ReadOptions& options) {
  command.add_flag("--map", options.map,
                   "Use files in place instead of copying them. They must not change meanwhile");
}

void addCallOptions(CLI::App& command, Options& options) {
  const auto append = [&](const std::vector<std::string>& words) {
    options.inputGroups.push_back(words);
  };
  command
      .add_option_function<std::vector<std::string>>(
          "--input", append,
          "A .npy, .npz, .safetensors or .gguf file, or a literal such as 2x2xf32=1,2,3,4")
      ->trigger_on_parse()
      ->type_name("X");
  addMap(command, options.call.read);
  addDeviceOptions(command, options);
  addProgramOptions(command, options.program);
}

void addQuantize(CLI::App& app, QuantizeOptions& options) {
  CLI::App& command = *app.add_subcommand("quantize", "Quantise the matrices of an array file");
  command.add_option("FILE", options.file, "A .safetensors, .npz or .gguf file")->required();
  command.add_option("-o,--output", options.output, "The .gguf file to write")
      ->required()
      ->type_name("FILE");
  command.add_option("--type", options.type, "q8_0 or q4_0")
      ->required()
      ->check(CLI::IsMember({"q8_0", "q4_0"}).description(""))
      ->type_name("TYPE");
  command
      .add_option("--keep", options.keep, "Do not quantise arrays with such names, as in 'h.0.*'")
      ->allow_extra_args(false)
      ->type_name("PATTERN");
  command.add_option("--transpose", options.transpose, "Transpose matrices with such names first")
      ->allow_extra_args(false)
      ->type_name("PATTERN");
  command.add_flag("--pure", options.pure, "Give TYPE to all matrices, whatever they are for");
  addMap(command, options.read);
}

void addCompile(CLI::App& app, Options& options) {
  CLI::App& command = *app.add_subcommand(
      "compile", "Write a module or an object file, or a stage on the way to one");
  command
      .add_option("-o,--output", options.compile.output,
                  "The file to write (default for text: standard output)")
      ->type_name("FILE");
  command
      .add_option(
          "--emit", options.emit,
          "module (the default), object, top, stablehlo, dot, machine, kernels, llvm, asm or "
          "binary")
      ->check(CLI::IsMember(artifacts).description(""))
      ->type_name("STAGE");
  std::vector<std::string> stages = codegen::stageNames();
  const std::string help =
      fmt::format("Print the program to standard error after all stages, or some of: {}",
                  fmt::join(stages, " "));
  stages.emplace_back("all");
  command.add_option("--print-after", options.compile.printAfter, help)
      ->delimiter(',')
      ->allow_extra_args(false)
      ->check(CLI::IsMember(stages).description(""))
      ->type_name("STAGE,...");
  command
      .add_option("--name", options.compile.name,
                  "What an object's C names start with (default: its file's name)")
      ->type_name("NAME");
  command
      .add_option("--loop-bytes", options.compile.loopBytes,
                  "Room in an object's workspace for the gradients of while loops")
      ->check(CLI::NonNegativeNumber.description(""))
      ->type_name("N");
  command.add_flag("--time-stages", options.compile.timeStages,
                   "Print the time of each stage to standard error");
  addProgramOptions(command, options.program);
}

void addCommands(CLI::App& app, Options& options) {
  CLI::App& run = *app.add_subcommand("run", "Compile a program if need be, and run it");
  run.add_option("-o,--output", options.output,
                 "A .npz, .npy or .safetensors file (default: print the results)")
      ->type_name("FILE");
  addCallOptions(run, options);

  addCompile(app, options);

  CLI::App& bench = *app.add_subcommand("bench", "Time whole calls of a program");
  bench.add_option("--seconds", options.bench.seconds, "How long to keep calling (default: 1)")
      ->type_name("S");
  bench.add_flag("--json", options.bench.json, "Print the figures as JSON");
  bench.add_flag("--profile", options.bench.profile, "Also time each kernel");
  addCallOptions(bench, options);

  CLI::App& check = *app.add_subcommand("check", "Run self-checking programs");
  check.add_option("FILE", options.check.files, "Programs, or folders of .mlir files")->required();
  addDeviceOptions(check, options);
  check.add_flag("--round-trip", options.check.roundTrip,
                 "Export each program to StableHLO and import it again first");
  check
      .add_option("--jobs", options.jobs,
                  "How many programs run at once (default: one for each thread)")
      ->check(CLI::Range(1, mostThreads).description(""))
      ->type_name("N");
  check
      .add_option("--timeout", options.check.timeoutSeconds,
                  "Seconds for each program, or 0 for no limit (default: 120)")
      ->type_name("S");

  addQuantize(app, options.quantize);
  app.add_subcommand("devices", "List each backend with its status and devices")
      ->add_flag("--json", options.devicesAsJson, "Print the list as JSON");
  app.add_subcommand("opt", "Run passes by name, as mlir-opt does");
  addProgramOptions(*app.add_subcommand("inspect", "Show signatures, symbols, kernels and memory"),
                    options.program);
}

/// `--input` takes every word that follows it, so it may have taken FILE.
void separateInputs(Options& options) {
  for (std::vector<std::string>& words : options.inputGroups) {
    if (options.program.file.empty() && words.size() > 1) {
      options.program.file = words.back();
      words.pop_back();
    }
    options.call.inputs.insert(options.call.inputs.end(), words.begin(), words.end());
  }
  if (options.program.file.empty()) throw CLI::RequiredError("FILE");
}

void requireDerivative(const ProgramOptions& program) {
  const bool differentiates = std::ranges::any_of(program.transformations, [](const auto& each) {
    return each.kind != Transformation::Kind::vmap && each.kind != Transformation::Kind::bind;
  });
  if (!differentiates && (program.strongZeros || !program.checkpoint.empty()))
    throw CLI::ValidationError(program.strongZeros ? "--strong-zeros" : "--checkpoint",
                               "needs --grad, --jvp or --vjp");
}

int dispatch(const std::string& command, Options& options) {
  if (command == "quantize") return quantize(options.quantize);
  if (command == "devices") return devices(options.devicesAsJson);
  options.call.device = options.check.device = parseDevice(options.device);
  set_thread_count(options.threads);
  if (command == "check") {
    options.check.jobs = options.jobs > 0 ? options.jobs : thread_count();
    return check(options.check);
  }
  separateInputs(options);
  requireDerivative(options.program);
  if (command == "run") return run(options.program, options.call, options.output);
  if (command == "inspect") return inspect(options.program);
  if (command == "bench") {
    if (!std::isfinite(options.bench.seconds) || options.bench.seconds < 0)
      throw CLI::ValidationError("--seconds", "expected a number that is not negative");
    if (options.bench.profile && options.call.device.backend() == Backend::interp)
      throw CLI::ValidationError("--profile", "the interpreter has no kernels to time");
    return bench(options.program, options.call, options.bench);
  }
  CompileOptions& wanted = options.compile;
  wanted.emit = artifacts.at(options.emit);
  const bool watches = wanted.timeStages || !wanted.printAfter.empty();
  const bool runsAllStages = wanted.emit == Emit::module || wanted.emit == Emit::object;
  if (!wanted.printAfter.empty() && !runsAllStages)
    throw CLI::ExcludesError("--emit", "--print-after");
  if (wanted.emit == Emit::module && (wanted.name || wanted.loopBytes))
    throw CLI::RequiresError(wanted.name ? "--name" : "--loop-bytes", "--emit object");
  if (wanted.output.empty() && (wanted.emit == Emit::binary || wanted.emit == Emit::object ||
                                (wanted.emit == Emit::module && !watches)))
    throw CLI::RequiredError("-o");
  if (wanted.output.empty() && wanted.emit != Emit::module) wanted.output = "-";
  return compile(options.program, wanted);
}

int parseAndRun(int argc, char** argv) {
  if (argc > 1 && std::string_view(argv[1]) == "opt") return opt({argv + 2, argv + argc});
  CLI::App app("Runs, compiles, differentiates and times array programs.", "toptool");
  app.set_version_flag("--version", "toptool " TOP_VERSION);
  app.require_subcommand(0, 1);
  Options options;
  addCommands(app, options);
  try {
    app.parse(argc, argv);
    if (app.get_subcommands().empty()) {
      fmt::print(stderr, "{}", app.help());
      return exitUsage;
    }
    return dispatch(app.get_subcommands().front()->get_name(), options);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    const auto commands = app.get_subcommands();
    fmt::print(stderr, "toptool: {}; see toptool {}--help\n", error.what(),
               commands.empty() ? "" : commands.front()->get_name() + " ");
    return exitUsage;
  }
}

} // namespace
} // namespace top::tool

int main(int argc, char** argv) {
  // A write past the limit on a file's size then fails like any other.
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    top::put_rank_in({argv, argv + argc});
    const int status = top::tool::parseAndRun(argc, argv);
    if (std::fflush(stdout) == 0) return status;
    fmt::print(stderr, "toptool: cannot write to standard output\n");
  } catch (const std::bad_alloc&) {
    fmt::print(stderr, "toptool: out of memory\n");
  } catch (const std::exception& error) {
    fmt::print(stderr, "toptool: {}\n", error.what());
  }
  return top::tool::exitFailure;
}
