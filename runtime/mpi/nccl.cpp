#include "mpi/nccl.h"

#include "mpi/nccl_api.h"

#include <top/error.h>

#include <fmt/core.h>

#include <algorithm>
#include <dlfcn.h>
#include <map>
#include <optional>

namespace top::replicas::nccl {
namespace {

using Kind = Exchange::Kind;
using Combiner = Exchange::Combiner;

struct Api {
  template <class Function>
  Function* find(const char* symbol) {
    void* address = library != nullptr ? dlsym(library, symbol) : nullptr;
    if (address == nullptr && missing.empty()) missing = dlerror();
    return reinterpret_cast<Function*>(address);
  }

  std::string missing; ///< Why it cannot be used.
  void* library = dlopen("libnccl.so.2", RTLD_NOW);
  GetErrorString* error_string = find<GetErrorString>("ncclGetErrorString");
  GetUniqueId* unique_id = find<GetUniqueId>("ncclGetUniqueId");
  CommInitRank* join = find<CommInitRank>("ncclCommInitRank");
  Group *group_start = find<Group>("ncclGroupStart"), *group_end = find<Group>("ncclGroupEnd");
  Reduce *all_reduce = find<Reduce>("ncclAllReduce"),
         *reduce_scatter = find<Reduce>("ncclReduceScatter");
  AllGather* all_gather = find<AllGather>("ncclAllGather");
  Broadcast* broadcast = find<Broadcast>("ncclBroadcast");
  Send* send = find<Send>("ncclSend");
  Recv* receive = find<Recv>("ncclRecv");
};

const Api& api() {
  static const Api& opened = *new Api;
  return opened;
}

/// Null if any member lacks the library, or if that refuses, as it does members that share a GPU.
void* join(MPI_Comm members) {
  int member = 0, size = 0;
  MPI_Comm_rank(members, &member);
  MPI_Comm_size(members, &size);
  std::string problem = api().missing;
  const auto note = [&](int result) {
    if (result != 0) problem = api().error_string(result);
  };
  const auto all_succeed = [&] {
    int first = problem.empty() ? size : member;
    MPI_Allreduce(MPI_IN_PLACE, &first, 1, MPI_INT, MPI_MIN, members);
    static bool has_said = false;
    if (first == member && !std::exchange(has_said, true))
      fmt::print(stderr, "top: collectives go through main memory, since NCCL cannot be used: {}\n",
                 problem);
    return first == size;
  };
  UniqueId id{};
  if (member == 0 && problem.empty()) note(api().unique_id(&id));
  if (!all_succeed()) return nullptr;
  MPI_Bcast(&id, sizeof id, MPI_BYTE, 0, members);
  void* group = nullptr;
  note(api().join(&group, size, id, member));
  return all_succeed() ? group : nullptr;
}

struct Reduction {
  int type, operation;
  std::size_t numbers_per_element = 1;
};

/// Nothing where NCCL lacks it, or gives another result: its maximum of floats loses NaN.
std::optional<Reduction> reduction_for(DType dtype, Combiner combiner) {
  static const std::map<DType, int> types{{i8, int8},     {u8, uint8},   {i32, int32},
                                          {u32, uint32},  {i64, int64},  {u64, uint64},
                                          {f32, float32}, {f64, float64}};
  if (dtype == bool_)
    return Reduction{uint8, combiner == Combiner::all || combiner == Combiner::min ||
                                    combiner == Combiner::mul
                                ? min
                                : max};
  if (is_complex(dtype) && combiner == Combiner::add)
    return Reduction{dtype == c64 ? float32 : float64, sum, 2};
  const auto type = types.find(dtype);
  if (type == types.end() || combiner == Combiner::all || combiner == Combiner::any)
    return std::nullopt;
  if (combiner == Combiner::add || combiner == Combiner::mul)
    return Reduction{type->second, combiner == Combiner::add ? sum : prod};
  if (is_floating(dtype)) return std::nullopt;
  return Reduction{type->second, combiner == Combiner::max ? max : min};
}

class Calls {
public:
  Calls(const Exchange& exchange, const Place& place, void* group, void* stream)
      : exchange_(exchange), place_(place), group_(group), stream_(stream) {}

  /// In one group of calls, which NCCL starts together. Sends and receives would otherwise wait for
  /// each other.
  void run(std::span<const Buffer> inputs, std::span<const Buffer> outputs) {
    note(api().group_start());
    for (std::size_t i = 0; i < inputs.size(); ++i)
      if (inputs[i].size() > 0) add(inputs[i], outputs[i]);
    note(api().group_end());
    if (failure_ != 0)
      throw Error(ErrorKind::device_error, fmt::format("{} failed in NCCL: {}", exchange_.text,
                                                       api().error_string(failure_)));
  }

private:
  void note(int result) { failure_ = failure_ != 0 ? failure_ : result; }

  void add(const Buffer& input, const Buffer& output) {
    const std::size_t bytes = input.byte_size();
    switch (exchange_.kind) {
    case Kind::all_reduce:
    case Kind::reduce_scatter: {
      const Reduction how = reduction_for(input.dtype(), exchange_.combiner).value();
      Reduce* reduce = exchange_.kind == Kind::all_reduce ? api().all_reduce : api().reduce_scatter;
      return note(reduce(input.data(), output.data(), output.size() * how.numbers_per_element,
                         how.type, how.operation, group_, stream_));
    }
    case Kind::all_gather:
      return note(api().all_gather(input.data(), output.data(), bytes, uint8, group_, stream_));
    case Kind::broadcast:
      return note(api().broadcast(input.data(), output.data(), bytes, uint8, 0, group_, stream_));
    case Kind::permute:
      return trade(input.data(), place_.target, output.data(), place_.source, bytes);
    case Kind::all_to_all:
      const std::size_t row = bytes / place_.size;
      for (int peer = 0; peer < place_.size; ++peer)
        trade(input.data() + peer * row, peer, output.data() + peer * row, peer, row);
    }
  }

  void trade(const void* from, int target, void* to, int source, std::size_t bytes) {
    if (target != MPI_PROC_NULL) note(api().send(from, bytes, uint8, target, group_, stream_));
    if (source != MPI_PROC_NULL) note(api().receive(to, bytes, uint8, source, group_, stream_));
  }

  const Exchange& exchange_;
  const Place& place_;
  void *group_, *stream_;
  int failure_ = 0;
};

} // namespace

bool start(const Exchange& exchange, const Place& place, std::span<const Buffer> inputs,
           std::span<const Buffer> outputs, void* stream) {
  const bool reduces = exchange.kind == Kind::all_reduce || exchange.kind == Kind::reduce_scatter;
  if (reduces && !std::ranges::all_of(inputs, [&](const Buffer& input) {
        return reduction_for(input.dtype(), exchange.combiner).has_value();
      }))
    return false;
  static auto& groups = *new std::map<MPI_Comm, void*>;
  const auto [known, is_new] = groups.try_emplace(place.group);
  if (is_new) known->second = join(place.group);
  if (known->second != nullptr) Calls(exchange, place, known->second, stream).run(inputs, outputs);
  return known->second != nullptr;
}

} // namespace top::replicas::nccl
