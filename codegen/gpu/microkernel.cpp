#include "gpu/microkernel.h"

#include <charconv>

namespace top::codegen::gpu {
namespace {

namespace LLVM = mlir::LLVM;

/// Threads form a grid, and each sums the outer products of a few rows and a few columns. They take
/// those in vectors that alternate with the other threads', so a subgroup reads all banks evenly.
class OuterProducts final : public Microkernel {
public:
  static constexpr int64_t threadsAcross = 16;

  OuterProducts(int64_t threads, DType dtype, bool packsBytes, int64_t ownRows, int64_t ownColumns,
                int64_t length)
      : threadsDown_(threads / threadsAcross), ownRows_(ownRows), ownColumns_(ownColumns),
        rowVector_(std::min(ownRows, widestVector)) {
    rows = threadsDown_ * ownRows;
    columns = threadsAcross * ownColumns;
    k = length;
    vectorLength = std::min(ownColumns, widestVector);
    vectors = ownRows * ownColumns / vectorLength;
    staged = packsBytes ? u32 : dtype;
    packing = packsBytes ? 4 : 1;
    // Shared memory delivers a quarter of what the multipliers can take.
    cost = estimate(std::max(ownRows * ownColumns, 3 * (ownRows + ownColumns)) + ownRows +
                    ownColumns) /
           estimate(packing);
  }

  // The padding keeps vectors aligned, and shifts each line to other banks.
  [[nodiscard]] Dim cell(int64_t size, Dim outer, Dim inK) const override {
    return inK * (size + widestVector) + outer;
  }

  Values multiply(Thread& thread, mlir::Value lhs, mlir::Value rhs, Values sums) const override {
    // Compilers load all of an unrolled body's operands first, which takes registers.
    const int64_t unrolled = ownRows_ + ownColumns_ > 8 ? 2 : 4;
    return thread.loop(k / unrolled, sums, [&](Dim step, mlir::ValueRange carried) {
      Values next(carried);
      for (int64_t offset = 0; offset < unrolled; ++offset) {
        const Dim inK = step * unrolled + offset;
        Values left, right;
        for (int64_t row = 0; row < ownRows_; row += rowVector_)
          left.append(
              thread.loadVector(lhs, cell(rows, rowOf(thread, row), inK), staged, rowVector_));
        for (int64_t vector = 0; vector < ownColumns_ / vectorLength; ++vector)
          right.append(thread.loadVector(rhs, cell(columns, columnOf(thread, vector), inK), staged,
                                         vectorLength));
        mlir::Value* sum = next.begin();
        for (const mlir::Value a : left)
          for (const mlir::Value b : right) {
            *sum = packing > 1 ? thread.scalar.byteDot(thread.builder, a, b, *sum)
                               : thread.addProduct(staged, a, b, *sum);
            ++sum;
          }
      }
      return next;
    });
  }

  [[nodiscard]] std::pair<Dim, Dim> placeOf(const Thread& thread, Dim vector) const override {
    const int64_t inRow = ownColumns_ / vectorLength;
    return {rowOf(thread, vector / inRow), columnOf(thread, vector % inRow)};
  }

private:
  static constexpr int64_t widestVector = 4;

  [[nodiscard]] Dim rowOf(const Thread& thread, Dim own) const {
    return (own / rowVector_ * threadsDown_ + thread.id / threadsAcross) * rowVector_ +
           own % rowVector_;
  }
  [[nodiscard]] Dim columnOf(const Thread& thread, Dim vector) const {
    return (vector * threadsAcross + thread.id % threadsAcross) * vectorLength;
  }

  int64_t threadsDown_, ownRows_, ownColumns_, rowVector_;
};

/// Each subgroup sums fragments of 16 by 16 with matrix instructions.
///
/// The vendors fix which row, column and position along K each lane supplies and receives. But K
/// may be summed in any order, and a lane may supply another column than the one that it is asked
/// for. So each lane loads a vector of K at once, and ends with vectors of four columns.
class Fragments : public Microkernel {
public:
  static constexpr int64_t side = 16;

  Fragments(int64_t subgroupSize, int64_t threads, DType narrow, int64_t down, int64_t across)
      : lanes_(subgroupSize), down_(down), across_(across) {
    rows = subgroupsDown * down * side;
    columns = threads / lanes_ / subgroupsDown * across * side;
    k = 2 * side;
    vectorLength = 4;
    vectors = down * across * vectorsPerFragment();
    kIsFastest = true;
    staged = narrow;
    cost = estimate(down * across + 2 * (down + across)) / 2;
  }

  [[nodiscard]] Dim cell(int64_t, Dim outer, Dim inK) const override { return outer * k + inK; }

  Values multiply(Thread& thread, mlir::Value lhs, mlir::Value rhs, Values sums) const override {
    const Dim lane = thread.id % lanes_;
    const auto load = [&](mlir::Value tile, Dim first, bool isLeft) {
      llvm::SmallVector<Values, 2> lines;
      for (const Line& line : linesOf(lane, isLeft))
        lines.push_back(
            thread.loadVector(tile, cell(0, first + line.outer, line.inK), staged, line.length));
      return lines;
    };
    llvm::SmallVector<llvm::SmallVector<Values, 2>, 4> right;
    for (int64_t column = 0; column < across_; ++column)
      right.push_back(load(rhs, cornerOf(thread, column).second, false));
    llvm::MutableArrayRef<mlir::Value> rest = sums;
    for (int64_t row = 0; row < down_; ++row) {
      const auto left = load(lhs, cornerOf(thread, row * across_).first, true);
      for (const auto& lines : right) {
        const size_t count = vectorsPerFragment() * vectorLength;
        for (const int64_t half : {0, 1})
          addFragment(thread, halves(left, half), halves(lines, half), rest.take_front(count));
        rest = rest.drop_front(count);
      }
    }
    return sums;
  }

  [[nodiscard]] std::pair<Dim, Dim> placeOf(const Thread& thread, Dim vector) const override {
    const auto [top, left] = cornerOf(thread, vector / vectorsPerFragment());
    const auto [row, column] = placeInFragment(thread.id % lanes_, vector % vectorsPerFragment());
    return {top + row, left + column};
  }

protected:
  /// Consecutive elements along K of one row or column, which serves two instructions.
  struct Line {
    Dim outer, inK;
    int64_t length;
  };
  using Operand = llvm::ArrayRef<mlir::ValueRange>;

  [[nodiscard]] virtual llvm::SmallVector<Line, 2> linesOf(Dim lane, bool isLeft) const = 0;
  virtual void addFragment(Thread& thread, Operand left, Operand right,
                           llvm::MutableArrayRef<mlir::Value> sums) const = 0;
  [[nodiscard]] virtual std::pair<Dim, Dim> placeInFragment(Dim lane, Dim vector) const = 0;

  /// The bits of halves as the vector that an intrinsic takes: of `f16`, or of integers for `bf16`.
  mlir::Value packed(Thread& thread, mlir::ValueRange bits) const {
    const mlir::Value whole = thread.vectorOf(bits);
    if (staged == bf16) return whole;
    return LLVM::BitcastOp::create(
        thread.builder, mlir::VectorType::get(std::ssize(bits), thread.builder.getF16Type()),
        whole);
  }

  static mlir::Value call(Thread& thread, llvm::StringRef name, mlir::Type result,
                          mlir::ValueRange operands) {
    return LLVM::CallIntrinsicOp::create(thread.builder, result, thread.builder.getStringAttr(name),
                                         operands)
        .getResult(0);
  }

  /// AMD's instructions leave a lane several rows of one column, so these compute the transpose.
  void addTransposed(Thread& thread, llvm::StringRef name, Operand left, Operand right,
                     llvm::MutableArrayRef<mlir::Value> sums, size_t modifiers) const {
    Values operands{packed(thread, right[0]), packed(thread, left[0]), thread.vectorOf(sums)};
    operands.append(modifiers, thread.integer(0, 32));
    const mlir::Value result = call(thread, name, operands[2].getType(), operands);
    llvm::copy(thread.elementsOf(result), sums.begin());
  }

private:
  static constexpr int64_t subgroupsDown = 2;

  [[nodiscard]] int64_t vectorsPerFragment() const { return side * side / lanes_ / 4; }

  [[nodiscard]] std::pair<Dim, Dim> cornerOf(const Thread& thread, Dim fragment) const {
    const Dim subgroup = thread.id / lanes_;
    return {(subgroup % subgroupsDown * down_ + fragment / across_) * side,
            (subgroup / subgroupsDown * across_ + fragment % across_) * side};
  }

  static llvm::SmallVector<mlir::ValueRange, 2> halves(llvm::ArrayRef<Values> lines, int64_t half) {
    return llvm::map_to_vector<2>(lines, [&](const Values& line) {
      return mlir::ValueRange(line).slice(half * line.size() / 2, line.size() / 2);
    });
  }

  int64_t lanes_, down_, across_;
};

/// PTX's `mma.m16n8k16`, twice. Lane 4g + t supplies a quarter of K of rows g and g + 8 and
/// of column g, and receives columns 2t and 2t + 1 of those rows.
class NvidiaFragments final : public Fragments {
public:
  using Fragments::Fragments;

protected:
  [[nodiscard]] llvm::SmallVector<Line, 2> linesOf(Dim lane, bool isLeft) const override {
    const Dim group = lane / 4, inK = lane % 4 * 8;
    const Dim first = isLeft ? group : group / 2 * 4 + group % 2;
    return {{first, inK, 8}, {first + (isLeft ? 8 : 2), inK, 8}};
  }

  void addFragment(Thread& thread, Operand left, Operand right,
                   llvm::MutableArrayRef<mlir::Value> sums) const override {
    mlir::ImplicitLocOpBuilder& builder = thread.builder;
    const auto pair = [&](mlir::ValueRange line, size_t number) -> mlir::Value {
      const mlir::Value both = packed(thread, line.slice(2 * number, 2));
      return staged == f16 ? both : LLVM::BitcastOp::create(builder, builder.getI32Type(), both);
    };
    const auto type = LLVM::LLVMStructType::getLiteral(
        builder.getContext(), llvm::SmallVector<mlir::Type>(4, builder.getF32Type()));
    const char* name = staged == f16 ? "llvm.nvvm.mma.m16n8k16.row.col.f32.f32"
                                     : "llvm.nvvm.mma.m16n8k16.row.col.bf16";
    for (const size_t half : {0U, 1U}) {
      const std::array places{2 * half, 2 * half + 1, 2 * half + 4, 2 * half + 5};
      Values operands{pair(left[0], 0), pair(left[1], 0),     pair(left[0], 1),
                      pair(left[1], 1), pair(right[half], 0), pair(right[half], 1)};
      for (const size_t place : places) operands.push_back(sums[place]);
      const mlir::Value result = call(thread, name, type, operands);
      for (auto [number, place] : llvm::enumerate(places))
        sums[place] = LLVM::ExtractValueOp::create(
            builder, result, llvm::ArrayRef<int64_t>{static_cast<int64_t>(number)});
    }
  }

  [[nodiscard]] std::pair<Dim, Dim> placeInFragment(Dim lane, Dim vector) const override {
    return {lane / 4 + 8 * vector, lane % 4 * 4};
  }
};

/// CDNA's `v_mfma_f32_16x16x16`. Lane 16q + i supplies a quarter of K of row i and column
/// i, and receives rows 4q to 4q + 3 of column i.
class CdnaFragments final : public Fragments {
public:
  using Fragments::Fragments;

protected:
  [[nodiscard]] llvm::SmallVector<Line, 2> linesOf(Dim lane, bool) const override {
    return {{lane % side, lane / side * 8, 8}};
  }

  void addFragment(Thread& thread, Operand left, Operand right,
                   llvm::MutableArrayRef<mlir::Value> sums) const override {
    addTransposed(thread,
                  staged == f16 ? "llvm.amdgcn.mfma.f32.16x16x16f16"
                                : "llvm.amdgcn.mfma.f32.16x16x16bf16.1k",
                  left, right, sums, 3);
  }

  [[nodiscard]] std::pair<Dim, Dim> placeInFragment(Dim lane, Dim) const override {
    return {lane % side, lane / side * 4};
  }
};

/// RDNA 3's `v_wmma_f32_16x16x16`. Lane 16h + i supplies all of row i and column i, and receives
/// rows h, h + 2 and so on of column i.
class RdnaFragments final : public Fragments {
public:
  using Fragments::Fragments;

protected:
  [[nodiscard]] llvm::SmallVector<Line, 2> linesOf(Dim lane, bool isLeft) const override {
    const Dim own = lane % side;
    return {{isLeft ? own : own % 2 * 8 + own / 2, 0, k}};
  }

  void addFragment(Thread& thread, Operand left, Operand right,
                   llvm::MutableArrayRef<mlir::Value> sums) const override {
    addTransposed(thread,
                  staged == f16 ? "llvm.amdgcn.wmma.f32.16x16x16.f16"
                                : "llvm.amdgcn.wmma.f32.16x16x16.bf16",
                  left, right, sums, 0);
  }

  [[nodiscard]] std::pair<Dim, Dim> placeInFragment(Dim lane, Dim vector) const override {
    return {lane % side, lane / side * 8 + 4 * vector};
  }
};

int computeCapability(std::string_view arch) {
  int number = 0;
  if (arch.starts_with("sm_")) std::from_chars(arch.data() + 3, arch.data() + arch.size(), number);
  return number;
}

using Microkernels = std::vector<std::unique_ptr<Microkernel>>;

/// `most` fragments across and down fit in a lane's registers.
template <class Kind>
Microkernels fragmentsOf(const GpuTarget& target, int64_t threads, DType narrow, int64_t mostDown,
                         int64_t mostAcross) {
  Microkernels candidates;
  for (int64_t down = 1; down <= mostDown; down *= 2)
    for (int64_t across = 1; across <= mostAcross; across *= 2)
      candidates.push_back(
          std::make_unique<Kind>(target.subgroup_size, threads, narrow, down, across));
  return candidates;
}

Microkernels matrixMicrokernels(const GpuTarget& target, int64_t threads, DType narrow) {
  const std::string_view arch = target.arch;
  if (threads < 2 * target.subgroup_size) return {};
  if (target.backend == Backend::cuda && computeCapability(arch) >= 80)
    return fragmentsOf<NvidiaFragments>(target, threads, narrow, 4, 2);
  if (target.backend != Backend::rocm) return {};
  if (target.subgroup_size == 64 &&
      (arch.starts_with("gfx90a") || arch.starts_with("gfx94") || arch.starts_with("gfx95")))
    return fragmentsOf<CdnaFragments>(target, threads, narrow, 4, 4);
  if (target.subgroup_size == 32 && arch.starts_with("gfx11"))
    return fragmentsOf<RdnaFragments>(target, threads, narrow, 4, 2);
  return {};
}

} // namespace

Microkernels microkernelsFor(const GpuTarget& target, int64_t threads, DType dtype, DType narrow) {
  const auto isTooLarge = [&](const std::unique_ptr<Microkernel>& micro) {
    return 2 * (micro->cells(micro->rows) + micro->cells(micro->columns)) *
               static_cast<int64_t>(itemsize(micro->staged)) >
           target.max_shared_bytes;
  };
  Microkernels candidates;
  if (dtype == f32 && is_half(narrow)) candidates = matrixMicrokernels(target, threads, narrow);
  std::erase_if(candidates, isTooLarge);
  if (!candidates.empty()) return candidates;

  // The sums take at most 64 registers, and the operands that are loaded ahead at most 16.
  const int64_t registers = itemsize(dtype) == 8 ? 2 : 1;
  for (const int64_t ownRows : {1, 2, 4, 8})
    for (const int64_t ownColumns : {1, 2, 4, 8})
      for (const int64_t length : {8, 16, 32, 64}) {
        std::unique_ptr<Microkernel> micro = std::make_unique<OuterProducts>(
            threads, dtype, narrow != dtype && narrow == i8, ownRows, ownColumns, length);
        if (registers * ownRows * ownColumns <= 64 &&
            registers * (micro->rows + micro->columns) * length <= 16 * threads &&
            !isTooLarge(micro))
          candidates.push_back(std::move(micro));
      }
  return candidates;
}

} // namespace top::codegen::gpu
