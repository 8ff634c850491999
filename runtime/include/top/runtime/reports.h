// The host functions through which programs print and fail. The runtime has them built in.
#pragma once

#include <top/buffer.h>
#include <top/error.h>

namespace top::reports {

/// Prints its inputs. Its text is their format.
inline constexpr const char* print = "top.debug_print";
/// Fails if its first input is true. Its text is a `placed` format for the others.
inline constexpr const char* check = "top.check";
/// Fails. Its input says whether the `{}` in its `placed` text is a NaN or an infinity.
inline constexpr const char* nan = "top.report_nan";

/// A message along with the place that it is about.
std::string placed(const SourceLocation& where, std::string_view message);
/// A source file's name without its folders, which say more of an author's machine than of an
/// error.
std::string_view without_folders(std::string_view path);
/// The text of a call of the host function `name`, with any place in it shortened in that way.
std::string without_folders(std::string_view name, std::string_view text);
/// The message of a call of `check` or `nan`, with its short place, and `?` for each of its values.
std::string without_values(std::string_view name, std::string_view text);
/// Says that a call with collectives has failed, so that this replica's later ones are not paired
/// with those that it skipped.
void note_skipped_collectives();
/// A scalar is formatted as the number that it is, so that `{:.3f}` works.
std::string format_values(std::string_view format, std::span<const Buffer> values);

} // namespace top::reports
