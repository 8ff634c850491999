// The elementwise ops, one to a row. Code outside the dialect sees them only as `ElementwiseOp`
// and the enum `Elementwise`.
#ifndef TOP_ELEMENTWISE_TD
#define TOP_ELEMENTWISE_TD

include "top/ir/base.td"

// `takes` has a letter for each class of dtype that the operands may share: (b)ool, (i)nteger,
// (f)loating-point, (c)omplex. `gives` is a `ResultRule`.
class Row<string name, int arity, string takes, string gives = "same", list<Trait> traits = []>
    : Top_Op<name, [Pure, Top_ElementwiseInterface] # traits> {
  string kind = !cond(!eq(name, "and") : "and_", !eq(name, "or") : "or_",
                      !eq(name, "xor") : "xor_", !eq(name, "not") : "not_", true : name);
  let arguments = (ins Variadic<Top_Array>:$inputs);
  let results = (outs Top_Array:$result);
  let assemblyFormat =
      "$inputs attr-dict `:` custom<ElementwiseTypes>(ref($inputs), type($inputs), type($result))";
  // `Builder::apply` makes these ops by name. ODS insists on one builder, with a body.
  let skipDefaultBuilders = 1;
  let builders = [OpBuilder<(ins), [{ (void)$_state; }]>];
  let hasFolder = 1;
  let extraClassDeclaration =
      "static constexpr ElementwiseInfo info{Elementwise::" # kind # ", \"top." # name # "\", " #
      arity # ", \"" # takes # "\", ResultRule::" # gives # "};\n" #
      "Elementwise getKind() { return info.kind; }";
  let extraClassDefinition = [{
    ::mlir::LogicalResult $cppClass::verify() { return verifyElementwise(*this); }
    ::mlir::OpFoldResult $cppClass::fold(FoldAdaptor adaptor) {
      return foldElementwise(*this, adaptor.getInputs());
    }
  }];
}

defset list<Row> Rows = {
def AddOp          : Row<"add", 2, "ifc", "same", [Commutative]>;
def SubOp          : Row<"sub", 2, "ifc">;
def MulOp          : Row<"mul", 2, "ifc", "same", [Commutative]>;
// a * b + c, rounded once
def FmaOp          : Row<"fma", 3, "f">;
def DivOp          : Row<"div", 2, "ifc">;
def RemOp          : Row<"rem", 2, "if">;
def PowOp          : Row<"pow", 2, "ifc">;
def MaxOp          : Row<"max", 2, "ifc">;
def MinOp          : Row<"min", 2, "ifc">;
def NegOp          : Row<"neg", 1, "ifc">;
def AbsOp          : Row<"abs", 1, "ifc", "real">;
def SignOp         : Row<"sign", 1, "ifc">;
// (low, x, high)
def ClampOp        : Row<"clamp", 3, "if">;
// (bool, if true, if false)
def SelectOp       : Row<"select", 3, "bifc", "selected">;
def StopGradientOp : Row<"stop_gradient", 1, "bifc">;

// Complex numbers are ordered by real part, then imaginary part.
def EqOp           : Row<"eq", 2, "bifc", "boolean", [Commutative]>;
def NeOp           : Row<"ne", 2, "bifc", "boolean", [Commutative]>;
def LtOp           : Row<"lt", 2, "bifc", "boolean">;
def LeOp           : Row<"le", 2, "bifc", "boolean">;
def GtOp           : Row<"gt", 2, "bifc", "boolean">;
def GeOp           : Row<"ge", 2, "bifc", "boolean">;
def IsFiniteOp     : Row<"is_finite", 1, "f", "boolean">;

def AndOp          : Row<"and", 2, "bi", "same", [Commutative]>;
def OrOp           : Row<"or", 2, "bi", "same", [Commutative]>;
def XorOp          : Row<"xor", 2, "bi", "same", [Commutative]>;
def NotOp          : Row<"not", 1, "bi">;
def ShlOp          : Row<"shl", 2, "i">;
def LshrOp         : Row<"lshr", 2, "i">;
def AshrOp         : Row<"ashr", 2, "i">;
def PopcountOp     : Row<"popcount", 1, "i">;
def ClzOp          : Row<"clz", 1, "i">;

def ComplexOp      : Row<"complex", 2, "f", "complex">;
def RealOp         : Row<"real", 1, "c", "real">;
def ImagOp         : Row<"imag", 1, "c", "real">;
def ConjOp         : Row<"conj", 1, "c">;

def FloorOp        : Row<"floor", 1, "f">;
def CeilOp         : Row<"ceil", 1, "f">;
def RoundEvenOp    : Row<"round_even", 1, "f">;
def RoundAwayOp    : Row<"round_away", 1, "f">;
def NextAfterOp    : Row<"next_after", 2, "f">;

def SqrtOp         : Row<"sqrt", 1, "fc">;
def RsqrtOp        : Row<"rsqrt", 1, "fc">;
def CbrtOp         : Row<"cbrt", 1, "f">;
def ExpOp          : Row<"exp", 1, "fc">;
def Exp2Op         : Row<"exp2", 1, "fc">;
def Expm1Op        : Row<"expm1", 1, "fc">;
def LogOp          : Row<"log", 1, "fc">;
def Log2Op         : Row<"log2", 1, "fc">;
def Log1pOp        : Row<"log1p", 1, "fc">;
def LogisticOp     : Row<"logistic", 1, "fc">;
def LogaddexpOp    : Row<"logaddexp", 2, "f">;
def SinOp          : Row<"sin", 1, "fc">;
def CosOp          : Row<"cos", 1, "fc">;
def TanOp          : Row<"tan", 1, "fc">;
def AsinOp         : Row<"asin", 1, "fc">;
def AcosOp         : Row<"acos", 1, "fc">;
def AtanOp         : Row<"atan", 1, "fc">;
def Atan2Op        : Row<"atan2", 2, "fc">;
def SinhOp         : Row<"sinh", 1, "fc">;
def CoshOp         : Row<"cosh", 1, "fc">;
def TanhOp         : Row<"tanh", 1, "fc">;
def AsinhOp        : Row<"asinh", 1, "fc">;
def AcoshOp        : Row<"acosh", 1, "fc">;
def AtanhOp        : Row<"atanh", 1, "fc">;
def ErfOp          : Row<"erf", 1, "f">;
def ErfcOp         : Row<"erfc", 1, "f">;
def ErfInvOp       : Row<"erf_inv", 1, "f">;
def LgammaOp       : Row<"lgamma", 1, "f">;
def DigammaOp      : Row<"digamma", 1, "f">;
// (order, x)
def PolygammaOp    : Row<"polygamma", 2, "f">;
// Hurwitz's: (s, q)
def ZetaOp         : Row<"zeta", 2, "f">;
def BesselI0eOp    : Row<"bessel_i0e", 1, "f">;
def BesselI1eOp    : Row<"bessel_i1e", 1, "f">;
}

def Top_Elementwise : Top_Enum<"Elementwise", "an elementwise op", !foreach(row, Rows, row.kind)> {
  let genSpecializedAttr = 0;
}

#endif
