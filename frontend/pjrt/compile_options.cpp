// A few nested fields are not worth a dependency on protobuf, of which jaxlib has its own copy.
#include "compile_options.h"

#include <top/error.h>
#include <top/format.h>

#include <llvm/ADT/Sequence.h>
#include <llvm/Support/DataExtractor.h>

#include <numeric>

namespace top::pjrt {
namespace {

enum WireType : std::uint8_t { varint = 0, fixed64 = 1, delimited = 2, fixed32 = 5 };

struct Field {
  std::uint64_t number = 0;
  llvm::StringRef bytes;
};

/// Each value of a field.
std::vector<Field> fields(llvm::StringRef message, std::uint64_t wanted) {
  llvm::DataExtractor in(message, /*IsLittleEndian=*/true, /*AddressSize=*/0);
  llvm::DataExtractor::Cursor at(0);
  std::vector<Field> found;
  while (at && !in.eof(at)) {
    const std::uint64_t tag = in.getULEB128(at);
    Field value;
    switch (tag % 8) {
    case varint: value.number = in.getULEB128(at); break;
    case delimited: value.bytes = in.getBytes(at, in.getULEB128(at)); break;
    default: in.skip(at, tag % 8 == fixed64 ? 8 : 4);
    }
    if (tag / 8 == wanted) found.push_back(value);
  }
  if (llvm::errorToBool(at.takeError()))
    throw Error(ErrorKind::invalid_argument, "the options for compiling are damaged");
  return found;
}

/// The last, or an empty one.
Field field(llvm::StringRef message, std::uint64_t wanted) {
  const std::vector<Field> all = fields(message, wanted);
  return all.empty() ? Field() : all.back();
}

} // namespace

CompileOptions::CompileOptions(std::string_view serialized) : bytes(serialized) {
  constexpr int executable_build_options = 3, num_replicas = 4, num_partitions = 5,
                device_assignment = 9, computation_devices = 3, replica_device_ids = 1;
  const llvm::StringRef build = field(bytes, executable_build_options).bytes;
  constexpr std::uint64_t most = 1 << 12;
  replicas = static_cast<std::int64_t>(
      std::clamp<std::uint64_t>(field(build, num_replicas).number, 1, most));
  partitions = static_cast<std::int64_t>(
      std::clamp<std::uint64_t>(field(build, num_partitions).number, 1, most));
  devices.resize(replicas * partitions);
  std::iota(devices.begin(), devices.end(), 0);
  assignment = field(build, device_assignment).bytes;
  const std::vector<Field> columns = fields(assignment, computation_devices);
  for (const auto& [partition, column] : llvm::zip(llvm::seq(partitions), columns)) {
    const llvm::DataExtractor ids(field(column.bytes, replica_device_ids).bytes, true, 0);
    std::uint64_t next = 0;
    for (const std::int64_t replica : llvm::seq(replicas))
      devices[replica * partitions + partition] = static_cast<std::int64_t>(ids.getULEB128(&next));
  }
}

} // namespace top::pjrt
