// The elementwise ops, one to a row. Code outside the dialect sees them only as `ElementwiseOp`
// and the enum `Elementwise`.
#ifndef TOP_ELEMENTWISE_TD
#define TOP_ELEMENTWISE_TD

include "top/ir/base.td"

// takes        A letter for each class of dtype that the operands may share: (b)ool, (i)nteger,
//              (f)loating-point, (c)omplex.
// stablehlo    The op that it is imported from and exported as, if there is one.
// cost         Roughly its simple vector instructions in f32, in f64 and on integers. The last that
//              is given stands for the rest.
// gives        A `ResultRule`.
// approximate  The classes in which IEEE 754 does not fix the result.
class Row<string name, int arity, string takes, string stablehlo, list<int> cost = [1],
          string gives = "same", string approximate = "", list<Trait> traits = []>
    : Top_Op<name, [Pure, ElementwiseOp, Pointwise, Fusible, InScalarBody, AnySize] # traits> {
  defvar costs = cost # !listsplat(cost[!sub(!size(cost), 1)], !sub(3, !size(cost)));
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
      arity # ", \"" # takes # "\", ResultRule::" # gives # ", \"" # approximate # "\", \"" #
      stablehlo # "\", {" # !interleave(costs, ", ") # "}};\n" #
      "Elementwise getKind() { return info.kind; }";
  let extraClassDefinition = [{
    ::mlir::LogicalResult $cppClass::verify() { return verifyOp(*this); }
    ::mlir::OpFoldResult $cppClass::fold(FoldAdaptor adaptor) {
      return foldElementwise(*this, adaptor.getInputs());
    }
  }];
}

// A row that is computed to within a few units in the last place.
class Function<string name, int arity, string takes, string stablehlo, list<int> cost>
    : Row<name, arity, takes, stablehlo, cost, approximate="fc">;

defset list<Row> Rows = {
def AddOp          : Row<"add", 2, "ifc", "stablehlo.add", traits=[Commutative]>;
def SubOp          : Row<"sub", 2, "ifc", "stablehlo.subtract">;
def MulOp          : Row<"mul", 2, "ifc", "stablehlo.multiply", approximate="c",
                         traits=[Commutative]>;
// a * b + c, rounded once
def FmaOp          : Row<"fma", 3, "f", "stablehlo.fma">;
def DivOp          : Row<"div", 2, "ifc", "stablehlo.divide", cost=[6, 6, 40], approximate="c">;
def RemOp          : Row<"rem", 2, "if", "stablehlo.remainder", cost=[24, 24, 40]>;
def PowOp          : Function<"pow", 2, "ifc", "stablehlo.power", cost=[100, 130, 40]>;
def MaxOp          : Row<"max", 2, "ifc", "stablehlo.maximum", cost=[3, 3, 1]>;
def MinOp          : Row<"min", 2, "ifc", "stablehlo.minimum", cost=[3, 3, 1]>;
def NegOp          : Row<"neg", 1, "ifc", "stablehlo.negate">;
def AbsOp          : Row<"abs", 1, "ifc", "stablehlo.abs", gives="real", approximate="c">;
def SignOp         : Row<"sign", 1, "ifc", "stablehlo.sign", cost=[4], approximate="c">;
// (low, x, high)
def ClampOp        : Row<"clamp", 3, "if", "stablehlo.clamp", cost=[6, 6, 2]>;
// (bool, if true, if false)
def SelectOp       : Row<"select", 3, "bifc", "stablehlo.select", gives="selected">;
def StopGradientOp : Row<"stop_gradient", 1, "bifc", "", cost=[0]>;

// Complex numbers are ordered by real part, then imaginary part.
def EqOp           : Row<"eq", 2, "bifc", "", gives="boolean", traits=[Commutative]>;
def NeOp           : Row<"ne", 2, "bifc", "", gives="boolean", traits=[Commutative]>;
def LtOp           : Row<"lt", 2, "bifc", "", gives="boolean">;
def LeOp           : Row<"le", 2, "bifc", "", gives="boolean">;
def GtOp           : Row<"gt", 2, "bifc", "", gives="boolean">;
def GeOp           : Row<"ge", 2, "bifc", "", gives="boolean">;
def IsFiniteOp     : Row<"is_finite", 1, "f", "stablehlo.is_finite", gives="boolean">;

def AndOp          : Row<"and", 2, "bi", "stablehlo.and", traits=[Commutative]>;
def OrOp           : Row<"or", 2, "bi", "stablehlo.or", traits=[Commutative]>;
def XorOp          : Row<"xor", 2, "bi", "stablehlo.xor", traits=[Commutative]>;
def NotOp          : Row<"not", 1, "bi", "stablehlo.not">;
def ShlOp          : Row<"shl", 2, "i", "stablehlo.shift_left">;
def LshrOp         : Row<"lshr", 2, "i", "stablehlo.shift_right_logical">;
def AshrOp         : Row<"ashr", 2, "i", "stablehlo.shift_right_arithmetic">;
def PopcountOp     : Row<"popcount", 1, "i", "stablehlo.popcnt", cost=[12]>;
def ClzOp          : Row<"clz", 1, "i", "stablehlo.count_leading_zeros", cost=[12]>;

def ComplexOp      : Row<"complex", 2, "f", "stablehlo.complex", gives="complex">;
def RealOp         : Row<"real", 1, "c", "stablehlo.real", gives="real">;
def ImagOp         : Row<"imag", 1, "c", "stablehlo.imag", gives="real">;
def ConjOp         : Row<"conj", 1, "c", "chlo.conj">;

def FloorOp        : Row<"floor", 1, "f", "stablehlo.floor">;
def CeilOp         : Row<"ceil", 1, "f", "stablehlo.ceil">;
def RoundEvenOp    : Row<"round_even", 1, "f", "stablehlo.round_nearest_even">;
def RoundAwayOp    : Row<"round_away", 1, "f", "stablehlo.round_nearest_afz", cost=[4]>;
def NextAfterOp    : Row<"next_after", 2, "f", "chlo.next_after", cost=[12]>;

def SqrtOp         : Row<"sqrt", 1, "fc", "stablehlo.sqrt", cost=[8], approximate="c">;
def RsqrtOp        : Function<"rsqrt", 1, "fc", "stablehlo.rsqrt", cost=[14]>;
def CbrtOp         : Function<"cbrt", 1, "f", "stablehlo.cbrt", cost=[85, 115]>;
def ExpOp          : Function<"exp", 1, "fc", "stablehlo.exponential", cost=[18, 24]>;
def Exp2Op         : Function<"exp2", 1, "fc", "stablehlo.exp2", cost=[18, 24]>;
def Expm1Op        : Function<"expm1", 1, "fc", "stablehlo.exponential_minus_one", cost=[22, 28]>;
def LogOp          : Function<"log", 1, "fc", "stablehlo.log", cost=[32, 38]>;
def Log2Op         : Function<"log2", 1, "fc", "stablehlo.log2", cost=[32, 38]>;
def Log1pOp        : Function<"log1p", 1, "fc", "stablehlo.log_plus_one", cost=[36, 42]>;
def LogisticOp     : Function<"logistic", 1, "fc", "stablehlo.logistic", cost=[24, 32]>;
def LogaddexpOp    : Function<"logaddexp", 2, "f", "", cost=[58, 70]>;
def SinOp          : Function<"sin", 1, "fc", "stablehlo.sine", cost=[26, 32]>;
def CosOp          : Function<"cos", 1, "fc", "stablehlo.cosine", cost=[26, 32]>;
def TanOp          : Function<"tan", 1, "fc", "stablehlo.tan", cost=[85, 100]>;
def AsinOp         : Function<"asin", 1, "fc", "chlo.asin", cost=[85, 120]>;
def AcosOp         : Function<"acos", 1, "fc", "chlo.acos", cost=[85, 120]>;
def AtanOp         : Function<"atan", 1, "fc", "chlo.atan", cost=[65, 75]>;
def Atan2Op        : Function<"atan2", 2, "fc", "stablehlo.atan2", cost=[100, 95]>;
def SinhOp         : Function<"sinh", 1, "fc", "chlo.sinh", cost=[65]>;
def CoshOp         : Function<"cosh", 1, "fc", "chlo.cosh", cost=[50, 55]>;
def TanhOp         : Function<"tanh", 1, "fc", "stablehlo.tanh", cost=[26, 32]>;
def AsinhOp        : Function<"asinh", 1, "fc", "chlo.asinh", cost=[85, 150]>;
def AcoshOp        : Function<"acosh", 1, "fc", "chlo.acosh", cost=[85, 150]>;
def AtanhOp        : Function<"atanh", 1, "fc", "chlo.atanh", cost=[85, 120]>;
def ErfOp          : Function<"erf", 1, "f", "chlo.erf", cost=[28, 50]>;
def ErfcOp         : Function<"erfc", 1, "f", "chlo.erfc", cost=[90, 130]>;
// exp(x^2) erfc(x)
def ErfcxOp        : Function<"erfcx", 1, "f", "", cost=[100, 150]>;
def ErfInvOp       : Function<"erf_inv", 1, "f", "chlo.erf_inv", cost=[44, 220]>;
def LgammaOp       : Function<"lgamma", 1, "f", "chlo.lgamma", cost=[160, 250]>;
def DigammaOp      : Function<"digamma", 1, "f", "chlo.digamma", cost=[160, 230]>;
// (order, x)
def PolygammaOp    : Function<"polygamma", 2, "f", "chlo.polygamma", cost=[1800, 2800]>;
// Hurwitz's: (s, q)
def ZetaOp         : Function<"zeta", 2, "f", "chlo.zeta", cost=[1600, 2600]>;
def BesselI0eOp    : Function<"bessel_i0e", 1, "f", "", cost=[130, 170]>;
def BesselI1eOp    : Function<"bessel_i1e", 1, "f", "chlo.bessel_i1e", cost=[130, 170]>;
}

def Top_Elementwise : Top_Enum<"Elementwise", "an elementwise op", !foreach(row, Rows, row.kind)> {
  let genSpecializedAttr = 0;
}

#endif
