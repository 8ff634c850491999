// The little of NCCL that Top calls, all of which is in version 2.7. The build does not need its
// header. Where that is installed, the stand-in checks this against it.
#pragma once

#include <array>
#include <cstddef>

namespace top::replicas::nccl {

struct UniqueId {
  std::array<char, 128> bytes;
};

using GetErrorString = const char*(int result);
using GetUniqueId = int(UniqueId* id);
using CommInitRank = int(void** group, int size, UniqueId id, int member);
using Group = int();
using Reduce = int(const void* from, void* to, std::size_t results, int type, int operation,
                   void* group, void* stream);
using AllGather = int(const void* from, void* to, std::size_t count, int type, void* group,
                      void* stream);
using Broadcast = int(const void* from, void* to, std::size_t count, int type, int root,
                      void* group, void* stream);
using Send = int(const void* from, std::size_t count, int type, int peer, void* group,
                 void* stream);
using Recv = int(void* to, std::size_t count, int type, int peer, void* group, void* stream);

inline constexpr int sum = 0, prod = 1, max = 2, min = 3;
inline constexpr int int8 = 0, uint8 = 1, int32 = 2, uint32 = 3, int64 = 4, uint64 = 5, float32 = 7,
                     float64 = 8;

} // namespace top::replicas::nccl
