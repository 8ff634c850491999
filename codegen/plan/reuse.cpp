#include "plan/reuse.h"

#include "plan/accesses.h"

namespace top::codegen {
namespace {

bool sameStorage(mlir::Value a, mlir::Value b) {
  return storageShape(a) == storageShape(b) &&
         itemsize(storageDtype(a)) == itemsize(storageDtype(b));
}

/// Whether each iteration reads only the element of `source` that it then writes in `output`.
bool canOverwrite(const Nest& nest, llvm::ArrayRef<const Node*> nodes, const Output& output,
                  mlir::Value source) {
  return nest.isPlain() && output.definesArray &&
         llvm::all_of(nodes,
                      [&](const Node* node) {
                        return node->array != source || node->index == output.index;
                      }) &&
         llvm::none_of(nest.outputs, [&](const Output& other) { return other.array == source; });
}

} // namespace

void findReuse(Step& step, const NodePool& pool) {
  Kernel& kernel = step.kernel;
  std::vector<std::vector<const Node*>> nodes;
  llvm::MapVector<mlir::Value, size_t> lastUse;
  for (auto [number, nest] : llvm::enumerate(kernel.nests)) {
    for (const Node* node : nodes.emplace_back(nest.nodes(pool)))
      if (node->isLoad()) lastUse[node->array] = number;
    for (const Output& output : nest.outputs)
      if (output.kind != Output::Kind::temporary) lastUse[output.array] = number;
  }
  const Accesses accesses = accessesOf(kernel, pool);

  llvm::DenseSet<mlir::Value> written, taken;
  for (auto [number, nest] : llvm::enumerate(kernel.nests))
    for (const Output& output : nest.outputs) {
      if (output.kind == Output::Kind::temporary || !written.insert(output.array).second) continue;
      const Kernel::Local* local = kernel.localFor(output.array);
      // The most recently used memory is the likeliest to be in the cache.
      for (const auto& [source, last] : llvm::reverse(lastUse)) {
        if (last > number || source == output.array || taken.contains(source) ||
            !sameStorage(source, output.array) ||
            (last == number && !canOverwrite(nest, nodes[number], output, source)))
          continue;
        const Kernel::Local* other = kernel.localFor(source);
        if (local != nullptr && other != nullptr && other->axes == local->axes) {
          kernel.locals[local - kernel.locals.data()].over = source;
          taken.insert(source);
          break;
        }
        // Other tiles must have no use for the part of the source that this tile writes.
        if (local == nullptr && last == number && step.captures.contains(source) &&
            accesses.lookup(source).leadingAxes().size() >= kernel.tiledLoops)
          step.overwritable.emplace_back(output.array, source);
      }
    }
}

} // namespace top::codegen
