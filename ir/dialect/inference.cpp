// What the type rules share, and those of the elementwise and layout ops.
#include "dialect/inference.h"

#include <top/blocks.h>
#include <top/ir/sizes.h>

#include <fmt/args.h>
#include <llvm/Support/CheckedArithmetic.h>

namespace top::ir {
namespace {

using enum ErrorKind;

// Both leave room for index arithmetic in 64 bits.
constexpr int64_t maxBytes = int64_t{1} << 60;
constexpr int64_t maxStep = int64_t{1} << 48;

std::string dtypeClasses(llvm::StringRef letters) {
  std::string text;
  for (auto [i, letter] : llvm::enumerate(letters)) {
    if (i > 0) text += i + 1 == letters.size() ? " or " : ", ";
    switch (letter) {
    case 'b': text += "bool"; break;
    case 'i': text += "integer"; break;
    case 'f': text += "floating-point"; break;
    default: text += "complex";
    }
  }
  return text;
}

} // namespace

std::string show(mlir::Type type) {
  if (const auto array = llvm::dyn_cast<ArrayType>(type))
    return show(array.getDtype()) + show(array.getShape());
  if (const auto stack = llvm::dyn_cast<StackType>(type))
    return "stack<" + show(stack.getElement()) + ">";
  std::string text;
  llvm::raw_string_ostream(text) << type;
  return text;
}

std::string show(mlir::TypeRange types) {
  std::string text;
  for (const mlir::Type type : types) text += (text.empty() ? "" : ", ") + show(type);
  return "(" + text + ")";
}

std::string show(AxesRef axes) {
  std::string text;
  for (const int64_t axis : axes) text += (text.empty() ? "" : ", ") + std::to_string(axis);
  return "[" + text + "]";
}

std::string show(ShapeRef shape) {
  std::string text;
  for (const Dim size : shape) text += (text.empty() ? "" : ",") + show(size);
  return "[" + text + "]";
}

// MLIR's lexer wants double quotes where `to_string` has single ones, and around a leading `$`.
std::string show(Dim size) {
  const std::string plain = to_string(size);
  std::string text;
  llvm::raw_string_ostream out(text);
  const auto isWordPart = [](char c) { return llvm::isAlnum(c) || c == '_' || c == '$'; };
  for (llvm::StringRef rest = plain; !rest.empty();) {
    if (!rest.consume_front("'")) {
      const llvm::StringRef token =
          rest.take_front(std::max<size_t>(1, rest.take_while(isWordPart).size()));
      const char* quote = token.starts_with("$") ? "\"" : "";
      out << quote << token << quote;
      rest = rest.drop_front(token.size());
      continue;
    }
    out << '"';
    for (; !rest.consume_front("'"); rest = rest.drop_front()) {
      rest.consume_front("\\");
      llvm::printEscapedString(rest.take_front(), out);
    }
    out << '"';
  }
  return text;
}

void checkSizes(DType dtype, ShapeRef shape) {
  if (shape.size() > maxRank)
    throw Error(unsupported, fmt::format("an array has at most {} axes, but this one has {}",
                                         maxRank, shape.size()));
  if (is_quantized(dtype)) check_blocks({dtype, shape.vec()});
  std::optional<int64_t> bytes = static_cast<int64_t>(itemsize(dtype));
  for (const Dim size : shape) {
    if (size < 0)
      throw Error(invalid_argument, fmt::format("{}{} has a negative size", dtype, show(shape)));
    // An empty axis counts as 1: the array has no elements, but its strides must not overflow.
    if (size.is_static()) bytes = llvm::checkedMul(*bytes, std::max<int64_t>(size.value(), 1));
    if (!bytes || *bytes > maxBytes)
      throw Error(invalid_argument, fmt::format("{}{} is too large", dtype, show(shape)));
  }
}

Dim dilatedSize(Dim size, int64_t dilation) {
  return size == 0 ? size : ((size - 1) * dilation) + 1;
}

Axes otherAxes(int64_t rank, AxesRef some, AxesRef more) {
  Axes others;
  for (int64_t axis = 0; axis < rank; ++axis)
    if (!llvm::is_contained(some, axis) && !llvm::is_contained(more, axis)) others.push_back(axis);
  return others;
}

void Inference::raise(ErrorKind kind, std::string_view format,
                      std::initializer_list<std::string> args) const {
  fmt::dynamic_format_arg_store<fmt::format_context> store;
  for (const std::string& arg : args) store.push_back(arg);
  throw Error(kind, op_.str() + ": " + fmt::vformat(format, store),
              location_ ? sourceOf(location_) : SourceLocation());
}

bool Inference::mayBeOrdered(Dim a, Dim b) {
  if (a <= b) return true;
  if (a > b) return false;
  assumptions_.push_back(b - a);
  return true;
}

ArrayType Inference::array(mlir::Type type) const {
  refuseBlocks(type);
  return anyArray(type);
}

ArrayType Inference::anyArray(mlir::Type type) const {
  if (!llvm::isa<ArrayType>(type)) reject(invalid_argument, "expected an array, but got {}", type);
  return llvm::cast<ArrayType>(type);
}

ArrayType Inference::shaped(ArrayType like, ShapeRef shape) {
  try {
    checkSizes(like.getDtype(), shape);
  } catch (const Error& error) {
    reject(error.kind(), "{}", error.message());
  }
  for (const Dim size : shape) mayBeOrdered(0, size);
  return like.withShape(shape);
}

void Inference::expectType(llvm::StringRef what, mlir::Type actual, mlir::Type expected) const {
  if (actual == expected) return;
  const auto a = llvm::dyn_cast<ArrayType>(actual);
  const auto b = llvm::dyn_cast<ArrayType>(expected);
  ErrorKind kind = dtype_mismatch;
  if (a && b && a.getShape() != b.getShape())
    kind = a.getRank() == b.getRank() ? shape_mismatch : rank_mismatch;
  reject(kind, "{} must be {}, but is {}", what, expected, actual);
}

void Inference::expectTypes(llvm::StringRef what, Types actual, Types expected) const {
  if (actual.size() != expected.size())
    reject(invalid_argument, "expected {}s {}, but got {}", what, expected, actual);
  for (size_t i = 0; i < actual.size(); ++i)
    if (actual[i] != expected[i])
      expectType(fmt::format("{} {}", what.str(), i), actual[i], expected[i]);
}

void Inference::expectAxes(AxesRef axes, ArrayType type) const {
  for (auto [i, axis] : llvm::enumerate(axes)) {
    if (axis < 0 || axis >= type.getRank())
      reject(invalid_argument, "axis {} is out of range for {}", axis, type);
    if (llvm::is_contained(axes.take_front(i), axis))
      reject(invalid_argument, "axis {} of {} is repeated in {}", axis, type, axes);
  }
}

void Inference::expectOnePerAxis(llvm::StringRef what, size_t count, ArrayType type) const {
  if (count != type.getShape().size())
    reject(rank_mismatch, "{} needs {} {}, but got {}", type, type.getRank(), what, count);
}

void Inference::expectSteps(llvm::StringRef what, AxesRef steps, size_t count,
                            int64_t least) const {
  if (steps.size() != count)
    reject(rank_mismatch, "expected {} {}, but got {}", count, what, steps);
  for (const int64_t step : steps) {
    if (step < least)
      reject(invalid_argument, "{} must be at least {}, but got {}", what, least, steps);
    if (step > maxStep) reject(invalid_argument, "{} {} are too large", what, steps);
  }
}

void Inference::expectAscending(llvm::StringRef what, AxesRef axes) const {
  if (std::ranges::adjacent_find(axes, std::greater_equal()) != axes.end())
    reject(invalid_argument, "{} must ascend, but got {}", what, axes);
}

void Inference::expectSameDtype(ArrayType a, ArrayType b) const {
  if (a.getDtype() != b.getDtype()) reject(dtype_mismatch, "{} and {} differ in dtype", a, b);
}

void Inference::expectNumeric(ArrayType type) const {
  refuseBlocks(type);
  if (type.getDtype() == bool_) reject(dtype_mismatch, "expected numbers, but got {}", type);
}

void Inference::expectAlike(Types inputs) const {
  if (inputs.empty()) reject(invalid_argument, "needs at least one array");
  const ArrayType first = array(inputs.front());
  for (const mlir::Type input : inputs)
    if (array(input).getShape() != first.getShape())
      reject(array(input).getRank() == first.getRank() ? shape_mismatch : rank_mismatch,
             "{} and {} differ in shape", first, input);
}

void Inference::expectCombiner(Combiner combiner, ArrayType type, bool allowSet) const {
  if (combiner == Combiner::set) {
    if (!allowSet) reject(invalid_argument, "only a scatter can `set`");
    return;
  }
  refuseBlocks(type);
  const ElementwiseInfo& info = infoOf(elementwiseOf(combiner));
  if (!info.accepts(type.getDtype()))
    reject(dtype_mismatch, "`{}` combines {} elements, but got {}", stringifyCombiner(combiner),
           dtypeClasses(info.takes), type);
}

ArrayType Inference::iota(ArrayType result, int64_t axis) const {
  expectNumeric(result);
  expectAxes(axis, result);
  return result;
}

ArrayType Inference::elementwise(Elementwise kind, Types operands) const {
  const ElementwiseInfo& info = infoOf(kind);
  if (operands.size() != info.arity)
    reject(invalid_argument, "takes {} operand(s), but got {}", info.arity, operands.size());
  expectAlike(operands);
  const ArrayType last = array(operands.back());
  if (info.gives == ResultRule::selected) {
    expectType("the condition", operands.front(), last.withDtype(bool_));
    operands = operands.drop_front();
  }
  for (const mlir::Type operand : operands) expectSameDtype(array(operand), last);
  if (!info.accepts(last.getDtype()))
    reject(dtype_mismatch, "takes {} arrays, but got {}", dtypeClasses(info.takes), last);
  if (info.gives == ResultRule::complex && itemsize(last.getDtype()) < 4)
    reject(dtype_mismatch, "takes f32 or f64 arrays, but got {}", last);
  const DType dtype = info.resultDtype(last.getDtype());
  return dtype == last.getDtype() ? last : last.withDtype(dtype);
}

ArrayType Inference::bitcast(ArrayType input, DType dtype) {
  const DType from = input.getDtype();
  if (from == dtype) return input;
  if (is_quantized(from) || is_quantized(dtype)) return bitcastBlocks(input, dtype);
  const bool mixesParts =
      (is_complex(from) || is_complex(dtype)) && real_dtype(from) != real_dtype(dtype);
  if (from == bool_ || dtype == bool_ || mixesParts)
    reject(dtype_mismatch,
           "cannot reinterpret {} as {}: both must be integer or floating-point, or one the parts "
           "of the other",
           input, dtype);
  Shape shape = input.getShape().vec();
  const int fromBits = dtypes::bits(from), toBits = dtypes::bits(dtype);
  if (fromBits % toBits != 0 && toBits % fromBits != 0)
    reject(dtype_mismatch,
           "cannot reinterpret {} as {}: neither of {} and {} bits divides the other", input, dtype,
           fromBits, toBits);
  if (fromBits > toBits) shape.emplace_back(fromBits / toBits);
  if (fromBits < toBits) {
    const Dim parts = toBits / fromBits;
    if (shape.empty() || shape.back() != parts)
      reject(shape_mismatch, "{} needs a last axis of {} to become {}", input, parts, dtype);
    shape.pop_back();
  }
  return shaped(input.withDtype(dtype), shape);
}

ArrayType Inference::reducePrecision(ArrayType input, int64_t exponentBits,
                                     int64_t mantissaBits) const {
  if (!is_floating(input.getDtype()))
    reject(dtype_mismatch, "takes floating-point arrays, but got {}", input);
  if (exponentBits < 1 || mantissaBits < 0 || !llvm::isInt<32>(exponentBits | mantissaBits))
    reject(invalid_argument, "no format has {} exponent and {} mantissa bits", exponentBits,
           mantissaBits);
  return input;
}

ArrayType Inference::broadcast(ArrayType input, ShapeRef shape, AxesRef axes) {
  const ArrayType result = shaped(input, shape);
  expectOnePerAxis("axes", axes.size(), input);
  expectAxes(axes, result);
  for (auto [size, axis] : llvm::zip_equal(input.getShape(), axes))
    if (size != 1 && size != shape[axis])
      reject(shape_mismatch, "cannot broadcast {} to {}: {} != {}", input, shape, size,
             shape[axis]);
  return result;
}

ArrayType Inference::reshape(ArrayType input, ShapeRef shape) {
  const ArrayType result = shaped(input, shape);
  if (!mayBeEqual(input.getNumElements(), result.getNumElements()))
    reject(shape_mismatch, "cannot reshape {} to {}: {} elements != {}", input, shape,
           input.getNumElements(), result.getNumElements());
  return result;
}

ArrayType Inference::transpose(ArrayType input, AxesRef permutation) const {
  expectOnePerAxis("axes", permutation.size(), input);
  expectAxes(permutation, input);
  Shape shape;
  for (const int64_t axis : permutation) shape.push_back(input.getShape()[axis]);
  return input.withShape(shape);
}

ArrayType Inference::slice(ArrayType input, ShapeRef starts, ShapeRef limits, AxesRef strides) {
  expectOnePerAxis("starts", starts.size(), input);
  expectOnePerAxis("limits", limits.size(), input);
  expectSteps("strides", strides, starts.size());
  Shape shape;
  for (auto [size, start, limit, stride] : llvm::zip(input.getShape(), starts, limits, strides)) {
    if (!mayBeOrdered(0, start) || !mayBeOrdered(start, limit) || !mayBeOrdered(limit, size))
      reject(invalid_argument, "{} to {} is not a range within {}", starts, limits, input);
    shape.push_back(Dim::ceil_div(limit - start, stride));
  }
  return input.withShape(shape);
}

ArrayType Inference::pad(ArrayType input, ArrayType fill, ShapeRef low, ShapeRef high,
                         AxesRef interior) {
  expectType("the fill", fill, input.withShape({}));
  expectOnePerAxis("low edges", low.size(), input);
  expectOnePerAxis("high edges", high.size(), input);
  expectSteps("interior paddings", interior, low.size(), 0);
  Shape shape;
  for (auto [size, before, after, between] : llvm::zip(input.getShape(), low, high, interior)) {
    if (before < -maxBytes || before > maxBytes || after < -maxBytes || after > maxBytes)
      reject(invalid_argument, "the edges {} and {} are too large", low, high);
    shape.push_back(before + spreadSize(size, between) + after);
  }
  return shaped(input, shape);
}

ArrayType Inference::concatenate(Types inputs, int64_t axis) {
  if (inputs.empty()) reject(invalid_argument, "needs at least one array");
  const ArrayType first = anyArray(inputs.front());
  expectAxes(axis, first);
  Shape shape = first.getShape().vec();
  for (const mlir::Type input : inputs.drop_front()) {
    const ArrayType next = anyArray(input);
    expectSameDtype(first, next);
    if (next.getRank() != first.getRank())
      reject(rank_mismatch, "{} and {} differ in rank", first, next);
    for (const int64_t other : otherAxes(first.getRank(), axis))
      if (next.getShape()[other] != shape[other])
        reject(shape_mismatch, "cannot join {} and {} along axis {}: {} != {}", first, next, axis,
               shape[other], next.getShape()[other]);
    shape[axis] += next.getShape()[axis];
  }
  return shaped(first, shape);
}

Shape Inference::positions(ShapeRef space, ShapeRef window, AxesRef strides, AxesRef dilations) {
  expectSteps("strides", strides, space.size());
  expectSteps("dilations", dilations, space.size());
  Shape counts;
  for (auto [size, width, stride, dilation] : llvm::zip(space, window, strides, dilations)) {
    const Dim slack = size - dilatedSize(width, dilation);
    counts.push_back(size == 0 || slack < 0 ? 0 : (slack / stride) + 1);
  }
  return counts;
}

ArrayType Inference::windows(ArrayType input, ShapeRef window, AxesRef strides, AxesRef dilations) {
  expectOnePerAxis("window sizes", window.size(), input);
  Shape shape = positions(input.getShape(), window, strides, dilations);
  llvm::append_range(shape, window);
  return shaped(input, shape);
}

ArrayType Inference::overlapAdd(ArrayType input, ShapeRef shape, AxesRef strides,
                                AxesRef dilations) {
  expectNumeric(input);
  const ArrayType result = shaped(input, shape);
  if (input.getRank() != 2 * result.getRank())
    reject(rank_mismatch, "{} must have twice the rank of {}", input, result);
  const ShapeRef window = input.getShape().drop_front(shape.size());
  expectType("the input", input, windows(result, window, strides, dilations));
  return result;
}

} // namespace top::ir
