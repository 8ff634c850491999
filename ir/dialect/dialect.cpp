// The dialect's interfaces to MLIR's passes, and look-ups in the table of elementwise ops.
#include "dialect/hooks.h"

#include <top/error.h>

#include <mlir/Interfaces/FoldInterfaces.h>
#include <mlir/Transforms/InliningUtils.h>

// clang-format off
#include <top/ir/dialect.cpp.inc>
#include <top/ir/enums.cpp.inc>
#include <top/ir/interfaces.cpp.inc>
// clang-format on

namespace top::ir {
namespace {

struct Inlining : mlir::DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;
  using DialectInlinerInterface::isLegalToInline;

  bool isLegalToInline(mlir::Operation*, mlir::Region*, bool, mlir::IRMapping&) const final {
    return true;
  }
  bool isLegalToInline(mlir::Region*, mlir::Region*, bool, mlir::IRMapping&) const final {
    return true;
  }
};

/// Keeps the constants of a scalar body inside it.
struct Folding : mlir::DialectFoldInterface {
  using DialectFoldInterface::DialectFoldInterface;

  bool shouldMaterializeInto(mlir::Region* region) const final {
    return has<trait::ScalarBody>(region->getParentOp());
  }
};

/// The letter of elementwise.td for a dtype.
char classOf(DType dtype) {
  if (is_integer(dtype)) return 'i';
  if (is_floating(dtype)) return 'f';
  return is_complex(dtype) ? 'c' : 'b';
}

} // namespace

void addInterfacesTo(TopDialect& dialect) { dialect.addInterfaces<Inlining, Folding>(); }

mlir::Operation* TopDialect::materializeConstant(mlir::OpBuilder& builder, mlir::Attribute value,
                                                 mlir::Type type, mlir::Location loc) {
  const auto elements = llvm::dyn_cast<mlir::DenseElementsAttr>(value);
  if (!elements || !llvm::isa<ArrayType>(type)) return nullptr;
  return ConstantOp::create(builder, loc, type, elements);
}

void HostCallOp::getEffects(llvm::SmallVectorImpl<mlir::MemoryEffects::EffectInstance>& effects) {
  if (getPure()) return;
  effects.emplace_back(mlir::MemoryEffects::Read::get());
  effects.emplace_back(mlir::MemoryEffects::Write::get());
}

bool ElementwiseInfo::accepts(DType dtype) const { return takes.contains(classOf(dtype)); }

int ElementwiseInfo::costIn(DType dtype) const {
  if (!is_inexact(dtype)) return cost.onIntegers;
  return real_dtype(dtype) == f64 ? cost.inDouble : cost.inSingle;
}

DType ElementwiseInfo::resultDtype(DType operands) const {
  switch (gives) {
  case ResultRule::boolean: return bool_;
  case ResultRule::real: return real_dtype(operands);
  case ResultRule::complex: return operands == f64 ? c128 : c64;
  default: return operands;
  }
}

const ElementwiseInfo& infoOf(Elementwise kind) {
  return allElementwise()[static_cast<size_t>(kind)];
}

bool isApproximated(mlir::Operation* op) {
  auto row = llvm::dyn_cast<ElementwiseOp>(op);
  return row && infoOf(row.getKind())
                    .approximate.contains(classOf(typeOf(op->getOperands().back()).getDtype()));
}

Elementwise elementwiseOf(Combiner combiner) {
  switch (combiner) {
  case Combiner::add: return Elementwise::add;
  case Combiner::mul: return Elementwise::mul;
  case Combiner::max: return Elementwise::max;
  case Combiner::min: return Elementwise::min;
  case Combiner::all: return Elementwise::and_;
  case Combiner::any: return Elementwise::or_;
  case Combiner::logaddexp: return Elementwise::logaddexp;
  case Combiner::set: break;
  }
  throw Error(ErrorKind::internal, "the combiner `set` is not an elementwise op");
}

} // namespace top::ir
