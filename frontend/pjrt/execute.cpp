// Calls of programs: short ones on the caller's thread, and others in the background.
#include "executable.h"
#include "spin.h"
#include "stream.h"

#include <top/error.h>

namespace top::pjrt {
namespace {

using Values = llvm::SmallVector<std::shared_ptr<Value>, 4>;

/// Waits for the inputs, and gives them up. Both lists have JAX's tokens in them.
std::vector<Buffer> run(const Program& program, Values inputs) {
  llvm::SmallVector<Buffer, 4> arguments;
  for (auto [position, input] : llvm::enumerate(inputs)) {
    Buffer array = Value::take(std::move(input));
    if (!llvm::is_contained(program.convention.tokenArguments, static_cast<std::int64_t>(position)))
      arguments.push_back(std::move(array));
  }
  const auto start = std::chrono::steady_clock::now();
  std::vector<Buffer> results = program.entry.consume(arguments);
  const Device device = program.device->device;
  device.record().wait();
  program.duration.store(std::chrono::steady_clock::now() - start, std::memory_order_relaxed);
  for (const std::int64_t position : program.convention.tokenResults)
    results.insert(results.begin() + position,
                   Buffer::allocate(program.results[position].spec()).to(device));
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
  Values outputs(program->results.size());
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
  if (a.num_devices != 1 || (a.execute_device != nullptr && a.execute_device != program->device))
    throw Error(ErrorKind::invalid_argument,
                "the program was compiled to run on " + program->device->text);

  const std::span arguments(a.argument_lists[0], a.num_args);
  Values inputs, outputs;
  for (PJRT_Buffer* argument : arguments) inputs.push_back(argument->value());
  donate(*program, arguments, *a.options);
  Event done;
  if (runs_at_once(*program, inputs)) {
    for (Buffer& result : run(*program, std::move(inputs)))
      outputs.push_back(std::make_shared<Value>(std::move(result)));
  } else {
    done = Event::pending();
    outputs = start_in_background(program, std::move(inputs), done);
  }
  for (auto [i, output] : llvm::enumerate(outputs))
    a.output_lists[0][i] = new PJRT_Buffer(program->device, program->results[i], std::move(output));
  if (a.device_complete_events != nullptr) a.device_complete_events[0] = new PJRT_Event{done};
}

} // namespace

void define_execution(PJRT_Api& api) {
  define(api.PJRT_LoadedExecutable_Execute, [](auto& a) { execute(a); });
  // A context carries data for XLA's foreign functions, which Top does not call.
  define(api.PJRT_ExecuteContext_Create, [](auto& a) { a.context = nullptr; });
  define(api.PJRT_ExecuteContext_Destroy, [](auto&) {});
}

} // namespace top::pjrt
