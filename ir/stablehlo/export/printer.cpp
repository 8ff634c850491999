// Prints a lowered program in StableHLO's syntax.
#include "stablehlo/export/export.h"
#include "stablehlo/names.h"
#include "stablehlo/support.h"

#include <top/ir/program.h>
#include <top/ir/sizes.h>

#include <mlir/IR/AsmState.h>

#include <cstring>

namespace top::ir::hlo {
namespace {

using mlir::Operation;
using mlir::Value;

/// What XLA needs to compute in the arrays' own precision on every device.
constexpr std::string_view precision = "precision = [HIGHEST, HIGHEST]";

template <class Printable>
std::string text(const Printable& printable) {
  std::string result;
  llvm::raw_string_ostream(result) << printable;
  return result;
}

std::string commas(AxesRef integers) { return fmt::to_string(fmt::join(integers, ", ")); }
std::string list(AxesRef integers) { return "[" + commas(integers) + "]"; }
std::string array(AxesRef integers) {
  return integers.empty() ? "array<i64>" : "array<i64: " + commas(integers) + ">";
}

std::string tensors(mlir::TypeRange types) {
  return llvm::join(llvm::map_to_vector(types, tensor), ", ");
}

std::string signature(mlir::TypeRange inputs, mlir::TypeRange results) {
  return "(" + tensors(inputs) + ") -> " +
         (results.size() == 1 ? tensors(results) : "(" + tensors(results) + ")");
}

std::string signature(Operation* op) {
  return signature(op->getOperandTypes(), op->getResultTypes());
}

std::string literal(ConstantOp op) {
  // The attribute of a float that this release of MLIR lacks holds its bits as integers.
  if (is_floating(op.getType().getDtype()) && !op.getValue().getElementType().isFloat()) {
    const Buffer bits = toBuffer(op.getValue());
    const llvm::StringRef bytes(reinterpret_cast<const char*>(bits.data()), bits.byte_size());
    return fmt::format("dense<\"0x{}\"> : {}", llvm::toHex(bytes), tensor(op.getType()));
  }
  // Releases of MLIR differ in how they write bools in hexadecimal.
  mlir::OpPrintingFlags flags;
  if (op.getType().getDtype() == bool_) flags.printLargeElementsAttrWithHex(-1);
  mlir::AsmState state(op.getContext(), flags);
  std::string result;
  llvm::raw_string_ostream out(result);
  op.getValue().print(out, state);
  return result;
}

std::string dimensionNumbers(IndexingAttr indexing, Value indices,
                             std::array<std::string_view, 5> keys) {
  const std::array values{indexing.getWindow(), indexing.getCollapsed(), indexing.getOperandBatch(),
                          indexing.getIndexBatch(), indexing.getIndexed()};
  std::string result;
  for (const auto [key, axes] : llvm::zip(keys, values))
    if (!axes.empty()) result += fmt::format("{} = {}, ", key, list(axes));
  return fmt::format("<{}index_vector_dim = {}>", result, typeOf(indices).getRank() - 1);
}

std::string gatherNumbers(GatherOp op) {
  return "dimension_numbers = #stablehlo.gather" +
         dimensionNumbers(op.getIndexing(), op.getIndices(),
                          {"offset_dims", "collapsed_slice_dims", "operand_batching_dims",
                           "start_indices_batching_dims", "start_index_map"});
}

bool sameConstant(Value a, Value b) {
  const Buffer first = foldConstant(a);
  const Buffer second = foldConstant(b);
  return first && second && std::memcmp(first.data(), second.data(), first.byte_size()) == 0;
}

/// True if each user takes the padding as attributes, so that the pad need not be printed.
bool isAbsorbed(PadOp pad) {
  const auto leavesAlone = [&](int64_t axis) {
    return pad.getLow()[axis] == 0 && pad.getHigh()[axis] == 0 && pad.getInterior()[axis] == 0;
  };
  if (pad.getInput().getType().getNumElements() == 0 || pad.getResult().hasNUsesOrMore(8))
    return false;
  const bool hasNumbers = is_static(pad.getLow()) && is_static(pad.getHigh());
  return llvm::all_of(pad->getUses(), [&](mlir::OpOperand& use) {
    Operation* user = use.getOwner();
    if (llvm::isa<ConvolutionOp>(user))
      return hasNumbers && use.getOperandNumber() == 0 &&
             isIdentity(pad.getFill(), Combiner::add) && leavesAlone(0) && leavesAlone(1) &&
             leavesAlone(pad.getType().getRank() - 1);
    if (!llvm::isa<WindowsOp>(user) || !user->hasOneUse()) return false;
    Operation* pooling = *user->user_begin();
    // Accepts a symbolic padding of n - 1, as a cumulative op has: it is negative only for an empty
    // axis.
    const auto extends = [](Dim edge) { return edge >= 0 || (!edge.is_static() && edge >= -1); };
    return pooling->getNumResults() == 1 && sameConstant(pad.getFill(), pooling->getOperand(1)) &&
           llvm::all_of(pad.getLow(), extends) && llvm::all_of(pad.getHigh(), extends);
  });
}

/// An input of a convolution or a pooling, and the padding that is left to that op.
struct Padded {
  explicit Padded(Value value) : input(value), dilations(typeOf(value).getRank(), 1) {
    edges.assign(dilations.size(), "[0, 0]");
    pairs.resize(2 * dilations.size());
    auto pad = value.getDefiningOp<PadOp>();
    if (!pad || !isAbsorbed(pad)) return;
    input = pad.getInput();
    for (size_t axis = 0; axis < edges.size(); ++axis) {
      pairs[2 * axis] = pad.getLow()[axis];
      pairs[2 * axis + 1] = pad.getHigh()[axis];
      edges[axis] = fmt::format("[{}, {}]", pad.getLow()[axis], pad.getHigh()[axis]);
      dilations[axis] += pad.getInterior()[axis];
    }
  }

  Value input;
  llvm::SmallVector<std::string> edges;
  Shape pairs; ///< The same edges as sizes.
  Axes dilations;
};

class Printer {
public:
  std::string module(mlir::ModuleOp module) {
    if (const auto replicas = module->getAttrOfType<mlir::IntegerAttr>(replicasAttribute))
      line("module attributes {{{} = {} : i32}} {{", replicasAttribute.str(), replicas.getInt());
    else
      line("module {{");
    ++depth_;
    for (auto each : module.getOps<mlir::func::FuncOp>()) function(each);
    for (size_t i = 0; i < reducers_.size(); ++i) reducer(i);
    --depth_;
    line("}}");
    return std::move(out_);
  }

private:
  /// A printed value, which need not be one of the program's.
  struct Named {
    std::string name;
    ArrayType type;
  };

  template <class... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    out_.append(2 * depth_, ' ');
    out_ += fmt::format(format, std::forward<Args>(args)...);
    out_ += '\n';
  }

  std::string fresh() { return fmt::format("%{}", count_++); }

  const std::string& name(Value value) {
    std::string& known = names_[value];
    if (known.empty()) known = fresh();
    return known;
  }

  std::string names(mlir::ValueRange values) {
    return llvm::join(llvm::map_to_vector(values, [&](Value value) { return name(value); }), ", ");
  }

  std::string assignment(Operation* op) {
    return op->getNumResults() == 0 ? "" : names(op->getResults()) + " = ";
  }

  void function(mlir::func::FuncOp op) {
    names_.clear();
    count_ = 0;
    llvm::SmallVector<std::string> arguments;
    for (const mlir::BlockArgument argument : op.getArguments()) {
      names_[argument] = fmt::format("%arg{}", argument.getArgNumber());
      arguments.push_back(name(argument) + ": " + tensor(argument.getType()));
      if (const mlir::Attribute label = op.getArgAttr(argument.getArgNumber(), nameAttribute))
        arguments.back() += " loc(" + text(label) + ")";
    }
    const std::string marks = marksOf(op);
    line("func.func {} {}({}) -> ({}){} {{", op.isPublic() ? "public" : "private",
         text(mlir::FlatSymbolRefAttr::get(op.getSymNameAttr())), llvm::join(arguments, ", "),
         tensors(op.getResultTypes()), marks.empty() ? "" : " attributes" + marks);
    sizes_ = SizePrinter(op);
    std::string before = std::exchange(out_, {});
    block(op.getBody().front());
    const std::string body = std::exchange(out_, std::move(before));
    for (const std::string& text : sizes_.lines()) line("  {}", text);
    out_ += body;
    line("}}");
  }

  /// The body of a pooling with a symbolic window, which a custom call names.
  void reducer(size_t number) {
    names_.clear();
    mlir::Block& body = *reducers_[number];
    const auto arguments = llvm::map_to_vector(body.getArguments(), [&](Value argument) {
      return name(argument) + ": " + tensor(argument.getType());
    });
    Operation* yield = body.getTerminator();
    line("func.func private @top.reducer{}({}) -> ({}) {{", number, llvm::join(arguments, ", "),
         tensors(yield->getOperandTypes()));
    ++depth_;
    for (Operation& op : body.without_terminator()) print(&op);
    line("return {} : {}", names(yield->getOperands()), tensors(yield->getOperandTypes()));
    --depth_;
    line("}}");
  }

  /// Operands, some of which are vectors of sizes.
  struct Operands {
    llvm::SmallVector<std::string> names, types;
  };

  Operands withSizes(mlir::ValueRange values, llvm::ArrayRef<ShapeRef> vectors) {
    Operands all;
    for (const Value value : values) {
      all.names.push_back(name(value));
      all.types.push_back(tensor(value.getType()));
    }
    for (const ShapeRef sizes : vectors) {
      all.names.push_back(sizes_.vector(sizes));
      all.types.push_back(fmt::format("tensor<{}xi64>", sizes.size()));
    }
    return all;
  }

  void dynamic(Operation* op, std::string_view opName, const Operands& operands,
               const std::string& properties = "") {
    line("{}\"stablehlo.{}\"({}){} : ({}) -> ({})", assignment(op), opName,
         llvm::join(operands.names, ", "), properties.empty() ? "" : " <{" + properties + "}>",
         llvm::join(operands.types, ", "), tensors(op->getResultTypes()));
  }

  /// Prints an op in the form that takes its sizes as operands, if it needs that.
  bool printDynamic(Operation* op) {
    if (auto constraint = llvm::dyn_cast<RequireOp>(op)) {
      sizes_.require(constraint.getSize(), constraint.getLeast());
      return true;
    }
    if (op->getNumResults() != 1 || sizesIn(op).empty()) return false;
    const ArrayType type = typeOf(op->getResult(0));
    const ShapeRef shape = type.getShape();
    const mlir::ValueRange inputs = op->getOperands();
    auto pad = llvm::dyn_cast<PadOp>(op);
    auto gather = llvm::dyn_cast<GatherOp>(op);
    const Shape window =
        gather ? sliceSizesOf(gather.getIndexing(), gather.getInput().getType().getRank(), shape)
               : Shape();
    if (auto size = llvm::dyn_cast<SizeOp>(op)) {
      names_[size] = sizes_.scalar(size.getValue());
    } else if (auto iota = llvm::dyn_cast<IotaOp>(op)) {
      dynamic(op, "dynamic_iota", withSizes({}, shape),
              fmt::format("iota_dimension = {} : i64", iota.getAxis()));
    } else if (auto broadcast = llvm::dyn_cast<BroadcastOp>(op)) {
      dynamic(op, "dynamic_broadcast_in_dim", withSizes(inputs, shape),
              "broadcast_dimensions = " + array(broadcast.getAxes()));
    } else if (llvm::isa<ReshapeOp>(op)) {
      names_[op->getResult(0)] = reshaped({name(inputs[0]), typeOf(inputs[0])}, shape).name;
    } else if (auto slice = llvm::dyn_cast<SliceOp>(op)) {
      dynamic(
          op, "real_dynamic_slice",
          withSizes(inputs, {slice.getStarts(), slice.getLimits(), toShape(slice.getStrides())}));
    } else if (pad && !isAbsorbed(pad)) {
      dynamic(op, "dynamic_pad",
              withSizes(inputs, {pad.getLow(), pad.getHigh(), toShape(pad.getInterior())}));
    } else if (!is_static(window)) {
      dynamic(op, "dynamic_gather", withSizes(inputs, ShapeRef(window)), gatherNumbers(gather));
    } else {
      return false;
    }
    return true;
  }

  void block(mlir::Block& ops) {
    ++depth_;
    for (Operation& op : ops) print(&op);
    --depth_;
  }

  /// `%r = NAME %operands REST : (types) -> types`
  void pretty(Operation* op, std::string_view opName, std::string_view rest = "") {
    const std::string results = assignment(op);
    line("{}stablehlo.{} {}{} : {}", results, opName, names(op->getOperands()), rest,
         signature(op));
  }

  void generic(Operation* op, std::string_view opName, mlir::ValueRange operands,
               const std::string& properties, bool reverseRegions = false) {
    const std::string results = assignment(op);
    const std::string head =
        fmt::format("{}\"stablehlo.{}\"({}){}", results, opName, names(operands),
                    properties.empty() ? "" : " <{" + properties + "}>");
    const std::string type = signature(operands.getTypes(), op->getResultTypes());
    const unsigned count = op->getNumRegions();
    if (count == 0) {
      line("{} : {}", head, type);
      return;
    }
    line("{} ({{", head);
    for (unsigned i = 0; i < count; ++i) {
      if (i > 0) line("}}, {{");
      mlir::Block& body = op->getRegion(reverseRegions ? count - 1 - i : i).front();
      const auto arguments = llvm::map_to_vector(body.getArguments(), [&](Value argument) {
        return name(argument) + ": " + tensor(argument.getType());
      });
      if (!arguments.empty()) line("^bb0({}):", llvm::join(arguments, ", "));
      block(body);
    }
    line("}}){} : {}", marksOf(op), type);
  }

  void print(Operation* op) {
    if (op->hasTrait<mlir::OpTrait::IsTerminator>()) {
      const std::string_view opName = llvm::isa<YieldOp>(op) ? "stablehlo.return" : "return";
      if (op->getNumOperands() == 0)
        line("{}", opName);
      else
        line("{} {} : {}", opName, names(op->getOperands()), tensors(op->getOperandTypes()));
    } else if (auto row = llvm::dyn_cast<ElementwiseOp>(op)) {
      printRow(op, row.getKind());
    } else if (!printDynamic(op) && !printLayout(op) && !printStructured(op) &&
               !printLinearAlgebra(op)) {
      fail(op->getLoc(), ErrorKind::unsupported, "StableHLO has no way to express {}",
           op->getName().getStringRef().str());
    }
  }

  void printRow(Operation* op, Elementwise kind) {
    const std::string results = assignment(op);
    const std::string operands = names(op->getOperands());
    const auto isThis = [&](const Spelling& spelling) { return spelling.kind == kind; };
    std::string types = signature(op);
    if (const auto* direction = llvm::find_if(comparisonNames, isThis);
        direction != comparisonNames.end()) {
      line("{}stablehlo.compare {}, {} : {}", results, direction->name.str(), operands, types);
      return;
    }
    if (kind == Elementwise::stop_gradient) {
      line("{}stablehlo.convert {} {{{} = true}} : {}", results, operands,
           stopGradientAttribute.str(), tensors(op->getResultTypes()));
      return;
    }
    const llvm::StringRef opName = infoOf(kind).stablehloName;
    if (opName.empty())
      fail(op->getLoc(), ErrorKind::unsupported, "StableHLO has no {}, so it cannot be exported",
           op->getName().stripDialect().str());
    if (opName.starts_with("chlo."))
      types = tensors(op->getOperandTypes()) + " -> " + tensors(op->getResultTypes());
    else if (op->getOperand(0).getType() == op->getResult(0).getType() &&
             kind != Elementwise::select)
      types = tensors(op->getResultTypes());
    line("{}{} {} : {}", results, opName.str(), operands, types);
  }

  bool printLayout(Operation* op) {
    if (auto constant = llvm::dyn_cast<ConstantOp>(op)) {
      line("{}stablehlo.constant {}", assignment(op), literal(constant));
    } else if (auto iota = llvm::dyn_cast<IotaOp>(op)) {
      line("{}stablehlo.iota dim = {} : {}", assignment(op), iota.getAxis(),
           tensor(iota.getType()));
    } else if (llvm::isa<ConvertOp, ReshapeOp, DynamicUpdateSliceOp>(op)) {
      pretty(op, op->getName().stripDialect());
    } else if (llvm::isa<BitcastOp>(op)) {
      pretty(op, "bitcast_convert");
    } else if (auto reduced = llvm::dyn_cast<ReducePrecisionOp>(op)) {
      pretty(
          op, "reduce_precision",
          fmt::format(", format = e{}m{}", reduced.getExponentBits(), reduced.getMantissaBits()));
    } else if (auto broadcast = llvm::dyn_cast<BroadcastOp>(op)) {
      pretty(op, "broadcast_in_dim", ", dims = " + list(broadcast.getAxes()));
    } else if (auto transpose = llvm::dyn_cast<TransposeOp>(op)) {
      pretty(op, "transpose", ", dims = " + list(transpose.getPermutation()));
    } else if (auto reverse = llvm::dyn_cast<ReverseOp>(op)) {
      pretty(op, "reverse", ", dims = " + list(reverse.getAxes()));
    } else if (auto concatenate = llvm::dyn_cast<ConcatenateOp>(op)) {
      pretty(op, "concatenate", fmt::format(", dim = {}", concatenate.getAxis()));
    } else if (auto slice = llvm::dyn_cast<SliceOp>(op)) {
      llvm::SmallVector<std::string> ranges;
      for (auto [start, limit, stride] :
           llvm::zip(slice.getStarts(), slice.getLimits(), slice.getStrides()))
        ranges.push_back(fmt::format("{}:{}:{}", start, limit, stride));
      pretty(op, "slice", " [" + llvm::join(ranges, ", ") + "]");
    } else if (auto pad = llvm::dyn_cast<PadOp>(op)) {
      if (!isAbsorbed(pad))
        pretty(op, "pad",
               fmt::format(", low = {}, high = {}, interior = {}", list(toIntegers(pad.getLow())),
                           list(toIntegers(pad.getHigh())), list(pad.getInterior())));
    } else if (auto window = llvm::dyn_cast<DynamicSliceOp>(op)) {
      pretty(op, "dynamic_slice", ", sizes = " + list(toIntegers(window.getType().getShape())));
    } else if (auto gather = llvm::dyn_cast<GatherOp>(op)) {
      const Shape sizes = sliceSizesOf(gather.getIndexing(), gather.getInput().getType().getRank(),
                                       gather.getType().getShape());
      generic(op, "gather", op->getOperands(),
              gatherNumbers(gather) + ", slice_sizes = " + array(toIntegers(sizes)));
    } else {
      // Its users print it.
      return llvm::isa<WindowsOp>(op);
    }
    return true;
  }

  bool printStructured(Operation* op) {
    if (auto reduce = llvm::dyn_cast<ReduceWithOp>(op)) {
      if (isPooling(op))
        printPooling(reduce);
      else
        generic(op, "reduce", op->getOperands(), "dimensions = " + array(reduce.getAxes()));
    } else if (auto scatter = llvm::dyn_cast<ScatterWithOp>(op)) {
      generic(
          op, "scatter", op->getOperands(),
          "scatter_dimension_numbers = #stablehlo.scatter" +
              dimensionNumbers(scatter.getIndexing(), scatter.getIndices(),
                               {"update_window_dims", "inserted_window_dims", "input_batching_dims",
                                "scatter_indices_batching_dims", "scatter_dims_to_operand_dims"}) +
              (op->hasAttr(uniqueAttribute) ? ", unique_indices = true" : ""));
    } else if (auto sort = llvm::dyn_cast<SortOp>(op)) {
      generic(op, "sort", op->getOperands(),
              fmt::format("dimension = {} : i64, is_stable = true", sort.getAxis()));
    } else if (llvm::isa<WhileOp>(op)) {
      generic(op, "while", op->getOperands(), "");
    } else if (auto cond = llvm::dyn_cast<CondOp>(op)) {
      const bool isIf = cond.getIndex().getType().getDtype() == bool_;
      generic(op, isIf ? "if" : "case", op->getOperands(), "", /*reverseRegions=*/isIf);
    } else if (auto collective = llvm::dyn_cast<CollectiveOp>(op)) {
      printCollective(collective);
    } else if (llvm::isa<ReplicaIdOp>(op)) {
      line("{}stablehlo.replica_id : tensor<ui32>", assignment(op));
    } else if (llvm::isa<BarrierOp>(op)) {
      generic(op, "optimization_barrier", op->getOperands(), "");
    } else if (auto call = llvm::dyn_cast<mlir::func::CallOp>(op)) {
      const std::string results = assignment(op);
      line("{}func.call {}({}){} : {}", results, text(call.getCalleeAttr()),
           names(op->getOperands()), marksOf(op), signature(op));
    } else if (auto routine = llvm::dyn_cast<HostCallOp>(op);
               routine && routine.getCallee().starts_with("lapack_")) {
      printLapackCall(routine);
    } else if (auto check = llvm::dyn_cast<HostCallOp>(op)) {
      generic(op, "custom_call", op->getOperands(),
              "call_target_name = " + text(check.getCalleeAttr()) + ", has_side_effect = true");
    } else {
      return false;
    }
    return true;
  }

  /// If any result has a symbolic size, the shapes of all follow the operand.
  void printLapackCall(HostCallOp call) {
    llvm::SmallVector<ShapeRef> shapes;
    if (!typeOf(call.getOperand(0)).isStatic())
      for (const Value result : call.getResults()) shapes.push_back(typeOf(result).getShape());
    const Operands all = withSizes(call.getOperands(), shapes);
    line("{}stablehlo.custom_call @{}({}) {{{}}} : ({}) -> ({})", assignment(call),
         call.getCallee().str(), llvm::join(all.names, ", "), lapackAttributes(call),
         llvm::join(all.types, ", "), tensors(call.getResultTypes()));
  }

  void printPooling(ReduceWithOp op) {
    Values operands;
    for (const Value input : op.getInputs())
      operands.push_back(Padded(input.getDefiningOp<WindowsOp>().getInput()).input);
    llvm::append_range(operands, op.getInits());
    auto windows = op.getInputs()[0].getDefiningOp<WindowsOp>();
    const Padded padded(windows.getInput());
    const size_t rank = padded.edges.size();
    const ShapeRef window = windows.getType().getShape().take_back(rank);
    if (!is_static(window) || !is_static(padded.pairs)) {
      Operands all =
          withSizes(operands, {window, toShape(windows.getStrides()), toShape(padded.dilations),
                               toShape(windows.getDilations())});
      all.names.push_back(fresh());
      all.types.push_back(fmt::format("tensor<{}x2xi64>", rank));
      line("{} = stablehlo.reshape {} : (tensor<{}xi64>) -> {}", all.names.back(),
           sizes_.vector(padded.pairs), 2 * rank, all.types.back());
      dynamic(op, "custom_call", all,
              fmt::format(
                  "api_version = 2 : i32, call_target_name = \"stablehlo.dynamic_reduce_window\", "
                  "called_computations = [@top.reducer{}]",
                  reducers_.size()));
      reducers_.push_back(&op.getBody().front());
      return;
    }
    generic(op, "reduce_window", operands,
            fmt::format("base_dilations = {}, padding = dense<[{}]> : tensor<{}x2xi64>, "
                        "window_dilations = {}, window_dimensions = {}, window_strides = {}",
                        array(padded.dilations), llvm::join(padded.edges, ", "), rank,
                        array(windows.getDilations()), array(toIntegers(window)),
                        array(windows.getStrides())));
  }

  bool printLinearAlgebra(Operation* op) {
    if (auto dot = llvm::dyn_cast<DotOp>(op)) {
      const std::string batch = fmt::format(", batching_dims = {} x {}", list(dot.getLhsBatch()),
                                            list(dot.getRhsBatch()));
      pretty(op, "dot_general",
             fmt::format("{}, contracting_dims = {} x {}, {}",
                         dot.getLhsBatch().empty() ? "" : batch, list(dot.getLhsContracting()),
                         list(dot.getRhsContracting()), precision));
    } else if (auto convolution = llvm::dyn_cast<ConvolutionOp>(op)) {
      printConvolution(convolution);
    } else if (auto fft = llvm::dyn_cast<FftOp>(op)) {
      const Value signal = fft.getKind() == FftKind::irfft ? fft.getResult() : fft.getInput();
      pretty(op, "fft",
             fmt::format(", type = {}, length = [{}]", stringifyFftKind(fft.getKind()).upper(),
                         typeOf(signal).getShape().back()));
    } else if (llvm::isa<CholeskyOp>(op)) {
      pretty(op, "cholesky", ", lower = true");
    } else if (auto solve = llvm::dyn_cast<TriangularSolveOp>(op)) {
      generic(op, "triangular_solve", op->getOperands(),
              fmt::format("left_side = true, lower = {}, transpose_a = #stablehlo<transpose "
                          "NO_TRANSPOSE>, unit_diagonal = {}",
                          solve.getLower(), solve.getUnitDiagonal()));
    } else {
      return false;
    }
    return true;
  }

  Named reshaped(const Named& x, ShapeRef shape) {
    Named result{.name = fresh(), .type = x.type.withShape(shape)};
    if (result.type.isStatic()) {
      line("{} = stablehlo.reshape {} : {}", result.name, x.name, signature(x.type, result.type));
      return result;
    }
    line("{} = stablehlo.dynamic_reshape {}, {} : ({}, tensor<{}xi64>) -> {}", result.name, x.name,
         sizes_.vector(shape), tensor(x.type), shape.size(), tensor(result.type));
    return result;
  }

  Named moved(const Named& x, int64_t from, int64_t to) {
    Axes order = otherAxes(x.type.getRank(), from);
    order.insert(order.begin() + to, from);
    const auto shape =
        llvm::map_to_vector(order, [&](int64_t axis) { return x.type.getShape()[axis]; });
    Named result{.name = fresh(), .type = x.type.withShape(shape)};
    line("{} = stablehlo.transpose {}, dims = {} : {}", result.name, x.name, list(order),
         signature(x.type, result.type));
    return result;
  }

  /// StableHLO's gather and scatter keep the rank, so one side has a first axis of size 1.
  void printCollective(CollectiveOp op) {
    using enum CollectiveKind;
    const auto asRow = [](ArrayType type) {
      Shape shape = type.getShape().vec();
      shape.insert(shape.begin(), 1);
      return type.withShape(shape);
    };
    Named input{.name = name(op.getOperand(0)), .type = typeOf(op.getOperand(0))};
    const ArrayType type = typeOf(op.getResult(0));
    const CollectiveKind kind = op.getKind();
    if (kind == all_gather) input = reshaped(input, asRow(input.type).getShape());
    const Named result{.name = fresh(), .type = kind == reduce_scatter ? asRow(type) : type};
    const std::string head =
        fmt::format("{} = \"stablehlo.{}{}\"({}) <{{{}}}>", result.name,
                    kind == permute || kind == broadcast ? "collective_" : "",
                    stringifyCollectiveKind(kind).str(), input.name, propertiesOf(op));
    if (const std::optional<Combiner> combiner = op.getCombiner()) {
      const std::string scalar = tensor(type.withShape({}));
      line("{} ({{", head);
      line("^bb0(%lhs: {0}, %rhs: {0}):", scalar);
      line("  %both = {} %lhs, %rhs : {}", infoOf(elementwiseOf(*combiner)).stablehloName.str(),
           scalar);
      line("  stablehlo.return %both : {}", scalar);
      line("}}) : {}", signature(input.type, result.type));
    } else {
      line("{} : {}", head, signature(input.type, result.type));
    }
    names_[op.getResult(0)] =
        (kind == reduce_scatter ? reshaped(result, type.getShape()) : result).name;
  }

  /// Groups go into the last axis, as StableHLO's feature groups.
  void printConvolution(ConvolutionOp op) {
    const Dim groups = op.getType().getShape().front();
    if (!groups.is_static())
      fail(op.getLoc(), ErrorKind::unsupported,
           "StableHLO needs a convolution's groups as a number, not {}; specialize it first",
           groups);
    const int64_t spatial = op.getType().getRank() - 3;
    const auto mergedShape = [&](ArrayType type) {
      Shape shape = type.getShape().drop_front().vec();
      shape.back() *= groups;
      return shape;
    };
    const auto merged = [&](Value value) {
      const Named x{.name = name(value), .type = typeOf(value)};
      return reshaped(groups == 1 ? x : moved(x, 0, spatial + 1), mergedShape(x.type));
    };
    const Padded padded(op.getInput());
    const Named input = merged(padded.input);
    const Named kernel = merged(op.getKernel());
    Named result{.name = fresh(), .type = op.getType().withShape(mergedShape(op.getType()))};
    const std::string space = spatial == 0 ? "" : commas(axesBetween(0, spatial)) + ", ";
    const std::string window = fmt::format(
        "stride = {}, pad = [{}], lhs_dilate = {}, rhs_dilate = {}", list(op.getStrides()),
        llvm::join(llvm::ArrayRef(padded.edges).slice(2, spatial), ", "),
        list(AxesRef(padded.dilations).slice(2, spatial)), list(op.getDilations()));
    line("{0} = stablehlo.convolution({1}, {2}) dim_numbers = [b, {3}f]x[{3}i, o]->[b, {3}f], "
         "window = {{{4}}} {{batch_group_count = 1 : i64, feature_group_count = {5} : i64, "
         "precision_config = [{6}, {6}]}} : {7}",
         result.name, input.name, kernel.name, space, spatial == 0 ? "" : window, groups,
         "#stablehlo<precision HIGHEST>", signature({input.type, kernel.type}, result.type));
    Shape split = op.getType().getShape().vec();
    if (groups != 1) std::rotate(split.begin(), split.begin() + 1, split.end() - 1);
    result = reshaped(result, split);
    names_[op] = (groups == 1 ? result : moved(result, spatial + 1, 0)).name;
  }

  SizePrinter sizes_;
  std::vector<mlir::Block*> reducers_;
  std::string out_;
  size_t depth_ = 0;
  size_t count_ = 0;
  llvm::DenseMap<Value, std::string> names_;
};

} // namespace

std::string print(mlir::ModuleOp module) { return Printer().module(module); }

} // namespace top::ir::hlo
