#include "team.h"

#include <top/error.h>
#include <top/runtime/combine.h>
#include <top/runtime/elements.h>

#include <llvm/ADT/ScopeExit.h>
#include <llvm/ADT/Sequence.h>

#include <condition_variable>
#include <thread>

namespace top::pjrt {
namespace {

using replicas::Exchange;
using Kind = Exchange::Kind;

/// What the replicas share.
class Team {
public:
  struct Post {
    const Exchange* exchange = nullptr;
    std::span<const Buffer> inputs, outputs;
  };

  explicit Team(int count) : posts(count) {}

  /// Waits for all. Throws if one has ended, since it will never come.
  void meet() {
    std::unique_lock lock(mutex_);
    const std::uint64_t round = round_;
    if (++arrived_ == posts.size()) {
      arrived_ = 0;
      ++round_;
      changed_.notify_all();
    }
    changed_.wait(lock, [&] { return round_ != round || has_lost_one_; });
    if (round_ != round) return;
    --arrived_;
    throw Error(ErrorKind::device_error,
                "a device has come to a collective, and another has ended without it");
  }

  void leave(const std::exception_ptr& failure) {
    const std::scoped_lock lock(mutex_);
    if (!first_failure) first_failure = failure;
    has_lost_one_ = true;
    changed_.notify_all();
  }

  std::vector<Post> posts;
  std::exception_ptr first_failure;

private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::size_t arrived_ = 0;
  std::uint64_t round_ = 0;
  bool has_lost_one_ = false;
};

/// Combines `count` elements of the `terms` into `total`, from the positions `from` and `to` on.
void reduce(Exchange::Combiner combiner, llvm::ArrayRef<const Buffer*> terms, std::int64_t from,
            const Buffer& total, std::int64_t to, std::int64_t count) {
  dtypes::visit(total.dtype(), [&]<class T>(T) {
    const auto start = [&](const Buffer* term) {
      return reinterpret_cast<const T*>(term->data()) + from;
    };
    T* const out = reinterpret_cast<T*>(total.data()) + to;
    if constexpr (Element<T>) {
      std::copy_n(start(terms[0]), count, out);
      for (const Buffer* term : terms.drop_front())
        std::transform(out, out + count, start(term), out,
                       [&](T a, T b) { return replicas::combine(combiner, a, b); });
    } else {
      // Narrow numbers are rounded only once.
      for (const std::int64_t i : llvm::seq(count)) {
        auto wide = start(terms[0])[i].value();
        for (const Buffer* term : terms.drop_front())
          wide = replicas::combine(combiner, wide, start(term)[i].value());
        if constexpr (std::integral<decltype(wide)>)
          out[i] = T::wrapped(wide);
        else
          out[i] = T::nearest(wide);
      }
    }
  });
}

class Member final : public replicas::Communicator {
public:
  Member(Team& team, int number) : team_(team) {
    index = number;
    count = static_cast<int>(team.posts.size());
  }

  void run(const Exchange& exchange, std::span<const Buffer> inputs,
           std::span<const Buffer> outputs) override {
    team_.posts[index] = {&exchange, inputs, outputs};
    team_.meet();
    const bool all_agree = llvm::all_of(team_.posts, [&](const Team::Post& post) {
      return post.exchange == &exchange &&
             std::ranges::equal(post.inputs, inputs, {}, &Buffer::spec, &Buffer::spec);
    });
    const std::vector<int> group = group_in(exchange);
    for (std::size_t i = 0; all_agree && i < inputs.size(); ++i) receive(exchange, group, i);
    // Nobody may go on, and reuse its arrays, while another still reads them.
    team_.meet();
    if (!all_agree)
      throw Error(ErrorKind::device_error,
                  "the devices have come to different collectives, this one to " + exchange.text);
  }

private:
  /// For a permutation that is the pair in which this is the target. Empty if there is none.
  [[nodiscard]] std::vector<int> group_in(const Exchange& exchange) const {
    const bool pairs = exchange.kind == Kind::permute;
    for (const std::vector<int>& group : exchange.groups)
      if (pairs ? group[1] == index : llvm::is_contained(group, index)) return group;
    if (pairs || !exchange.groups.empty()) return {};
    return {llvm::seq(count).begin(), llvm::seq(count).end()};
  }

  void receive(const Exchange& exchange, const std::vector<int>& group, std::size_t array) const {
    const Buffer& output = team_.posts[index].outputs[array];
    const auto sources =
        llvm::map_to_vector(group, [&](int member) { return &team_.posts[member].inputs[array]; });
    if (group.empty()) std::fill_n(output.data(), output.byte_size(), std::byte());
    if (group.empty() || output.size() == 0) return;
    const std::int64_t own = llvm::find(group, index) - group.begin(), size = std::ssize(group);
    const std::size_t row = output.byte_size() / size;
    switch (exchange.kind) {
    case Kind::permute:
    case Kind::broadcast: std::copy_n(sources[0]->data(), output.byte_size(), output.data()); break;
    case Kind::all_gather:
    case Kind::all_to_all:
      for (const auto [member, source] : llvm::enumerate(sources))
        std::copy_n(source->data() + (exchange.kind == Kind::all_to_all ? own * row : 0), row,
                    output.data() + member * row);
      break;
    case Kind::reduce_scatter:
      reduce(exchange.combiner, sources, own * output.size(), output, 0, output.size());
      break;
    case Kind::all_reduce: {
      // Each combines a share of the elements, and gives that to all.
      const std::int64_t first = output.size() * own / size,
                         length = output.size() * (own + 1) / size - first;
      const std::size_t width = itemsize(output.dtype());
      reduce(exchange.combiner, sources, first, output, first, length);
      for (const int member : group)
        if (member != index)
          std::copy_n(output.data() + first * width, length * width,
                      team_.posts[member].outputs[array].data() + first * width);
    }
    }
  }

  Team& team_;
};

} // namespace

void run_as_replicas(int count, llvm::function_ref<void(int)> work) {
  Team team(count);
  const auto run = [&](int number) {
    Member member(team, number);
    // A callback may itself run a program on several devices.
    replicas::Communicator* const outer = replicas::use_on_this_thread(&member);
    const llvm::scope_exit restore([&] { replicas::use_on_this_thread(outer); });
    try {
      work(number);
      team.leave(nullptr);
    } catch (...) {
      team.leave(std::current_exception());
    }
  };
  {
    std::vector<std::jthread> others;
    // If a thread cannot start, those that have must not wait for it.
    const llvm::scope_exit release([&] { team.leave(nullptr); });
    for (int number = 1; number < count; ++number) others.emplace_back(run, number);
    run(0);
  }
  if (team.first_failure) std::rethrow_exception(team.first_failure);
}

} // namespace top::pjrt
