#include "trace/execute.h"

#include "trace/executable.h"
#include "trace/fingerprint.h"

#include <top/codegen/compile.h>
#include <top/ir/constants.h>
#include <top/ir/interpreter.h>
#include <top/ir/quantized.h>
#include <top/transforms/partition.h>

#include <cstring>
#include <list>
#include <mutex>
#include <unordered_map>

namespace top::detail {
namespace {

using mlir::func::FuncOp;

//===--- What is tiny ---===//

/// A size from data counts as its bound.
double most(Dim size) {
  const std::optional<std::int64_t> bound = size.upper_bound();
  return bound ? static_cast<double>(*bound) : std::numeric_limits<float>::max();
}

double element_count_of(mlir::Value value) {
  auto type = llvm::dyn_cast<ir::ArrayType>(value.getType());
  if (!type) return 1;
  double count = 1;
  for (const Dim size : type.getShape()) count *= most(size);
  return count;
}

/// Roughly how many elements the interpreter would visit, less an allowance for each op: tracing
/// has spent more than that on it already.
double excess_work(mlir::Block& block, double repeats) {
  constexpr double overhead = 32, allowance = 96;
  double total = 0;
  for (mlir::Operation& op : block) {
    // The interpreter may choose other signs for vectors than LAPACK does under `jit`, and
    // another last digit for a function.
    if (llvm::isa<ir::WhileOp, ir::EighOp, ir::SvdOp, ir::EigOp, ir::SchurOp>(op) ||
        ir::isApproximated(&op))
      return std::numeric_limits<double>::infinity();
    double work = 0;
    for (const mlir::Value result : op.getResults()) work += element_count_of(result);
    if (auto dot = llvm::dyn_cast<ir::DotOp>(op)) {
      for (const int64_t axis : dot.getLhsContracting()) {
        work *= most(dot.getLhs().getType().getShape()[axis]);
      }
    } else if (auto product = llvm::dyn_cast<ir::QuantizedDotOp>(op)) {
      work *= static_cast<double>(product.getInput().getType().getShape().back());
    } else if (ir::has<ir::trait::Composite>(&op)) {
      work *= std::sqrt(work + element_count_of(op.getOperands().back()));
    } else if (ir::has<ir::trait::Accumulates, ir::trait::ScalarBody>(&op) ||
               llvm::isa<ir::DecomposableOp>(op)) {
      for (const mlir::Value operand : op.getOperands()) work += element_count_of(operand);
    }
    total += repeats * (work + overhead) - allowance;
    auto scan = llvm::dyn_cast<ir::ScanOp>(op);
    double inner = scan ? most(scan.getLength()) : work / 4;
    if (llvm::isa<ir::CondOp>(op)) inner = 1;
    for (mlir::Region& region : op.getRegions()) {
      total += excess_work(region.front(), repeats * inner);
    }
  }
  return total;
}

bool is_tiny(FuncOp function) { return excess_work(function.front(), 1) <= 1024; }

//===--- One kernel for many sizes ---===//

/// Whether the op stays valid when equal sizes are all replaced by one other size.
bool ignores_sizes(mlir::Operation& op) {
  if (auto constant = llvm::dyn_cast<ir::ConstantOp>(op)) return constant.getType().getRank() == 0;
  if (llvm::any_of(op.getOperandTypes(), ir::isQuantized)) return false;
  if (auto reshape = llvm::dyn_cast<ir::ReshapeOp>(op)) {
    const auto long_axes = [](ir::ArrayType type) {
      return llvm::make_filter_range(type.getShape(), [](Dim size) { return size != 1; });
    };
    return llvm::equal(long_axes(reshape.getInput().getType()), long_axes(reshape.getType()));
  }
  return ir::has<ir::trait::AnySize>(&op) || llvm::isa<mlir::func::ReturnOp>(op);
}

/// Replaces each large size by a symbol, so that the compiled code serves other sizes. Symbols that
/// occur in no argument get their values from the shape of an extra, empty argument.
void generalize_sizes(FuncOp function, std::vector<Buffer>& arguments) {
  // Kernels gain much from knowing a short axis, and there are few short sizes.
  constexpr int64_t longest_fixed = 16;
  mlir::Block& block = function.front();
  if (!llvm::all_of(block, ignores_sizes)) return;

  llvm::SmallDenseMap<int64_t, Dim> symbols;
  Shape unbound_sizes{0}, unbound_symbols{0};
  const auto generalize = [&](mlir::Value value) {
    Shape shape = ir::typeOf(value).getShape().vec();
    for (Dim& size : shape) {
      if (size.value() <= longest_fixed) continue;
      auto [known, added] = symbols.try_emplace(size.value());
      if (added) known->second = Dim::symbol(fmt::format("n{}", symbols.size()));
      if (added && value.getDefiningOp()) {
        unbound_sizes.push_back(size);
        unbound_symbols.push_back(known->second);
      }
      size = known->second;
    }
    value.setType(ir::typeOf(value).withShape(shape));
  };
  llvm::for_each(block.getArguments(), generalize);
  for (mlir::Operation& op : block) llvm::for_each(op.getResults(), generalize);
  if (unbound_sizes.size() > 1) {
    block.addArgument(ir::ArrayType::get(function.getContext(), bool_, unbound_symbols),
                      function.getLoc());
    arguments.push_back(Buffer::allocate({bool_, unbound_sizes}));
  }
  retype(function);
}

//===--- The cache ---===//

/// Code for one structure. Its scalar constants are compiled in until they are seen to vary, so
/// that `x * rate` in a loop compiles twice and `pow(x, 2.0)` is still a product.
struct Compiled {
  std::vector<Buffer> fixed; ///< Null for each constant that is now an argument.
  Executable executable;
};

/// Keeps what was used most recently.
class CodeCache {
public:
  std::shared_ptr<const Compiled> find(const std::string& structure) {
    const std::scoped_lock lock(mutex_);
    const auto found = index_.find(structure);
    if (found == index_.end()) return nullptr;
    items_.splice(items_.begin(), items_, found->second);
    return found->second->second;
  }

  void insert(std::string structure, std::shared_ptr<const Compiled> compiled) {
    const std::scoped_lock lock(mutex_);
    if (const auto found = index_.find(structure); found != index_.end()) {
      found->second->second = std::move(compiled);
      return;
    }
    items_.emplace_front(std::move(structure), std::move(compiled));
    index_.emplace(items_.front().first, items_.begin());
    if (items_.size() > capacity) {
      index_.erase(items_.back().first);
      items_.pop_back();
    }
  }

private:
  // Each loaded module takes memory, and several of the 65,530 mappings that a process may have.
  static constexpr std::size_t capacity = 256;
  using Items = std::list<std::pair<std::string, std::shared_ptr<const Compiled>>>;
  std::mutex mutex_;
  Items items_;
  std::unordered_map<std::string_view, Items::iterator> index_;
};

std::vector<Buffer> run_compiled(Closure closure, std::vector<Buffer> arguments,
                                 const Places& places, const Shardings& shardings) {
  // Never destroyed: other threads may still be running when the process exits.
  static auto& cache = *new CodeCache;
  Fingerprint fingerprint(closure.function);
  if (!all_main(places) || has_moves(*closure.module)) {
    for (const std::optional<Place>& place : places)
      fingerprint.structure += (place ? to_string(*place) : "") + ';';
  }
  for (const ir::Sharding& sharding : shardings) {
    for (const ir::Cut cut : sharding)
      fingerprint.structure += fmt::format("[{}]", fmt::join(cut.parts(), ","));
    fingerprint.structure += '/';
  }
  std::shared_ptr<const Compiled> compiled = cache.find(fingerprint.structure);

  bool fits = compiled != nullptr;
  std::vector<Buffer> fixed;
  for (ir::ConstantOp constant : fingerprint.scalars) {
    Buffer scalar = ir::toBuffer(constant.getValue());
    if (compiled) {
      const Buffer& old = compiled->fixed[fixed.size()];
      if (!old || std::memcmp(old.data(), scalar.data(), scalar.byte_size()) != 0) {
        fits &= !old;
        arguments.push_back(std::exchange(scalar, {}));
      }
    }
    fixed.push_back(std::move(scalar));
  }

  if (!fits) {
    for (auto [constant, scalar] : llvm::zip(fingerprint.scalars, fixed)) {
      if (scalar) continue;
      constant.replaceAllUsesWith(
          closure.function.front().addArgument(constant.getType(), constant.getLoc()));
      constant.erase();
    }
    retype(closure.function);
    compiled = std::make_shared<const Compiled>(
        Compiled{std::move(fixed), Executable(std::move(closure), places, shardings)});
    cache.insert(std::move(fingerprint.structure), compiled);
  }
  return compiled->executable(arguments);
}

} // namespace

bool interpret_everything() {
  static const bool set = [] {
    const char* setting = std::getenv("TOP_INTERPRET");
    return setting && std::string_view(setting) == "1";
  }();
  return set;
}

Module compile(Closure closure, Device device) {
  closure.workspace->charge(std::size_t{256} << 10);
  return Module(codegen::compileCached(*closure.module, codegen::optionsFor(device)), device);
}

std::vector<Buffer> execute(Closure closure, Sizes sizes) {
  std::vector<Buffer> arguments;
  arguments.reserve(closure.captured.size());
  Places places;
  for (const Array& array : closure.captured) {
    places.push_back(closure.owns(array) ? std::nullopt : place_if_any(Access::buffer(array)));
    arguments.push_back(Access::buffer(array));
  }
  closure.finish();
  const Shardings shardings = shardings_of(arguments);
  const bool is_split = !shardings.empty() || transforms::hasShardings(closure.function);
  if (!is_split && all_main(places) && (is_tiny(closure.function) || interpret_everything()) &&
      !has_moves(*closure.module)) {
    return ir::interpret(closure.function, arguments);
  }
  if (sizes == Sizes::any && !is_split) generalize_sizes(closure.function, arguments);
  return run_compiled(std::move(closure), std::move(arguments), places, shardings);
}

Arrays staged(Sizes sizes, llvm::function_ref<Arrays()> body) {
  if (Scope::current()) return body();
  Arrays results, traced;
  Closure closure;
  {
    Scope scope({.eager = sizes == Sizes::any});
    results = body();
    for (const Array& result : results) {
      if (result.is_traced()) traced.push_back(result);
    }
    // A transformation with no results may still print or check.
    if (traced.empty() && !scope.has_ops()) return results;
    closure = scope.close(traced);
  }
  std::vector<Buffer> buffers = execute(std::move(closure), sizes);
  auto next = buffers.begin();
  for (Array& result : results) {
    if (result.is_traced()) result = Access::with_weak(Array(std::move(*next++)), result.is_weak());
  }
  return results;
}

} // namespace top::detail
