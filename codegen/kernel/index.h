// Index arithmetic. Indices are `Dim`s over loop variables, so that sizes and subscripts share one
// algebra, and a reshape that splits an index cancels against the strides that join it again.
#pragma once

#include <top/dim.h>

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/SmallVector.h>

#include <optional>
#include <unordered_map>

namespace top::codegen {

using Index = llvm::SmallVector<Dim, 4>;

/// Numbered symbols of the kernel generator's own. The value is the first letter of their names.
enum class Family : char {
  loop = '$',     ///< A loop of a nest.
  data = '@',     ///< An index that is read from an array.
  schedule = '#', ///< A loop as a target runs it.
  emitted = '%',  ///< A value in the emitted code.
};

/// Whether a program's symbol could be mistaken for one of a family.
bool isReserved(Dim symbol);
Dim symbolOf(Family family, unsigned number);
std::optional<unsigned> numberOf(Family family, Dim symbol);
inline Dim loopSymbol(unsigned number) { return symbolOf(Family::loop, number); }
/// `index` with the loops of its nest at `point`.
Dim atPoint(Dim index, llvm::ArrayRef<Dim> point);

/// Row-major strides, in elements.
Index stridesOf(llvm::ArrayRef<Dim> shape);
Dim product(llvm::ArrayRef<Dim> sizes);
template <class Positions>
Index pick(llvm::ArrayRef<Dim> values, const Positions& positions) {
  Index picked;
  for (const auto position : positions) picked.push_back(values[position]);
  return picked;
}
Dim linearize(llvm::ArrayRef<Dim> index, llvm::ArrayRef<Dim> shape);
Index delinearize(Dim offset, llvm::ArrayRef<Dim> shape);
/// The index into `to` of the element at `index` in `from`. Axes that a reshape leaves alone keep
/// their subscripts.
Index reshapeIndex(llvm::ArrayRef<Dim> index, llvm::ArrayRef<Dim> from, llvm::ArrayRef<Dim> to);

bool mentions(Dim expression, Dim symbol);
Dim replace(Dim expression, Dim symbol, Dim value);
/// How much `expression` grows when `symbol` grows by one, if that is the same everywhere.
std::optional<Dim> strideAlong(Dim expression, Dim symbol);
Dim roundUp(Dim value, int64_t multiple);

/// A size for cost models, which take each symbol to be large.
double estimate(Dim size);

/// Both ends are included.
struct Range {
  Dim low, high;
};

/// What is known of the loop variables. Any other symbol is a size, and stands for itself.
class Ranges {
public:
  explicit Ranges(const Ranges* outer = nullptr) : outer_(outer) {}

  void set(Dim symbol, Range range) { ranges_[symbol] = range; }
  /// Bounds in terms of sizes alone.
  [[nodiscard]] std::optional<Range> of(Dim expression) const;
  /// The truth of `expression >= 0`, if it is the same throughout the ranges.
  [[nodiscard]] std::optional<bool> isNonNegative(Dim expression) const;
  /// Removes the divisions, minima and maxima that the ranges decide.
  [[nodiscard]] Dim simplify(Dim expression) const;

private:
  [[nodiscard]] std::optional<Range> of(const Dim::Factor& factor) const;
  [[nodiscard]] std::optional<Range> of(const Dim::Term& term) const;
  [[nodiscard]] std::optional<Range> ofRemainder(Dim expression) const;
  [[nodiscard]] Dim simplify(const Dim::Factor& factor) const;
  [[nodiscard]] Dim divide(Dim dividend, Dim divisor) const;

  const Ranges* outer_;
  std::unordered_map<Dim, Range> ranges_;
};

/// The term as an expression of its own.
Dim toDim(const Dim::Term& term);

} // namespace top::codegen
