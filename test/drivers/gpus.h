// These tests need the stand-in drivers and a Vulkan device: run them with CTest, or with
// `with_stand_ins`.
#pragma once

#include "stand_in/machine.h"

#include <top/top.h>

#include <random>

namespace top::test {

inline bool is_tested(Backend backend) {
  return compiled(backend) && (backend != Backend::vulkan || TOP_TEST_VULKAN);
}

/// Those of the devices that this build can test.
inline std::vector<Device> devices(std::initializer_list<Device> wanted) {
  std::vector<Device> found(wanted);
  std::erase_if(found, [](Device device) { return !is_tested(device.backend()); });
  return found;
}

inline stand_in::Machine& machine_of(Device device) {
  return device.backend() == Backend::cuda ? stand_in::cuda_machine() : stand_in::hip_machine();
}

/// Small whole numbers, whose sums and products are exact in any order.
inline Array whole(const Spec& spec, unsigned seed = 1) {
  std::mt19937 random(seed);
  const Buffer bytes = Buffer::allocate({i8, spec.shape});
  for (std::int8_t& element : bytes.elements<std::int8_t>()) element = random() % 5 - 2;
  return Array(bytes).astype(spec.dtype);
}

/// Empty if the arrays are equal.
inline std::string difference(const Array& actual, const Array& expected) {
  if (actual.spec() != expected.spec()) return to_string(actual.spec());
  const auto elements = [](const Array& x) { return x.to(Device()).to_vector<double>(); };
  const std::vector<double> got = elements(actual), wanted = elements(expected);
  const auto [found, right] = std::ranges::mismatch(got, wanted);
  if (found == got.end()) return "";
  return fmt::format("{} at {}, not {}", *found, found - got.begin(), *right);
}

/// Several kernels, one after the other.
inline Array centred(const Array& x) {
  const Array rows = sort(x - max(x, 1)(all, newaxis), 1);
  const Array columns = rows - min(rows, 0);
  return columns + sum(columns);
}

inline Array interpreted_centred(const Array& x) { return jit(centred, {.device = "interp"})(x); }

/// What `work` throws.
inline Error error_of(const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    return error;
  }
  return {ErrorKind::internal, "nothing was thrown"};
}

} // namespace top::test
