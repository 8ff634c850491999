#include "trace/split.h"

#include <top/host_function.h>
#include <top/ir/collectives.h>
#include <top/runtime/communicator.h>

#include <llvm/Support/xxhash.h>

namespace top::detail {

std::uint64_t sample_hash(const Buffer& array) {
  constexpr std::size_t stretch = 256, most_stretches = 256;
  if (array.memory() || array.size() == 0) return 0;
  const llvm::ArrayRef bytes(reinterpret_cast<const std::uint8_t*>(array.data()),
                             array.byte_size());
  const std::size_t step = std::max(stretch, bytes.size() / most_stretches);
  std::uint64_t hash = 0;
  for (std::size_t start = 0; start < bytes.size(); start += step)
    hash = replicas::mix(hash, llvm::xxh3_64bits(bytes.drop_front(start).take_front(stretch)));
  return hash;
}

std::optional<std::size_t> first_to_differ(llvm::ArrayRef<std::uint64_t> hashes) {
  // They are equal exactly if the largest is the complement of the largest complement.
  std::vector<std::uint64_t> both;
  for (const std::uint64_t hash : hashes) both.insert(both.end(), {hash, ~hash});
  const Buffer own = Buffer::copy_of(spec(u64, {std::ssize(both)}), both.data()),
               largest = Buffer::allocate(own.spec());
  const ir::Collective maximum{.combiner = ir::Combiner::max};
  find_host_function(ir::collectiveFunction)(maximum.config(), {&own, 1}, {&largest, 1});
  const std::span words = largest.elements<std::uint64_t>();
  for (const std::size_t number : llvm::seq(hashes.size()))
    if (words[2 * number] != ~words[2 * number + 1]) return number;
  return std::nullopt;
}

} // namespace top::detail
