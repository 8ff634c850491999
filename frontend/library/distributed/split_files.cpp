#include "library/distributed/split_files.h"

#include "core/operation.h"
#include "trace/split.h"

#include <top/collectives.h>
#include <top/runtime/mapping.h>

#include <llvm/ADT/ScopeExit.h>

#include <fcntl.h>
#include <unistd.h>

namespace top::detail {
namespace {

/// An array in a nameless file beside `path`.
Buffer array_on_disk(const Spec& spec, const std::filesystem::path& path) {
  const std::size_t bytes = byte_size(spec);
  if (bytes == 0) return Buffer::allocate(spec);
  const auto check = [&](bool succeeded) {
    if (!succeeded)
      throw Error(ErrorKind::file_error, "cannot write: " + std::generic_category().message(errno),
                  {path.string()});
  };
  std::string name = path.parent_path() / ".top-XXXXXX";
  const int file = mkostemp(name.data(), O_CLOEXEC);
  check(file >= 0);
  const llvm::scope_exit closing([&] { close(file); });
  unlink(name.c_str());
  // On a full disk, a store to a page that is not yet allocated would be a signal.
  errno = posix_fallocate(file, 0, static_cast<off_t>(bytes));
  check(errno == 0);
  const std::shared_ptr<void> mapping = map_file(file, bytes, /*is_writable=*/true);
  check(mapping != nullptr);
  return Buffer::borrow(spec, mapping.get(), mapping);
}

/// Copies the `part` of a `replica` to its place in `whole`, from `axis` on.
void place(const Buffer& whole, const Buffer& part, const ir::Sharding& sharding, int replica,
           std::size_t axis = 0, std::int64_t to = 0, std::int64_t from = 0) {
  const std::int64_t size = whole.shape()[axis].value(), length = part.shape()[axis].value();
  const std::int64_t start = sharding[axis].partOf(replica) * length,
                     count = std::min(length, size - start);
  to = to * size + start;
  from *= length;
  if (axis + 1 < sharding.size()) {
    for (std::int64_t row = 0; row < count; ++row)
      place(whole, part, sharding, replica, axis + 1, to + row, from + row);
  } else if (count > 0) {
    const std::size_t width = itemsize(whole.dtype());
    std::copy_n(part.data() + from * width, count * width, whole.data() + to * width);
    // This counts the gaps too, since a part that is a few columns touches every page.
    constexpr std::size_t stretch = 8 << 20;
    if (to * width / stretch != (to + size) * width / stretch) release_pages(whole);
  }
}

} // namespace

void write_split_arrays(const std::filesystem::path& path, std::vector<NamedArray> arrays) {
  // The others must not be left waiting, so the writer goes on receiving after a failure.
  std::exception_ptr failure;
  const auto as_writer = [&](const auto& work) {
    if (replica_index() != 0 || failure) return;
    try {
      work();
    } catch (...) {
      failure = std::current_exception();
    }
  };
  for (NamedArray& array : arrays) {
    const Split* split = Split::of(array.buffer);
    if (split == nullptr) continue;
    if (ir::replicasOf(split->sharding) != replica_count())
      fail(ErrorKind::invalid_argument, "{} is distributed over {} replicas, but there are {}",
           array.name, ir::replicasOf(split->sharding), replica_count());
    Buffer whole;
    as_writer([&] { whole = array_on_disk(array.buffer.spec(), path); });
    const Array own(split->part.to({}));
    const std::vector<ir::Axes> groups = ir::groupsAlong(split->sharding, {});
    for (const std::int64_t holder : groups[0]) {
      const int source = static_cast<int>(holder);
      const Array part =
          source == 0 ? own : top::collective_permute(own, {{source, 0}}, Call::where());
      as_writer([&] {
        place(whole, part.buffer(), split->sharding, source);
        release_pages(whole);
      });
    }
    array.buffer = whole;
  }
  as_writer([&] { write_arrays(path, arrays); });
  if (!top::all_reduce(failure != nullptr, Reduction::any, {}, Call::where()).item<bool>()) return;
  if (failure) std::rethrow_exception(failure);
  throw Error(ErrorKind::file_error, "replica 0 could not write it", {path.string()});
}

} // namespace top::detail
