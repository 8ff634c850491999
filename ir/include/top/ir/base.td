// The dialect, its types and its attributes.
#ifndef TOP_BASE_TD
#define TOP_BASE_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"
include "top/ir/traits.td"

def Top_Dialect : Dialect {
  let name = "top";
  let cppNamespace = "::top::ir";
  let summary = "Array programs with value semantics and symbolic sizes";
  let description = [{
    An op means what its StableHLO namesake means. Nothing broadcasts or converts implicitly.
    Regions have one block and may use the values around them, except the scalar bodies of
    reductions, scatters and sorts, which use only their arguments and constants.
  }];
  let dependentDialects = ["::mlir::func::FuncDialect"];
  let hasConstantMaterializer = 1;
  let useDefaultAttributePrinterParser = 1;
  let extraClassDeclaration = [{
    ::mlir::Type parseType(::mlir::DialectAsmParser& parser) const override;
    void printType(::mlir::Type type, ::mlir::DialectAsmPrinter& printer) const override;
    void registerTypesAndAttributes();
    void registerElementwiseOps();
  }];
}

def Top_Array : TypeDef<Top_Dialect, "Array"> {
  let summary = "array";
  let description = [{
    Written `f32[batch,3]` in the dialect's ops, and `!top<f32[batch,3]>` elsewhere.
  }];
  let mnemonic = "array";
  let parameters = (ins "::top::DType":$dtype, ArrayRefParameter<"::top::Dim">:$shape);
  let hasCustomAssemblyFormat = 1;
  let extraClassDeclaration = [{
    static ArrayType of(::mlir::MLIRContext* context, const Spec& spec) {
      return get(context, spec.dtype, spec.shape);
    }
    int64_t getRank() const { return static_cast<int64_t>(getShape().size()); }
    Spec getSpec() const { return {getDtype(), getShape().vec()}; }
    Dim getNumElements() const { return element_count(getShape()); }
    bool isStatic() const { return is_static(getShape()); }
    ArrayType withDtype(DType dtype) const { return get(getContext(), dtype, getShape()); }
    ArrayType withShape(::llvm::ArrayRef<Dim> shape) const {
      return get(getContext(), getDtype(), shape);
    }
  }];
}

def Top_Stack : TypeDef<Top_Dialect, "Stack"> {
  let summary = "stack";
  let description = [{ An immutable stack of arrays or of stacks, written `stack<f32[3]>`. }];
  let mnemonic = "stack";
  let parameters = (ins "::mlir::Type":$element);
  let hasCustomAssemblyFormat = 1;
}

def Top_Value : AnyTypeOf<[Top_Array, Top_Stack]>;

def Top_DimAttr : AttrDef<Top_Dialect, "Dim"> {
  let mnemonic = "dim";
  let parameters = (ins "::top::Dim":$value);
  let hasCustomAssemblyFormat = 1;
  let returnType = "::top::Dim";
  let convertFromStorage = "$_self.getValue()";
  let constBuilderCall = "::top::ir::DimAttr::get($_builder.getContext(), $0)";
}

def Top_DimsAttr : AttrDef<Top_Dialect, "Dims"> {
  let mnemonic = "dims";
  let parameters = (ins ArrayRefParameter<"::top::Dim">:$value);
  let hasCustomAssemblyFormat = 1;
  let returnType = "::llvm::ArrayRef<::top::Dim>";
  let convertFromStorage = "$_self.getValue()";
  let constBuilderCall = "::top::ir::DimsAttr::get($_builder.getContext(), $0)";
}

def Top_IndexingAttr : AttrDef<Top_Dialect, "Indexing"> {
  let summary = "How a gather or scatter places its windows";
  let description = [{
    StableHLO's dimension numbers, with the index vector always the last axis of the indices.

    | Here | In a gather | In a scatter |
    |---|---|---|
    | `window` | `offset_dims` | `update_window_dims` |
    | `collapsed` | `collapsed_slice_dims` | `inserted_window_dims` |
    | `operandBatch` | `operand_batching_dims` | `input_batching_dims` |
    | `indexBatch` | `start_indices_batching_dims` | `scatter_indices_batching_dims` |
    | `indexed` | `start_index_map` | `scatter_dims_to_operand_dims` |
  }];
  let mnemonic = "indexing";
  let parameters = (ins ArrayRefParameter<"int64_t">:$window,
                        ArrayRefParameter<"int64_t">:$collapsed,
                        ArrayRefParameter<"int64_t">:$operandBatch,
                        ArrayRefParameter<"int64_t">:$indexBatch,
                        ArrayRefParameter<"int64_t">:$indexed);
  let hasCustomAssemblyFormat = 1;
}

// An enum whose cases are numbered in the order given.
class Top_Enum<string name, string summary, list<string> cases>
    : I32EnumAttr<name, summary, !foreach(i, !range(cases), I32EnumAttrCase<cases[i], i>)> {
  let cppNamespace = "::top::ir";
}

def Top_Combiner : Top_Enum<"Combiner", "how two elements become one",
    ["add", "mul", "max", "min", "all", "any", "logaddexp", "set"]>;
def Top_CollectiveKind : Top_Enum<"CollectiveKind", "an exchange between replicas",
    ["all_reduce", "all_gather", "reduce_scatter", "all_to_all", "permute", "broadcast",
     "replicated"]>;
def Top_FftKind : Top_Enum<"FftKind", "a Fourier transform", ["fft", "ifft", "rfft", "irfft"]>;
def Top_MatrixForm : Top_Enum<"MatrixForm", "what reflections reduce a matrix to",
    ["triangular", "pivoted", "hessenberg", "tridiagonal"]>;

// Its verifier applies the op's type rule, which is its `infer` in ir/dialect/verifiers.cpp.
class Top_Op<string mnemonic, list<Trait> traits = []> : Op<Top_Dialect, mnemonic, traits> {
  let hasVerifier = 1;
  defvar check = "() { return verifyOp(*this); }\n";
  let extraClassDefinition =
      !if(hasVerifier, "::mlir::LogicalResult $cppClass::verify" # check, "") #
      !if(hasRegionVerifier, "::mlir::LogicalResult $cppClass::verifyRegions" # check, "");
}

#endif
