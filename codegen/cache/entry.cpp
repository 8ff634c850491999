// An entry is a `.topx` file, whose checksum covers all of it. In place of its constants it has a
// `Header`, a list of `Piece`s that make up the real ones, and the bytes of the stored pieces.
#include "cache/entry.h"

#include <top/error.h>
#include <top/runtime/abi.h>

#include <cstring>

namespace top::codegen::cache {
namespace {

constexpr size_t smallestOriginal = 4096;

struct Header {
  Key key;
  uint64_t pieces;
};

struct Piece {
  static constexpr uint64_t stored = UINT64_MAX;

  uint64_t original; ///< A position in `Originals`, or `stored`.
  uint64_t size;
};

llvm::StringRef bytesOf(const Buffer& buffer) {
  if (!buffer) return {};
  return {reinterpret_cast<const char*>(buffer.data()), buffer.byte_size()};
}

template <class T>
llvm::StringRef bytesOf(llvm::ArrayRef<T> records) {
  return {reinterpret_cast<const char*>(records.data()), records.size() * sizeof(T)};
}

/// Takes a record off the front of `bytes`, unless they are too few.
template <class T>
bool take(llvm::StringRef& bytes, T& record) {
  if (bytes.size() < sizeof record) return false;
  std::memcpy(&record, bytes.bytes_begin(), sizeof record);
  bytes = bytes.drop_front(sizeof record);
  return true;
}

int64_t sizeOf(llvm::ArrayRef<llvm::StringRef> parts) {
  int64_t size = 0;
  for (const llvm::StringRef part : parts) size += static_cast<int64_t>(part.size());
  return size;
}

Buffer join(llvm::ArrayRef<llvm::StringRef> parts) {
  if (sizeOf(parts) == 0) return {};
  Buffer whole = Buffer::allocate(spec(u8, {sizeOf(parts)}));
  auto* next = reinterpret_cast<char*>(whole.data());
  for (const llvm::StringRef part : parts) next = llvm::copy(part, next);
  return whole;
}

} // namespace

Originals originalsOf(mlir::ModuleOp module) {
  Originals originals;
  module.walk([&](ir::ConstantOp constant) {
    const auto elements = llvm::dyn_cast<mlir::DenseIntOrFPElementsAttr>(constant.getValue());
    if (elements && elements.getRawData().size() >= smallestOriginal)
      originals.push_back(bytesOf(elements.getRawData()));
  });
  return originals;
}

std::optional<std::string> encodeEntry(ModuleImage image, llvm::ArrayRef<int64_t> offsets,
                                       const Key& key, const Originals& originals,
                                       uint64_t mostBytes) {
  const llvm::StringRef pool = bytesOf(image.constants);
  std::vector<Piece> pieces;
  std::vector<llvm::StringRef> parts;
  for (size_t i = 0; i < offsets.size(); ++i) {
    llvm::StringRef slot = pool.slice(offsets[i], i + 1 < offsets.size() ? offsets[i + 1] : -1);
    // Comparing bytes also finds a constant that has been reshaped.
    const auto same = llvm::find_if(originals, [&](llvm::StringRef original) {
      return llvm::alignTo(original.size(), abi::alignment) == slot.size() &&
             slot.starts_with(original);
    });
    if (same != originals.end()) {
      pieces.push_back({static_cast<uint64_t>(same - originals.begin()), same->size()});
      slot = slot.drop_front(same->size());
    }
    pieces.push_back({Piece::stored, slot.size()});
    parts.push_back(slot);
  }
  if (std::cmp_greater(sizeOf(parts), mostBytes)) return std::nullopt;
  const Header header{key, pieces.size()};
  parts.insert(parts.begin(), {bytesOf(llvm::ArrayRef(header)), bytesOf(llvm::ArrayRef(pieces))});
  image.constants = join(parts);
  std::string bytes = serialize_images({&image, 1});
  if (bytes.size() > mostBytes) return std::nullopt;
  return bytes;
}

std::optional<ModuleImage> decodeEntry(std::string_view bytes, const Key& key,
                                       const Originals& originals) {
  ModuleImage image;
  try {
    // Given an owner, the reader does not copy the constants.
    image = std::move(read_images({"", bytes, std::make_shared<bool>()}).front());
  } catch (const Error&) {
    return std::nullopt;
  }
  llvm::StringRef rest = bytesOf(image.constants);
  Header header{};
  if (!take(rest, header) || header.key != key || header.pieces > rest.size() / sizeof(Piece))
    return std::nullopt;
  llvm::StringRef table = rest.take_front(header.pieces * sizeof(Piece));
  rest = rest.drop_front(table.size());
  std::vector<llvm::StringRef> parts;
  for (Piece piece{}; take(table, piece);) {
    if (piece.original < originals.size()) {
      parts.push_back(originals[piece.original]);
    } else {
      parts.push_back(rest.take_front(piece.size));
      rest = rest.substr(piece.size);
    }
    if (parts.back().size() != piece.size) return std::nullopt;
  }
  image.constants = join(parts);
  return image;
}

} // namespace top::codegen::cache
