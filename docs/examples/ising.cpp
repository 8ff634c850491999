// Finds the ground state of the Ising chain H = -sum Z(i) Z(i+1) - field * sum X(i) as a matrix
// product state. Each step makes one site's tensor the best for the others as they stand, and the
// result is compared with the exact energy, which free fermions give.
#include <top/top.h>

#include <algorithm>

using top::Array;
using top::Arrays;
using top::einsum;
using top::f64;

namespace {

constexpr int sites = 24;
constexpr int bond = 12;
constexpr int sweeps = 4;

/// One site of H as a matrix product operator, with the axes (left, right, out, in).
Array site_operator(const Array& field) {
  const Array one = top::eye(2, f64), none = top::zeros({2, 2}, f64);
  const Array x = top::array({{0.0, 1.0}, {1.0, 0.0}}), z = top::array({{1.0, 0.0}, {0.0, -1.0}});
  return top::reshape(top::stack({one, z, -field * x, none, none, -z, none, none, one}),
                      {3, 3, 2, 2});
}

/// Selects the operator's first row at the left end, and its last column at the right end.
Array edge(int position) { return top::reshape(top::eye(3, f64)[position], {1, 3, 1}); }

/// <state|operator|state> as one network. A tensor of the state has the axes (left, spin, right).
Array sandwich(const Arrays& state, const Array& site, const Array& left, const Array& right) {
  // Each cut between sites has five labels: three bonds, and the two spins that follow.
  Arrays tensors{left, right};
  std::vector<top::Subscripts::Labels> labels{{0, 1, 2}, {5 * sites, 5 * sites + 1, 5 * sites + 2}};
  for (int i = 0; i < sites; ++i) {
    const int here = 5 * i, next = here + 5;
    tensors.insert(tensors.end(), {state[i], site, state[i]});
    labels.insert(labels.end(), {{here, here + 3, next},
                                 {here + 1, next + 1, here + 3, here + 4},
                                 {here + 2, here + 4, next + 2}});
  }
  return einsum({labels, {}}, tensors);
}

Array energy(const Arrays& state, const Array& field) {
  const Array one = top::ones({1, 1, 1}, f64), identity = top::eye(2, f64).reshape({1, 1, 2, 2});
  return sandwich(state, site_operator(field), edge(0), edge(2)) /
         sandwich(state, identity, one, one);
}

/// Minus the sum of the singular values of the fermions' hopping matrix.
Array exact_energy(const Array& field) {
  return -top::sum(
      top::linalg::svdvals(field * top::eye(sites, f64) + top::eye(sites, sites, 1, f64)));
}

/// The tensor of least energy between two environments.
Array best_tensor(const Array& left, const Array& site, const Array& right) {
  const Array h = einsum("awb,wvst,cvd->ascbtd", left, site, right);
  const top::Shape shape{left.shape(0), 2, right.shape(0)};
  const top::Dim size = top::element_count(shape);
  const auto [values, vectors] = top::linalg::eigh(h.reshape({size, size}));
  return vectors(top::all, 0).reshape(shape);
}

/// Makes a tensor an isometry, and takes it into the environment on its left.
std::pair<Array, Array> absorb(const Array& tensor, const Array& left, const Array& site) {
  const auto [q, r] = top::linalg::qr(tensor.reshape({-1, tensor.shape(2)}));
  const Array isometry = q.reshape(tensor.shape());
  return {isometry, einsum("awb,asc,wvst,btd->cvd", left, isometry, site, isometry)};
}

} // namespace

int main() {
  const Array field = top::scalar(1.0); // The critical point, which is the hardest.
  const auto width = [](int cut) { return std::min(bond, 1 << std::min(cut, sites - cut)); };
  Arrays state;
  for (int i = 0; i < sites; ++i)
    state.push_back(top::random::normal(top::random::key(i), {width(i), 2, width(i + 1)}, f64));

  // Each sweep goes to the right and then mirrors the chain. The first only builds environments.
  const auto optimise = top::jit(best_tensor);
  const auto advance = top::jit(absorb);
  Array site = site_operator(field);
  Arrays environments(sites + 1);
  environments.front() = edge(0);
  environments.back() = edge(2);
  for (int sweep = 0; sweep < sweeps; ++sweep) {
    for (int i = 0; i < sites; ++i) {
      if (sweep > 0) state[i] = optimise(environments[i], site, environments[i + 1]);
      if (i + 1 < sites)
        std::tie(state[i], environments[i + 1]) = advance(state[i], environments[i], site);
    }
    std::ranges::reverse(state);
    std::ranges::reverse(environments);
    for (Array& tensor : state) tensor = tensor.transpose();
    site = top::transpose(site, {1, 0, 2, 3});
  }

  // At the minimum, the derivative in the field with the state held fixed is that of the minimum.
  const auto [found, slope] = top::value_and_grad<1>(energy)(state, field);
  const auto [exact, exact_slope] = top::value_and_grad(exact_energy)(field);
  fmt::print("energy        {:.10f}, exactly {:.10f}\n", found.item<double>(),
             exact.item<double>());
  fmt::print("magnetisation {:.10f}, exactly {:.10f}\n", -slope.item<double>() / sites,
             -exact_slope.item<double>() / sites);
  return top::allclose(found, exact, 1e-9, 0) & top::allclose(slope, exact_slope, 1e-6, 0) ? 0 : 1;
}
