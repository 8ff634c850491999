#include "stablehlo/import/mesh.h"

namespace top::ir::hlo {
namespace {

int64_t productOf(AxesRef sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), int64_t{1}, std::multiplies());
}

/// A field of a record, or an element of a list, of the kind that it must have.
template <class Kind>
Kind expect(const Site& s, mlir::Attribute attribute) {
  const auto found = llvm::dyn_cast_if_present<Kind>(attribute);
  if (!found) s.fail("its replica groups are not axes of a mesh");
  return found;
}

int64_t countOf(const Site& s, llvm::StringRef key) {
  const auto* found = llvm::find_if(s.module().attributes, [&](mlir::NamedAttribute attribute) {
    return attribute.getName() == key;
  });
  if (found == s.module().attributes.end()) return 1;
  const auto count = llvm::dyn_cast<mlir::IntegerAttr>(found->getValue());
  if (!count || count.getInt() < 1 || count.getInt() > maxDevices)
    s.fail("the module's {} must be an integer from 1 to {}", key.str(), maxDevices);
  return count.getInt();
}

Grid::Groups repeated(const Grid::Groups& groups, int64_t copies, int64_t step, int64_t scale) {
  Grid::Groups all;
  for (int64_t copy = 0; copy < copies; ++copy)
    for (const AxesRef group : groups)
      all.push_back(
          llvm::map_to_vector<4>(group, [&](int64_t id) { return (copy * step) + (id * scale); }));
  return all;
}

} // namespace

Grid::Grid(const Site& s)
    : replicas(countOf(s, "mhlo.num_replicas")), partitions(countOf(s, "mhlo.num_partitions")) {
  if (size() > maxDevices) s.fail("the module is for more than {} devices", maxDevices);
}

Grid::Groups Grid::acrossPartitions(const Groups& groups) const {
  return repeated(groups, replicas, partitions, 1);
}
Grid::Groups Grid::acrossReplicas(const Groups& groups) const {
  return repeated(groups, partitions, 1, partitions);
}

Grid::Groups Grid::acrossBoth(const Groups& groups) const {
  Groups all(groups.size());
  for (const auto [i, part] : llvm::enumerate(acrossReplicas(groups)))
    all[i % all.size()].append(part);
  return all;
}

void readShardy(const Site& site, llvm::StringRef text, llvm::function_ref<void(Scanner&)> reader) {
  try {
    Scanner in(site.b.getContext(), text, "");
    reader(in);
  } catch (const Error& error) {
    site.fail("cannot read its shardings: {}", error.message());
  }
}

Mesh::Mesh(Scanner& in) {
  in.expect("<");
  in.expect("[");
  in.list("]", [&] {
    std::string name = in.string();
    in.expect("=");
    if (!addAxis(std::move(name), in.size())) in.expected("a smaller mesh");
  });
  Axes devices;
  if (in.take(",") && in.takeKeyword("device_ids") && in.take("=") && in.take("["))
    in.list("]", [&] { devices.push_back(in.size()); });
  in.expect(">");
  // A mesh without axes names the one device that something runs on.
  if (!setDevices(names_.empty() ? Axes() : devices)) in.expected("each device of the mesh once");
}

Mesh::Mesh(const Site& site, mlir::Attribute attribute) {
  if (const auto name = llvm::dyn_cast_if_present<mlir::StringAttr>(attribute)) {
    const mlir::StringAttr text = site.module().meshes.lookup(name);
    if (!text) site.fail("there is no sdy.mesh @{}", name.str());
    readShardy(site, text, [&](Scanner& in) { *this = Mesh(in); });
    return;
  }
  const auto mesh = expect<mlir::DictionaryAttr>(site, attribute);
  for (const mlir::Attribute each : expect<mlir::ArrayAttr>(site, mesh.get("axes"))) {
    const auto axis = expect<mlir::DictionaryAttr>(site, each);
    if (!addAxis(expect<mlir::StringAttr>(site, axis.get("name")).str(),
                 expect<mlir::IntegerAttr>(site, axis.get("size")).getInt()))
      site.fail("its mesh must have from 1 to {} devices", maxDevices);
  }
  Axes devices;
  if (const mlir::Attribute listed = mesh.get("device_ids"))
    for (const llvm::APInt& id : expect<mlir::DenseIntElementsAttr>(site, listed)) {
      devices.push_back(id.getSExtValue());
      if (std::ssize(devices) > maxDevices) break;
    }
  if (!setDevices(devices)) site.fail("its mesh must list each device once");
}

bool Mesh::addAxis(std::string name, int64_t size) {
  if (size < 1 || size > maxDevices / productOf(sizes_) || sizes_.size() == maxRank) return false;
  names_.push_back(std::move(name));
  sizes_.push_back(size);
  return true;
}

bool Mesh::setDevices(Axes devices) {
  const Axes inOrder = axesBetween(0, productOf(sizes_));
  devices_ = devices.empty() ? inOrder : devices;
  llvm::sort(devices);
  return devices.empty() || devices == inOrder;
}

Mesh::Part Mesh::axis(int64_t number) const {
  return {.stride = productOf(AxesRef(sizes_).drop_front(number + 1)), .size = sizes_[number]};
}

std::optional<Mesh::Part> Mesh::factorOf(Part axis, int64_t before, int64_t size) {
  if (before < 1 || size < 1 || axis.size % before != 0 || axis.size / before % size != 0)
    return std::nullopt;
  return Part{.stride = axis.stride * (axis.size / before / size), .size = size};
}

bool Mesh::overlap(Part a, Part b) {
  const auto isOutside = [](Part major, Part minor) {
    return major.stride % (minor.stride * minor.size) == 0;
  };
  return !isOutside(a, b) && !isOutside(b, a);
}

std::vector<Axes> Mesh::groupsAlong(llvm::ArrayRef<Part> parts) const {
  int64_t groupSize = 1;
  for (const Part& part : parts) groupSize *= part.size;
  // By the place of their first members.
  std::map<int64_t, Axes> groups;
  for (const int64_t place : axesBetween(0, deviceCount())) {
    int64_t first = place;
    int64_t member = 0;
    for (const Part& part : parts) {
      const int64_t digit = place / part.stride % part.size;
      first -= digit * part.stride;
      member = member * part.size + digit;
    }
    groups.try_emplace(first, groupSize).first->second[member] = devices_[place];
  }
  const auto members = llvm::make_second_range(groups);
  return {members.begin(), members.end()};
}

std::vector<Axes> groupsAlongMesh(const Site& site, mlir::DictionaryAttr attribute) {
  const Mesh mesh(site, attribute.get("mesh"));
  llvm::SmallVector<Mesh::Part> parts;
  for (const mlir::Attribute each : expect<mlir::ArrayAttr>(site, attribute.get("axes"))) {
    const auto reference = expect<mlir::DictionaryAttr>(site, each);
    const std::string name = expect<mlir::StringAttr>(site, reference.get("name")).str();
    const auto* found = llvm::find(mesh.names(), name);
    if (found == mesh.names().end()) site.fail("its mesh has no axis '{}'", name);
    Mesh::Part part = mesh.axis(found - mesh.names().begin());
    if (const mlir::Attribute factor = reference.get("sub_axis_info")) {
      // The product of the factors before it, and its own size.
      const auto pair = expect<mlir::ArrayAttr>(site, factor);
      const auto at = [&](size_t i) {
        return pair.size() == 2 ? expect<mlir::IntegerAttr>(site, pair[i]).getInt() : 0;
      };
      const int64_t before = at(0), size = at(1);
      const std::optional<Mesh::Part> found = Mesh::factorOf(part, before, size);
      if (!found)
        site.fail("({}){} is no factor of the axis '{}', of {}", before, size, name, part.size);
      part = *found;
    }
    if (llvm::any_of(parts, [&](Mesh::Part other) { return Mesh::overlap(part, other); }))
      site.fail("its replica groups name the axis '{}' twice", name);
    if (part.size > 1) parts.push_back(part);
  }
  return mesh.groupsAlong(parts);
}

} // namespace top::ir::hlo
