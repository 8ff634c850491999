// What passes need to know of an op. A pass asks `has<trait::View>(op)` or `isa<MoveOp>(op)`, and
// keeps no list of ops. Without a trait, an op is treated in the way that is always safe.
#ifndef TOP_TRAITS_TD
#define TOP_TRAITS_TD

include "mlir/IR/OpBase.td"

// Each also needs a line in traits.h.
class Top_Trait<string name> : NativeOpTrait<name> {
  let cppNamespace = "::top::ir::trait";
}

class Top_Interface<string name> : OpInterface<name> {
  let cppNamespace = "::top::ir";
}

//===--- What the op computes ---===//

// Each element of the result comes from the same element of each operand.
def Pointwise : Top_Trait<"Pointwise">;
// Its result is its one operand, so it is there for the sake of a pass.
def Identity : Top_Trait<"Identity">;
// It picks elements of its one operand by arithmetic on their indices.
def View : Top_Trait<"View">;
// It is linear in its inexact operands, with coefficients that are finite constants.
def Linear : Top_Trait<"Linear">;
// An element of the result sums or otherwise combines many, by arithmetic of the op's own.
def Accumulates : Top_Trait<"Accumulates">;
// Its region is a function of scalars, which it applies to elements.
def ScalarBody : Top_Trait<"ScalarBody">;
// It runs its regions as a loop or a branch.
def ControlFlow : Top_Trait<"ControlFlow">;
// It factorises matrices. Some of its results may have elements when the matrices have none.
def Factorization : Top_Trait<"Factorization">;

def MoveOp : Top_Interface<"MoveOp"> {
  let description = "Each element of the result is a copy of an element of a source.";
  let methods = [InterfaceMethod<"The operands that are not indices.", "::mlir::OperandRange",
                                 "getSources", (ins), "", "return $_op->getOperands();">];
}

def ElementwiseOp : Top_Interface<"ElementwiseOp"> {
  let description = "A row of the table in elementwise.td.";
  let methods = [InterfaceMethod<"", "::top::ir::Elementwise", "getKind">];
}

//===--- Where it may stand ---===//

// It may be in the body of a reduction, a scatter or a sort.
def InScalarBody : Top_Trait<"InScalarBody">;
// Its operands and results may have block types.
def TakesBlocks : Top_Trait<"TakesBlocks">;
// No attribute holds a size, so it stays valid if equal sizes are all replaced by another.
def AnySize : Top_Trait<"AnySize">;
// It must not run where the program would not have run it: it may fail, wait or never end.
def NoSpeculation : Top_Trait<"NoSpeculation">;

//===--- How it is compiled ---===//

// Any one element of the result can be computed by itself, inside the kernel that reads it.
def Fusible : Top_Trait<"Fusible">;
// The host function carries it out on arrays in memory, with no kernel.
def RunsOnHost : Top_Trait<"RunsOnHost">;
// `codegen/expand/composites.cpp` writes it with simpler ops or a library, to suit the machine.
def Composite : Top_Trait<"Composite">;

def DecomposableOp : Top_Interface<"DecomposableOp"> {
  let description = [{
    The op has one way to be written with others, in `ir/builder/decompositions.cpp`. Code
    generation and export both use that.
  }];
  let methods = [InterfaceMethod<"Builds the values of the results.",
                                 "::llvm::SmallVector<::mlir::Value>", "decompose",
                                 (ins "::top::ir::Builder&":$builder)>];
}
def Decomposable : DeclareOpInterfaceMethods<DecomposableOp>;

#endif
