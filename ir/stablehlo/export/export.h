// The two steps of export.
#pragma once

#include "stablehlo/support.h"

#include <llvm/ADT/DenseSet.h>

#include <unordered_map>

namespace top::ir::hlo {

/// The attribute that marks a `scatter_with` whose windows do not overlap.
inline constexpr llvm::StringLiteral uniqueAttribute = "unique";

inline constexpr llvm::StringLiteral replicasAttribute = "mhlo.num_replicas";

/// Leaves collectives that StableHLO has, each on one array, and sets the module's number of
/// replicas if they tell it.
void restrictCollectives(mlir::ModuleOp module);
/// The attributes of such a collective, in the generic syntax.
std::string propertiesOf(CollectiveOp op);

/// Turns the rules that name no exportable function into refusals to differentiate.
void dropRulesOtherThan(mlir::ModuleOp module, const llvm::DenseSet<mlir::StringAttr>& exportable);
/// Removes all rules, and marks the public functions as having lost them.
void dropAllRules(mlir::ModuleOp module);
/// Marks a function if an op of it is to become others, whose derivative differs somewhere.
void markLostDerivatives(mlir::func::FuncOp function);
/// ` {top.jvp = "rule"}`: what Top alone reads of an op. Empty for most.
std::string marksOf(mlir::Operation* op);

/// Rewrites until each op is one of StableHLO's, on dtypes that XLA compiles it for. Afterwards no
/// op has a combiner, and `windows` feeds only poolings.
void lowerForExport(mlir::Block& block);

/// An `lu`, `qr`, `eigh`, `svd` or `diagonal_sylvester` as other ops, or as a call of LAPACK.
llvm::SmallVector<mlir::Value> lowerFactorization(Builder& b, mlir::Operation* op);
/// The attributes of the `custom_call` that stands for such a call.
std::string lapackAttributes(HostCallOp call);

/// True of a `reduce_with` over whole windows of one shape, which is a `reduce_window`.
bool isPooling(mlir::Operation* op);

/// `tensor<?x3xf32>`
std::string tensor(mlir::Type type);

/// The ops at the start of a function that compute its sizes and check its constraints.
class SizePrinter {
public:
  SizePrinter() = default;
  explicit SizePrinter(mlir::func::FuncOp function);

  /// The name of a `tensor<i64>` with this value, or of a vector of them.
  std::string scalar(Dim size);
  std::string vector(llvm::ArrayRef<Dim> sizes);
  void require(Dim size, Dim least);
  [[nodiscard]] llvm::ArrayRef<std::string> lines() const { return lines_; }

private:
  /// Checks an argument's size, or solves it for one symbol. False if it has to wait for others.
  bool settle(Dim size, const std::string& given);
  std::string compute(const Dim::Factor& factor);
  std::string emit(const std::string& op);
  std::string binary(std::string_view op, const std::string& a, const std::string& b);
  std::string compare(std::string_view how, const std::string& a, const std::string& b);
  void assertThat(const std::string& condition, const std::string& expected);

  std::string shapes_;
  std::vector<std::string> lines_;
  std::unordered_map<Dim, std::string> names_;
  std::unordered_map<std::string, std::string> vectors_;
};

/// The text of a lowered module.
std::string print(mlir::ModuleOp module);

} // namespace top::ir::hlo
