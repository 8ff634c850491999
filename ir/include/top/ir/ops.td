// Every op that is not a row of elementwise.td.
#ifndef TOP_OPS_TD
#define TOP_OPS_TD

include "top/ir/base.td"

class Top_ArrayOp<string mnemonic, list<Trait> traits = []> : Top_Op<mnemonic, [Pure] # traits> {
  let results = (outs Top_Array:$result);
}

// An op on one array, `input`. `attributes` is the format of the rest.
class Top_UnaryOp<string mnemonic, list<Trait> traits, string attributes = "">
    : Top_ArrayOp<mnemonic, traits> {
  let assemblyFormat = "$input " # attributes # " attr-dict `:` type($input) `->` type($result)";
}

defvar Moves = [MoveOp, Linear];
defvar Views = Moves # [View, Fusible];

// For a `MoveOp` whose first `count` operands are its sources, and whose others are indices.
class Top_Sources<int count> {
  code declaration = "::mlir::OperandRange getSources() { return getOperands().take_front(" #
                     count # "); }";
}

//===--- Sources ---===//

def Top_ConstantOp : Top_ArrayOp<"constant", [ConstantLike, InScalarBody]> {
  let summary = "Literal elements. An array of equal elements is a broadcast scalar instead.";
  let arguments = (ins ElementsAttr:$value);
  let hasCustomAssemblyFormat = 1;
  let hasFolder = 1;
}

def Top_IotaOp : Top_ArrayOp<"iota", [Fusible, AnySize]> {
  let summary = "Each element is its own index along `axis`";
  let arguments = (ins I64Attr:$axis);
  let assemblyFormat = "`axis` $axis attr-dict `:` type($result)";
}

def Top_SizeOp : Top_ArrayOp<"size", [Fusible, InScalarBody]> {
  let summary = "The value of a size, as an i64 scalar";
  let arguments = (ins Top_DimAttr:$value);
  let assemblyFormat = "$value attr-dict `:` type($result)";
  let hasFolder = 1;
}

//===--- Sizes ---===//

// Neither has a result. Other ops depend on them through their sizes, so both count as effects.

def Top_DefineSizeOp : Top_Op<"define_size", [MemoryEffects<[MemWrite]>, RunsOnHost]> {
  let summary = "Gives `symbol` the value of an integer scalar, clamped to between 0 and `bound`";
  let description = [{
    The symbol lasts to the end of the block. It may be in the results of a function, but not in
    those of a loop or a branch. If it has a value already, it keeps that one.
  }];
  let arguments = (ins Top_Array:$value, Top_DimAttr:$symbol, Top_DimAttr:$bound);
  let assemblyFormat = "$symbol `=` $value `at_most` $bound attr-dict `:` type($value)";
}

def Top_RequireOp : Top_Op<"require", [MemoryEffects<[MemWrite]>, RunsOnHost]> {
  let summary = "A constraint on the symbols: a call fails unless `size` is at least `least`";
  let arguments = (ins Top_DimAttr:$size, Top_DimAttr:$least);
  let assemblyFormat = "$size `at_least` $least attr-dict";
}

//===--- Element types ---===//

let hasFolder = 1 in {
def Top_ConvertOp : Top_UnaryOp<"convert", [Pointwise, Linear, Fusible, InScalarBody, AnySize]> {
  let summary = "The nearest value of another dtype";
  let description = [{
    A float becomes an integer by truncation and saturates, with NaN giving 0. A complex number
    loses its imaginary part, except that anything other than zero is true.
  }];
  let arguments = (ins Top_Array:$input);
}

def Top_BitcastOp : Top_UnaryOp<"bitcast", [Fusible, InScalarBody, TakesBlocks, AnySize]> {
  let summary = "The same bits as another dtype. The narrower side has one more, last, axis.";
  let description = [{ A block type goes only to and from `u8`, and each row stays a row. }];
  let arguments = (ins Top_Array:$input);
}
}

def Top_ReducePrecisionOp
    : Top_UnaryOp<"reduce_precision", [Pointwise, Linear, Fusible, InScalarBody],
                  "`exponent` $exponent_bits `mantissa` $mantissa_bits"> {
  let arguments = (ins Top_Array:$input, I64Attr:$exponent_bits, I64Attr:$mantissa_bits);
}

//===--- Layout ---===//

let hasFolder = 1 in {
def Top_BroadcastOp : Top_UnaryOp<"broadcast", Views # [AnySize], "`axes` $axes"> {
  let summary = "Axis i of the input, of the same size or 1, becomes axis `axes[i]`, in any order";
  let arguments = (ins Top_Array:$input, DenseI64ArrayAttr:$axes);
}

def Top_ReshapeOp : Top_UnaryOp<"reshape", Views> {
  let arguments = (ins Top_Array:$input);
}

def Top_TransposeOp : Top_UnaryOp<"transpose", Views # [AnySize], "$permutation"> {
  let summary = "Axis i of the result is axis `permutation[i]` of the input";
  let arguments = (ins Top_Array:$input, DenseI64ArrayAttr:$permutation);
}

def Top_ReverseOp : Top_UnaryOp<"reverse", Views # [AnySize], "`axes` $axes"> {
  let arguments = (ins Top_Array:$input, DenseI64ArrayAttr:$axes);
}

def Top_SliceOp : Top_UnaryOp<"slice", Views, "`from` $starts `to` $limits `by` $strides"> {
  let arguments = (ins Top_Array:$input, Top_DimsAttr:$starts, Top_DimsAttr:$limits,
                       DenseI64ArrayAttr:$strides);
}

def Top_PadOp : Top_ArrayOp<"pad", Moves # [Fusible]> {
  let summary = "Surrounds and interleaves elements with a scalar. Negative edges crop.";
  let arguments = (ins Top_Array:$input, Top_Array:$fill, Top_DimsAttr:$low, Top_DimsAttr:$high,
                       DenseI64ArrayAttr:$interior);
  let assemblyFormat = [{
    $input `,` $fill `low` $low `high` $high `interior` $interior attr-dict
    `:` type($input) `,` type($fill) `->` type($result)
  }];
}

def Top_ConcatenateOp : Top_ArrayOp<"concatenate", Moves> {
  let arguments = (ins Variadic<Top_Array>:$inputs, I64Attr:$axis);
  let assemblyFormat =
      "$inputs `axis` $axis attr-dict `:` custom<Types>(type($inputs)) `->` type($result)";
}
}

def Top_WindowsOp : Top_UnaryOp<"windows", Views, "`strides` $strides `dilations` $dilations"> {
  let summary = "Every position of a sliding window";
  let description = [{
    The result has twice the input's rank: `result[p..., w...] = input[p * stride + w * dilation]`,
    for each position p at which the whole window fits. Pooling is a reduction of this.
  }];
  let arguments = (ins Top_Array:$input, DenseI64ArrayAttr:$strides, DenseI64ArrayAttr:$dilations);
}

def Top_OverlapAddOp
    : Top_UnaryOp<"overlap_add", [Linear, Accumulates], "`strides` $strides `dilations` $dilations"> {
  let summary = "The transpose of `windows`: sums each element into the place that it came from";
  let arguments = (ins Top_Array:$input, DenseI64ArrayAttr:$strides, DenseI64ArrayAttr:$dilations);
}

//===--- Indexing by data ---===//

def Top_DynamicSliceOp : Top_ArrayOp<"dynamic_slice", Moves # [Fusible, AnySize]> {
  let extraClassDeclaration = Top_Sources<1>.declaration;
  let summary = "A window at integer scalars, one for each axis, clamped so that it fits";
  let arguments = (ins Top_Array:$input, Variadic<Top_Array>:$starts);
  let assemblyFormat = [{
    $input `[` $starts `]` attr-dict
    `:` type($input) `at` `(` custom<Types>(type($starts)) `)` `->` type($result)
  }];
}

def Top_DynamicUpdateSliceOp
    : Top_ArrayOp<"dynamic_update_slice", Moves # [AnySize, AllTypesMatch<["input", "result"]>]> {
  let extraClassDeclaration = Top_Sources<2>.declaration;
  let arguments = (ins Top_Array:$input, Top_Array:$update, Variadic<Top_Array>:$starts);
  let assemblyFormat = [{
    $input `[` $starts `]` `,` $update attr-dict
    `:` type($input) `at` `(` custom<Types>(type($starts)) `)` `,` type($update)
  }];
}

def Top_GatherOp : Top_ArrayOp<"gather", Moves # [Fusible, AnySize]> {
  let extraClassDeclaration = Top_Sources<1>.declaration;
  let summary = "Windows at many places, each clamped so that it fits";
  let description = [{ The result's `window` axes give the sizes of a window. }];
  let arguments = (ins Top_Array:$input, Top_Array:$indices, Top_IndexingAttr:$indexing);
  let assemblyFormat = [{
    $input `[` $indices `]` $indexing attr-dict
    `:` type($input) `,` type($indices) `->` type($result)
  }];
}

def Top_ScatterOp
    : Top_ArrayOp<"scatter", [Accumulates, AnySize, AllTypesMatch<["input", "result"]>]> {
  let summary = "Combines windows of updates into a copy of the input";
  let description = [{
    A window that does not fit is dropped whole. Windows apply in row-major order of the indices,
    so under `set` the last one wins. `unique` promises that no two windows overlap.
  }];
  let arguments = (ins Top_Array:$input, Top_Array:$indices, Top_Array:$updates,
                       Top_Combiner:$combiner, Top_IndexingAttr:$indexing, UnitAttr:$unique);
  let assemblyFormat = [{
    $combiner $input `[` $indices `]` `,` $updates $indexing (`unique` $unique^)? attr-dict
    `:` type($input) `,` type($indices) `,` type($updates)
  }];
}

def Top_ScatterWithOp : Top_Op<"scatter_with", [Pure, ScalarBody, SameVariadicOperandSize]> {
  let summary = "`scatter` on several arrays, with a body from (old..., update...) to new...";
  let arguments = (ins Variadic<Top_Array>:$inputs, Top_Array:$indices,
                       Variadic<Top_Array>:$updates, Top_IndexingAttr:$indexing);
  let results = (outs Variadic<Top_Array>:$results);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = [{
    `(` $inputs `)` `[` $indices `]` `(` $updates `)` $indexing attr-dict
    `:` `(` custom<Types>(type($inputs)) `)` `,` type($indices) `,`
    `(` custom<Types>(type($updates)) `)` `->` custom<Types>(type($results)) custom<Body>($body)
  }];
}

//===--- Reductions ---===//

def Top_ReduceOp : Top_ArrayOp<"reduce", [Accumulates, AnySize]> {
  let summary = "Combines the elements along ascending `axes`; none at all give the identity";
  let description = [{
    `all` and `any` are bitwise on integers. The derivative of `max` or `min` is shared evenly
    among ties, unless `first_wins` gives it to the first in row-major order, as pooling does.
  }];
  let arguments = (ins Top_Array:$input, Top_Combiner:$combiner, DenseI64ArrayAttr:$axes,
                       UnitAttr:$first_wins);
  let assemblyFormat = [{
    $combiner $input `axes` $axes (`first_wins` $first_wins^)? attr-dict
    `:` type($input) `->` type($result)
  }];
  let hasFolder = 1;
}

def Top_ReduceWithOp : Top_Op<"reduce_with", [Pure, ScalarBody, SameVariadicOperandSize]> {
  let summary = "Folds several arrays in row-major order along ascending `axes`";
  let description = [{ The body maps scalars (accumulators..., elements...) to accumulators. }];
  let arguments = (ins Variadic<Top_Array>:$inputs, Variadic<Top_Array>:$inits,
                       DenseI64ArrayAttr:$axes);
  let results = (outs Variadic<Top_Array>:$results);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = [{
    `(` $inputs `)` `init` `(` $inits `)` `axes` $axes attr-dict
    `:` `(` custom<Types>(type($inputs)) `)` `,` `(` custom<Types>(type($inits)) `)`
    `->` custom<Types>(type($results)) custom<Body>($body)
  }];
}

def Top_CumulativeOp
    : Top_ArrayOp<"cumulative", [Accumulates, AnySize, AllTypesMatch<["input", "result"]>]> {
  let summary = "Each element combined with all before it along `axis`, or with all after it";
  let arguments = (ins Top_Array:$input, Top_Combiner:$combiner, I64Attr:$axis, UnitAttr:$reverse);
  let assemblyFormat =
      "$combiner $input `axis` $axis (`reverse` $reverse^)? attr-dict `:` type($input)";
}

def Top_SortOp : Top_Op<"sort", [Pure, ScalarBody, AnySize]> {
  let summary = "Sorts arrays together, stably. The body maps (a0, b0, a1, b1...) to a < b.";
  let arguments = (ins Variadic<Top_Array>:$inputs, I64Attr:$axis);
  let results = (outs Variadic<Top_Array>:$results);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = [{
    $inputs `axis` $axis attr-dict
    `:` custom<Types>(type($inputs)) `->` custom<Types>(type($results)) custom<Body>($body)
  }];
}

def Top_TopKOp : Top_Op<"top_k", [Pure, Decomposable]> {
  let summary = "The `k` largest elements along an axis, largest first, and their `i64` positions";
  let description = [{
    Equal elements keep their order. NaN is the largest, and the two zeros are equal. With
    `total_order`, floats are in IEEE 754's total order instead, as in CHLO.
  }];
  let arguments = (ins Top_Array:$input, Top_DimAttr:$k, I64Attr:$axis, UnitAttr:$total_order);
  let results = (outs Top_Array:$values, Top_Array:$positions);
  let assemblyFormat = [{
    $k `of` $input `axis` $axis attr-dict `:` type($input) `->` type($values) `,` type($positions)
  }];
}

//===--- Linear algebra ---===//

def Top_DotOp : Top_ArrayOp<"dot_general", [Accumulates, AnySize]> {
  let summary = "A contraction. The result's axes are the batch, then the rest of lhs and of rhs.";
  let description = [{ All three arrays have one dtype, which is not bool. }];
  let arguments = (ins Top_Array:$lhs, Top_Array:$rhs,
                       DenseI64ArrayAttr:$lhs_contracting, DenseI64ArrayAttr:$rhs_contracting,
                       DenseI64ArrayAttr:$lhs_batch, DenseI64ArrayAttr:$rhs_batch);
  let assemblyFormat = [{
    $lhs `,` $rhs `contract` $lhs_contracting `with` $rhs_contracting
    `` custom<BatchAxes>($lhs_batch, $rhs_batch) attr-dict
    `:` type($lhs) `,` type($rhs) `->` type($result)
  }];
}

def Top_ConvolutionOp : Top_ArrayOp<"convolution", [Accumulates, Composite]> {
  let summary = "An unpadded cross-correlation in independent groups";
  let description = [{
    `[group, batch, space..., in]` with `[group, window..., in, out]` gives
    `[group, batch, position..., out]`. Other layouts, padding and input dilation are layout ops
    around it, which cost nothing once fused.
  }];
  let arguments = (ins Top_Array:$input, Top_Array:$kernel, DenseI64ArrayAttr:$strides,
                       DenseI64ArrayAttr:$dilations);
  let assemblyFormat = [{
    $input `,` $kernel `strides` $strides `dilations` $dilations attr-dict
    `:` type($input) `,` type($kernel) `->` type($result)
  }];
}

def Top_FftOp : Top_ArrayOp<"fft", [Linear, Composite]> {
  let summary = "A Fourier transform of the last axis. For `irfft` the result gives the length.";
  let arguments = (ins Top_Array:$input, Top_FftKind:$kind);
  let assemblyFormat = "$kind $input attr-dict `:` type($input) `->` type($result)";
}

def Top_CholeskyOp : Top_ArrayOp<"cholesky", [Composite, AllTypesMatch<["input", "result"]>]> {
  let summary = "The lower factor, from the lower triangle, with zeros above it";
  let description = [{ A matrix that is not positive definite gives a lower triangle of NaN. }];
  let arguments = (ins Top_Array:$input);
  let assemblyFormat = "$input attr-dict `:` type($input)";
}

def Top_TriangularSolveOp
    : Top_ArrayOp<"triangular_solve", [Composite, AllTypesMatch<["rhs", "result"]>]> {
  let summary = "Solves `matrix` x = `rhs`, reading one triangle, over equal leading axes";
  let arguments = (ins Top_Array:$matrix, Top_Array:$rhs, UnitAttr:$lower, UnitAttr:$unit_diagonal);
  let assemblyFormat = "$matrix `,` $rhs attr-dict `:` type($matrix) `,` type($rhs)";
}

// A factorisation of the matrices in the last two axes, m by n, where k is the lesser of the two.
class Top_FactorizationOp<string mnemonic, string resultTypes>
    : Top_Op<mnemonic, [Pure, Factorization, Composite]> {
  let arguments = (ins Top_Array:$input);
  let assemblyFormat = "$input attr-dict `:` type($input) `->` " # resultTypes;
}

def Top_LuOp
    : Top_FactorizationOp<"lu", "type($factors) `,` type($pivots) `,` type($permutation)"> {
  let summary = "Gaussian elimination with row swaps: the rows `permutation` of the input are L U";
  let description = [{
    `factors` holds U, and below the diagonal L, whose own diagonal is ones. Step i swapped row i
    with row `pivots[i]`, the first with the largest |re| + |im|. A zero pivot divides nothing.
  }];
  let results = (outs Top_Array:$factors, Top_Array:$pivots, Top_Array:$permutation);
}

def Top_QrOp : Top_FactorizationOp<"qr", "type($q) `,` type($r)"> {
  let summary = "Orthonormal columns, k of them or m if `full`, times an upper triangle";
  let description = [{ The signs are those of LAPACK's reflections. The diagonal of `r` is real. }];
  let arguments = (ins Top_Array:$input, UnitAttr:$full);
  let results = (outs Top_Array:$q, Top_Array:$r);
}

def Top_EighOp : Top_FactorizationOp<"eigh", "type($values) `,` type($vectors)"> {
  let summary = "Ascending eigenvalues, and eigenvectors as columns, from the lower triangle";
  let description = [{
    The phase of each vector is open. A triangle that is not all finite gives NaN throughout.
  }];
  let results = (outs Top_Array:$values, Top_Array:$vectors);
}

def Top_SvdOp : Top_FactorizationOp<"svd", "type($u) `,` type($s) `,` type($vh)"> {
  let summary = "u diag(s) vh, with k descending values. `full` makes `u` and `vh` square.";
  let description = [{
    The phase of each pair of vectors is open. A matrix that is not all finite gives NaN throughout.
  }];
  let arguments = (ins Top_Array:$input, UnitAttr:$full);
  let results = (outs Top_Array:$u, Top_Array:$s, Top_Array:$vh);
}

def Top_EigOp : Top_FactorizationOp<"eig", "type($values) `,` type($left) `,` type($right)"> {
  let summary = "The complex eigenvalues of any square matrix, and its eigenvectors as columns";
  let description = [{
    The order of the values is open, except that those of a real matrix are real or come in adjacent
    conjugate pairs, with the positive imaginary part first. Each vector has length 1 and a real
    largest element, whose sign is open. A matrix that is not all finite gives NaN throughout.
  }];
  let results = (outs Top_Array:$values, Top_Array:$left, Top_Array:$right);
}

def Top_SchurOp : Top_FactorizationOp<"schur", "type($t) `,` type($z)"> {
  let summary = "z t z^H, where `z` is unitary and `t` an upper triangle";
  let description = [{
    A real `t` has a block [[a, b], [c, a]] with b c < 0 on its diagonal for each pair of complex
    eigenvalues. Their order is open. A matrix that is not all finite gives NaN throughout.
  }];
  let results = (outs Top_Array:$t, Top_Array:$z);
}

def Top_HouseholderOp : Top_FactorizationOp<"householder", ""> {
  let summary = "Reduces a matrix by reflections, which it stores where they have made zeros";
  let description = [{
    Q is the product of the reflections 1 - `coefficients[j]` v v^H. Each v starts with a 1 at the
    last element that is left in column j, and has the rest below that in `packed`.

    | Form | LAPACK's | `packed` holds |
    |---|---|---|
    | `triangular` | `geqrf` | Q^H A |
    | `pivoted` | `geqp3` | Q^H times the columns `permutation` of A, the longest first at each step |
    | `hessenberg` | `gehrd` | Q^H A Q, down to the subdiagonal |
    | `tridiagonal` | `sytrd` | The same from the lower triangle, and A above the diagonal |

    If `pivoted`, a matrix that is not all finite gives NaN. There, as in the other forms,
    `permutation` is the identity.
  }];
  let arguments = (ins Top_Array:$input, Top_MatrixForm:$form);
  let results = (outs Top_Array:$packed, Top_Array:$coefficients, Top_Array:$permutation);
  let assemblyFormat = [{
    $form $input attr-dict
    `:` type($input) `->` type($packed) `,` type($coefficients) `,` type($permutation)
  }];
}

def Top_DiagonalSylvesterOp
    : Top_ArrayOp<"diagonal_sylvester", [Decomposable, AllTypesMatch<["rhs", "scale", "result"]>]> {
  let summary = "Solves left y + y right = `rhs` at a point where both are diagonal";
  let description = [{
    The value is `rhs * scale`: `scale` holds 1 / (left[i,i] + right[j,j]), or 0 for an equation
    that is left out. `sides` are right, then left unless it is zero. Only derivatives read them:
    their tangents are not diagonal where values repeat. The rules of `eigh` and `svd` make this op.
  }];
  let arguments = (ins Top_Array:$rhs, Top_Array:$scale, Variadic<Top_Array>:$sides);
  let assemblyFormat =
      "$rhs `,` $scale `(` $sides `)` attr-dict `:` type($rhs) `(` custom<Types>(type($sides)) `)`";
  let extraClassDeclaration = [{
    ::mlir::Value getRight() { return getSides()[0]; }
    ::mlir::Value getLeft() { return getSides().size() > 1 ? getSides()[1] : ::mlir::Value(); }
  }];
}

//===--- Block types ---===//

def Top_QuantizeOp : Top_UnaryOp<"quantize", [TakesBlocks]> {
  let summary = "The `q8_0`, `q8_1` or `q4_0` blocks along the last axis of an `f32` array";
  let arguments = (ins Top_Array:$input);
}

def Top_DequantizeOp : Top_UnaryOp<"dequantize", [Fusible, TakesBlocks]> {
  let summary = "The values of blocks, as `f32`";
  let arguments = (ins Top_Array:$input);
}

def Top_QuantizedDotOp : Top_ArrayOp<"quantized_dot", [Accumulates, TakesBlocks]> {
  let summary = "The `f32` product of each row of `input` with each row of `weights`, both quantised";
  let description = [{
    `[batch..., rows..., k]` of `q8_0` or `q8_1`, with `[batch..., n, k]`, gives
    `[batch..., rows..., n]`. The sums within a block are of integers.
  }];
  let arguments = (ins Top_Array:$input, Top_Array:$weights);
  let assemblyFormat =
      "$input `,` $weights attr-dict `:` type($input) `,` type($weights) `->` type($result)";
}

//===--- Control flow ---===//

def Top_YieldOp : Top_Op<"yield", [Pure, Terminator, InScalarBody]> {
  let arguments = (ins Variadic<Top_Value>:$values);
  let assemblyFormat = "attr-dict ($values^ `:` custom<Types>(type($values)))?";
  let hasVerifier = 0;
}

class Top_ControlOp<string mnemonic, list<Trait> traits = []>
    : Top_Op<mnemonic, [RecursiveMemoryEffects, ControlFlow, RunsOnHost, TakesBlocks] # traits> {
  let results = (outs Variadic<Top_Value>:$results);
  let hasCustomAssemblyFormat = 1;
  let hasVerifier = 0;
  let hasRegionVerifier = 1;
}

def Top_ScanOp : Top_ControlOp<"scan"> {
  let summary = "A loop of `length` steps over the first axis of some arrays";
  let description = [{
    The operands are the first carries, then the arrays `xs`. The body maps (carries..., a slice
    of each x...) to (carries..., ys...). The results are the last carries, then the stacked ys.
    `reverse` visits the slices from last to first, and each y stays beside its x.
  }];
  let arguments = (ins Variadic<Top_Value>:$inputs, I64Attr:$num_carries, Top_DimAttr:$length,
                       UnitAttr:$reverse);
  let regions = (region SizedRegion<1>:$body);
  let extraClassDeclaration = [{
    ::mlir::Block& getBlock() { return getBody().front(); }
    ::mlir::OperandRange getYielded() { return getBlock().getTerminator()->getOperands(); }
    ::mlir::OperandRange getInits() { return getInputs().take_front(getNumCarries()); }
    ::mlir::OperandRange getXs() { return getInputs().drop_front(getNumCarries()); }
    auto getCarryArgs() { return getBlock().getArguments().take_front(getNumCarries()); }
    auto getSliceArgs() { return getBlock().getArguments().drop_front(getNumCarries()); }
    ::mlir::ResultRange getFinals() { return getResults().take_front(getNumCarries()); }
    ::mlir::ResultRange getYs() { return getResults().drop_front(getNumCarries()); }
  }];
}

def Top_WhileOp : Top_ControlOp<"while", [NoSpeculation]> {
  let summary = "Applies `body` to the carries for as long as `test` yields true for them";
  let arguments = (ins Variadic<Top_Value>:$inits);
  let regions = (region SizedRegion<1>:$test, SizedRegion<1>:$body);
}

def Top_CondOp : Top_ControlOp<"cond"> {
  let summary = "Runs one branch. Branches have no arguments.";
  let description = [{
    The scalar `index` is a bool, for which false is branch 0, or an i32, for which any value out
    of range is the last branch.
  }];
  let arguments = (ins Top_Array:$index);
  let regions = (region VariadicRegion<SizedRegion<1>>:$branches);
}

def Top_BarrierOp
    : Top_ArrayOp<"barrier", [Identity, Linear, NoSpeculation, RunsOnHost,
                              AllTypesMatch<["input", "result"]>]> {
  let summary = "The identity, which nothing folds or fuses through";
  let arguments = (ins Top_Array:$input);
  let assemblyFormat = "$input attr-dict `:` type($input)";
  let hasVerifier = 0;
}

def Top_HostCallOp : Top_Op<"host_call", [NoSpeculation, RunsOnHost,
                                          DeclareOpInterfaceMethods<MemoryEffectsOpInterface>]> {
  let summary = "Calls a registered `HostFunction`. Calls not marked `pure` keep their order.";
  let arguments = (ins Variadic<Top_Array>:$inputs, StrAttr:$callee, StrAttr:$config,
                       UnitAttr:$pure);
  let results = (outs Variadic<Top_Array>:$results);
  let assemblyFormat = [{
    (`pure` $pure^)? $callee `(` $inputs `)` $config attr-dict
    `:` `(` custom<Types>(type($inputs)) `)` `->` `(` custom<Types>(type($results)) `)`
  }];
  let hasVerifier = 0;
}

//===--- Replicas ---===//

def Top_ReplicaIdOp : Top_ArrayOp<"replica_id"> {
  let summary = "The number of the replica that runs this, as a u32 scalar";
  let assemblyFormat = "attr-dict `:` type($result)";
}

def Top_CollectiveOp
    : Top_Op<"collective", [NoSpeculation, DeclareOpInterfaceMethods<MemoryEffectsOpInterface>]> {
  let summary = "Exchanges each input with other replicas, which must all run the same op";
  let description = [{
    Replicas exchange within their group, and one that is in no group gets zeros. No `groups` means
    one of all replicas. `replicas` is how many there must be, or 0 for any number.

    | Kind | In a group of n | Result on member i |
    |---|---|---|
    | `all_reduce` | `[s]` to `[s]` | All inputs, combined |
    | `all_gather` | `[s]` to `[n,s]` | All inputs, stacked |
    | `reduce_scatter` | `[n,s]` to `[s]` | Row i of all inputs, combined |
    | `all_to_all` | `[n,s]` to `[n,s]` | Row i of all inputs, stacked |
    | `permute` | `[s]` to `[s]` | Its source's input. Each group is a source and a target. |
    | `broadcast` | `[s]` to `[s]` | The input of the first member |
    | `replicated` | `[s]` to `[s]` | Its input, which is equal everywhere. Transposes to a mean. |

    All but `replicated` have effects, so that no replica drops, repeats or reorders one.
  }];
  let arguments = (ins Variadic<Top_Array>:$inputs, Top_CollectiveKind:$kind,
                       OptionalAttr<Top_Combiner>:$combiner, OptionalAttr<ArrayAttr>:$groups,
                       DefaultValuedAttr<I64Attr, "0">:$replicas);
  let results = (outs Variadic<Top_Array>:$results);
  let assemblyFormat = [{
    $kind ($combiner^)? `(` $inputs `)` (`groups` $groups^)? (`of` $replicas^)? attr-dict
    `:` custom<Types>(type($inputs)) `->` custom<Types>(type($results))
  }];
}

// `cuts` has a list for each axis: which of its parts each replica has, or nothing if it is whole.
class Top_ShardingOp<string mnemonic, list<Trait> traits = []>
    : Top_UnaryOp<mnemonic, traits, "`cuts` $cuts"> {
  let arguments = (ins Top_Array:$input, ArrayAttr:$cuts);
}

def Top_DistributeOp : Top_ShardingOp<"distribute", [Identity, Linear, Decomposable]> {
  let summary = "The identity, which tells the partitioner how to spread an array over the replicas";
  let description = [{
    It promises that the input is equal on all replicas. If it is `open`, the partitioner may also
    cut the other axes.
  }];
  let arguments = (ins Top_Array:$input, ArrayAttr:$cuts, UnitAttr:$open);
}

def Top_PartOp : Top_ShardingOp<"part"> {
  let summary = "This replica's part of an array that is equal on all. Only the partitioner runs it.";
  let description = [{ The parts have one size, and zeros fill what is beyond the array's end. }];
}

def Top_AssembleOp : Top_ShardingOp<"assemble"> {
  let summary = "The array of which the input is this replica's `part`. Only the partitioner runs it.";
}

//===--- Stacks ---===//

def Top_EmptyStackOp : Top_Op<"empty_stack", [Pure, RunsOnHost]> {
  let results = (outs Top_Stack:$result);
  let assemblyFormat = "attr-dict `:` type($result)";
  let hasVerifier = 0;
}

class Top_ElementOf<string stack, string element> : TypesMatchWith<
    "the element has the stack's element type", stack, element,
    "::llvm::cast<::top::ir::StackType>($_self).getElement()">;

def Top_PushOp : Top_Op<"push", [Pure, RunsOnHost, AllTypesMatch<["stack", "result"]>,
                                 Top_ElementOf<"stack", "element">]> {
  let arguments = (ins Top_Stack:$stack, Top_Value:$element);
  let results = (outs Top_Stack:$result);
  let assemblyFormat = "$stack `,` $element attr-dict `:` type($stack)";
  let hasVerifier = 0;
}

def Top_PopOp : Top_Op<"pop", [Pure, RunsOnHost, AllTypesMatch<["stack", "rest"]>,
                               Top_ElementOf<"stack", "element">]> {
  let summary = "An empty stack gives itself and zeros, which makes it the zero of stacks";
  let arguments = (ins Top_Stack:$stack);
  let results = (outs Top_Stack:$rest, Top_Value:$element);
  let assemblyFormat = "$stack attr-dict `:` type($stack)";
  let hasVerifier = 0;
}

#endif
