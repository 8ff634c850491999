// Reads how an array is spread over the devices, in Shardy's notation or in GSPMD's.
#pragma once

#include "stablehlo/import/mesh.h"

namespace top::ir::hlo {

/// `<@mesh, [{"a", "b"}, {?}], unreduced={"c"}>`
class MeshSharding {
public:
  MeshSharding(const Site& s, Scanner& in);

  /// By the axes of the mesh that have these names, or by all. Throws unless it fits `array`.
  [[nodiscard]] Spread spread(const Site& s, ArrayType array,
                              const std::vector<std::string>* only = nullptr) const;
  /// The groups of devices that differ along these of the mesh's axes, in so far as they cut an
  /// `axis` of the array, or else altogether. The axis -1 stands for those that are unreduced.
  [[nodiscard]] std::vector<Axes> groups(const Site& s, const std::vector<std::string>& names,
                                         std::optional<int64_t> axis = {}) const;

private:
  using Parts = std::vector<std::pair<std::string, Mesh::Part>>;
  Parts readParts(Scanner& in);
  [[nodiscard]] std::vector<Axes> groupsAlong(const Site& s, const Parts& parts,
                                              const std::vector<std::string>* only) const;

  Mesh mesh_;
  std::vector<Parts> axes_;
  Parts unreduced_, used_;
  bool isOpen_ = false;
};

/// What the attributes of an op, an argument or a result say of `array`, if anything.
std::optional<Spread> spreadIn(const Site& s, const Attributes& attributes, ArrayType array);

/// The cut that gives member i of each group part i.
Cut cutOf(const std::vector<Axes>& groups);

} // namespace top::ir::hlo
