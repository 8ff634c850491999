#include <top/ir/custom.h>

#include <llvm/ADT/SetVector.h>

namespace top::ir {

void keepNeededFunctions(mlir::ModuleOp module,
                         llvm::function_ref<void(mlir::func::FuncOp)> prepare) {
  const mlir::SymbolTable symbols(module);
  llvm::SetVector<mlir::func::FuncOp> needed;
  for (auto function : module.getOps<mlir::func::FuncOp>())
    if (function.isPublic()) needed.insert(function);
  for (size_t i = 0; i < needed.size(); ++i) {
    mlir::func::FuncOp function = needed[i];
    if (function.isDeclaration()) continue;
    prepare(function);
    function.walk([&](mlir::Operation* op) {
      if (!llvm::isa<mlir::func::CallOp, HostCallOp>(op)) return;
      for (const mlir::NamedAttribute attribute : op->getAttrDictionary())
        if (const auto name = llvm::dyn_cast<mlir::FlatSymbolRefAttr>(attribute.getValue()))
          if (auto named = symbols.lookup<mlir::func::FuncOp>(name.getAttr())) needed.insert(named);
    });
  }
  for (auto function : llvm::make_early_inc_range(module.getOps<mlir::func::FuncOp>()))
    if (!needed.contains(function)) function.erase();
}

} // namespace top::ir
