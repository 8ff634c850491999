#include "object/limits.h"

#include <top/ir/builder.h>
#include <top/ir/diagnostics.h>
#include <top/ir/program.h>
#include <top/runtime/reports.h>
#include <top/transforms/transforms.h>

namespace top::codegen::object {
namespace {

[[noreturn]] void refuse(ir::HostCallOp call) {
  const llvm::StringRef name = call.getCallee();
  std::string what = fmt::format("call the host function {}; compute its inputs and its outputs' "
                                 "uses in two entry points, and call it between them",
                                 name.str());
  if (name == reports::print)
    what = "print; remove the debug_print or the progress option, and return the values";
  if (name.starts_with("top.sparse"))
    what = "solve a sparse system; use a dense matrix, or set sparse to false in least_squares";
  if (name.starts_with("top.fft"))
    what = "transform a length that comes from data; pad the signal to a static one";
  if (name.starts_with("top.mpi")) what = "take part in a collective; compile a module";
  ir::fail(call.getLoc(), ErrorKind::unsupported, "an object cannot {}", what);
}

} // namespace

void requireStaticSizes(mlir::ModuleOp module) {
  for (mlir::func::FuncOp function : module.getOps<mlir::func::FuncOp>()) {
    if (!function.isPublic()) continue;
    const Signature signature = ir::signatureOf(function);
    for (const auto& [index, argument] : llvm::enumerate(signature.arguments))
      if (!is_static(argument.spec.shape))
        ir::fail(function.getLoc(), ErrorKind::unsupported,
                 "an object needs static sizes, but {} is {}; fix them with --bind, or "
                 "Graph::specialize",
                 describe_argument(signature, index), argument.spec);
    for (const mlir::Value result : function.front().getTerminator()->getOperands())
      if (!ir::typeOf(result).isStatic())
        ir::fail(result.getLoc(), ErrorKind::unsupported,
                 "an object cannot return {}, whose size comes from data; pad it to its bound, and "
                 "return the size too",
                 ir::typeOf(result).getSpec());
  }
}

void leaveRuntime(mlir::func::FuncOp function, const ObjectOptions& options) {
  bool hasChecks = false;
  function.walk([&](ir::HostCallOp call) {
    if (call.getCallee() != reports::check && call.getCallee() != reports::nan) refuse(call);
    if (call.getNumOperands() == 0 || call.getNumResults() != 0 ||
        ir::typeOf(call.getOperand(0)).getDtype() != bool_ ||
        ir::typeOf(call.getOperand(0)).getNumElements() != 1)
      ir::fail(call.getLoc(), ErrorKind::invalid_program, "malformed call of {}",
               call.getCallee().str());
    // A status has no room for the values that a message would show.
    ir::Builder builder(call.getLoc(), call);
    const mlir::Value fails =
        call.getCallee() == reports::nan ? builder.scalar(bool_, 1) : call.getOperand(0);
    call->setOperands(fails);
    hasChecks = true;
  });
  if (hasChecks) transforms::simplify(function);
  if (options.loopBytes > 0) return;
  function.walk([](ir::PushOp push) {
    mlir::Operation* loop = push->getParentOfType<ir::WhileOp>();
    ir::fail((loop != nullptr ? loop : push)->getLoc(), ErrorKind::unsupported,
             "the gradient of this loop stores each step, and an object has no heap; use a scan "
             "or, in C++, a while_loop with max_steps; or reserve room with --loop-bytes, which is "
             "loop_bytes in C++");
  });
}

void requireSelfContained(const Frames& frames) {
  for (const Frame& frame : llvm::make_second_range(frames))
    for (const std::string& callee : frame.callees)
      if (!frames.contains(callee) && !callee.starts_with("__aeabi_") &&
          !llvm::is_contained<std::string_view>({"memcpy", "memmove", "memset"},
                                                std::string_view(callee)))
        throw Error(ErrorKind::internal, "the object would need the function " + callee);
}

} // namespace top::codegen::object
