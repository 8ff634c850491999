// Compiling, describing and serialising programs.
#include "executable.h"

#include <top/codegen/compile.h>
#include <top/error.h>
#include <top/format.h>
#include <top/threads.h>

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/JSON.h>

PJRT_Executable::PJRT_Executable(std::shared_ptr<const top::pjrt::Program> described)
    : program(std::move(described)), argument_shardings(program->shardings.arguments),
      result_shardings(program->shardings.results) {
  for (const top::pjrt::ArrayType& result : program->results) {
    elements.push_back(result.element);
    ranks.push_back(result.sizes.size());
    llvm::append_range(sizes, result.sizes);
    result_layouts.push_back(top::pjrt::row_major_layout(result.sizes.size()));
  }
  for (const top::Parameter& argument : program->info().signature.arguments)
    argument_layouts.push_back(top::pjrt::row_major_layout(argument.spec.shape.size()));
  for (const std::int64_t token : program->convention.tokenArguments)
    argument_layouts.insert(argument_layouts.begin() +
                                std::clamp<std::int64_t>(token, 0, std::ssize(argument_layouts)),
                            top::pjrt::row_major_layout(1));
}

struct PJRT_SerializedExecutable : std::string {};

namespace top::pjrt {
namespace {

std::shared_ptr<const Program> compile(PJRT_Client& client, const PJRT_Program& source,
                                       CompileOptions options) {
  if (std::string_view(source.format, source.format_size) != "mlir")
    throw Error(ErrorKind::unsupported, "Top compiles StableHLO, and this program is XLA's HLO");
  const std::unique_ptr<mlir::MLIRContext> context = ir::makeContext();
  auto [module, convention] = ir::importFromJax(context.get(), {source.code, source.code_size});
  const bool has_while =
      module->walk([](ir::WhileOp) { return mlir::WalkResult::interrupt(); }).wasInterrupted();
  Shardings shardings = take_parts(*module, convention);
  const Device first = client.find(options.devices[0])->device;
  for (const std::int64_t id : options.devices)
    if (const Device other = client.find(id)->device; other.backend() != first.backend())
      throw Error(ErrorKind::unsupported,
                  fmt::format("the devices of a program must be of one kind, unlike {} and {}",
                              first, other));
  const Module compiled(codegen::compileCached(*module, codegen::optionsFor(first)));
  return std::make_shared<Program>(compiled, std::move(convention), std::move(shardings), has_while,
                                   std::move(options), client);
}

//===--- Serialising: a line of JSON, then the bytes of a `.topx` file ---===//

std::vector<std::string> each(std::vector<std::string> list,
                              std::string (*change)(llvm::StringRef)) {
  for (std::string& text : list) text = change(text);
  return list;
}
std::string to_hex(llvm::StringRef bytes) { return llvm::toHex(bytes); }
std::string from_hex(llvm::StringRef hex) {
  std::string bytes;
  if (!llvm::tryGetFromHex(hex, bytes))
    throw Error(ErrorKind::invalid_argument, "the executable is damaged");
  return bytes;
}

std::string serialize(const Program& program) {
  if (program.calls_python)
    throw Error(ErrorKind::unsupported,
                "a program with callbacks cannot be serialised, since they live in this process");
  const llvm::json::Value header =
      llvm::json::Object{{"name", llvm::json::fixUTF8(program.convention.name)},
                         {"token_arguments", program.convention.tokenArguments},
                         {"token_results", program.convention.tokenResults},
                         {"argument_shardings", each(program.shardings.arguments, to_hex)},
                         {"result_shardings", each(program.shardings.results, to_hex)},
                         {"has_while", program.has_while},
                         {"options", llvm::toHex(program.options.bytes)}};
  return llvm::formatv("{0}\n", header).str() + program.module.serialize();
}

std::shared_ptr<const Program> deserialize(PJRT_Client& client, llvm::StringRef bytes,
                                           std::string_view other_options) {
  const auto [line, module] = bytes.split('\n');
  const llvm::json::Value header =
      llvm::expectedToOptional(llvm::json::parse(line)).value_or(nullptr);
  llvm::json::Path::Root root;
  llvm::json::ObjectMapper fields(header, root);
  ir::CallingConvention convention;
  bool has_while = false;
  std::string options;
  Shardings shardings;
  if (!fields || !fields.map("name", convention.name) ||
      !fields.map("token_arguments", convention.tokenArguments) ||
      !fields.map("token_results", convention.tokenResults) ||
      !fields.map("has_while", has_while) || !fields.map("options", options) ||
      !fields.map("argument_shardings", shardings.arguments) ||
      !fields.map("result_shardings", shardings.results))
    throw Error(ErrorKind::invalid_argument, "this is not an executable that Top has serialised");
  CompileOptions chosen(other_options.empty() ? from_hex(options) : other_options);
  const Module compiled = Module::deserialize(module, client.find(chosen.devices[0])->device);
  return std::make_shared<Program>(
      compiled, std::move(convention),
      Shardings{each(shardings.arguments, from_hex), each(shardings.results, from_hex)}, has_while,
      std::move(chosen), client);
}

//===--- Sizes ---===//

std::int64_t total_bytes(std::span<const Parameter> arrays) {
  std::int64_t total = 0;
  for (const Parameter& array : arrays) total += byte_size(array.spec);
  return total;
}

std::int64_t code_bytes(const Program& program) {
  const ModuleImage& image = program.module.image();
  std::int64_t total = image.library.size();
  if (image.gpu)
    for (const std::string& binary : image.gpu->binaries) total += binary.size();
  return total;
}

void describe_memory(const Program& program, PJRT_Executable_GetCompiledMemoryStats_Args& a) {
  const EntryInfo& info = program.info();
  // An older JAX passes a shorter struct.
  PJRT_Executable_GetCompiledMemoryStats_Args all{
      .struct_size = a.struct_size,
      .extension_start = a.extension_start,
      .executable = a.executable,
      .generated_code_size_in_bytes = code_bytes(program),
      .argument_size_in_bytes = total_bytes(info.signature.arguments),
      .output_size_in_bytes = total_bytes(info.signature.results),
      .temp_size_in_bytes = (info.arena_bytes + info.bank_bytes).value() +
                            info.scratch_bytes.value() * (info.parallel ? thread_count() : 1)};
  for (const Donation& donation : info.donations)
    if (donation.result >= 0)
      all.alias_size_in_bytes += byte_size(info.signature.results[donation.result].spec);
  all.peak_memory_in_bytes = all.total_size_in_bytes =
      all.argument_size_in_bytes + all.output_size_in_bytes - all.alias_size_in_bytes +
      all.temp_size_in_bytes;
  std::memcpy(&a, &all, std::min(a.struct_size, sizeof(all)));
}

void define_descriptions(PJRT_Api& api) {
  define(api.PJRT_Executable_Destroy, [](auto& a) { delete a.executable; });
  define(api.PJRT_Executable_Name, [](auto& a) {
    give(a.executable->program->convention.name, a.executable_name, a.executable_name_size);
  });
  define(api.PJRT_Executable_NumReplicas,
         [](auto& a) { a.num_replicas = a.executable->program->options.replicas; });
  define(api.PJRT_Executable_NumPartitions,
         [](auto& a) { a.num_partitions = a.executable->program->options.partitions; });
  define(api.PJRT_Executable_NumOutputs,
         [](auto& a) { a.num_outputs = a.executable->ranks.size(); });
  define(api.PJRT_Executable_OutputElementTypes,
         [](auto& a) { give(a.executable->elements, a.output_types, a.num_output_types); });
  define(api.PJRT_Executable_OutputDimensions, [](auto& a) {
    give(a.executable->ranks, a.dim_sizes, a.num_outputs);
    a.dims = a.executable->sizes.data();
  });
  define(api.PJRT_Executable_SizeOfGeneratedCodeInBytes,
         [](auto& a) { a.size_in_bytes = code_bytes(*a.executable->program); });
  define(api.PJRT_Executable_GetCompiledMemoryStats,
         [](auto& a) { describe_memory(*a.executable->program, a); });
  define(api.PJRT_Executable_GetCompileOptions, [](auto& a) {
    give(a.executable->program->options.bytes, a.serialized_bytes, a.serialized_bytes_size);
    a.serialized_compile_options_deleter = [](PJRT_SerializedCompileOptions*) {};
  });
  define(api.PJRT_Executable_Serialize, [](auto& a) {
    a.serialized_executable = new PJRT_SerializedExecutable{serialize(*a.executable->program)};
    give(*a.serialized_executable, a.serialized_bytes, a.serialized_bytes_size);
    a.serialized_executable_deleter = [](PJRT_SerializedExecutable* bytes) { delete bytes; };
  });
}

} // namespace

Program::Program(const Module& compiled, ir::CallingConvention convention, Shardings shardings,
                 bool has_while, CompileOptions options, PJRT_Client& client)
    : options(std::move(options)),
      module(compiled.on(client.find(this->options.devices[0])->device)),
      convention(std::move(convention)), shardings(std::move(shardings)), has_while(has_while) {
  const auto partitions = static_cast<int>(this->options.partitions);
  for (const std::int64_t id : this->options.devices) {
    const auto number = static_cast<int>(places.size());
    places.push_back({.replica = number / partitions, .partition = number % partitions});
    entries.push_back(module.on(devices.emplace_back(client.find(id))->device).entry());
  }
  calls_python = llvm::is_contained(
      llvm::map_range(info().host_calls, [](const HostCallInfo& call) { return call.name; }),
      ir::pythonCallback);
  for (const Parameter& result : entries[0].signature().results) results.emplace_back(result.spec);
  for (const std::int64_t position : this->convention.tokenResults) {
    if (position < 0 || position > std::ssize(results))
      throw Error(ErrorKind::invalid_argument, "the executable is damaged");
    results.emplace(results.begin() + position, spec(bool_, {0}));
  }
}

const EntryInfo& Program::info() const {
  return *std::ranges::find(module.image().entries, entries[0].name(), &EntryInfo::name);
}

void define_executables(PJRT_Api& api) {
  define(api.PJRT_Client_Compile, [](auto& a) {
    a.executable = new PJRT_LoadedExecutable{compile(
        *a.client, *a.program, CompileOptions({a.compile_options, a.compile_options_size}))};
  });
  define(api.PJRT_Executable_DeserializeAndLoad, [](auto& a) {
    a.loaded_executable = new PJRT_LoadedExecutable{deserialize(
        *a.client, {a.serialized_executable, a.serialized_executable_size},
        {a.overridden_serialized_compile_options, a.overridden_serialized_compile_options_size})};
  });
  define(api.PJRT_LoadedExecutable_Destroy, [](auto& a) { delete a.executable; });
  define(api.PJRT_LoadedExecutable_Delete, [](auto& a) { a.executable->deleted = true; });
  define(api.PJRT_LoadedExecutable_IsDeleted,
         [](auto& a) { a.is_deleted = a.executable->deleted; });
  define(api.PJRT_LoadedExecutable_GetExecutable,
         [](auto& a) { a.executable = new PJRT_Executable(a.loaded_executable->program); });
  define(api.PJRT_LoadedExecutable_AddressableDevices, [](auto& a) {
    give(a.executable->program->devices, a.addressable_devices, a.num_addressable_devices);
  });
  define(api.PJRT_LoadedExecutable_AddressableDeviceLogicalIds, [](auto& a) {
    give(a.executable->program->places, a.addressable_device_logical_ids,
         a.num_addressable_device_logical_ids);
  });
  define(api.PJRT_LoadedExecutable_GetDeviceAssignment, [](auto& a) {
    give(a.executable->program->options.assignment, a.serialized_bytes, a.serialized_bytes_size);
    a.serialized_device_assignment_deleter = [](PJRT_DeviceAssignmentSerialized*) {};
  });
  define_descriptions(api);
}

} // namespace top::pjrt
