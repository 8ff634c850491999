// The table of functions that JAX calls, which each file fills in for its own kind of object.
#pragma once

#include <exception>
#include <string_view>
#include <xla/pjrt/c/pjrt_c_api.h>

namespace top::pjrt {

/// A new error for the caller to destroy, or null if there is no failure.
PJRT_Error* to_error(const std::exception_ptr& failure);

/// Implements a function of the API by a lambda on its arguments, which may throw.
template <class Args, class Body>
void define(PJRT_Error* (*&slot)(Args*), Body) {
  slot = [](Args* args) -> PJRT_Error* {
    try {
      Body()(*args);
      return nullptr;
    } catch (...) {
      return to_error(std::current_exception());
    }
  };
}

/// Returns a string or a list, which must outlive the caller's use of it.
template <class Range, class Pointer>
void give(Range&& range, Pointer& data, std::size_t& size) {
  data = range.data();
  size = range.size();
}

/// In XLA's text, as `{1,0}`. It lasts as long as the process.
const std::string* row_major_layout(std::size_t rank);
PJRT_Extension_Base* layouts_extension(PJRT_Extension_Base* next);

void define_buffers(PJRT_Api& api);
void define_client(PJRT_Api& api);
void define_events(PJRT_Api& api);
void define_executables(PJRT_Api& api);
void define_execution(PJRT_Api& api);

} // namespace top::pjrt
