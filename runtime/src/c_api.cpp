// <top/runtime_c.h>, on the C++ API. No exception leaves these functions.
#include <top/runtime.h>
#include <top/runtime/image.h>
#include <top/runtime_c.h>

using namespace top;

static_assert(TOP_STRIDE_ERROR == 1 + static_cast<int>(ErrorKind::stride_error));
static_assert(TOP_U2 + 1 == dtypes::table.size(), "each dtype needs its name in top_dtype");

// NOLINTBEGIN(readability-identifier-naming): C names these.
struct top_module {
  Module module;
};

struct top_entry {
  /// A shape in C's terms.
  struct Sizes {
    std::vector<std::int64_t> values;
    std::vector<std::string> texts;
    std::vector<const char*> pointers;
  };
  Entry entry;
  std::vector<Sizes> arguments, results;
};

struct top_buffer {
  Buffer buffer;
  std::vector<std::int64_t> shape;
};

struct top_call {
  PreparedCall call;
  std::vector<InputView> inputs;
  std::vector<OutputView> outputs;
};
// NOLINTEND(readability-identifier-naming)

namespace {

// A prepared call must not allocate when it fails, as a first use of ordinary TLS may in a library
// that came by dlopen. That kind of TLS is scarce, so it holds only a pointer.
[[gnu::tls_model("initial-exec")]] constinit thread_local const char* last_error = "";

top_status status_of(ErrorKind kind) { return static_cast<top_status>(1 + static_cast<int>(kind)); }

top_status remember(top_status status, const char* message) {
  thread_local std::string text;
  try {
    last_error = text.assign(message).c_str();
  } catch (const std::bad_alloc&) {
    last_error = "out of memory";
  }
  return status;
}

template <class Work>
top_status guarded(const Work& work) {
  static constexpr auto translate = [] {
    try {
      throw;
    } catch (const Error& error) {
      return remember(status_of(error.kind()), error.what());
    } catch (const std::bad_alloc&) {
      return remember(TOP_OUT_OF_MEMORY, "out of memory");
    } catch (const std::exception& error) {
      return remember(TOP_INTERNAL, error.what());
    } catch (...) {
      return remember(TOP_INTERNAL, "an unknown exception");
    }
  };
  try {
    work();
    return TOP_OK;
  } catch (...) {
    return translate();
  }
}

[[noreturn]] void fail(std::string message) {
  throw Error(ErrorKind::invalid_argument, std::move(message));
}

template <class T>
T* needed(T* pointer, const char* name) {
  if (pointer == nullptr) fail(std::string(name) + " is null");
  return pointer;
}

template <class T>
std::span<T> list(T* first, std::size_t count, const char* name) {
  return {count == 0 ? first : needed(first, name), count};
}

Device device_named(const char* name) { return name != nullptr ? Device(name) : Device(); }

bool is_dtype(top_dtype dtype) { return static_cast<unsigned>(dtype) < dtypes::table.size(); }

Spec spec_of(top_dtype dtype, std::size_t rank, const std::int64_t* shape) {
  if (!is_dtype(dtype)) fail(fmt::format("there is no dtype {}", static_cast<int>(dtype)));
  const std::span sizes = list(shape, rank, "shape");
  return {static_cast<DType>(dtype), Shape(sizes.begin(), sizes.end())};
}

std::unique_ptr<top_buffer> handle(Buffer buffer) {
  auto made = std::make_unique<top_buffer>(top_buffer{std::move(buffer)});
  for (const Dim size : made->buffer.shape()) made->shape.push_back(size.value());
  return made;
}

template <class Make>
top_status make_buffer(top_buffer** buffer, const Make& make) {
  return guarded([&] {
    needed(buffer, "the place for the buffer");
    *buffer = handle(make()).release();
  });
}

std::vector<top_entry::Sizes> sizes_of(std::span<const Parameter> parameters) {
  std::vector<top_entry::Sizes> all;
  for (const Parameter& parameter : parameters) {
    top_entry::Sizes& sizes = all.emplace_back();
    for (const Dim size : parameter.spec.shape) {
      sizes.values.push_back(size.is_static() ? size.value() : -1);
      sizes.texts.push_back(to_string(size));
    }
    for (const std::string& text : sizes.texts) sizes.pointers.push_back(text.c_str());
  }
  return all;
}

top_status describe(const top_entry* entry, bool result, std::size_t index, top_parameter* out) {
  return guarded([&] {
    const Signature& signature = needed(entry, "entry")->entry.signature();
    const std::vector<Parameter>& all = result ? signature.results : signature.arguments;
    if (index >= all.size())
      fail(fmt::format("there is no {} {}", result ? "result" : "argument", index));
    const top_entry::Sizes& sizes = (result ? entry->results : entry->arguments)[index];
    *needed(out, "parameter") = {all[index].name.c_str(),
                                 static_cast<top_dtype>(all[index].spec.dtype), sizes.values.size(),
                                 sizes.values.data(), sizes.pointers.data()};
  });
}

/// False if a dtype is unknown.
template <class From, class To>
bool convert_views(const From* from, std::vector<To>& to) {
  for (To& view : to) {
    if (from == nullptr || !is_dtype(from->dtype)) return false;
    view = {from->data, static_cast<DType>(from->dtype), from->count};
    ++from;
  }
  return true;
}

} // namespace

const char* top_last_error() { return last_error; }

const char* top_status_name(top_status status) {
  if (status == TOP_OK) return "ok";
  if (static_cast<unsigned>(status) > TOP_STRIDE_ERROR) return "unknown";
  return to_string(static_cast<ErrorKind>(status - 1)).data(); // NOLINT: it is a literal.
}

top_status top_use_fortran_communicator(int handle) {
  return guarded([&] { use_fortran_communicator(handle); });
}

top_status top_set_thread_count(int count) {
  return guarded([&] { set_thread_count(count); });
}

top_status top_module_load(const char* path, const char* device, top_module** module) {
  return guarded([&] {
    needed(module, "module");
    *module = new top_module{Module::load(needed(path, "path"), device_named(device))};
  });
}

top_status top_module_from_bytes(const void* bytes, size_t size, const char* device,
                                 top_module** module) {
  return guarded([&] {
    needed(module, "module");
    const std::string_view file(static_cast<const char*>(needed(bytes, "bytes")), size);
    *module = new top_module{Module::deserialize(file, device_named(device))};
  });
}

void top_module_free(top_module* module) { delete module; }

size_t top_module_entry_count(const top_module* module) {
  return module != nullptr ? module->module.images().front().entries.size() : 0;
}

const char* top_module_entry_name(const top_module* module, size_t index) {
  if (index >= top_module_entry_count(module)) return nullptr;
  return module->module.images().front().entries[index].name.c_str();
}

top_status top_module_entry(const top_module* module, const char* name, top_entry** entry) {
  return guarded([&] {
    needed(entry, "entry");
    const Entry found = needed(module, "module")->module.entry(name != nullptr ? name : "main");
    *entry = new top_entry{found, sizes_of(found.signature().arguments),
                           sizes_of(found.signature().results)};
  });
}

void top_entry_free(top_entry* entry) { delete entry; }

size_t top_entry_argument_count(const top_entry* entry) {
  return entry != nullptr ? entry->arguments.size() : 0;
}

size_t top_entry_result_count(const top_entry* entry) {
  return entry != nullptr ? entry->results.size() : 0;
}

top_status top_entry_argument(const top_entry* entry, size_t index, top_parameter* parameter) {
  return describe(entry, false, index, parameter);
}

top_status top_entry_result(const top_entry* entry, size_t index, top_parameter* parameter) {
  return describe(entry, true, index, parameter);
}

top_status top_entry_call(const top_entry* entry, top_buffer* const* arguments,
                          size_t argument_count, top_buffer** results, size_t result_count) {
  return guarded([&] {
    if (result_count != needed(entry, "entry")->results.size())
      fail(fmt::format("the entry has {} results, not {}", entry->results.size(), result_count));
    const std::span places = list(results, result_count, "results");
    std::vector<Buffer> buffers;
    for (const top_buffer* argument : list(arguments, argument_count, "arguments"))
      buffers.push_back(argument != nullptr ? argument->buffer : Buffer());
    std::vector<std::unique_ptr<top_buffer>> made;
    for (Buffer& result : entry->entry.consume(buffers)) made.push_back(handle(std::move(result)));
    for (std::size_t i = 0; i < made.size(); ++i) places[i] = made[i].release();
  });
}

top_status top_buffer_copy(top_dtype dtype, size_t rank, const int64_t* shape, const void* data,
                           top_buffer** buffer) {
  return make_buffer(buffer,
                     [&] { return borrow(spec_of(dtype, rank, shape), data, {}, Copy::always); });
}

top_status top_buffer_borrow(top_dtype dtype, size_t rank, const int64_t* shape, const void* data,
                             top_buffer** buffer) {
  return make_buffer(buffer, [&] { return borrow(spec_of(dtype, rank, shape), data, {}); });
}

top_status top_buffer_to(const top_buffer* buffer, const char* device, top_buffer** moved) {
  return make_buffer(moved,
                     [&] { return needed(buffer, "buffer")->buffer.to(device_named(device)); });
}

void top_buffer_free(top_buffer* buffer) { delete buffer; }

top_dtype top_buffer_dtype(const top_buffer* buffer) {
  return buffer != nullptr ? static_cast<top_dtype>(buffer->buffer.dtype()) : TOP_BOOL;
}

size_t top_buffer_rank(const top_buffer* buffer) {
  return buffer != nullptr ? buffer->shape.size() : 0;
}

const int64_t* top_buffer_shape(const top_buffer* buffer) {
  return buffer != nullptr ? buffer->shape.data() : nullptr;
}

size_t top_buffer_byte_size(const top_buffer* buffer) {
  return buffer != nullptr ? buffer->buffer.byte_size() : 0;
}

const char* top_buffer_device(const top_buffer* buffer) {
  return buffer != nullptr ? buffer->buffer.device().name().c_str() : nullptr;
}

const void* top_buffer_data(const top_buffer* buffer) {
  const void* data = nullptr;
  guarded([&] { data = needed(buffer, "buffer")->buffer.data(); });
  return data;
}

top_status top_buffer_from_dlpack(DLManagedTensor* tensor, top_buffer** buffer) {
  return make_buffer(buffer, [&] { return from_dlpack(tensor); });
}

top_status top_buffer_from_dlpack_versioned(DLManagedTensorVersioned* tensor, top_buffer** buffer) {
  return make_buffer(buffer, [&] { return from_dlpack(tensor); });
}

top_status top_buffer_to_dlpack(const top_buffer* buffer, DLManagedTensor** tensor) {
  return guarded([&] {
    needed(tensor, "tensor");
    *tensor = to_dlpack(needed(buffer, "buffer")->buffer);
  });
}

top_status top_buffer_to_dlpack_versioned(const top_buffer* buffer,
                                          DLManagedTensorVersioned** tensor) {
  return guarded([&] {
    needed(tensor, "tensor");
    *tensor = to_dlpack_versioned(needed(buffer, "buffer")->buffer);
  });
}

top_status top_entry_prepare(const top_entry* entry, const top_size* sizes, size_t size_count,
                             size_t loop_bytes, top_call** call) {
  return guarded([&] {
    needed(call, "call");
    std::vector<SizeValue> values;
    for (const top_size& size : list(sizes, size_count, "sizes"))
      values.push_back({needed(size.name, "a size's name"), size.value});
    *call = new top_call{needed(entry, "entry")->entry.prepare(values, {loop_bytes}),
                         std::vector(entry->arguments.size(), InputView(nullptr, f32, 0)),
                         std::vector(entry->results.size(), OutputView(nullptr, f32, 0))};
  });
}

top_status top_call_run(top_call* call, const top_input* inputs, size_t input_count,
                        const top_output* outputs, size_t output_count) {
  if (call == nullptr) {
    last_error = "call is null";
  } else if (input_count != call->inputs.size() || output_count != call->outputs.size()) {
    last_error = "the number of inputs or outputs is not the entry's";
  } else if (!convert_views(inputs, call->inputs) || !convert_views(outputs, call->outputs)) {
    last_error = "the inputs or outputs are null, or have an unknown dtype";
  } else {
    const Status status = call->call.run(call->inputs, call->outputs);
    if (status.ok()) return TOP_OK;
    last_error = status.message();
    return status_of(status.kind());
  }
  return TOP_INVALID_ARGUMENT;
}

const int64_t* top_call_result_shape(const top_call* call, size_t index) {
  if (call == nullptr || index >= call->outputs.size()) return nullptr;
  return call->call.result_shape(index).data();
}

void top_call_free(top_call* call) {
  // The latest message may lie in the call. Its memory is about to go.
  if (call != nullptr && *last_error != '\0') remember(TOP_OK, last_error);
  delete call;
}
