#include "workers.h"

#include <top/runtime/command_line.h>

#include <fmt/format.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstring>
#include <span>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <system_error>
#include <unistd.h>

namespace top::tool {
namespace {

/// One task's place in memory that all the processes share. It starts as zeros.
struct Slot {
  std::atomic<pid_t> worker;
  bool finished;
  std::array<char, 1000> message;

  void finish(std::string_view text) {
    text.copy(message.data(), message.size() - 1);
    finished = true;
  }
};

[[noreturn]] void throwSystemError(const char* what) {
  throw std::system_error(errno, std::generic_category(), what);
}

std::string attempt(const std::function<void(size_t)>& task, size_t index) {
  try {
    task(index);
    return {};
  } catch (const std::exception& error) {
    return error.what();
  }
}

[[noreturn]] void work(std::span<Slot> slots, unsigned timeoutSeconds,
                       const std::function<void(size_t)>& task) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const pid_t self = getpid();
  for (size_t index = 0; index < slots.size(); ++index) {
    pid_t nobody = 0;
    if (!slots[index].worker.compare_exchange_strong(nobody, self)) continue;
    alarm(timeoutSeconds);
    const std::string message = attempt(task, index);
    alarm(0);
    slots[index].finish(message);
  }
  std::fflush(nullptr);
  _exit(0);
}

std::string describeDeath(int status, unsigned timeoutSeconds) {
  if (!WIFSIGNALED(status)) return fmt::format("exited with status {}", WEXITSTATUS(status));
  if (WTERMSIG(status) == SIGALRM) return fmt::format("still running after {} s", timeoutSeconds);
  return fmt::format("crashed: {}", strsignal(WTERMSIG(status)));
}

} // namespace

std::vector<std::string> runInWorkers(size_t count, int jobs, unsigned timeoutSeconds,
                                      const std::function<void(size_t)>& task) {
  if (count == 0 || has_peers()) {
    std::vector<std::string> messages(count);
    for (size_t index = 0; index < count; ++index) messages[index] = attempt(task, index);
    return messages;
  }
  const size_t bytes = count * sizeof(Slot);
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throwSystemError("cannot share memory with workers");
  const std::span slots(static_cast<Slot*>(memory), count);

  std::fflush(nullptr);
  // A parent that ignores this signal leaves no status to wait for.
  std::signal(SIGCHLD, SIG_DFL);
  size_t running = 0;
  const auto start = [&] {
    const pid_t child = fork();
    if (child < 0) throwSystemError("cannot start a worker");
    if (child == 0) work(slots, timeoutSeconds, task);
    ++running;
  };
  while (running < std::min<size_t>(jobs, count)) start();
  while (running > 0) {
    int status = 0;
    const pid_t child = wait(&status);
    if (child < 0) throwSystemError("cannot wait for a worker");
    --running;
    for (Slot& slot : slots) {
      if (slot.worker != child || slot.finished) continue;
      slot.finish(describeDeath(status, timeoutSeconds));
      start();
    }
  }

  std::vector<std::string> messages;
  for (const Slot& slot : slots)
    messages.emplace_back(slot.finished ? slot.message.data() : "did not run");
  munmap(memory, bytes);
  return messages;
}

} // namespace top::tool
