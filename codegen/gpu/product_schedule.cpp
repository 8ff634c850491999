#include "gpu/product_schedule.h"

#include <top/format.h>

namespace top::codegen::gpu {
namespace {

/// One thread sums no more terms, since the error grows with them, and so does its running time.
constexpr int64_t longestK = 1 << 15;
/// K is not split into parts that are shorter than this.
constexpr int64_t shortestK = 64;

struct Sizes {
  Dim batch, rows, columns, k;
};

/// The dtype that both operands were widened from, if the device multiplies that itself.
DType operandDtype(const Contraction& dot, DType sums) {
  const DType narrow = narrowed(dot.lhs)->dtype;
  const bool isNative = sums == f32 ? is_half(narrow) : sums == i32 && narrow == i8;
  return isNative && narrow == narrowed(dot.rhs)->dtype ? narrow : sums;
}

/// Keeps those whose `size` is nearest to a tuned one, if there is such a setting.
void keepNearest(std::vector<std::unique_ptr<Microkernel>>& candidates, int64_t Microkernel::* size,
                 int64_t tuned) {
  if (tuned == 0) return;
  const auto distance = [&](const std::unique_ptr<Microkernel>& micro) {
    return std::abs((*micro).*size - tuned);
  };
  const int64_t least = distance(*std::ranges::min_element(candidates, {}, distance));
  std::erase_if(candidates,
                [&](const std::unique_ptr<Microkernel>& micro) { return distance(micro) > least; });
}

/// The time of the whole product, in the instructions of one thread.
double timeOf(const Sizes& sizes, const Microkernel& micro, int64_t splits, int64_t threads,
              const Machine& machine) {
  // The costs of moving an element to shared memory, and of storing and adding a partial sum.
  constexpr double staging = 6, partial = 40;
  const double tiles = estimate(sizes.batch) *
                       std::ceil(estimate(sizes.rows) / estimate(micro.rows)) *
                       std::ceil(estimate(sizes.columns) / estimate(micro.columns));
  const double waves =
      std::max(tiles * estimate(splits) / estimate(machine.residentWorkgroups), 1.0);
  const double steps = std::ceil(estimate(sizes.k) / estimate(splits * micro.step()));
  const double work =
      estimate(machine.barrierCost) +
      estimate(micro.step()) *
          (micro.cost + staging * estimate(micro.rows + micro.columns) / estimate(threads));
  // Other workgroups run while one waits for its loads, if there are any.
  const double time =
      (steps + 1) * std::max(waves * work, work + estimate(machine.productLoadCost));
  if (splits == 1) return time;
  return time + (estimate(machine.productLaunchCost) +
                 partial * waves * estimate(micro.vectors * micro.vectorLength));
}

} // namespace

const Node* narrowed(const Node* node) {
  const bool widens = node->kind == Node::Kind::convert &&
                      itemsize(node->operands[0]->dtype) < itemsize(node->dtype);
  return widens ? node->operands[0] : node;
}

// Large tiles load least, but there must be enough to fill the device. If there are not, several
// workgroups share the K of each.
ProductSchedule scheduleProduct(const Launcher& launcher, const Nest& nest) {
  const Machine& machine = launcher.machine;
  const Contraction& dot = *nest.contraction();
  const DType dtype = nest.outputs.front().value->dtype;
  const Sizes sizes{iterations(nest, dot.batch), iterations(nest, dot.rows),
                    iterations(nest, dot.columns), iterations(nest, dot.contracted)};
  const bool isVulkan = launcher.target.backend == Backend::vulkan;
  const double multiplications =
      estimate(sizes.batch) * estimate(sizes.rows) * estimate(sizes.columns) * estimate(sizes.k);
  ProductSchedule result{.threads = launcher.threadsFor(),
                         .operands = operandDtype(dot, dtype),
                         .offersToLibrary = !isVulkan && is_floating(dtype) &&
                                            multiplications >= estimate(machine.libraryProducts)};

  std::vector<std::unique_ptr<Microkernel>> candidates =
      microkernelsFor(launcher.target, result.threads, dtype, result.operands);
  keepNearest(candidates, &Microkernel::rows, machine.workgroupRows);
  keepNearest(candidates, &Microkernel::columns, machine.workgroupColumns);
  double bestTime = HUGE_VAL;
  size_t best = 0;
  int64_t bestSplits = 1;
  for (auto [number, micro] : llvm::enumerate(candidates))
    for (int64_t splits = 1; splits == 1 || estimate(splits * shortestK) <= estimate(sizes.k);
         splits *= 2) {
      const double time = timeOf(sizes, *micro, splits, result.threads, machine);
      if (time < bestTime) std::tie(bestTime, best, bestSplits) = std::tuple(time, number, splits);
    }
  result.micro = std::move(candidates[best]);
  result.tiles = sizes.batch * Dim::ceil_div(sizes.rows, result.micro->rows) *
                 Dim::ceil_div(sizes.columns, result.micro->columns);

  Dim filling = sizes.k.is_static() ? bestSplits : sizes.k / shortestK;
  if (filling != 1)
    filling = Dim::min(filling, 2 * machine.busyWorkgroups / Dim::max(result.tiles, 1));
  if (machine.kSplits != 0) filling = machine.kSplits;
  // Allowing for a long symbolic K costs a pass over the result, which only Vulkan's limits
  // require.
  const bool mayBeLong = sizes.k.is_static() || bestSplits > 1 || machine.kSplits > 1 || isVulkan;
  if (mayBeLong && !(sizes.k <= shortestK))
    result.splits = Dim::max(Dim::max(filling, 1), Dim::ceil_div(sizes.k, longestK));
  return result;
}

std::string describe(const ProductSchedule& schedule) {
  const Microkernel& micro = *schedule.micro;
  std::string text = fmt::format("tiles of {} x {} in {}, {} along K at a time", micro.rows,
                                 micro.columns, schedule.operands, micro.step());
  if (schedule.splits != 1) text += fmt::format(", K in {} parts", schedule.splits);
  return text;
}

} // namespace top::codegen::gpu
