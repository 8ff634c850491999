// Records as bytes, for module files and for remote devices. docs/files.md describes the encoding.
#pragma once

#include "src/files/bytes.h"
#include "src/scanner.h"

#include <top/module.h>
#include <top/runtime/image.h>

namespace top {

/// Names a field within its record, for good. The numbers have three ranges:
///
/// - 1 to 31 are the fields of format version 1, which has them in this order and without tags,
///   so that no field can ever be added there;
/// - 32 to 127 are later fields that a reader must know, so that an older one refuses them;
/// - 128 to 255 are later fields that an older reader skips.
///
/// A field whose bytes are all zero is not written, so a module that does not use a new field still
/// opens in older runtimes. Give each new field a type for which zeros mean "as before".
using Tag = std::uint8_t;
inline constexpr Tag end_of_record = 0, first_later_tag = 32, first_skippable_tag = 128;

/// Lists the fields of each record once, for reading and for writing, in the order of their tags.
template <class Fields, class Record>
void list_fields(Fields& field, Record& record) {
  using Plain = std::remove_const_t<Record>;
  if constexpr (std::same_as<Plain, Spec>) {
    field(1, record.dtype);
    field(2, record.shape);
  } else if constexpr (std::same_as<Plain, Parameter>) {
    field(1, record.name);
    field(2, record.spec);
  } else if constexpr (std::same_as<Plain, HostCallInfo>) {
    field(1, record.name);
    field(2, record.config);
    field(3, record.inputs);
    field(4, record.outputs);
    field(128, record.origin);
  } else if constexpr (std::same_as<Plain, Assumption>) {
    field(1, record.size);
    field(2, record.op);
  } else if constexpr (std::same_as<Plain, Donation>) {
    field(1, record.argument);
    field(2, record.result);
  } else if constexpr (std::same_as<Plain, EntryInfo>) {
    field(1, record.name);
    field(2, record.function);
    field(3, record.signature.arguments);
    field(4, record.signature.results);
    field(5, record.symbols);
    field(6, record.assumptions);
    field(7, record.arena_bytes);
    field(8, record.scratch_bytes);
    field(9, record.parallel);
    field(10, record.kernels);
    field(11, record.host_calls);
    field(12, record.donations);
    field(32, record.bank_bytes);
  } else if constexpr (std::same_as<Plain, GpuTarget>) {
    field(1, record.backend);
    field(2, record.arch);
    field(3, record.subgroup_size);
    field(4, record.max_block_threads);
    field(5, record.max_shared_bytes);
    field(6, record.features);
  } else if constexpr (std::same_as<Plain, GpuKernel>) {
    field(1, record.function);
    field(2, record.binary);
    field(3, record.threads);
    field(4, record.words);
    field(128, record.work);
  } else if constexpr (std::same_as<Plain, GpuCode>) {
    field(1, record.target);
    field(2, record.kernels);
    field(3, record.binaries);
  } else if constexpr (std::same_as<Plain, ModuleImage>) {
    field(1, record.triple);
    field(2, record.cpu);
    field(3, record.features);
    field(4, record.entries);
    field(5, record.library);
    field(6, record.gpu);
  } else if constexpr (std::same_as<Plain, DeviceTarget>) {
    field(1, record.cpu_arch);
    field(2, record.gpu);
  } else if constexpr (std::same_as<Plain, KernelTime>) {
    field(1, record.launches);
    field(2, record.seconds);
  } else {
    // Both ends of a connection have the same version, so its own records need no lasting tags.
    Tag tag = 0;
    std::apply([&](auto&... each) { (field(++tag, each), ...); }, Plain::fields(record));
  }
}

struct Encoder {
  void operator()(bool flag) { append<std::uint8_t>(bytes, flag); }
  void operator()(std::int64_t number) { append<std::int64_t>(bytes, number); }
  void operator()(double number) { (*this)(std::bit_cast<std::int64_t>(number)); }
  void operator()(const std::string& text) {
    append<std::uint64_t>(bytes, text.size());
    bytes += text;
  }
  void operator()(DType type) { (*this)(std::string(to_string(type))); }
  void operator()(Backend backend) { (*this)(std::string(to_string(backend))); }
  void operator()(Dim dim) { (*this)(dim == 0 ? "" : to_string(dim)); }
  template <class T>
  void operator()(const std::vector<T>& list) {
    append<std::uint64_t>(bytes, list.size());
    for (const T& item : list) (*this)(item);
  }
  template <class T>
  void operator()(const std::optional<T>& item) {
    (*this)(item.has_value());
    if (item) (*this)(*item);
  }
  void operator()(const auto& record) {
    const auto field = [this](Tag tag, const auto& value) {
      const std::size_t start = begin_field(tag);
      (*this)(value);
      end_field(start);
    };
    list_fields(field, record);
    append<Tag>(bytes, end_of_record);
  }

  /// Returns where the field's value starts, for `end_field`.
  std::size_t begin_field(Tag tag);
  void end_field(std::size_t start);

  std::string bytes;
};

struct Decoder {
  std::string_view text() { return in.take(in.read<std::uint64_t>()); }
  template <class T>
  T read() {
    T value{};
    (*this)(value);
    return value;
  }

  void operator()(bool& flag) { flag = in.read<std::uint8_t>() != 0; }
  void operator()(std::int64_t& number) { number = in.read<std::int64_t>(); }
  void operator()(double& number) { number = std::bit_cast<double>(in.read<std::int64_t>()); }
  void operator()(std::string& result) { result = text(); }
  void operator()(DType& type) {
    const std::string_view name = text();
    const std::optional<DType> parsed = parse_dtype(name);
    if (!parsed) fail_file("unknown dtype " + excerpt(name));
    type = *parsed;
  }
  void operator()(Backend& backend) {
    const std::string_view name = text();
    for (const Backend each : {Backend::cuda, Backend::rocm, Backend::vulkan}) {
      backend = each;
      if (to_string(each) == name) return;
    }
    fail_file("unknown backend " + excerpt(name));
  }
  void operator()(Dim& dim) {
    const std::string_view written = text();
    dim = written.empty() ? 0 : Dim::parse(written);
  }
  // The list grows as items arrive, so a false count cannot make it allocate.
  template <class T>
  void operator()(std::vector<T>& list) {
    for (auto count = in.read<std::uint64_t>(); count > 0; --count) (*this)(list.emplace_back());
  }
  template <class T>
  void operator()(std::optional<T>& item) {
    if (read<bool>()) (*this)(item.emplace());
  }
  void operator()(auto& record) {
    const auto field = [this](Tag tag, auto& value) {
      if (!tagged && tag < first_later_tag)
        (*this)(value);
      else
        Decoder{ByteReader(take_field(tag))}(value);
    };
    list_fields(field, record);
    end_record();
  }

  /// The bytes of a field of the current record, or zeros if it is absent.
  std::string_view take_field(Tag tag);
  void end_record();

  ByteReader in;
  bool tagged = true; ///< False for format version 1.
};

/// A `.topx` file, which refers to the images' constants.
Pieces encode_images(std::span<const ModuleImage> images);

} // namespace top
