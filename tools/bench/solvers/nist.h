// The 27 nonlinear regressions of NIST's Statistical Reference Datasets: their models, and a reader
// of their files.
#pragma once

#include <top/top.h>

#include <cmath>
#include <filesystem>
#include <fstream>
#include <numbers>
#include <sstream>

namespace nist {

struct Problem {
  Problem(const std::filesystem::path& folder, const std::string& name, std::size_t unknowns) {
    const std::filesystem::path path = folder / (name + ".dat");
    std::ifstream file(path);
    constexpr int last_of_header = 60;
    int number = 0;
    for (std::string line; std::getline(file, line);) {
      std::istringstream words(line);
      std::string parameter, equals;
      double a = 0, b = 0, c = 0, d = 0;
      if (++number > last_of_header && words >> a >> b) {
        words >> c;
        // Nelson's model is of the logarithm.
        y.push_back(name == "Nelson" ? std::log(a) : a);
        x.push_back(b);
        z.push_back(c);
      } else if (words >> parameter >> equals >> a >> b >> c >> d && equals == "=") {
        starts[0].push_back(a);
        starts[1].push_back(b);
        certified.push_back(c);
        deviations.push_back(d);
      }
    }
    if (certified.size() != unknowns || y.empty())
      throw std::runtime_error(path.string() + " is missing, or is not NIST's file of that name");
  }

  std::array<std::vector<double>, 2> starts;
  std::vector<double> certified, deviations;
  std::vector<double> y, x, z; ///< The response, and the predictors.
};

/// The fewest significant digits to which the values agree.
inline double digits(const std::vector<double>& found, const std::vector<double>& certified) {
  double fewest = 11;
  for (std::size_t i = 0; i < found.size(); ++i) {
    const double error = std::abs(found[i] / certified[i] - 1);
    fewest = std::isnan(error) ? 0 : std::min(fewest, std::max(0.0, -std::log10(error)));
  }
  return fewest;
}

/// Calls `visit(names, unknowns, model)`, with the number of unknowns as a type.
template <class Visit>
void for_each_model(Visit visit) {
  using std::atan, std::cos, std::exp, std::pow, std::sin, std::sqrt, std::numbers::pi;
  const auto square = [](const auto& v) { return v * v; };
#define MODEL(unknowns, formula, ...)                                                              \
  visit(std::vector<std::string>{__VA_ARGS__}, std::integral_constant<int, unknowns>(),            \
        [=](const auto* b, const auto& x, [[maybe_unused]] const auto& z) { return formula; })
  MODEL(3, b[0] * pow(b[1] + x, -1.0 / b[2]), "Bennett5");
  MODEL(2, b[0] * (1.0 - exp(-b[1] * x)), "BoxBOD", "Misra1a");
  MODEL(3, exp(-b[0] * x) / (b[1] + b[2] * x), "Chwirut1", "Chwirut2");
  MODEL(2, b[0] * pow(x, b[1]), "DanWood");
  MODEL(9,
        b[0] + b[1] * cos(pi / 6 * x) + b[2] * sin(pi / 6 * x) + b[4] * cos(2 * pi * x / b[3]) +
            b[5] * sin(2 * pi * x / b[3]) + b[7] * cos(2 * pi * x / b[6]) +
            b[8] * sin(2 * pi * x / b[6]),
        "ENSO");
  MODEL(3, b[0] / b[1] * exp(-0.5 * square((x - b[2]) / b[1])), "Eckerle4");
  MODEL(8,
        b[0] * exp(-b[1] * x) + b[2] * exp(-square((x - b[3]) / b[4])) +
            b[5] * exp(-square((x - b[6]) / b[7])),
        "Gauss1", "Gauss2", "Gauss3");
  MODEL(7, (b[0] + x * (b[1] + x * (b[2] + x * b[3]))) / (1.0 + x * (b[4] + x * (b[5] + x * b[6]))),
        "Hahn1", "Thurber");
  MODEL(5, (b[0] + x * (b[1] + x * b[2])) / (1.0 + x * (b[3] + x * b[4])), "Kirby2");
  MODEL(6, b[0] * exp(-b[1] * x) + b[2] * exp(-b[3] * x) + b[4] * exp(-b[5] * x), "Lanczos1",
        "Lanczos2", "Lanczos3");
  MODEL(4, b[0] * x * (x + b[1]) / (x * (x + b[2]) + b[3]), "MGH09");
  MODEL(3, b[0] * exp(b[1] / (x + b[2])), "MGH10");
  MODEL(5, b[0] + b[1] * exp(-x * b[3]) + b[2] * exp(-x * b[4]), "MGH17");
  MODEL(2, b[0] * (1.0 - 1.0 / square(1.0 + b[1] * x / 2.0)), "Misra1b");
  MODEL(2, b[0] * (1.0 - 1.0 / sqrt(1.0 + 2.0 * b[1] * x)), "Misra1c");
  MODEL(2, b[0] * b[1] * x / (1.0 + b[1] * x), "Misra1d");
  MODEL(3, b[0] - b[1] * x * exp(-b[2] * z), "Nelson");
  MODEL(3, b[0] / (1.0 + exp(b[1] - b[2] * x)), "Rat42");
  MODEL(4, b[0] / pow(1.0 + exp(b[1] - b[2] * x), 1.0 / b[3]), "Rat43");
  MODEL(4, b[0] - b[1] * x - atan(b[2] / (x - b[3])) / pi, "Roszman1");
#undef MODEL
}

using Residuals = std::function<top::Array(const top::Array&)>;

template <class Model>
Residuals residuals_of(const Problem& problem, Model model) {
  return [model, x = top::array(problem.x), y = top::array(problem.y), z = top::array(problem.z)](
             const top::Array& b) { return model(top::unstack(b).data(), x, z) - y; };
}

} // namespace nist
