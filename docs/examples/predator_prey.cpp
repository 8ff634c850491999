// Fits the Lotka-Volterra equations to the lynx and hare pelts, with standard errors.
//
//   predator_prey [PLOT.svg]
#include "pelts.h"

using top::Array;

namespace {

struct Populations {
  Array hare, lynx;
};

struct Model {
  Array alpha, beta, gamma, delta;
  Populations start;
};

Populations simulate(const Model& m, const Array& times) {
  const auto rates = [&](const Populations& p, const Array& /*time*/) {
    return Populations{(m.alpha - m.beta * p.lynx) * p.hare, (m.delta * p.hare - m.gamma) * p.lynx};
  };
  return top::odeint(rates, m.start, times);
}

Array errors_in_logarithms(const Model& m) {
  const auto [hare, lynx] = simulate(m, top::arange(years + 1));
  return top::log(top::stack({hare / top::array(hare_pelts), lynx / top::array(lynx_pelts)}));
}

} // namespace

int main(int argc, char** argv) try {
  const Model guess{0.7, 0.03, 0.7, 0.03, {hare_pelts[0], lynx_pelts[0]}};
  const auto [fit, info] = top::least_squares(errors_in_logarithms, guess);
  const top::Arrays errors = top::tree_leaves(top::standard_errors(errors_in_logarithms, fit));
  for (std::size_t i = 0; i < errors.size(); ++i) {
    fmt::print("{:<12}{:10.7f} ± {:.7f}\n", top::tree_paths(fit)[i],
               top::tree_leaves(fit)[i].item<double>(), errors[i].item<double>());
  }
  fmt::print("{:<12}{:10.7f}\n", "misfit", top::square(info.residual).item<double>());

  const auto [hare, lynx] = simulate(fit, top::linspace(0, years, 400));
  plot_pelts(hare, lynx, argc > 1 ? argv[1] : "predator_prey.svg");
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
