// Measures how deeply text nests, in one pass that knows only strings, comments and words.
#include "dialect/program_checks.h"

#include <top/error.h>

#include <llvm/ADT/StringMap.h>

namespace top::ir {
namespace {

constexpr int maxDepth = 256;
/// How many other aliases one may expand to.
constexpr int64_t maxExpansion = 1 << 20;

bool isWordCharacter(char c) { return llvm::isAlnum(c) || c == '_' || c == '$' || c == '.'; }

class TextChecker {
public:
  TextChecker(llvm::StringRef text, llvm::StringRef fileName)
      : text_(text), rest_(text), fileName_(fileName) {}

  void run() {
    while (!rest_.empty()) {
      const char c = rest_.front();
      if (c == '"')
        skipString();
      else if (rest_.starts_with("//"))
        rest_ = rest_.drop_until([](char end) { return end == '\n' || end == '\r'; });
      else if (isWordCharacter(c) || llvm::StringRef("#!%@^").contains(c))
        readWord();
      else if (!rest_.consume_front("->"))
        readPunctuation();
    }
  }

private:
  /// Through aliases, short lines can stand for deep or vast attributes.
  struct Alias {
    int depth = 0;
    int64_t expansion = 1;
  };

  [[noreturn]] void reject(const std::string& message) const {
    const llvm::StringRef before = text_.drop_back(rest_.size());
    throw Error(ErrorKind::invalid_program, message,
                {.file = fileName_.str(),
                 .line = static_cast<uint32_t>(before.count('\n') + 1),
                 .column = static_cast<uint32_t>(before.size() - before.rfind('\n'))});
  }

  void reach(int depth) {
    if (depth > maxDepth) reject(fmt::format("the text nests more than {} levels deep", maxDepth));
    if (defining_ != nullptr) defining_->depth = std::max(defining_->depth, depth);
  }

  void skipString() {
    size_t i = 1;
    for (; i < rest_.size() && rest_[i] != '"'; ++i) i += rest_[i] == '\\' ? 1 : 0;
    rest_ = rest_.substr(i + 1);
  }

  void readPunctuation() {
    if (llvm::StringRef("([{<").contains(rest_.front())) reach(++depth_);
    if (llvm::StringRef(")]}>").contains(rest_.front()) && depth_ > 0) --depth_;
    rest_ = rest_.drop_front();
  }

  void readWord() {
    const bool isAlias = rest_.front() == '#' || rest_.front() == '!';
    const auto isPart = [&](char c) { return isWordCharacter(c) || (isAlias && c == '-'); };
    const llvm::StringRef word = rest_.take_front(1 + rest_.drop_front().take_while(isPart).size());
    // MLIR parses affine expressions by recursion that counting brackets does not bound.
    if (word == "affine_map" || word == "affine_set")
      reject(word.str() + " has no place in a program");
    if (depth_ == 0 && (word == "module" || word == "func.func")) defining_ = nullptr;
    if (const auto known = aliases_.find(word); known != aliases_.end())
      use(known->second);
    else if (isAlias && depth_ == 0 && !word.contains('.'))
      defining_ = &aliases_[word];
    rest_ = rest_.drop_front(word.size());
  }

  void use(Alias alias) {
    reach(depth_ + alias.depth);
    if (defining_ == nullptr) return;
    defining_->expansion += alias.expansion;
    if (defining_->expansion > maxExpansion)
      reject(fmt::format("an alias expands to more than {} others", maxExpansion));
  }

  llvm::StringRef text_, rest_, fileName_;
  int depth_ = 0;
  llvm::StringMap<Alias> aliases_;
  Alias* defining_ = nullptr;
};

} // namespace

void checkText(llvm::StringRef text, llvm::StringRef fileName) {
  TextChecker(text, fileName).run();
}

} // namespace top::ir
