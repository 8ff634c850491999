#include "shardings.h"

#include "executable.h"

#include <top/transforms/partition.h>
#include <top/transforms/transforms.h>

#include <llvm/Support/LEB128.h>

namespace top::pjrt {
namespace {

/// An `OpSharding`. That of an array which is whole on all devices has only default fields.
std::string encode(const ir::Spread& spread) {
  constexpr int type = 1, tile_counts = 3, devices = 4, replicate_on_last_axis = 6, last_axes = 8;
  constexpr int replicated = 0, tiled = 3, unreduced = 6;
  ir::Sharding cuts = spread.sharding;
  if (spread.unreduced) cuts.push_back(spread.unreduced);
  std::string bytes;
  llvm::raw_string_ostream out(bytes);
  const auto put = [&](int field, std::int64_t number) {
    llvm::encodeULEB128(std::uint64_t{8} * field, out);
    llvm::encodeULEB128(number, out);
  };
  if (ir::replicasOf(cuts) == 0) return bytes;
  const std::vector<ir::Axes> copies = ir::groupsAlong(cuts, {});
  if (ir::replicasOf(spread.sharding) == 0 && copies.size() == 1) {
    put(type, unreduced);
    return bytes;
  }
  put(type, tiled);
  for (const ir::Cut cut : cuts) put(tile_counts, cut.count());
  if (spread.unreduced) put(last_axes, unreduced);
  if (copies.size() > 1) {
    put(tile_counts, std::ssize(copies));
    spread.unreduced ? put(last_axes, replicated) : put(replicate_on_last_axis, 1);
  }
  for (const std::size_t tile : llvm::seq(copies[0].size()))
    for (const ir::Axes& copy : copies) put(devices, copy[tile]);
  return bytes;
}

std::vector<std::string> encode(llvm::ArrayRef<ir::Spread> arrays,
                                llvm::ArrayRef<std::int64_t> tokens) {
  std::vector<std::string> all;
  for (const ir::Spread& spread : arrays) all.push_back(encode(spread));
  for (const std::int64_t position : tokens) all.emplace(all.begin() + position);
  return all;
}

/// The arguments of both functions of the extension, whose header is not among those of the build.
struct Query {
  std::size_t struct_size;
  PJRT_Extension_Base* extension_start;
  PJRT_Executable* executable;
  std::size_t count;
  const char* const* shardings;
  const std::size_t* sizes;
};

struct Extension {
  PJRT_Extension_Base base;
  PJRT_Error* (*of_arguments)(Query*);
  PJRT_Error* (*of_results)(Query*);
};

void answer(Query& query, const Strings& shardings) {
  query.count = shardings.sizes.size();
  // Null says that the program has none.
  query.shardings = shardings.starts.empty() ? nullptr : shardings.starts.data();
  query.sizes = shardings.sizes.empty() ? nullptr : shardings.sizes.data();
}

} // namespace

Shardings take_parts(mlir::ModuleOp module, const ir::CallingConvention& convention) {
  if (convention.arguments.empty() && convention.results.empty()) return {};
  transforms::Boundary boundary{.onlyEven = true};
  for (const ir::Spread& spread : convention.arguments)
    boundary.arguments.push_back(spread.sharding);
  for (const ir::Spread& spread : convention.results)
    boundary.results.push_back(spread.isOpen && !spread.unreduced ? std::nullopt
                                                                  : std::optional(spread.sharding));
  transforms::inlineCalls(module);
  std::vector<ir::Spread> results = convention.results;
  for (auto [spread, chosen] : llvm::zip_equal(
           results, transforms::takeParts(ir::findFunction(module, "main"), boundary).results))
    spread.sharding = chosen;
  return {encode(convention.arguments, convention.tokenArguments),
          encode(results, convention.tokenResults)};
}

PJRT_Extension_Base* shardings_extension() {
  static Extension extension = [] {
    Extension made{
        .base = {.struct_size = sizeof(Extension), .type = PJRT_Extension_Type_Shardings}};
    define(made.of_arguments,
           [](Query& query) { answer(query, query.executable->argument_shardings); });
    define(made.of_results,
           [](Query& query) { answer(query, query.executable->result_shardings); });
    return made;
  }();
  return &extension.base;
}

} // namespace top::pjrt
