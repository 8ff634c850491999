#include "stablehlo/bytecode/tables.h"

#include <bit>

namespace top::ir::hlo::bytecode {

namespace section = mlir::bytecode::Section;

Header::Header(Cursor& in) {
  if (in.bytes(magic.size()) != llvm::StringRef(magic)) in.damaged("it does not start as such");
  version = in.varint();
  producer = in.terminated();
}

Tables::Tables(const Header& header, Cursor in, llvm::StringRef bytecode)
    : version(header.version), start_(bytecode.data()) {
  if (version > kNativePropertiesODSSegmentSize)
    in.fail(ErrorKind::unsupported,
            fmt::format("version {} of MLIR's bytecode is not supported", version));
  std::array<std::optional<Cursor>, section::kNumSections> sections;
  while (!in.atEnd()) {
    const auto [number, contents] = section(in);
    if (in.element(sections, number, "section")) in.damaged("section {} comes twice", number);
    sections[number] = contents;
  }
  const auto required = [&](section::ID number) {
    if (!sections[number]) in.damaged("section {} is missing", static_cast<int>(number));
    return *sections[number];
  };
  readStrings(required(section::kString));
  readDialects(required(section::kDialect));
  readEntries(required(section::kAttrTypeOffset), required(section::kAttrType));
  if (version >= kNativePropertiesEncoding) readProperties(required(section::kProperties));
  ops = required(section::kIR);
}

std::pair<uint8_t, Cursor> Tables::section(Cursor& in) const {
  constexpr uint8_t isAligned = 0x80;
  const uint8_t tag = in.byte();
  const uint64_t length = in.varint();
  if ((tag & isAligned) != 0) {
    const uint64_t alignment = in.varint();
    if (!std::has_single_bit(alignment)) in.damaged("{} is no alignment", alignment);
    in.bytes(-static_cast<uint64_t>(in.rest().data() - start_) % alignment);
  }
  return {tag & ~isAligned, in.part(length)};
}

// The lengths come last first, and each counts a zero byte at the end.
void Tables::readStrings(Cursor in) {
  std::vector<uint64_t> lengths(in.count());
  for (uint64_t& length : llvm::reverse(lengths)) length = in.varint();
  for (const uint64_t length : lengths) {
    if (length == 0) in.damaged("a string has no end");
    strings.push_back(in.bytes(length).drop_back());
  }
}

void Tables::readDialects(Cursor in) {
  dialects_.resize(in.count());
  for (llvm::StringRef& dialect : dialects_) {
    const auto [name, hasVersion] =
        version >= kDialectVersioning ? in.flagged() : std::pair(in.varint(), false);
    dialect = in.element(strings, name, "string");
    if (hasVersion) section(in);
  }
  if (version >= kElideUnknownBlockArgLocation) in.varint(); // The number of names that follow.
  while (!in.atEnd()) {
    const llvm::StringRef dialect = in.element(dialects_, in.varint(), "dialect");
    for (size_t left = in.count(); left > 0; --left) {
      const uint64_t name = version >= kNativePropertiesEncoding ? in.flagged().first : in.varint();
      opNames.emplace_back(dialect, in.element(strings, name, "string"));
    }
  }
}

void Tables::readEntries(Cursor sizes, Cursor data) {
  const size_t attributeCount = sizes.count();
  const size_t typeCount = sizes.count();
  for (auto [entries, count] : {std::pair(&attributes, attributeCount), {&types, typeCount}}) {
    while (entries->size() < count) {
      const llvm::StringRef dialect = sizes.element(dialects_, sizes.varint(), "dialect");
      for (size_t left = sizes.count(); left > 0; --left) {
        const auto [size, isBinary] = sizes.flagged();
        entries->push_back({.dialect = dialect, .in = data.part(size), .isBinary = isBinary});
      }
    }
  }
}

void Tables::readProperties(Cursor in) {
  if (in.atEnd()) return;
  for (size_t left = in.count(); left > 0; --left) properties.push_back(in.part(in.varint()));
}

} // namespace top::ir::hlo::bytecode
