/// @file
/// Arrays that are split among the replicas. Functions see them whole, and Top adds the messages.
/// docs/distributed.md is the manual.
#pragma once

#include <top/replicas.h>
#include <top/vmap.h>

namespace top {

/// An axis of a grid of replicas, along which an axis of an array can be cut.
class MeshAxis {
public:
  /// All the replicas that are running, in a row.
  MeshAxis() = default;
  /// No axis: every replica has the whole.
  MeshAxis(None) : size_(1), replicas_(1) {}

  /// Which part each replica has.
  [[nodiscard]] std::vector<std::int64_t> parts() const;

private:
  friend struct Mesh;
  MeshAxis(int size, int stride, int replicas)
      : size_(size), stride_(stride), replicas_(replicas) {}

  int size_ = 0, stride_ = 1, replicas_ = 0;
};

/// The replicas as a grid, in row-major order. A program for it refuses a job of another size.
struct Mesh {
  /// Throws unless both are positive.
  explicit Mesh(int row_count, int column_count = 1, Where where = Where::current());

  MeshAxis rows;    ///< Gives each row of the grid a part.
  MeshAxis columns; ///< Gives each column a part.
  MeshAxis all;     ///< Gives each replica a part.
};

namespace detail {
Tree distribute(TreeView tree, std::int64_t axis, const MeshAxis& over, Where where);
Tree distribute(TreeView tree, const std::vector<MeshAxis>& axes, Where where);
Tree data_parallel(const TreeFunction& f, TreeViews args, const InAxes& in, int replicas,
                   Where where);

template <class F>
struct DataParallel {
  template <class... Args>
  auto operator()(const Args&... args) const {
    return data_parallel(erased<Args...>(f), views(args...), in, replicas, where)
        .template take<Result<F, Args...>>();
  }

  mutable F f;
  InAxes in;
  int replicas;
  Where where;
};
} // namespace detail

/// The same arrays, which must be equal on all replicas, each cut along `axis` if it has one. What
/// is computed from them stays split where it can. The parts need not be equally long.
template <class T>
[[nodiscard]] T distribute(const T& tree, std::int64_t axis = 0, const MeshAxis& over = {},
                           Where where = Where::current()) {
  return detail::distribute(detail::TreeView::of(tree), axis, over, where).template take<T>();
}
/// The same with the first axes of each array cut along these, as in `{mesh.rows, none,
/// mesh.columns}`.
template <class T>
[[nodiscard]] T distribute(const T& tree, std::initializer_list<MeshAxis> axes,
                           Where where = Where::current()) {
  return detail::distribute(detail::TreeView::of(tree), axes, where).template take<T>();
}

/// The same arrays, whole on every replica, where they can be read. All replicas must call it.
template <class T>
[[nodiscard]] T collect(const T& tree, Where where = Where::current()) {
  return detail::distribute(detail::TreeView::of(tree), {}, where).template take<T>();
}

/// The distributed array whose parts along `axis` are the replicas' own `part`s, which have one
/// shape. Only that is sent. It is for data that each has loaded, and so cannot be traced.
[[nodiscard]] Array from_parts(const Operand& part, std::int64_t axis = 0,
                               const MeshAxis& over = {});
/// What this replica holds of an array that is not traced, with zeros beyond its end.
[[nodiscard]] Array own_part(const Operand& x);

/// `f`, with the work shared among the replicas by cutting each argument that has an axis in `in`.
/// All replicas pass the same arguments, and get what `f` gives for them. By default the first
/// argument is shared, and the others are batches along axis 0. `replicas` is how many the program
/// is for, and 0 means as many as are running now.
template <class F>
[[nodiscard]] auto data_parallel(F f, InAxes in = {}, int replicas = 0,
                                 Where where = Where::current()) {
  return detail::DataParallel<F>{std::move(f), std::move(in), replicas, where};
}

} // namespace top
