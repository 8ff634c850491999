#include "stablehlo/import/annotations.h"

namespace top::ir::hlo {
namespace {

Axes readSizes(Scanner& in, llvm::StringRef open, llvm::StringRef close, int64_t product) {
  Axes sizes;
  in.expect(open);
  in.list(close, [&] {
    if (sizes.emplace_back(in.size()) < 1 || product % sizes.back() != 0)
      in.expected("a factor of the number of devices");
    product /= sizes.back();
  });
  if (product != 1) in.expected("sizes whose product is the number of devices");
  return sizes;
}

/// `0,2,1,3`, or `<=[2,2]T(1,0)` for the same: the numbers in that shape, transposed.
Axes readDevices(Scanner& in, int64_t count) {
  Axes devices;
  if (!in.take("<=")) {
    do devices.push_back(in.size());
    while (in.take(","));
    if (!std::ranges::is_permutation(devices, axesBetween(0, count)))
      in.expected("each device once");
    return devices;
  }
  const Axes shape = readSizes(in, "[", "]", count), inOrder = axesBetween(0, std::ssize(shape));
  Axes order;
  if (in.take("T("))
    in.list(")", [&] { order.push_back(in.size()); });
  else
    order = inOrder;
  if (!std::ranges::is_permutation(order, inOrder)) in.expected("a permutation");
  devices = {0};
  for (const int64_t axis : order) {
    const int64_t stride = llvm::product_of(AxesRef(shape).drop_front(axis + 1));
    for (const int64_t first : std::exchange(devices, {}))
      for (const int64_t step : llvm::seq(shape[axis])) devices.push_back(first + step * stride);
  }
  return devices;
}

/// `{devices=[2,1,2]<=[4] last_tile_dim_replicate}`. In its other forms nothing is cut.
Spread readTiles(const Site& s, Scanner& in, int64_t rank) {
  const Grid grid(s);
  Spread spread{.sharding = Sharding(rank)};
  in.expect("{");
  if (!in.takeKeyword("devices")) return spread;
  in.expect("=");
  const Axes tiles = readSizes(in, "[", "]", grid.partitions),
             devices = readDevices(in, grid.partitions);
  if (std::ssize(tiles) < rank) in.expected("a number of tiles for each axis");
  int64_t stride = grid.partitions;
  for (auto [cut, count] : llvm::zip(spread.sharding, tiles)) {
    stride /= count;
    Axes parts(grid.size());
    for (const auto [place, device] : llvm::enumerate(devices))
      for (const int64_t replica : llvm::seq(grid.replicas))
        parts[replica * grid.partitions + device] = static_cast<int64_t>(place) / stride % count;
    cut = Cut(parts);
  }
  return spread;
}

} // namespace

MeshSharding::MeshSharding(const Site& s, Scanner& in) {
  in.expect("<");
  if (in.takeKeyword("mesh")) {
    mesh_ = Mesh(in);
  } else {
    const mlir::StringAttr text = s.module().meshes.lookup(in.name("@"));
    if (!text) in.expected("the name of an sdy.mesh");
    readShardy(s, text, [&](Scanner& own) { mesh_ = Mesh(own); });
  }
  if (const int64_t count = Grid(s).partitions;
      count != mesh_.deviceCount() && mesh_.deviceCount() != 1)
    in.expected(fmt::format("a mesh of mhlo.num_partitions = {} devices", count));
  in.expect(",");
  in.expect("[");
  in.list("]", [&] {
    axes_.push_back(readParts(in));
    in.takeWord(); // A priority.
  });
  while (in.take(",")) {
    const bool isUnreduced = in.takeWord() == "unreduced";
    in.expect("=");
    if (Parts parts = readParts(in); isUnreduced) unreduced_ = std::move(parts);
  }
  in.expect(">");
}

MeshSharding::Parts MeshSharding::readParts(Scanner& in) {
  Parts parts;
  in.expect("{");
  in.list("}", [&] {
    if (in.take("?")) {
      isOpen_ = true;
      return;
    }
    const std::string name = in.string();
    const int64_t axis = llvm::find(mesh_.names(), name) - mesh_.names().begin();
    std::optional<Mesh::Part> part;
    if (axis < std::ssize(mesh_.names())) part = mesh_.axis(axis);
    if (part && in.take(":(")) {
      const int64_t before = in.size();
      in.expect(")");
      part = Mesh::factorOf(*part, before, in.size());
    }
    if (!part || llvm::any_of(used_, [&](const auto& other) {
          return other.first == name && Mesh::overlap(*part, other.second);
        }))
      in.expected("distinct axes of the mesh");
    if (part->size > 1) parts.push_back(used_.emplace_back(name, *part));
  });
  return parts;
}

std::vector<Axes> MeshSharding::groupsAlong(const Site& s, const Parts& parts,
                                            const std::vector<std::string>* only) const {
  llvm::SmallVector<Mesh::Part> chosen;
  for (const auto& [name, part] : parts)
    if (only == nullptr || llvm::is_contained(*only, name)) chosen.push_back(part);
  return Grid(s).acrossPartitions(mesh_.groupsAlong(chosen));
}

std::vector<Axes> MeshSharding::groups(const Site& s, const std::vector<std::string>& names,
                                       std::optional<int64_t> axis) const {
  if (axis) return groupsAlong(s, *axis < 0 ? unreduced_ : axes_[*axis], &names);
  Parts all;
  for (const auto [number, name] : llvm::enumerate(mesh_.names()))
    all.emplace_back(name, mesh_.axis(static_cast<int64_t>(number)));
  return groupsAlong(s, all, &names);
}

Spread MeshSharding::spread(const Site& s, ArrayType array,
                            const std::vector<std::string>* only) const {
  // What runs on one device has a sharding without axes, whatever its rank.
  if (std::ssize(axes_) != array.getRank() && !mesh_.names().empty())
    s.fail("a sharding does not fit {}", array.getSpec());
  Spread spread{.unreduced = cutOf(groupsAlong(s, unreduced_, only)), .isOpen = isOpen_};
  for (const Parts& parts : axes_) spread.sharding.push_back(cutOf(groupsAlong(s, parts, only)));
  spread.sharding.resize(array.getRank());
  return spread;
}

Cut cutOf(const std::vector<Axes>& groups) {
  if (groups[0].size() == 1) return {};
  Axes parts(groups.size() * groups[0].size());
  for (const AxesRef group : groups)
    for (const auto [part, id] : llvm::enumerate(group)) parts[id] = static_cast<int64_t>(part);
  return Cut(parts);
}

std::optional<Spread> spreadIn(const Site& s, const Attributes& attributes, ArrayType array) {
  std::optional<Spread> spread;
  for (const llvm::StringRef key : {"sharding", "sdy.sharding", "mhlo.sharding"})
    if (const auto text =
            llvm::dyn_cast_if_present<mlir::StringAttr>(findAttribute(attributes, key));
        text && !text.empty())
      readShardy(s, text, [&](Scanner& in) {
        spread = key == "mhlo.sharding" ? readTiles(s, in, array.getRank())
                                        : MeshSharding(s, in).spread(s, array);
      });
  return spread;
}

} // namespace top::ir::hlo
