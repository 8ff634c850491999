// Compiled code for a closure, on the devices where its arguments live.
#pragma once

#include "trace/scope.h"
#include "trace/split.h"

#include <top/module.h>
#include <top/transforms/partition.h>

namespace top::detail {

/// The places of a closure's arguments. One without a place, or past the end, is a number or a
/// constant: it belongs to the program, and goes wherever that needs it.
using Places = llvm::SmallVector<std::optional<Place>, 4>;

/// Those of a closure's arguments, which are whole past the end.
using Shardings = std::vector<ir::Sharding>;
/// Empty if none is split.
Shardings shardings_of(std::span<const Buffer> arguments);

/// A scalar in main memory has no place. That of a split array is its part's.
std::optional<Place> place_if_any(const Buffer& argument);
bool all_main(const Places& places);
/// Whether any op takes an array to another place.
bool has_moves(mlir::ModuleOp module);

class Executable {
public:
  /// Uses up a finished closure. Each op runs where its operands are, and mixing places is an
  /// error. What depends on no placed argument runs on `device`, if there is no such argument.
  Executable(Closure closure, const Places& places, const Shardings& shardings, Device device = {});

  /// Leaves the arguments null, so that those which are donated can be updated in place.
  [[nodiscard]] std::vector<Buffer> operator()(std::span<Buffer> arguments) const;
  /// An argument that will be passed many times, moved now if every call would move it.
  [[nodiscard]] Buffer placed(const Buffer& argument) const {
    return whole_ && !Split::of(argument) ? argument.to(home_.device, home_.space) : argument;
  }

private:
  /// Values are numbered: the arguments, and then the results of each stage in turn.
  struct Stage {
    Place place;
    Entry entry;
    std::vector<std::size_t> inputs;
  };
  class Splitter;
  void check_shared(std::span<const Buffer> arguments) const;
  [[nodiscard]] std::vector<Buffer> run_on_parts(std::span<Buffer> arguments) const;

  Place home_;
  std::optional<Entry> whole_; ///< The whole program, unless it has stages.
  std::vector<Stage> stages_;
  std::vector<std::size_t> results_;
  /// These are empty unless the program is partitioned.
  transforms::Parts parts_;
  SourceLocation source_;
  std::vector<Spec> whole_results_;
};

} // namespace top::detail
