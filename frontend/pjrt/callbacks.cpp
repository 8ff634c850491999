// The way from a program back into Python. `top_jax/_callbacks.py` is the other side.
#include <top/error.h>
#include <top/host_function.h>
#include <top/ir/stablehlo.h>

namespace {

struct Bytes {
  void* data;
  std::size_t size;
};

/// Runs the callback of that number on the inputs, and fills the outputs that follow them. It calls
/// `fail` with `context` if the callback raises an exception.
using Handler = void (*)(std::uint64_t number, const Bytes* arrays, void* context,
                         void (*fail)(void* context, const char* message));

} // namespace

extern "C" void top_pjrt_handle_callbacks(Handler handler) {
  using top::Buffer;
  top::register_host_function(top::ir::pythonCallback, [handler](std::string_view number,
                                                                 std::span<const Buffer> inputs,
                                                                 std::span<const Buffer> outputs) {
    std::vector<Bytes> arrays;
    for (const Buffer& array : llvm::concat<const Buffer>(inputs, outputs))
      arrays.push_back({array.data(), array.byte_size()});
    std::string failure;
    handler(
        std::stoull(std::string(number)), arrays.data(), &failure,
        [](void* context, const char* message) { *static_cast<std::string*>(context) = message; });
    if (!failure.empty()) throw top::Error(top::ErrorKind::check_failed, failure);
  });
}
