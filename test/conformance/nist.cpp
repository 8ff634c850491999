// Holds `least_squares`, with its defaults, to NIST's certified regressions. TOP_NIST_DATA names
// the folder of their files, which are not part of the project.
#include "../../tools/bench/solvers/nist.h"

int main() try {
  constexpr int skipped = 77;
  const char* folder = std::getenv("TOP_NIST_DATA");
  if (folder == nullptr) return skipped;
  std::array<int, 2> missed{};
  int wrong_errors = 0;
  const auto check = [&](const std::string& name, const nist::Problem& problem,
                         const nist::Residuals& f) {
    const auto fit = top::jit([&](const top::Array& guess) {
      const auto solution = top::least_squares(f, guess, {.on_failure = top::OnFailure::nan});
      return std::pair(solution, top::standard_errors(f, solution.x));
    });
    fmt::print("{:10}", name);
    for (const int start : {0, 1}) {
      const auto [solution, errors] = fit(top::array(problem.starts[start]));
      const double digits = nist::digits(solution.x.to_vector<double>(), problem.certified);
      const double of_errors = nist::digits(errors.to_vector<double>(), problem.deviations);
      fmt::print("  {:4.1f} digits, {:4.1f} of the errors, {:4} steps", digits, of_errors,
                 solution.info.steps.item<int>());
      missed[start] += digits < 4;
      // The residuals of Lanczos1 are rounding errors, of which a double has only the first digits.
      wrong_errors += digits >= 4 && of_errors < (name == "Lanczos1" ? 2 : 4);
    }
    fmt::print("\n");
  };
  nist::for_each_model([&](const std::vector<std::string>& names, int unknowns, auto model) {
    for (const std::string& name : names) {
      const nist::Problem problem(folder, name, unknowns);
      check(name, problem, nist::residuals_of(problem, model));
    }
  });
  fmt::print("missed {} from the first start, and {} from the second; {} have wrong errors\n",
             missed[0], missed[1], wrong_errors);
  return missed[0] > 1 || missed[1] > 0 || wrong_errors > 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
