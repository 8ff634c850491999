// Matches `--input` words to a signature: first all names, then the rest by order.
#include "src/files/formats.h"
#include "src/scanner.h"

#include <top/runtime/command_line.h>

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <map>

namespace top {
namespace {

/// The arrays that one word gives.
struct Source {
  std::string origin; ///< The file's name, or empty for a literal.
  std::vector<NamedArray> arrays;
  bool ordered = true; ///< Whether the file keeps the order in which its arrays were saved.
};

[[noreturn]] void refuse(std::string message, const std::string& origin = {}) {
  throw Error(ErrorKind::invalid_argument, std::move(message), {origin});
}

/// Joins the first few.
std::string list(const std::vector<std::string>& items) {
  constexpr std::size_t shown = 8;
  std::string text;
  for (std::size_t i = 0; i < std::min(items.size(), shown); ++i)
    text += (i == 0 ? "" : ", ") + items[i];
  return items.size() > shown ? fmt::format("{} and {} more", text, items.size() - shown) : text;
}

std::string list_names(std::span<const NamedArray> arrays) {
  std::vector<std::string> names;
  for (const NamedArray& array : arrays) names.push_back(excerpt(array.name));
  return list(names);
}

/// The number in a name such as `arr_12`, if it has that prefix.
std::optional<std::size_t> number_after(std::string_view prefix, std::string_view name) {
  if (!name.starts_with(prefix)) return std::nullopt;
  std::size_t number = 0;
  const char* end = name.data() + name.size();
  const auto [stop, status] = std::from_chars(name.data() + prefix.size(), end, number);
  return status == std::errc() && stop == end ? std::optional(number) : std::nullopt;
}

bool is_anonymous(const NamedArray& array) {
  return array.name.empty() || number_after("arr_", array.name);
}

/// Puts the arrays in the order of their numbers, if all are named by one prefix and a count from 0
/// or 1.
bool sort_by_number(std::vector<NamedArray>& arrays) {
  const std::string& first = arrays.front().name;
  const std::string prefix = first.substr(0, first.find_last_not_of("0123456789") + 1);
  std::map<std::size_t, NamedArray> numbered;
  for (const NamedArray& array : arrays) {
    const std::optional<std::size_t> number = number_after(prefix, array.name);
    if (!number || !numbered.emplace(*number, array).second) return false;
  }
  const std::size_t low = numbered.begin()->first;
  if (low > 1 || numbered.rbegin()->first - low != arrays.size() - 1) return false;
  for (auto& [number, array] : numbered) arrays[number - low] = std::move(array);
  return true;
}

bool could_fit(const Spec& wanted, const Spec& given) {
  return wanted.dtype == given.dtype &&
         std::ranges::equal(wanted.shape, given.shape,
                            [](Dim a, Dim b) { return !a.is_static() || a == b; });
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

Source read_source(const std::string& word) {
  if (looks_like_literal(word) && !is_path(word)) return {"", {{"", parse_literal(word)}}};
  const FileContents file = read_file(word);
  Source source{file.name, decode_arrays(file)};
  source.ordered = format_of_contents(file.bytes) != ArrayFormat::safetensors;
  return source;
}

class Matcher {
public:
  explicit Matcher(const Signature& signature)
      : signature_(signature), arguments_(signature.arguments.size()) {
    for (std::size_t i = 0; i < arguments_.size(); ++i)
      if (const std::string& name = signature.arguments[i].name; !name.empty())
        by_name_.emplace(name, i);
  }

  void add(const std::string& word) {
    const std::size_t equals = word.find('=');
    if (equals != std::string::npos && !is_path(word) && !looks_like_literal(word)) {
      const std::string name = word.substr(0, equals);
      if (by_name_.contains(name)) {
        add_named(name, read_source(word.substr(equals + 1)));
        return;
      }
      if (name.find('/') == std::string::npos) {
        refuse(fmt::format("{} is not a file, and {} is neither an argument's name nor a type such "
                           "as 2x3xf32",
                           excerpt(word), excerpt(name)));
      }
    }
    Source source = read_source(word);
    std::erase_if(source.arrays, [&](const NamedArray& array) {
      return assign_by_name(array.name, array.buffer, source.origin);
    });
    waiting_.push_back(std::move(source));
  }

  std::vector<Buffer> finish() {
    assign_by_path();
    for (std::size_t i = 0; i < arguments_.size(); ++i)
      if (!arguments_[i]) open_.push_back(i);
    if (by_name_.size() == arguments_.size() && !arguments_.empty())
      for (Source& source : waiting_) set_aside_unknown_names(source);
    check_count();
    std::span<const std::size_t> open = open_;
    for (Source& source : waiting_) {
      assign_by_order(source, open.first(source.arrays.size()));
      open = open.subspan(source.arrays.size());
    }
    return std::move(arguments_);
  }

private:
  void add_named(const std::string& name, const Source& source) {
    if (source.arrays.size() != 1) {
      refuse(fmt::format("the argument {} takes one array, but the file has {}", excerpt(name),
                         source.arrays.size()),
             source.origin);
    }
    assign_by_name(name, source.arrays[0].buffer, source.origin);
  }

  bool assign_by_name(const std::string& name, const Buffer& array, const std::string& origin) {
    const auto found = by_name_.find(name);
    if (found == by_name_.end()) return false;
    if (by_name_.count(name) > 1)
      refuse("ambiguous: several arguments are named " + excerpt(name), origin);
    if (arguments_[found->second])
      refuse("ambiguous: " + describe_argument(signature_, found->second) + " is given twice",
             origin);
    arguments_[found->second] = array;
    return true;
  }

  // A checkpoint names its arrays from the root of its own tree, which the program knows under the
  // name of a parameter: `dense/w` is `params.dense.w`.
  void assign_by_path() {
    std::multimap<std::string, std::string> open; // From a path to the name of its argument.
    for (const auto& [name, slot] : by_name_) {
      if (arguments_[slot]) continue;
      const std::string path = dotted(name);
      open.emplace(path, name);
      if (const std::size_t dot = path.find('.'); dot != std::string::npos)
        open.emplace(path.substr(dot + 1), name);
    }
    for (Source& source : waiting_) {
      std::erase_if(source.arrays, [&](const NamedArray& array) {
        const auto [first, last] = open.equal_range(dotted(array.name));
        if (first == last || is_anonymous(array)) return false;
        if (const auto second = std::next(first); second != last) {
          refuse(fmt::format("ambiguous: {} could be {} or {}; give it its whole name",
                             excerpt(array.name), excerpt(first->second), excerpt(second->second)),
                 source.origin);
        }
        return assign_by_name(first->second, array.buffer, source.origin);
      });
    }
  }

  // A checkpoint may hold more than a program needs. A misspelt name still shows, as an argument
  // without an array.
  void set_aside_unknown_names(Source& source) {
    std::erase_if(source.arrays, [&](const NamedArray& array) {
      if (!is_anonymous(array)) unused_.push_back(array);
      return !is_anonymous(array);
    });
  }

  void check_count() const {
    std::size_t given = 0;
    for (const Source& source : waiting_) given += source.arrays.size();
    if (given == open_.size()) return;
    const std::size_t count = arguments_.size();
    std::string message = fmt::format("expected {} argument{}, given {}", count,
                                      count == 1 ? "" : "s", count - open_.size() + given);
    std::vector<std::string> missing;
    for (std::size_t i = given; i < open_.size(); ++i) missing.push_back(describe(open_[i]));
    if (!missing.empty()) message += "; no --input for " + list(missing);
    if (!unused_.empty()) message += "; no argument is named " + list_names(unused_);
    refuse(message);
  }

  void assign_by_order(Source& source, std::span<const std::size_t> slots) {
    std::vector<NamedArray>& arrays = source.arrays;
    // NumPy stores keyword arrays before positional ones, whatever the order of the call.
    const bool stored_in_order = source.ordered && std::ranges::none_of(arrays, is_anonymous);
    if (arrays.size() > 1 && !stored_in_order && !sort_by_number(arrays)) {
      assign_by_type(source, slots);
      return;
    }
    for (std::size_t i = 0; i < slots.size(); ++i) arguments_[slots[i]] = arrays[i].buffer;
  }

  /// Succeeds only if dtypes and shapes allow exactly one assignment, in which case some argument
  /// always has exactly one array left that fits it.
  void assign_by_type(Source& source, std::span<const std::size_t> slots) {
    std::vector<std::size_t> open(slots.begin(), slots.end());
    const auto fitting = [&](std::size_t slot) {
      return [&wanted = signature_.arguments[slot].spec](const NamedArray& array) {
        return could_fit(wanted, array.buffer.spec());
      };
    };
    const auto assign_if_forced = [&](std::size_t slot) {
      const auto count = std::ranges::count_if(source.arrays, fitting(slot));
      if (count == 0) refuse_unfit(slot, source);
      if (count > 1) return false;
      const auto found = std::ranges::find_if(source.arrays, fitting(slot));
      arguments_[slot] = found->buffer;
      source.arrays.erase(found);
      return true;
    };
    while (!open.empty()) {
      if (std::erase_if(open, assign_if_forced) != 0) continue;
      std::erase_if(source.arrays, std::not_fn(fitting(open[0])));
      refuse(fmt::format("ambiguous: the file gives its arrays no order, and {} all fit {}; name "
                         "them after the arguments, or arr_0, arr_1 and so on",
                         list_names(source.arrays), describe(open[0])),
             source.origin);
    }
  }

  [[noreturn]] void refuse_unfit(std::size_t slot, const Source& source) const {
    std::vector<std::string> given;
    given.reserve(source.arrays.size());
    for (const NamedArray& array : source.arrays)
      given.push_back(excerpt(array.name) + ' ' + to_string(array.buffer.spec()));
    refuse(fmt::format("{}: expected {}, given {}", describe_argument(signature_, slot),
                       to_string(signature_.arguments[slot].spec), list(given)),
           source.origin);
  }

  [[nodiscard]] std::string describe(std::size_t slot) const {
    return describe_argument(signature_, slot) + " of type " +
           to_string(signature_.arguments[slot].spec);
  }

  const Signature& signature_;
  std::multimap<std::string, std::size_t> by_name_;
  std::vector<Buffer> arguments_;
  std::vector<Source> waiting_;   ///< What names did not place.
  std::vector<std::size_t> open_; ///< The arguments that names did not fill.
  std::vector<NamedArray> unused_;
};

} // namespace

std::vector<Buffer> read_inputs(const Signature& signature, std::span<const std::string> words) {
  Matcher matcher(signature);
  for (const std::string& word : words) matcher.add(word);
  std::vector<Buffer> arguments = matcher.finish();
  const Bindings checked(signature, arguments);
  return arguments;
}

} // namespace top
