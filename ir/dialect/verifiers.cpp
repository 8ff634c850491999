// Checks each op against its type rule, and each region against its op.
#include "dialect/hooks.h"
#include "dialect/inference.h"

#include <top/ir/collectives.h>
#include <top/ir/constants.h>
#include <top/ir/dispatch.h>
#include <top/ir/program.h>
#include <top/ir/quantized.h>
#include <top/ir/sharding.h>
#include <top/ir/sizes.h>

namespace top::ir {
namespace {

using enum ErrorKind;
using mlir::Type;
using mlir::TypeRange;
using Types = llvm::SmallVector<Type>;

int64_t signedValue(uint64_t attribute) { return static_cast<int64_t>(attribute); }

Types scalarsOf(TypeRange arrays) {
  Types scalars;
  for (const Type array : arrays) scalars.push_back(llvm::cast<ArrayType>(array).withShape({}));
  return scalars;
}

Type boolScalar(mlir::Operation* op) { return ArrayType::get(op->getContext(), bool_, {}); }

/// Checks the arguments of `region`, and returns the types that it yields.
TypeRange yieldedBy(const Inference& rules, mlir::Region& region, TypeRange arguments) {
  mlir::Block& block = region.front();
  rules.expectTypes("region argument", block.getArgumentTypes(), arguments);
  if (block.empty() || !llvm::isa<YieldOp>(block.back()))
    rules.reject(invalid_program, "a region must end with top.yield");
  return block.back().getOperandTypes();
}

void checkScalarBody(const Inference& rules, mlir::Region& body, TypeRange arguments,
                     TypeRange results) {
  rules.expectTypes("yielded value", yieldedBy(rules, body, arguments), results);
  for (mlir::Operation& op : body.front()) {
    if (!isScalarOp(&op))
      rules.reject(unsupported, "the body must be elementwise on scalars, but has {} giving {}",
                   op.getName().getStringRef(), TypeRange(op.getResults()));
    for (mlir::Value operand : op.getOperands())
      if (operand.getParentRegion() != &body && !operand.getDefiningOp<ConstantOp>())
        rules.reject(unsupported,
                     "the body may use only its arguments and constants, but captures a {}",
                     operand.getType());
  }
}

/// For bodies from (old..., new...) to old....
void checkCombiningBody(const Inference& rules, mlir::Region& body, TypeRange inputs) {
  const Types scalars = scalarsOf(inputs);
  Types arguments = scalars;
  arguments.append(scalars);
  checkScalarBody(rules, body, arguments, scalars);
}

// Ops with one result: each `infer` gives the type that it must have.

Type infer(Inference& rules, ConstantOp op) {
  const auto elements = llvm::dyn_cast<mlir::DenseIntOrFPElementsAttr>(op.getValue());
  const std::optional<DType> dtype = elements ? dtypeOf(elements.getElementType()) : std::nullopt;
  if (!dtype || !llvm::isa<mlir::RankedTensorType>(elements.getType()) ||
      builtinType(op.getContext(), *dtype) != elements.getElementType())
    rules.reject(invalid_program, "the value must be a dense tensor of a supported dtype");
  const AxesRef sizes = elements.getType().getShape();
  return ArrayType::get(op.getContext(), *dtype, Shape(sizes.begin(), sizes.end()));
}
Type infer(Inference& rules, IotaOp op) {
  return rules.iota(rules.shaped(op.getType(), op.getType().getShape()), signedValue(op.getAxis()));
}
Type infer(Inference&, SizeOp op) { return ArrayType::get(op.getContext(), i64, {}); }
Type infer(Inference&, ConvertOp op) {
  return op.getInput().getType().withDtype(op.getType().getDtype());
}
Type infer(Inference& rules, BitcastOp op) {
  // The bytes do not tell a symbolic length from the multiple of the block size that it equals.
  if (isQuantized(op.getType()) && op.getInput().getType() == byteTypeOf(op.getType()))
    return op.getType();
  return rules.bitcast(op.getInput().getType(), op.getType().getDtype());
}
Type infer(Inference& rules, ReducePrecisionOp op) {
  return rules.reducePrecision(op.getInput().getType(), signedValue(op.getExponentBits()),
                               signedValue(op.getMantissaBits()));
}
Type infer(Inference& rules, BroadcastOp op) {
  return rules.broadcast(op.getInput().getType(), op.getType().getShape(), op.getAxes());
}
Type infer(Inference& rules, ReshapeOp op) {
  return rules.reshape(op.getInput().getType(), op.getType().getShape());
}
Type infer(Inference& rules, TransposeOp op) {
  return rules.transpose(op.getInput().getType(), op.getPermutation());
}
Type infer(Inference& rules, ReverseOp op) {
  rules.expectAxes(op.getAxes(), op.getInput().getType());
  return op.getInput().getType();
}
Type infer(Inference& rules, SliceOp op) {
  return rules.slice(op.getInput().getType(), op.getStarts(), op.getLimits(), op.getStrides());
}
Type infer(Inference& rules, PadOp op) {
  return rules.pad(op.getInput().getType(), op.getFill().getType(), op.getLow(), op.getHigh(),
                   op.getInterior());
}
Type infer(Inference& rules, ConcatenateOp op) {
  return rules.concatenate(op.getInputs().getTypes(), signedValue(op.getAxis()));
}
Type infer(Inference& rules, WindowsOp op) {
  const ShapeRef shape = op.getType().getShape();
  return rules.windows(op.getInput().getType(), shape.take_back(shape.size() / 2), op.getStrides(),
                       op.getDilations());
}
Type infer(Inference& rules, OverlapAddOp op) {
  return rules.overlapAdd(op.getInput().getType(), op.getType().getShape(), op.getStrides(),
                          op.getDilations());
}
Type infer(Inference& rules, DynamicSliceOp op) {
  return rules.dynamicSlice(op.getInput().getType(), op.getStarts().getTypes(),
                            op.getType().getShape());
}
Type infer(Inference& rules, DynamicUpdateSliceOp op) {
  return rules.dynamicUpdateSlice(op.getInput().getType(), op.getUpdate().getType(),
                                  op.getStarts().getTypes());
}
Type infer(Inference& rules, GatherOp op) {
  const ArrayType input = op.getInput().getType();
  return rules.gather(input, op.getIndices().getType(), op.getIndexing(),
                      rules.sliceSizes(input, op.getIndexing(), op.getType()));
}
Type infer(Inference& rules, ScatterOp op) {
  rules.expectCombiner(op.getCombiner(), op.getInput().getType(), /*allowSet=*/true);
  return rules.scatter(op.getInput().getType(), op.getIndices().getType(),
                       op.getUpdates().getType(), op.getIndexing());
}
Type infer(Inference& rules, ReduceOp op) {
  rules.expectCombiner(op.getCombiner(), op.getInput().getType());
  if (op.getFirstWins() && op.getCombiner() != Combiner::max && op.getCombiner() != Combiner::min)
    rules.reject(invalid_argument, "only `max` and `min` have ties for the first to win");
  return rules.reduce(op.getInput().getType(), op.getAxes());
}
Type infer(Inference& rules, CumulativeOp op) {
  rules.expectCombiner(op.getCombiner(), op.getType());
  rules.expectAxes(signedValue(op.getAxis()), op.getType());
  return op.getType();
}
Type infer(Inference& rules, DotOp op) {
  return rules.dot(op.getLhs().getType(), op.getRhs().getType(),
                   {.lhsContracting = Axes(op.getLhsContracting()),
                    .rhsContracting = Axes(op.getRhsContracting()),
                    .lhsBatch = Axes(op.getLhsBatch()),
                    .rhsBatch = Axes(op.getRhsBatch())});
}
Type infer(Inference& rules, ConvolutionOp op) {
  return rules.convolution(op.getInput().getType(), op.getKernel().getType(), op.getStrides(),
                           op.getDilations());
}
Type infer(Inference& rules, FftOp op) {
  const ShapeRef shape = op.getType().getShape();
  return rules.fft(op.getKind(), op.getInput().getType(), shape.empty() ? 0 : shape.back());
}
Type infer(Inference& rules, CholeskyOp op) { return rules.squareMatrix(op.getType()); }
Type infer(Inference& rules, TriangularSolveOp op) {
  return rules.triangularSolve(op.getMatrix().getType(), op.getType());
}
Type infer(Inference& rules, DiagonalSylvesterOp op) {
  if (op.getSides().empty() || op.getSides().size() > 2)
    rules.reject(invalid_argument, "takes one or two matrices, not {}", op.getSides().size());
  return rules.diagonalSylvester(op.getType(), typeOf(op.getRight()),
                                 op.getLeft() ? typeOf(op.getLeft()) : ArrayType());
}

Types infer(Inference& rules, LuOp op) { return rules.lu(op.getInput().getType()); }
Types infer(Inference& rules, QrOp op) { return rules.qr(op.getInput().getType(), op.getFull()); }
Types infer(Inference& rules, EighOp op) { return rules.eigh(op.getInput().getType()); }
Types infer(Inference& rules, SvdOp op) { return rules.svd(op.getInput().getType(), op.getFull()); }
Types infer(Inference& rules, EigOp op) { return rules.eig(op.getInput().getType()); }
Types infer(Inference& rules, SchurOp op) {
  return Types(2, rules.squareMatrix(op.getInput().getType()));
}
Types infer(Inference& rules, HouseholderOp op) {
  return rules.householder(op.getInput().getType(), op.getForm());
}

Type infer(Inference&, ReplicaIdOp op) { return ArrayType::get(op.getContext(), u32, {}); }

Types infer(Inference&, CollectiveOp op) {
  return Collective::of(op).resultTypes(op.getLoc(), op.getInputs().getTypes());
}

Type infer(Inference&, DistributeOp op) {
  shardingOf(op);
  return op.getInput().getType();
}
Type infer(Inference&, PartOp op) {
  const ArrayType whole = op.getInput().getType();
  return whole.withShape(partShape(whole.getShape(), shardingOf(op)));
}
Type infer(Inference& rules, AssembleOp op) {
  const ArrayType part = op.getInput().getType();
  if (part.withShape(partShape(op.getType().getShape(), shardingOf(op))) != part)
    rules.reject(shape_mismatch, "{} is not a part of {}", part, op.getType());
  return op.getType().withDtype(part.getDtype());
}

// Ops without results.

Types infer(Inference& rules, DefineSizeOp op) {
  const ArrayType type = op.getValue().getType();
  if (type.getRank() != 0 || !is_integer(type.getDtype()))
    rules.reject(type.getRank() != 0 ? rank_mismatch : dtype_mismatch,
                 "a size must be an integer scalar, but got {}", type);
  if (!op.getSymbol().name())
    rules.reject(invalid_argument, "expected a symbol, but got {}", op.getSymbol());
  if (llvm::is_contained(op.getBound().symbols(), op.getSymbol()) ||
      !rules.mayBeOrdered(0, op.getBound()))
    rules.reject(invalid_argument, "{} cannot be the bound of {}", op.getBound(), op.getSymbol());
  return {};
}

Types infer(Inference& rules, RequireOp op) {
  if (!rules.mayBeOrdered(op.getLeast(), op.getSize()))
    rules.reject(shape_mismatch, "{} is never at least {}", op.getSize(), op.getLeast());
  return {};
}
Type infer(Inference& rules, QuantizeOp op) {
  return rules.quantize(op.getInput().getType(), op.getType().getDtype());
}
Type infer(Inference& rules, DequantizeOp op) { return rules.dequantize(op.getInput().getType()); }
Type infer(Inference& rules, QuantizedDotOp op) {
  return rules.quantizedDot(op.getInput().getType(), op.getWeights().getType());
}

// Ops with regions: each `infer` checks them, and gives the types of the results.

Types infer(Inference& rules, ScatterWithOp op) {
  if (op->getNumOperands() % 2 != 1) rules.reject(invalid_argument, "each input needs one update");
  rules.expectAlike(op.getInputs().getTypes());
  rules.expectAlike(op.getUpdates().getTypes());
  for (auto [input, update] : llvm::zip(op.getInputs(), op.getUpdates()))
    rules.scatter(typeOf(input), op.getIndices().getType(), typeOf(update), op.getIndexing());
  checkCombiningBody(rules, op.getBody(), op.getInputs().getTypes());
  return Types(op.getInputs().getTypes());
}

Types infer(Inference& rules, ReduceWithOp op) {
  if (op->getNumOperands() % 2 != 0) rules.reject(invalid_argument, "each input needs one init");
  rules.expectAlike(op.getInputs().getTypes());
  rules.expectTypes("init", op.getInits().getTypes(), scalarsOf(op.getInputs().getTypes()));
  checkCombiningBody(rules, op.getBody(), op.getInputs().getTypes());
  Types results;
  for (const mlir::Value input : op.getInputs())
    results.push_back(rules.reduce(typeOf(input), op.getAxes()));
  return results;
}

Types infer(Inference& rules, SortOp op) {
  rules.expectAlike(op.getInputs().getTypes());
  rules.expectAxes(signedValue(op.getAxis()), typeOf(op.getInputs().front()));
  Types arguments;
  for (const Type scalar : scalarsOf(op.getInputs().getTypes())) arguments.append(2, scalar);
  checkScalarBody(rules, op.getBody(), arguments, boolScalar(op));
  return Types(op.getInputs().getTypes());
}

Types infer(Inference& rules, TopKOp op) {
  const ArrayType input = op.getInput().getType();
  rules.expectAxes(signedValue(op.getAxis()), input);
  Shape shape = input.getShape().vec();
  const Dim length = std::exchange(shape[op.getAxis()], op.getK());
  if (!rules.mayBeOrdered(0, op.getK()) || !rules.mayBeOrdered(op.getK(), length))
    rules.reject(invalid_argument, "cannot take {} along axis {} of {}", op.getK(), op.getAxis(),
                 input);
  const ArrayType values = rules.shaped(input, shape);
  return {values, values.withDtype(i64)};
}

/// A size from data may differ from step to step, and means nothing once its block has ended.
void checkSizesStayInside(const Inference& rules, mlir::Operation* op) {
  for (mlir::Region& region : op->getRegions()) {
    mlir::Block& block = region.front();
    const DataSizes local(block);
    if (local.empty()) continue;
    for (const Type type : block.back().getOperandTypes())
      if (local.occurIn(type))
        rules.reject(shape_mismatch,
                     "the body gives {}, with a size that it takes from data; pad_to_match an "
                     "array from outside first",
                     type);
  }
}

Types infer(Inference& rules, ScanOp op) {
  checkSizesStayInside(rules, op);
  if (op.getNumCarries() > op->getNumOperands())
    rules.reject(invalid_program, "{} carries need more than {} operands",
                 signedValue(op.getNumCarries()), op->getNumOperands());
  const Types arguments =
      rules.scanArguments(op.getInits().getTypes(), op.getXs().getTypes(), op.getLength());
  return rules.scanResults(op.getInits().getTypes(), yieldedBy(rules, op.getBody(), arguments),
                           op.getLength());
}

Types infer(Inference& rules, WhileOp op) {
  checkSizesStayInside(rules, op);
  const TypeRange carries = op.getInits().getTypes();
  rules.expectTypes("test result", yieldedBy(rules, op.getTest(), carries), boolScalar(op));
  rules.expectTypes("yielded value", yieldedBy(rules, op.getBody(), carries), carries);
  return Types(carries);
}

Types infer(Inference& rules, CondOp op) {
  checkSizesStayInside(rules, op);
  rules.expectBranches(op.getIndex().getType(), op->getNumRegions());
  const TypeRange results = yieldedBy(rules, op.getBranches().front(), {});
  for (auto [i, branch] : llvm::enumerate(op.getBranches()))
    rules.expectTypes(fmt::format("branch {} result", i), yieldedBy(rules, branch, {}), results);
  return Types(results);
}

Type infer(Inference& rules, ElementwiseOp op) {
  return rules.elementwise(op.getKind(), op->getOperandTypes());
}

/// Calls `use` with the type or the types that the op's rule gives, if it has a rule.
void applyRule(Inference& rules, mlir::Operation* op, auto use) {
  dispatch(op, [&](auto typed) -> decltype(void(infer(rules, typed))) {
    if (!has<trait::TakesBlocks>(op)) {
      for (const Type type : op->getOperandTypes()) rules.refuseBlocks(type);
      for (const Type type : op->getResultTypes()) rules.refuseBlocks(type);
    }
    use(infer(rules, typed));
  });
}

} // namespace

mlir::LogicalResult verifyOp(mlir::Operation* op) {
  return guarded(op->getLoc(), [&] { checkOp(op); });
}

Inference checkOp(mlir::Operation* op) {
  Inference rules(op->getName().stripDialect(), op->getLoc());
  applyRule(rules, op, [&]<class Expected>(const Expected& expected) {
    if constexpr (std::same_as<Expected, Type>)
      rules.expectType("the result", op->getResult(0).getType(), expected);
    else
      rules.expectTypes("result", op->getResultTypes(), expected);
  });
  return rules;
}

Values Builder::withInferredTypes(mlir::Operation* op) {
  mlir::OwningOpRef<mlir::Operation*> unchecked(op);
  Inference rules(op->getName().stripDialect(), op->getLoc());
  applyRule(rules, op, [&](TypeRange types) {
    for (auto [result, type] : llvm::zip_equal(op->getResults(), types)) result.setType(type);
  });
  return unchecked.release()->getResults();
}

llvm::SmallVector<Dim> assumptionsOf(mlir::Operation* op) {
  return llvm::SmallVector<Dim>(checkOp(op).assumptions());
}

bool isScalarOp(mlir::Operation* op) {
  const auto isScalar = [](Type type) {
    const auto array = llvm::dyn_cast<ArrayType>(type);
    return array && array.getRank() == 0;
  };
  return (has<trait::InScalarBody>(op) ||
          llvm::isa<mlir::func::CallOp, mlir::func::ReturnOp>(op)) &&
         llvm::all_of(op->getOperandTypes(), isScalar) &&
         llvm::all_of(op->getResultTypes(), isScalar);
}

} // namespace top::ir
