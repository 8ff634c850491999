#include "cache/key.h"

#include "cache/build_id.h"
#include "cpu/target.h"
#include "emit/llvm_code.h"

#include <top/ir/diagnostics.h>

#include <fmt/ranges.h>
#include <llvm/Support/BLAKE3.h>
#include <mlir/Bytecode/BytecodeWriter.h>

namespace top::codegen::cache {
namespace {

class HashStream final : public llvm::raw_ostream {
public:
  ~HashStream() override { flush(); }

  /// Each field comes after its length, so that no two lists of fields give the same bytes.
  void fields(const auto&... each) {
    for (const std::string& text : {fmt::format("{}", each)...})
      *this << text.size() << ':' << text;
  }

  Key finish() {
    flush();
    return hash_.final();
  }

private:
  void write_impl(const char* data, size_t size) override {
    hash_.update(llvm::StringRef(data, size));
    position_ += size;
  }
  [[nodiscard]] uint64_t current_pos() const override { return position_; }

  llvm::BLAKE3 hash_;
  uint64_t position_ = 0;
};

// The structs are taken apart by structured bindings, so that a new field cannot be overlooked.
void addOptions(const Options& options, HashStream& out) {
  const auto& [arch, gpu, profile, tuning, watcher, useCache, object] = options;
  // `native` is another CPU on each of the machines that share a home.
  // The rest of a CPU's description follows from these.
  const cpu::Target target = cpu::Target::named(arch);
  out.fields(target.triple, target.cpu, target.features);
  out.fields(profile, tuning.size(), gpu.has_value(), object.has_value());
  for (const auto& [name, value, kernel] : tuning)
    out.fields(name, value, kernel.has_value(), kernel.value_or(0));
  if (!gpu) return;
  const auto& [backend, chip, subgroupSize, blockThreads, sharedBytes, abilities] = *gpu;
  out.fields(backend, chip, subgroupSize, blockThreads, sharedBytes, abilities);
}

} // namespace

Key keyOf(mlir::ModuleOp module, const Options& options) {
  HashStream out;
  out << buildId();
  // Whoever asks for verified code must not get code that was not verified.
  out.fields(shouldVerify());
  addOptions(options, out);
  // Bytecode has the locations, which name the kernels, and has constants as their own bytes.
  ir::throwOnFailure(module.getContext(), ErrorKind::internal,
                     [&] { return mlir::writeBytecodeToFile(module, out); });
  return out.finish();
}

} // namespace top::codegen::cache
