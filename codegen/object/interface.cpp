#include "object/interface.h"

#include "kernel/index.h"

#include <top/error.h>
#include <top/format.h>

#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringSet.h>

namespace top::codegen {

std::string identifierFor(std::string_view text) {
  std::string name;
  for (const char c : text) {
    if (llvm::isAlnum(c))
      name += c;
    else if (!name.empty() && name.back() != '_')
      name += '_';
  }
  if (name.ends_with('_')) name.pop_back();
  return !name.empty() && llvm::isDigit(name[0]) ? "x" + name : name;
}

namespace object {
namespace {

/// The keywords of C and C++, and the lower-case macros of compilers and of the C library.
constexpr llvm::StringLiteral reservedWords =
    "alignas alignof and and_eq asm auto bitand bitor bool break case catch char class co_await "
    "co_return co_yield compl complex concept const const_cast consteval constexpr constinit "
    "continue "
    "decltype default delete do double dynamic_cast else enum errno explicit export extern false "
    "float "
    "for friend goto i386 if imaginary inline int linux long math_errhandling mutable namespace "
    "new noexcept noreturn not not_eq nullptr "
    "operator or or_eq private protected public register reinterpret_cast requires restrict return "
    "short signed sizeof static static_assert static_cast stderr stdin stdout struct switch "
    "template "
    "this thread_local throw true try typedef typeid typename typeof typeof_unqual union unix "
    "unsigned using virtual void "
    "volatile while xor xor_eq";

/// Hands out identifiers that differ from each other in more than case, since macros are made of
/// them.
class Names {
public:
  Names() {
    for (const llvm::StringRef word : llvm::split(reservedWords, ' ')) taken_.insert(word);
  }

  std::string claim(const std::string& wanted) {
    std::string name = wanted;
    // The types of <stdint.h> end in `_t`.
    const bool isType = name.ends_with("_t") && (llvm::StringRef(name).contains("int") ||
                                                 llvm::StringRef(name).contains("char"));
    if (isType) name += "_1";
    for (int number = 2; !taken_.insert(llvm::StringRef(name).lower()).second; ++number)
      name = fmt::format("{}_{}", wanted, number);
    return name;
  }

private:
  llvm::StringSet<> taken_;
};

void nameParameters(Function& function, Names& globals) {
  Names locals;
  locals.claim("workspace");
  const auto add = [&](std::span<const Parameter> parameters, const char* kind) {
    for (const auto& [index, parameter] : llvm::enumerate(parameters)) {
      // In lower case, a name cannot be one of the usual macros.
      const std::string own = llvm::StringRef(identifierFor(parameter.name)).lower();
      const std::string name = locals.claim(own.empty() ? fmt::format("{}{}", kind, index) : own);
      function.parameters.push_back(name);
      function.parameterMacros.push_back(
          llvm::StringRef(globals.claim(function.symbol + "_" + name)).upper());
    }
  };
  add(function.info->signature.arguments, "argument");
  add(function.info->signature.results, "result");
}

void layOutWorkspace(Function& function, int64_t alignment, int64_t loopBytes) {
  const EntryInfo& info = *function.info;
  Dim end;
  const auto take = [&](Dim bytes) {
    return std::exchange(end, end + roundUp(bytes, alignment)).value();
  };
  const auto bytesOf = [&](int64_t argument) {
    return byte_count(info.signature.arguments[argument].spec);
  };
  for (const Donation& own : info.donations)
    if (own.result >= 0 && llvm::any_of(info.donations, [&](const Donation& other) {
          return &other != &own && other.result >= 0 &&
                 bytesOf(other.argument) == bytesOf(own.argument);
        }))
      function.stopovers[own.argument] = take(bytesOf(own.argument));
  const Dim stopoverBytes = std::exchange(end, 0);
  take(info.arena_bytes);
  function.scratch = take(info.scratch_bytes);
  end = std::max(end.value(), stopoverBytes.value());
  for (const auto [argument, result] : info.donations)
    if (result < 0) function.copies[argument] = take(bytesOf(argument));
  function.loops = take(loopBytes);
  // C has no array of no bytes.
  function.workspaceBytes = end == 0 ? 1 : (end + alignment).value();
}

void requireAddressable(const Function& function, const ModuleImage& image,
                        const cpu::Target& target) {
  const Signature& signature = function.info->signature;
  Dim bytes = Dim(function.workspaceBytes) +
              (image.constants ? static_cast<int64_t>(image.constants.byte_size()) : 0);
  for (const Parameter& each :
       llvm::concat<const Parameter>(signature.arguments, signature.results))
    bytes += byte_count(each.spec);
  if (bytes > llvm::maxIntN(target.pointerBits))
    throw Error(ErrorKind::out_of_memory,
                fmt::format("{} needs {} bytes, which is too many for a CPU of {} bits",
                            function.info->name, bytes, target.pointerBits));
}

} // namespace

Interface describe(const ModuleImage& image, const cpu::Target& target,
                   const ObjectOptions& options) {
  if (options.name.empty() || identifierFor(options.name) != options.name)
    throw Error(ErrorKind::invalid_argument,
                fmt::format("an object's name must be a letter, and then letters, digits and "
                            "single underscores between them; '{}' is not",
                            options.name));
  if (options.loopBytes < 0)
    throw Error(ErrorKind::invalid_argument,
                fmt::format("the room for loops cannot be {} bytes", options.loopBytes));
  Interface interface{options};
  Names globals;
  for (const EntryInfo& info : image.entries) {
    const std::string symbol = globals.claim(identifierFor(options.name + "_" + info.name));
    globals.claim(symbol + "_status_text");
    interface.functions.push_back({&info, symbol, llvm::StringRef(symbol).upper()});
  }
  for (Function& function : interface.functions) {
    nameParameters(function, globals);
    layOutWorkspace(function, target.alignment(), options.loopBytes);
    requireAddressable(function, image, target);
  }
  return interface;
}

} // namespace object
} // namespace top::codegen
