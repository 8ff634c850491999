// Solves an equation with `odeint`, or differentiates the sum of its states' squares in the
// logarithms of its parameters. It takes the problem as JSON, and prints the result and the time as
// JSON.
#include "clock.h"

#include <top/top.h>

#include <nlohmann/json.hpp>

using top::Array;

namespace {

Array robertson(const Array& y, const Array& k) {
  const Array a = k[0] * y[0], b = k[1] * y[1] * y[1], c = k[2] * y[1] * y[2];
  return top::stack({c - a, a - b - c, b});
}

Array van_der_pol(const Array& y, const Array& k) {
  return top::stack({y[1], k[0] * (1 - y[0] * y[0]) * y[1] - k[1] * y[0]});
}

} // namespace

int main(int argc, char** argv) try {
  if (argc != 2) throw std::runtime_error("usage: bench_odes PROBLEM");
  const nlohmann::json problem = nlohmann::json::parse(argv[1]);
  const auto numbers = [&](const char* key) {
    return top::array(problem.at(key).get<std::vector<double>>());
  };
  const auto field = problem.at("equation") == "robertson" ? robertson : van_der_pol;
  const top::OdeOptions options{.tolerance = problem.at("tolerance").get<double>(),
                                .absolute_tolerance = problem.at("absolute").get<double>()};
  const auto solve = [&](const Array& logs) {
    const Array k = top::exp(logs);
    return top::odeint([&](const Array& y, const Array&) { return field(y, k); }, numbers("start"),
                       numbers("times"), options);
  };
  const auto loss = [&](const Array& logs) { return top::sum(top::square(solve(logs))); };
  const auto run = top::jit([&](const Array& logs) {
    return problem.at("gradient") == true ? top::grad(loss)(logs) : solve(logs);
  });
  const Array logs = top::log(numbers("parameters"));
  Array result;
  const double first_ms = milliseconds([&] { result = run(logs); }),
               top_ms = median_ms([&] { return run(logs); });
  const nlohmann::json report{{"result", result.to_vector<double>()},
                              {"top_ms", top_ms},
                              {"compile_ms", first_ms - top_ms}};
  fmt::print("{}\n", report.dump());
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
