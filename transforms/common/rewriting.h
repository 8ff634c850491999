// What every transformation does to blocks and functions.
#pragma once

#include <top/ir/builder.h>
#include <top/ir/diagnostics.h>
#include <top/ir/sizes.h>

#include <llvm/ADT/DenseSet.h>

namespace top::transforms {

using ir::Axes;
using ir::AxesRef;
using ir::Builder;
using ir::has;
using ir::ShapeRef;
using ir::typeOf;
using ir::Val;
using ir::Values;
using llvm::ArrayRef;
using llvm::cast;
using llvm::dyn_cast;
using llvm::function_ref;
using llvm::isa;
using llvm::SmallVector;
using mlir::Block;
using mlir::Operation;
using mlir::Type;
using mlir::TypeRange;
using mlir::Value;
using mlir::ValueRange;
using mlir::func::CallOp;
using mlir::func::FuncOp;

namespace trait = ir::trait;

using ValueSet = llvm::DenseSet<Value>;
using Positions = SmallVector<unsigned>;

/// The positions of the values that are in `set`, or of those that are not.
Positions positionsIn(const ValueSet& set, ValueRange values, bool member = true);
Values pick(ValueRange values, ArrayRef<unsigned> positions);
Values join(std::initializer_list<ValueRange> ranges);
SmallVector<Type> typesOf(ValueRange values);
/// Removes the first `count` values from `values`, and returns them.
ValueRange takeFront(ValueRange& values, size_t count);
void replaceAll(ValueRange old, ValueRange replacements);

inline ValueRange yieldedBy(Block& block) { return block.getTerminator()->getOperands(); }
inline bool isStack(Value value) { return isa<ir::StackType>(value.getType()); }
inline bool isControlFlow(Operation* op) { return has<trait::ControlFlow>(op); }
/// Other ops depend on these through their sizes, not through values.
inline bool isSizeOp(Operation* op) { return isa<ir::DefineSizeOp, ir::RequireOp>(op); }
/// True of an array that has no elements whatever the symbols are.
bool isEmpty(Type type);
/// The values from outside that an op's regions use, each once.
Values capturesOf(Operation* op);
/// An op's operands, then its captures.
Values inputsOf(Operation* op);

/// Marks a location as that of a derivative of the op that is there.
mlir::Location derivativeOf(mlir::Location location);
bool isDerivative(mlir::Location location);

/// Moves an op to the builder's insertion point.
void moveHere(Builder& b, Operation* op);
/// `Builder::inlineBlock`, but it moves the ops and leaves only the terminator.
Values spliceBlock(Builder& b, Block& block, ValueRange arguments);

// Unlike `Builder`'s, these always make an op, and their bodies may move ops that are in use.
ValueRange buildScan(Builder& b, ValueRange inits, ValueRange xs, Dim length, bool reverse,
                     Builder::Body body);
ValueRange buildWhile(Builder& b, ValueRange inits, Builder::Body test, Builder::Body body);
/// A `cond` on `index` with the attributes of `like`, and a branch made from each of its own.
ValueRange buildCond(Builder& b, ir::CondOp like, Value index, function_ref<Values(Block&)> branch);

/// While a transformation runs, a checkpointed call is a `cond` of one branch with an attribute, so
/// that only `linearize` has to know of it.
ValueRange buildCheckpoint(Builder& b, function_ref<Values()> body);
bool isCheckpoint(Operation* op);

/// Gives a function the body that `build` makes from the arguments, and the type of that body.
/// The old body lasts until then. Arguments and results keep their attributes by position.
void rebuild(FuncOp function, TypeRange argumentTypes,
             function_ref<Values(Builder&, ValueRange)> build);
/// Leaves a function only these results.
void keepResults(FuncOp function, ArrayRef<unsigned> positions);

} // namespace top::transforms
