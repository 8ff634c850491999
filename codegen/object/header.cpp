#include "object/header.h"

#include <top/error.h>
#include <top/format.h>
#include <top/runtime/reports.h>

#include <llvm/ADT/StringExtras.h>

namespace top::codegen {
namespace {

constexpr std::string_view firstWords = "/* Written by Top.";

} // namespace

void Object::save(const std::filesystem::path& path) const {
  const auto headerPath = std::filesystem::path(path).replace_extension(".h");
  if (path == "-" || path == headerPath)
    throw Error(ErrorKind::invalid_argument,
                fmt::format("an object and its header are two files, so '{}' will not do; use a "
                            "name such as model.o",
                            path.string()));
  if (std::error_code unreadable; std::filesystem::exists(headerPath, unreadable)) {
    const std::string old = decode_text(read_file(headerPath));
    if (!old.empty() && !old.starts_with(firstWords))
      throw Error(ErrorKind::file_error,
                  "Top did not write this header, and will not replace it; remove it, or give the "
                  "object another name",
                  {headerPath.string()});
  }
  write_file(path, code);
  write_file(headerPath, header);
}

namespace object {
namespace {

/// What the C library's `memcpy` or one of the compiler's helpers is taken to need.
constexpr uint64_t libraryStackBytes = 128;

/// A string literal that may also stand in a comment: it has no `/*`, `*/` or trigraph.
std::string literal(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) {
    const bool pairs = llvm::is_contained({"*/", "/*", "??"}, std::string{quoted.back(), c});
    if (c == '"' || c == '\\')
      quoted += {'\\', c};
    else if (llvm::isPrint(c) && !pairs)
      quoted += c;
    else
      quoted += fmt::format("\\{:03o}", static_cast<unsigned char>(c));
  }
  return quoted + '"';
}

/// A complex number is two of these, and a quantised block is so many bytes.
std::string elementType(DType dtype) {
  if (dtype == bool_) return "bool";
  if (is_quantized(dtype)) return "uint8_t";
  if (real_dtype(dtype) == f32) return "float";
  if (real_dtype(dtype) == f64) return "double";
  const bool isSigned = is_signed(dtype) && !dtypes::is_narrow(dtype);
  return fmt::format("{}int{}_t", isSigned ? "" : "u", 8 * itemsize(dtype));
}

std::string describeArray(const Parameter& array, const std::string& name, const std::string& macro,
                          std::string_view role) {
  const DType dtype = array.spec.dtype;
  const auto unit = static_cast<int64_t>(is_quantized(dtype) ? 1 : itemsize(real_dtype(dtype)));
  return fmt::format(
      "/* {} {}{}: {} */\n#define {macro}_LENGTH {}\n#define {macro}_ALIGNMENT {}\n", role, name,
      array.name.empty() || array.name == name ? "" : " " + literal(array.name), array.spec,
      byte_count(array.spec) / unit, alignment_of(dtype), fmt::arg("macro", macro));
}

std::string statusText(const Function& function, bool hasLoopMemory) {
  // C99 promises no longer literal than 4,095 characters.
  constexpr size_t longest = 2000;
  llvm::MapVector<std::string, std::vector<int64_t>, std::map<std::string, unsigned>> cases;
  cases["success"] = {succeeded};
  cases["an argument that is not donated was also passed as a result"] = {arraysOverlap};
  if (hasLoopMemory)
    cases["a loop's gradient has used up its room; compile with a larger --loop-bytes"] = {
        loopMemoryFull};
  for (const auto& [number, call] : llvm::enumerate(function.info->host_calls))
    cases[reports::without_values(call.name, call.config)].push_back(firstCheck +
                                                                     static_cast<int64_t>(number));
  for (const auto& [number, assumption] : llvm::enumerate(function.info->assumptions))
    cases["a size that comes from data does not suit " + assumption.op].push_back(
        -1 - static_cast<int64_t>(number));
  std::string text =
      fmt::format("static inline const char* {}_status_text(int status) {{\n  switch (status) {{\n",
                  function.symbol);
  for (const auto& [message, statuses] : cases)
    text += fmt::format("  case {}: return {};\n", fmt::join(statuses, ": case "),
                        literal(message.substr(0, longest)));
  return text + "  default: return \"not a status of this function\";\n  }\n}\n";
}

std::string declaration(const Function& function, const ObjectOptions& options,
                        const Frames& frames) {
  const Signature& signature = function.info->signature;
  std::string text = fmt::format("/* The entry point {} */\n\n", literal(function.info->name));
  std::vector<std::string> parameters;
  for (const Parameter& array :
       llvm::concat<const Parameter>(signature.arguments, signature.results)) {
    const size_t number = parameters.size();
    const bool isArgument = number < signature.arguments.size();
    const bool isDonated =
        std::ranges::count(function.info->donations, static_cast<int64_t>(number),
                           &Donation::argument) > 0;
    const char* role = isDonated ? "Donated argument" : "Argument";
    text += describeArray(array, function.parameters[number], function.parameterMacros[number],
                          isArgument ? role : "Result");
    parameters.push_back(fmt::format("{}{}* {}", isArgument ? "const " : "",
                                     elementType(array.spec.dtype), function.parameters[number]));
  }
  parameters.emplace_back("void* workspace");
  text += fmt::format("\n#define {0}_WORKSPACE_BYTES {1}\n#define {0}_STACK_BYTES {2}\n\n",
                      function.macro, function.workspaceBytes,
                      llvm::alignTo(stackBytes(frames, function.symbol, libraryStackBytes), 16));
  text += fmt::format("int {}({}{});\n\n", function.symbol, parameters.size() > 4 ? "\n    " : "",
                      fmt::join(parameters, parameters.size() > 4 ? ",\n    " : ", "));
  return text + statusText(function, options.loopBytes > 0) + "\n";
}

} // namespace

std::string headerFor(const Interface& interface, const cpu::Target& target, const Frames& frames) {
  std::string functions;
  for (const Function& function : interface.functions)
    functions += declaration(function, interface.options, frames);
  return fmt::format(R"({first} Compiling again replaces this file.
 *
 * The code is for {triple}, and needs: {features}.
 *
 * Each function takes its arguments, then its results, then a workspace. An array is dense, with
 * its last axis running fastest, and has _LENGTH elements of its C type. A result may not overlap
 * another array, but may be the very same as a donated argument.
 *
 * The workspace has _WORKSPACE_BYTES, at any address and with any contents. Calls that run at the
 * same time each need their own. A call takes at most _STACK_BYTES of the stack, counting {library}
 * for memcpy and its like, and none for interrupts.
 *
 * A function returns 0, or else a status that its _status_text explains. The results then hold
 * nothing of use.
 */
#ifndef TOP_OBJECT_{name}_H
#define TOP_OBJECT_{name}_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {{
#endif

{functions}#ifdef __cplusplus
}}
#endif

#endif
)",
                     fmt::arg("first", firstWords),
                     fmt::arg("triple", target.isSmall ? target.cpu : target.triple),
                     fmt::arg("features", target.features.empty()
                                              ? "nothing more"
                                              : fmt::to_string(fmt::join(target.features, " "))),
                     fmt::arg("library", libraryStackBytes),
                     fmt::arg("name", interface.options.name), fmt::arg("functions", functions));
}

} // namespace object
} // namespace top::codegen
