// `toptool quantize`.
#include "commands.h"
#include "weight_roles.h"

#include <top/array_file.h>
#include <top/codegen/compile.h>
#include <top/error.h>
#include <top/format.h>
#include <top/ir/program.h>
#include <top/ir/quantized.h>
#include <top/module.h>
#include <top/runtime/command_line.h>

#include <llvm/ADT/StringSet.h>
#include <llvm/Support/GlobPattern.h>

#include <map>

namespace top::tool {
namespace {

/// The names of the arrays that any of the patterns matches. Each must match some.
llvm::StringSet<> namesMatching(std::span<const std::string> patterns,
                                std::span<const NamedArray> arrays) {
  llvm::StringSet<> names;
  for (const std::string& text : patterns) {
    llvm::Expected<llvm::GlobPattern> pattern = llvm::GlobPattern::create(text);
    if (!pattern)
      throw Error(ErrorKind::invalid_argument,
                  fmt::format("'{}': {}", text, llvm::toString(pattern.takeError())));
    const auto matches = [&](const NamedArray& array) { return pattern->match(array.name); };
    if (llvm::none_of(arrays, matches))
      throw Error(ErrorKind::invalid_argument, fmt::format("no array's name matches '{}'", text));
    for (const NamedArray& array : llvm::make_filter_range(arrays, matches))
      names.insert(array.name);
  }
  return names;
}

/// GGUF has no bools, unsigned integers or numbers of a few bits, so they get a type that has
/// their values.
DType storableType(const NamedArray& array) {
  const DType dtype = array.buffer.dtype();
  if (dtypes::info(dtype).gguf) return dtype;
  if (dtype == bool_) return i8;
  if (dtypes::is_narrow(dtype)) return is_integer(dtype) ? i8 : f32;
  if (const auto wider = dtypes::with_bits(dtypes::Kind::signed_, 2 * dtypes::bits(dtype));
      wider && is_unsigned(dtype))
    return *wider;
  throw Error(ErrorKind::unsupported,
              fmt::format("a .gguf file cannot hold '{}', which is {}", array.name, dtype));
}

/// Compiles each kind of conversion once, for matrices of any size.
class Converter {
public:
  Buffer operator()(const Buffer& array, DType dtype, bool transpose) {
    if (array.dtype() == dtype && !transpose) return array;
    const Spec from{array.dtype(), array.shape().size() == 2 ? Shape{"m", "n"} : array.shape()};
    const auto [entry, isNew] =
        entries_.try_emplace(fmt::format("{} {} {}", from, dtype, transpose));
    if (isNew) entry->second = compile(from, dtype, transpose);
    return entry->second({&array, 1}).front();
  }

private:
  Entry compile(const Spec& from, DType dtype, bool transpose) {
    const mlir::Location location = mlir::UnknownLoc::get(context_.get());
    const mlir::OwningOpRef<mlir::ModuleOp> module = mlir::ModuleOp::create(location);
    ir::Builder builder(location, context_.get());
    builder.setInsertionPointToEnd(module.get().getBody());
    const mlir::Type input = builder.arrayType(from.dtype, from.shape);
    auto function = mlir::func::FuncOp::create(builder, "main", builder.getFunctionType(input, {}));
    builder.setInsertionPointToEnd(function.addEntryBlock());
    ir::Val x = builder(function.getArgument(0));
    if (transpose) x = builder.transpose(x, {1, 0});
    x = is_quantized(dtype) ? ir::quantize(x, dtype) : builder.convert(x, dtype);
    mlir::func::ReturnOp::create(builder, mlir::Value(x));
    function.setType(builder.getFunctionType(input, x.getType()));
    return Module(codegen::compileCached(*module)).entry();
  }

  std::unique_ptr<mlir::MLIRContext> context_ = ir::makeContext();
  std::map<std::string, Entry> entries_;
};

} // namespace

int quantize(const QuantizeOptions& options) {
  if (!llvm::StringRef(options.output).ends_with_insensitive(".gguf"))
    throw Error(ErrorKind::invalid_argument, "the name must end in .gguf", {options.output});
  check_output({}, options.output);
  std::vector<NamedArray> arrays = read_arrays(options.file, options.read);
  const llvm::StringSet<> kept = namesMatching(options.keep, arrays);
  const llvm::StringSet<> transposed = namesMatching(options.transpose, arrays);
  for (const NamedArray& array : arrays) {
    storableType(array);
    if (transposed.contains(array.name) && is_quantized(array.buffer.dtype()))
      throw Error(ErrorKind::unsupported, fmt::format("cannot transpose '{}', which is already {}",
                                                      array.name, array.buffer.dtype()));
  }

  const DType asked = options.type == "q4_0" ? q4_0 : q8_0;
  const std::vector<WeightRole> roles = rolesOf(arrays);
  Converter convert;
  size_t before = 0, after = 0, quantized = 0;
  for (auto [number, array] : llvm::enumerate(arrays)) {
    const Spec spec = array.buffer.spec();
    const bool isMatrix = spec.rank() == 2;
    const bool transpose = isMatrix && transposed.contains(array.name);
    const WeightRole role = options.pure ? WeightRole::ordinary : roles[number];
    const DType blocks = role == WeightRole::logits ? q8_0 : asked;
    const bool fits = isMatrix && is_floating(spec.dtype) && !kept.contains(array.name) &&
                      role != WeightRole::delicate &&
                      spec.shape[transpose ? 0 : 1] % block_size(blocks) == 0;
    before += array.buffer.byte_size();
    array.buffer = convert(array.buffer, fits ? blocks : storableType(array), transpose);
    after += array.buffer.byte_size();
    quantized += fits ? 1 : 0;
    const bool same = array.buffer.spec() == spec && !transpose;
    fmt::print(stderr, "[{:>{}}/{}] {}: {}{}\n", number + 1,
               fmt::formatted_size("{}", arrays.size()), arrays.size(), array.name, spec,
               same ? " is kept" : fmt::format(" becomes {}", array.buffer.spec()));
  }
  write_arrays(options.output, arrays);
  constexpr double megabyte = 1e6;
  fmt::print(stderr, "Quantised {} of {} arrays: {:.1f} MB became {:.1f} MB in {}\n", quantized,
             arrays.size(), static_cast<double>(before) / megabyte,
             static_cast<double>(after) / megabyte, options.output);
  return 0;
}

} // namespace top::tool
