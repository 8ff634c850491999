#include "object_runner.h"

#include <top/error.h>
#include <top/format.h>
#include <top/ir/program.h>
#include <top/ir/sizes.h>

#include <llvm/ADT/ScopeExit.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Program.h>

#include <cstring>

namespace top::test {
namespace {

/// Each array is aligned for its dtype and no better, and the workspace not at all.
constexpr std::string_view driver = R"(
#include "model.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

enum {{ inputs = {inputs}, count = {count}, guard = 64, paint = 0xa5, spare = 4096 }};
static const size_t sizes[] = {{{sizes} MODEL_MAIN_WORKSPACE_BYTES}}, shifts[] = {{{shifts} 1}};
static void* arrays[count];
static _Alignas(16) unsigned char stack[MODEL_MAIN_STACK_BYTES + spare];
static int status;

static void call(void) {{ status = model_main({arguments}); }}

static void fail(const char* why) {{
  fputs(why, stderr);
  exit(1);
}}

int main(void) {{
  for (int i = 0; i < count; ++i) {{
    unsigned char* memory = aligned_alloc(guard, (sizes[i] / guard + 4) * guard);
    memset(memory, paint, sizes[i] + 3 * guard);
    arrays[i] = memory + guard + shifts[i];
    if (i < inputs && fread(arrays[i], 1, sizes[i], stdin) != sizes[i]) fail("short input");
  }}
  ucontext_t outer, inner;
  getcontext(&inner);
  memset(stack, paint, sizeof stack);
  inner.uc_stack.ss_sp = stack;
  inner.uc_stack.ss_size = sizeof stack;
  inner.uc_link = &outer;
  makecontext(&inner, call, 0);
  swapcontext(&outer, &inner);
  if (status != 0) fail(model_main_status_text(status));
  /* The caller's own frame holds the pointers that it passes. */
  for (int i = 0; i < spare - 16 * count - 128; ++i)
    if (stack[i] != paint) fail("the call took more stack than the header says");
  for (int i = 0; i < count; ++i) {{
    const unsigned char* array = arrays[i];
    for (int j = 0; j < guard; ++j)
      if (array[-1 - j] != paint || array[sizes[i] + j] != paint) fail("a write is out of bounds");
    if (i + 1 < count) fwrite(array, 1, sizes[i], stdout);
  }}
}}
)";

struct Tools {
  std::string triple, emulator;
};

Tools toolsFor(const std::string& arch) {
  if (arch == "aarch64") return {"aarch64-linux-gnu", TOP_QEMU_AARCH64};
  // A Cortex-M's instructions are among those of the larger cores.
  if (codegen::takesOnlyObjects(arch)) return {"arm-linux-gnueabihf", TOP_QEMU_ARM};
  return {};
}

/// Returns the standard output.
std::string run(const std::vector<std::string>& command, const std::string& folder) {
  const std::string input = folder + "/input", output = folder + "/output", log = folder + "/log";
  const int status =
      llvm::sys::ExecuteAndWait(command[0], llvm::to_vector_of<llvm::StringRef>(command),
                                std::nullopt, {input, output, log}, /*SecondsToWait=*/300);
  if (status != 0)
    throw Error(ErrorKind::check_failed,
                fmt::format("{} ended with {}: {}", command[0], status, read_file(log).bytes));
  return std::string(read_file(output).bytes);
}

std::string driverFor(const Signature& signature) {
  std::string sizes, shifts, arguments = "arrays[0]";
  size_t count = 1;
  for (const Parameter& each :
       llvm::concat<const Parameter>(signature.arguments, signature.results)) {
    sizes += fmt::format("{}, ", byte_count(each.spec));
    shifts += fmt::format("{}, ", alignment_of(each.spec.dtype));
    arguments += fmt::format(", arrays[{}]", count++);
  }
  return fmt::format(driver, fmt::arg("inputs", signature.arguments.size()),
                     fmt::arg("count", count), fmt::arg("sizes", sizes), fmt::arg("shifts", shifts),
                     fmt::arg("arguments", arguments));
}

std::vector<Buffer> callObject(mlir::ModuleOp module, const codegen::Options& options,
                               std::span<const Buffer> arguments) {
  const mlir::func::FuncOp function = ir::findFunction(module, "main");
  const Bindings bindings(ir::signatureOf(function), arguments);
  std::vector<std::pair<Dim, Dim>> sizes;
  for (const Dim symbol : ir::symbolsIn(mlir::func::FuncOp(function).getArgumentTypes()))
    sizes.emplace_back(symbol, bindings.evaluate(symbol));
  ir::specialize(module, sizes);
  const Signature signature = ir::signatureOf(function);

  llvm::SmallString<128> path;
  REQUIRE(!llvm::sys::fs::createUniqueDirectory("top-object", path));
  const std::string folder(path), program = folder + "/program";
  const llvm::scope_exit remove([&] { std::filesystem::remove_all(folder); });
  codegen::compileObject(module, options).save(folder + "/model.o");
  write_file(folder + "/main.c", driverFor(signature));
  std::string given;
  for (const Buffer& argument : arguments)
    given.append(reinterpret_cast<const char*>(argument.data()), argument.byte_size());
  write_file(folder + "/input", given);

  const Tools tools = toolsFor(options.arch);
  // Binding a symbol at its first call would take the dynamic linker's stack too.
  std::vector<std::string> link{
      TOP_C_COMPILER, folder + "/main.c", folder + "/model.o", "-Wl,-z,now", "-o", program};
  if (!tools.triple.empty())
    link.insert(link.end(), {"--target=" + tools.triple, "-static", "-fuse-ld=lld"});
  run(link, folder);
  const std::string output = run(
      tools.emulator.empty() ? std::vector{program} : std::vector{tools.emulator, program}, folder);

  if (!output.starts_with(given)) throw Error(ErrorKind::internal, "the call wrote to an argument");
  std::vector<Buffer> results;
  size_t offset = given.size();
  for (const Parameter& result : signature.results) {
    results.push_back(Buffer::copy_of(result.spec, output.data() + offset));
    offset += results.back().byte_size();
  }
  return results;
}

} // namespace

std::vector<std::string> objectArchs() {
  std::vector<std::string> archs{"native"};
  for (const char* arch : {"aarch64", "armv7-a", "cortex-m7", "cortex-m4"})
    if (!toolsFor(arch).emulator.empty()) archs.emplace_back(arch);
  return archs;
}

Callable asObject(mlir::ModuleOp module, const codegen::Options& options) {
  codegen::Options complete = options;
  if (!complete.object) complete.object.emplace();
  const auto own = std::make_shared<mlir::OwningOpRef<mlir::ModuleOp>>(module.clone());
  return [=](std::span<const Buffer> arguments) {
    return callObject(*mlir::OwningOpRef((*own)->clone()), complete, arguments);
  };
}

} // namespace top::test
