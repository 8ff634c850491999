// What the compiler hands to the runtime, and what a `.topx` file holds.
#pragma once

#include <top/buffer.h>
#include <top/runtime/file.h>
#include <top/runtime/target.h>
#include <top/signature.h>

#include <string>
#include <vector>

namespace top {

struct HostCallInfo {
  std::string name;
  std::string config;
  std::vector<Spec> inputs, outputs;
  std::string origin; ///< The `file:line` of a collective, without folders.
};

/// A size that an op needs not to be negative, which each call checks.
struct Assumption {
  Dim size;
  std::string op;
};

/// An argument that the code may overwrite. It gets a copy unless the caller gives the array up.
struct Donation {
  std::int64_t argument = 0;
  std::int64_t result = -1; ///< The one that the code leaves in the same memory, if any.
};

struct EntryInfo {
  std::string name;
  std::string function; ///< The library's symbol, an `abi::EntryFunction`.
  Signature signature;
  std::vector<Dim> symbols;
  std::vector<Assumption> assumptions;
  Dim arena_bytes;
  Dim bank_bytes;        ///< More temporaries, which the code allocates in several parts.
  Dim scratch_bytes;     ///< For each thread.
  bool parallel = false; ///< Whether any kernel uses the thread pool.
  std::vector<std::string> kernels; ///< A short description of each.
  std::vector<HostCallInfo> host_calls;
  std::vector<Donation> donations;
};

/// A kernel takes its workgroup's number and some 64-bit words: addresses and sizes. On CUDA and
/// ROCm each word is a parameter. On Vulkan they are the push constants, unless there are more than
/// `max_pushed_words`: then the one push constant is their address.
///
/// A grid may have to be folded into two dimensions, so a workgroup's number is `y * width + x`,
/// and a kernel must do nothing in workgroups past those that it asked for.
struct GpuKernel {
  static constexpr std::int64_t max_pushed_words = 16;
  /// A shader may have this specialisation constant. Unless that is 0, it is the address of a
  /// 32-bit word, which the shader sets if the driver has cut its loops short.
  static constexpr std::uint32_t alarm_constant = 0;

  std::string function;
  std::int64_t binary = 0;  ///< Which of `GpuCode::binaries` holds it.
  std::int64_t threads = 0; ///< In each workgroup, in one dimension.
  std::int64_t words = 0;
  std::int64_t work = 0; ///< Roughly the instructions of all the threads of a workgroup, or 0.
};

struct GpuCode {
  GpuTarget target;                  ///< Its features and limits are those that the code uses.
  std::vector<std::string> binaries; ///< PTX, AMDGPU code objects or SPIR-V modules.
  std::vector<GpuKernel> kernels;
};

/// The code for one target.
struct ModuleImage {
  std::string triple;
  std::string cpu;
  std::vector<std::string> features; ///< What the code needs of the CPU, by LLVM's names.
  std::string library;               ///< The bytes of an ELF shared object.
  Buffer constants;                  ///< Bytes, or null.
  std::vector<EntryInfo> entries;
  std::optional<GpuCode> gpu;
};

/// `x86-64-v3` or `cuda sm_80`, for messages.
std::string describe_target(const ModuleImage& image);

/// Whether `bytes` start like a `.topx` file.
bool is_image(std::string_view bytes);
/// Checks and decodes a `.topx` file, and runs nothing. The constants share the file's memory.
std::vector<ModuleImage> read_images(const FileContents& file);
/// The bytes of a `.topx` file that holds the images just as they are.
std::string serialize_images(std::span<const ModuleImage> images);

} // namespace top
