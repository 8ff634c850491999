// Which entries of a Jacobian can be other than zero, and how few derivatives give them all.
#pragma once

#include <top/buffer.h>
#include <top/ir/ops.h>

#include <vector>

namespace top::transforms {

/// Compressed sparse rows, with ascending columns in each.
struct Pattern {
  int32_t columns = 0;
  std::vector<int32_t> starts{0}, indices;

  [[nodiscard]] int32_t rows() const { return static_cast<int32_t>(starts.size()) - 1; }
  [[nodiscard]] llvm::ArrayRef<int32_t> row(int32_t i) const {
    return llvm::ArrayRef(indices).slice(starts[i], starts[i + 1] - starts[i]);
  }
  [[nodiscard]] Pattern transposed() const;
  friend bool operator==(const Pattern&, const Pattern&) = default;
};

/// The pattern of a function's last result in its last argument, in which it is linear, as a JVP
/// is. It holds for any values of the other arguments, except those that `constants` gives. The
/// function has static sizes and no calls, and is rewritten.
Pattern linearPattern(mlir::func::FuncOp function, llvm::ArrayRef<Buffer> constants);

/// A colour for each column. One product with the columns of a colour sums just those.
struct Colouring {
  int32_t count = 0;
  std::vector<int32_t> colours;
};

/// No row has two entries of one colour.
Colouring colourColumns(const Pattern& pattern);
/// For a symmetric matrix: each entry, or its mirror image, is the only one of its colour in its
/// row.
Colouring colourSymmetric(const Pattern& pattern);

} // namespace top::transforms
