// The steps of `read_inputs` that follow the matching of names.
#pragma once

#include "src/files/formats.h"

#include <top/signature.h>

namespace top {

/// An array that the command line gives.
struct Input : StoredArray {
  std::string origin;   ///< The file's name, or empty for a literal.
  std::size_t word = 0; ///< Which word of the command line gave it.
  bool ordered = false; ///< It was given by itself, or has a number in its bundle.

  /// `arr_0` and the like are no names.
  [[nodiscard]] bool is_anonymous() const;
};

/// The input of each argument, or null.
using Assignment = std::vector<const Input*>;

/// Gives `rest` to the arguments that have no input. Every anonymous or ordered one is used, the
/// ordered ones in their order. The others may only go to arguments without a name. Throws unless
/// that leaves exactly one way.
void assign_rest(const Signature& signature, std::span<const Input* const> rest,
                 Assignment& assignment);

/// Whether the dtype is right or can be converted, and the fixed sizes agree.
bool could_fit(const Spec& wanted, const Input& input);
/// The input's array, in the argument's dtype if it could fit. Throws if the array cannot be read,
/// or if that dtype cannot hold one of its values.
Buffer as_argument(const Signature& signature, std::size_t index, const Input& input);

[[noreturn]] void refuse_input(std::string message, const std::string& origin = {});

} // namespace top
