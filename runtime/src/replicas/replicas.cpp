// Runs collectives: by copying if this process is alone, and otherwise through the MPI plug-in.
#include "src/builtins.h"
#include "src/module/executor.h"
#include "src/plugin.h"
#include "src/replicas/launcher.h"

#include <top/error.h>
#include <top/replicas.h>
#include <top/runtime/command_line.h>
#include <top/runtime/communicator.h>
#include <top/runtime/image.h>
#include <top/runtime/reports.h>

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>
#include <map>
#include <mutex>
#include <utility>

namespace top {
namespace {

using replicas::Communicator;
using replicas::Exchange;

constexpr std::string_view collective = "top.mpi.collective";

class Alone final : public Communicator {
public:
  void run(const Exchange& exchange, std::span<const Buffer> inputs,
           std::span<const Buffer> outputs) override {
    const bool receives = exchange.kind != Exchange::Kind::permute || !exchange.groups.empty();
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (receives)
        std::copy_n(inputs[i].data(), outputs[i].byte_size(), outputs[i].data());
      else
        std::fill_n(outputs[i].data(), outputs[i].byte_size(), std::byte());
    }
  }
};

struct State {
  std::mutex mutex;
  Alone alone;
  Communicator* communicator = nullptr;
  int early_failures = 0; ///< The failed calls from before there was a communicator.
  std::map<std::string, Exchange, std::less<>> exchanges;
};

State& state() {
  // Never destroyed: the plug-in refers to it while the process exits.
  static auto* const instance = new State;
  return *instance;
}

Communicator* open_plugin(const int* handle) {
  void* open = plugin_function("libtop_mpi.so", "top_mpi_open",
                               "several replicas need MPI, and a Top that was built with it");
  return reinterpret_cast<decltype(&top_mpi_open)>(open)(handle);
}

/// Under a launcher that MPI does not recognise, MPI makes each process a separate job.
Communicator* join_launched_job() {
  const replicas::Launch launch = replicas::launch();
  Communicator* job = open_plugin(nullptr);
  if (job->count >= launch.least) return job;
  throw Error(ErrorKind::device_error,
              fmt::format("{} says that at least {} processes were started, but MPI finds {}; use "
                          "the mpirun of the MPI that Top was built with, or srun --mpi=pmix, or "
                          "set TOP_ALONE=1 if each process is to work by itself",
                          launch.evidence, launch.least, job->count));
}

constinit thread_local Communicator* of_this_thread = nullptr;

/// The caller holds the lock.
Communicator& current() {
  if (of_this_thread != nullptr) return *of_this_thread;
  Communicator*& communicator = state().communicator;
  if (communicator == nullptr) communicator = has_peers() ? join_launched_job() : &state().alone;
  communicator->failed_calls += std::exchange(state().early_failures, 0);
  return *communicator;
}

[[noreturn]] void refuse(std::string_view text) {
  throw Error(ErrorKind::invalid_program, fmt::format("'{}' is not a valid collective", text));
}

Exchange parse(std::string_view text) {
  std::string_view rest = text;
  const auto take = [&](std::string_view word) {
    const bool found = rest.starts_with(word);
    if (found) rest.remove_prefix(word.size());
    return found;
  };
  const auto choose = [&](std::array<std::string_view, 6> words) {
    const auto* found = std::ranges::find_if(words, take);
    if (found == words.end()) refuse(text);
    return found - words.begin();
  };
  const auto number = [&] {
    int value = -1;
    rest = {std::from_chars(rest.begin(), rest.end(), value).ptr, rest.end()};
    if (value < 0) refuse(text);
    return value;
  };

  Exchange exchange{.text = std::string(text)};
  for (const char c : text) exchange.hash = replicas::mix(exchange.hash, c);
  exchange.kind = static_cast<Exchange::Kind>(
      choose({"all_reduce", "all_gather", "reduce_scatter", "all_to_all", "permute", "broadcast"}));
  if (text.find("reduce") != std::string_view::npos) {
    exchange.combiner =
        static_cast<Exchange::Combiner>(choose({" add", " mul", " max", " min", " all", " any"}));
  }
  if (take(" of ")) exchange.replicas = number();
  while (take(" [")) {
    std::vector<int>& group = exchange.groups.emplace_back();
    do group.push_back(number());
    while (take(","));
    if (!take("]") || (exchange.kind == Exchange::Kind::permute && group.size() != 2)) refuse(text);
    exchange.least = std::max(exchange.least - 1, std::ranges::max(group)) + 1;
  }
  if (!rest.empty()) refuse(text);
  return exchange;
}

void check_count(const Exchange& exchange, int count) {
  if (count >= exchange.least && (exchange.replicas == 0 || exchange.replicas == count)) return;
  const int wanted = std::max(exchange.replicas, exchange.least);
  throw Error(ErrorKind::invalid_argument,
              fmt::format("{0}: the program is for {1}{2} replicas, but {3} {4} running; start it "
                          "with mpirun -n {2}",
                          exchange.text.substr(0, exchange.text.find(' ')),
                          exchange.replicas == 0 ? "at least " : "", wanted, count,
                          count == 1 ? "is" : "are"));
}

/// The caller holds the lock.
const Exchange& exchange_for(std::string_view config, std::size_t inputs, std::size_t outputs) {
  if (inputs != outputs) refuse(config);
  auto known = state().exchanges.find(config);
  if (known == state().exchanges.end())
    known = state().exchanges.emplace(config, parse(config)).first;
  return known->second;
}

void run_collective(std::string_view config, std::span<const Buffer> inputs,
                    std::span<const Buffer> outputs) {
  std::unique_lock lock(state().mutex);
  const Exchange& exchange = exchange_for(config, inputs.size(), outputs.size());
  Communicator& communicator = current();
  if (of_this_thread != nullptr) lock.unlock();
  // Agreeing on the collective first makes `check_count` throw on all replicas or on none.
  communicator.agree(exchange, inputs, nullptr);
  check_count(exchange, communicator.count);
  communicator.run(exchange, inputs, outputs);
}

void give_index(std::string_view, std::span<const Buffer>, std::span<const Buffer> outputs) {
  if (outputs.size() != 1 || outputs[0].spec() != spec(u32)) refuse("replica_id");
  outputs[0].elements<std::uint32_t>()[0] = replica_index();
}

/// For a program that depends on the number of replicas, even if it exchanges nothing.
void require_count(std::string_view config, std::span<const Buffer>, std::span<const Buffer>) {
  int wanted = 0;
  std::from_chars(config.begin(), config.end(), wanted);
  check_count({.text = "splitting", .replicas = wanted}, replica_count());
}

} // namespace

HostFunction find_mpi_function(std::string_view name) {
  if (name == collective) return run_collective;
  if (name == "top.mpi.require_count") return require_count;
  return name == "top.mpi.replica_id" ? give_index : HostFunction();
}

bool is_cuda_collective(const HostCallInfo& call, Executor& gpu) {
  return call.name == collective && gpu.cuda_stream() != nullptr && of_this_thread == nullptr &&
         replica_count() > 1;
}

void run_cuda_collective(const HostCallInfo& call, Executor& gpu, std::span<const Buffer> inputs,
                         std::span<const Buffer> outputs,
                         const std::function<void(const HostFunction&)>& through_host) {
  const std::scoped_lock lock(state().mutex);
  const Exchange& exchange = exchange_for(call.config, inputs.size(), outputs.size());
  Communicator& communicator = current();
  const bool all_can = communicator.agree(exchange, inputs, gpu.cuda_stream());
  check_count(exchange, communicator.count);
  bool has_started = false;
  if (all_can) {
    for (const Buffer& output : outputs)
      if (exchange.kind == Exchange::Kind::permute && output.size() != 0)
        gpu.clear(output.data(), output.byte_size());
    gpu.lend_stream([&] { has_started = communicator.start_on_cuda(exchange, inputs, outputs); });
  }
  if (!has_started)
    through_host([&](std::string_view, auto own_inputs, auto own_outputs) {
      communicator.run(exchange, own_inputs, own_outputs);
    });
}

Communicator* replicas::use_on_this_thread(Communicator* communicator) {
  return std::exchange(of_this_thread, communicator);
}

void reports::note_skipped_collectives() {
  if (of_this_thread != nullptr) return;
  const std::scoped_lock lock(state().mutex);
  ++(state().communicator != nullptr ? state().communicator->failed_calls : state().early_failures);
}

void note_failed_call(const EntryInfo& entry) {
  if (std::ranges::count(entry.host_calls, collective, &HostCallInfo::name) > 0)
    reports::note_skipped_collectives();
}

int replica_count() {
  const std::scoped_lock lock(state().mutex);
  return current().count;
}

int replica_index() {
  const std::scoped_lock lock(state().mutex);
  return current().index;
}

std::string with_rank(std::string_view text) {
  constexpr std::string_view mark = "{rank}";
  const std::string rank = std::to_string(replicas::launch().rank);
  std::string result;
  for (std::size_t at = 0; (at = text.find(mark)) != std::string_view::npos;) {
    result.append(text.substr(0, at)).append(rank);
    text.remove_prefix(at + mark.size());
  }
  return result.append(text);
}

void put_rank_in(std::span<char*> words) {
  for (char*& word : words)
    if (const std::string named = with_rank(word); named != word) word = strdup(named.c_str());
}

bool has_peers() {
  const char* alone = std::getenv("TOP_ALONE");
  return replicas::launch().has_peers && (alone == nullptr || std::string_view(alone) != "1");
}

double first_replicas(double value) {
  if (const std::scoped_lock lock(state().mutex); state().communicator == nullptr) return value;
  const Buffer own = Buffer::copy_of(spec(f64), &value), first = Buffer::allocate(spec(f64));
  run_collective("broadcast", {&own, 1}, {&first, 1});
  return first.elements<double>()[0];
}

void use_fortran_communicator(int handle) {
  const std::scoped_lock lock(state().mutex);
  state().communicator = open_plugin(&handle);
}

} // namespace top
