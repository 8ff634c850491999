// An extended Kalman filter for a small drone, to be compiled into firmware. It writes two files
// into the folder that it is given: the filter as a program, and a made-up flight to test that on.
//
// The state is a position, a velocity, and roll, pitch and yaw. The gyroscopes and the thrust drive
// it, a small network models the drag, and the readings are the distances to five beacons.
#include <top/top.h>

#include <fmt/os.h>
#include <fmt/ranges.h>

using top::Array;
using top::f32;
using top::slice;

namespace {

constexpr int states = 9, inputs = 4, beacons = 5, hidden = 16, steps = 100;
constexpr float period = 0.02F;

/// Stands in for weights that training has found.
Array weights(int rows, int columns) {
  std::vector<float> values;
  for (int k = rows; k < rows + rows * columns; ++k)
    values.push_back(static_cast<float>(std::sin(k * k) / std::sqrt(columns)));
  return top::array(values, {rows, columns});
}

Array drag(const Array& velocity) {
  const Array first = tanh(matmul(weights(hidden, 3), velocity));
  return matmul(weights(3, hidden), tanh(matmul(weights(hidden, hidden), first)));
}

Array move(const Array& x, const Array& u) {
  const Array velocity = x[slice(3, 6)], s = sin(x[slice(6, 9)]), c = cos(x[slice(6, 9)]);
  const Array up =
      top::stack({c[2] * s[1] * c[0] + s[2] * s[0], s[2] * s[1] * c[0] - c[2] * s[0], c[1] * c[0]});
  const Array turn = (u[1] * s[0] + u[2] * c[0]) / c[1];
  const Array rates = top::stack({u[0] + turn * s[1], u[1] * c[0] - u[2] * s[0], turn});
  const Array acceleration = u[3] * up - top::array({0.0F, 0.0F, 9.81F}) + drag(velocity);
  return x + period * top::concatenate({velocity, acceleration, rates});
}

Array ranges(const Array& x) {
  const Array places = top::array({{5.0F, 0.0F, 0.0F},
                                   {-5.0F, 1.0F, 3.0F},
                                   {0.0F, 6.0F, 1.0F},
                                   {1.0F, -6.0F, 4.0F},
                                   {0.0F, 0.0F, 8.0F}});
  return sqrt(sum(square(places - x[slice(3)]), 1));
}

std::pair<Array, Array> step(const Array& x, const Array& p, const Array& u, const Array& z) {
  const Array a = top::jacfwd(move)(x, u), predicted = move(x, u);
  const Array spread = matmul(matmul(a, p), transpose(a)) + 1e-4 * top::eye(states, f32);
  const Array h = top::jacfwd(ranges)(predicted), cross = matmul(h, spread);
  const Array factor =
      top::linalg::cholesky(matmul(cross, transpose(h)) + 0.01 * top::eye(beacons, f32));
  top::check(top::all(isfinite(factor)), "the covariance is no longer positive definite");
  // With the gain in two halves, the covariance loses a product that is symmetric to the last bit.
  const auto whiten = [&](const Array& b) {
    return top::linalg::triangular_solve(factor, b, {.lower = true});
  };
  const Array half = whiten(cross);
  return {predicted + matmul(whiten(z - ranges(predicted)), half),
          spread - matmul(transpose(half), half)};
}

std::string c_array(std::string_view name, const Array& values) {
  return fmt::format("static const float {}[] = {{{:a}}};\n", name,
                     fmt::join(values.to_vector<float>(), ", "));
}

/// The inputs and the readings, and where the reference interpreter ends up with them.
std::string flight() {
  const auto reference = top::jit(step, {.device = "interp"});
  Array truth = top::array({0.5F, -0.3F, 1.0F, 0.0F, 0.0F, 0.0F, 0.0F, 0.0F, 0.0F});
  Array x = top::zeros({states}, f32).to("interp"), p = top::eye(states, f32).to("interp");
  top::Arrays all_inputs, all_readings;
  for (int i = 0; i < steps; ++i) {
    const Array waves = sin(top::array({0.11F, 0.07F, 0.03F, 0.05F}) * i);
    all_inputs.push_back(0.3 * waves + top::array({0.0F, 0.0F, 0.0F, 9.81F}));
    truth = move(truth, all_inputs.back());
    all_readings.push_back(ranges(truth) +
                           0.05 * top::random::normal(top::random::key(i), {beacons}, f32));
    std::tie(x, p) =
        reference(x, p, all_inputs.back().to("interp"), all_readings.back().to("interp"));
  }
  return fmt::format("enum {{ steps = {} }};\n", steps) +
         c_array("inputs", top::stack(all_inputs)) + c_array("readings", top::stack(all_readings)) +
         c_array("expected_state", x) + c_array("expected_covariance", p);
}

} // namespace

int main(int argc, char** argv) {
  const std::string folder = argc > 1 ? argv[1] : ".";
  const top::Graph graph =
      top::trace(step, top::spec(f32, {states}), top::spec(f32, {states, states}),
                 top::spec(f32, {inputs}), top::spec(f32, {beacons}))
          .named({"state", "covariance", "input", "reading"}, {"next_state", "next_covariance"});
  fmt::output_file(folder + "/filter.mlir").print("{}", graph.to_string());
  fmt::output_file(folder + "/flight.h").print("{}", flight());
}
