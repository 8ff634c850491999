#include "core/operation.h"
#include "library/distributed/split_files.h"
#include "trace/split.h"

#include <top/array_file.h>
#include <top/runtime/mapping.h>
#include <top/tree_file.h>

#include <set>

namespace top {
namespace detail {
namespace {

/// Runs `work` so that errors from the file's reader or writer get the caller's line too.
template <class Work>
auto with_file(const char* name, const FileName& file, Work work) {
  const Call call(name, file.where);
  try {
    return work();
  } catch (const Error& error) {
    const SourceLocation here = source_of(Call::where());
    if (error.where().file == here.file) throw;
    throw Call::attribute(Error(error.kind(), error.what()));
  }
}

std::map<std::string, Array> read_by_name(const FileName& file, const ReadOptions& options) {
  std::map<std::string, Array> arrays;
  for (NamedArray& stored : read_arrays(file.text, options))
    arrays.emplace(std::move(stored.name), Array(std::move(stored.buffer)));
  return arrays;
}

/// A lone array has the empty path, and gets the name that NumPy would give it.
std::vector<std::string> names_of(TreeView tree) {
  std::vector<std::string> names = tree.paths();
  std::set<std::string_view> seen;
  for (std::string& name : names) {
    if (name.empty()) name = "arr_0";
    if (!seen.insert(name).second)
      fail(ErrorKind::invalid_argument, "two leaves have the path {}", name);
  }
  return names;
}

bool has_split_leaves(TreeView tree) {
  return llvm::any_of(tree.leaves(),
                      [](const Array& leaf) { return Split::of(Access::buffer(leaf)); });
}

/// `stored`, which is in a mapped file, in memory of its own and split as `like` is.
Array copy_like(const Array& stored, const Array& like) {
  const Split* split = Split::of(Access::buffer(like));
  if (split == nullptr) return Array(Buffer::copy_of(stored.spec(), stored.buffer().data()));
  Array own = operation("load", Call::where(),
                        [&] { return wrap(ir::distribute(value(stored), split->sharding)); });
  release_pages(stored.buffer());
  return own;
}

std::string some_of(llvm::ArrayRef<std::string> names) {
  constexpr std::size_t shown = 8;
  const std::string first = fmt::format("{}", fmt::join(names.take_front(shown), ", "));
  return names.size() <= shown ? first : fmt::format("{} and {} more", first, names.size() - shown);
}

} // namespace

void save(const FileName& file, TreeView tree) {
  with_file("save", file, [&] {
    std::vector<NamedArray> arrays;
    for (auto [name, leaf] : llvm::zip_equal(names_of(tree), tree.leaves()))
      arrays.push_back({name, leaf.buffer()});
    if (has_split_leaves(tree))
      write_split_arrays(file.text, std::move(arrays));
    else
      write_arrays(file.text, arrays);
  });
}

Tree load(const FileName& file, TreeView like, const ReadOptions& options) {
  return with_file("load", file, [&] {
    // Of a mapped file, each replica reads only its parts.
    const bool is_split = has_split_leaves(like);
    std::map<std::string, Array> stored = read_by_name(file, {.map = options.map || is_split});
    const std::vector<std::string> names = names_of(like);
    // A `.npy` file names nothing, and neither does a tree that is one array.
    if (stored.size() == 1 && names.size() == 1 &&
        (stored.contains("") || like.paths()[0].empty())) {
      stored = {{names[0], stored.begin()->second}};
    }
    Arrays leaves = like.leaves();
    std::vector<std::string> missing;
    for (auto [name, leaf] : llvm::zip_equal(names, leaves)) {
      const auto found = stored.extract(name);
      if (!found) {
        missing.push_back(name);
        continue;
      }
      const Spec& spec = found.mapped().spec();
      if (!leaf.is_null() && leaf.spec() != spec) {
        fail(leaf.shape() == spec.shape ? ErrorKind::dtype_mismatch : ErrorKind::shape_mismatch,
             "{} is {} in {}, but {} in the tree", name, spec, file.text, leaf.spec());
      }
      leaf = is_split ? copy_like(found.mapped(), leaf) : found.mapped();
    }

    std::vector<std::string> faults;
    if (!missing.empty()) faults.push_back(fmt::format("{} lacks {}", file.text, some_of(missing)));
    if (!stored.empty()) {
      const auto extra = llvm::to_vector_of<std::string>(llvm::make_first_range(stored));
      faults.push_back(
          fmt::format("the tree has no place for {} of {}", some_of(extra), file.text));
    }
    if (!faults.empty()) fail(ErrorKind::invalid_argument, "{}", fmt::join(faults, ", and "));
    return Tree(like, leaves);
  });
}

} // namespace detail

Array load(const FileName& file, const ReadOptions& options) {
  return detail::with_file("load", file, [&] {
    const std::map<std::string, Array> stored = detail::read_by_name(file, options);
    if (stored.size() != 1) {
      detail::fail(ErrorKind::invalid_argument,
                   "{} holds {} arrays; give a tree to fill, or use load_all", file.text,
                   stored.size());
    }
    return stored.begin()->second;
  });
}

std::map<std::string, Array> load_all(const FileName& file, const ReadOptions& options) {
  return detail::with_file("load_all", file, [&] { return detail::read_by_name(file, options); });
}

} // namespace top
