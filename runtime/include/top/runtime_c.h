/// @file
/// The runtime's C API. It links with `Top::runtime` alone, and docs/runtime.md is its manual.
///
/// A function that can fail returns a status, and `top_last_error` says why. It sets its outputs
/// only on success. Whatever a function makes, the caller frees with the matching `_free`, which
/// accepts null. Handles may be freed in any order, and all but a `top_call` may be shared between
/// threads.
#ifndef TOP_RUNTIME_C_H
#define TOP_RUNTIME_C_H

/* NOLINTBEGIN(modernize-*, readability-identifier-naming, performance-enum-size): this is C. */

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/// After `TOP_OK`, the kinds of `top::Error`.
typedef enum top_status {
  TOP_OK,
  TOP_SHAPE_MISMATCH,
  TOP_RANK_MISMATCH,
  TOP_DTYPE_MISMATCH,
  TOP_INVALID_ARGUMENT,
  TOP_UNSUPPORTED,
  TOP_TRACER_MISUSE,
  TOP_INVALID_PROGRAM,
  TOP_FILE_ERROR,
  TOP_OUT_OF_MEMORY,
  TOP_CHECK_FAILED,
  TOP_INTERNAL,
  TOP_DEVICE_ERROR,
  TOP_NO_COMPATIBLE_DEVICE,
  TOP_CROSS_MEMORY_SPACE,
  TOP_STRIDE_ERROR
} top_status;

/// The element types of `top::DType`, with the same numbers.
typedef enum top_dtype {
  TOP_BOOL,
  TOP_I8,
  TOP_I16,
  TOP_I32,
  TOP_I64,
  TOP_U8,
  TOP_U16,
  TOP_U32,
  TOP_U64,
  TOP_F16,
  TOP_BF16,
  TOP_F32,
  TOP_F64,
  TOP_C64,
  TOP_C128,
  TOP_Q8_0,
  TOP_Q8_1,
  TOP_Q4_0,
  TOP_Q4_K,
  TOP_Q6_K,
  TOP_F8E4M3FN,
  TOP_F8E5M2,
  TOP_F8E4M3FNUZ,
  TOP_F8E5M2FNUZ,
  TOP_F8E4M3B11FNUZ,
  TOP_F8E4M3,
  TOP_F8E3M4,
  TOP_F8E8M0FNU,
  TOP_F8E5M3FNU,
  TOP_F6E2M3FN,
  TOP_F6E3M2FN,
  TOP_F4E2M1FN,
  TOP_I4,
  TOP_U4,
  TOP_I2,
  TOP_U2
} top_dtype;

/// A loaded `.topx` file, with one or more entries.
typedef struct top_module top_module;
/// A compiled function. It keeps its module's code loaded.
typedef struct top_entry top_entry;
/// A dense row-major array on some device.
typedef struct top_buffer top_buffer;
/// An entry with fixed sizes and memory of its own, for one thread at a time.
typedef struct top_call top_call;

/// The message of this thread's latest failure. It lasts until the next.
const char* top_last_error(void);
/// `shape_mismatch`, `ok` and so on.
const char* top_status_name(top_status status);
/// The most threads that one call uses. Zero restores the default.
top_status top_set_thread_count(int count);
/// `top_use_communicator` of `<top/mpi.h>`, for a handle from Fortran or `MPI_Comm_c2f`.
top_status top_use_fortran_communicator(int handle);

/* --- Modules --- */

/// Reads a `.topx` file, whose native code you must trust. `device` is a name such as `cuda:1`, or
/// null for the CPU.
top_status top_module_load(const char* path, const char* device, top_module** module);
/// The same, from a copy of a file's bytes.
top_status top_module_from_bytes(const void* bytes, size_t size, const char* device,
                                 top_module** module);
/// Releases the handle. Entries that came from it stay usable.
void top_module_free(top_module* module);
/// The number of entries, or 0 for a null module.
size_t top_module_entry_count(const top_module* module);
/// The name of an entry, which lasts as long as the module. Null if there is no such entry.
const char* top_module_entry_name(const top_module* module, size_t index);
/// Finds an entry by its name. A null `name` means `main`.
top_status top_module_entry(const top_module* module, const char* name, top_entry** entry);
/// Releases the handle. Calls that were prepared from it stay usable.
void top_entry_free(top_entry* entry);

/// An argument or a result. What it points to lasts as long as the entry.
typedef struct top_parameter {
  const char* name;               ///< Empty if the program gives none.
  top_dtype dtype;                ///< The type of its elements.
  size_t rank;                    ///< The length of the next two arrays.
  const int64_t* shape;           ///< -1 where the size is symbolic.
  const char* const* expressions; ///< Each size as text: `3`, `batch`, `2*n + 1`.
} top_parameter;

/// How many arrays the entry takes or gives, or 0 for a null entry. @{
size_t top_entry_argument_count(const top_entry* entry);
size_t top_entry_result_count(const top_entry* entry);
/// @}
/// Describes the argument or the result at `index`. Fails if there is none. @{
top_status top_entry_argument(const top_entry* entry, size_t index, top_parameter* parameter);
top_status top_entry_result(const top_entry* entry, size_t index, top_parameter* parameter);
/// @}

/// Makes a buffer for each result. The arguments must be on the module's device.
top_status top_entry_call(const top_entry* entry, top_buffer* const* arguments,
                          size_t argument_count, top_buffer** results, size_t result_count);

/* --- Buffers: dense row-major arrays that nobody writes to --- */

/// Copies row-major elements into a new buffer in main memory.
top_status top_buffer_copy(top_dtype dtype, size_t rank, const int64_t* shape, const void* data,
                           top_buffer** buffer);
/// Uses `data` in place. It must outlive the buffer.
top_status top_buffer_borrow(top_dtype dtype, size_t rank, const int64_t* shape, const void* data,
                             top_buffer** buffer);
/// The same elements on another device. Null is the CPU.
top_status top_buffer_to(const top_buffer* buffer, const char* device, top_buffer** moved);
/// Releases the handle. Borrowed data remains the caller's.
void top_buffer_free(top_buffer* buffer);

/// The type of the elements.
top_dtype top_buffer_dtype(const top_buffer* buffer);
/// The number of axes, which is 0 for a scalar.
size_t top_buffer_rank(const top_buffer* buffer);
/// The size along each axis. It lasts as long as the buffer.
const int64_t* top_buffer_shape(const top_buffer* buffer);
/// The bytes that the elements take.
size_t top_buffer_byte_size(const top_buffer* buffer);
/// The name of the device that holds it, such as `cpu:0`.
const char* top_buffer_device(const top_buffer* buffer);
/// The elements, in place. Null, with a reason in `top_last_error`, unless this process can read
/// the memory.
const void* top_buffer_data(const top_buffer* buffer);

/* --- DLPack, without a copy --- */

struct DLManagedTensor;
struct DLManagedTensorVersioned;

/// On success the buffer owns the tensor. One that is not row-major is refused. @{
top_status top_buffer_from_dlpack(struct DLManagedTensor* tensor, top_buffer** buffer);
top_status top_buffer_from_dlpack_versioned(struct DLManagedTensorVersioned* tensor,
                                            top_buffer** buffer);
/// @}
/// The tensor keeps the memory alive until its deleter is called. @{
top_status top_buffer_to_dlpack(const top_buffer* buffer, struct DLManagedTensor** tensor);
top_status top_buffer_to_dlpack_versioned(const top_buffer* buffer,
                                          struct DLManagedTensorVersioned** tensor);
/// @}

/* --- Prepared calls, for real-time loops on the CPU --- */

/// The value of a symbolic size.
typedef struct top_size {
  const char* name; ///< The symbol, such as `batch`.
  int64_t value;    ///< The size that it stands for.
} top_size;

/// `count` elements in row-major order.
typedef struct top_input {
  const void* data; ///< Aligned for the dtype.
  top_dtype dtype;  ///< Must be that of the argument.
  size_t count;     ///< In elements, not bytes.
} top_input;

/// Room for `count` elements in row-major order, which a run fills.
typedef struct top_output {
  void* data;      ///< Aligned for the dtype.
  top_dtype dtype; ///< Must be that of the result.
  size_t count;    ///< In elements. For a size from data, that of its bound.
} top_output;

/// Allocates and touches all memory. `loop_bytes` is room for the gradients of loops that have no
/// `max_steps`, and is otherwise 0.
top_status top_entry_prepare(const top_entry* entry, const top_size* sizes, size_t size_count,
                             size_t loop_bytes, top_call** call);
/// Makes no allocation, lock or system call, and stays on this thread.
top_status top_call_run(top_call* call, const top_input* inputs, size_t input_count,
                        const top_output* outputs, size_t output_count);
/// The shape of a result: that of the latest run, where it depends on data. It has the result's
/// rank. Null if there is no such result.
const int64_t* top_call_result_shape(const top_call* call, size_t index);
/// Frees the memory that `top_entry_prepare` set aside.
void top_call_free(top_call* call);

#ifdef __cplusplus
}
#endif

/* NOLINTEND(modernize-*, readability-identifier-naming, performance-enum-size) */

#endif
