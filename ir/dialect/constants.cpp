#include <top/error.h>
#include <top/ir/constants.h>

#include <cstring>

namespace top::ir {

mlir::Type builtinType(mlir::MLIRContext* context, DType dtype) {
  switch (dtype) {
  case bool_: return mlir::IntegerType::get(context, 1);
  case f16: return mlir::Float16Type::get(context);
  case bf16: return mlir::BFloat16Type::get(context);
  case f32: return mlir::Float32Type::get(context);
  case f64: return mlir::Float64Type::get(context);
  case c64:
  case c128: return mlir::ComplexType::get(builtinType(context, real_dtype(dtype)));
  default:
    return mlir::IntegerType::get(context, 8 * itemsize(dtype),
                                  is_signed(dtype) ? mlir::IntegerType::Signless
                                                   : mlir::IntegerType::Unsigned);
  }
}

std::optional<DType> dtypeOf(mlir::Type builtin) {
  if (const auto integer = llvm::dyn_cast<mlir::IntegerType>(builtin)) {
    if (integer.getWidth() == 1) return bool_;
    if (integer.getWidth() % 8 != 0) return std::nullopt;
    return dtypes::find(integer.isUnsigned() ? dtypes::Kind::unsigned_ : dtypes::Kind::signed_,
                        integer.getWidth() / 8);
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

mlir::DenseElementsAttr toAttribute(mlir::MLIRContext* context, const Buffer& buffer) {
  llvm::SmallVector<int64_t> sizes;
  for (const Dim size : buffer.shape()) sizes.push_back(size.value());
  const auto type = mlir::RankedTensorType::get(sizes, builtinType(context, buffer.dtype()));
  // MLIR packs bools into bits.
  if (buffer.dtype() == bool_)
    return mlir::DenseElementsAttr::get(
        type, llvm::ArrayRef(buffer.elements<bool>().data(), buffer.byte_size()));
  return mlir::DenseElementsAttr::getFromRawBuffer(
      type, {reinterpret_cast<const char*>(buffer.data()), buffer.byte_size()});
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
  if (is_half(dtype)) return half_to_float(dtype, *element.elements<uint16_t>().data());
  if (is_floating(dtype)) {
    const Buffer parts = is_complex(element.dtype()) ? element.view(spec(dtype, {2})) : element;
    const auto part = [&](int i) -> double {
      return dtype == f32 ? parts.elements<float>()[i] : parts.elements<double>()[i];
    };
    if (is_complex(element.dtype()) && part(1) != 0) return std::nullopt;
    return part(0);
  }
  uint64_t bits = 0;
  std::memcpy(&bits, element.data(), itemsize(dtype));
  return is_signed(dtype) ? static_cast<double>(llvm::SignExtend64(bits, 8 * itemsize(dtype)))
                          : static_cast<double>(bits);
}

} // namespace top::ir
