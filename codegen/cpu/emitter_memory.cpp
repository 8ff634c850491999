// The CPU emitter's loads and stores. How an offset varies from lane to lane picks the instruction.
#include "cpu/emitter.h"

namespace top::codegen::cpu {
namespace {

namespace arith = mlir::arith;
namespace LLVM = mlir::LLVM;
namespace vector = mlir::vector;

/// Up to this stride it is faster to load all that lies between and shuffle.
constexpr int64_t widestShuffledStride = 4;

/// Enough for any vector.
int64_t pageBytes(const Target& target) {
  return int64_t{sizeof(int64_t)} * (target.pointerBits == 32 ? 8 : mostLanes);
}

mlir::Type withLanes(mlir::Type element, int lanes) {
  return lanes == 1 ? element : mlir::VectorType::get(lanes, element);
}

mlir::Type memoryType(mlir::Builder& builder, DType dtype) {
  return dtype == bool_ ? builder.getI8Type() : registerType(builder.getContext(), dtype);
}

} // namespace

LLVM::LLVMFuncOp Unit::shared(LLVM::LLVMFuncOp function) {
  using Equivalence = mlir::OperationEquivalence;
  llvm::hash_code hash = 0;
  function.getBody().walk([&](mlir::Operation* op) {
    hash = llvm::hash_combine(hash, Equivalence::computeHash(op, Equivalence::ignoreHashValue,
                                                             Equivalence::ignoreHashValue,
                                                             Equivalence::IgnoreLocations));
  });
  for (auto [key, earlier] : llvm::make_range(byHash_.equal_range(hash)))
    if (Equivalence::isRegionEquivalentTo(&earlier.getBody(), &function.getBody(),
                                          Equivalence::IgnoreLocations)) {
      functions.erase(function.getName());
      function.erase();
      return earlier;
    }
  byHash_.emplace(hash, function);
  return function;
}

Emitter::Emitter(Unit& unit, const std::string& name, mlir::TypeRange arguments, bool exported)
    : codegen::Emitter(unit.module, unit.pool, unit.scalar, name, arguments, exported,
                       unit.indexBits),
      unit(unit) {
  // LLVM's time on a function grows faster than its size, and a call costs next to nothing.
  function().setNoInline(true);
  unit.functions[name] = function();
}

mlir::Type Emitter::pointerType() { return builder.getType<LLVM::LLVMPointerType>(); }

mlir::Value Emitter::addressOf(mlir::Value base, mlir::Value offset, DType dtype) {
  return LLVM::GEPOp::create(builder, pointerType(), memoryType(builder, dtype), base,
                             mlir::ValueRange(offset));
}

mlir::Value Emitter::address(mlir::Value base, Dim offset, DType dtype) {
  const Dim resolved = resolve(offset);
  // The constant part of the offset is added last, so that it folds into the addressing mode.
  if (!resolved.is_static())
    base = addressOf(base, evaluate(resolved - resolved.constant()), dtype);
  return resolved.constant() == 0 ? base : addressOf(base, integer(resolved.constant()), dtype);
}

Values Emitter::laneAddresses(mlir::Value base, Dim resolved, DType dtype) {
  Values addresses;
  const std::optional<Dim> stride = laneStride(resolved);
  const mlir::Value first = stride ? address(base, inLane(resolved, 0), dtype) : nullptr;
  const mlir::Value offsets = stride ? nullptr : evaluate(resolved);
  for (int lane = 0; lane < lanes(); ++lane)
    addresses.push_back(stride ? address(first, *stride * lane, dtype)
                               : addressOf(base, laneOf(offsets, lane), dtype));
  return addresses;
}

mlir::Value Emitter::laneOf(mlir::Value value, int lane) {
  if (!value || lanesOf(value) == 1) return value;
  return vector::ExtractOp::create(builder, value, int64_t{lane});
}

mlir::Value Emitter::reversed(mlir::Value value) {
  if (!value || lanesOf(value) == 1) return value;
  return shuffle(value, value, llvm::to_vector(llvm::reverse(llvm::seq<int64_t>(lanesOf(value)))));
}

mlir::Value Emitter::zeroPage() {
  if (zeroPage_) return zeroPage_;
  const mlir::OpBuilder::InsertionGuard guard(builder);
  if (!unit.zeroPage) {
    builder.setInsertionPointToStart(unit.module.getBody());
    unit.zeroPage = LLVM::GlobalOp::create(
        builder, LLVM::LLVMArrayType::get(builder.getI8Type(), pageBytes(unit.target)), true,
        LLVM::Linkage::Internal, "zero_page",
        builder.getStringAttr(std::string(pageBytes(unit.target), '\0')), unit.target.alignment());
  }
  builder.setInsertionPointToStart(&function().front());
  return zeroPage_ = LLVM::AddressOfOp::create(builder, unit.zeroPage);
}

// A guard that is the same in all lanes selects a harmless address, which avoids a branch.
mlir::Value Emitter::loadVector(mlir::Value address, DType dtype, int lanes, mlir::Value guard) {
  const mlir::Type element = memoryType(builder, dtype), type = withLanes(element, lanes);
  if (guard && lanesOf(guard) > 1)
    return LLVM::MaskedLoadOp::create(builder, type, address, guard,
                                      spread(constant(builder.getZeroAttr(element)), lanes),
                                      itemsize(dtype));
  if (guard) address = LLVM::SelectOp::create(builder, guard, address, zeroPage());
  return LLVM::LoadOp::create(builder, type, address, itemsize(dtype));
}

void Emitter::storeVector(mlir::Value address, DType dtype, mlir::Value value, mlir::Value guard) {
  if (guard && lanesOf(guard) > 1) {
    LLVM::MaskedStoreOp::create(builder, value, address, guard, itemsize(dtype));
    return;
  }
  if (guard) {
    if (!sink_) sink_ = allocateInFrame(pageBytes(unit.target));
    address = LLVM::SelectOp::create(builder, guard, address, sink_);
  }
  LLVM::StoreOp::create(builder, value, address, itemsize(dtype));
}

mlir::Value Emitter::load(mlir::Value base, Dim offset, DType dtype, mlir::Value guard) {
  if (guard && truthOf(guard) == false)
    return constant(builder.getZeroAttr(registerType(builder.getContext(), dtype)));
  if (guard && truthOf(guard) == true) guard = nullptr;
  const Dim resolved = resolve(offset);
  const std::optional<Dim> stride = laneStride(resolved);
  const auto from = [&](int lane) { return address(base, inLane(resolved, lane), dtype); };

  mlir::Value value;
  if (stride == Dim(0)) {
    if (guard && lanesOf(guard) > 1)
      guard = vector::ReductionOp::create(builder, vector::CombiningKind::OR, guard);
    value = loadVector(from(0), dtype, 1, guard);
  } else if (stride == Dim(1)) {
    value = loadVector(from(0), dtype, lanes(), guard);
  } else if (stride == Dim(-1)) {
    value = reversed(loadVector(from(lanes() - 1), dtype, lanes(), reversed(guard)));
  } else if (!guard && stride && stride->is_static() && *stride > 0 &&
             *stride <= widestShuffledStride) {
    // Loads the span in whole vectors. The last overlaps the one before, so as not to read past it.
    const int64_t step = stride->value(), span = step * (lanes() - 1) + 1;
    const mlir::Value first = from(0);
    for (int64_t start = 0; start < span; start += lanes()) {
      const int64_t begin = std::min(start, span - lanes());
      const mlir::Value part = loadVector(address(first, begin, dtype), dtype, lanes(), nullptr);
      llvm::SmallVector<int64_t> picks;
      for (int64_t lane = 0; lane < lanes(); ++lane)
        picks.push_back(step * lane >= begin && step * lane < begin + lanes()
                            ? lanes() + step * lane - begin
                            : lane);
      value = shuffle(value ? value : part, part, picks);
    }
  } else {
    Values elements;
    for (auto [lane, element] : llvm::enumerate(laneAddresses(base, resolved, dtype)))
      elements.push_back(loadVector(element, dtype, 1, laneOf(guard, static_cast<int>(lane))));
    value = vector::FromElementsOp::create(builder, withLanes(elements[0].getType(), lanes()),
                                           elements);
  }
  if (dtype != bool_) return value;
  return arith::CmpIOp::create(builder, arith::CmpIPredicate::ne, value,
                               spread(integer(0, 8), lanesOf(value)));
}

Values Emitter::loadTransposed(mlir::Value base, Dim offset, DType dtype) {
  Values rows;
  for (const mlir::Value row : laneAddresses(base, resolve(offset), dtype))
    rows.push_back(loadVector(row, dtype, lanes(), nullptr));
  // A transpose in log2(lanes) rounds, each of which swaps the off-diagonal quarters of its blocks.
  for (int size = lanes() / 2; size > 0; size /= 2) {
    llvm::SmallVector<int64_t> upper, lower;
    for (int lane = 0; lane < lanes(); ++lane) {
      upper.push_back((lane & size) != 0 ? lanes() + lane - size : lane);
      lower.push_back(upper.back() + size);
    }
    for (int row = 0; row < lanes(); ++row) {
      if ((row & size) != 0) continue;
      const mlir::Value a = rows[row], b = rows[row + size];
      rows[row] = shuffle(a, b, upper);
      rows[row + size] = shuffle(a, b, lower);
    }
  }
  return rows;
}

void Emitter::store(mlir::Value base, Dim offset, DType dtype, mlir::Value value,
                    mlir::Value guard) {
  if (guard && truthOf(guard) == false) return;
  if (guard && truthOf(guard) == true) guard = nullptr;
  if (dtype == bool_)
    value = arith::ExtUIOp::create(builder, withLanes(builder.getI8Type(), lanesOf(value)), value);
  const Dim resolved = resolve(offset);
  const std::optional<Dim> stride = laneStride(resolved);
  const auto to = [&](int lane) { return address(base, inLane(resolved, lane), dtype); };

  if (stride == Dim(0) && lanesOf(value) == 1 && (!guard || lanesOf(guard) == 1)) {
    storeVector(to(0), dtype, value, guard);
  } else if (stride == Dim(1)) {
    storeVector(to(0), dtype, spread(value, lanes()), guard);
  } else if (stride == Dim(-1)) {
    storeVector(to(lanes() - 1), dtype, spread(reversed(value), lanes()), reversed(guard));
  } else {
    for (auto [number, element] : llvm::enumerate(laneAddresses(base, resolved, dtype))) {
      const auto lane = static_cast<int>(number);
      const mlir::Value part = laneOf(value, lane);
      storeVector(element, dtype, part, laneOf(guard, lane));
    }
  }
}

mlir::Value Emitter::loadPointer(mlir::Value base, Dim word) {
  return LLVM::LoadOp::create(builder, pointerType(), address(base, word, i64), sizeof(int64_t));
}

void Emitter::storePointer(mlir::Value base, Dim word, mlir::Value pointer) {
  LLVM::StoreOp::create(builder, pointer, address(base, word, i64), sizeof(int64_t));
}

mlir::Value Emitter::allocateInFrame(int64_t bytes) {
  const mlir::OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(&function().front());
  const mlir::Value one = arith::ConstantOp::create(builder, builder.getI32IntegerAttr(1));
  const auto type = LLVM::LLVMArrayType::get(builder.getI8Type(), std::max<int64_t>(bytes, 1));
  const bool holdsVectors = bytes >= 32 && unit.target.pointerBits == 64;
  return LLVM::AllocaOp::create(builder, pointerType(), type, one, holdsVectors ? 32 : 8);
}

void Emitter::copy(mlir::Value to, mlir::Value from, Dim bytes) {
  if (bytes != 0 && to != from) LLVM::MemcpyOp::create(builder, to, from, index(bytes), false);
}

void Emitter::clear(mlir::Value to, Dim bytes) {
  if (bytes != 0) LLVM::MemsetOp::create(builder, to, integer(0, 8), index(bytes), false);
}

} // namespace top::codegen::cpu
