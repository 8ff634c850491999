// Joining and leaving the job, so that no replica waits for ever on one that is gone.
#pragma once

#include <string_view>

namespace top::replicas {

/// Initialises MPI unless the program has, and then finalises it when the process exits.
void join_job();

/// Says that all replicas know of a failure. None waits for another then, so each may leave in its
/// own time and print its message.
void note_shared_failure();
/// Prints why the job has failed, where nobody could catch an exception, and fails the process.
void fail_at_exit(std::string_view message);

/// Marks a wait for other replicas. One that passes `TOP_COLLECTIVE_TIMEOUT` ends the process: MPI
/// cannot cancel a collective.
class Waiting {
public:
  /// `what` must last as long as the process.
  explicit Waiting(const char* what);
  ~Waiting();
  Waiting(const Waiting&) = delete;
  Waiting& operator=(const Waiting&) = delete;
};

} // namespace top::replicas
