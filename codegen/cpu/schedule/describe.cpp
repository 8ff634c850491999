// A schedule in words, for the text of a plan.
#include "cpu/schedule/schedule.h"

#include <top/format.h>

namespace top::codegen::cpu {
namespace {

using Lines = std::vector<std::string>;

/// Such as `$0 for 64, $1*$2 for 256 in 8 lanes`, outermost first. `$1*$2` is two loops as one.
std::string loopsInWords(const LoopSchedule& schedule) {
  const auto isMerged = [&](unsigned counter) {
    return llvm::none_of(schedule.loops, [&](auto& loop) { return loop.counter == counter; });
  };
  Lines loops;
  for (const LoopSchedule::Loop& loop : schedule.loops) {
    unsigned first = loop.counter;
    while (first > 0 && isMerged(first - 1)) --first;
    Lines names;
    for (auto [number, variable] : llvm::enumerate(schedule.variables))
      if (llvm::any_of(llvm::seq_inclusive(first, loop.counter),
                       [&](unsigned each) { return mentions(variable, counterSymbol(each)); }))
        names.push_back(to_string(loopSymbol(number)));
    std::string& text =
        loops.emplace_back(fmt::format("{} for {}{}", fmt::join(names, "*"),
                                       loop.bound == loop.count ? "" : "up to ", loop.bound));
    if (schedule.lanes > 1 && loop.counter == schedule.vectorCounter)
      text += fmt::format(" in {} lanes", schedule.lanes);
    if (loop.unrolled) text += " unrolled";
  }
  if (!schedule.transposed.empty()) loops.emplace_back("transposing in registers");
  return llvm::join(loops, ", ");
}

Lines inWords(const PlainSchedule& plain) {
  if (plain.loops.loops.empty()) return {};
  Lines lines{"loops " + loopsInWords(plain.loops)};
  if (plain.forShortRows) lines.push_back("or for short rows " + loopsInWords(*plain.forShortRows));
  return lines;
}

Lines inWords(const ProductSchedule& product) {
  const auto operand = [](std::string_view name, const ProductSchedule::Operand& operand) {
    if (!operand.packing) return fmt::format("{} read in place", name);
    return fmt::format("{} packed into {} bytes by loops {}", name, operand.packedBytes,
                       loopsInWords(*operand.packing));
  };
  return {fmt::format("register tile {} x {}, blocks of {} along K and {} columns",
                      product.registers.rows, product.registers.columns, product.mostKOfBlock,
                      product.mostColumnsOfBlock),
          operand("lhs", product.lhs), operand("rhs", product.rhs)};
}

Lines inWords(const QuantizedSchedule& product) {
  return {fmt::format("weights packed from {} rows on, for a register tile {} x {}",
                      product.packsFrom, product.registers.rows, product.registers.columns)};
}

Lines inWords(SortSchedule /*sort*/) { return {}; }

} // namespace

Remarks describe(const KernelSchedule& schedule) {
  std::string tiles = schedule.extents == schedule.tileSizes
                          ? "one tile"
                          : fmt::format("tiles {} of {}", to_string(schedule.tileSizes),
                                        to_string(schedule.extents));
  if (schedule.tasks == 1)
    tiles += schedule.inlined ? ", inline" : ", on the calling thread";
  else
    tiles += fmt::format(", in {} tasks{}", schedule.tasks,
                         schedule.splits.empty() ? "" : " with partial results");

  Remarks remarks{.onKernel = {tiles}};
  for (const KernelSchedule::Local& local : schedule.locals)
    remarks.onLocals.push_back(
        fmt::format("{} bytes in {}", local.bytes, local.inFrame ? "the frame" : "scratch memory"));
  for (const NestSchedule& nest : schedule.nests)
    remarks.onNests.push_back(std::visit([](auto& body) { return inWords(body); }, nest.body));
  return remarks;
}

} // namespace top::codegen::cpu
