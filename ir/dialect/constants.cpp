#include <top/error.h>
#include <top/ir/constants.h>
#include <top/runtime/elements.h>

#include <cstring>

namespace top::ir {

mlir::Type builtinType(mlir::MLIRContext* context, DType dtype) {
  switch (dtype) {
  case bool_: return mlir::IntegerType::get(context, 1);
  case f8e4m3fn: return mlir::Float8E4M3FNType::get(context);
  case f8e5m2: return mlir::Float8E5M2Type::get(context);
  case f8e4m3fnuz: return mlir::Float8E4M3FNUZType::get(context);
  case f8e5m2fnuz: return mlir::Float8E5M2FNUZType::get(context);
  case f8e4m3b11fnuz: return mlir::Float8E4M3B11FNUZType::get(context);
  case f8e4m3: return mlir::Float8E4M3Type::get(context);
  case f8e3m4: return mlir::Float8E3M4Type::get(context);
  case f8e8m0fnu: return mlir::Float8E8M0FNUType::get(context);
  case f6e2m3fn: return mlir::Float6E2M3FNType::get(context);
  case f6e3m2fn: return mlir::Float6E3M2FNType::get(context);
  case f4e2m1fn: return mlir::Float4E2M1FNType::get(context);
  case f8e5m3fnu: return mlir::IntegerType::get(context, 8, mlir::IntegerType::Signed);
  case f16: return mlir::Float16Type::get(context);
  case bf16: return mlir::BFloat16Type::get(context);
  case f32: return mlir::Float32Type::get(context);
  case f64: return mlir::Float64Type::get(context);
  case c64:
  case c128: return mlir::ComplexType::get(builtinType(context, real_dtype(dtype)));
  default:
    return mlir::IntegerType::get(context, dtypes::bits(dtype),
                                  is_signed(dtype) ? mlir::IntegerType::Signless
                                                   : mlir::IntegerType::Unsigned);
  }
}

std::optional<DType> dtypeOf(mlir::Type builtin) {
  if (const auto integer = llvm::dyn_cast<mlir::IntegerType>(builtin);
      integer && !integer.isSigned()) {
    if (integer.getWidth() == 1) return bool_;
    return dtypes::with_bits(integer.isUnsigned() ? dtypes::Kind::unsigned_ : dtypes::Kind::signed_,
                             static_cast<int>(integer.getWidth()));
  }
  for (const dtypes::Info& row : dtypes::table)
    if (is_inexact(row.dtype) && builtin == builtinType(builtin.getContext(), row.dtype))
      return row.dtype;
  return std::nullopt;
}

const llvm::fltSemantics& semanticsOf(DType dtype) {
  if (dtype == f16) return llvm::APFloat::IEEEhalf();
  if (dtype == bf16) return llvm::APFloat::BFloat();
  return dtype == f32 ? llvm::APFloat::IEEEsingle() : llvm::APFloat::IEEEdouble();
}

bool holds(DType to, DType from) {
  if (to == from) return true;
  if (dtypes::is_minifloat(to)) return false;
  if (from == bool_) return true;
  if (is_integer(from) && is_integer(to))
    return dtypes::bits(to) > dtypes::bits(from) && (is_signed(to) || is_unsigned(from));
  if (!is_inexact(to) || (is_complex(from) && !is_complex(to))) return false;
  if (is_integer(from)) return dtypes::bits(from) <= dtypes::info(to).fraction_bits + 1;
  const dtypes::Limits wide = dtypes::limits(real_dtype(to)),
                       own = dtypes::limits(real_dtype(from));
  return wide.epsilon <= own.epsilon && wide.largest >= own.largest &&
         wide.smallest * wide.epsilon <= own.smallest * own.epsilon;
}

mlir::DenseElementsAttr toAttribute(mlir::MLIRContext* context, const Buffer& buffer) {
  llvm::SmallVector<int64_t> sizes;
  for (const Dim size : buffer.shape()) sizes.push_back(size.value());
  const auto type = mlir::RankedTensorType::get(sizes, builtinType(context, buffer.dtype()));
  // MLIR packs bools into bits.
  if (buffer.dtype() == bool_)
    return mlir::DenseElementsAttr::get(
        type, llvm::ArrayRef(buffer.elements<bool>().data(), buffer.byte_size()));
  const llvm::ArrayRef raw(reinterpret_cast<const char*>(buffer.data()), buffer.byte_size());
  const int width = dtypes::bits(buffer.dtype());
  if (width >= 8) return mlir::DenseElementsAttr::getFromRawBuffer(type, raw);
  // MLIR compares the whole bytes, so equal values need equal spare bits.
  const auto lowBits = [&](char byte) { return static_cast<char>(byte & ((1 << width) - 1)); };
  return mlir::DenseElementsAttr::getFromRawBuffer(type, llvm::map_to_vector(raw, lowBits));
}

Buffer toBuffer(mlir::ElementsAttr attribute) {
  const auto elements = llvm::dyn_cast<mlir::DenseIntOrFPElementsAttr>(attribute);
  const std::optional<DType> dtype = dtypeOf(attribute.getElementType());
  if (!elements || !dtype)
    throw Error(ErrorKind::unsupported, "a constant must be dense, and of a supported dtype");
  const llvm::ArrayRef<int64_t> sizes = elements.getType().getShape();
  Buffer buffer = Buffer::allocate({*dtype, Shape(sizes.begin(), sizes.end())});
  if (buffer.size() == 0) return buffer;
  if (*dtype == bool_) {
    llvm::copy(elements.getValues<bool>(), buffer.elements<bool>().data());
    return buffer;
  }
  // A splat holds one element, which then repeats.
  const llvm::ArrayRef<char> raw = elements.getRawData();
  for (size_t offset = 0; offset < buffer.byte_size(); offset += raw.size())
    std::memcpy(buffer.data() + offset, raw.data(), raw.size());
  return buffer;
}

Buffer splatElement(mlir::Value value) {
  mlir::Operation* op = value.getDefiningOp();
  while (llvm::isa_and_present<MoveOp>(op) && llvm::cast<MoveOp>(op).getSources().size() == 1)
    op = op->getOperand(0).getDefiningOp();
  auto constant = llvm::dyn_cast_if_present<ConstantOp>(op);
  if (!constant) return {};
  auto elements = llvm::cast<mlir::DenseElementsAttr>(constant.getValue());
  if (!elements.isSplat() || elements.empty()) return {};
  return toBuffer(elements.resizeSplat(elements.getType().clone(llvm::ArrayRef<int64_t>())));
}

std::optional<double> splatValue(mlir::Value value) {
  const Buffer element = splatElement(value);
  if (!element) return std::nullopt;
  const DType dtype = real_dtype(element.dtype());
  const uint64_t bits = dtypes::load_bits(dtype, element.data());
  if (is_floating(dtype) && dtypes::is_narrow(dtype)) return dtypes::decode(dtype, bits);
  if (is_floating(dtype)) {
    const Buffer parts = is_complex(element.dtype()) ? element.view(spec(dtype, {2})) : element;
    const auto part = [&](int i) -> double {
      return dtype == f32 ? parts.elements<float>()[i] : parts.elements<double>()[i];
    };
    if (is_complex(element.dtype()) && part(1) != 0) return std::nullopt;
    return part(0);
  }
  return is_signed(dtype) ? static_cast<double>(static_cast<int64_t>(bits))
                          : static_cast<double>(bits);
}

} // namespace top::ir
