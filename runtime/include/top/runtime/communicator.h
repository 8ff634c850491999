// What the runtime asks of an engine for collectives, such as the MPI plug-in. They are built and
// installed together.
#pragma once

#include <top/buffer.h>

#include <span>
#include <string>
#include <vector>

namespace top::replicas {

/// One `top.collective`, whose meaning the dialect gives.
struct Exchange {
  enum class Kind : std::uint8_t {
    all_reduce,
    all_gather,
    reduce_scatter,
    all_to_all,
    permute,
    broadcast
  };
  enum class Combiner : std::uint8_t { add, mul, max, min, all, any };

  std::string text; ///< As in `all_reduce add of 4 [0,1] [2,3]`.
  std::uint64_t hash = 0;
  Kind kind = Kind::all_reduce;
  Combiner combiner = Combiner::add;
  int replicas = 0; ///< The required number of replicas, or 0 for any.
  int least = 1;    ///< The least number of replicas that `groups` needs.
  std::vector<std::vector<int>> groups;
};

/// Calls come from one thread at a time, and an `Exchange` lasts as long as the process.
class Communicator {
public:
  virtual ~Communicator() = default;

  /// Waits for all replicas, and throws on all unless they have come to the same exchange.
  /// `cuda_stream` is that of the device which has the arrays, or null. Returns whether all
  /// replicas may go on with `start_on_cuda`.
  virtual bool agree(const Exchange& /*exchange*/, std::span<const Buffer> /*inputs*/,
                     void* /*cuda_stream*/) {
    return false;
  }
  /// As `run`, for buffers whose data are the device's addresses, with its context current. It does
  /// not wait, and leaves outputs that should be zero as they are. False if `run` is needed.
  virtual bool start_on_cuda(const Exchange& /*exchange*/, std::span<const Buffer> /*inputs*/,
                             std::span<const Buffer> /*outputs*/) {
    return false;
  }
  virtual void run(const Exchange& exchange, std::span<const Buffer> inputs,
                   std::span<const Buffer> outputs) = 0;

  int index = 0;
  int count = 1;
  /// A failed call skips its remaining collectives, so replicas are in step only if this count is
  /// the same on each.
  int failed_calls = 0;
};

/// Makes this thread a replica of its own, in place of the process, until this is called with null.
/// Returns what it replaces.
Communicator* use_on_this_thread(Communicator* communicator);

/// FNV-1a, a word at a time. `std::hash` may differ between the machines of a job.
constexpr std::uint64_t mix(std::uint64_t hash, std::uint64_t word) {
  return (hash ^ word) * 0x100000001b3;
}

} // namespace top::replicas

/// The plug-in's entry point. `handle` is a communicator in Fortran's form, or null for all the
/// processes of the job. The result is never freed.
extern "C" top::replicas::Communicator* top_mpi_open(const int* handle);
