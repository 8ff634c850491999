// MPI's built-in reductions are used only for sums of floats: its `max` loses NaN, it has no 16-bit
// floats, and some versions saturate narrow integers where they should wrap.
#include "mpi/reduce.h"

#include <top/error.h>
#include <top/runtime/combine.h>
#include <top/runtime/elements.h>

#include <algorithm>
#include <cstring>

namespace top::replicas {
namespace {

/// Up to this size, packing an array into one message with others is cheaper than sending it alone.
constexpr std::size_t small_bytes = 64 << 10;
constexpr std::size_t most_packed_bytes = 16 << 20;

// A user-defined MPI operation gets no context pointer, so its state is global. Only one reduction
// runs at a time.
Combiner running_combiner = Combiner::add;
void (*running_loop)(const void*, void*, int) = nullptr;

template <class T>
void combine_all(const void* from, void* into, int count) {
  const auto* first = static_cast<const T*>(from);
  auto* second = static_cast<T*>(into);
  std::transform(first, first + count, second, second,
                 [combiner = running_combiner](T a, T b) { return combine(combiner, a, b); });
}

std::pair<MPI_Datatype, MPI_Op> operation_for(DType dtype, Combiner combiner) {
  if (combiner == Combiner::add && is_floating(dtype))
    return {dtype == f32 ? MPI_FLOAT : MPI_DOUBLE, MPI_SUM};
  static MPI_Op own = MPI_OP_NULL;
  if (own == MPI_OP_NULL) {
    // NOLINTNEXTLINE(readability-non-const-parameter): MPI fixes the signature.
    const auto run = [](void* from, void* into, int* count, MPI_Datatype*) {
      running_loop(from, into, *count);
    };
    MPI_Op_create(run, /*commute=*/1, &own);
  }
  running_combiner = combiner;
  dtypes::visit(dtype, []<class T>(T) {
    // Narrow dtypes have been widened by now.
    if constexpr (Element<T>) running_loop = combine_all<T>;
  });
  return {opaque_type(itemsize(dtype)), own};
}

std::size_t working_bytes(const Buffer& array) {
  return array.size() * itemsize(dtypes::widened(array.dtype()));
}

std::byte* pack(const Buffer& array, std::byte* to) {
  dtypes::visit(array.dtype(), [&]<class T>(T) {
    if constexpr (Element<T>) {
      std::copy_n(array.data(), array.byte_size(), to);
    } else {
      for (std::size_t i = 0; const T element : array.elements<T>()) {
        if constexpr (std::integral<decltype(element.value())>)
          to[i++] = static_cast<std::byte>(element.value());
        else
          reinterpret_cast<float*>(to)[i++] = element.value();
      }
    }
  });
  return to + working_bytes(array);
}

const std::byte* unpack(const std::byte* from, const Buffer& array) {
  dtypes::visit(array.dtype(), [&]<class T>(T) {
    if constexpr (Element<T>) {
      std::copy_n(from, array.byte_size(), array.data());
    } else {
      for (std::size_t i = 0; T& element : array.elements<T>()) {
        if constexpr (std::integral<decltype(element.value())>)
          element = T::wrapped(std::to_integer<std::uint64_t>(from[i++]));
        else
          element = T::nearest(reinterpret_cast<const float*>(from)[i++]);
      }
    }
  });
  return from + working_bytes(array);
}

class Reducer {
public:
  Reducer(const Exchange& exchange, MPI_Comm group, std::span<const Buffer> inputs,
          std::span<const Buffer> outputs)
      : exchange_(exchange), group_(group), inputs_(inputs), outputs_(outputs) {}

  void run() {
    std::uint64_t merged = 0; // One bit for each dtype.
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      const DType dtype = dtypes::widened(inputs_[i].dtype());
      const std::uint64_t bit = std::uint64_t{1} << static_cast<int>(dtype);
      if (is_small(i)) {
        if ((std::exchange(merged, merged | bit) & bit) != 0) continue;
        for (std::size_t first = i; first < inputs_.size();) first = run_small(first, dtype);
      } else if (dtypes::is_narrow(inputs_[i].dtype())) {
        std::byte* staged = staging(working_bytes(inputs_[i]));
        pack(inputs_[i], staged);
        call(MPI_IN_PLACE, staged, outputs_[i].size(), dtype);
        unpack(staged, outputs_[i]);
      } else {
        call(inputs_[i].data(), outputs_[i].data(), outputs_[i].size(), dtype);
      }
    }
  }

private:
  static std::byte* staging(std::size_t bytes) {
    static auto& memory = *new std::vector<std::byte>;
    if (memory.size() < bytes) memory.resize(bytes);
    return memory.data();
  }

  [[nodiscard]] bool is_small(std::size_t i) const {
    return exchange_.kind == Exchange::Kind::all_reduce && inputs_[i].byte_size() <= small_bytes;
  }

  /// Sends the small arrays of one dtype, from `first` on, as one. Returns where it stopped.
  std::size_t run_small(std::size_t first, DType dtype) {
    const auto belongs = [&](std::size_t i) {
      return is_small(i) && dtypes::widened(inputs_[i].dtype()) == dtype;
    };
    std::size_t bytes = 0, end = first;
    for (; end < inputs_.size() && bytes < most_packed_bytes; ++end)
      if (belongs(end)) bytes += working_bytes(inputs_[end]);
    std::byte* const staged = staging(bytes);
    std::byte* to = staged;
    for (std::size_t i = first; i < end; ++i)
      if (belongs(i)) to = pack(inputs_[i], to);
    call(MPI_IN_PLACE, staged, bytes / itemsize(dtype), dtype);
    const std::byte* from = staged;
    for (std::size_t i = first; i < end; ++i)
      if (belongs(i)) from = unpack(from, outputs_[i]);
    return end;
  }

  void call(const void* from, void* to, std::size_t results, DType dtype) {
    if (results == 0) return;
    const auto [type, operation] = operation_for(dtype, exchange_.combiner);
    if (exchange_.kind == Exchange::Kind::all_reduce)
      MPI_Allreduce(from, to, static_cast<int>(results), type, operation, group_);
    else
      MPI_Reduce_scatter_block(from, to, static_cast<int>(results), type, operation, group_);
  }

  const Exchange& exchange_;
  MPI_Comm group_;
  std::span<const Buffer> inputs_, outputs_;
};

} // namespace

MPI_Datatype opaque_type(std::size_t bytes) {
  switch (bytes) {
  case 1: return MPI_UINT8_T;
  case 2: return MPI_UINT16_T;
  case 4: return MPI_UINT32_T;
  case 8: return MPI_UINT64_T;
  default: return MPI_C_DOUBLE_COMPLEX;
  }
}

void reduce(const Exchange& exchange, MPI_Comm group, std::span<const Buffer> inputs,
            std::span<const Buffer> outputs) {
  Reducer(exchange, group, inputs, outputs).run();
}

} // namespace top::replicas
