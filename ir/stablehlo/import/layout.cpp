// Rules for the ops that move elements, to fixed places or to places that data gives.
#include "stablehlo/import/rules.h"

namespace top::ir::hlo {
namespace {

Val broadcastInDim(const Site& s) {
  return broadcastInto(s, s[0], s.resultType().getShape(), s.integers("broadcast_dimensions"));
}

Val broadcast(const Site& s) {
  Shape shape = toShape(s.integers("broadcast_sizes"));
  llvm::append_range(shape, s[0].shape());
  return s.b.broadcastTo(s[0], shape);
}

Val reshape(const Site& s) { return s.b.reshape(s[0], s.resultType().getShape()); }

Val iota(const Site& s) {
  const ArrayType type = s.resultType();
  const DType dtype = type.getDtype();
  const DType counted = dtype == bool_ || is_complex(dtype) ? i64 : dtype;
  return s.b.convert(s.b.iota(counted, type.getShape(), s.integer("iota_dimension")), dtype);
}

Val slice(const Site& s) {
  return s.b.slice(s[0], toShape(s.integers("start_indices")), toShape(s.integers("limit_indices")),
                   s.integers("strides"));
}

Val pad(const Site& s) {
  return s.b.pad(s[0], s[1], toShape(s.integers("edge_padding_low")),
                 toShape(s.integers("edge_padding_high")), s.integers("interior_padding"));
}

Val dynamicPad(const Site& s) {
  return s.b.pad(s[0], s[1], s.sizeOperand(2), s.sizeOperand(3), s.constantOperand(4));
}

Val dynamicSlice(const Site& s) {
  const Val input = s[0];
  return s.b.dynamicSlice(input, llvm::ArrayRef(s.operands).drop_front(),
                          toShape(s.integers("slice_sizes")));
}

Val dynamicUpdateSlice(const Site& s) {
  const Val update = s[1];
  return s.b.dynamicUpdateSlice(s[0], update, llvm::ArrayRef(s.operands).drop_front(2));
}

/// Looks through the ops that make a vector of scalars, so that a loop's counter is seen in it.
Val element(Val vector, int64_t index) {
  Builder& b = vector.builder();
  if (auto parts = vector.getDefiningOp<ConcatenateOp>();
      parts && llvm::all_of(parts.getInputs(),
                            [](mlir::Value part) { return typeOf(part).getNumElements() == 1; }))
    vector = b(parts.getInputs()[index]);
  else
    vector = b.sliceAxis(vector, 0, index, index + 1);
  auto scalar = vector.getDefiningOp<ReshapeOp>();
  return b.reshape(scalar ? b(scalar.getInput()) : vector, {});
}

/// A start without the clamp that JAX puts around it, which a dynamic slice applies anyway.
Val unclamped(Val starts, int64_t axis, Dim room, SizeValues& values) {
  if (mlir::Operation* clamp = definedBy(starts, Elementwise::clamp)) {
    const std::optional<Shape> low = values.of(clamp->getOperand(0));
    const std::optional<Shape> high = values.of(clamp->getOperand(2));
    if (low && high && (*low)[axis] == 0 && (*high)[axis] == room)
      return element(starts.builder()(clamp->getOperand(1)), axis);
  }
  return element(starts, axis);
}

Val realDynamicSlice(const Site& s) {
  const Axes strides = s.constantOperand(3);
  const Facts& facts = s.symbols.facts();
  SizeValues values(facts);
  const std::optional<Shape> firsts = values.of(s[1]), limits = values.of(s[2]);
  const size_t rank = s[0].shape().size();
  if (!firsts || !limits || s[1].rank() != 1 || s[2].rank() != 1 || firsts->size() != rank ||
      limits->size() != rank || strides.size() != rank || s.resultType().getShape().size() != rank)
    s.fail("needs a start, a limit and a stride for each axis of {}", s[0].type().getSpec());
  Values starts;
  Shape spans;
  for (const int64_t axis : axesBetween(0, s[0].rank())) {
    Dim span = (*limits)[axis] - (*firsts)[axis];
    if (const Dim written = s.resultType().getShape()[axis]; written.is_static())
      span = dilatedSize(written, strides[axis]);
    else if (!SizeValues::isKnown(span))
      span = s.symbols.sizeFrom(element(s[2], axis) - element(s[1], axis), s[0].shape()[axis]);
    spans.push_back(span);
    starts.push_back(unclamped(s[1], axis, s[0].shape()[axis] - span, values));
  }
  // A slice at known places fuses better, and its transpose is no scatter.
  Shape ends;
  for (const auto [first, span, size] : llvm::zip(*firsts, spans, s[0].shape()))
    if (SizeValues::isKnown(first) && facts.atMost(0, first) && facts.atMost(first + span, size))
      ends.push_back(first + span);
  if (ends.size() == rank) return s.b.slice(s[0], *firsts, ends, strides);
  return s.b.slice(s.b.dynamicSlice(s[0], starts, spans), Shape(rank), spans, strides);
}

/// Moves the index vector to the last axis, where `top` has it.
Val placeIndexVector(const Site& s, Val indices, Indexing& indexing) {
  const int64_t axis = s.integer("index_vector_dim", 0);
  if (axis < 0 || axis > indices.rank())
    s.fail("index_vector_dim is {}, but the indices have {} axes", axis, indices.rank());
  for (int64_t& batch : indexing.indexBatch) {
    if (batch == axis) s.fail("the index vector cannot be a batching axis");
    batch -= batch > axis ? 1 : 0;
  }
  if (axis < indices.rank()) return s.b.moveAxis(indices, axis, indices.rank() - 1);
  Shape shape = indices.shape().vec();
  shape.emplace_back(1);
  return s.b.reshape(indices, shape);
}

Val gather(const Site& s, ShapeRef sliceSizes) {
  Indexing indexing{.window = s.integers("offset_dims"),
                    .collapsed = s.integers("collapsed_slice_dims"),
                    .operandBatch = s.integers("operand_batching_dims"),
                    .indexBatch = s.integers("start_indices_batching_dims"),
                    .indexed = s.integers("start_index_map")};
  const Val indices = placeIndexVector(s, s[1], indexing);
  // JAX gives a size of 0 to an axis that it drops, where the input is empty along it.
  if (s.resultType().isStatic() && s.resultType().getNumElements() == 0)
    return s.b.zeros(s.resultType().withDtype(s[0].dtype()));
  return s.b.gather(s[0], indices, indexing, sliceSizes);
}

Val dynamicGather(const Site& s) {
  if (s[2].shape() != ShapeRef(Dim(s[0].rank())))
    s.fail("needs a slice size for each axis of {}", s[0].type().getSpec());
  Axes dropped = s.integers("collapsed_slice_dims");
  dropped.append(s.integers("operand_batching_dims"));
  Shape sizes(s[0].rank(), 1);
  for (const int64_t axis : otherAxes(s[0].rank(), dropped))
    sizes[axis] = s.symbols.sizeFrom(element(s[2], axis), s[0].shape()[axis]);
  return gather(s, sizes);
}

Val indexSelect(const Site& s) {
  const int64_t axis = s.axis("dim", s[0].rank());
  const int64_t batchCount = s.axis("batch_dims", axis + 1);
  const int64_t picks = s[1].rank() - batchCount;
  Indexing indexing{.window = axesBetween(batchCount, axis),
                    .collapsed = {axis},
                    .operandBatch = axesBetween(0, batchCount),
                    .indexBatch = axesBetween(0, batchCount),
                    .indexed = {axis}};
  indexing.window.append(axesBetween(axis + picks, s[0].rank() - 1 + picks));
  Shape sizes = s[0].shape().vec();
  std::fill_n(sizes.begin(), batchCount, 1);
  sizes[axis] = 1;
  Shape indexShape = s[1].shape().vec();
  indexShape.emplace_back(1);
  return s.b.gather(s[0], s.b.reshape(s[1], indexShape), indexing, sizes);
}

Values scatter(const Site& s) {
  const size_t count = s.operands.size() / 2;
  if (count == 0 || s.operands.size() % 2 == 0) s.fail("takes inputs, indices and as many updates");
  Indexing indexing{.window = s.integers("update_window_dims"),
                    .collapsed = s.integers("inserted_window_dims"),
                    .operandBatch = s.integers("input_batching_dims"),
                    .indexBatch = s.integers("scatter_indices_batching_dims"),
                    .indexed = s.integers("scatter_dims_to_operand_dims")};
  const Val indices = placeIndexVector(s, s[count], indexing);
  const std::unique_ptr<mlir::Block> body = s.scalarBody(0);
  const mlir::ValueRange all = s.operands;
  const Values inputs = promoteFor(s, *body, all.take_front(count));
  const Values updates = promoteFor(s, *body, all.take_back(count));
  return scatterBy(s, *body, inputs, indices, updates, indexing,
                   s.integer("unique_indices", 0) != 0);
}

} // namespace

Val broadcastInto(const Site& site, Val x, ShapeRef shape, AxesRef axes) {
  Shape own = x.shape().vec();
  for (auto [size, axis] : llvm::zip(own, axes))
    if (size != 1 && axis >= 0 && axis < std::ssize(shape)) size = shape[axis];
  return site.b.broadcast(site.symbols.resized(x, own), shape, axes);
}

Values scatterBy(const Site& s, mlir::Block& body, mlir::ValueRange inputs, mlir::Value indices,
                 mlir::ValueRange updates, const Indexing& indexing, bool unique) {
  if (const std::optional<Combiner> combiner = combinerOf(body); combiner && inputs.size() == 1)
    return {s.b.scatter(*combiner, inputs[0], indices, updates[0], indexing, unique)};
  return s.b.scatterWith(inputs, indices, updates, indexing,
                         [&](mlir::ValueRange scalars) { return s.apply(body, scalars); });
}

void addLayoutRules(Rules& rules) {
  constexpr int any = Rule::variadic;
  const auto add = [&](const char* name, int operandCount, Val (*make)(const Site&)) {
    rules[std::string("stablehlo.") + name] = {
        operandCount, [make](const Site& s) -> Values { return {make(s)}; }};
  };
  add("broadcast", 1, broadcast);
  add("broadcast_in_dim", 1, broadcastInDim);
  add("concatenate", any,
      [](const Site& s) { return s.b.concatenate(s.operands, s.axis("dimension", s[0].rank())); });
  add("dynamic_slice", any, dynamicSlice);
  add("dynamic_update_slice", any, dynamicUpdateSlice);
  add("gather", 2, [](const Site& s) { return gather(s, toShape(s.integers("slice_sizes"))); });
  add("iota", 0, iota);
  add("pad", 2, pad);
  add("reshape", 1, reshape);
  add("reverse", 1, [](const Site& s) {
    Axes axes = s.integers("dimensions");
    llvm::sort(axes);
    return s.b.reverse(s[0], axes);
  });
  add("slice", 1, slice);
  add("torch_index_select", 2, indexSelect);
  add("transpose", 1, [](const Site& s) { return s.b.transpose(s[0], s.integers("permutation")); });
  rules["stablehlo.scatter"] = {any, scatter};

  add("dynamic_broadcast_in_dim", 2,
      [](const Site& s) { return broadcastInDim(s.withResultShape()); });
  add("dynamic_gather", 3, dynamicGather);
  add("dynamic_iota", 1, [](const Site& s) { return iota(s.withResultShape()); });
  add("dynamic_pad", 5, dynamicPad);
  add("dynamic_reshape", 2, [](const Site& s) { return reshape(s.withResultShape()); });
  add("real_dynamic_slice", 4, realDynamicSlice);
}

} // namespace top::ir::hlo
