// What library functions are written with. One that is made of others needs only `operation`:
//
//   Array softplus(const Operand& x) {
//     return operation("softplus", x.where(), [&] { return logaddexp(x, 0); });
//   }
//
// A primitive also uses `builder`, `value` and `wrap`, from trace/scope.h. Either kind then works
// under a trace or outside one, where the whole of it is fused and run as one program.
#pragma once

#include "trace/execute.h"

namespace top::detail {

/// Runs the body of a public function, whose errors get its name and its caller's line.
Array operation(const char* name, Where where, llvm::function_ref<Array()> body);
Arrays operations(const char* name, Where where, llvm::function_ref<Arrays()> body);

/// Whether `x` is in main memory and no user's function is being traced, so that it may be worked
/// on at once. That pays for what only moves memory, which would otherwise compile for each offset.
bool is_eager(const Array& x);

//===--- Axes ---===//

inline std::int64_t rank_of(const Array& x) { return static_cast<std::int64_t>(x.rank()); }
/// Checks an axis, and makes it non-negative.
std::int64_t axis_of(std::int64_t axis, std::int64_t rank);
/// `axis_of` for each, refusing repeats.
ir::Axes axes_of(const Axes& axes, std::int64_t rank);
Axes all_axes(std::int64_t rank);
inline Axes every_axis(const Operand& x) { return all_axes(std::ssize(x.shape(x.where()))); }
void check_shape(const Shape& shape);

//===--- Dtypes ---===//

struct Type {
  DType dtype = bool_;
  bool weak = true;

  static Type of(const Array& x) { return {x.dtype(), x.is_weak()}; }
  friend bool operator==(Type, Type) = default;
};

Type promote(Type a, Type b);
Type promote(llvm::ArrayRef<Array> operands);
/// The float that an integer or a bool becomes in `sin`. Other types stay.
Type inexact(Type type);
/// The conversion that a user asks for, in which integers wrap.
Array converted(const Array& x, Type type);
/// The conversion that promotion makes, which refuses a C++ integer that `type` cannot hold.
Array cast(const Array& x, Type type);
inline Array to_inexact(const Array& x) { return cast(x, inexact(Type::of(x))); }
/// `value(x)`, converted. A C++ scalar is converted before it becomes a constant.
ir::Val converted_value(const Array& x, DType dtype);
/// The same, with the check of `cast`.
ir::Val value_as(const Array& x, DType dtype);
/// Throws unless `values` can be stored in an array of `dtype` without narrowing a float.
void check_storable(const Array& values, DType dtype);

/// Broadcasts the operands, converts them to `type`, and applies the op.
Array apply(ir::Elementwise kind, llvm::ArrayRef<Array> operands, Type type);

} // namespace top::detail
