#include "common/rewriting.h"

#include <top/ir/custom.h>

#include <llvm/ADT/SetVector.h>

namespace top::transforms {
namespace {

constexpr llvm::StringLiteral derivativeName = "top.derivative";

/// Adds a block to a region, and returns what it yields.
ValueRange fill(Builder& b, mlir::Region& region, TypeRange argumentTypes, Builder::Body body) {
  const mlir::OpBuilder::InsertionGuard guard(b);
  const mlir::Location location = b.getLoc();
  Block* block = b.createBlock(&region, region.end(), argumentTypes,
                               SmallVector<mlir::Location>(argumentTypes.size(), location));
  try {
    const Values yielded = body(block->getArguments());
    b.setLoc(location);
    return ir::YieldOp::create(b, yielded).getValues();
  } catch (...) {
    // Unwinding destroys the region, but ops outside it may still use those that were moved in.
    block->dropAllDefinedValueUses();
    throw;
  }
}

/// Regions that are built before their op, since the op's result types follow from what they yield.
class Regions {
public:
  explicit Regions(size_t count) : regions_(count) {}
  Regions(const Regions&) = delete;
  Regions& operator=(const Regions&) = delete;
  ~Regions() {
    for (mlir::Region& region : regions_)
      for (Block& block : region) block.dropAllDefinedValueUses();
  }

  mlir::Region& operator[](size_t i) { return regions_[i]; }
  ValueRange giveTo(Operation* op) {
    for (auto [region, built] : llvm::zip_equal(op->getRegions(), regions_)) region.takeBody(built);
    return op->getResults();
  }

private:
  std::vector<mlir::Region> regions_;
};

ValueRange buildBranches(Builder& b, Value index, unsigned count, bool checkpoint,
                         function_ref<Values(unsigned)> branch) {
  Regions regions(count);
  ValueRange yielded;
  for (unsigned i = 0; i < count; ++i)
    yielded = fill(b, regions[i], {}, [&](ValueRange) { return branch(i); });
  auto op = ir::CondOp::create(b, typesOf(yielded), index, count);
  if (checkpoint) op->setAttr(ir::checkpointAttribute, b.getUnitAttr());
  return regions.giveTo(op);
}

} // namespace

Positions positionsIn(const ValueSet& set, ValueRange values, bool member) {
  Positions positions;
  for (auto [i, value] : llvm::enumerate(values))
    if (set.contains(value) == member) positions.push_back(static_cast<unsigned>(i));
  return positions;
}

Values pick(ValueRange values, ArrayRef<unsigned> positions) {
  return llvm::map_to_vector(positions, [&](unsigned i) { return values[i]; });
}

Values join(std::initializer_list<ValueRange> ranges) {
  Values joined;
  for (const ValueRange range : ranges) llvm::append_range(joined, range);
  return joined;
}

SmallVector<Type> typesOf(ValueRange values) { return llvm::to_vector(values.getTypes()); }

ValueRange takeFront(ValueRange& values, size_t count) {
  const ValueRange front = values.take_front(count);
  values = values.drop_front(count);
  return front;
}

void replaceAll(ValueRange old, ValueRange replacements) {
  for (auto [from, to] : llvm::zip_equal(old, replacements)) Value(from).replaceAllUsesWith(to);
}

bool isEmpty(Type type) {
  const auto array = dyn_cast<ir::ArrayType>(type);
  return array && llvm::is_contained(array.getShape(), Dim(0));
}

Values capturesOf(Operation* op) {
  if (op->getNumRegions() == 0) return {};
  llvm::DenseSet<Block*> inside;
  llvm::SetVector<Value> captures;
  op->walk<mlir::WalkOrder::PreOrder>([&](Operation* nested) {
    if (nested == op) return;
    inside.insert(nested->getBlock());
    for (Value operand : nested->getOperands())
      if (!inside.contains(operand.getParentBlock())) captures.insert(operand);
  });
  return {captures.begin(), captures.end()};
}

Values inputsOf(Operation* op) { return join({op->getOperands(), capturesOf(op)}); }

mlir::Location derivativeOf(mlir::Location location) {
  if (isDerivative(location)) return location;
  return mlir::NameLoc::get(mlir::StringAttr::get(location.getContext(), derivativeName), location);
}

bool isDerivative(mlir::Location location) {
  const auto named = dyn_cast<mlir::NameLoc>(location);
  return named && named.getName() == derivativeName;
}

void moveHere(Builder& b, Operation* op) {
  op->moveBefore(b.getInsertionBlock(), b.getInsertionPoint());
}

Values spliceBlock(Builder& b, Block& block, ValueRange arguments) {
  replaceAll(block.getArguments(), arguments);
  b.getInsertionBlock()->getOperations().splice(b.getInsertionPoint(), block.getOperations(),
                                                block.begin(), std::prev(block.end()));
  return yieldedBy(block);
}

ValueRange buildScan(Builder& b, ValueRange inits, ValueRange xs, Dim length, bool reverse,
                     Builder::Body body) {
  SmallVector<Type> argumentTypes = typesOf(inits);
  for (const Value x : xs)
    argumentTypes.push_back(typeOf(x).withShape(typeOf(x).getShape().drop_front()));
  Regions regions(1);
  const ValueRange yielded = fill(b, regions[0], argumentTypes, body);

  SmallVector<Type> resultTypes = typesOf(inits);
  for (const Value y : yielded.drop_front(inits.size())) {
    Shape shape{length};
    llvm::append_range(shape, typeOf(y).getShape());
    resultTypes.push_back(typeOf(y).withShape(shape));
  }
  return regions.giveTo(
      ir::ScanOp::create(b, resultTypes, join({inits, xs}), inits.size(), length, reverse));
}

ValueRange buildWhile(Builder& b, ValueRange inits, Builder::Body test, Builder::Body body) {
  const SmallVector<Type> types = typesOf(inits);
  Regions regions(2);
  fill(b, regions[0], types, test);
  fill(b, regions[1], types, body);
  return regions.giveTo(ir::WhileOp::create(b, types, inits));
}

ValueRange buildCond(Builder& b, ir::CondOp like, Value index,
                     function_ref<Values(Block&)> branch) {
  return buildBranches(b, index, like->getNumRegions(), isCheckpoint(like),
                       [&](unsigned i) { return branch(like->getRegion(i).front()); });
}

ValueRange buildCheckpoint(Builder& b, function_ref<Values()> body) {
  return buildBranches(b, b.scalar(i32, 0), 1, true, [&](unsigned) { return body(); });
}

bool isCheckpoint(Operation* op) {
  return isa<ir::CondOp>(op) && op->getNumRegions() == 1 && op->hasAttr(ir::checkpointAttribute);
}

void rebuild(FuncOp function, TypeRange argumentTypes,
             function_ref<Values(Builder&, ValueRange)> build) {
  mlir::Region& body = function.getBody();
  Builder b(function.getLoc(), function.getContext());
  Block* block = b.createBlock(&body, body.end(), argumentTypes,
                               SmallVector<mlir::Location>(argumentTypes.size(), b.getLoc()));
  const Values results = build(b, block->getArguments());
  mlir::func::ReturnOp::create(b, function.getLoc(), results);
  if (Block& old = body.front(); &old != block) {
    old.dropAllReferences();
    old.dropAllDefinedValueUses();
    old.erase();
  }

  SmallVector<mlir::DictionaryAttr> argumentAttributes;
  SmallVector<mlir::DictionaryAttr> resultAttributes;
  function.getAllArgAttrs(argumentAttributes);
  function.getAllResultAttrs(resultAttributes);
  argumentAttributes.resize(block->getNumArguments());
  resultAttributes.resize(results.size());
  function.setType(b.getFunctionType(block->getArgumentTypes(), typesOf(results)));
  function.setAllArgAttrs(argumentAttributes);
  function.setAllResultAttrs(resultAttributes);
}

void keepResults(FuncOp function, ArrayRef<unsigned> positions) {
  Block& body = function.front();
  body.getTerminator()->setOperands(pick(yieldedBy(body), positions));
  function.removeResAttrsAttr();
  function.setType(mlir::FunctionType::get(function.getContext(), body.getArgumentTypes(),
                                           typesOf(yieldedBy(body))));
}

} // namespace top::transforms
