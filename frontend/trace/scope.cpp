#include "trace/scope.h"

#include "trace/split.h"

#include <top/ir/program.h>
#include <top/ir/sizes.h>
#include <top/transforms/transforms.h>

#include <atomic>

namespace top::detail {
namespace {

using mlir::func::FuncOp;

constinit thread_local Scope* innermost = nullptr;

/// A generous guess at the types, attributes and locations that one op leaves in the context.
constexpr std::size_t bytes_per_op = 128;

std::uint64_t next_scope_id() {
  static std::atomic<std::uint64_t> last = 0;
  return last.fetch_add(1, std::memory_order_relaxed) + 1;
}

} // namespace

void rename_functions(Closure& closure, llvm::function_ref<mlir::StringAttr(FuncOp)> new_name) {
  llvm::DenseMap<mlir::StringAttr, mlir::StringAttr> names;
  for (FuncOp function : closure.module->getOps<FuncOp>()) {
    const mlir::StringAttr name = new_name(function);
    names[function.getSymNameAttr()] = name;
    function.setSymNameAttr(name);
  }
  closure.module->walk([&](mlir::Operation* op) {
    if (!llvm::isa<mlir::func::CallOp, ir::HostCallOp>(op)) return;
    for (const mlir::NamedAttribute attribute : op->getAttrDictionary()) {
      if (auto symbol = llvm::dyn_cast<mlir::FlatSymbolRefAttr>(attribute.getValue())) {
        op->setAttr(attribute.getName(), mlir::FlatSymbolRefAttr::get(names.at(symbol.getAttr())));
      }
    }
  });
}

void rename_functions(Closure& closure) {
  rename_functions(closure, [&](FuncOp function) {
    function.setPrivate();
    return closure.workspace->fresh_name();
  });
}

void retype(FuncOp function) {
  mlir::Block& block = function.front();
  function.setType(mlir::FunctionType::get(function.getContext(), block.getArgumentTypes(),
                                           block.getTerminator()->getOperandTypes()));
}

Closure Closure::clone() {
  Closure copy{workspace, module->clone(), {}, captured, check_nans, constants, narrowings};
  copy.function = copy.module->lookupSymbol<FuncOp>(function.getSymNameAttr());
  return copy;
}

bool Closure::owns(const Array& array) const {
  const Buffer& buffer = Access::buffer(array);
  return !buffer.memory() && (buffer.is_unique() || constants.contains(buffer.data()));
}

void Closure::embed_captured(llvm::function_ref<bool(const Array&)> chosen) {
  mlir::Block& block = function.front();
  ir::Builder builder(function.getLoc(), function.getContext());
  builder.setInsertionPointToStart(&block);
  llvm::BitVector embedded(block.getNumArguments());
  Arrays kept;
  for (auto [argument, array] :
       llvm::zip(block.getArguments().take_back(captured.size()), captured)) {
    const Buffer& buffer = Access::buffer(array);
    if (!chosen(array)) {
      kept.push_back(array);
      continue;
    }
    argument.replaceAllUsesWith(builder.constant(buffer.to({})));
    embedded.set(argument.getArgNumber());
    workspace->charge(buffer.byte_size());
  }
  block.eraseArguments(embedded);
  captured = std::move(kept);
  retype(function);
}

void Closure::finish() {
  if (!llvm::hasSingleElement(*module->getBody())) transforms::inlineCalls(*module);
  if (std::exchange(check_nans, false)) transforms::checkNans(function);
}

Scope::Scope(TraceSettings settings)
    : outer_(std::exchange(innermost, this)), id_(next_scope_id()), settings_(settings) {}

Scope::~Scope() { innermost = outer_; }

Scope* Scope::current() { return innermost; }

Scope& Scope::of(const Tracer& tracer) {
  for (Scope* scope = innermost; scope; scope = scope->outer_) {
    if (scope->id_ == tracer.scope) return *scope;
  }
  const SourceLocation origin = source_of(tracer.origin);
  const std::string made =
      origin.known() ? fmt::format(" from {}:{}", origin.file, origin.line) : "";
  const std::string message =
      tracer.scope == 0
          ? fmt::format("the placeholder {}{} has no values", tracer.spec, made)
          : fmt::format("a traced {}{} has escaped its trace, or its thread; return it from the "
                        "traced function instead of storing it",
                        tracer.spec, made);
  throw Call::attribute(Error(ErrorKind::tracer_misuse, message)).at(origin);
}

bool Scope::is_open(const Tracer& tracer) {
  const Scope* scope = innermost;
  while (scope && scope->id_ != tracer.scope) scope = scope->outer_;
  return scope != nullptr;
}

TraceSettings Scope::inherited() {
  TraceSettings settings = innermost ? innermost->settings_ : TraceSettings();
  settings.eager = false;
  return settings;
}

Scope& Scope::outermost() {
  Scope* scope = innermost;
  while (scope->outer_) scope = scope->outer_;
  return *scope;
}

Dim Scope::new_data_size() {
  Shape& made = outermost().data_sizes_;
  Shape taken = made;
  for (Scope* scope = innermost; scope; scope = scope->outer_) {
    if (scope->builder_)
      llvm::append_range(taken, ir::symbolsIn(scope->closure_.function.front().getArgumentTypes()));
  }
  for (std::size_t number = made.size();; ++number) {
    const Dim symbol = Dim::symbol(fmt::format("_k{}", number));
    if (!llvm::is_contained(taken, symbol)) return made.emplace_back(symbol);
  }
}

bool Scope::is_data_size(Dim symbol) { return llvm::is_contained(outermost().data_sizes_, symbol); }

// Many eager calls never make an op, so the function is made on demand.
void Scope::open() {
  closure_.workspace = Workspace::get();
  const mlir::Location location = closure_.workspace->location(Call::where());
  closure_.module = mlir::ModuleOp::create(location);
  builder_.emplace(location, location.getContext());
  closure_.function = FuncOp::create(location, "main", builder_->getFunctionType({}, {}));
  closure_.module->push_back(closure_.function);
  builder_->setInsertionPointToEnd(closure_.function.addEntryBlock());
}

ir::Builder& Scope::builder() {
  if (!builder_) open();
  builder_->setLoc(closure_.workspace->location(Call::where()));
  return *builder_;
}

Place Scope::place_of(const Array& array) {
  const Tracer* tracer = Access::tracer(array);
  if (const Split* split = Split::of(Access::buffer(array))) return Place::of(split->part);
  if (!tracer) return Place::of(Access::buffer(array));
  for (Scope* scope = innermost; scope; scope = scope->outer_) {
    if (scope->id_ == tracer->scope) return scope->place_of(tracer->value);
  }
  return tracer->place;
}

// Numbers in main memory may join any array, so the first source that is elsewhere decides.
Place Scope::place_of(mlir::Value root) {
  llvm::SetVector<mlir::Value> sources;
  sources.insert(root);
  for (std::size_t next = 0; next < sources.size(); ++next) {
    const mlir::Value value = sources[next];
    mlir::Operation* op = value.getDefiningOp();
    Place place;
    if (const auto known = places_.find(value); known != places_.end()) {
      place = known->second;
    } else if (!op) {
      const auto argument = llvm::cast<mlir::BlockArgument>(value);
      const Array* array = captured(argument);
      place = place_of(array ? *array : examples_[argument.getArgNumber()]);
    } else if (const std::optional<Place> destination = destination_of(op)) {
      place = *destination;
    } else {
      op->walk([&](mlir::Operation* inner) {
        for (mlir::Value operand : inner->getOperands()) {
          if (operand.getParentBlock() == op->getBlock()) sources.insert(operand);
        }
      });
    }
    if (!place.is_main()) return places_[root] = place;
  }
  for (const mlir::Value value : sources) places_[value] = {};
  return {};
}

void Scope::take_notes(const Closure& closure) {
  closure_.check_nans |= closure.check_nans;
  closure_.constants.insert_range(closure.constants);
}

Array Scope::parameter(const Array& example) {
  ir::Builder& b = builder();
  examples_.push_back(example);
  const mlir::Type type = b.arrayType(example.dtype(), example.shape());
  return wrap(closure_.function.front().addArgument(type, b.getLoc()), example.is_weak());
}

ir::Val Scope::value(const Array& array) {
  ir::Builder& b = builder();
  const Tracer* tracer = Access::tracer(array);
  if (tracer && &of(*tracer) == this) return b(tracer->value);
  if (is_literal(array)) return b.constant(Access::buffer(array));

  const Spec& spec = array.spec();
  const mlir::Type type = b.arrayType(spec.dtype, spec.shape);
  const void* identity =
      tracer ? tracer->value.getAsOpaquePointer() : Access::buffer(array).memory().get();
  if (!identity) identity = Access::buffer(array).data();
  mlir::Value& argument = captures_[{identity, type}];
  if (!argument) {
    argument = closure_.function.front().addArgument(type, b.getLoc());
    closure_.captured.push_back(Access::with_weak(array, false));
  }
  return b(argument);
}

Array Scope::wrap(mlir::Value value, bool weak) {
  closure_.workspace->charge(bytes_per_op);
  return Access::with_weak(Access::traced({ir::typeOf(value).getSpec(), value, id_, Call::where()}),
                           weak);
}

const Array* Scope::captured(mlir::BlockArgument argument) const {
  const unsigned number = argument.getArgNumber();
  return number < examples_.size() ? nullptr : &closure_.captured[number - examples_.size()];
}

void Scope::note_narrowing(const Tracer& tracer, const Narrowing& use) {
  const auto argument = llvm::dyn_cast<mlir::BlockArgument>(tracer.value);
  if (!argument || argument.getOwner() != &closure_.function.front() || captured(argument)) return;
  const auto same = [&](const ParameterNarrowing& noted) {
    return noted.first == argument.getArgNumber() && noted.second.allowed == use.allowed;
  };
  if (llvm::none_of(closure_.narrowings, same))
    closure_.narrowings.emplace_back(argument.getArgNumber(), use);
}

FuncOp Scope::adopt(Closure& closure) {
  builder();
  rename_functions(closure);
  auto& functions = closure_.module->getBody()->getOperations();
  functions.splice(functions.end(), closure.module->getBody()->getOperations());
  take_notes(closure);
  return closure.function;
}

ir::Values Scope::inline_closure(Closure closure, mlir::ValueRange arguments) {
  ir::Values all(arguments);
  for (const Array& array : closure.captured) all.push_back(value(array));
  ir::Builder& b = builder();
  take_notes(closure);
  if (!llvm::hasSingleElement(*closure.module->getBody())) adopt(closure);

  mlir::Block& block = closure.function.front();
  for (auto [parameter, argument] : llvm::zip_equal(block.getArguments(), all)) {
    parameter.replaceAllUsesWith(argument);
  }
  mlir::Operation* terminator = block.getTerminator();
  ir::Values results(terminator->getOperands());
  terminator->erase();
  b.getInsertionBlock()->getOperations().splice(b.getInsertionPoint(), block.getOperations());
  closure.function.erase();
  return results;
}

Closure Scope::close(std::span<const Array> results) {
  ir::Values returned;
  for (const Array& result : results) returned.push_back(value(result));
  mlir::func::ReturnOp::create(builder(), returned);
  retype(closure_.function);
  return std::move(closure_);
}

Array example_of(Spec spec) { return Access::traced({std::move(spec), {}, 0, Call::where()}); }

Array example_of(Spec spec, const Array& like) {
  return Access::with_weak(
      Access::traced({std::move(spec), {}, 0, Call::where(), Scope::place_of(like)}),
      like.is_weak());
}

ir::Values values(std::span<const Array> arrays) {
  ir::Values all;
  for (const Array& array : arrays) all.push_back(value(array));
  return all;
}

Arrays wrap_all(mlir::ValueRange values) {
  Arrays all;
  all.reserve(values.size());
  for (const mlir::Value value : values) all.push_back(wrap(value));
  return all;
}

Arrays inline_closure(Closure closure, std::span<const Array> arguments) {
  return wrap_all(Scope::current()->inline_closure(std::move(closure), values(arguments)));
}

} // namespace top::detail
