#include "mpi/job.h"

#include <top/error.h>
#include <top/replicas.h>

#include <fmt/core.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <mpi.h>
#include <thread>
#include <unistd.h>

namespace top::replicas {
namespace {

constexpr const char* starting = "the start of MPI";

std::atomic<const char*> awaited = nullptr;
std::atomic<std::uint64_t> waits = 0;
std::atomic<bool> failure_is_shared = false;
std::atomic<bool> failed_at_exit = false;
// Made beforehand, for a signal handler to print.
const std::string* farewell = nullptr;
pid_t owner = 0;

std::string line_for(std::string_view message) {
  return fmt::format("error: rank {}: {}\n", with_rank("{rank}"), message);
}

void print(const std::string& line) {
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, line.data(), line.size());
}

/// The launcher stops the other ranks once one has failed.
[[noreturn]] void give_up(std::string_view message) {
  print(line_for(message));
  _exit(1);
}

double timeout_seconds() {
  const char* setting = std::getenv("TOP_COLLECTIVE_TIMEOUT");
  if (setting == nullptr) return 600;
  char* end = nullptr;
  const double seconds = std::strtod(setting, &end);
  if (end == setting || *end != '\0' || !(seconds >= 0)) {
    throw Error(ErrorKind::invalid_argument,
                fmt::format("TOP_COLLECTIVE_TIMEOUT must be a number of seconds, or 0 for no "
                            "limit, but is '{}'",
                            setting));
  }
  return seconds;
}

/// The parent of a process, given its folder in /proc, or 0.
pid_t parent_of(const std::filesystem::path& process) {
  std::ifstream status(process / "status");
  for (std::string word; status >> word;) {
    if (pid_t parent = 0; word == "PPid:" && status >> parent) return parent;
  }
  return 0;
}

/// Open MPI's launcher lets a rank end before any has started MPI, and the rest then wait for it.
/// It gives each rank a process group, so counting its children shows that one is gone.
bool a_neighbour_has_ended() {
  const char* expected = std::getenv("OMPI_COMM_WORLD_LOCAL_SIZE");
  const pid_t launcher = parent_of(fmt::format("/proc/{}", getpgrp()));
  if (expected == nullptr || launcher == 0) return false;
  std::error_code error;
  // A wrapper may have made a process group of its own.
  const auto name = std::filesystem::read_symlink(fmt::format("/proc/{}/exe", launcher), error);
  if (!name.filename().string().starts_with("orte")) return false;
  long children = 0;
  for (std::filesystem::directory_iterator at("/proc", error), end; !error && at != end;
       at.increment(error))
    children += at->path().string().find("self") == std::string::npos && parent_of(*at) == launcher;
  return !error && children < std::strtol(expected, nullptr, 10);
}

/// Counts ticks rather than reading a clock, so that a job that is suspended whole can resume.
[[noreturn]] void watch(double limit) {
  constexpr std::chrono::duration<double> tick(0.25);
  constexpr double slowest_launch = 3;
  double waited = 0;
  for (std::uint64_t seen = 0;;) {
    std::this_thread::sleep_for(tick);
    const char* what = awaited;
    const std::uint64_t now = waits;
    waited = what != nullptr && now == seen ? waited + tick.count() : 0;
    seen = now;
    if (limit > 0 && waited >= limit) {
      give_up(fmt::format("the other replicas have not come to {:.80} in {} s; "
                          "TOP_COLLECTIVE_TIMEOUT sets this limit",
                          what, limit));
    }
    if (what == starting && waited >= slowest_launch && a_neighbour_has_ended())
      give_up("the replicas run different programs: one has ended without any collective");
  }
}

void start_watching() {
  const double limit = timeout_seconds();
  // The program's signals are not for this thread, which inherits the mask.
  sigset_t all, old;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &old);
  std::thread(watch, limit).detach();
  pthread_sigmask(SIG_SETMASK, &old, nullptr);
}

/// The launcher sends SIGTERM to the survivors when a rank dies. A program's own handler stays.
void explain_termination() {
  struct sigaction action = {};
  if (sigaction(SIGTERM, nullptr, &action) != 0 || action.sa_handler != SIG_DFL) return;
  farewell = new std::string(line_for("terminated: another rank has died, or the job was stopped"));
  action.sa_flags = SA_RESETHAND;
  action.sa_handler = [](int signal) {
    print(*farewell);
    raise(signal);
  };
  sigaction(SIGTERM, &action, nullptr);
}

void leave_job(int status, void*) {
  int finalized = 0;
  MPI_Finalized(&finalized);
  // Finalising waits for the others. A replica that fails alone leaves at once, which stops them.
  if (finalized != 0 || getpid() != owner || (status != 0 && !failure_is_shared)) return;
  std::fflush(nullptr);
  MPI_Finalize();
  if (status == 0 && failed_at_exit) _exit(1);
}

} // namespace

void join_job() {
  int initialized = 0, finalized = 0;
  MPI_Initialized(&initialized);
  MPI_Finalized(&finalized);
  if (finalized != 0) throw Error(ErrorKind::invalid_argument, "MPI has been finalised");
  if (owner != 0) return;
  start_watching();
  owner = getpid();
  if (initialized != 0) return;

  const Waiting waiting(starting);
  int provided = 0;
  explain_termination();
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided);
  on_exit(leave_job, nullptr);
}

void note_shared_failure() { failure_is_shared = true; }

void fail_at_exit(std::string_view message) {
  print(line_for(message));
  failed_at_exit = true;
}

Waiting::Waiting(const char* what) {
  ++waits;
  awaited = what;
}

Waiting::~Waiting() { awaited = nullptr; }

} // namespace top::replicas
