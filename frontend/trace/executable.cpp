// A module runs on one device. A program that moves arrays is therefore cut at the moves:
//   x on cpu -> f(x).to(gpu) -> g   becomes   a stage f on the cpu, and a stage g on the gpu.
#include "trace/executable.h"

#include "trace/execute.h"

#include <top/ir/diagnostics.h>
#include <top/ir/placement.h>

#include <mlir/Transforms/RegionUtils.h>

namespace top::detail {
namespace {

using mlir::func::FuncOp;

llvm::SetVector<mlir::Value> inputs_of(mlir::Operation* op) {
  llvm::SetVector<mlir::Value> inputs(op->operand_begin(), op->operand_end());
  mlir::getUsedValuesDefinedAbove(op->getRegions(), inputs);
  return inputs;
}

Place home_of(const Places& places, Device device) {
  for (const std::optional<Place>& place : places)
    if (place && !place->is_main()) return *place;
  return {device, device.memory_space()};
}

void check_split_sizes(FuncOp function, const Shardings& shardings) {
  for (auto [argument, sharding] : llvm::zip(function.getArguments(), shardings))
    for (auto [size, cut] : llvm::zip(ir::typeOf(argument).getShape(), sharding))
      if (cut && !size.is_static())
        ir::fail(function.getLoc(), ErrorKind::unsupported,
                 "argument {} is split along an axis of the symbolic size {}; bind that size, or "
                 "call the graph under top::jit",
                 argument.getArgNumber(), size);
}

/// Where each value of a function is. Those that depend on no placed argument are nowhere.
class Placement {
public:
  Placement(FuncOp function, const Places& arguments) {
    for (auto [argument, place] : llvm::zip(function.getArguments(), arguments))
      if (place) values_[argument] = *place;
    for (mlir::Operation& op : function.front().without_terminator()) {
      const std::optional<Place> place = infer(&op);
      if (!place) continue;
      ops_[&op] = *place;
      for (const mlir::Value result : op.getResults()) values_[result] = *place;
    }
  }

  [[nodiscard]] std::optional<Place> of(mlir::Value value) const { return find(values_, value); }
  [[nodiscard]] std::optional<Place> of(mlir::Operation* op) const { return find(ops_, op); }

private:
  static std::optional<Place> find(const auto& map, auto key) {
    const auto found = map.find(key);
    return found == map.end() ? std::nullopt : std::optional(found->second);
  }

  [[nodiscard]] std::optional<Place> infer(mlir::Operation* op) const {
    if (const std::optional<Place> destination = destination_of(op)) return destination;
    std::optional<Place> place;
    for (const mlir::Value input : inputs_of(op)) {
      const std::optional<Place> other = of(input);
      if (place && other && *place != *other) {
        ir::fail(op->getLoc(), ErrorKind::cross_memory_space,
                 "cannot combine an array in {} with one in {}; move one of them with to",
                 to_string(*place), to_string(*other));
      }
      if (other) place = other;
    }
    op->walk([&](mlir::Operation* inner) {
      const std::optional<Place> other = destination_of(inner);
      if (place && other && *place != *other) {
        ir::fail(inner->getLoc(), ErrorKind::cross_memory_space,
                 "a loop or a branch in {} cannot move an array to {}; move it before or after",
                 to_string(*place), to_string(*other));
      }
      if (other) place = other;
    });
    return place;
  }

  llvm::DenseMap<mlir::Value, Place> values_;
  llvm::DenseMap<mlir::Operation*, Place> ops_;
};

} // namespace

std::string to_string(Place place) {
  return place.is_main() ? "main memory"
                         : fmt::format("{} memory on {}", place.space, place.device);
}

ir::Val move_value(ir::Val value, Place from, Place to) {
  ir::Builder& b = value.builder();
  const auto encode = [&](Place place) -> mlir::Attribute {
    return b.getArrayAttr(
        {b.getStringAttr(place.device.name()), b.getI64IntegerAttr(static_cast<int>(place.space))});
  };
  const ir::Val moved = b.barrier(value);
  mlir::Value(moved).getDefiningOp()->setAttr(ir::moveAttribute,
                                              b.getArrayAttr({encode(from), encode(to)}));
  return moved;
}

std::optional<Place> destination_of(mlir::Operation* op) {
  if (!llvm::isa<ir::BarrierOp>(op) || !op->hasAttr(ir::moveAttribute)) return std::nullopt;
  const auto second_of = [](mlir::Attribute pair) {
    const auto list = llvm::dyn_cast_if_present<mlir::ArrayAttr>(pair);
    return list && list.size() == 2 ? list[1] : mlir::Attribute();
  };
  const mlir::Attribute to = second_of(op->getAttr(ir::moveAttribute));
  const auto space = llvm::dyn_cast_if_present<mlir::IntegerAttr>(second_of(to));
  const auto name = space ? llvm::dyn_cast<mlir::StringAttr>(llvm::cast<mlir::ArrayAttr>(to)[0])
                          : mlir::StringAttr();
  if (!name || space.getValue().ugt(static_cast<int>(MemorySpace::remote)))
    ir::fail(op->getLoc(), ErrorKind::invalid_program, "the move is malformed");
  return Place{name.str(), static_cast<MemorySpace>(space.getValue().getZExtValue())};
}

Shardings shardings_of(std::span<const Buffer> arguments) {
  Shardings shardings;
  for (const auto [number, argument] : llvm::enumerate(arguments))
    if (const Split* split = Split::of(argument)) {
      shardings.resize(number);
      shardings.push_back(split->sharding);
    }
  return shardings;
}

std::optional<Place> place_if_any(const Buffer& argument) {
  if (const Split* split = Split::of(argument)) return Place::of(split->part);
  if (!argument.memory() && argument.shape().empty()) return std::nullopt;
  return Place::of(argument);
}

bool all_main(const Places& places) {
  return llvm::all_of(places, [](const auto& place) { return !place || place->is_main(); });
}

bool has_moves(mlir::ModuleOp module) {
  const auto stop_at_move = [](ir::BarrierOp op) {
    return op->hasAttr(ir::moveAttribute) ? mlir::WalkResult::interrupt()
                                          : mlir::WalkResult::advance();
  };
  return module.walk(stop_at_move).wasInterrupted();
}

class Executable::Splitter {
public:
  Splitter(Closure& closure, const Placement& placement, Place home)
      : closure_(closure), block_(closure.function.front()), placement_(placement) {
    for (mlir::Operation& op : block_.without_terminator()) {
      const bool acts = !mlir::isMemoryEffectFree(&op);
      if (placement.of(&op) || acts)
        assign(&op, placement.of(&op).value_or(home), acts);
      else
        ready_in_[&op] = earliest_for(&op);
    }
    for (const mlir::Value result : block_.getTerminator()->getOperands()) {
      mlir::Operation* op = result.getDefiningOp();
      if (op && !part_of_.contains(op)) assign(op, home, false);
    }
  }

  void build(Executable& executable) {
    for (std::size_t number = 0; number < parts_.size(); ++number) close(number);
    for (const mlir::Value result : block_.getTerminator()->getOperands()) export_value(result);
    for (const mlir::Value argument : block_.getArguments()) add_number(argument);
    for (const Part& part : parts_) {
      Stage stage{part.place, compile(extract(part), part.place.device).entry()};
      for (const mlir::Value input : part.inputs) stage.inputs.push_back(numbers_.at(input));
      for (const mlir::Value output : part.outputs) add_number(output);
      executable.stages_.push_back(std::move(stage));
    }
    for (const mlir::Value result : block_.getTerminator()->getOperands())
      executable.results_.push_back(numbers_.at(result));
  }

private:
  struct Part {
    Place place;
    llvm::SetVector<mlir::Operation*> ops;
    llvm::SetVector<mlir::Value> inputs, outputs;
  };

  void add_number(mlir::Value value) { numbers_.try_emplace(value, numbers_.size()); }

  [[nodiscard]] std::size_t earliest_for(mlir::Operation* op) const {
    std::size_t number = 0;
    for (const mlir::Value input : inputs_of(op))
      if (mlir::Operation* source = input.getDefiningOp())
        number = std::max(number, ready_in_.at(source));
    return number;
  }

  /// Adds an op to the latest part that runs in `place`. It starts a new part if the op depends on
  /// one after that.
  void assign(mlir::Operation* op, Place place, bool acts) {
    const std::size_t earliest = std::max(earliest_for(op), acts ? last_acting_ : 0);
    std::size_t number = parts_.size();
    for (std::size_t each = earliest; each < parts_.size(); ++each)
      if (parts_[each].place == place) number = each;
    if (number == parts_.size()) parts_.push_back({place});
    parts_[number].ops.insert(op);
    part_of_[op] = number;
    ready_in_.try_emplace(op, number);
    if (acts) last_acting_ = number;
  }

  /// Finds a part's inputs. What has no place is computed again wherever it is needed.
  void close(std::size_t number) {
    Part& part = parts_[number];
    for (std::size_t next = 0; next < part.ops.size(); ++next) {
      for (const mlir::Value input : inputs_of(part.ops[next])) {
        mlir::Operation* source = input.getDefiningOp();
        if (source && !placement_.of(source) && mlir::isMemoryEffectFree(source)) {
          part.ops.insert(source);
        } else if (!source || part_of_.at(source) != number) {
          part.inputs.insert(input);
          export_value(input);
        }
      }
    }
  }

  void export_value(mlir::Value value) {
    if (!llvm::isa<ir::ArrayType>(value.getType())) {
      ir::fail(value.getLoc(), ErrorKind::unsupported,
               "the gradient of this loop cannot wait for work on another device; move arrays "
               "only before it, or differentiate each device's part with top::vjp");
    }
    if (mlir::Operation* source = value.getDefiningOp())
      parts_[part_of_.at(source)].outputs.insert(value);
  }

  Closure extract(const Part& part) {
    const mlir::Location location = closure_.function.getLoc();
    mlir::OpBuilder b(location.getContext());
    Closure closure{closure_.workspace, mlir::ModuleOp::create(location),
                    FuncOp::create(location, "main", b.getFunctionType({}, {}))};
    closure.module->push_back(closure.function);
    mlir::Block* body = closure.function.addEntryBlock();
    b.setInsertionPointToEnd(body);
    mlir::IRMapping copies;
    for (const mlir::Value input : part.inputs)
      copies.map(input, body->addArgument(input.getType(), input.getLoc()));
    for (mlir::Operation& op : block_)
      if (part.ops.contains(&op)) b.clone(op, copies);
    ir::Values outputs;
    for (const mlir::Value output : part.outputs) outputs.push_back(copies.lookup(output));
    mlir::func::ReturnOp::create(b, location, outputs);
    retype(closure.function);
    return closure;
  }

  Closure& closure_;
  mlir::Block& block_;
  const Placement& placement_;
  std::vector<Part> parts_;
  llvm::DenseMap<mlir::Operation*, std::size_t> part_of_, ready_in_;
  std::size_t last_acting_ = 0;
  llvm::DenseMap<mlir::Value, std::size_t> numbers_;
};

Executable::Executable(Closure closure, const Places& places, const Shardings& shardings,
                       Device device)
    : home_(home_of(places, device)) {
  if (!shardings.empty() || transforms::hasShardings(closure.function)) {
    transforms::Boundary boundary{.arguments = shardings};
    for (const mlir::Type type : closure.function.getResultTypes()) {
      const auto array = llvm::cast<ir::ArrayType>(type);
      whole_results_.push_back(array.getSpec());
      // The parts of an array whose size is open would not tell that size.
      boundary.results.push_back(array.isStatic() ? std::nullopt : std::optional(ir::Sharding()));
    }
    check_split_sizes(closure.function, shardings);
    parts_ = transforms::takeParts(closure.function, boundary);
    source_ = ir::sourceOf(closure.function.getLoc());
    transforms::partition(closure.function);
  }
  bool whole = !has_moves(*closure.module);
  if (!whole || !home_.is_main()) {
    const Placement placement(closure.function, places);
    whole &= llvm::all_of(places, [&](const auto& place) { return !place || place == home_; });
    if (!whole) Splitter(closure, placement, home_).build(*this);
  }
  if (whole) whole_ = compile(std::move(closure), home_.device).entry();
}

void Executable::check_shared(std::span<const Buffer> arguments) const {
  const auto hashes = llvm::map_to_vector(
      parts_.sharedArguments, [&](unsigned number) { return sample_hash(arguments[number]); });
  if (const std::optional<std::size_t> unequal = first_to_differ(hashes))
    throw Error(
        ErrorKind::invalid_argument,
        fmt::format(
            "a split array meets a whole one, {}, that differs between the replicas; make that "
            "with from_parts, "
            "or with shard or replica_id inside the same jit, or else collect the split one",
            arguments[parts_.sharedArguments[*unequal]].spec()),
        source_);
}

std::vector<Buffer> Executable::operator()(std::span<Buffer> arguments) const {
  if (!parts_.sharedArguments.empty()) check_shared(arguments);
  for (Buffer& argument : arguments)
    if (const Split* split = Split::of(argument)) argument = Buffer(split->part);
  std::vector<Buffer> results = run_on_parts(arguments);
  for (auto [result, whole, sharding] : llvm::zip(results, whole_results_, parts_.results))
    result = Split::make(whole, std::move(result), sharding);
  return results;
}

std::vector<Buffer> Executable::run_on_parts(std::span<Buffer> arguments) const {
  const auto run = [](const Entry& entry, Place place, std::span<Buffer> inputs) {
    for (Buffer& input : inputs) input = input.to(place.device, place.space);
    std::vector<Buffer> outputs = entry.consume(inputs);
    for (Buffer& output : outputs) output = output.to(place.device, place.space);
    return outputs;
  };
  if (whole_) return home_.is_main() ? whole_->consume(arguments) : run(*whole_, home_, arguments);

  std::vector values(std::move_iterator(arguments.begin()), std::move_iterator(arguments.end()));
  const auto pick = [&](std::span<const std::size_t> numbers) {
    std::vector<Buffer> picked;
    for (const std::size_t number : numbers) picked.push_back(values[number]);
    return picked;
  };
  for (const Stage& stage : stages_) {
    std::vector<Buffer> inputs = pick(stage.inputs);
    llvm::append_range(values, run(stage.entry, stage.place, inputs));
  }
  return pick(results_);
}

} // namespace top::detail
