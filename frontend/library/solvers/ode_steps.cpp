// The coefficients, with those of the dense output, are from Hairer and Wanner, "Solving Ordinary
// Differential Equations", volumes I and II.
#include "library/solvers/ode_steps.h"

#include <top/control.h>
#include <top/creation.h>
#include <top/elementwise.h>
#include <top/jacobian.h>
#include <top/layout.h>
#include <top/linalg.h>
#include <top/products.h>
#include <top/reductions.h>

#include <llvm/ADT/STLFunctionalExtras.h>

namespace top::detail {
namespace {

/// The rows as a matrix, filled up with zeros.
Array table(std::initializer_list<std::initializer_list<double>> rows, std::size_t columns,
            DType dtype) {
  std::vector<double> elements;
  for (const std::initializer_list<double> row : rows) {
    elements.insert(elements.end(), row);
    elements.resize(elements.size() + columns - row.size());
  }
  return convert(array(elements, {rows.size(), columns}), dtype);
}

Array run_stages(Stages form, std::int64_t count, Array rows,
                 llvm::function_ref<Array(const Index&, const Index&, const Array&)> stage) {
  if (form == Stages::rolled)
    return top::scan([&](const Array& so_far,
                         const Array& i) { return std::pair(stage(i, i + 1, so_far), none); },
                     rows, top::arange(count))
        .first;
  for (std::int64_t i = 0; i < count; ++i) rows = stage(i, i + 1, rows);
  return rows;
}

} // namespace

Array Segment::at(const Array& part) const {
  return y + part * (change + (1 - part) * (bend[0] + part * (bend[1] + (1 - part) * bend[2])));
}

OdeStep dormand_prince(const Field& f, const Array& y, const Array& slope, const Array& t,
                       const Array& h, Stages form) {
  constexpr std::int64_t stages = 7;
  const Array a = table({{1.0 / 5},
                         {3.0 / 40, 9.0 / 40},
                         {44.0 / 45, -56.0 / 15, 32.0 / 9},
                         {19372.0 / 6561, -25360.0 / 2187, 64448.0 / 6561, -212.0 / 729},
                         {9017.0 / 3168, -355.0 / 33, 46732.0 / 5247, 49.0 / 176, -5103.0 / 18656},
                         {35.0 / 384, 0, 500.0 / 1113, 125.0 / 192, -2187.0 / 6784, 11.0 / 84}},
                        stages, y.dtype());
  const Array c = convert(array({1.0 / 5, 3.0 / 10, 4.0 / 5, 8.0 / 9, 1.0, 1.0}), y.dtype());
  const Array weights = table(
      {{71.0 / 57600, 0, -71.0 / 16695, 71.0 / 1920, -17253.0 / 339200, 22.0 / 525, -1.0 / 40},
       {-12715105075.0 / 11282082432, 0, 87487479700.0 / 32700410799, -10690763975.0 / 1880347072,
        701980252875.0 / 199316789632, -1453857185.0 / 822651844, 69997945.0 / 29380423}},
      stages, y.dtype());

  const auto stage = [&](const Index& i, const Index& next, const Array& slopes) {
    return slopes.at(next).set(f(y + h * matmul(a[i], slopes), t + c[i] * h));
  };
  const Array k =
      run_stages(form, stages - 1, zeros({stages, y.size()}, y.dtype()).at(0).set(slope), stage);
  const Array change = h * matmul(a[-1], k), first = h * slope - change;
  // The last two stages are at the same time, so their difference shows the Jacobian.
  const Array stiffness = sqrt(sum(square(k[6] - k[5])) / sum(square(matmul(a[-1] - a[-2], k))));
  return {{y, change, stack({first, change - h * k[-1] - first, h * matmul(weights[1], k)})},
          y + change,
          h * matmul(weights[0], k),
          k[-1],
          stiffness};
}

OdeStep rodas(const Field& f, const Array& y, const Array& slope, const Array& t, const Array& h,
              Stages form) {
  constexpr std::int64_t stages = 6;
  constexpr double gamma = 0.25;
  const Array a =
      table({{},
             {1.544},
             {0.9466785280815826, 0.2557011698983284},
             {3.314825187068521, 2.896124015972201, 0.9986419139977817},
             {1.221224509226641, 6.019134481288629, 12.53708332932087, -0.6878860361058950},
             {1.221224509226641, 6.019134481288629, 12.53708332932087, -0.6878860361058950, 1}},
            stages, y.dtype());
  const Array couplings =
      table({{},
             {-5.6688},
             {-2.430093356833875, -0.2063599157091915},
             {-0.1073529058151375, -9.594562251023355, -20.47028614809616},
             {7.496443313967647, -10.24680431464352, -33.99990352819905, 11.70890893206160},
             {8.083246795921522, -7.981132988064893, -31.52159432874371, 16.31930543123136,
              -6.058818238834054}},
            stages, y.dtype());
  const Array c = convert(array({0.0, 0.386, 0.21, 0.63, 1.0, 1.0}), y.dtype());
  const Array drifts = convert(array({0.25, -0.1043, 0.1035, -0.0362, 0.0, 0.0}), y.dtype());
  const Array bends = table({{10.12623508344586, -7.487995877610167, -34.80091861555747,
                              -7.992771707568823, 1.025137723295662},
                             {-0.6762803392801253, 6.087714651680015, 16.43084320892478,
                              24.76722511418386, -6.594389125716872},
                             {}},
                            stages, y.dtype());

  const Jacobian both = jacfwd<0, 1>(f)(y, t);
  const linalg::LuFactors factors =
      linalg::lu_factor(eye(y.size(), y.dtype()) / (gamma * h) - both.block(0, 0));
  const auto stage = [&](const Index& i, const Index&, const Array& parts) {
    const Array rhs = f(y + matmul(a[i], parts), t + c[i] * h) + matmul(couplings[i], parts) / h +
                      h * drifts[i] * both.block(0, 1);
    return parts.at(i).set(linalg::lu_solve(factors, rhs));
  };
  const Array k = run_stages(form, stages, zeros({stages, y.size()}, y.dtype()), stage);
  const Array change = matmul(a[-1], k) + k[-1];
  return {{y, change, matmul(bends, k)}, y + change, k[-1], slope, zeros_like(h)};
}

} // namespace top::detail
