// Reads the words of `--input`, and gives each array that names an argument to that argument.
#include "src/files/inputs.h"

#include "src/scanner.h"

#include <top/runtime/command_line.h>

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <set>

namespace top {
namespace {

using Slots = std::vector<std::size_t>;

/// The arrays that one word gives.
struct Source {
  std::vector<Input> inputs;
  std::string name;    ///< What came before `=`, if anything.
  std::string stem;    ///< Of the file's name, unless that is only a number.
  bool sorted = false; ///< Whether the format gives the arrays an order of its own.
};

/// `arr_12` as `arr_` and 12.
struct Numbered {
  explicit Numbered(std::string_view name)
      : prefix(name.substr(0, name.find_last_not_of("0123456789") + 1)) {
    valid = std::from_chars(name.data() + prefix.size(), name.data() + name.size(), number).ec ==
            std::errc();
  }
  /// Whether the name means a position and nothing else.
  [[nodiscard]] bool is_position() const {
    return valid && (prefix.empty() || prefix == "arr_" || prefix == "arg" || prefix == "arg_");
  }

  std::string_view prefix;
  std::size_t number = 0;
  bool valid;
};

/// Puts the inputs in the order of their numbers, if all have one prefix and count from 0 or 1.
bool sort_by_number(std::span<Input*> inputs) {
  std::map<std::size_t, Input*> numbered;
  for (Input* input : inputs) {
    const Numbered name(input->name);
    if (!name.valid || name.prefix != Numbered(inputs[0]->name).prefix ||
        !numbered.emplace(name.number, input).second)
      return false;
  }
  if (numbered.empty()) return false;
  const std::size_t low = numbered.begin()->first;
  if (low > 1 || numbered.rbegin()->first - low != inputs.size() - 1) return false;
  for (const auto& [number, input] : numbered) inputs[number - low] = input;
  return true;
}

/// `a/b/0` and JAX's `a['b'][0]` as `a.b.0`.
std::string dotted(std::string_view name) {
  std::string path;
  for (const char c : name) {
    if (c == ']' || c == '\'') continue;
    if (c != '/' && c != '[')
      path += c;
    else if (!path.empty())
      path += '.';
  }
  return path;
}

bool is_path(const std::string& word) {
  std::error_code error;
  return word == "-" || std::filesystem::exists(word, error);
}

Source read_source(const std::string& word, std::size_t position, const ReadOptions& options) {
  if (looks_like_literal(word) && !is_path(word))
    return {{Input{{"", parse_literal(word)}, "", position}}};
  const FileContents file = read_file(word, options);
  Source source;
  for (StoredArray& array : decode_stored(file))
    source.inputs.push_back({std::move(array), file.name, position});
  source.sorted = format_of_contents(file.bytes) == ArrayFormat::safetensors;
  // A stem that is only a number is no name: `1.npy` could mean the first input or `args.1`.
  if (std::string stem = std::filesystem::path(word).stem(); !Numbered(stem).prefix.empty())
    source.stem = std::move(stem);
  return source;
}

class Matcher {
public:
  Matcher(const Signature& signature, const ReadOptions& options)
      : signature_(signature), options_(options), assignment_(signature.arguments.size()) {
    // A checkpoint names its arrays from the root of its own tree, which the program knows under
    // the name of a parameter: `dense/w` is `params.dense.w`.
    for (std::size_t i = 0; i < assignment_.size(); ++i) {
      const std::string& name = signature.arguments[i].name;
      if (name.empty()) {
        all_named_ = false;
        continue;
      }
      const std::string path = dotted(name);
      by_name_[name].push_back(i);
      by_path_[path].push_back(i);
      auto* by_rest = &by_path_;
      for (std::size_t dot = path.find('.'); dot != std::string::npos;
           dot = path.find('.', dot + 1), by_rest = &by_ending_)
        (*by_rest)[path.substr(dot + 1)].push_back(i);
    }
  }

  void add(const std::string& word) {
    const std::size_t equals = word.find('=');
    const std::string name = word.substr(0, equals);
    // Names such as `u2` and `i4` are common among arguments, which come before those dtypes.
    const bool is_shadowed =
        dtypes::bits(parse_dtype(name).value_or(f32)) < 8 && !answering(name).empty();
    if (equals != std::string::npos && !is_path(word) &&
        (is_shadowed || !looks_like_literal(word))) {
      if (!answering(name).empty()) return add_named(name, word.substr(equals + 1));
      if (name.find('/') == std::string::npos) {
        refuse_input(fmt::format("{} is not a file, and {} is neither an argument's name nor a "
                                 "type such as 2x3xf32",
                                 excerpt(word), excerpt(name)));
      }
    }
    sources_.push_back(read_source(word, sources_.size(), options_));
  }

  /// It points into this matcher.
  Assignment finish() {
    assign_by_name();
    assign_by_path();
    const std::vector<const Source*> displaced = assign_by_stem();
    const Assignment named = assignment_;
    for (const Source* source : displaced) check_not_overriding(*source);
    assign_rest(signature_, rest(), assignment_);
    for (const Source* source : displaced) check_place(*source, named);
    return assignment_;
  }

private:
  void add_named(const std::string& name, const std::string& word) {
    Source& source = sources_.emplace_back(read_source(word, sources_.size(), options_));
    source.name = name;
    if (source.inputs.size() == 1) return;
    refuse_input(fmt::format("the argument {} takes one array, but the file has {}", excerpt(name),
                             source.inputs.size()),
                 word);
  }

  /// The arguments whose whole path is `name`, or if there are none, those whose path ends with it.
  [[nodiscard]] Slots answering(const std::string& name) const {
    const std::string path = dotted(name);
    if (const auto found = by_path_.find(path); found != by_path_.end()) return found->second;
    const auto found = by_ending_.find(path);
    return found == by_ending_.end() || Numbered(path).is_position() ? Slots() : found->second;
  }

  static Slots open_among(Slots slots, const Assignment& assignment) {
    std::erase_if(slots, [&](std::size_t slot) { return assignment[slot] != nullptr; });
    return slots;
  }

  [[nodiscard]] const std::string& name_of(std::size_t slot) const {
    return signature_.arguments[slot].name;
  }

  void assign(std::size_t slot, const Input& input) {
    if (assignment_[slot] != nullptr) refuse_twice(slot, input);
    assignment_[slot] = &input;
    placed_.insert(&input);
  }

  [[noreturn]] void refuse_twice(std::size_t slot, const Input& input,
                                 std::string_view way_out = {}) const {
    refuse_input(
        fmt::format("ambiguous: {} is given twice{}", describe_argument(signature_, slot), way_out),
        input.origin);
  }

  void assign_by_name() {
    for (const Source& source : sources_) {
      for (const Input& input : source.inputs) {
        const auto found = by_name_.find(source.name.empty() ? input.name : source.name);
        if (found == by_name_.end()) continue;
        if (found->second.size() > 1)
          refuse_input("ambiguous: several arguments are named " + excerpt(found->first),
                       input.origin);
        assign(found->second[0], input);
      }
    }
  }

  void assign_by_path() {
    const Assignment by_name = assignment_;
    for (const Source& source : sources_) {
      const bool is_explicit = !source.name.empty();
      for (const Input& input : source.inputs) {
        if (placed_.contains(&input) || (!is_explicit && input.is_anonymous())) continue;
        const std::string& name = is_explicit ? source.name : input.name;
        Slots slots = open_among(answering(name), by_name);
        if (slots.empty() && is_explicit) refuse_twice(answering(name)[0], input);
        // The `w` of `p.npz` is `p.w`, not `q.w`.
        for (const std::size_t slot : Slots(slots))
          if (!is_explicit && dotted(name_of(slot)) == source.stem + '.' + dotted(name))
            slots = {slot};
        if (slots.size() > 1) {
          refuse_input(fmt::format("ambiguous: {} could be {} or {}; give it its whole name",
                                   excerpt(name), excerpt(name_of(slots[0])),
                                   excerpt(name_of(slots[1]))),
                       input.origin);
        }
        if (!slots.empty()) assign(slots[0], input);
      }
    }
  }

  /// Assigns each file of one array to the argument that its stem names. Returns the files whose
  /// stem is ambiguous, as in `a/x.npy b/x.npy`.
  std::vector<const Source*> assign_by_stem() {
    std::vector<std::pair<const Source*, Slots>> claims;
    std::vector<int> claimants(assignment_.size());
    for (const Source& source : sources_) {
      if (source.inputs.size() != 1 || placed_.contains(source.inputs.data())) continue;
      if (source.stem.empty() || answering(source.stem).empty()) continue;
      Slots slots = open_among(answering(source.stem), assignment_);
      const auto is_inexact = [&](std::size_t slot) { return name_of(slot) != source.stem; };
      if (!std::ranges::all_of(slots, is_inexact)) std::erase_if(slots, is_inexact);
      if (slots.size() == 1) ++claimants[slots[0]];
      claims.emplace_back(&source, std::move(slots));
    }
    std::vector<const Source*> displaced;
    for (const auto& [source, slots] : claims) {
      if (slots.size() == 1 && claimants[slots[0]] == 1)
        assign(slots[0], source->inputs[0]);
      else if (source->inputs[0].is_anonymous())
        displaced.push_back(source);
    }
    return displaced;
  }

  /// Refuses a file named after an argument that is already assigned, unless the program has an
  /// unnamed argument, such as a tangent, that could take it.
  void check_not_overriding(const Source& source) const {
    const Slots slots = answering(source.stem);
    if (all_named_ && open_among(slots, assignment_).empty())
      refuse_twice(slots[0], source.inputs[0], "; write NAME=FILE if the file is for another");
  }

  /// Refuses a file with an ambiguous stem if the argument that it got by position contradicts the
  /// stem.
  void check_place(const Source& source, const Assignment& named) const {
    const Input& input = source.inputs[0];
    const Slots slots = answering(source.stem);
    const std::size_t place = std::ranges::find(assignment_, &input) - assignment_.begin();
    if (name_of(place).empty() && open_among(slots, named).empty()) return;
    for (const std::size_t slot : open_among(slots, named))
      if (sources_[assignment_[slot]->word].stem == source.stem) return;
    refuse_input(fmt::format("ambiguous: by its name the file is {}, but by its position {}; write "
                             "NAME=FILE, or give the files in the order of the arguments",
                             describe_argument(signature_, slots[0]),
                             describe_argument(signature_, place)),
                 input.origin);
  }

  /// The inputs that were not assigned by name, with each file's numbered arrays in numerical
  /// order.
  std::vector<const Input*> rest() {
    std::vector<const Input*> all;
    for (Source& source : sources_) {
      // Numbers after any prefix give an order only up to 9, since JAX sorts `layer10` before
      // `layer2`.
      const bool any_prefix = !all_named_ && source.sorted && source.inputs.size() > 1 &&
                              std::ranges::all_of(source.inputs, [&](const Input& input) {
                                const Numbered name(input.name);
                                return name.valid && name.number <= 9 && !placed_.contains(&input);
                              });
      // If some of a file's arrays matched by name, its other named arrays must not fill unnamed
      // arguments, such as tangents.
      const bool binds_by_name = std::ranges::any_of(
          source.inputs, [&](const Input& input) { return placed_.contains(&input); });
      std::vector<Input*> numbered, others;
      for (Input& input : source.inputs) {
        if (placed_.contains(&input)) continue;
        const bool has_number = input.is_anonymous() || any_prefix ||
                                (!all_named_ && Numbered(input.name).is_position());
        if (has_number || all_named_ || !binds_by_name)
          (has_number ? numbered : others).push_back(&input);
      }
      if ((numbered.size() == 1 && numbered[0]->is_anonymous()) || sort_by_number(numbered))
        for (Input* input : numbered) input->ordered = true;
      for (const auto* inputs : {&numbered, &others})
        for (const Input* input : *inputs) all.push_back(input);
    }
    return all;
  }

  const Signature& signature_;
  ReadOptions options_;
  bool all_named_ = true;
  std::map<std::string, Slots> by_name_, by_path_, by_ending_;
  std::vector<Source> sources_;
  Assignment assignment_;
  std::set<const Input*> placed_;
};

} // namespace

bool Input::is_anonymous() const {
  const Numbered parts(name);
  return name.empty() || (parts.valid && parts.prefix == "arr_");
}

void refuse_input(std::string message, const std::string& origin) {
  throw Error(ErrorKind::invalid_argument, std::move(message), {origin});
}

std::vector<Buffer> read_inputs(const Signature& signature, std::span<const std::string> words,
                                const ReadOptions& options) {
  Matcher matcher(signature, options);
  for (const std::string& word : words) matcher.add(word);
  std::vector<Buffer> arguments;
  for (const Input* input : matcher.finish())
    arguments.push_back(as_argument(signature, arguments.size(), *input));
  const Bindings checked(signature, arguments);
  return arguments;
}

} // namespace top
