// The sections of MLIR bytecode, and the tables in them to which ops refer by number.
#pragma once

#include "stablehlo/bytecode/cursor.h"

#include <mlir/Bytecode/Encoding.h>

#include <vector>

namespace top::ir::hlo::bytecode {

using enum mlir::bytecode::BytecodeVersion;

/// These bytes are not UTF-8, so no text holds them.
inline constexpr std::string_view magic = "ML\xEFR";

struct Header {
  /// Reads it from the front of `in`.
  explicit Header(Cursor& in);

  /// Of the encoding, which StableHLO raised from 0 to 6 between its versions 0.9 and 0.15.
  uint64_t version = 0;
  /// `StableHLO_v1.9.0` in a portable artifact.
  llvm::StringRef producer;
};

/// An attribute or a type, not yet decoded.
struct Entry {
  llvm::StringRef dialect;
  Cursor in;
  /// Otherwise it is written as in MLIR's text.
  bool isBinary = false;
};

struct Tables {
  /// `in` holds what follows the header in `bytecode`.
  Tables(const Header& header, Cursor in, llvm::StringRef bytecode);

  /// Reads a section's number and length, and returns its contents.
  std::pair<uint8_t, Cursor> section(Cursor& in) const;
  /// The string whose number is next.
  llvm::StringRef string(Cursor& in) const { return in.element(strings, in.varint(), "string"); }

  uint64_t version;
  std::vector<llvm::StringRef> strings;
  /// Each is a dialect and a name in it.
  std::vector<std::pair<llvm::StringRef, llvm::StringRef>> opNames;
  std::vector<Entry> attributes, types;
  /// The attributes that an op has by its definition, as numbers without their names.
  std::vector<Cursor> properties;
  Cursor ops;

private:
  void readStrings(Cursor in);
  void readDialects(Cursor in);
  void readEntries(Cursor sizes, Cursor data);
  void readProperties(Cursor in);

  const char* start_;
  std::vector<llvm::StringRef> dialects_;
};

} // namespace top::ir::hlo::bytecode
