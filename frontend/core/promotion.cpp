// JAX's promotion lattice, with 64-bit types.
#include "core/host.h"
#include "core/literals.h"

#include <top/elementwise.h>
#include <top/layout.h>

namespace top {
namespace {

enum class Category : std::uint8_t { boolean, integer, floating, complex };

Category category_of(DType dtype) {
  if (is_complex(dtype)) return Category::complex;
  if (is_floating(dtype)) return Category::floating;
  return is_integer(dtype) ? Category::integer : Category::boolean;
}

/// Each dtype narrower than a half suits a purpose of its own, and no other is its natural
/// widening.
bool is_unpromoted(DType dtype) { return dtypes::is_narrow(dtype) && !is_half(dtype); }

[[noreturn]] void fail_promotion(DType a, DType b) {
  detail::fail(ErrorKind::dtype_mismatch, "{} and {} have no implicit promotion; use astype", a, b);
}

} // namespace

DType promote_types(DType a, DType b) {
  if (a == b) return a;
  if (category_of(a) < category_of(b)) std::swap(a, b);
  if (is_unpromoted(b) || (is_unpromoted(a) && category_of(a) == category_of(b)))
    fail_promotion(a, b);
  if (is_complex(a)) return a == c128 || real_dtype(b) == f64 ? c128 : c64;
  if (category_of(a) != category_of(b)) return a;
  const DType wider = itemsize(a) >= itemsize(b) ? a : b;
  if (is_floating(a)) return itemsize(a) == itemsize(b) ? f32 : wider;
  if (is_signed(a) == is_signed(b)) return wider;
  // The narrowest signed integer that holds both, if there is one.
  if (is_unsigned(a)) std::swap(a, b);
  return dtypes::with_bits(dtypes::Kind::signed_, std::max(dtypes::bits(a), 2 * dtypes::bits(b)))
      .value_or(f64);
}

namespace detail {

Type promote(Type a, Type b) {
  if (a.weak == b.weak) {
    const DType dtype = promote_types(a.dtype, b.dtype);
    const Scope* scope = Scope::current();
    // Inside a library function, `strict_dtypes` refuses only a mix of two inexact dtypes, since
    // such a function may combine its own integer indices with the user's arrays.
    if (!a.weak && a.dtype != b.dtype && a.dtype != bool_ && b.dtype != bool_ && scope &&
        scope->settings().strict_dtypes &&
        (Call::depth() == 1 || (is_inexact(a.dtype) && is_inexact(b.dtype)))) {
      fail(ErrorKind::dtype_mismatch, "strict_dtypes forbids mixing {} and {}; use astype", a.dtype,
           b.dtype);
    }
    return {dtype, a.weak || (is_floating(dtype) && is_integer(a.dtype) && is_integer(b.dtype))};
  }
  if (a.weak) std::swap(a, b);
  if (category_of(b.dtype) <= category_of(a.dtype)) return a;
  if (is_unpromoted(a.dtype)) fail_promotion(a.dtype, b.dtype);
  if (is_floating(a.dtype)) return {promote_types(a.dtype, c64), false};
  return b;
}

Type promote(llvm::ArrayRef<Array> operands) {
  // Weak operands go last, so that the order of the others does not matter.
  Type strong, weak;
  for (const Array& operand : operands) {
    Type& joined = operand.is_weak() ? weak : strong;
    joined = promote(joined, Type::of(operand));
  }
  return promote(strong, weak);
}

Type inexact(Type type) {
  if (is_inexact(type.dtype)) return type;
  return {itemsize(type.dtype) == 8 ? f64 : f32, type.weak};
}

ir::Val converted_value(const Array& x, DType dtype) {
  if (is_literal(x)) return builder().constant(host::convert(Access::buffer(x), dtype));
  return builder().convert(value(x), dtype);
}

ir::Val value_as(const Array& x, DType dtype) {
  check_holds(x, dtype);
  return converted_value(x, dtype);
}

Array converted(const Array& x, Type type) {
  if (x.dtype() == type.dtype && (!is_literal(x) || type.weak)) {
    return Access::with_weak(x, type.weak);
  }
  if (x.rank() == 0 && (is_eager(x) || (is_literal(x) && type.weak))) {
    return Access::with_weak(Array(host::convert(Access::buffer(x), type.dtype)), type.weak);
  }
  return wrap(converted_value(x, type.dtype), type.weak);
}

Array cast(const Array& x, Type type) {
  check_holds(x, type.dtype);
  return converted(x, type);
}

void check_storable(const Array& values, DType dtype) {
  const DType given = values.dtype();
  if (is_integer(given) && is_integer(dtype) && !Scope::current()->settings().strict_dtypes) return;
  if (promote(Type::of(values), {dtype, false}).dtype != dtype) {
    fail(ErrorKind::dtype_mismatch, "cannot store {} in an array of {} without loss; use astype",
         given, dtype);
  }
}

Array apply(ir::Elementwise kind, llvm::ArrayRef<Array> operands, Type type) {
  const ir::ElementwiseInfo& info = ir::infoOf(kind);
  if (!info.accepts(type.dtype)) fail(ErrorKind::dtype_mismatch, "not defined for {}", type.dtype);
  Shape shape = operands.front().shape();
  for (const Array& operand : operands.drop_front()) {
    if (operand.rank() == 0 || operand.shape() == shape) continue;
    shape = broadcast_shapes(shape, operand.shape());
  }
  const bool weak = type.weak && info.gives != ir::ResultRule::boolean;
  if (const ir::Val exact = apply_exactly(kind, operands, type.dtype, shape))
    return wrap(exact, weak);
  ir::Builder& b = builder();
  ir::Values inputs;
  for (const Array& operand : operands) {
    const bool condition = kind == ir::Elementwise::select && inputs.empty();
    inputs.push_back(
        b.broadcastTo(converted_value(operand, condition ? bool_ : type.dtype), shape));
  }
  return wrap(b.apply(kind, inputs), weak);
}

} // namespace detail
} // namespace top
