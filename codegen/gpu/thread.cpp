#include "gpu/thread.h"

#include <mlir/Dialect/Func/IR/FuncOps.h>
#include <mlir/Dialect/GPU/IR/GPUDialect.h>

namespace top::codegen::gpu {
namespace {

namespace arith = mlir::arith;
namespace LLVM = mlir::LLVM;
namespace scf = mlir::scf;
using ir::Combiner;
using Guard = mlir::OpBuilder::InsertionGuard;

constexpr int64_t vectorBytes = 16;

mlir::Type memoryType(mlir::Builder& builder, DType dtype) {
  return dtype == bool_ ? builder.getI8Type() : registerType(builder.getContext(), dtype);
}

/// Asks for an array's address only when it is loaded, so a kernel has no unused parameters.
class ThreadBody final : public Body {
public:
  ThreadBody(Thread& thread, const Layouts& layouts, const Forwarded& forwarded)
      : Body(thread, layouts, forwarded), thread_(thread) {}

protected:
  mlir::Value emitLoad(const Node& node) override {
    // Emitting the guard and the indices may grow the table of layouts. That must be over before
    // the load takes a reference into it.
    (*this)(node.guard());
    for (const Node* data : thread_.pool.nodesIn(node.index)) (*this)(data);
    thread_.layoutOf(node.array);
    return Body::emitLoad(node);
  }

private:
  Thread& thread_;
};

LoopSet varyingLoops(const Points& points) {
  LoopSet varying = 0;
  for (const Index& point : points)
    for (auto [loop, value] : llvm::enumerate(point))
      if (value != points.front()[loop]) varying |= only(loop);
  return varying;
}

} // namespace

DeviceUnit::DeviceUnit(mlir::ModuleOp module, const GpuTarget& target, NodePool& pool)
    : module(module), target(target), pool(pool), scalar(module, arithmeticOf(target)) {
  scalar.dotInstruction = byteDotOf(target);
  module.getContext()
      ->loadDialect<mlir::func::FuncDialect, scf::SCFDialect, arith::ArithDialect,
                    mlir::math::MathDialect, mlir::vector::VectorDialect, mlir::gpu::GPUDialect,
                    LLVM::LLVMDialect>();
}

void setLoops(Points& points, const Nest& nest, LoopList loops, Dim vector, int64_t width) {
  if (loops.empty()) return;
  Index shape = pick(nest.extents, loops);
  // If no vector crosses the end of the last loop, its lanes share the indices of the other loops.
  const bool inLast = shape.back() % width == 0;
  if (inLast) shape.back() = shape.back() / width;
  const Index first = delinearize(vector, shape);
  for (auto [number, point] : llvm::enumerate(points)) {
    const auto lane = static_cast<int64_t>(number) % width;
    Index values = inLast ? first : delinearize(vector * width + lane, shape);
    if (inLast) values.back() = values.back() * width + lane;
    for (auto [loop, value] : llvm::zip_equal(loops, values)) point[loop] = value;
  }
}

Loops loopsIn(const Nest& nest, LoopSet set) {
  return llvm::filter_to_vector<4>(llvm::seq<unsigned>(nest.extents.size()),
                                   [&](unsigned loop) { return contains(set, loop); });
}

Thread::Thread(DeviceUnit& unit, mlir::Location location, int64_t threads, unsigned indexBits,
               Addresses addresses)
    : Emitter(unit.module, unit.pool, unit.scalar, fmt::format("kernel{}", unit.functions.size()),
              {}, true, indexBits),
      target(unit.target), threads(threads), addresses_(addresses) {
  function()->setLoc(location);
}

void Thread::emit(Dim blocks, llvm::function_ref<void(Thread&)> body) {
  using mlir::gpu::Dimension;
  const auto counted = [&](mlir::Value value) -> mlir::Value {
    return arith::IndexCastUIOp::create(builder, builder.getIntegerType(indexBits), value);
  };
  id = name(counted(mlir::gpu::ThreadIdOp::create(builder, Dimension::x)), Range{0, threads - 1});
  if (blocks == 1) {
    isolated([&] { body(*this); });
  } else {
    const mlir::Value x = counted(mlir::gpu::BlockIdOp::create(builder, Dimension::x));
    const mlir::Value y = counted(mlir::gpu::BlockIdOp::create(builder, Dimension::y));
    const mlir::Value width = counted(mlir::gpu::GridDimOp::create(builder, Dimension::x));
    const mlir::Value number =
        arith::AddIOp::create(builder, arith::MulIOp::create(builder, y, width), x);
    const mlir::Value count = evaluate(resolve(blocks));
    when(arith::CmpIOp::create(builder, arith::CmpIPredicate::ult, number, count), [&] {
      block = name(number, Range{0, blocks - 1});
      body(*this);
    });
  }
  finish().setFunctionType(
      LLVM::LLVMFunctionType::get(builder.getType<LLVM::LLVMVoidType>(),
                                  llvm::to_vector(function().front().getArgumentTypes())));
}

void Thread::discard() {
  function().erase();
  for (LLVM::GlobalOp global : globals_) global.erase();
}

mlir::Value Thread::argumentFor(const Word& word) {
  const size_t number = llvm::find(words, word) - words.begin();
  if (number == words.size()) {
    words.push_back(word);
    function().front().addArgument(builder.getI64Type(), builder.getLoc());
  }
  return function().front().getArgument(number);
}

mlir::Value Thread::unboundSize(Dim symbol) {
  if (isReserved(symbol)) return Emitter::unboundSize(symbol);
  return resized(argumentFor({.value = symbol}), indexBits);
}

Dim Thread::read(const Word& word, Dim high) { return name(argumentFor(word), Range{0, high}); }

mlir::Value Thread::both(mlir::Value a, mlir::Value b) {
  if (!a || truthOf(a) == true) return b;
  if (!b || truthOf(b) == true) return a;
  return arith::AndIOp::create(builder, a, b);
}

Values Thread::choose(mlir::Value condition, mlir::ValueRange otherwise,
                      llvm::function_ref<Values()> body) {
  Values results(otherwise);
  if (const std::optional<bool> truth = condition ? truthOf(condition) : true) {
    if (*truth) isolated([&] { results = body(); });
    return results;
  }
  auto op = scf::IfOp::create(builder, otherwise.getTypes(), condition, true, !otherwise.empty());
  inside(op, op.thenBlock(), [&] { isolated([&] { scf::YieldOp::create(builder, body()); }); });
  if (!otherwise.empty())
    inside(op, op.elseBlock(), [&] { scf::YieldOp::create(builder, otherwise); });
  return op.getResults();
}

Dim Thread::bounded(Dim value, Dim limit) {
  if (limit == 1) return 0;
  value = resolve(value);
  return value.is_static() ? value : name(evaluate(value), Range{0, limit - 1});
}

void Thread::within(Dim value, Dim limit, llvm::function_ref<void(Dim)> body) {
  when(below(value, limit), [&] { body(bounded(value, limit)); });
}

Layout Thread::layoutOf(mlir::Value array) {
  Layout& layout = layouts_[array];
  if (!layout.base) {
    const Guard guard(builder);
    builder.setInsertionPointToStart(&function().front());
    const auto type = builder.getType<LLVM::LLVMPointerType>(globalSpace);
    layout = Layout::dense(LLVM::IntToPtrOp::create(builder, type, argumentFor(addresses_(array))),
                           array);
  }
  return layout;
}

mlir::Value Thread::shared(DType dtype, int64_t count) {
  const Guard guard(builder);
  builder.setInsertionPoint(function());
  globals_.push_back(LLVM::GlobalOp::create(
      builder, LLVM::LLVMArrayType::get(memoryType(builder, dtype), count), false,
      LLVM::Linkage::Internal,
      fmt::format("{}_shared{}", function().getName().str(), globals_.size()), mlir::Attribute(),
      vectorBytes, sharedSpace));
  sharedBytes += roundUp(count * itemsize(dtype), vectorBytes).value();
  builder.setInsertionPointToStart(&function().front());
  return LLVM::AddressOfOp::create(builder, globals_.back());
}

mlir::Value Thread::own(DType dtype, int64_t count) {
  const mlir::Value elements = integer(count, 32);
  const Guard guard(builder);
  builder.setInsertionPointAfterValue(elements);
  constexpr unsigned amdStack = 5;
  return LLVM::AllocaOp::create(
      builder,
      builder.getType<LLVM::LLVMPointerType>(target.backend == Backend::rocm ? amdStack : 0),
      memoryType(builder, dtype), elements, vectorBytes);
}

mlir::Value Thread::address(mlir::Value base, Dim offset, DType dtype) {
  const Dim resolved = resolve(offset);
  // The constant part of the offset is added last, so that it folds into the addressing mode.
  for (const Dim part : {resolved - resolved.constant(), Dim(resolved.constant())})
    if (part != 0)
      base = LLVM::GEPOp::create(builder, base.getType(), memoryType(builder, dtype), base,
                                 mlir::ValueRange(evaluate(part)));
  return base;
}

mlir::Value Thread::load(mlir::Value base, Dim offset, DType dtype, mlir::Value guard) {
  if (!guard) return loadVector(base, offset, dtype, 1)[0];
  // `choose` would open a scope, which is not allowed while `Emitter::at` is hoisting a value.
  if (const std::optional<bool> truth = truthOf(guard))
    return *truth ? load(base, offset, dtype) : zero(dtype);
  const mlir::Value from = address(base, offset, dtype);
  const auto yield = [&](mlir::Block* block, llvm::function_ref<mlir::Value()> value) {
    const Guard outside(builder);
    builder.setInsertionPointToEnd(block);
    scf::YieldOp::create(builder, value());
  };
  auto op = scf::IfOp::create(builder, zero(dtype).getType(), guard, true, true);
  yield(op.thenBlock(), [&] { return load(from, 0, dtype); });
  yield(op.elseBlock(), [&] { return zero(dtype); });
  return op.getResult(0);
}

void Thread::store(mlir::Value address, DType dtype, mlir::Value value, mlir::Value guard) {
  choose(guard, {}, [&] {
    storeVector(address, 0, dtype, value);
    return Values();
  });
}

int64_t Thread::vectorLength(Dim offset, DType dtype, int64_t count, Dim size) const {
  int64_t length = vectorBytes / static_cast<int64_t>(itemsize(dtype));
  if (target.backend == Backend::vulkan) length = std::min<int64_t>(length, 4);
  while (count % length != 0 || offset % length != 0 || size % length != 0) length /= 2;
  return length;
}

Values Thread::loadVector(mlir::Value base, Dim offset, DType dtype, int64_t count, Dim size) {
  offset = resolve(offset);
  const int64_t length = vectorLength(offset, dtype, count, size);
  const mlir::Type element = memoryType(builder, dtype);
  Values values;
  for (int64_t first = 0; first < count; first += length) {
    const mlir::Value loaded = LLVM::LoadOp::create(
        builder, length == 1 ? element : mlir::VectorType::get(length, element),
        address(base, offset + first, dtype), length * itemsize(dtype));
    values.append(elementsOf(loaded));
  }
  if (dtype == bool_)
    for (mlir::Value& value : values)
      value = arith::CmpIOp::create(builder, arith::CmpIPredicate::ne, value, integer(0, 8));
  return values;
}

void Thread::storeVector(mlir::Value base, Dim offset, DType dtype, mlir::ValueRange values,
                         Dim size) {
  offset = resolve(offset);
  const int64_t length = vectorLength(offset, dtype, std::ssize(values), size);
  const mlir::Type element = memoryType(builder, dtype);
  for (int64_t first = 0; first < std::ssize(values); first += length) {
    Values part = values.slice(first, length);
    if (dtype == bool_)
      for (mlir::Value& value : part) value = arith::ExtUIOp::create(builder, element, value);
    LLVM::StoreOp::create(builder, length == 1 ? part[0] : vectorOf(part),
                          address(base, offset + first, dtype), length * itemsize(dtype));
  }
}

std::optional<Dim> Thread::vectorAt(mlir::Value array, llvm::ArrayRef<Dim> index,
                                    const Points& points) {
  const LoopSet varying = varyingLoops(points);
  if (points.size() == 1 || llvm::any_of(pool.nodesIn(index), [&](const Node* data) {
        return (data->loops & varying) != 0;
      }))
    return std::nullopt;
  const Dim offset = layoutOf(array).offsetOf(index);
  const Dim first = resolve(atPoint(offset, points.front()));
  for (auto [number, point] : llvm::drop_begin(llvm::enumerate(points)))
    if (resolve(atPoint(offset, point)) != first + number) return std::nullopt;
  return first;
}

void Thread::visit(const Points& points, llvm::ArrayRef<const Node*> roots,
                   const Forwarded& forwarded, const Given& given, Visit each) {
  const LoopSet varying = varyingLoops(points);
  const auto setPoint = [&](const Index& point, LoopSet loops) {
    for (auto [loop, value] : llvm::enumerate(point))
      if (contains(loops, loop)) define(loopSymbol(loop), value);
  };
  isolated([&] {
    ThreadBody body(*this, layouts_, forwarded);
    setPoint(points.front(), ~varying);
    Given ready = given;
    if (points.size() > 1) {
      Forwarded needed = forwarded;
      for (const auto& [node, values] : given) {
        needed[node] = pool.constant(node->dtype, 0);
        if ((node->loops & varying) == 0) body.give(node, values.front());
      }
      for (const Node* node : nodesOf(pool, roots, needed))
        if (node->kind == Node::Kind::load && node->guard() == nullptr &&
            node->dtype == storageDtype(node->array))
          if (const std::optional<Dim> first = vectorAt(node->array, node->index, points)) {
            const Dim offset = body.withData(*first);
            ready[node] = loadVector(layoutOf(node->array).base, offset, node->dtype,
                                     std::ssize(points), product(storageShape(node->array)));
          }
    }
    const auto atEach = [&](Dim number, mlir::ValueRange) {
      setPoint(points[number.value()], varying);
      for (const auto& [node, values] : ready) body.give(node, values[number.value()]);
      each(body, number.value());
      return Values();
    };
    loop(points.size(), {}, atEach, true);
  });
}

Values Thread::valuesAt(const Points& points, const Node* root) {
  Values values;
  visit(points, root, Forwarded(), Given(),
        [&](Body& body, size_t) { values.push_back(body(root)); });
  return values;
}

void Thread::run(const Nest& nest, const Points& points, const Given& given, Visit also) {
  struct Store {
    const Output* output;
    Values values, guards, addresses;
  };
  llvm::SmallVector<Store, 2> stores;
  llvm::SmallVector<const Node*> roots;
  for (const Output& output : nest.outputs) {
    if (output.kind == Output::Kind::temporary) continue;
    roots.append({output.guard, output.value});
    roots.append(pool.nodesIn(output.index));
    if (output.kind == Output::Kind::store) stores.push_back({&output});
  }
  visit(points, roots, nest.forwarded, given, [&](Body& body, size_t point) {
    for (Store& store : stores) {
      const Output& output = *store.output;
      store.values.push_back(body(output.value));
      if (output.guard == nullptr && pool.nodesIn(output.index).empty()) continue;
      const Layout layout = layoutOf(output.array);
      store.guards.push_back(body(output.guard));
      store.addresses.push_back(
          address(layout.base, body.withData(layout.offsetOf(output.index)), output.value->dtype));
    }
    if (also) also(body, point);
  });
  for (const Store& each : stores) {
    if (each.addresses.empty()) write(*each.output, points, each.values);
    for (auto [to, value, guard] : llvm::zip(each.addresses, each.values, each.guards))
      store(to, each.output->value->dtype, value, guard);
  }
}

void Thread::write(const Output& output, const Points& points, mlir::ValueRange values) {
  const Layout layout = layoutOf(output.array);
  const DType dtype = output.value->dtype;
  if (const std::optional<Dim> first = vectorAt(output.array, output.index, points))
    return storeVector(layout.base, *first, dtype, values, product(storageShape(output.array)));
  for (auto [point, value] : llvm::zip_equal(points, values))
    storeVector(layout.base, atPoint(layout.offsetOf(output.index), point), dtype, value);
}

mlir::Value Thread::zero(DType dtype) {
  return constant(builder.getZeroAttr(registerType(builder.getContext(), dtype)));
}

mlir::Value Thread::identity(Combiner combiner, DType dtype) {
  const Forwarded none;
  return Body(*this, layouts_, none)(pool.identity(combiner, dtype));
}

mlir::Value Thread::combine(Combiner combiner, DType dtype, mlir::Value a, mlir::Value b) {
  return scalar.apply(builder, ir::elementwiseOf(combiner), dtype, {a, b});
}

mlir::Value Thread::addProduct(DType dtype, mlir::Value a, mlir::Value b, mlir::Value total) {
  if (is_floating(dtype)) return mlir::math::FmaOp::create(builder, a, b, total);
  return combine(Combiner::add, dtype, total, combine(Combiner::mul, dtype, a, b));
}

mlir::Value Thread::select(mlir::Value condition, mlir::Value ifTrue, mlir::Value ifFalse) {
  if (const std::optional<bool> truth = truthOf(condition)) return *truth ? ifTrue : ifFalse;
  return arith::SelectOp::create(builder, condition, ifTrue, ifFalse);
}

mlir::Value Thread::bitcast(mlir::Value value, mlir::Type type) {
  return value.getType() == type ? value : arith::BitcastOp::create(builder, type, value);
}

mlir::Value Thread::vectorOf(mlir::ValueRange elements) {
  const auto type = mlir::VectorType::get(std::ssize(elements), elements[0].getType());
  return mlir::vector::FromElementsOp::create(builder, type, elements);
}

Values Thread::elementsOf(mlir::Value vector) {
  if (lanesOf(vector) == 1) return {vector};
  Values elements;
  for (int64_t lane = 0; lane < lanesOf(vector); ++lane)
    elements.push_back(mlir::vector::ExtractOp::create(builder, vector, lane));
  return elements;
}

mlir::Value Thread::wordOf(mlir::ValueRange bytes) {
  // LLVM sees through a cast to the load that the bytes came from, but not through shifts.
  if (target.backend != Backend::vulkan)
    return LLVM::BitcastOp::create(builder, builder.getI32Type(), vectorOf(bytes));
  mlir::Value word = zero(u32);
  for (const mlir::Value byte : llvm::reverse(bytes)) {
    const mlir::Value higher = arith::ShLIOp::create(builder, word, integer(8, 32));
    word = arith::OrIOp::create(builder, higher,
                                arith::ExtUIOp::create(builder, word.getType(), byte));
  }
  return word;
}

void Thread::barrier() { mlir::gpu::BarrierOp::create(builder); }

mlir::Value Thread::exchange(mlir::Value value, Partner partner, int64_t distance) {
  using mlir::gpu::ShuffleMode;
  const unsigned width = value.getType().getIntOrFloatBitWidth();
  const mlir::Value bits = bitcast(value, builder.getIntegerType(width));
  const auto shuffled = [&](mlir::Value word) {
    return mlir::gpu::ShuffleOp::create(builder, resized(word, 32), static_cast<int32_t>(distance),
                                        static_cast<int32_t>(target.subgroup_size),
                                        partner == Partner::flipped ? ShuffleMode::XOR
                                                                    : ShuffleMode::UP)
        .getShuffleResult();
  };
  if (width < 64) return bitcast(resized(shuffled(bits), width), value.getType());
  const mlir::Value low = arith::ExtUIOp::create(builder, bits.getType(), shuffled(bits));
  const mlir::Value high =
      resized(shuffled(arith::ShRUIOp::create(builder, bits, integer(32))), 64);
  return bitcast(
      arith::OrIOp::create(builder, low, arith::ShLIOp::create(builder, high, integer(32))),
      value.getType());
}

mlir::Value Thread::mailboxes(DType dtype) {
  mlir::Value& memory = mailboxes_[memoryType(builder, dtype)];
  if (!memory) memory = shared(dtype, threads);
  return memory;
}

mlir::Value Thread::reduce(Team team, Combiner combiner, DType dtype, mlir::Value value) {
  const int64_t spacing = team.adjacent ? 1 : slots(team);
  int64_t joined = 1;
  for (; joined < team.size && joined * spacing < target.subgroup_size; joined *= 2)
    value = combine(combiner, dtype, value, exchange(value, Partner::flipped, joined * spacing));
  if (joined == team.size) return value;

  const mlir::Value memory = mailboxes(dtype);
  const auto boxOf = [&](Dim part) { return part * slots(team) + slotOf(team); };
  const Dim member = memberOf(team);
  store(address(memory, boxOf(member / joined), dtype), dtype, value, below(member % joined, 1));
  barrier();
  const auto add = [&](Dim part, mlir::ValueRange total) {
    return Values{combine(combiner, dtype, total[0], load(memory, boxOf(part + 1), dtype))};
  };
  value = loop(team.size / joined - 1, load(memory, boxOf(0), dtype), add)[0];
  barrier();
  return value;
}

std::pair<mlir::Value, mlir::Value> Thread::scan(Team team, Combiner combiner, DType dtype,
                                                 mlir::Value start, mlir::Value value) {
  const auto after = [&](mlir::Value a, mlir::Value b) { return combine(combiner, dtype, a, b); };
  if (team.size == 1) return {start, after(start, value)};
  const int64_t joined = std::min(team.size, target.subgroup_size);
  const Dim lane = id % joined;
  for (int64_t distance = 1; distance < joined; distance *= 2) {
    const mlir::Value sum = after(exchange(value, Partner::earlier, distance), value);
    value = select(below(lane, distance), value, sum);
  }
  const mlir::Value inSubgroup = exchange(value, Partner::earlier, 1);

  const mlir::Value memory = mailboxes(dtype);
  const int64_t parts = team.size / joined;
  store(address(memory, id / joined, dtype), dtype, value, isNonNegative(lane + 1 - joined));
  barrier();
  const Values sums = loop(parts, {start, start}, [&](Dim part, mlir::ValueRange sofar) {
    const mlir::Value total = after(sofar[1], load(memory, slotOf(team) * parts + part, dtype));
    return Values{select(below(part, memberOf(team) / joined), total, sofar[0]), total};
  });
  barrier();
  return {select(below(lane, 1), sums[0], after(sums[0], inSubgroup)), sums[1]};
}

} // namespace top::codegen::gpu
