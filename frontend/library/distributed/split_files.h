// Distributed arrays in files, which hold them whole, so that any number of replicas can read them.
#pragma once

#include <top/array_file.h>

namespace top::detail {

/// `write_arrays`, by the first replica, for arrays of which some are split. All replicas call it,
/// and it returns or throws on all.
void write_split_arrays(const std::filesystem::path& path, std::vector<NamedArray> arrays);

} // namespace top::detail
