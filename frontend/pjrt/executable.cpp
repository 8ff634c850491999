// Compiling, describing and serialising programs.
#include "executable.h"

#include <top/codegen/compile.h>
#include <top/error.h>
#include <top/format.h>
#include <top/threads.h>

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/JSON.h>

/// What PJRT asks of a program, in the lists that it wants.
struct PJRT_Executable {
  explicit PJRT_Executable(std::shared_ptr<const top::pjrt::Program> described)
      : program(std::move(described)) {
    for (const top::pjrt::ArrayType& result : program->results) {
      elements.push_back(result.element);
      ranks.push_back(result.sizes.size());
      llvm::append_range(sizes, result.sizes);
    }
  }

  std::shared_ptr<const top::pjrt::Program> program;
  std::vector<PJRT_Buffer_Type> elements;
  std::vector<std::size_t> ranks;
  std::vector<std::int64_t> sizes;
};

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
  const Module compiled(
      codegen::compileCached(*module, codegen::optionsFor(client.find(options.device)->device)));
  return std::make_shared<Program>(compiled, std::move(convention), has_while, std::move(options),
                                   client);
}

//===--- Serialising: a line of JSON, then the bytes of a `.topx` file ---===//

std::string serialize(const Program& program) {
  if (program.calls_python)
    throw Error(ErrorKind::unsupported,
                "a program with callbacks cannot be serialised, since they live in this process");
  const llvm::json::Value header =
      llvm::json::Object{{"name", llvm::json::fixUTF8(program.convention.name)},
                         {"token_arguments", program.convention.tokenArguments},
                         {"token_results", program.convention.tokenResults},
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
  std::string hex, options;
  if (!fields || !fields.map("name", convention.name) ||
      !fields.map("token_arguments", convention.tokenArguments) ||
      !fields.map("token_results", convention.tokenResults) ||
      !fields.map("has_while", has_while) || !fields.map("options", hex) ||
      !llvm::tryGetFromHex(hex, options))
    throw Error(ErrorKind::invalid_argument, "this is not an executable that Top has serialised");
  CompileOptions chosen(other_options.empty() ? options : other_options);
  const Module compiled = Module::deserialize(module, client.find(chosen.device)->device);
  return std::make_shared<Program>(compiled, std::move(convention), has_while, std::move(chosen),
                                   client);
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
  define(api.PJRT_Executable_NumReplicas, [](auto& a) { a.num_replicas = 1; });
  define(api.PJRT_Executable_NumPartitions, [](auto& a) { a.num_partitions = 1; });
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

Program::Program(const Module& compiled, ir::CallingConvention convention, bool has_while,
                 CompileOptions options, PJRT_Client& client)
    : options(std::move(options)), device(client.find(this->options.device)),
      module(compiled.on(device->device)), entry(module.entry()), convention(std::move(convention)),
      has_while(has_while),
      calls_python(llvm::any_of(info().host_calls, [](const HostCallInfo& call) {
        return call.name == ir::pythonCallback;
      })) {
  for (const Parameter& result : entry.signature().results) results.emplace_back(result.spec);
  for (const std::int64_t position : this->convention.tokenResults) {
    if (position < 0 || position > std::ssize(results))
      throw Error(ErrorKind::invalid_argument, "the executable is damaged");
    results.emplace(results.begin() + position, spec(bool_, {0}));
  }
}

const EntryInfo& Program::info() const {
  return *std::ranges::find(module.image().entries, entry.name(), &EntryInfo::name);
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
    give(std::span(&a.executable->program->device, 1), a.addressable_devices,
         a.num_addressable_devices);
  });
  define(api.PJRT_LoadedExecutable_AddressableDeviceLogicalIds, [](auto& a) {
    static PJRT_LogicalDeviceIds only{};
    give(std::span(&only, 1), a.addressable_device_logical_ids,
         a.num_addressable_device_logical_ids);
  });
  define(api.PJRT_LoadedExecutable_GetDeviceAssignment, [](auto& a) {
    give(a.executable->program->options.assignment, a.serialized_bytes, a.serialized_bytes_size);
    a.serialized_device_assignment_deleter = [](PJRT_DeviceAssignmentSerialized*) {};
  });
  define_descriptions(api);
}

} // namespace top::pjrt
