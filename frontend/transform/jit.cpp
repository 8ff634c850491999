#include "core/literals.h"
#include "trace/program.h"
#include "transform/staging.h"

#include <top/ir/placement.h>
#include <top/jit.h>
#include <top/transforms/entry.h>

#include <deque>

namespace top::detail {
namespace {

/// Larger captured arrays are passed to the code rather than copied into it.
constexpr std::int64_t max_embedded_elements = 256;

/// All that a trace depends on, and the leaves that were met on the way.
class Key final : public TreeVisitor {
public:
  Key(TreeViews args, const TraceSettings& settings) {
    put(static_cast<std::size_t>(settings.on_failure) << 1 |
        static_cast<std::size_t>(settings.strict_dtypes));
    for (const TreeView arg : args) {
      put(reinterpret_cast<std::uintptr_t>(arg.type));
      detail::walk(arg, *this);
    }
  }

  void leaf(Array& array) override {
    leaves.push_back(&array);
    const Buffer& buffer = Access::buffer(array);
    concrete &= static_cast<bool>(buffer);
    if (array.is_null()) return;
    const Spec& spec = buffer ? buffer.spec() : Access::tracer(array)->spec;
    put(spec.rank() << 24 | static_cast<std::size_t>(spec.dtype) << 16 |
        static_cast<std::size_t>(array.is_weak()) << 8 | 'a');
    for (const Dim size : spec.shape) put(size);
    if (buffer && !buffer.memory()) return;
    const Place place = Scope::place_of(array);
    if (place.is_main()) return;
    on_device = true;
    put(static_cast<std::size_t>(place.space) << 8 | 'p');
    put(place.device);
  }
  void enter(const TreeKey& key) override {
    put('(');
    if (key.name) {
      text(*key.name);
    } else if (!key.spelling) {
      put(key.position);
    }
  }
  void leave() override { put(')'); }
  void number(DType dtype, const void* value) override {
    text({static_cast<const char*>(value), itemsize(dtype)});
  }
  void text(std::string_view text) override {
    put(text.size() << 8 | 't');
    bytes.append(text.begin(), text.end());
  }
  void object(Equality equal, const void* object) override {
    put('o');
    objects.emplace_back(equal, object);
  }

  llvm::SmallVector<char, 512> bytes;
  llvm::SmallVector<std::pair<Equality, const void*>, 2> objects;
  llvm::SmallVector<Array*, 16> leaves;
  bool concrete = true, on_device = false;

private:
  template <class T>
  void put(const T& item) {
    const std::size_t size = bytes.size();
    bytes.resize_for_overwrite(size + sizeof(T));
    std::memcpy(bytes.data() + size, &item, sizeof(T));
  }
};

struct CachedTrace {
  CachedTrace(Trees arguments, const TraceSettings& settings, Traced& traced, int derivatives,
              Device device)
      : arguments(std::move(arguments)),
        key(std::vector<TreeView>(this->arguments.begin(), this->arguments.end()), settings),
        narrowings(traced.closure.narrowings), program(traced.closure, device),
        derivatives(derivatives) {
    for (const Tree& argument : this->arguments) parts.push_back(parts_of(argument));
    Arrays blanks;
    for (const Array& output : traced.outputs) {
      blanks.push_back(Access::with_weak({}, output.is_weak()));
    }
    result = Tree(traced.results.front(), blanks);
  }

  [[nodiscard]] bool serves(const Key& other, int needed) const {
    return key.bytes == other.bytes && derivatives >= needed &&
           llvm::equal(key.objects, other.objects, [](const auto& a, const auto& b) {
             return a.first == b.first && a.first(a.second, b.second);
           });
  }

  Trees arguments; ///< Examples, which own the static values that `key` points to.
  Key key;
  std::vector<std::vector<Part>> parts;
  Tree result;
  std::vector<ParameterNarrowing> narrowings;
  Program program;
  int derivatives;                                          ///< How many its custom rules allow.
  std::vector<std::pair<std::size_t, std::size_t>> donated; ///< Leaves, with their arguments.
  const CachedTrace* previous = nullptr;
};

/// One trace serves every value of a number, so each call checks it against the dtypes that it
/// meets.
void check_numbers(llvm::ArrayRef<ParameterNarrowing> narrowings, const Key& key) {
  for (const auto& [leaf, use] : narrowings) check_narrowing(*key.leaves[leaf], use);
}

std::string describe_value(const Part& part) {
  if (!part.is_leaf) return part.text;
  const Place place = Scope::place_of(part.leaf);
  return fmt::format("{}{}{}", part.leaf.is_weak() ? "a weakly typed " : "", part.leaf.spec(),
                     place.is_main() ? "" : " in " + to_string(place));
}

std::string what_changed(const CachedTrace& last, const Trees& args) {
  for (auto [index, before, arg] :
       llvm::enumerate(llvm::ArrayRef(last.parts).take_front(args.size()),
                       llvm::ArrayRef(args).take_front(last.parts.size()))) {
    const std::string argument = fmt::format("argument {}", index);
    const std::vector<Part> after = parts_of(arg);
    if (!llvm::equal(before, after, [](auto& a, auto& b) { return a.route == b.route; })) {
      return fmt::format("the structure of {} changed", argument);
    }
    for (auto [old, now] : llvm::zip_equal(before, after)) {
      if (old.equal && !old.same_static(now)) {
        return fmt::format("the static value of {} changed", describe(argument, now));
      }
      if (describe_value(old) != describe_value(now)) {
        return fmt::format("{} was {} and is now {}{}", describe(argument, now),
                           describe_value(old), describe_value(now),
                           now.is_leaf ? "" : "; make it a top::Array to trace it");
      }
    }
  }
  return "the C++ types of the arguments changed";
}

class Filler final : public TreeVisitor {
public:
  explicit Filler(std::vector<Buffer>& buffers) : next_(buffers.data()) {}
  void leaf(Array& array) override { Access::set_buffer(array, std::move(*next_++)); }

private:
  Buffer* next_;
};

} // namespace

class JitCache {
public:
  JitCache(JitOptions options, Where where)
      : options_(std::move(options)), where_(where),
        interpret_(options_.device.backend() == Backend::interp || interpret_everything()) {}

  Tree call(const TreeFunction& f, TreeViews args, std::uint64_t expiring) {
    if (!Scope::current()) {
      const Key key(args, {.strict_dtypes = options_.strict_dtypes});
      const CachedTrace* trace = key.concrete ? find(key, 0) : nullptr;
      if (trace) return run(*trace, key, expiring);
    }
    return call_slowly(f, args, expiring);
  }

  std::size_t size() const {
    const std::scoped_lock lock(tracing_);
    return traces_.size();
  }

private:
  const CachedTrace* find(const Key& key, int derivatives) {
    const CachedTrace* trace = recent_.load(std::memory_order_acquire);
    if (trace && trace->serves(key, derivatives)) return trace;
    trace = newest_.load(std::memory_order_acquire);
    while (trace && !trace->serves(key, derivatives)) trace = trace->previous;
    if (trace) recent_.store(trace, std::memory_order_release);
    return trace;
  }

  Tree run(const CachedTrace& trace, const Key& key, std::uint64_t expiring) const {
    check_numbers(trace.narrowings, key);
    llvm::SmallVector<Buffer, 16> arguments;
    for (const Array* leaf : key.leaves) arguments.push_back(Access::buffer(*leaf));
    for (const auto& [leaf, argument] : trace.donated) {
      if (argument < 64 && (expiring >> argument & 1) != 0) *key.leaves[leaf] = Array();
    }
    try {
      std::vector<Buffer> buffers = trace.program.run(arguments, interpret_);
      Tree result = trace.result;
      Filler filler(buffers);
      walk(result, filler);
      return result;
    } catch (const Error& error) {
      if (error.where().known()) throw;
      throw error.at(source_of(where_));
    }
  }

  Tree call_slowly(const TreeFunction& f, TreeViews args, std::uint64_t expiring) {
    const Call call("jit", where_);
    Trees arguments = copy_arguments(args);
    Arrays leaves = leaves_of(arguments);
    for (const Array& leaf : leaves) {
      if (leaf.is_traced()) Scope::of(*Access::tracer(leaf));
    }
    TraceSettings settings = Scope::inherited();
    settings.strict_dtypes |= options_.strict_dtypes;
    const Key key(args, settings);

    std::unique_lock lock(tracing_);
    const CachedTrace* trace = find(key, settings.derivatives);
    if (!trace) {
      if (traces_.size() >= options_.max_traces) {
        fail(ErrorKind::invalid_argument, "more than max_traces = {} traces are needed{}",
             options_.max_traces,
             traces_.empty() ? "" : ": " + what_changed(traces_.back(), arguments));
      }
      if (!Scope::current()) check_device(leaves);
      Traced traced = trace_trees(f, arguments, settings);
      traced.closure.check_nans |= options_.check_nans;
      // What has captured a part of the enclosing trace is good for this call only.
      if (llvm::any_of(traced.closure.captured, [](auto& array) { return array.is_traced(); })) {
        check_numbers(traced.closure.narrowings, key);
        return refill(traced.results, inline_closure(std::move(traced.closure), leaves)).front();
      }
      trace = &remember(arguments, key, settings, traced);
    }
    lock.unlock();
    if (Scope::current()) {
      check_numbers(trace->narrowings, key);
      return refill({&trace->result, 1}, trace->program.splice(leaves)).front();
    }
    // These handles would keep a donated array from being updated in place.
    arguments.clear();
    leaves.clear();
    return run(*trace, key, expiring);
  }

  void check_device(const Arrays& leaves) const {
    const Device device = options_.device;
    for (const Array& leaf : leaves) {
      const std::optional<Place> place = place_if_any(Access::buffer(leaf));
      if (device == Device() || !place || place->device == device ||
          (place->is_main() && device.memory_space() == MemorySpace::main))
        continue;
      fail(ErrorKind::cross_memory_space,
           "an argument {} is in {}, but {} works in {} memory; move it with to", leaf.spec(),
           to_string(*place), device, device.memory_space());
    }
  }

  /// Marks the leaves of the donated arguments, and lists them.
  std::vector<std::pair<std::size_t, std::size_t>> donate(const Trees& arguments,
                                                          Closure& closure) const {
    for (const std::size_t position : options_.donate) {
      if (position >= arguments.size()) {
        fail(ErrorKind::invalid_argument,
             "cannot donate argument {}: there are {}, numbered from 0", position,
             arguments.size());
      }
    }
    std::vector<std::pair<std::size_t, std::size_t>> donated;
    std::size_t leaf = 0;
    for (auto [position, argument] : llvm::enumerate(arguments)) {
      for (const std::size_t end = leaf + argument.leaves().size(); leaf < end; ++leaf) {
        if (!llvm::is_contained(options_.donate, position)) continue;
        transforms::donate(closure.function, leaf);
        donated.emplace_back(leaf, position);
      }
    }
    return donated;
  }

  const CachedTrace& remember(const Trees& arguments, const Key& key, TraceSettings settings,
                              Traced& traced) {
    Closure& closure = traced.closure;
    const Device device = options_.device.backend() == Backend::interp ? Device() : options_.device;
    // Small captured arrays become constants. With a device involved, the user's own stay
    // arguments, so that mixing memory spaces is still an error.
    const bool on_cpu = !key.on_device && device == Device() && !has_moves(*closure.module) &&
                        llvm::none_of(closure.captured, [](const Array& array) {
                          return Access::buffer(array).memory();
                        });
    closure.embed_captured([&](const Array& array) {
      const Buffer& buffer = Access::buffer(array);
      return buffer.size() <= max_embedded_elements &&
             (on_cpu || closure.owns(array) || !place_if_any(buffer));
    });
    auto donated = donate(arguments, closure);
    const bool lacks_rules = llvm::any_of(traced.closure.module->getOps<mlir::func::FuncOp>(),
                                          [](auto function) { return function.isDeclaration(); });
    Trees examples;
    for (const Tree& argument : arguments) examples.push_back(example_tree(argument));
    CachedTrace& trace = traces_.emplace_back(
        std::move(examples), settings, traced,
        lacks_rules ? settings.derivatives : std::numeric_limits<int>::max(), device);
    trace.donated = std::move(donated);
    trace.previous = newest_.load(std::memory_order_relaxed);
    newest_.store(&trace, std::memory_order_release);
    return trace;
  }

  JitOptions options_;
  Where where_;
  bool interpret_;

  // Traces are never changed or removed, so a call that finds one takes no lock.
  std::atomic<const CachedTrace*> newest_ = nullptr, recent_ = nullptr;
  mutable std::recursive_mutex tracing_; ///< A function may call itself with other static values.
  std::deque<CachedTrace> traces_;
};

std::shared_ptr<JitCache> make_jit_cache(const JitOptions& options, Where where) {
  return std::make_shared<JitCache>(options, where);
}

Tree call_jit(JitCache& cache, const TreeFunction& f, TreeViews args, std::uint64_t expiring) {
  return cache.call(f, args, expiring);
}

std::size_t count_traces(const JitCache& cache) { return cache.size(); }

} // namespace top::detail
