// Rules for reductions, scans, sliding windows, sorts and batch normalisation.
#include "stablehlo/import/rules.h"
#include "stablehlo/names.h"

namespace top::ir::hlo {
namespace {

/// The operands of a reduction, with its body.
struct Reduction {
  explicit Reduction(const Site& site) : s(site), body(site.scalarBody(0)) {
    const size_t count = s.operands.size() / 2;
    if (count == 0 || s.operands.size() % 2 != 0) s.fail("takes inputs and as many first values");
    const mlir::ValueRange all = s.operands;
    inputs = promoteFor(s, *body, all.take_front(count));
    inits = promoteFor(s, *body, all.take_back(count));
    if (typeOf(inits[0]).getRank() != 0) s.fail("its first value must be a scalar");
    if (count == 1) combiner = combinerOf(*body);
    if (combiner == Combiner::set) combiner.reset();
  }

  /// Combines `reduced` with the reduction's initial value, unless that is the identity.
  [[nodiscard]] Val withInit(Combiner how, Val reduced) const {
    return isIdentity(inits[0], how) ? reduced : s.b.combine(how, inits[0], reduced);
  }

  [[nodiscard]] Values over(mlir::ValueRange arrays, AxesRef axes, bool isPooling) const {
    if (!combiner)
      return s.b.reduceWith(arrays, inits, axes,
                            [&](mlir::ValueRange scalars) { return s.apply(*body, scalars); });
    const bool firstWins = (combiner == Combiner::max || combiner == Combiner::min) &&
                           s.integer(firstWinsAttribute, isPooling ? 1 : 0) != 0;
    return {withInit(*combiner, s.b.reduce(*combiner, arrays[0], axes, firstWins))};
  }

  const Site& s;
  std::unique_ptr<mlir::Block> body;
  Values inputs, inits;
  std::optional<Combiner> combiner;
};

Values reduce(const Site& s) {
  const Reduction reduction(s);
  Axes axes = s.integers("dimensions");
  llvm::sort(axes);
  return reduction.over(reduction.inputs, axes, /*isPooling=*/false);
}

/// The combiner that makes `result` of the two arguments of `body`, if one does.
std::optional<Combiner> combinerGiving(mlir::Value result, mlir::Block& body) {
  for (const Combiner combiner : {Combiner::add, Combiner::mul, Combiner::max, Combiner::min,
                                  Combiner::all, Combiner::any, Combiner::logaddexp}) {
    mlir::Operation* op = definedBy(result, elementwiseOf(combiner));
    if (op != nullptr && llvm::is_contained(op->getOperands(), body.getArgument(0)) &&
        llvm::is_contained(op->getOperands(), body.getArgument(1)))
      return combiner;
  }
  return {};
}

/// The combiner of a scan that gives the running totals of one array.
std::optional<Combiner> runningCombiner(ScanOp loop) {
  mlir::Block& body = loop.getBlock();
  const mlir::ValueRange yielded = body.getTerminator()->getOperands();
  if (loop.getNumCarries() != 1 || body.getNumArguments() != 2 || yielded.size() != 2 ||
      yielded[0] != yielded[1])
    return {};
  const std::optional<Combiner> combiner = combinerGiving(yielded[0], body);
  mlir::Value init = loop.getInits()[0];
  if (auto broadcast = init.getDefiningOp<BroadcastOp>()) init = broadcast.getInput();
  return combiner && isIdentity(init, *combiner) ? combiner : std::nullopt;
}

/// CHLO's scan, as JAX writes `cumsum` for a GPU. It takes its arrays before its carries, and gives
/// them in that order too.
Values scan(const Site& s) {
  Builder& b = s.b;
  const int64_t axis = s.axis("dimension", s[0].rank());
  const bool reverse = s.integer("is_reverse", 0) != 0;
  const auto axisFirst = [&](int64_t rank) {
    if (axis >= rank) s.fail("an array of rank {} has no axis {}", rank, axis);
    Axes order = otherAxes(rank, {axis});
    order.insert(order.begin(), axis);
    return order;
  };
  Values xs;
  for (const auto [operand, slice] : llvm::zip(s.operands, s.region(0).argumentTypes)) {
    if (typeOf(operand).getRank() == slice.getRank()) break;
    xs.push_back(b.transpose(operand, axisFirst(typeOf(operand).getRank())));
  }
  const mlir::ValueRange inits = mlir::ValueRange(s.operands).drop_front(xs.size());
  const size_t count = inits.size();
  if (xs.empty()) s.fail("its body must take a slice of at least one array");
  Values results = b.scan(inits, xs, s[0].shape()[axis], reverse, [&](mlir::ValueRange given) {
    Values arguments = given.drop_front(count);
    llvm::append_range(arguments, given.take_front(count));
    Values next = s.inlineRegion(0, arguments);
    if (next.size() < count) s.fail("its body must return its {} carries", count);
    std::ranges::rotate(next, next.end() - count);
    return next;
  });
  if (results.empty()) return results;

  auto loop = results[0].getDefiningOp<ScanOp>();
  const std::optional<Combiner> combiner = loop ? runningCombiner(loop) : std::nullopt;
  if (combiner && s.integer("is_associative", 0) != 0)
    return {b.cumulative(*combiner, s[0], axis, reverse), b.reduce(*combiner, s[0], {axis})};
  for (mlir::Value& y : llvm::drop_begin(results, count))
    y = b.transpose(y, inverse(axisFirst(typeOf(y).getRank())));
  std::ranges::rotate(results, results.begin() + count);
  return results;
}

/// The attributes of `reduce_window` and of `select_and_scatter`.
struct Window {
  Window(const Site& s, size_t rank)
      : sizes(toShape(s.integers("window_dimensions", rank, 1))),
        strides(s.integers("window_strides", rank, 1)),
        dilations(s.integers("window_dilations", rank, 1)),
        interior(s.integers("base_dilations", rank, 1)),
        edges(Edges::of(toShape(s.integers("padding", 2 * rank, 0)))) {
    for (int64_t& gap : interior) gap = std::max<int64_t>(gap, 0) - 1;
  }

  /// The same as operands, from `first` on.
  Window(const Site& s, size_t rank, size_t first)
      : sizes(s.sizeOperand(first)), strides(s.constantOperand(first + 1)),
        dilations(s.constantOperand(first + 3)), interior(s.constantOperand(first + 2)),
        edges(Edges::of(s.sizeOperand(first + 4))) {
    if (!llvm::all_equal({rank, sizes.size(), strides.size(), dilations.size(), interior.size(),
                          edges.low.size()}))
      s.fail("its window must have {} axes", rank);
    for (int64_t& gap : interior) gap = std::max<int64_t>(gap, 0) - 1;
  }

  [[nodiscard]] Val slide(Val padded) const {
    return padded.builder().windows(padded, sizes, strides, dilations);
  }
  [[nodiscard]] Val pad(Val input, mlir::Value fill) const {
    return input.builder().pad(input, fill, edges.low, edges.high, interior);
  }
  [[nodiscard]] Axes innerAxes() const {
    return axesBetween(std::ssize(sizes), 2 * std::ssize(sizes));
  }

  Shape sizes;
  Axes strides, dilations, interior;
  Edges edges;
};

/// JAX writes a cumulative op as a window that is as long as one axis, padded on one side.
std::optional<Val> asCumulative(const Reduction& reduction, const Window& window) {
  if (!reduction.combiner || !isIdentity(reduction.inits[0], *reduction.combiner)) return {};
  const Val input = reduction.s.b(reduction.inputs[0]);
  std::optional<int64_t> along;
  for (const int64_t axis : axesBetween(0, input.rank())) {
    const Dim size = window.sizes[axis];
    const Dim low = window.edges.low[axis];
    const Dim high = window.edges.high[axis];
    if (window.strides[axis] != 1 || window.dilations[axis] != 1 || window.interior[axis] != 0 ||
        size < 1 || (low != 0 && high != 0) || low + high != size - 1)
      return {};
    if (size == 1) continue;
    if (along || size != input.shape()[axis]) return {};
    along = axis;
  }
  if (!along) return {};
  return reduction.s.b.cumulative(*reduction.combiner, input, *along,
                                  window.edges.low[*along] == 0);
}

Values reduceWindow(const Site& s, const Window& window) {
  const Reduction reduction(s);
  if (const std::optional<Val> cumulative = asCumulative(reduction, window)) return {*cumulative};
  Values windows;
  for (const auto [input, init] : llvm::zip(reduction.inputs, reduction.inits))
    windows.push_back(window.slide(s.symbols.simplest(window.pad(s.b(input), init))));
  return reduction.over(windows, window.innerAxes(), /*isPooling=*/true);
}

Values dynamicReduceWindow(const Site& s) {
  constexpr size_t windowOperands = 5;
  if (s.operands.size() <= windowOperands) s.fail("takes inputs, first values and a window");
  Site inputs = s;
  inputs.operands.pop_back_n(windowOperands);
  return reduceWindow(inputs, Window(s, s[0].rank(), inputs.operands.size()));
}

/// Numbers the elements, picks a number from each window, and adds the source at those numbers.
Values selectAndScatter(const Site& s) {
  Builder& b = s.b;
  const Val input = s[0];
  const Window window(s, input.rank());
  const std::unique_ptr<mlir::Block> select = s.scalarBody(0);
  const std::unique_ptr<mlir::Block> combine = s.scalarBody(1);
  Val source = b(promoteFor(s, *combine, s[1]).front());
  const Val init = b(promoteFor(s, *combine, s[2]).front());
  if (select->getTerminator()->getNumOperands() != 1) s.fail("its selection must return one bool");

  const Dim count = input.type().getNumElements();
  const DType indexType = count <= std::numeric_limits<int32_t>::max() ? i32 : i64;
  const Val none = b.scalar(indexType, -1);
  const Val zero = b.scalar(input.dtype(), 0);
  const Val numbers = window.pad(b.reshape(b.iota(indexType, {count}, 0), input.shape()), none);
  const Val candidates = window.slide(numbers);
  const auto choose = [&](mlir::ValueRange scalars) -> Values {
    const Val preferred = b(s.apply(*select, Values{scalars[0], scalars[2]}).front());
    const Val keep = (b(scalars[3]) < 0) | ((b(scalars[1]) >= 0) & preferred);
    return {b.select(keep, scalars[0], scalars[2]), b.select(keep, scalars[1], scalars[3])};
  };
  const Values pairs{window.slide(window.pad(input, zero)), candidates};
  const Val chosen = b(b.reduceWith(pairs, Values{zero, none}, window.innerAxes(), choose)[1]);
  source = s.symbols.resized(source, chosen.shape());
  if (chosen.shape() != source.shape())
    s.fail("the source is {}, but there are {} windows", source.type().getSpec(),
           chosen.shape().vec());

  if (combinerOf(*combine) != Combiner::add) {
    Shape indexShape = chosen.shape().vec();
    indexShape.emplace_back(1);
    const Val start = b.broadcastTo(init, {count});
    const Values flat = scatterBy(s, *combine, start, b.reshape(chosen, indexShape), source,
                                  {.collapsed = {0}, .indexed = {0}}, /*unique=*/false);
    return {b.reshape(flat.front(), input.shape())};
  }
  const auto spread = [&](Val x) {
    return b.broadcast(x, candidates.shape(), axesBetween(0, input.rank()));
  };
  const Val nothing = b.scalar(source.dtype(), 0);
  const Val shares = b.select(eq(candidates, spread(chosen)), spread(source), nothing);
  const Val sums = b.overlapAdd(shares, numbers.shape(), window.strides, window.dilations);
  Edges crop = window.edges;
  for (Dim& edge : llvm::concat<Dim>(crop.low, crop.high)) edge = -edge;
  const Val result = b.pad(sums, nothing, crop.low, crop.high);
  return {isIdentity(init, Combiner::add) ? result : init + result};
}

Values sort(const Site& s) {
  const std::unique_ptr<mlir::Block> less = s.scalarBody(0);
  const int64_t rank = s[0].rank();
  const int64_t axis = s.integer("dimension", -1);
  return s.b.sort(s.operands, axis < 0 ? axis + rank : axis,
                  [&](mlir::ValueRange scalars) { return s.apply(*less, scalars); });
}

Values topK(const Site& s) {
  if (s[0].rank() == 0) s.fail("its input must have an axis");
  if (s.resultType().getRank() != s[0].rank()) s.fail("its results must have its input's rank");
  Dim k = s.resultType().getShape().back();
  if (s.op.find("k")) k = s.integer("k");
  if (s.operands.size() == 2) k = s.symbols.sizeFrom(s[1], s[0].shape().back());
  const Values largest = s.b.make<TopKOp, 2>(s[0], k, s[0].rank() - 1, /*total_order=*/true);
  return {largest[0], s.b.convert(largest[1], i32)};
}

/// The exact answer, which meets any target for recall. The operands are arrays, an initial value
/// for each, and perhaps k. Without `aggregate_to_topk` the results are longer than k.
Values approxTopK(const Site& s) {
  const size_t count = s.operands.size() / 2;
  const int64_t axis = s.axis("reduction_dim", s[0].rank());
  if (count == 0 || s.resultType().getRank() != s[0].rank())
    s.fail("needs arrays, an initial value for each, and results of their rank");
  const std::unique_ptr<mlir::Block> body = s.scalarBody(0);
  // JAX's plain comparison is no order once there is a NaN, which is taken to be the largest.
  const auto compares = [&](Elementwise kind) {
    const auto yielded = body->back().getOperands();
    mlir::Operation* test = yielded.size() == 1 ? definedBy(yielded[0], kind) : nullptr;
    return test != nullptr && body->getNumArguments() == 2 * count &&
           llvm::equal(test->getOperands(), body->getArguments().take_front(2));
  };
  Values results = s.b.sort(mlir::ValueRange(s.operands).take_front(count), axis,
                            [&](mlir::ValueRange x) -> Values {
                              if (compares(Elementwise::gt))
                                return {precedes(s.b(x[1]), s.b(x[0]))};
                              if (compares(Elementwise::lt))
                                return {precedes(s.b(x[0]), s.b(x[1]))};
                              return s.apply(*body, x);
                            });
  Dim k = s.resultType().getShape()[axis];
  if (k == unknownSize() && s.operands.size() % 2 == 1)
    k = s.symbols.sizeFrom(s[2 * count], s[0].shape()[axis]);
  for (mlir::Value& result : results) result = s.b.sliceAxis(result, axis, 0, k);
  return results;
}

/// Statistics over all axes but that of the features.
struct Features {
  explicit Features(const Site& s) : x(s[0]), axis(s.axis("feature_index", x.rank())) {}

  [[nodiscard]] Val spread(Val feature) const {
    return x.builder().broadcast(feature, x.shape(), {axis});
  }
  [[nodiscard]] Val sum(Val y) const {
    return x.builder().reduce(Combiner::add, y, otherAxes(x.rank(), {axis}));
  }
  [[nodiscard]] Val mean(Val y) const {
    const Val total = sum(y);
    return total / x.builder().size(x.type().getNumElements() / x.shape()[axis], total.dtype());
  }

  Val x;
  int64_t axis;
};

Val deviation(const Site& s, Val variance) {
  return apply(Elementwise::sqrt, variance + s.real("epsilon"));
}

Val normalize(const Site& s, const Features& f, Val mean, Val variance) {
  const Val standard = (f.x - f.spread(mean)) / f.spread(deviation(s, variance));
  return f.spread(s[1]) * standard + f.spread(s[2]);
}

Values batchNormTraining(const Site& s) {
  const Features f(s);
  const Val mean = f.mean(f.x);
  const Val centred = f.x - f.spread(mean);
  const Val variance = f.mean(centred * centred);
  return {normalize(s, f, mean, variance), mean, variance};
}

Values batchNormGrad(const Site& s) {
  const Features f(s);
  const Val cotangent = s[4];
  const Val sigma = f.spread(deviation(s, s[3]));
  const Val standard = (f.x - f.spread(s[2])) / sigma;
  const Val unexplained =
      cotangent - f.spread(f.mean(cotangent)) - standard * f.spread(f.mean(cotangent * standard));
  return {f.spread(s[1]) / sigma * unexplained, f.sum(cotangent * standard), f.sum(cotangent)};
}

} // namespace

std::optional<Combiner> combinerOf(mlir::Block& body) {
  const mlir::ValueRange yielded = body.getTerminator()->getOperands();
  if (body.getNumArguments() != 2 || yielded.size() != 1 || body.getOperations().size() > 2)
    return {};
  if (yielded[0] == body.getArgument(1) && body.getOperations().size() == 1) return Combiner::set;
  return combinerGiving(yielded[0], body);
}

Values promoteFor(const Site& s, mlir::Block& body, mlir::ValueRange arrays) {
  if (body.getNumArguments() != 2 * arrays.size())
    s.fail("its body must take {} scalars, not {}", 2 * arrays.size(), body.getNumArguments());
  Values promoted;
  for (const auto [array, scalar] : llvm::zip(arrays, body.getArguments()))
    promoted.push_back(s.b.convert(array, typeOf(scalar).getDtype()));
  return promoted;
}

void addReductionRules(Rules& rules) {
  constexpr int any = Rule::variadic;
  rules["stablehlo.reduce"] = {any, reduce};
  rules["chlo.scan"] = {any, scan};
  rules["stablehlo.reduce_window"] = {
      any, [](const Site& s) { return reduceWindow(s, Window(s, s[0].rank())); }};
  rules["@stablehlo.dynamic_reduce_window"] = {any, dynamicReduceWindow};
  rules["@stablehlo.dynamic_top_k"] = {2, topK};
  rules["stablehlo.select_and_scatter"] = {3, selectAndScatter};
  rules["stablehlo.sort"] = {any, sort};
  rules["chlo.top_k"] = rules["@mhlo.topk"] = {1, topK};
  rules["@ApproxTopK"] = rules["@stablehlo.dynamic_approx_top_k"] = {any, approxTopK};
  rules["stablehlo.batch_norm_training"] = {3, batchNormTraining};
  rules["stablehlo.batch_norm_grad"] = {5, batchNormGrad};
  rules["stablehlo.batch_norm_inference"] = {
      5, [](const Site& s) -> Values { return {normalize(s, Features(s), s[3], s[4])}; }};
}

} // namespace top::ir::hlo
