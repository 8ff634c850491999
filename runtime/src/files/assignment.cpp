// Assigns the inputs that did not match an argument by name: by their order if they have one, and
// otherwise by a search for the one assignment that dtypes and sizes allow.
#include "src/files/inputs.h"
#include "src/scanner.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

namespace top {
namespace {

/// A search that takes longer than a fraction of a second gives up.
constexpr std::int64_t most_steps = 1 << 25, steps_per_check = 256;

constexpr std::string_view way_out =
    "name the file's arrays arr_0, arr_1 and so on, in the order of the arguments, or give the "
    "program names: save it with jax.export, or with as_text(debug_info=True)";

/// Joins the first few.
std::string list(const std::vector<std::string>& items) {
  constexpr std::size_t shown = 8;
  std::string text;
  for (std::size_t i = 0; i < std::min(items.size(), shown); ++i)
    text += (i == 0 ? "" : ", ") + items[i];
  return items.size() > shown ? fmt::format("{} and {} more", text, items.size() - shown) : text;
}

std::string label_of(const Input& input) {
  if (input.name.empty()) return input.origin.empty() ? "a literal" : input.origin;
  return excerpt(input.name);
}

std::string list_labels(std::span<const Input* const> inputs) {
  std::vector<std::string> labels;
  for (const Input* input : inputs) labels.push_back(label_of(*input));
  return list(labels);
}

class Placer {
public:
  Placer(const Signature& signature, std::span<const Input* const> rest, const Assignment& named)
      : signature_(signature), rest_(rest), named_(named), queues_(1) {
    for (std::size_t i = 0; i < named.size(); ++i)
      if (named[i] == nullptr) open_.push_back(i);
    std::map<std::string, std::size_t> queue_of;
    for (const Input* input : rest) {
      if (input->ordered) queues_[0].inputs.push_back(input);
      if (input->ordered || !input->buffer) continue;
      const std::string kind = fmt::format("{} {} {}", input->word, input->is_anonymous(),
                                           to_string(input->buffer.spec()));
      const auto [known, is_new] = queue_of.try_emplace(kind, queues_.size());
      if (is_new) queues_.emplace_back();
      queues_[known->second].inputs.push_back(input);
    }
  }

  Assignment place() {
    check_count();
    if (queues_[0].inputs.size() == open_.size()) {
      while (path_.size() < open_.size()) take(0);
      return current();
    }
    // One checkpoint may fill arguments both before and after another input. So if no assignment
    // follows the order of the command line, search again without that order.
    for (const bool follow_words : {true, false}) {
      search(follow_words);
      if (!found_.empty()) return found_;
    }
    // The caller's check says which sizes disagree.
    if (!misfit_.empty()) return misfit_;
    refuse_unfit();
  }

private:
  /// The first queue holds the ordered inputs. Each other queue holds interchangeable inputs, so
  /// the search need not try their permutations.
  struct Queue {
    std::vector<const Input*> inputs;
    std::size_t taken = 0;
  };
  struct Step {
    std::size_t queue;
    const Input* input;
  };

  void check_count() const {
    std::vector<const Input*> spare;
    for (const Input* input : rest_)
      if (!input->ordered && !input->is_anonymous()) spare.push_back(input);
    const std::size_t required = rest_.size() - spare.size();
    const auto unnamed = static_cast<std::size_t>(
        std::ranges::count_if(open_, [&](std::size_t slot) { return !has_name(slot); }));
    const std::size_t usable = std::min(spare.size(), unnamed);
    const std::size_t given = required > open_.size() ? required : required + usable;
    if (required <= open_.size() && given >= open_.size()) return;

    const std::size_t count = named_.size();
    std::string message = fmt::format("expected {} argument{}, given {}", count,
                                      count == 1 ? "" : "s", count - open_.size() + given);
    std::vector<std::string> missing;
    for (std::size_t excused = usable, filled = required; const std::size_t slot : open_) {
      if (std::size_t& left = !has_name(slot) && excused > 0 ? excused : filled; left > 0)
        --left;
      else
        missing.push_back(describe(slot));
    }
    if (!missing.empty()) message += "; no --input for " + list(missing);
    if (!missing.empty() && usable < spare.size())
      message += "; no argument is named " + list_labels(spare);
    refuse_input(message);
  }

  /// Depth first, with a stack of its own, as a program may have any number of arguments.
  void search(bool follow_words) {
    for (std::size_t next = 0;;) {
      if (path_.size() == open_.size()) {
        consider(current());
        next = queues_.size();
      }
      for (; next < queues_.size() && !can_take(next, follow_words); ++next) spend(1);
      if (next < queues_.size()) {
        take(std::exchange(next, 0));
        continue;
      }
      if (path_.size() < open_.size() && path_.size() > furthest_.size()) furthest_ = path_;
      if (path_.empty()) return;
      --queues_[path_.back().queue].taken;
      next = path_.back().queue + 1;
      path_.pop_back();
      spend(1);
    }
  }

  [[nodiscard]] bool can_take(std::size_t index, bool follow_words) const {
    const Queue &queue = queues_[index], &ordered = queues_[0];
    if (queue.taken == queue.inputs.size()) return false;
    const Input& input = *queue.inputs[queue.taken];
    const std::size_t slot = open_[path_.size()];
    if (follow_words && !path_.empty() && input.word < path_.back().input->word) return false;
    if (index != 0 && ((has_name(slot) && !input.is_anonymous()) ||
                       ordered.inputs.size() - ordered.taken == open_.size() - path_.size()))
      return false;
    return could_fit(signature_.arguments[slot].spec, input);
  }

  void take(std::size_t index) {
    Queue& queue = queues_[index];
    path_.push_back({index, queue.inputs[queue.taken++]});
  }

  [[nodiscard]] Assignment current() const {
    Assignment assignment = named_;
    for (std::size_t i = 0; i < path_.size(); ++i) assignment[open_[i]] = path_[i].input;
    return assignment;
  }

  void consider(const Assignment& assignment) {
    spend(steps_per_check + std::ssize(assignment) + std::ssize(rest_));
    const auto anonymous = [](const Input* input) { return input->is_anonymous(); };
    if (std::ranges::count_if(path_, anonymous, &Step::input) !=
        std::ranges::count_if(rest_, anonymous))
      return;
    if (!sizes_agree(assignment)) {
      if (misfit_.empty()) misfit_ = assignment;
      return;
    }
    for (std::size_t i = 0; i < path_.size(); ++i) {
      const auto [queue, input] = path_[i];
      if (queue != 0 && queues_[queue].inputs.size() > 1)
        refuse_several(open_[i], queues_[queue].inputs);
      if (!found_.empty() && found_[open_[i]] != input)
        refuse_several(open_[i], {found_[open_[i]], input});
    }
    found_ = assignment;
  }

  /// A symbol must have one value in all the arguments.
  [[nodiscard]] bool sizes_agree(const Assignment& assignment) const {
    std::vector<Spec> specs;
    for (const Input* input : assignment) {
      if (!input->buffer) return false;
      specs.push_back({signature_.arguments[specs.size()].spec.dtype, input->buffer.shape()});
    }
    try {
      const Bindings solved(signature_, specs);
      return true;
    } catch (const Error&) {
      return false;
    }
  }

  void spend(std::int64_t steps) {
    steps_ += steps;
    if (steps_ <= most_steps) return;
    refuse_input(fmt::format("ambiguous: there are too many ways to give {} to arguments without "
                             "names; {}",
                             list_labels(rest_), way_out));
  }

  [[noreturn]] void refuse_several(std::size_t slot,
                                   const std::vector<const Input*>& inputs) const {
    refuse_input(fmt::format("ambiguous: {} could be any of {}; {}", describe(slot),
                             list_labels(inputs), way_out),
                 inputs[inputs[0]->ordered ? 1 : 0]->origin);
  }

  [[noreturn]] void refuse_unfit() const {
    std::vector<std::string> left;
    std::string origin;
    for (const Input* input : rest_) {
      if (std::ranges::count(furthest_, input, &Step::input) != 0) continue;
      if (origin.empty() && !input->ordered) origin = input->origin;
      left.push_back(
          label_of(*input) + ' ' +
          (input->buffer ? to_string(input->buffer.spec()) : '(' + input->problem + ')'));
    }
    const std::size_t slot = open_[furthest_.size()];
    refuse_input(fmt::format("{}: expected {}, given {}", describe_argument(signature_, slot),
                             to_string(signature_.arguments[slot].spec), list(left)),
                 origin);
  }

  [[nodiscard]] bool has_name(std::size_t slot) const {
    return !signature_.arguments[slot].name.empty();
  }
  [[nodiscard]] std::string describe(std::size_t slot) const {
    return describe_argument(signature_, slot) + " of type " +
           to_string(signature_.arguments[slot].spec);
  }

  const Signature& signature_;
  std::span<const Input* const> rest_;
  const Assignment& named_;
  std::vector<std::size_t> open_; ///< The arguments that names did not fill.
  std::vector<Queue> queues_;
  std::vector<Step> path_, furthest_; ///< What the first few of `open_` have taken.
  Assignment found_, misfit_;
  std::int64_t steps_ = 0;
};

} // namespace

void assign_rest(const Signature& signature, std::span<const Input* const> rest,
                 Assignment& assignment) {
  assignment = Placer(signature, rest, assignment).place();
}

} // namespace top
