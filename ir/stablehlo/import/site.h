// What a rule sees of the StableHLO op that it translates.
#pragma once

#include "stablehlo/import/importer.h"

#include <llvm/ADT/StringMap.h>

#include <functional>
#include <memory>

namespace top::ir::hlo {

/// The `top` value of each `ValueId`, in one call of a function.
using Frame = std::vector<mlir::Value>;

/// One op, with its operands translated. Each accessor throws a located error for what is missing,
/// so a rule need not check what it reads. The caller checks the types that the rule returns.
class Site {
public:
  Site(Builder& builder, Importer& importer, Symbols& symbols, Frame& frame, const Op& op);

  Builder& b;
  Symbols& symbols;
  const Op& op;
  Values operands;
  /// As they are written, until `withResultShape` fills in a `?`.
  ArrayTypes resultTypes;

  [[nodiscard]] const Module& module() const { return importer_.module; }
  [[nodiscard]] Importer& importer() const { return importer_; }
  Val operator[](size_t index) const;
  [[nodiscard]] ArrayType resultType(size_t index = 0) const;

  [[nodiscard]] int64_t integer(llvm::StringRef key, std::optional<int64_t> absent = {}) const;
  [[nodiscard]] double real(llvm::StringRef key) const;
  [[nodiscard]] llvm::StringRef word(llvm::StringRef key,
                                     std::optional<llvm::StringRef> absent = {}) const;
  /// An integer that names one of `rank` axes.
  [[nodiscard]] int64_t axis(llvm::StringRef key, int64_t rank) const;
  /// The integers in a list or a tensor, in row-major order. An absent list is empty.
  [[nodiscard]] Axes integers(llvm::StringRef key) const;
  /// Exactly `count` integers, all of them `absent` if the list is.
  [[nodiscard]] Axes integers(llvm::StringRef key, size_t count, int64_t absent) const;
  /// The elements of an operand that must be constant.
  [[nodiscard]] Axes constantOperand(size_t index) const;
  /// The elements of an operand that must follow from sizes alone.
  [[nodiscard]] Shape sizeOperand(size_t index) const;
  /// The site without its last operand, which holds the shape of result `index`.
  [[nodiscard]] Site withResultShape(size_t index = 0) const;

  /// The site of another op on the same operands.
  [[nodiscard]] Site as(const Op& other) const { return {b, importer_, symbols, frame_, other}; }

  [[nodiscard]] const Region& region(size_t index) const;
  /// Translates a region at the builder's insertion point.
  Values inlineRegion(size_t index, mlir::ValueRange arguments) const;
  /// Translates the function that the attribute `key` names, on the operands. It stays a call only
  /// if it has derivative rules.
  [[nodiscard]] Values call(llvm::StringRef key) const;
  /// Translates a region of scalars, or the function that a custom call has in its place, to a
  /// block on its own, which captures nothing.
  [[nodiscard]] std::unique_ptr<mlir::Block> scalarBody(size_t index) const;
  /// Copies such a block to the insertion point.
  Values apply(mlir::Block& body, mlir::ValueRange arguments) const;

  template <class... Args>
  [[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) const {
    reject(ErrorKind::invalid_program, fmt::format(format, std::forward<Args>(args)...));
  }
  [[noreturn]] void reject(ErrorKind kind, std::string_view message) const;

private:
  void requireArguments(mlir::ValueRange given, llvm::ArrayRef<ArrayType> wanted) const;
  [[nodiscard]] const Function& functionNamed(mlir::Attribute name) const;
  [[nodiscard]] mlir::Attribute attribute(llvm::StringRef key) const;

  Importer& importer_;
  Frame& frame_;
};

/// Translates the ops of a region, and returns what it returns.
Values translate(Builder& b, Importer& importer, Symbols& symbols, Frame& frame,
                 const Region& region, mlir::ValueRange arguments);

/// `(f32[2], i32[])`
std::string describe(mlir::TypeRange types);
llvm::SmallVector<mlir::Type> toTypes(llvm::ArrayRef<ArrayType> types);

} // namespace top::ir::hlo
