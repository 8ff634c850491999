#pragma once

#include <top/buffer.h>
#include <top/runtime/abi.h>

#include <functional>

namespace top {

/// A GPU's side of one call. All addresses but `host` are the device's. Any function may throw:
/// `invoke` keeps the exception from generated code, and after one calls only `finish`.
class Executor {
public:
  virtual ~Executor() = default;

  /// Uninitialised memory for a result.
  virtual Buffer result(Spec spec) = 0;
  /// Memory that lasts until the call's work has ended. `bytes` is positive.
  virtual void* temporary(std::size_t bytes) = 0;

  // As in `abi::Services`.
  virtual void launch(std::int64_t kernel, std::int64_t blocks, const std::int64_t* words) = 0;
  virtual void copy(void* to, const void* from, std::size_t bytes) = 0;
  virtual void clear(void* to, std::size_t bytes) = 0;
  virtual void read(void* host, const void* from, std::size_t bytes) = 0;
  virtual void write(void* to, const void* host, std::size_t bytes) = 0;
  virtual bool multiply(const abi::Product& product) = 0;

  /// Null unless the device is NVIDIA's.
  virtual void* cuda_stream() = 0;
  /// Starts the work so far, and lets a vendor's library add more to the device's stream.
  virtual void lend_stream(const std::function<void()>& enqueue) = 0;

  /// Waits, and returns the device's seconds for the work asked for since the last `time`.
  virtual double time() = 0;
  /// The code has returned. Starts whatever has not been started.
  virtual void finish() = 0;
};

} // namespace top
