// Three nested fields are not worth a dependency on protobuf, of which jaxlib has its own copy.
#include "compile_options.h"

#include <top/error.h>
#include <top/format.h>

#include <llvm/Support/DataExtractor.h>

namespace top::pjrt {
namespace {

enum WireType : std::uint8_t { varint = 0, fixed64 = 1, delimited = 2, fixed32 = 5 };

struct Field {
  std::uint64_t number = 0;
  llvm::StringRef bytes;
};

/// The last value of a field, or an empty one.
Field field(llvm::StringRef message, std::uint64_t wanted) {
  llvm::DataExtractor in(message, /*IsLittleEndian=*/true, /*AddressSize=*/0);
  llvm::DataExtractor::Cursor at(0);
  Field found;
  while (at && !in.eof(at)) {
    const std::uint64_t tag = in.getULEB128(at);
    Field value;
    switch (tag % 8) {
    case varint: value.number = in.getULEB128(at); break;
    case delimited: value.bytes = in.getBytes(at, in.getULEB128(at)); break;
    default: in.skip(at, tag % 8 == fixed64 ? 8 : 4);
    }
    if (tag / 8 == wanted) found = value;
  }
  if (llvm::errorToBool(at.takeError()))
    throw Error(ErrorKind::invalid_argument, "the options for compiling are damaged");
  return found;
}

} // namespace

CompileOptions::CompileOptions(std::string_view serialized) : bytes(serialized) {
  constexpr int executable_build_options = 3, num_replicas = 4, num_partitions = 5,
                device_assignment = 9, computation_devices = 3, replica_device_ids = 1;
  const llvm::StringRef build = field(bytes, executable_build_options).bytes;
  const std::uint64_t count =
      field(build, num_replicas).number * field(build, num_partitions).number;
  if (count > 1)
    throw Error(ErrorKind::unsupported,
                fmt::format("this program is for {} devices, and Top runs each on one", count));
  assignment = field(build, device_assignment).bytes;
  const llvm::StringRef ids =
      field(field(assignment, computation_devices).bytes, replica_device_ids).bytes;
  std::uint64_t start = 0;
  device = llvm::DataExtractor(ids, true, 0).getULEB128(&start);
}

} // namespace top::pjrt
