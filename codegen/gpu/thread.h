#pragma once

#include "emit/body.h"
#include "gpu/effort.h"
#include "gpu/schedule.h"

namespace top::codegen::gpu {

/// Some of a nest's loops, outermost first.
using Loops = llvm::SmallVector<unsigned, 4>;
/// The values of all of a nest's loop variables, in each of a few neighbouring iterations.
using Points = llvm::SmallVector<Index, 4>;
/// Nodes that need not be computed, with their values at each of some points.
using Given = llvm::SmallDenseMap<const Node*, Values, 2>;

/// Threads that work on one result together. A workgroup holds a whole number of teams.
struct Team {
  int64_t size = 1; ///< A power of two.
  /// Whether neighbouring threads are in one team, rather than in neighbouring teams.
  bool adjacent = true;
};

/// Writes a device function, as one thread sees it.
class Thread final : public Emitter {
public:
  using Addresses = llvm::function_ref<Word(mlir::Value array)>;

  Thread(DeviceUnit& unit, mlir::Location location, int64_t threads, unsigned indexBits,
         Addresses addresses);
  /// Runs `body` in the first `blocks` workgroups, and ends the function.
  void emit(Dim blocks, llvm::function_ref<void(Thread&)> body);
  /// Removes the function and its shared memory from the module.
  void discard();
  using Emitter::function;
  using Emitter::mostTrips;
  [[nodiscard]] Effort effort() const { return effortOf(function(), mostTrips); }

  const GpuTarget& target;
  const int64_t threads;
  Dim id;    ///< Within the workgroup.
  Dim block; ///< The workgroup's number.
  llvm::SmallVector<Word, 8> words;
  int64_t sharedBytes = 0;

  /// The word as a symbol that runs from 0 to `high`.
  Dim read(const Word& word, Dim high);

  // Control flow. A null condition is true.

  mlir::Value below(Dim value, Dim limit) { return isNonNegative(limit - 1 - value); }
  mlir::Value both(mlir::Value a, mlir::Value b);
  /// What `body` gives if the condition holds, and else `otherwise`.
  Values choose(mlir::Value condition, mlir::ValueRange otherwise,
                llvm::function_ref<Values()> body);
  /// `value`, which is known to lie below `limit`, as one symbol.
  Dim bounded(Dim value, Dim limit);
  /// Runs `body` on `value` if that lies below `limit`.
  void within(Dim value, Dim limit, llvm::function_ref<void(Dim)> body);

  // Memory. Offsets count elements.

  /// In global memory, unless `place` has said otherwise.
  Layout layoutOf(mlir::Value array);
  void place(mlir::Value array, Layout layout) { layouts_[array] = std::move(layout); }
  mlir::Value shared(DType dtype, int64_t count);
  /// Memory of this thread's own, which becomes registers if its indices are constants.
  mlir::Value own(DType dtype, int64_t count);
  mlir::Value address(mlir::Value base, Dim offset, DType dtype);
  mlir::Value load(mlir::Value base, Dim offset, DType dtype, mlir::Value guard = {}) override;
  void store(mlir::Value address, DType dtype, mlir::Value value, mlir::Value guard = {});
  /// Neighbouring elements, in as few instructions as their alignment allows. The memory at `base`
  /// holds `size` elements, which the default leaves unsaid for shared memory.
  Values loadVector(mlir::Value base, Dim offset, DType dtype, int64_t count, Dim size = 0);
  void storeVector(mlir::Value base, Dim offset, DType dtype, mlir::ValueRange values,
                   Dim size = 0);

  // Nests.

  using Visit = llvm::function_ref<void(Body&, size_t point)>;
  /// Calls `each` with the loops at each point in turn. Whatever `roots` load from neighbouring
  /// elements is loaded as a vector, and what is the same at all points is computed once.
  void visit(const Points& points, llvm::ArrayRef<const Node*> roots, const Forwarded& forwarded,
             const Given& given, Visit each);
  /// The root's value at each point.
  Values valuesAt(const Points& points, const Node* root);
  /// Runs the nest's stores at the points. `also` is called at each before anything is stored.
  void run(const Nest& nest, const Points& points, const Given& given = Given(), Visit also = {});
  /// Stores a value for each point at the output's index, which must not depend on data.
  void write(const Output& output, const Points& points, mlir::ValueRange values);

  // Scalars.

  mlir::Value zero(DType dtype);
  mlir::Value identity(ir::Combiner combiner, DType dtype);
  mlir::Value combine(ir::Combiner combiner, DType dtype, mlir::Value a, mlir::Value b);
  /// `a * b + total`, which the device may round once or twice.
  mlir::Value addProduct(DType dtype, mlir::Value a, mlir::Value b, mlir::Value total);
  mlir::Value select(mlir::Value condition, mlir::Value ifTrue, mlir::Value ifFalse);
  mlir::Value bitcast(mlir::Value value, mlir::Type type);
  mlir::Value vectorOf(mlir::ValueRange elements);
  /// A scalar is its own element.
  Values elementsOf(mlir::Value vector);
  /// The `i32` of four bytes, the lowest first.
  mlir::Value wordOf(mlir::ValueRange bytes);

  // Between threads. Every thread of the workgroup must reach these.

  void barrier();
  Dim memberOf(Team team) const { return team.adjacent ? id % team.size : id / slots(team); }
  /// Which of the workgroup's teams the thread is in.
  Dim slotOf(Team team) const { return team.adjacent ? id / team.size : id % slots(team); }
  [[nodiscard]] int64_t slots(Team team) const { return threads / team.size; }
  /// Gives every member the combination of all their values.
  mlir::Value reduce(Team team, ir::Combiner combiner, DType dtype, mlir::Value value);
  /// The combination of `start` and the values of the members before this one, and of `start` and
  /// all the values. The team is adjacent.
  std::pair<mlir::Value, mlir::Value> scan(Team team, ir::Combiner combiner, DType dtype,
                                           mlir::Value start, mlir::Value value);

protected:
  mlir::Value unboundSize(Dim symbol) override;

private:
  mlir::Value argumentFor(const Word& word);
  [[nodiscard]] int64_t vectorLength(Dim offset, DType dtype, int64_t count, Dim size) const;
  /// The element's offset at the first point, if at the others it is the next ones.
  std::optional<Dim> vectorAt(mlir::Value array, llvm::ArrayRef<Dim> index, const Points& points);
  enum class Partner : uint8_t { flipped, earlier };
  mlir::Value exchange(mlir::Value value, Partner partner, int64_t distance);
  /// Shared memory with an element for each thread. It is free again after a barrier.
  mlir::Value mailboxes(DType dtype);

  Addresses addresses_;
  Layouts layouts_;
  llvm::SmallVector<mlir::LLVM::GlobalOp> globals_;
  llvm::SmallDenseMap<mlir::Type, mlir::Value> mailboxes_;
};

/// The most shared memory that `Thread::reduce` takes for values of one dtype.
inline int64_t mailboxBytes(int64_t threads, DType dtype) {
  return threads * static_cast<int64_t>(itemsize(dtype));
}

/// Null for a target that has no such instruction.
ScalarLowering::ByteDot byteDotOf(const GpuTarget& target);

/// Sets `loops` in `width` points, to vector number `vector` of their iterations in row-major
/// order. The width divides the number of those iterations. With a width of 1, it sets them in
/// every point.
void setLoops(Points& points, const Nest& nest, LoopList loops, Dim vector, int64_t width = 1);
inline Points pointsOf(const Nest& nest, int64_t count = 1) {
  return Points(count, Index(nest.extents.size()));
}
inline Dim iterations(const Nest& nest, LoopList loops) {
  return product(pick(nest.extents, loops));
}
/// The nest's loops that are in the set.
Loops loopsIn(const Nest& nest, LoopSet set);

} // namespace top::codegen::gpu
