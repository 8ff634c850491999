#include "core/floats.h"
#include "core/operation.h"

#include <top/convolution.h>
#include <top/elementwise.h>
#include <top/ir/sizes.h>

namespace top {
using namespace detail;

namespace {

using ir::Combiner;

/// `count` positive numbers. None given means ones.
ir::Axes steps_of(const char* what, const Axes& given, std::size_t count) {
  if (given.empty()) return ir::Axes(count, 1);
  if (given.size() != count || std::ranges::min(given) < 1) {
    fail(ErrorKind::invalid_argument, "the {} must be {} positive numbers, not [{}]", what, count,
         fmt::join(given, ","));
  }
  return {given.begin(), given.end()};
}

/// The edges for windows that span `spans` on axes of `sizes`.
std::vector<Padding> edges_of(const WindowPadding& padding, ir::ShapeRef sizes, ir::ShapeRef spans,
                              ir::AxesRef strides) {
  if (padding.rule.empty() && padding.edges.size() == sizes.size()) return padding.edges;
  if (padding.rule.empty()) {
    fail(ErrorKind::invalid_argument, "the padding must have {} pairs, not {}", sizes.size(),
         padding.edges.size());
  }
  if (padding.rule == "VALID") return std::vector<Padding>(sizes.size());
  if (padding.rule != "SAME") {
    fail(ErrorKind::invalid_argument,
         R"(the padding must be "VALID", "SAME" or pairs of sizes, not "{}")", padding.rule);
  }
  std::vector<Padding> edges;
  for (auto [size, span, stride] : llvm::zip_equal(sizes, spans, strides)) {
    const Dim needed = (Dim::ceil_div(size, stride) - 1) * stride + span - size;
    const Dim total = span >= stride ? needed : Dim::max(needed, 0);
    edges.push_back({total / 2, total - total / 2});
  }
  return edges;
}

/// Permutations to `[N, space..., C]`, to `[space..., I, O]`, and back from the first.
struct Permutations {
  Axes input, kernel, output;
};

Axes permutation(const std::string& from, const std::string& to) {
  Axes axes;
  for (const char letter : to) axes.push_back(static_cast<std::int64_t>(from.find(letter)));
  return axes;
}

Permutations permutations_of(ConvLayout layout, std::size_t rank) {
  std::string space;
  if (layout.input.empty() && layout.kernel.empty() && layout.output.empty()) {
    for (std::size_t axis = 2; axis < rank; ++axis) space += static_cast<char>('a' + axis);
    layout = {"NC" + space, "OI" + space, "NC" + space};
  }
  space = layout.kernel;
  std::erase_if(space, [](char letter) { return letter == 'I' || letter == 'O'; });
  const std::string data = "N" + space + "C";
  const std::string kernel = space + "IO";
  const bool distinct =
      llvm::all_of(data, [&](char letter) { return llvm::count(data, letter) == 1; });
  if (!distinct || data.size() != rank || !std::ranges::is_permutation(layout.kernel, kernel) ||
      !std::ranges::is_permutation(layout.input, data) ||
      !std::ranges::is_permutation(layout.output, data)) {
    fail(ErrorKind::invalid_argument,
         "the layout {}, {}, {} must name {} axes each: N and C, or I and O, and the same letters "
         "for space",
         layout.input, layout.kernel, layout.output, rank);
  }
  return {permutation(layout.input, data), permutation(layout.kernel, kernel),
          permutation(data, layout.output)};
}

/// `[..., groups * n]` to `[groups, ..., n]`
Array split_groups(const Array& x, std::int64_t groups) {
  Shape shape = x.shape();
  shape.back() = groups;
  shape.push_back(x.shape(-1) / groups);
  return moveaxis(reshape(x, shape), -2, 0);
}

Array join_groups(const Array& x) {
  Shape shape(x.shape().begin() + 1, x.shape().end());
  shape.back() *= x.shape(0);
  return reshape(moveaxis(x, 0, -2), shape);
}

Array pool(Combiner combiner, const Array& x, const Axes& window, const PoolOptions& options) {
  if (window.size() != x.rank()) {
    fail(ErrorKind::rank_mismatch, "the window needs a size for each axis of {}, but has {}",
         x.spec(), window.size());
  }
  const ir::Axes sizes = steps_of("window", window, x.rank());
  const ir::Axes strides =
      options.strides.empty() ? sizes : steps_of("strides", options.strides, x.rank());
  const Shape spans(sizes.begin(), sizes.end());
  const Array padded = pad(x, edges_of(options.padding, x.shape(), spans, strides),
                           wrap(builder().identity(combiner, x.dtype())));
  const ir::Val windows = builder().windows(value(padded), spans, strides, ir::Axes(x.rank(), 1));
  const ir::Axes axes = ir::otherAxes(windows.rank(), all_axes(rank_of(x)));
  return wrap(builder().reduce(combiner, windows, axes, combiner != Combiner::add));
}

} // namespace

Array conv(const Operand& input, const Operand& kernel, const ConvOptions& options) {
  return operation("conv", input.where(), [&] {
    if (input.rank() != kernel.rank() || input.rank() < 2) {
      fail(ErrorKind::rank_mismatch, "{} and its kernel {} need one rank, of 2 or more",
           input.spec(), kernel.spec());
    }
    const std::size_t count = input.rank() - 2;
    const Permutations order = permutations_of(options.layout, input.rank());
    const Type type = promote({input, kernel});
    const Array x = transpose(cast(input, type), order.input);
    const Array w = transpose(cast(kernel, type), order.kernel);
    const std::int64_t groups = options.groups;
    if (groups < 1 || x.shape(-1) != w.shape(-2) * groups || w.shape(-1) % groups != 0) {
      fail(ErrorKind::shape_mismatch,
           "{} has {} channels, but the kernel {} maps {} in each of {} groups to {} in all",
           input.spec(), x.shape(-1), kernel.spec(), w.shape(-2), groups, w.shape(-1));
    }

    const ir::Axes strides = steps_of("strides", options.strides, count);
    const ir::Axes spread = steps_of("input dilation", options.input_dilation, count);
    const ir::Axes dilations = steps_of("kernel dilation", options.kernel_dilation, count);
    Shape sizes;
    Shape spans;
    for (std::size_t axis = 0; axis < count; ++axis) {
      sizes.push_back(ir::dilatedSize(x.shape()[axis + 1], spread[axis]));
      spans.push_back(ir::dilatedSize(w.shape()[axis], dilations[axis]));
    }
    std::vector<Padding> edges = edges_of(options.padding, sizes, spans, strides);
    for (auto [edge, step, size] : llvm::zip(edges, spread, llvm::drop_begin(x.shape()))) {
      edge.interior = (edge.interior + 1) * step - 1;
      if (edge.interior == 0 || size.is_static()) continue;
      // Requiring a non-empty axis keeps the dilated size a plain polynomial, such as 2*n, which
      // can be proved equal to other sizes.
      ir::require(builder(), size, 1);
      edge.high += ir::dilatedSize(size, edge.interior + 1) - ir::spreadSize(size, edge.interior);
    }
    edges.insert(edges.begin(), Padding());
    edges.emplace_back();

    const ir::Val grouped = value(split_groups(pad(x, edges), groups));
    const Array result =
        wrap(builder().convolution(grouped, value(split_groups(w, groups)), strides, dilations));
    return transpose(join_groups(result), order.output);
  });
}

Array conv_transpose(const Operand& input, const Operand& kernel,
                     const ConvTransposeOptions& options) {
  return operation("conv_transpose", input.where(), [&] {
    if (kernel.rank() < 2)
      fail(ErrorKind::rank_mismatch, "the kernel {} needs a rank of 2 or more", kernel.spec());
    const std::size_t count = kernel.rank() - 2;
    ConvLayout layout = options.layout;
    if (layout.input.empty() && layout.kernel.empty() && layout.output.empty()) {
      std::string space;
      while (space.size() < count) space += static_cast<char>('a' + space.size());
      layout = {"N" + space + "C", space + "IO", "N" + space + "C"};
    }
    const Axes order = permutations_of(layout, kernel.rank()).kernel;
    const ir::Axes strides = steps_of("strides", options.strides, count);
    const ir::Axes dilations = steps_of("kernel dilation", options.kernel_dilation, count);
    WindowPadding padding = options.padding;
    if (const bool same = padding.rule == "SAME"; same || padding.rule == "VALID") {
      padding.rule.clear();
      for (auto [axis, stride, dilation] : llvm::zip(order, strides, dilations)) {
        const Dim span = ir::dilatedSize(kernel.shape(axis), dilation);
        const Dim total = span + stride - 2 + (same ? 0 : Dim::max(span - stride, 0));
        const Dim low = same ? Dim::min(span - 1, Dim::ceil_div(total, 2)) : span - 1;
        padding.edges.push_back({low, total - low});
      }
    }
    const Array w =
        options.transpose_kernel
            ? swapaxes(flip(kernel, llvm::ArrayRef<std::int64_t>(order).take_front(count).vec()),
                       order[count], order[count + 1])
            : Array(kernel);
    return conv(input, w,
                {.padding = padding,
                 .input_dilation = options.strides,
                 .kernel_dilation = options.kernel_dilation,
                 .layout = layout});
  });
}

Array max_pool(const Operand& x, const Axes& window, const PoolOptions& options) {
  return operation("max_pool", x.where(), [&] { return pool(Combiner::max, x, window, options); });
}

Array min_pool(const Operand& x, const Axes& window, const PoolOptions& options) {
  return operation("min_pool", x.where(), [&] { return pool(Combiner::min, x, window, options); });
}

Array sum_pool(const Operand& x, const Axes& window, const PoolOptions& options) {
  return operation("sum_pool", x.where(), [&] { return pool(Combiner::add, x, window, options); });
}

Array avg_pool(const Operand& x, const Axes& window, const PoolOptions& options) {
  return operation("avg_pool", x.where(), [&] {
    const Array total = pool(Combiner::add, to_single_or_wider(x), window, options);
    return cast(total / element_count(Shape(window.begin(), window.end())), inexact(Type::of(x)));
  });
}

Array convolve(const Operand& a, const Operand& b, std::string_view mode) {
  return operation("convolve", a.where(), [&] {
    if (a.rank() != 1 || b.rank() != 1 || a.size() == 0 || b.size() == 0) {
      fail(ErrorKind::shape_mismatch, "needs two vectors, not empty, but got {} and {}", a.spec(),
           b.spec());
    }
    // As in NumPy, the shorter vector is the kernel. If the order of the lengths depends on a
    // symbol, a static length is assumed to be the shorter.
    const bool ordered = b.size() <= a.size();
    if (!ordered && (a.size() < b.size() || a.size().is_static())) return convolve(b, a, mode);
    if (!ordered && mode != "full") ir::require(builder(), a.size(), b.size());
    const Dim overlap = b.size() - 1;
    Padding edges;
    if (mode == "full") {
      edges = {overlap, overlap};
    } else if (mode == "same") {
      edges = {overlap - overlap / 2, overlap / 2};
    } else if (mode != "valid") {
      fail(ErrorKind::invalid_argument, R"(the mode must be "full", "same" or "valid", not "{}")",
           mode);
    }
    return flatten(
        conv(expand_dims(a, {0, 1}), expand_dims(flip(b), {0, 1}), {.padding = {edges}}));
  });
}

} // namespace top
