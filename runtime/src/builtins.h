// The host functions that the runtime itself provides. `find_host_function` asks a family for a
// name with its prefix that nobody has registered, so a family opens its library only for a module
// that calls it. A family returns null for a name that it lacks, and throws if it cannot work.
#pragma once

#include <top/host_function.h>

namespace top {

/// The most threads that a host function should use: one within a prepared call.
int host_call_threads();

/// `top.check`, `top.debug_print` and `top.report_nan`.
HostFunction find_report_function(std::string_view name);
/// `top.lapack.*`, `top.fft.*` and `top.sort`, which the compiler calls.
HostFunction find_lapack_function(std::string_view name);
HostFunction find_fft_function(std::string_view name);
HostFunction find_sort_function(std::string_view name);
/// `top.sparse.*`, which are in a plug-in.
HostFunction find_sparse_function(std::string_view name);
/// `top.mpi.collective`, `top.mpi.replica_id` and `top.mpi.require_count`.
HostFunction find_mpi_function(std::string_view name);

class Executor;
struct HostCallInfo;
/// Whether the call is a collective with other processes, on the arrays of a CUDA device.
bool is_cuda_collective(const HostCallInfo& call, Executor& gpu);
/// Runs such a call, whose buffers have the device's addresses as their data. If it cannot stay on
/// the devices, `through_host` gets a function to call on copies in main memory.
void run_cuda_collective(const HostCallInfo& call, Executor& gpu, std::span<const Buffer> inputs,
                         std::span<const Buffer> outputs,
                         const std::function<void(const HostFunction&)>& through_host);

struct EntryInfo;
/// `reports::note_skipped_collectives`, if `entry` has any.
void note_failed_call(const EntryInfo& entry);

} // namespace top
