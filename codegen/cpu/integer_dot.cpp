#include "cpu/integer_dot.h"

#include <mlir/IR/TypeUtilities.h>

namespace top::codegen::cpu {
namespace {

namespace arith = mlir::arith;
namespace LLVM = mlir::LLVM;

/// An x86 intrinsic, for vectors of 16, 32 and 64 bytes.
using Widths = std::array<const char*, 3>;
constexpr Widths vpdpbusd{"avx512.vpdpbusd.128", "avx512.vpdpbusd.256", "avx512.vpdpbusd.512"};
constexpr Widths pmaddubsw{"ssse3.pmadd.ub.sw.128", "avx2.pmadd.ub.sw", "avx512.pmaddubs.w.512"};
constexpr Widths pmaddwd{"sse2.pmadd.wd", "avx2.pmadd.wd", "avx512.pmaddw.d.512"};

int64_t bitsIn(mlir::Value vector) {
  return int64_t{lanesOf(vector)} * mlir::getElementTypeOrSelf(vector).getIntOrFloatBitWidth();
}

/// The type of the same size as `vector`, with integers of `bits` bits.
mlir::Type typeWith(mlir::Value vector, unsigned bits) {
  return mlir::VectorType::get(bitsIn(vector) / bits,
                               mlir::IntegerType::get(vector.getContext(), bits));
}

mlir::Value as(Emitter& emitter, mlir::Value vector, unsigned bits) {
  const mlir::Type type = typeWith(vector, bits);
  return type == vector.getType() ? vector : LLVM::BitcastOp::create(emitter.builder, type, vector);
}

mlir::Value filled(Emitter& emitter, mlir::Value like, int64_t value) {
  const unsigned bits = mlir::getElementTypeOrSelf(like).getIntOrFloatBitWidth();
  return emitter.spread(emitter.integer(value, bits), lanesOf(like));
}

mlir::Value call(Emitter& emitter, const std::string& name, unsigned bits, const Values& operands) {
  return LLVM::CallIntrinsicOp::create(emitter.builder, typeWith(operands[0], bits),
                                       emitter.builder.getStringAttr(name), operands)
      .getResult(0);
}

mlir::Value call(Emitter& emitter, const Widths& names, unsigned bits, const Values& operands) {
  return call(emitter, std::string("llvm.x86.") + names.at(bitsIn(operands[0]) / 256), bits,
              operands);
}

void accumulate(Emitter& emitter, mlir::Value& sum, mlir::Value term) {
  sum = sum ? arith::AddIOp::create(emitter.builder, sum, term) : term;
}

} // namespace

IntegerDot::IntegerDot(const Target& target, int bits) : bits_(bits) {
  const auto has = [&](const char* feature) {
    return llvm::is_contained(target.features, feature);
  };
  if (target.pointerBits == 32)
    kind_ = Kind::scalars;
  else if (has("neon"))
    kind_ = has("dotprod") ? Kind::sdot : Kind::sadalp;
  else if (has(target.vectorBytes == 64 ? "avx512vnni" : "avxvnni"))
    kind_ = Kind::vnni;
  else if (has("ssse3") && bits < 8)
    kind_ = Kind::bytePairs;
}

int IntegerDot::parts() const { return kind_ == Kind::halfPairs || kind_ == Kind::sadalp ? 2 : 1; }

Values IntegerDot::weights(Emitter& emitter, mlir::Value bytes) const {
  if (bias() == 0) return inputs(emitter, bytes);
  return {arith::XOrIOp::create(emitter.builder, bytes, filled(emitter, bytes, 0x80808080))};
}

// The even bytes and the odd ones, which stay in their lanes.
Values IntegerDot::inputs(Emitter& emitter, mlir::Value bytes) const {
  if (parts() == 1) return {bytes};
  const mlir::Value halves = as(emitter, bytes, 16), eight = filled(emitter, halves, 8);
  const auto upper = [&](mlir::Value both) {
    return as(emitter, arith::ShRSIOp::create(emitter.builder, both, eight), 32);
  };
  return {upper(arith::ShLIOp::create(emitter.builder, halves, eight)), upper(halves)};
}

void IntegerDot::add(Emitter& emitter, Sum& sum, mlir::Value weight, mlir::Value input) const {
  const unsigned width = 8 * parts();
  const mlir::Value start = sum.words ? sum.words : filled(emitter, input, 0);
  const mlir::Value a = as(emitter, weight, width), b = as(emitter, input, width);
  switch (kind_) {
  case Kind::scalars:
    sum.words = emitter.scalar.byteDot(emitter.builder, weight, input, start);
    break;
  case Kind::vnni: sum.words = call(emitter, vpdpbusd, 32, {start, a, b}); break;
  case Kind::sdot: sum.words = call(emitter, "llvm.aarch64.neon.sdot", 32, {start, a, b}); break;
  case Kind::halfPairs: accumulate(emitter, sum.words, call(emitter, pmaddwd, 32, {a, b})); break;
  case Kind::sadalp:
    accumulate(emitter, sum.words,
               call(emitter, "llvm.aarch64.neon.saddlp", 32,
                    {arith::MulIOp::create(emitter.builder, a, b)}));
    break;
  case Kind::bytePairs:
    accumulate(emitter, sum.halves, call(emitter, pmaddubsw, 16, {a, b}));
    // A term is two products, each below 2^(bits + 7).
    if (++sum.pending == 1 << (7 - bits_)) total(emitter, sum);
    break;
  }
}

mlir::Value IntegerDot::total(Emitter& emitter, Sum& sum) const {
  if (sum.halves)
    accumulate(emitter, sum.words,
               call(emitter, pmaddwd, 32, {sum.halves, filled(emitter, sum.halves, 1)}));
  sum = {.words = sum.words};
  return sum.words;
}

} // namespace top::codegen::cpu
