// Everything that an ordinary call works out, allocates or looks up is done here once. `run` only
// compares its views with the outcome, fills in their addresses and jumps to the code.
#include "src/block.h"
#include "src/buffer_access.h"
#include "src/builtins.h"
#include "src/module/entry.h"
#include "src/numeric/lapack_reserve.h"
#include "src/scanner.h"

#include <top/format.h>
#include <top/prepared_call.h>
#include <top/threads.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <optional>

namespace top {
namespace {

using detail::BufferAccess;

// The default TLS model would allocate on a thread's first use, if the runtime came by dlopen.
[[gnu::tls_model("initial-exec")]] constinit thread_local bool in_prepared_call = false;

Bindings bind(const EntryInfo& info, const std::vector<SizeValue>& sizes) {
  std::vector<Dim> symbols;
  for (const Parameter& argument : info.signature.arguments)
    for (const Dim size : argument.spec.shape)
      for (const Dim symbol : size.symbols()) symbols.push_back(symbol);
  Bindings given;
  for (const auto& [name, value] : sizes) {
    const Dim symbol = Dim::symbol(name);
    const auto fail = [&](std::string_view problem) {
      throw Error(ErrorKind::invalid_argument,
                  fmt::format("prepare: the size {} {}", excerpt(name), problem));
    };
    if (std::ranges::find(symbols, symbol) == symbols.end()) fail("is in no argument");
    if (given.determines(symbol)) fail("is given twice");
    if (value < 0) fail("is negative");
    given.set(symbol, value);
  }
  for (const Dim symbol : symbols)
    if (!given.determines(symbol))
      throw Error(ErrorKind::invalid_argument,
                  fmt::format("prepare: the size {} needs a value", symbol));
  return given;
}

/// Maps each page now, so that no run waits for one.
void touch(std::span<const std::byte> memory) {
  constexpr std::size_t page = 4096;
  for (std::size_t i = 0; i < memory.size(); i += page)
    (void)*static_cast<const volatile std::byte*>(&memory[i]);
  if (!memory.empty()) (void)*static_cast<const volatile std::byte*>(&memory.back());
}

Block touched(std::size_t bytes) {
  Block block(bytes);
  std::memset(block.data(), 0, block.size());
  return block;
}

bool calls_lapack(const HostCallInfo& call) { return call.name.starts_with("top.lapack."); }

/// Of the matrices that LAPACK is given, or nothing if it is not called.
std::optional<std::int64_t> longest_side(const EntryInfo& info, const Bindings& sizes) {
  std::optional<std::int64_t> longest;
  for (const HostCallInfo& call : info.host_calls) {
    if (!calls_lapack(call)) continue;
    for (const Spec& matrices : call.inputs)
      for (const Dim size :
           std::span(matrices.shape).last(std::min<std::size_t>(matrices.rank(), 2)))
        longest = std::max(longest.value_or(0), sizes.bound(size));
  }
  return longest;
}

} // namespace

int host_call_threads() { return in_prepared_call ? 1 : thread_count(); }

class PreparedCall::State : public abi::Call {
public:
  State(Entry prepared, const std::vector<SizeValue>& sizes, const PrepareOptions& options)
      : abi::Call{.services = &table}, entry_(std::move(prepared)), callee_(entry_.state().callee),
        info_(*callee_.info), sizes_(info_, bind(info_, sizes)), signature(info_.signature) {
    for (auto* parameters : {&signature.arguments, &signature.results}) {
      for (Parameter& parameter : *parameters) {
        parameter.spec = sizes_.bindings().bound(parameter.spec);
        std::string name =
            fmt::format("{} {}", parameters == &signature.results ? "output" : "input",
                        &parameter - parameters->data());
        if (!parameter.name.empty()) name += " (" + parameter.name + ')';
        slots_.push_back({.name = std::move(name),
                          .dtype = parameter.spec.dtype,
                          .bytes = byte_size(parameter.spec),
                          .count = static_cast<std::size_t>(element_count(parameter.spec.shape))});
      }
    }
    for (const Parameter& result : signature.results)
      result_shapes.emplace_back(result.spec.rank());
    for (const auto [argument, result] : info_.donations) {
      Slot& slot = slots_[argument];
      if (result < 0)
        slot.copy = touched(slot.bytes);
      else
        slot.partner = &slots_[signature.arguments.size() + result];
    }
    if (const auto longest = longest_side(info_, sizes_.bindings())) reserve_.emplace(*longest);
    for (const HostCallInfo& call : info_.host_calls) {
      HostCall& ready = host_calls_.emplace_back(HostCall{find_host_function(call.name)});
      for (const auto* specs : {&call.inputs, &call.outputs})
        for (const Spec& spec : *specs)
          ready.arrays.push_back(BufferAccess::blank(sizes_.bindings().bound(spec)));
      if (reserve_ && calls_lapack(call)) ready.reserve = &*reserve_;
      if (call.name.starts_with("top.fft.") || calls_lapack(call)) rehearse(ready, call);
    }
    arrays_.resize(slots_.size());
    arguments = arrays_.data();
    results = arrays_.data() + signature.arguments.size();
    symbols = sizes_.table();
    constants = callee_.constants;

    const Layout layout(info_, sizes_.bindings(), 1);
    workspace_ = touched(layout.total);
    arena = workspace_.data();
    scratch = workspace_.data() + layout.arena;
    heap_ = touched(options.loop_bytes);
    heap_bytes_ = options.loop_bytes;
    if (const Buffer& pool = entry_.state().image->constants)
      touch({pool.data(), pool.byte_size()});
    for (const std::span<const std::byte> segment : entry_.state().library->segments())
      touch(segment);
    for (std::size_t i = 0; i < result_shapes.size(); ++i)
      std::ranges::transform(signature.results[i].spec.shape, result_shapes[i].begin(),
                             &Dim::value);
    sizes_.update();
  }

  Status run(std::span<const InputView> inputs, std::span<const OutputView> outputs) noexcept {
    status_ = {};
    if (inputs.size() != signature.arguments.size() || outputs.size() != signature.results.size()) {
      fail(ErrorKind::invalid_argument, "expected %zu inputs and %zu outputs, given %zu and %zu",
           signature.arguments.size(), signature.results.size(), inputs.size(), outputs.size());
      return status_;
    }
    Slot* slot = slots_.data();
    for (const InputView& view : inputs)
      if (!accept(*slot++, const_cast<void*>(view.data), view.dtype, view.count)) return status_;
    for (const OutputView& view : outputs)
      if (!accept(*slot++, view.data, view.dtype, view.count)) return status_;
    if (!outputs_are_apart()) return status_;
    // A donated input may alias any output, so those that need a private copy are copied first.
    for (const auto [argument, result] : info_.donations)
      if (result < 0) move(slots_[argument], slots_[argument].copy.data());
    for (const auto [argument, result] : info_.donations)
      if (result >= 0) move(slots_[argument], address(*slots_[argument].partner));

    failed = 0;
    heap_used_ = 0;
    callee_.function(this);
    if (failed != 0) keeping_errors([&] { note_failed_call(info_); });
    if (failed != 0 && status_.ok()) keeping_errors([&] { sizes_.fail(failed); });
    if (failed == 0 && sizes_.depend_on_data()) keeping_errors([&] { find_result_shapes(); });
    return status_;
  }

private:
  /// An argument or a result.
  struct Slot {
    std::string name;
    DType dtype;
    std::size_t bytes, count;
    // A donated argument is moved to the result that reuses it, or else to a private copy.
    Slot* partner = nullptr;
    Block copy;
  };
  struct HostCall {
    HostFunction function;
    std::vector<Buffer> arrays;
    lapack::Reserve* reserve = nullptr;

    void operator()(std::string_view config, std::span<const Buffer> inputs,
                    std::span<const Buffer> outputs) const {
      reserve != nullptr ? reserve->call(function, config, inputs, outputs)
                         : function(config, inputs, outputs);
    }
  };
  static const abi::Services table;

  static State& of(abi::Call* call) { return *static_cast<State*>(call); }
  void*& address(const Slot& slot) { return arrays_[&slot - slots_.data()]; }

  /// Keeps the first failure, and returns false. fmt's way of writing to a fixed buffer would add a
  /// tenth to the runtime's size.
  template <class... Args>
  bool fail(ErrorKind kind, const char* format, Args... args) {
    if (!status_.ok()) return false;
    std::snprintf(message_.data(), message_.size(), format, args...);
    if (failed == 0) failed = 1;
    status_ = {kind, message_.data()};
    return false;
  }

  template <class Work>
  void keeping_errors(const Work& work) noexcept {
    try {
      work();
    } catch (const Error& error) {
      fail(error.kind(), "%s", error.what());
    } catch (const std::exception& error) {
      fail(ErrorKind::check_failed, "%s", error.what());
    } catch (...) {
      fail(ErrorKind::check_failed, "%s", "a host function failed");
    }
  }

  bool accept(const Slot& slot, void* data, DType dtype, std::size_t count) {
    const char* name = slot.name.c_str();
    address(slot) = data;
    if (dtype != slot.dtype) {
      const std::string_view wanted = to_string(slot.dtype), given = to_string(dtype);
      return fail(ErrorKind::dtype_mismatch, "%s: expected %.*s, given %.*s", name,
                  static_cast<int>(wanted.size()), wanted.data(), static_cast<int>(given.size()),
                  given.data());
    }
    if (count != slot.count)
      return fail(ErrorKind::shape_mismatch, "%s: expected %zu elements, given %zu", name,
                  slot.count, count);
    if (count == 0 ||
        (data != nullptr && reinterpret_cast<std::uintptr_t>(data) % alignment_of(dtype) == 0))
      return true;
    return fail(ErrorKind::invalid_argument, "%s: its data is %s", name,
                data == nullptr ? "null" : "not aligned for the dtype");
  }

  void move(const Slot& input, void* to) {
    if (to != address(input) && input.bytes != 0) std::memcpy(to, address(input), input.bytes);
    address(input) = to;
  }

  bool outputs_are_apart() {
    const auto start = [&](const Slot& slot) {
      return reinterpret_cast<std::uintptr_t>(address(slot));
    };
    for (const Slot& output : std::span(slots_).subspan(signature.arguments.size())) {
      for (const Slot* other = slots_.data(); other != &output; ++other) {
        if (std::max(start(output), start(*other)) >=
                std::min(start(output) + output.bytes, start(*other) + other->bytes) ||
            other->copy.data() != nullptr ||
            (other->partner == &output && start(output) == start(*other)))
          continue;
        return fail(ErrorKind::invalid_argument, "%s overlaps %s", output.name.c_str(),
                    other->name.c_str());
      }
    }
    return true;
  }

  void find_result_shapes() {
    sizes_.update();
    for (std::size_t i = 0; i < result_shapes.size(); ++i)
      std::ranges::transform(info_.signature.results[i].spec.shape, result_shapes[i].begin(),
                             [&](Dim size) { return sizes_.bindings().evaluate(size); });
  }

  void resize(std::span<const Buffer> arrays, std::span<const Spec> specs) {
    for (std::size_t i = 0; i < specs.size(); ++i)
      for (std::size_t axis = 0; axis < specs[i].rank(); ++axis)
        BufferAccess::resize(arrays[i], axis, sizes_.bindings().evaluate(specs[i].shape[axis]));
  }

  /// The numerical routines make their tables and map their memory at their first call. A second
  /// call shows whether the reserve is enough for LAPACK.
  static void rehearse(const HostCall& call, const HostCallInfo& info) {
    std::vector<Buffer> zeros;
    zeros.reserve(call.arrays.size());
    for (const Buffer& array : call.arrays) zeros.push_back(Buffer::zeros(array.spec()));
    const std::span inputs = std::span(zeros).first(info.inputs.size());
    const std::span outputs = std::span(zeros).subspan(inputs.size());
    const struct Alone {
      bool outer = std::exchange(in_prepared_call, true);
      ~Alone() { in_prepared_call = outer; }
    } alone;
    call.function(info.config, inputs, outputs);
    if (call.reserve != nullptr) call(info.config, inputs, outputs);
  }

  void host_call(std::int64_t index, void* const* arrays) noexcept {
    const HostCallInfo& info = info_.host_calls[index];
    const HostCall& call = host_calls_[index];
    for (const Buffer& array : call.arrays) BufferAccess::point(array, *arrays++);
    const std::span inputs = std::span(call.arrays).first(info.inputs.size());
    const std::span outputs = std::span(call.arrays).subspan(inputs.size());
    const bool outer = std::exchange(in_prepared_call, true);
    keeping_errors([&] {
      if (sizes_.depend_on_data()) {
        sizes_.update();
        resize(inputs, info.inputs);
        resize(outputs, info.outputs);
      }
      if (failed == 0) call(info.config, inputs, outputs);
    });
    in_prepared_call = outer;
    for (const Buffer& output : outputs)
      if (failed != 0 && output.size() != 0) std::memset(output.data(), 0, output.byte_size());
  }

  void* allocate(std::int64_t bytes) noexcept {
    const auto size = static_cast<std::size_t>(bytes);
    if (size <= heap_bytes_ && heap_used_ + size <= heap_bytes_)
      return heap_.data() + std::exchange(heap_used_, heap_used_ + aligned(bytes));
    fail(ErrorKind::out_of_memory,
         "a loop's gradient stores more than loop_bytes = %zu; prepare the call with "
         "more, or give the loop max_steps",
         heap_bytes_);
    return nullptr;
  }

  Entry entry_;
  const Callee& callee_;
  const EntryInfo& info_;
  CallSizes sizes_;
  std::vector<Slot> slots_;
  std::vector<void*> arrays_;
  std::optional<lapack::Reserve> reserve_;
  std::vector<HostCall> host_calls_;
  Block workspace_, heap_;
  std::size_t heap_bytes_ = 0, heap_used_ = 0;
  Status status_;
  std::array<char, 512> message_{};

public:
  Signature signature;
  std::vector<std::vector<std::int64_t>> result_shapes;
};

constinit const abi::Services PreparedCall::State::table = {
    .parallel_for =
        [](abi::Call* call, abi::Task task, const void* closure, std::int64_t count) {
          for (std::int64_t i = 0; i < count; ++i) task(closure, i, call->scratch);
        },
    .host_call = [](abi::Call* call, std::int64_t index,
                    void* const* arrays) { of(call).host_call(index, arrays); },
    .allocate = [](abi::Call* call, std::int64_t bytes) { return of(call).allocate(bytes); },
    .mark = [](abi::Call*, std::int64_t) {},
    .position = [](abi::Call* call) { return static_cast<std::int64_t>(of(call).heap_used_); },
    .rewind = [](abi::Call* call, std::int64_t position) { of(call).heap_used_ = position; },
};

PreparedCall Entry::prepare(const std::vector<SizeValue>& sizes,
                            const PrepareOptions& options) const {
  if (state().library == nullptr) {
    throw Error(ErrorKind::unsupported,
                fmt::format("prepare: a call on {} needs its driver; prepared calls run on the cpu",
                            device()));
  }
  return PreparedCall(std::make_unique<PreparedCall::State>(*this, sizes, options));
}

PreparedCall::PreparedCall(std::unique_ptr<State> state) : state_(std::move(state)) {}
PreparedCall::PreparedCall(PreparedCall&& other) noexcept = default;
PreparedCall& PreparedCall::operator=(PreparedCall&& other) noexcept = default;
PreparedCall::~PreparedCall() = default;

Status PreparedCall::run(std::span<const InputView> inputs,
                         std::span<const OutputView> outputs) noexcept {
  if (!state_) return {ErrorKind::invalid_argument, "the prepared call was moved from"};
  return state_->run(inputs, outputs);
}

const Signature& PreparedCall::signature() const {
  if (!state_) throw Error(ErrorKind::invalid_argument, "the prepared call was moved from");
  return state_->signature;
}

std::span<const std::int64_t> PreparedCall::result_shape(std::size_t index) const {
  if (index >= signature().results.size())
    throw Error(ErrorKind::invalid_argument, fmt::format("there is no result {}", index));
  return state_->result_shapes[index];
}

} // namespace top
