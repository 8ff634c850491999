#include "core/structure.h"

#include "trace/call.h"

#include <cctype>

namespace top::detail {
namespace {

std::string_view last_identifier(std::string_view text) {
  const auto is_letter = [](unsigned char c) { return std::isalnum(c) || c == '_' || c >= 0x80; };
  while (!text.empty() && !is_letter(text.back())) text.remove_suffix(1);
  std::size_t start = text.size();
  while (start > 0 && is_letter(text[start - 1])) --start;
  return text.substr(start);
}

class Describer final : public TreeVisitor {
public:
  void enter(const TreeKey& key) override {
    const std::string_view dot = lengths_.empty() ? "" : ".";
    lengths_.emplace_back(path_.size(), route_.size());
    const std::string step = key.name ? std::string(*key.name) : std::to_string(key.position);
    path_.append(dot).append(key.spelling ? last_identifier(key.spelling) : step);
    route_.append(step).push_back('\0');
  }
  void leave() override {
    path_.resize(lengths_.back().first);
    route_.resize(lengths_.back().second);
    lengths_.pop_back();
  }
  void leaf(Array& array) override { parts.push_back({path_, route_, true, "", array}); }
  void number(DType dtype, const void* value) override {
    parts.push_back({path_, route_, false, to_string(Buffer::copy_of({dtype, {}}, value))});
  }
  void text(std::string_view text) override {
    parts.push_back({path_, route_, false, fmt::format("\"{}\"", text)});
  }
  void object(Equality equal, const void* object) override {
    parts.push_back({path_, route_, false, "a static value", {}, equal, object});
  }

  std::vector<Part> parts;

private:
  std::string path_, route_;
  std::vector<std::pair<std::size_t, std::size_t>> lengths_;
};

} // namespace

std::vector<Part> parts_of(TreeView tree) {
  Describer describer;
  walk(tree, describer);
  return std::move(describer.parts);
}

std::string describe(std::string_view what, const Part& part) {
  return part.path.empty() ? std::string(what) : fmt::format("{} at {}", what, part.path);
}

std::string describe_leaf(std::string_view what, TreeView tree, std::size_t leaf) {
  return describe(what, {.path = tree.paths()[leaf]});
}

void check_structure(std::string_view what, TreeView tree, std::string_view like_what,
                     TreeView like, Statics statics) {
  std::vector<Part> given = parts_of(tree), expected = parts_of(like);
  if (statics == Statics::ignored) {
    for (auto* parts : {&given, &expected}) {
      std::erase_if(*parts, [](const Part& part) { return !part.is_leaf; });
    }
  }
  const auto has = [](const std::vector<Part>& parts, std::size_t i) -> std::string {
    if (i >= parts.size()) return "nothing more";
    return describe(parts[i].is_leaf ? "an array" : parts[i].text, parts[i]);
  };
  for (std::size_t i = 0; i < std::max(given.size(), expected.size()); ++i) {
    const bool same_place = i < given.size() && i < expected.size() &&
                            given[i].route == expected[i].route &&
                            given[i].is_leaf == expected[i].is_leaf;
    if (same_place && given[i].same_static(expected[i])) continue;
    fail(ErrorKind::invalid_argument, "{} has {} where {} has {}{}", what, has(given, i), like_what,
         has(expected, i), same_place ? "; only a top::Array can vary at run time" : "");
  }
}

} // namespace top::detail
