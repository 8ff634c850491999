// Calls of programs: short ones on the caller's thread, and others in the background.
#include "executable.h"
#include "spin.h"
#include "stream.h"
#include "team.h"

#include <top/error.h>
#include <top/format.h>

namespace top::pjrt {
namespace {

using Values = llvm::SmallVector<std::shared_ptr<Value>, 4>;

/// Waits for the inputs, and gives them up. Both lists have JAX's tokens in them.
std::vector<Buffer> run_on(const Program& program, std::size_t number,
                           std::span<std::shared_ptr<Value>> inputs) {
  llvm::SmallVector<Buffer, 4> arguments;
  for (auto [position, input] : llvm::enumerate(inputs)) {
    Buffer array = Value::take(std::move(input));
    if (!llvm::is_contained(program.convention.tokenArguments, static_cast<std::int64_t>(position)))
      arguments.push_back(std::move(array));
  }
  const auto start = std::chrono::steady_clock::now();
  std::vector<Buffer> results = program.entries[number].consume(arguments);
  const Device device = program.devices[number]->device;
  device.record().wait();
  program.duration.store(std::chrono::steady_clock::now() - start, std::memory_order_relaxed);
  for (const std::int64_t position : program.convention.tokenResults)
    results.insert(results.begin() + position,
                   Buffer::allocate(program.results[position].spec()).to(device));
  return results;
}

/// Both lists have the arrays of one device after those of another.
std::vector<Buffer> run(const Program& program, Values inputs) {
  const std::size_t count = program.devices.size(), each = inputs.size() / count;
  if (count == 1) return run_on(program, 0, inputs);
  std::vector<Buffer> results(count * program.results.size());
  run_as_replicas(static_cast<int>(count), [&](std::size_t number) {
    std::ranges::move(run_on(program, number, std::span(inputs).subspan(number * each, each)),
                      results.data() + number * program.results.size());
  });
  return results;
}

bool was_short(const Program& program) {
  return program.duration.load(std::memory_order_relaxed) < std::chrono::milliseconds(1);
}

bool is_made(const std::shared_ptr<Value>& value) { return value->made.is_ready(); }

bool runs_at_once(const Program& program, const Values& inputs) {
  // As with XLA on a CPU, callbacks run on the thread that made the call, in order with its Python.
  if (program.calls_python) return true;
  // Waking another thread and being woken by it takes tens of microseconds. But Ctrl-C cannot end a
  // call on this one, so it must be known to be short.
  return !program.has_while && was_short(program) && llvm::all_of(inputs, is_made);
}

/// XLA ends a cheap program before the call returns, and scripts rely on that when they reuse a
/// NumPy array that they have passed. This copies such inputs if they are small. True if any is
/// left.
bool copy_borrowed(Values& inputs) {
  constexpr std::size_t most_bytes = 1 << 20;
  bool any_left = false;
  for (std::shared_ptr<Value>& input : inputs) {
    if (!input->is_borrowed) continue;
    if (const Buffer array = Value::take(input); array.byte_size() <= most_bytes)
      input = std::make_shared<Value>(Buffer::copy_of(array.spec(), array.data()));
    else
      any_left = true;
  }
  return any_left;
}

Values start_in_background(const std::shared_ptr<const Program>& program, Values inputs,
                           const Event& done) {
  const bool borrows = copy_borrowed(inputs);
  const bool ends_soon = was_short(*program) && llvm::all_of(inputs, is_made);
  Values outputs(program->devices.size() * program->results.size());
  for (std::shared_ptr<Value>& output : outputs) output = std::make_shared<Value>(done);
  enqueue([program, inputs = std::move(inputs), outputs, done]() mutable {
    done.complete_by([&] {
      // This hold must end before the event, or a result could not be updated in place at once.
      const Values held = std::move(outputs);
      std::vector<Buffer> results = run(*program, std::move(inputs));
      for (auto [output, result] : llvm::zip(held, results)) output->set(std::move(result));
    });
  });
  if (ends_soon) spin_until([&] { return done.is_ready(); });
  if (borrows) done.wait_for(longest_wait);
  return outputs;
}

/// Deletes the buffers that the program is to use up.
void donate(const Program& program, std::span<PJRT_Buffer* const> arguments,
            const PJRT_ExecuteOptions& options) {
  const std::span kept(options.non_donatable_input_indices,
                       options.num_non_donatable_input_indices);
  for (const Donation& donation : program.info().donations) {
    // For several devices, JAX leaves it to the compiler to refuse one that no result could use.
    const Signature& signature = program.info().signature;
    const auto bytes = [](const Parameter& array) { return byte_size(array.spec); };
    if (std::ranges::count(signature.results, bytes(signature.arguments[donation.argument]),
                           bytes) == 0)
      continue;
    std::int64_t position = donation.argument;
    for (const std::int64_t token : program.convention.tokenArguments)
      if (token <= position) ++position;
    if (position < std::ssize(arguments) && !llvm::is_contained(kept, position))
      arguments[position]->drop();
  }
}

void execute(PJRT_LoadedExecutable_Execute_Args& a) {
  const std::shared_ptr<const Program>& program = a.executable->program;
  if (a.executable->deleted)
    throw Error(ErrorKind::invalid_argument, "the executable has been deleted");
  const std::vector<PJRT_Device*>& devices = program->devices;
  if (a.num_devices != devices.size() ||
      (a.execute_device != nullptr && a.execute_device != devices[0]))
    throw Error(
        ErrorKind::invalid_argument,
        fmt::format(
            "the program was compiled to run on {}",
            fmt::join(llvm::map_range(devices, [](PJRT_Device* device) { return device->text; }),
                      ", ")));

  Values inputs, outputs;
  for (PJRT_Buffer* const* arguments : std::span(a.argument_lists, a.num_devices))
    for (PJRT_Buffer* argument : std::span(arguments, a.num_args))
      inputs.push_back(argument->value());
  for (PJRT_Buffer* const* arguments : std::span(a.argument_lists, a.num_devices))
    donate(*program, {arguments, a.num_args}, *a.options);
  Event done;
  if (runs_at_once(*program, inputs)) {
    for (Buffer& result : run(*program, std::move(inputs)))
      outputs.push_back(std::make_shared<Value>(std::move(result)));
  } else {
    done = Event::pending();
    outputs = start_in_background(program, std::move(inputs), done);
  }
  auto* next = outputs.begin();
  for (const auto [number, device] : llvm::enumerate(devices)) {
    for (const auto [i, type] : llvm::enumerate(program->results))
      a.output_lists[number][i] = new PJRT_Buffer(device, type, std::move(*next++));
    if (a.device_complete_events != nullptr)
      a.device_complete_events[number] = new PJRT_Event{done};
  }
}

} // namespace

void define_execution(PJRT_Api& api) {
  define(api.PJRT_LoadedExecutable_Execute, [](auto& a) { execute(a); });
  // A context carries data for XLA's foreign functions, which Top does not call.
  define(api.PJRT_ExecuteContext_Create, [](auto& a) { a.context = nullptr; });
  define(api.PJRT_ExecuteContext_Destroy, [](auto&) {});
}

} // namespace top::pjrt
