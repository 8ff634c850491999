#include "core/literals.h"
#include "trace/program.h"
#include "transform/staging.h"

#include <top/codegen/compile.h>
#include <top/graph.h>
#include <top/ir/constants.h>
#include <top/ir/program.h>
#include <top/ir/sizes.h>
#include <top/ir/stablehlo.h>
#include <top/runtime/command_line.h>
#include <top/runtime/file.h>
#include <top/transforms/entry.h>

#include <ostream>

namespace top {
using namespace detail;

struct detail::GraphAccess {
  static const Program& program(const Graph& graph) { return *graph.program_; }
};

namespace {

using mlir::func::FuncOp;

/// Gives an error the user's line, if it has no place in a program's text.
template <class Work>
auto located(const char* name, Where where, Work work) {
  const Call call(name, where);
  try {
    return work();
  } catch (const Error& error) {
    if (error.where().known()) throw;
    throw Call::attribute(error);
  }
}

/// Turns weights into captured arrays, which are shared rather than copied by each use.
void capture_large_constants(Closure& closure) {
  FuncOp function = closure.function;
  function.walk([&](ir::ConstantOp constant) {
    if (constant.getType().getNumElements() <= ir::largestSmallConstant) return;
    closure.captured.emplace_back(ir::toBuffer(constant.getValue()));
    constant.replaceAllUsesWith(
        function.front().addArgument(constant.getType(), constant.getLoc()));
    constant.erase();
  });
  retype(function);
}

Graph read_graph(const FileContents& file, const LoadOptions& options) {
  Closure closure{Workspace::get()};
  closure.workspace->charge(file.bytes.size());
  closure.module = ir::readProgram(closure.workspace->context(), file,
                                   {.asWritten = options.as_written, .partition = has_peers()});
  closure.function = ir::findFunction(*closure.module, options.entry);
  const Signature signature = ir::signatureOf(closure.function);
  rename_functions(closure);
  closure.function.setSymName("main");
  closure.function.setPublic();
  closure.function.removeArgAttrsAttr();
  closure.function.removeResAttrsAttr();
  capture_large_constants(closure);
  return Graph(std::make_shared<const Program>(closure, signature));
}

/// The program with nothing captured, and with its names.
Closure stand_alone(const Program& program) {
  Closure closure = program.open();
  closure.embed_captured([](const Array&) { return true; });
  const auto name = [&](const Parameter& parameter) {
    return mlir::StringAttr::get(closure.workspace->context(), parameter.name);
  };
  for (auto [index, argument] : llvm::enumerate(program.signature().arguments)) {
    if (!argument.name.empty())
      closure.function.setArgAttr(index, ir::nameAttribute, name(argument));
  }
  for (auto [index, result] : llvm::enumerate(program.signature().results)) {
    if (!result.name.empty())
      closure.function.setResultAttr(index, ir::nameAttribute, name(result));
  }
  return closure;
}

/// The program as it is written out, where only the calls with rules are left.
Closure simplified(const Program& program) {
  Closure closure = stand_alone(program);
  if (closure.check_nans) transforms::checkNans(closure.function);
  transforms::inlinePlainCalls(*closure.module);
  for (const FuncOp function : closure.module->getOps<FuncOp>()) transforms::simplify(function);
  // The text is not to depend on what else the process has traced.
  int count = 0;
  rename_functions(closure, [&](FuncOp function) {
    return function.isPublic()
               ? function.getSymNameAttr()
               : mlir::StringAttr::get(function.getContext(), "f" + llvm::Twine(++count));
  });
  return closure;
}

void add_entry(mlir::ModuleOp module, const EntryPoint& entry,
               const std::vector<std::size_t>& donate) {
  if (entry.name.empty() || module.lookupSymbol(entry.name))
    fail(ErrorKind::invalid_argument, "the name '{}' is empty, or is given twice", entry.name);
  Closure closure = stand_alone(GraphAccess::program(entry.graph));
  closure.finish();
  FuncOp function = closure.function;
  function->remove();
  function.setSymName(entry.name);
  module.push_back(function);
  for (const std::size_t position : join(entry.donate, donate))
    transforms::donate(function, position);
}

/// Hands `work` one program with all the entry points.
template <class Work>
auto with_entries(const std::vector<EntryPoint>& entries, const std::vector<std::size_t>& donate,
                  Where where, Work work) {
  if (entries.empty()) fail(ErrorKind::invalid_argument, "a module needs an entry point");
  const std::shared_ptr<Workspace> workspace = Workspace::get();
  const mlir::OwningOpRef<mlir::ModuleOp> module =
      mlir::ModuleOp::create(workspace->location(where));
  for (const EntryPoint& entry : entries) add_entry(*module, entry, donate);
  workspace->charge(std::size_t{256} << 10);
  return work(*module);
}

} // namespace

Module compile(const std::vector<EntryPoint>& entries, const CompileOptions& options, Where where) {
  return located("compile", where, [&] {
    const std::vector<codegen::Options> targets =
        options.arch.empty() && options.target.empty()
            ? std::vector{codegen::optionsFor(options.device)}
            : codegen::parseTargets(options.target, options.arch);
    return with_entries(entries, options.donate, where, [&](mlir::ModuleOp module) {
      return Module(codegen::compileAll(module, targets), options.device);
    });
  });
}

ObjectFile compile_object(const std::vector<EntryPoint>& entries, const ObjectOptions& options,
                          Where where) {
  return located("compile_object", where, [&] {
    return with_entries(entries, options.donate, where, [&](mlir::ModuleOp module) {
      auto [code, header] = codegen::compileObject(
          module, {.arch = options.arch, .object = {{options.name, options.loop_bytes}}});
      return ObjectFile{std::move(code), std::move(header)};
    });
  });
}

void ObjectFile::save(const Path& path, Where where) const {
  located("save", where, [&] { codegen::Object{code, header}.save(path.text); });
}

Graph Graph::load(const Path& path, std::string_view entry, Where where) {
  return load(path, {.entry = std::string(entry)}, where);
}

Graph Graph::load(const Path& path, const LoadOptions& options, Where where) {
  return located("Graph::load", where, [&] { return read_graph(read_file(path.text), options); });
}

Graph Graph::parse(std::string_view text, std::string_view entry, Where where) {
  return parse(text, {.entry = std::string(entry)}, where);
}

Graph Graph::parse(std::string_view text, const LoadOptions& options, Where where) {
  return located("Graph::parse", where,
                 [&] { return read_graph({.name = "<text>", .bytes = text}, options); });
}

const Signature& Graph::signature() const { return program_->signature(); }

Arrays Graph::operator()(const Arrays& arguments, Where where) const {
  return located("Graph", where, [&] {
    const std::vector<Parameter>& parameters = signature().arguments;
    if (arguments.size() != parameters.size()) {
      fail(ErrorKind::invalid_argument, "takes {} arrays, but got {}", parameters.size(),
           arguments.size());
    }
    Arrays inputs = arguments;
    for (auto [input, parameter] : llvm::zip_equal(inputs, parameters)) {
      const Type type{parameter.spec.dtype, false};
      if (input.is_weak() && promote(Type::of(input), type) == type) {
        check_holds(input, type.dtype);
        input = input.astype(type.dtype);
      }
    }
    if (Scope::current()) return program_->splice(inputs);

    llvm::SmallVector<Buffer> buffers;
    for (const Array& input : inputs) buffers.push_back(input.buffer());
    // This knows the arguments' names, which the compiled code does not.
    const Bindings checked(signature(), buffers);
    Arrays results;
    for (Buffer& result : program_->run(buffers, interpret_everything())) {
      results.emplace_back(std::move(result));
    }
    return results;
  });
}

Graph Graph::specialize(const std::vector<SymbolValue>& values, Where where) const {
  return located("specialize", where, [&] {
    std::vector<std::pair<Dim, Dim>> pairs;
    pairs.reserve(values.size());
    for (const auto& [symbol, value] : values) pairs.emplace_back(Dim::symbol(symbol), value);
    Closure closure = program_->open();
    ir::specialize(*closure.module, pairs);
    Signature narrowed = ir::signatureOf(closure.function);
    for (auto [now, before] : llvm::zip(narrowed.arguments, signature().arguments))
      now.name = before.name;
    for (auto [now, before] : llvm::zip(narrowed.results, signature().results))
      now.name = before.name;
    return Graph(std::make_shared<const Program>(closure, narrowed));
  });
}

Graph Graph::named(const std::vector<std::string>& arguments,
                   const std::vector<std::string>& results, Where where) const {
  return located("named", where, [&] {
    Signature renamed = signature();
    if (arguments.size() != renamed.arguments.size() || results.size() != renamed.results.size())
      fail(ErrorKind::invalid_argument,
           "the graph has {} arguments and {} results, but got {} and {} names",
           renamed.arguments.size(), renamed.results.size(), arguments.size(), results.size());
    for (auto [parameter, name] : llvm::zip(renamed.arguments, arguments)) parameter.name = name;
    for (auto [parameter, name] : llvm::zip(renamed.results, results)) parameter.name = name;
    Closure closure = program_->open();
    return Graph(std::make_shared<const Program>(closure, renamed));
  });
}

std::string Graph::to_string() const { return ir::printProgram(*simplified(*program_).module); }

std::string Graph::to_stablehlo(Where where) const {
  return located("to_stablehlo", where,
                 [&] { return ir::exportStablehlo(*simplified(*program_).module); });
}

Module Graph::compile(const CompileOptions& options, Where where) const {
  return top::compile({{"main", *this}}, options, where);
}

ObjectFile Graph::compile_object(const ObjectOptions& options, Where where) const {
  return top::compile_object({{"main", *this}}, options, where);
}

std::ostream& operator<<(std::ostream& out, const Graph& graph) { return out << graph.to_string(); }

Array placeholder(Spec spec, Where where) {
  const Call call("placeholder", where);
  if (llvm::any_of(spec.shape, [](Dim size) { return size < 0; })) {
    fail(ErrorKind::invalid_argument, "{} has a negative size", spec);
  }
  return example_of(std::move(spec));
}

Arrays detail::example(const std::vector<Spec>& specs) {
  Arrays arrays;
  for (const Spec& spec : specs) arrays.push_back(placeholder(spec));
  return arrays;
}

Graph detail::trace(const TreeFunction& f, TreeViews args, Where where) {
  const Call call("trace", where);
  // Nobody knows yet how a graph will be used, so its custom rules are ready for a Hessian.
  TraceSettings settings = Scope::inherited();
  settings.derivatives = std::max(settings.derivatives, 2);
  Closure closure = trace_trees(f, copy_arguments(args), settings).closure;
  for (Array& captured : closure.captured) {
    const Buffer elements = try_evaluate(captured);
    if (!elements) {
      fail(ErrorKind::tracer_misuse,
           "the function captures a traced {}, which a Graph cannot keep; pass it as an argument",
           captured.spec());
    }
    captured = Array(elements);
    if (!elements.memory()) closure.constants.insert(elements.data());
  }
  return Graph(std::make_shared<const Program>(closure));
}

} // namespace top
