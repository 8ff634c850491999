// Collectives on MPI. Calls that do not match would hang there, or mix up their data, so the
// replicas first compare what each is about to do. The end of a program counts as one such step.
#include "mpi/job.h"
#include "mpi/nccl.h"
#include "mpi/reduce.h"

#include <top/error.h>
#include <top/format.h>

#include <algorithm>
#include <array>
#include <climits>
#include <map>

namespace top::replicas {
namespace {

using Kind = Exchange::Kind;

std::string describe(const Exchange& exchange, std::span<const Buffer> inputs) {
  constexpr std::size_t longest = 100;
  std::string text = exchange.text.substr(0, longest);
  if (exchange.text.size() > longest) text += "...";
  for (const Buffer& input : inputs)
    text += fmt::format("{} {}", &input == inputs.data() ? " on" : ",", input.spec());
  return text;
}

class MpiCommunicator final : public Communicator {
public:
  explicit MpiCommunicator(MPI_Comm given) {
    const Waiting waiting("the start of the collectives");
    MPI_Comm_dup(given, &all_);
    MPI_Comm_set_errhandler(all_, MPI_ERRORS_ARE_FATAL);
    MPI_Comm_rank(all_, &index);
    MPI_Comm_size(all_, &count);

    // `MPI_Finalize` first deletes the attributes of `MPI_COMM_SELF`, so this callback runs even if
    // the application finalises MPI itself.
    const auto at_finalize = [](MPI_Comm, int, void* self, void*) noexcept {
      static_cast<MpiCommunicator*>(self)->end();
      return MPI_SUCCESS;
    };
    int key = 0;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, at_finalize, &key, nullptr);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, this);
  }

  bool agree(const Exchange& exchange, std::span<const Buffer> inputs, void* cuda_stream) override {
    if (failure_.empty()) {
      std::uint64_t hash = mix(exchange.hash, failed_calls);
      for (const Buffer& input : inputs) {
        hash = mix(mix(hash, static_cast<std::uint64_t>(input.dtype())), input.shape().size());
        for (const Dim size : input.shape()) hash = mix(hash, size.value());
      }
      const Waiting waiting(exchange.text.c_str());
      // NCCL ties a replica to one device.
      if (cuda_stream_ == nullptr) cuda_stream_ = cuda_stream;
      bool on_cuda = cuda_stream != nullptr && cuda_stream == cuda_stream_;
      if (all_have(hash, on_cuda)) return on_cuda;
      const std::string failures =
          failed_calls == 0 ? "" : fmt::format(" (calls that have failed there: {})", failed_calls);
      explain(hash, describe(exchange, inputs) + failures);
    }
    throw Error(ErrorKind::device_error, failure_);
  }

  void run(const Exchange& exchange, std::span<const Buffer> inputs,
           std::span<const Buffer> outputs) override {
    for (const std::span<const Buffer> arrays : {inputs, outputs}) {
      if (std::ranges::any_of(arrays, [](const Buffer& array) { return array.size() > INT_MAX; })) {
        throw Error(ErrorKind::unsupported,
                    fmt::format("{}: MPI takes arrays of at most {} elements",
                                describe(exchange, inputs), INT_MAX));
      }
    }
    const Waiting waiting(exchange.text.c_str());
    const Place& place = place_in(exchange);
    if (place.group == MPI_COMM_NULL ||
        (exchange.kind == Kind::permute && place.source == MPI_PROC_NULL)) {
      for (const Buffer& output : outputs)
        std::fill_n(output.data(), output.byte_size(), std::byte());
    }
    if (place.group == MPI_COMM_NULL) return;
    if (exchange.kind == Kind::all_reduce || exchange.kind == Kind::reduce_scatter)
      return reduce(exchange, place.group, inputs, outputs);
    for (std::size_t i = 0; i < inputs.size(); ++i)
      if (inputs[i].size() > 0) move(exchange.kind, place, inputs[i], outputs[i]);
  }

  bool start_on_cuda(const Exchange& exchange, std::span<const Buffer> inputs,
                     std::span<const Buffer> outputs) override {
    const Waiting waiting(exchange.text.c_str());
    const Place& place = place_in(exchange);
    return place.group != MPI_COMM_NULL &&
           nccl::start(exchange, place, inputs, outputs, cuda_stream_);
  }

private:
  /// `flag` stays true only if it is so on all.
  bool all_have(std::uint64_t hash, bool& flag) {
    // The hashes are all equal exactly if their AND is the complement of their complements' AND.
    std::array<std::uint64_t, 3> bits{hash, ~hash, flag ? 1U : 0U};
    MPI_Allreduce(MPI_IN_PLACE, bits.data(), bits.size(), MPI_UINT64_T, MPI_BAND, all_);
    flag = bits[2] != 0;
    return bits[0] == ~bits[1];
  }

  /// Records which replica is at another step. All replicas call this, as their last communication.
  void explain(std::uint64_t hash, const std::string& step) {
    struct Report {
      std::uint64_t hash;
      std::array<char, 248> step;
    };
    std::vector<Report> reports(count);
    reports[index].hash = hash;
    step.copy(reports[index].step.data(), reports[index].step.size() - 1);
    MPI_Allgather(MPI_IN_PLACE, 0, MPI_BYTE, reports.data(), sizeof(Report), MPI_BYTE, all_);
    const auto other =
        std::ranges::find_if(reports, [&](const Report& report) { return report.hash != hash; });
    failure_ =
        fmt::format("the replicas run different programs: replica {} is at {}, but replica "
                    "{} is at {}",
                    index, reports[index].step.data(), other - reports.begin(), other->step.data());
    note_shared_failure();
  }

  /// Checks that all replicas have ended. There is no timeout, since others may still be computing.
  void end() {
    if (bool unused = false; failure_.empty() && !all_have(0, unused)) {
      explain(0, "its end");
      fail_at_exit(failure_);
    }
    failure_ = "a collective cannot run once MPI has been finalised";
  }

  const Place& place_in(const Exchange& exchange) {
    const auto [known, is_new] = places_.try_emplace(&exchange);
    Place& place = known->second;
    if (!is_new) return place;
    place.group = all_;
    if (exchange.kind == Kind::permute) {
      for (const std::vector<int>& pair : exchange.groups) {
        if (pair[0] == index) place.target = pair[1];
        if (pair[1] == index) place.source = pair[0];
      }
      return place;
    }
    if (!exchange.groups.empty()) place.group = group_among(exchange.groups);
    if (place.group == MPI_COMM_NULL) return place;
    int member = 0;
    MPI_Comm_rank(place.group, &member);
    MPI_Comm_size(place.group, &place.size);
    place.is_first = member == 0;
    return place;
  }

  MPI_Comm group_among(const std::vector<std::vector<int>>& groups) {
    const auto [known, is_new] = splits_.try_emplace(groups, MPI_COMM_NULL);
    if (!is_new) return known->second;
    int colour = MPI_UNDEFINED, member = 0;
    for (const std::vector<int>& group : groups) {
      if (const auto found = std::ranges::find(group, index); found != group.end()) {
        colour = group.front();
        member = static_cast<int>(found - group.begin());
      }
    }
    MPI_Comm_split(all_, colour, member, &known->second);
    return known->second;
  }

  static void move(Kind kind, const Place& place, const Buffer& input, const Buffer& output) {
    MPI_Datatype type = opaque_type(itemsize(input.dtype()));
    const auto size = static_cast<int>(input.size());
    if (kind == Kind::all_gather) {
      MPI_Allgather(input.data(), size, type, output.data(), size, type, place.group);
    } else if (kind == Kind::all_to_all) {
      const int row = size / place.size;
      MPI_Alltoall(input.data(), row, type, output.data(), row, type, place.group);
    } else if (kind == Kind::permute) {
      MPI_Sendrecv(input.data(), size, type, place.target, 0, output.data(), size, type,
                   place.source, 0, place.group, MPI_STATUS_IGNORE);
    } else {
      if (place.is_first) std::copy_n(input.data(), input.byte_size(), output.data());
      MPI_Bcast(output.data(), size, type, 0, place.group);
    }
  }

  MPI_Comm all_ = MPI_COMM_NULL;
  void* cuda_stream_ = nullptr;
  std::string failure_;
  std::map<const Exchange*, Place> places_;
  std::map<std::vector<std::vector<int>>, MPI_Comm> splits_;
};

MPI_Comm communicator_from(int handle) {
  int initialized = 0;
  MPI_Initialized(&initialized);
  if (initialized == 0) {
    throw Error(
        ErrorKind::invalid_argument,
        "use_communicator: MPI is not initialised, or is not the one that Top was built for");
  }
  join_job();
  MPI_Comm given = MPI_Comm_f2c(handle);
  int joins_two = 0;
  // Open MPI gives a null pointer for a number that is no handle.
  if (given == MPI_Comm() || given == MPI_COMM_NULL ||
      MPI_Comm_test_inter(given, &joins_two) != MPI_SUCCESS || joins_two != 0)
    throw Error(ErrorKind::invalid_argument, "use_communicator: this is not an intracommunicator");
  return given;
}

} // namespace
} // namespace top::replicas

top::replicas::Communicator* top_mpi_open(const int* handle) {
  using namespace top::replicas;
  MPI_Comm given = handle != nullptr ? communicator_from(*handle) : MPI_COMM_WORLD;
  join_job();
  // A program may switch between its communicators often, so each remembers its duplicate.
  static int key = MPI_KEYVAL_INVALID;
  if (key == MPI_KEYVAL_INVALID)
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &key, nullptr);
  void* known = nullptr;
  int found = 0;
  MPI_Comm_get_attr(given, key, static_cast<void*>(&known), &found);
  if (found == 0) {
    known = new MpiCommunicator(given);
    MPI_Comm_set_attr(given, key, known);
  }
  return static_cast<MpiCommunicator*>(known);
}
