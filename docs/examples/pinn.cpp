// Solves the damped oscillator u'' + 2 d u' + w^2 u = 0, with u(0) = 1 and u'(0) = 0, by training
// a network to satisfy the equation. It sees no data: the loss is made of its own derivatives.
#include <top/top.h>

#include <cmath>

using top::Array;

namespace {

constexpr double damping = 0.5;
constexpr double frequency = 4;
constexpr double duration = 2;
constexpr int steps = 3000;

struct Network {
  Array w1, b1, w2, b2, w3;
};

/// The solution at one time. Its form meets both initial conditions.
Array u(const Array& t, const Network& net) {
  const Array hidden = top::tanh(top::matmul(top::tanh(t * net.w1 + net.b1), net.w2) + net.b2);
  return 1 + top::square(top::tanh(2 * t)) * top::dot(hidden, net.w3);
}

Array residual(const Array& t, const Network& net) {
  const auto velocity = top::grad(u);
  const auto acceleration = top::grad(velocity);
  return acceleration(t, net) + 2 * damping * velocity(t, net) + frequency * frequency * u(t, net);
}

Array loss(const Network& net, const Array& times) {
  return top::mean(top::square(top::vmap(residual, top::in_axes(0, top::none))(times, net)));
}

Array exact(const Array& t) {
  const double w = std::sqrt(frequency * frequency - damping * damping);
  return top::exp(-damping * t) * (top::cos(w * t) + damping / w * top::sin(w * t));
}

} // namespace

int main() {
  using top::random::normal;
  const auto [k1, k2, k3] = top::random::split<3>(top::random::key(0));
  Network net{normal(k1, {16}), normal(k2, {16}), normal(k3, {16, 16}) / 4, top::zeros({16}),
              top::zeros({16})};
  const Array times = top::linspace(0, duration, 64, top::f32);

  const auto step = top::jit([&](const Network& now, const top::AdamState<Network>& state) {
    const top::Adam adam{.learning_rate = 0.02 * (1 - state.count.astype(top::f32) / steps)};
    return adam.step(now, top::grad(loss)(now, times), state);
  });
  auto state = top::Adam{}.init(net);
  for (int i = 0; i < steps; ++i) std::tie(net, state) = step(net, state);

  const Array t = top::linspace(0, duration, 201, top::f32);
  const Array solution = top::vmap(u, top::in_axes(0, top::none))(t, net);
  const auto error = top::max(top::abs(solution - exact(t))).item<double>();
  fmt::print("largest distance from the exact solution: {:.1e}\n", error);
  return error < 0.01 ? 0 : 1;
}
