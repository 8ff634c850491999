#include "interpreter/pointwise.h"

#include "interpreter/arithmetic.h"

#include <top/ir/constants.h>
#include <top/ir/diagnostics.h>

#include <bit>
#include <cstring>

namespace top::ir::interpreter {
namespace {

/// How many elements are widened at a time.
constexpr int64_t chunk = 512;

/// Rounds the bits of a float to a narrower format that has no subnormals.
uint64_t reducePrecision(DType dtype, uint64_t bits, uint64_t exponentBits, uint64_t mantissaBits) {
  // As in XLA, a minifloat is rounded as the `f16` that it equals, or failing that the `f32`.
  if (dtypes::is_minifloat(dtype)) {
    const dtypes::Info& own = dtypes::info(dtype);
    if (std::cmp_less_equal(own.exponent_bits, exponentBits) &&
        std::cmp_less_equal(own.fraction_bits, mantissaBits))
      return bits;
    const float value = dtypes::decode(dtype, bits);
    if (holds(f16, dtype)) {
      bits = reducePrecision(f16, dtypes::encode(f16, value), exponentBits, mantissaBits);
      return dtypes::encode(dtype, dtypes::decode(f16, bits));
    }
    bits = reducePrecision(f32, std::bit_cast<uint32_t>(value), exponentBits, mantissaBits);
    return dtypes::encode(dtype, std::bit_cast<float>(static_cast<uint32_t>(bits)));
  }
  const uint64_t width = dtypes::bits(dtype);
  const uint64_t ownMantissa = llvm::APFloat::semanticsPrecision(semanticsOf(dtype)) - 1;
  const uint64_t ownExponent = width - 1 - ownMantissa;
  const uint64_t infinity = llvm::maxUIntN(ownExponent) << ownMantissa;
  uint64_t magnitude = bits & llvm::maxUIntN(width - 1);
  const uint64_t sign = bits ^ magnitude;
  if (magnitude > infinity) return bits;

  if (mantissaBits < ownMantissa) {
    const uint64_t unit = uint64_t{1} << (ownMantissa - mantissaBits);
    magnitude += (unit / 2) - 1 + (magnitude / unit % 2);
    magnitude -= magnitude % unit;
  }
  if (exponentBits < ownExponent) {
    const auto bias = [](uint64_t count) { return (uint64_t{1} << (count - 1)) - 1; };
    const uint64_t exponent = magnitude >> ownMantissa;
    if (exponent > bias(ownExponent) + bias(exponentBits)) magnitude = infinity;
    if (exponent <= bias(ownExponent) - bias(exponentBits)) magnitude = 0;
  }
  return sign | magnitude;
}

/// Copies the bits of elements in order, the lowest first, into `count` elements of another width.
void repack(DType from, const std::byte* input, DType to, std::byte* output, int64_t count) {
  const int64_t read = std::min(dtypes::bits(from), 8), written = std::min(dtypes::bits(to), 8);
  std::fill_n(output, count * itemsize(to), std::byte{0});
  for (int64_t bit = 0; bit < count * dtypes::bits(to); ++bit)
    output[bit / written] |= (input[bit / read] >> (bit % read) & std::byte{1}) << (bit % written);
}

} // namespace

std::optional<Pointwise> Pointwise::of(mlir::Operation* op) {
  Pointwise result;
  if (auto elementwise = llvm::dyn_cast<ElementwiseOp>(op)) {
    result.kind_ = elementwise.getKind();
    result.form_ = Form::arithmetic;
    if (result.kind_ == Elementwise::select) result.form_ = Form::select;
    if (result.kind_ == Elementwise::stop_gradient) result.form_ = Form::copy;
  } else if (llvm::isa<ConvertOp>(op)) {
    result.form_ = Form::convert;
  } else if (auto reduce = llvm::dyn_cast<ReducePrecisionOp>(op)) {
    result.form_ = Form::reducePrecision;
    result.exponentBits_ = reduce.getExponentBits();
    result.mantissaBits_ = reduce.getMantissaBits();
  } else if (!llvm::isa<BitcastOp>(op)) {
    return std::nullopt;
  }
  result.arity_ = op->getNumOperands();
  result.from_ = typeOf(op->getOperand(0)).getDtype();
  result.to_ = typeOf(op->getResult(0)).getDtype();
  if (is_quantized(result.from_) || is_quantized(result.to_)) return std::nullopt;
  return result;
}

template <class Number>
void Pointwise::calculate(const Inputs& inputs, std::byte* output, int64_t count) const {
  const int64_t room = std::min(count, chunk);
  llvm::SmallVector<Number, 3> storage(arity_ * room);
  Number* a = storage.data();
  const Number* b = arity_ > 1 ? a + room : a;
  for (int64_t done = 0; done < count; done += room) {
    const int64_t n = std::min(room, count - done);
    for (unsigned k = 0; k < arity_; ++k)
      load(from_, inputs[k] + (done * itemsize(from_)), a + (k * room), n);
    if (kind_ == Elementwise::clamp) {
      for (int64_t i = 0; i < n; ++i)
        a[i] = compute(Elementwise::min, from_, compute(Elementwise::max, from_, b[i], a[i]),
                       b[room + i]);
    } else if (kind_ == Elementwise::fma) {
      if constexpr (std::same_as<Number, Real>)
        for (int64_t i = 0; i < n; ++i) a[i] = fusedMultiplyAdd(from_, a[i], b[i], b[room + i]);
    } else if (kind_ == Elementwise::complex) {
      if constexpr (std::same_as<Number, Complex>)
        for (int64_t i = 0; i < n; ++i) a[i].imag(b[i].real());
    } else if (form_ == Form::arithmetic) {
      for (int64_t i = 0; i < n; ++i) a[i] = compute(kind_, from_, a[i], b[i]);
    }
    // Arithmetic on minifloats is that of `f32`. That shows where it underflows to a zero, which
    // `f8e8m0fnu` takes for NaN.
    if constexpr (std::same_as<Number, Real>)
      if (form_ == Form::arithmetic && !dtypes::has_zero(to_))
        for (int64_t i = 0; i < n; ++i)
          if (static_cast<float>(a[i]) == 0) a[i] = 0;
    store(to_, a, output + (done * itemsize(to_)), n);
  }
}

void Pointwise::run(const Inputs& inputs, std::byte* output, int64_t count) const {
  const size_t width = itemsize(to_);
  const size_t end = count * width;
  if (count == 0) return;
  if (form_ == Form::copy && std::min(dtypes::bits(from_), dtypes::bits(to_)) < 8) {
    repack(from_, inputs[0], to_, output, count);
  } else if (form_ == Form::copy) {
    std::memcpy(output, inputs[0], end);
  } else if (form_ == Form::select) {
    for (size_t i = 0, at = 0; at < end; ++i, at += width)
      std::memcpy(output + at, inputs[inputs[0][i] != std::byte{0} ? 1 : 2] + at, width);
  } else if (form_ == Form::reducePrecision) {
    for (size_t at = 0; at < end; at += width) {
      uint64_t bits = 0;
      std::memcpy(&bits, inputs[0] + at, width);
      bits = reducePrecision(to_, bits, exponentBits_, mantissaBits_);
      std::memcpy(output + at, &bits, width);
    }
  } else {
    // The wider kind of number holds the other.
    withNumber(is_complex(from_) || !is_inexact(to_) ? from_ : to_,
               [&]<class Number>(Number) { calculate<Number>(inputs, output, count); });
  }
}

Buffer Pointwise::run(std::span<const Buffer> operands, const Spec& result) const {
  Inputs inputs{};
  for (unsigned k = 0; k < arity_; ++k) inputs[k] = operands[k].data();
  Buffer output = Buffer::allocate(result);
  run(inputs, output.data(), output.size());
  return output;
}

ScalarBody::ScalarBody(mlir::Region& body, const Bindings& bindings) {
  Registers arguments;
  for (unsigned i = 0; i < body.getNumArguments(); ++i) arguments.push_back(newRegister());
  results_ = append(body.front(), arguments, bindings);
}

size_t ScalarBody::newRegister(const Buffer& initial) {
  Register& added = registers_.emplace_back();
  if (initial) std::memcpy(added.bytes.data(), initial.data(), initial.byte_size());
  return registers_.size() - 1;
}

ScalarBody::Registers ScalarBody::append(mlir::Block& block, const Registers& arguments,
                                         const Bindings& bindings) {
  llvm::DenseMap<mlir::Value, size_t> places;
  for (auto [argument, place] : llvm::zip(block.getArguments(), arguments))
    places[argument] = place;
  const auto operandsOf = [&](mlir::Operation& op) {
    Registers operands;
    for (mlir::Value operand : op.getOperands()) {
      auto constant = operand.getDefiningOp<ConstantOp>();
      operands.push_back(constant ? newRegister(toBuffer(constant.getValue()))
                                  : places.lookup(operand));
    }
    return operands;
  };

  for (mlir::Operation& op : block.without_terminator()) {
    if (const std::optional<Pointwise> pointwise = Pointwise::of(&op)) {
      Step step{.op = *pointwise, .output = newRegister()};
      llvm::copy(operandsOf(op), step.inputs.begin());
      steps_.push_back(step);
      places[op.getResult(0)] = step.output;
    } else if (auto size = llvm::dyn_cast<SizeOp>(op)) {
      const int64_t value = bindings.evaluate(size.getValue());
      places[size] = newRegister(Buffer::copy_of(spec(i64), &value));
    } else if (auto call = llvm::dyn_cast<mlir::func::CallOp>(op)) {
      const Registers results = append(bodyOfCallee(call), operandsOf(op), bindings);
      for (auto [result, place] : llvm::zip(op.getResults(), results)) places[result] = place;
    } else if (!llvm::isa<ConstantOp>(op)) {
      fail(op.getLoc(), ErrorKind::unsupported, "{} cannot run in a scalar body",
           op.getName().getStringRef().str());
    }
  }
  return operandsOf(block.back());
}

void ScalarBody::setArgument(size_t index, const Buffer& array, int64_t position) {
  const size_t width = itemsize(array.dtype());
  std::memcpy(registers_[index].bytes.data(), array.data() + (position * width), width);
}

void ScalarBody::run() {
  const auto at = [&](size_t place) { return registers_[place].bytes.data(); };
  for (const Step& step : steps_)
    step.op.run({at(step.inputs[0]), at(step.inputs[1]), at(step.inputs[2])}, at(step.output), 1);
}

void ScalarBody::getResult(size_t index, const Buffer& array, int64_t position) const {
  const size_t width = itemsize(array.dtype());
  std::memcpy(array.data() + (position * width), registers_[results_[index]].bytes.data(), width);
}

bool ScalarBody::isResultTrue() const { return registers_[results_[0]].bytes[0] != std::byte{0}; }

mlir::Block& bodyOfCallee(mlir::func::CallOp call) {
  auto callee =
      mlir::SymbolTable::lookupNearestSymbolFrom<mlir::func::FuncOp>(call, call.getCalleeAttr());
  if (!callee || callee.isExternal())
    fail(call.getLoc(), ErrorKind::invalid_program, "@{} has no body", call.getCallee().str());
  return callee.front();
}

} // namespace top::ir::interpreter
