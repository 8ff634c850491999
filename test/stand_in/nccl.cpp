// Stands in for NCCL. The processes pass messages as files in TOP_DUMP_DIR, and a group of calls
// runs when it ends. With STAND_IN_ONE_GPU set it refuses the members, as NCCL does if they share a
// GPU.
#include "mpi/nccl_api.h"
#include "stand_in/machine.h"

#include <top/runtime/combine.h>

#include <fmt/core.h>

#include <cuda.h>
#include <filesystem>
#include <fstream>
#include <thread>
#include <unistd.h>

using namespace top::stand_in;
namespace nccl = top::replicas::nccl;

namespace {

using Bytes = std::span<const std::byte>;

struct Group {
  [[nodiscard]] std::filesystem::path file(int source, int target, int number) const {
    return fmt::format("{}/{}-{}-{}-{}", std::getenv("TOP_DUMP_DIR"), name, source, target, number);
  }

  void send(int target, Bytes data) {
    const std::filesystem::path path = file(member, target, sent[target]++),
                                draft = path.string() + ".draft";
    std::ofstream(draft, std::ios::binary)
        .write(reinterpret_cast<const char*>(data.data()), std::ssize(data));
    rename(draft, path);
  }

  void receive(int source, void* to, std::size_t bytes) {
    const std::filesystem::path path = file(source, member, received[source]++);
    while (!exists(path)) std::this_thread::sleep_for(std::chrono::microseconds(200));
    require(file_size(path) == bytes, "a message and its receive differ in size");
    std::ifstream(path, std::ios::binary)
        .read(static_cast<char*>(to), static_cast<std::streamsize>(bytes));
    remove(path);
  }

  std::string name;
  int size, member, device;
  std::map<int, int> sent, received;
};

/// The calls since `ncclGroupStart`.
struct Pending {
  Group* group = nullptr;
  void* stream = nullptr;
  std::vector<Bytes> arrays;
  std::vector<std::function<void()>> sends, receives;
};
std::optional<Pending> pending;

int current_device() {
  CUdevice device = 0;
  require(cuCtxGetDevice(&device) == CUDA_SUCCESS, "no context is current");
  return device;
}

Pending& open_group() {
  require(pending.has_value(), "a call outside a group may wait for ever");
  return pending.value();
}

Group& use(void* group, void* stream) {
  Pending& calls = open_group();
  require(calls.group == nullptr || (calls.group == group && calls.stream == stream),
          "the stand-in does not know groups on several streams");
  calls.group = static_cast<Group*>(group);
  calls.stream = stream;
  return *calls.group;
}

template <class Visit>
auto with_type(int type, Visit visit) {
  switch (type) {
  case nccl::int8: return visit(std::int8_t{});
  case nccl::uint8: return visit(std::uint8_t{});
  case nccl::int32: return visit(std::int32_t{});
  case nccl::uint32: return visit(std::uint32_t{});
  case nccl::int64: return visit(std::int64_t{});
  case nccl::uint64: return visit(std::uint64_t{});
  case nccl::float32: return visit(0.0F);
  default:
    require(type == nccl::float64, "the stand-in does not know this type");
    return visit(0.0);
  }
}

std::size_t bytes_of(std::size_t count, int type) {
  return count * with_type(type, [](auto number) { return sizeof number; });
}

void add_send(Group& group, int target, const void* from, std::size_t offset, std::size_t bytes) {
  require(target >= 0 && target < group.size, "there is no such peer");
  const Bytes data =
      open_group().arrays.emplace_back(static_cast<const std::byte*>(from) + offset, bytes);
  open_group().sends.emplace_back([&group, target, data] { group.send(target, data); });
}

void add_receive(Group& group, int source, void* to, std::size_t offset, std::size_t bytes) {
  std::byte* start = static_cast<std::byte*>(to) + offset;
  open_group().arrays.emplace_back(start, bytes);
  open_group().receives.emplace_back(
      [&group, source, start, bytes] { group.receive(source, start, bytes); });
}

int reduce(Group& group, const void* from, bool scatters, void* to, std::size_t count, int type,
           int operation) {
  using top::replicas::Combiner;
  const std::size_t bytes = bytes_of(count, type);
  for (int peer = 0; peer < group.size; ++peer)
    add_send(group, peer, from, scatters ? peer * bytes : 0, bytes);
  add_receive(group, 0, to, 0, bytes);
  const Combiner combiner =
      std::array{Combiner::add, Combiner::mul, Combiner::max, Combiner::min}.at(operation);
  require(operation < nccl::max || type < nccl::float32, "this would lose NaN");
  open_group().receives.emplace_back([=, &group] {
    with_type(type, [&]<class T>(T) {
      std::vector<T> terms(count);
      for (int peer = 1; peer < group.size; ++peer) {
        group.receive(peer, terms.data(), bytes);
        std::ranges::transform(terms, std::span(static_cast<T*>(to), count), static_cast<T*>(to),
                               [&](T a, T b) { return top::replicas::combine(combiner, a, b); });
      }
    });
  });
  return 0;
}

} // namespace

// NOLINTBEGIN(readability-*)
extern "C" {

const char* ncclGetErrorString(int) { return "invalid usage"; }

int ncclGetUniqueId(nccl::UniqueId* id) {
  static int count = 0;
  *id = {};
  fmt::format("nccl{}.{}", getpid(), ++count).copy(id->bytes.data(), id->bytes.size());
  return 0;
}

int ncclCommInitRank(void** group, int size, nccl::UniqueId id, int member) {
  constexpr int invalid_usage = 5;
  if (std::getenv("STAND_IN_ONE_GPU") != nullptr) return invalid_usage;
  *group = new Group{id.bytes.data(), size, member, current_device()};
  return 0;
}

int ncclGroupStart() {
  require(!pending, "the last group has not ended");
  pending.emplace();
  return 0;
}

int ncclGroupEnd() {
  const Pending calls = std::move(open_group());
  pending.reset();
  if (calls.group == nullptr) return 0;
  require(calls.group->device == current_device(), "the communicator is for another device");
  Machine& machine = cuda_machine();
  return machine.call(Call::exchange, [&] {
    Stream& stream = machine.stream(calls.stream, calls.group->device);
    machine.run_on(stream, calls.arrays, [&] {
      for (const auto& send : calls.sends) send();
      for (const auto& receive : calls.receives) receive();
    });
    // Other work runs only when someone waits for it, but the peers must not depend on that.
    return machine.synchronize(stream);
  });
}

int ncclAllReduce(const void* from, void* to, size_t count, int type, int operation, void* group,
                  void* stream) {
  return reduce(use(group, stream), from, false, to, count, type, operation);
}

int ncclReduceScatter(const void* from, void* to, size_t count, int type, int operation,
                      void* group, void* stream) {
  return reduce(use(group, stream), from, true, to, count, type, operation);
}

int ncclAllGather(const void* from, void* to, size_t count, int type, void* handle, void* stream) {
  Group& group = use(handle, stream);
  const std::size_t bytes = bytes_of(count, type);
  for (int peer = 0; peer < group.size; ++peer) {
    add_send(group, peer, from, 0, bytes);
    add_receive(group, peer, to, peer * bytes, bytes);
  }
  return 0;
}

int ncclBroadcast(const void* from, void* to, size_t count, int type, int root, void* handle,
                  void* stream) {
  Group& group = use(handle, stream);
  for (int peer = 0; group.member == root && peer < group.size; ++peer)
    add_send(group, peer, from, 0, bytes_of(count, type));
  add_receive(group, root, to, 0, bytes_of(count, type));
  return 0;
}

int ncclSend(const void* from, size_t count, int type, int peer, void* group, void* stream) {
  add_send(use(group, stream), peer, from, 0, bytes_of(count, type));
  return 0;
}

int ncclRecv(void* to, size_t count, int type, int peer, void* group, void* stream) {
  add_receive(use(group, stream), peer, to, 0, bytes_of(count, type));
  return 0;
}

} // extern "C"
// NOLINTEND(readability-*)
