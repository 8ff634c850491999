// Draws programs for Graphviz: a node for each op and argument, and a box around each region.
#include "program.h"

#include <top/format.h>
#include <top/ir/constants.h>

#include <llvm/Support/GraphWriter.h>

namespace top::tool {
namespace {

std::string typeText(mlir::Type type) {
  if (const auto stack = llvm::dyn_cast<ir::StackType>(type))
    return fmt::format("stack<{}>", typeText(stack.getElement()));
  return to_string(llvm::cast<ir::ArrayType>(type).getSpec());
}

std::string title(mlir::Operation& op) {
  std::string text = op.getName().stripDialect().str();
  if (const auto combiner = op.getAttrOfType<ir::CombinerAttr>("combiner"))
    return text + " " + ir::stringifyCombiner(combiner.getValue()).str();
  if (auto call = llvm::dyn_cast<ir::HostCallOp>(op)) return text + " " + call.getCallee().str();
  if (llvm::isa<ir::ConstantOp>(op))
    if (const Buffer element = ir::splatElement(op.getResult(0))) return to_string(element);
  return text;
}

class DotWriter {
public:
  std::string write(mlir::ModuleOp module) {
    for (auto function : module.getOps<mlir::func::FuncOp>())
      cluster("@" + function.getName().str(), function.front());
    // An edge inside a cluster would pull both of its ends into it.
    return "digraph program {\nnode [shape=box];\n" + nodes_ + edges_ + "}\n";
  }

private:
  int node(std::string label, mlir::ValueRange values, std::string_view shape) {
    for (const mlir::Value value : values) {
      label += "\n" + typeText(value.getType());
      sources_[value] = count_;
    }
    nodes_ += fmt::format("n{} [label=\"{}\", shape={}];\n", count_, llvm::DOT::EscapeString(label),
                          shape);
    return count_++;
  }

  /// Returns the node of the block's terminator.
  int cluster(const std::string& label, mlir::Block& block) {
    nodes_ += fmt::format("subgraph cluster{} {{\nlabel=\"{}\";\n", count_++,
                          llvm::DOT::EscapeString(label));
    for (const mlir::BlockArgument argument : block.getArguments())
      node(fmt::format("argument {}", argument.getArgNumber()), argument, "ellipse");
    int last = 0;
    for (mlir::Operation& op : block) {
      last = node(title(op), op.getResults(), &op == &block.back() ? "ellipse" : "box");
      for (const mlir::Value operand : op.getOperands())
        edges_ += fmt::format("n{} -> n{};\n", sources_.at(operand), last);
      for (mlir::Region& region : op.getRegions()) {
        const int yield = cluster(title(op), region.front());
        edges_ += fmt::format("n{} -> n{} [style=dashed];\n", yield, last);
      }
    }
    nodes_ += "}\n";
    return last;
  }

  std::string nodes_, edges_;
  llvm::DenseMap<mlir::Value, int> sources_;
  int count_ = 0;
};

} // namespace

std::string toDot(mlir::ModuleOp module) { return DotWriter().write(module); }

} // namespace top::tool
