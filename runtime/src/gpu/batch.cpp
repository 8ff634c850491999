#include "src/gpu/batch.h"

#include <top/error.h>

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

namespace top::gpu {
namespace {

constexpr std::size_t word_bytes = sizeof(std::int64_t);

std::size_t words_for(std::size_t bytes) { return (bytes + word_bytes - 1) / word_bytes; }

} // namespace

/// A command is its kind, three fields, and then any data.
enum class Batch::Kind : std::uint8_t { launch, copy, clear, write, multiply };

void Batch::add(Kind kind, std::initializer_list<std::uint64_t> fields, const void* data,
                std::size_t bytes) {
  const std::size_t start = words_.size();
  words_.resize(start + 4 + words_for(bytes));
  words_[start] = static_cast<std::int64_t>(kind);
  std::ranges::copy(fields, &words_[start + 1]);
  if (bytes != 0) std::memcpy(&words_[start + 4], data, bytes);
  ++commands_;
}

Grid Batch::grid_for(std::int64_t kernel, std::int64_t blocks) const {
  const GpuKernel& info = kernels_->code->kernels.at(kernel);
  const auto rows_of = [&](std::int64_t width) { return (blocks - 1) / width + 1; };
  const std::int64_t max_width =
      std::min(properties_->max_grid_width, properties_->max_row_threads / info.threads);
  if (rows_of(max_width) > properties_->max_grid_height) {
    throw Error(ErrorKind::unsupported,
                fmt::format("the kernel {} needs {} workgroups, and the device has room for {}",
                            info.function, blocks, max_width * properties_->max_grid_height));
  }
  std::int64_t width = max_width;
  if (properties_->max_submitted_work != 0 && info.work != 0)
    width = std::min(width,
                     std::max(properties_->max_submitted_work / info.work, concurrent_workgroups));
  const std::int64_t height = std::min(rows_of(width), properties_->max_grid_height);
  return {static_cast<std::uint32_t>(rows_of(height)), static_cast<std::uint32_t>(height)};
}

void Batch::launch(std::int64_t kernel, Grid grid, const std::int64_t* words) {
  const GpuKernel& info = kernels_->code->kernels.at(kernel);
  add(Kind::launch,
      {static_cast<std::uint64_t>(kernel), grid.width,
       std::uint64_t{grid.first_row} << 32 | grid.height},
      words, info.words * word_bytes);
  if (info.words > properties_->max_direct_words) staged_words_ += info.words;
}

void Batch::copy(Address to, Address from, std::size_t bytes) {
  if (bytes != 0 && to != from) add(Kind::copy, {to, from, bytes});
}

void Batch::clear(Address to, std::size_t bytes) {
  if (bytes != 0) add(Kind::clear, {to, bytes});
}

void Batch::write(Address to, const void* from, std::size_t bytes) {
  if (bytes == 0) return;
  add(Kind::write, {to, bytes}, from, bytes);
  staged_words_ += words_for(bytes);
}

void Batch::multiply(const abi::Product& product) {
  add(Kind::multiply, {}, &product, sizeof product);
}

void Batch::reset() {
  words_.clear();
  commands_ = staged_words_ = 0;
}

std::size_t Batch::hash() const {
  const std::string_view bytes(reinterpret_cast<const char*>(words_.data()),
                               words_.size() * word_bytes);
  return std::hash<std::string_view>()(bytes) ^ std::hash<const void*>()(kernels_);
}

void Batch::issue(Queue& queue, Region staging) const {
  const std::int64_t* next = words_.data();
  const auto take = [&](std::size_t count) {
    next += count;
    return std::span(next - count, count);
  };
  const auto stage = [&](std::span<const std::int64_t> words) {
    std::memcpy(staging.host, words.data(), words.size_bytes());
    staging.host += words.size_bytes();
    staging.address += words.size_bytes();
    return static_cast<std::int64_t>(staging.address - words.size_bytes());
  };
  for (std::size_t i = 0; i < commands_; ++i) {
    const auto kind = static_cast<Kind>(take(1)[0]);
    const std::span fields = take(3);
    switch (kind) {
    case Kind::launch: {
      const GpuKernel& info = kernels_->code->kernels[fields[0]];
      std::span words = take(info.words);
      std::int64_t address = 0;
      if (info.words > properties_->max_direct_words) {
        address = stage(words);
        words = {&address, 1};
      }
      const Grid grid{static_cast<std::uint32_t>(fields[1]), static_cast<std::uint32_t>(fields[2]),
                      static_cast<std::uint32_t>(fields[2] >> 32)};
      queue.launch(*kernels_->loaded, fields[0], info.threads, grid, words);
      break;
    }
    case Kind::copy: queue.copy(fields[0], fields[1], fields[2]); break;
    case Kind::clear: queue.clear(fields[0], fields[1]); break;
    case Kind::write: queue.copy(fields[0], stage(take(words_for(fields[1]))), fields[1]); break;
    case Kind::multiply: {
      abi::Product product{};
      std::memcpy(&product, take(words_for(sizeof product)).data(), sizeof product);
      queue.multiply(product);
      break;
    }
    }
  }
}

} // namespace top::gpu
