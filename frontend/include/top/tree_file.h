/// @file
/// Arrays and trees in `.npy`, `.npz`, `.safetensors` and `.gguf` files.
#pragma once

#include <top/path.h>
#include <top/read_options.h>
#include <top/tree.h>

namespace top {

/// A file's name, along with the place of the call.
struct FileName : Path {
  /// From a string or a `std::filesystem::path`.
  template <std::convertible_to<Path> Text>
  FileName(const Text& text, Where where = Where::current()) : Path(text), where(where) {}

  Where where; ///< The line that errors report.
};

namespace detail {
void save(const FileName& file, TreeView tree);
Tree load(const FileName& file, TreeView like, const ReadOptions& options);
} // namespace detail

/// Writes each leaf under its path, such as `layers.0.w`, in the format that the extension names.
/// The file appears whole or not at all. If a leaf is distributed, all replicas must call this.
template <class T>
void save(const FileName& file, const T& tree) {
  detail::save(file, detail::TreeView::of(tree));
}

/// A copy of `like` with the file's arrays as its leaves. The file must hold exactly those paths,
/// with the shapes and dtypes that they have in `like`. A null leaf takes any array, and a
/// distributed one stays so.
template <class T>
[[nodiscard]] T load(const FileName& file, const T& like, const ReadOptions& options = {}) {
  return detail::load(file, detail::TreeView::of(like), options).template take<T>();
}
/// The only array of a file.
Array load(const FileName& file, const ReadOptions& options = {});
/// All arrays of a file, by name.
[[nodiscard]] std::map<std::string, Array> load_all(const FileName& file,
                                                    const ReadOptions& options = {});

} // namespace top
