// Records as bytes, for module files and for remote devices. Integers take 64 bits, lists and
// strings start with their length, and dtypes, sizes and backends are written as text.
#pragma once

#include "src/files/bytes.h"
#include "src/scanner.h"

#include <top/module.h>
#include <top/runtime/image.h>

namespace top {

/// Lists the fields of each record once, for reading and for writing.
template <class Archive, class Record>
void transfer(Archive& archive, Record& record) {
  const auto fields = [&](auto&... field) { (archive(field), ...); };
  using Plain = std::remove_const_t<Record>;
  if constexpr (std::same_as<Plain, Spec>) {
    fields(record.dtype, record.shape);
  } else if constexpr (std::same_as<Plain, Parameter>) {
    fields(record.name, record.spec);
  } else if constexpr (std::same_as<Plain, HostCallInfo>) {
    fields(record.name, record.config, record.inputs, record.outputs);
  } else if constexpr (std::same_as<Plain, Assumption>) {
    fields(record.size, record.op);
  } else if constexpr (std::same_as<Plain, Donation>) {
    fields(record.argument, record.result);
  } else if constexpr (std::same_as<Plain, EntryInfo>) {
    fields(record.name, record.function, record.signature.arguments, record.signature.results,
           record.symbols, record.assumptions, record.arena_bytes, record.scratch_bytes,
           record.parallel, record.kernels, record.host_calls, record.donations);
  } else if constexpr (std::same_as<Plain, GpuTarget>) {
    fields(record.backend, record.arch, record.subgroup_size, record.max_block_threads,
           record.max_shared_bytes, record.features);
  } else if constexpr (std::same_as<Plain, GpuKernel>) {
    fields(record.function, record.binary, record.threads, record.words);
  } else if constexpr (std::same_as<Plain, GpuCode>) {
    fields(record.target, record.kernels, record.binaries);
  } else if constexpr (std::same_as<Plain, ModuleImage>) {
    fields(record.triple, record.cpu, record.features, record.entries, record.library, record.gpu);
  } else if constexpr (std::same_as<Plain, DeviceTarget>) {
    fields(record.cpu_arch, record.gpu);
  } else if constexpr (std::same_as<Plain, KernelTime>) {
    fields(record.launches, record.seconds);
  } else {
    std::apply(fields, Plain::fields(record));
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
  void operator()(Dim dim) { (*this)(to_string(dim)); }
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
  void operator()(const auto& record) { transfer(*this, record); }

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
  void operator()(Dim& dim) { dim = Dim::parse(text()); }
  // The list grows as items arrive, so a false count cannot make it allocate.
  template <class T>
  void operator()(std::vector<T>& list) {
    for (auto count = in.read<std::uint64_t>(); count > 0; --count) (*this)(list.emplace_back());
  }
  template <class T>
  void operator()(std::optional<T>& item) {
    if (read<bool>()) (*this)(item.emplace());
  }
  void operator()(auto& record) { transfer(*this, record); }

  ByteReader in;
};

/// A `.topx` file, which refers to the images' constants.
Pieces encode_images(std::span<const ModuleImage> images);

} // namespace top
