// The named axes along which JAX arranges devices.
#pragma once

#include "stablehlo/import/site.h"
#include "stablehlo/parse/scanner.h"

namespace top::ir::hlo {

/// StableHLO has a grid of replicas by partitions, and Top's replicas are its cells in row-major
/// order.
struct Grid {
  using Groups = std::vector<Axes>;

  explicit Grid(const Site& s);
  /// The number of devices. It is 1 if the module declares none, and then the ops' groups give it.
  [[nodiscard]] int64_t size() const { return replicas * partitions; }

  /// Groups of partitions, repeated in each replica.
  [[nodiscard]] Groups acrossPartitions(const Groups& groups) const;
  /// Groups of replicas, repeated in each partition.
  [[nodiscard]] Groups acrossReplicas(const Groups& groups) const;
  /// Groups of replicas, each with all its partitions.
  [[nodiscard]] Groups acrossBoth(const Groups& groups) const;

  int64_t replicas, partitions;
};

class Mesh {
public:
  /// An axis, or a factor of one: `size` places that lie `stride` apart in row-major order.
  struct Part {
    int64_t stride = 1, size = 1;
  };

  Mesh() = default;
  /// From Shardy's `<["a"=2, "b"=2], device_ids=[3, 2, 1, 0]>`.
  explicit Mesh(Scanner& in);
  /// From the name of an `sdy.mesh`, or from StableHLO's own attribute.
  Mesh(const Site& site, mlir::Attribute attribute);

  [[nodiscard]] llvm::ArrayRef<std::string> names() const { return names_; }
  [[nodiscard]] int64_t deviceCount() const { return std::ssize(devices_); }
  [[nodiscard]] Part axis(int64_t number) const;

  /// The factor of an axis that has this `size`, after factors whose product is `before`.
  [[nodiscard]] static std::optional<Part> factorOf(Part axis, int64_t before, int64_t size);
  static bool overlap(Part a, Part b);

  /// The groups of devices that differ only along `parts`, each in the order of those, major first.
  /// The parts must not overlap.
  [[nodiscard]] std::vector<Axes> groupsAlong(llvm::ArrayRef<Part> parts) const;

private:
  /// These are false if the mesh is then too large, or does not have each device once.
  bool addAxis(std::string name, int64_t size);
  bool setDevices(Axes devices);

  std::vector<std::string> names_;
  Axes sizes_, devices_;
};

/// Runs `reader` on the text of one of Shardy's attributes.
void readShardy(const Site& site, llvm::StringRef text, llvm::function_ref<void(Scanner&)> reader);

/// The groups that a `#stablehlo.replica_group_mesh_axes` stands for.
std::vector<Axes> groupsAlongMesh(const Site& site, mlir::DictionaryAttr attribute);

} // namespace top::ir::hlo
