// Decides how each array of a function had best be cut. Any answer gives the right result, since
// whatever an op needs in another form is sent for. A good one saves messages.
#pragma once

#include "partition/links.h"

#include <top/ir/sharding.h>

#include <deque>

namespace top::transforms {

/// Part i of an axis is the `size` elements from `i * size` on.
struct Blocks {
  ir::Cut cut;
  Dim size;
  /// The length of the axis that was first cut so. Shifts keep the blocks, which may then end
  /// before their axis does, or well after it.
  Dim extent;

  static Blocks of(ir::Cut cut, Dim length) { return {cut, cut.partSize(length), length}; }
  [[nodiscard]] bool cover(Dim length) const {
    return !cut || extent == length || size * cut.count() >= length;
  }
  /// These if they cover `length`, and otherwise larger ones.
  [[nodiscard]] Blocks covering(Dim length) const {
    return cover(length) ? Blocks{cut, size, length} : of(cut, length);
  }
};
/// For each axis of an array, or of the arrays in a stack.
using Layout = SmallVector<Blocks, 4>;

/// A link that an op is to be cut along, in blocks of the link's own positions.
struct Choice {
  const Link* link;
  Blocks blocks;
};
using Choices = SmallVector<Choice, 2>;

/// The type of an array, or of the arrays in a stack.
ir::ArrayType arrayTypeOf(Value value);

class Propagation {
public:
  /// If `resultsAreFree`, the function's results need not be whole.
  explicit Propagation(FuncOp function, bool resultsAreFree = false);

  [[nodiscard]] const Layout& layoutOf(Value value) const { return nodeOf(value).layout; }
  /// These two are for ops without control flow. There are no links where a cut would be wrong.
  [[nodiscard]] ArrayRef<Link> links(Operation* op) const;
  [[nodiscard]] Choices choose(Operation* op) const;
  /// Those whose parts the replicas combine with parts of other arrays, without a `distribute`.
  [[nodiscard]] SmallVector<unsigned> sharedArguments(FuncOp function) const;

private:
  struct Node {
    Layout layout;
    /// What makes it can compute a part of this axis alone, and all that use it can take one.
    SmallVector<bool, 4> isMadeInParts, isUsedInParts;
    bool isFixed = false;
    /// Roughly the bytes that it costs to send.
    double weight = 0;
  };
  /// An op, or one edge of the data flow through a loop, a branch or a stack.
  struct Site {
    SmallVector<Node*, 2> operands, results;
    Links links;
    /// It reads all of its operands, unlike a slice or an update.
    bool usesAll = false;
  };

  [[nodiscard]] Node& nodeOf(Value value) const;
  void addNode(Value value, bool staysWhole);
  void fix(Value value, const ir::Sharding& sharding);
  void addSites(Operation* op);
  void addControlSites(Operation* op);
  Site& addSite(ValueRange operands, ValueRange results, Links links);
  void tie(Value from, Value to);

  static Choices choose(const Site& site);
  static Choices movedCuts(const Site& site, size_t operand);
  static bool scatterSum(const Site& site, ir::Cut cut);
  static bool assign(Node& node, int64_t axis, const Blocks& blocks, Dim scale);
  bool sweep(bool forward);

  std::deque<Node> nodes_;
  llvm::DenseMap<const void*, Node*> byKey_;
  std::deque<Site> sites_;
  llvm::DenseMap<Operation*, const Site*> byOp_;
  ValueSet staysWhole_;
};

} // namespace top::transforms
