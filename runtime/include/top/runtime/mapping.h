// Files in the address space, which can be passed over without becoming resident as a whole.
#pragma once

#include <top/buffer.h>

#include <functional>
#include <memory>
#include <string_view>

namespace top {

/// Stores go to the file, if it `is_writable`. Null if that fails, with `errno` set.
std::shared_ptr<void> map_file(int descriptor, std::size_t size, bool is_writable);
/// If `array` is in such a mapping, gives its pages back to the system's cache of files.
void release_pages(const Buffer& array);
/// Calls `read` on each stretch of some megabytes, and then releases that.
void pass_over(std::string_view bytes, const std::function<void(std::string_view)>& read);

} // namespace top
