// Grows a program by random steps, each of which takes earlier values and offers new ones.
//
// What makes the results comparable is a `Range` beside each value. Most floats hold whole numbers
// small enough that every sum and product is exact. The others carry a bound on their rounding
// error, are dropped when that grows, and never reach an op that jumps, such as a comparison.
#pragma once

#include "support/buffers.h"
#include "support/programs/random_program.h"

#include <top/ir/builder.h>

#include <limits>
#include <optional>

namespace top::test {

inline constexpr double unbounded = std::numeric_limits<double>::infinity();
/// The bound of arguments, of loop carries, and of whatever `Generator::tame` returns.
inline constexpr double tameBound = 8;

/// What holds for every element of an array.
struct Range {
  double bound = 0; ///< On the magnitude; for a complex number, on |real| + |imaginary|.
  double error = 0; ///< On the distance from the true value. If 0, the elements are whole.

  [[nodiscard]] bool exact() const { return error == 0; }
};

/// The dtype holds every whole number up to this one.
double wholeLimit(DType dtype);
Range either(Range a, Range b);
Range plus(Range a, Range b, DType dtype);
Range times(Range a, Range b, DType dtype);
/// Of a sum of up to `count` elements, in any order.
Range summed(Range each, int64_t count, DType dtype);

struct Item : ir::Val {
  Range range;
};

class Generator {
public:
  Generator(RandomProgram& program, uint64_t seed, const ProgramOptions& options);
  void generate();

private:
  using Filter = llvm::function_ref<bool(const Item&)>;
  /// How a gather or a scatter addresses its input.
  struct Access {
    ir::Indexing indexing;
    Shape sliceSizes, windowsShape;
    ir::Val indices;
  };

  // Choices.
  int64_t integer(int64_t low, int64_t high) { return random_.integer(low, high); }
  bool chance(double probability) { return random_.chance(probability); }
  template <class T>
  T oneOf(std::initializer_list<T> choices) {
    return choices.begin()[integer(0, std::ssize(choices) - 1)];
  }
  ir::Axes permutation(int64_t rank);
  ir::Axes someAxes(int64_t rank, double probability);
  DType randomDtype();
  Dim randomSize(int64_t most);
  Shape randomShape(int64_t rank);
  /// The size, or the number of elements, under this program's arguments.
  int64_t actual(Dim size) const;
  int64_t count(ir::ShapeRef shape) const { return actual(element_count(shape)); }
  /// What the size is at least, under any arguments.
  static int64_t least(Dim size) { return std::max<int64_t>(size.lower_bound().value_or(0), 0); }

  // Operands.
  Buffer randomElements(DType dtype, ir::ShapeRef shape, int64_t low, int64_t high);
  Item argument(DType dtype, ir::ShapeRef shape);
  Item fresh(DType dtype, ir::ShapeRef shape);
  /// Most often a recent value.
  std::optional<Item> find(Filter filter);
  /// An f32 or f64 matrix of whole numbers must pass `filter`.
  Item pick(Filter filter = [](const Item&) { return true; });
  /// A value of this type, made from an earlier one where possible.
  Item obtain(DType dtype, ir::ShapeRef shape, bool exact = false);
  /// Integers that lie around 0 to `limit`, some outside.
  ir::Val indices(DType dtype, ir::ShapeRef shape, int64_t limit);
  Item converted(const Item& item, DType dtype);
  std::optional<Item> resized(Item item, ir::ShapeRef shape);
  /// Brings the elements within `tameBound`, keeping them distinct where it can.
  Item tame(const Item& item);
  /// Tames the item if its products might be inexact.
  Item moderate(const Item& item);

  /// Makes a value available to later steps, unless it is too large or too inaccurate.
  void offer(mlir::Value value, Range range);
  void step();
  void finish();

  // Steps: arithmetic.cpp.
  void unary();
  void transcendental();
  void binary();
  void compare();
  void select();
  void convert();
  void reduceOver(const Item& input, ir::AxesRef axes);
  void reduce();
  void normalize();
  void reduceWith();
  void cumulative();
  void sort();
  void dot();
  void convolution();

  // Steps: layout.cpp.
  void transpose();
  void reshape();
  void broadcast();
  void slice();
  void pad();
  void concatenate();
  void windows();
  ir::Values randomWindow(ir::ShapeRef shape, Shape& sizes);
  void dynamicSlice();
  Item updated(const Item& input, bool exact);
  void dynamicUpdateSlice();
  std::optional<Access> randomAccess(ir::ShapeRef shape);
  void gather();
  void scatter();

  // Steps: control.cpp.
  /// Runs a few steps and then `end`, in a scope of their own that starts with `arguments`.
  void nested(llvm::ArrayRef<Item> arguments, llvm::function_ref<void()> end);
  Range carryRange(DType dtype) const;
  Item asCarry(const Item& item);
  std::vector<Item> carriesFrom(mlir::ValueRange values);
  std::vector<Item> firstCarries();
  ir::Values nextCarries(llvm::ArrayRef<Item> carries);
  void scan();
  void whileLoop();
  void cond();

  RandomProgram& program_;
  ProgramOptions options_;
  Random random_;
  ir::Builder b_;
  bool large_ = false;
  int64_t maxElements_ = 0;
  DType usualDtype_ = f32;
  std::vector<std::pair<Dim, int64_t>> symbols_;
  std::vector<Item> pool_; ///< The values in scope.
  int depth_ = 0;
};

} // namespace top::test
