// The expected values are those of SciPy and NumPy, or of JAX for what only it has.
#include "expect.h"

using namespace top;
using test::doubles;
using test::expect;
using test::literal;
using test::ramp;
namespace la = top::linalg;

TEST_CASE("more functions of matrices") {
  const Array a = ramp({3, 3}) + 2 * eye(3, f64), b = ramp({2, 2}) + eye(2, f64), c = ramp({3, 2});
  expect(stack({la::cond(a), la::cond(a, 1), la::cond(a, -2),
                la::cond(a, la::MatrixNorm::frobenius), la::cond(c)}),
         "5xf64=1.7805001269,2.9515544502,0.56163994873,3.3594810647,4.3626411486");
  expect(stack({la::cond(0 * a), la::cond(0 * a, 1)}), "2xf64=inf,inf");
  expect(la::sqrtm(a), "3x3xf64=1.4372599553,0.31878566137,-0.10519394758,-0.28479253036,1."
                       "6195168033,0.23188814584,-0.23833686845,-0.16358555021,1.6947046258");
  expect(la::sqrtm(array({{0.0, -2.0}, {2.0, 0.0}})), "2x2xf64=1,-1,1,1");
  expect(la::sqrtm(diag(doubles({0, 4, 0}))), "3x3xf64=0,0,0,0,2,0,0,0,0");
  CHECK(all(isnan(la::sqrtm(array({{-1, 0}, {0, 4}})))));
  CHECK(all(isnan(la::sqrtm(array({{0, 1}, {0, 0}})))));
  expect(imag(la::sqrtm(complex(diag(doubles({-9, 4})), 0))), "2x2xf64=3,0,0,0");
  expect(la::solve_sylvester(a, b, c), "3x2xf64=0.094085174194,0.57367363711,-0.098110064006,-0."
                                       "21323382382,0.15013643919,0.31339420977");
  expect(la::polar(c).u, "3x2xf64=-0.51537522287,0.74842218719,-0.16805458392,-0.56591772861,0."
                         "84032495885,0.34583428714");
  expect(la::polar(c).p, "2x2xf64=0.45816063504,0.31549657858,0.31549657858,1.5422631099");
  expect(la::polar(a, la::PolarSide::left).p,
         "3x3xf64=2.1779955519,0.11229462091,-0.54076394567,0.11229462091,2.7637398484,0."
         "25386585451,-0.54076394567,0.25386585451,2.947855294");
  expect(la::block_diag(array({{1, 2}, {3, 4}}).astype(i64), array({5, 6}), 7),
         "4x5xi64=1,2,0,0,0,3,4,0,0,0,0,0,5,6,0,0,0,0,0,7");
  expect(block({{eye(2, f64), ones({2, 1})}, {doubles({5, 6}), 7}}), "3x3xf64=1,0,1,0,1,1,5,6,7");
  expect(diagonal(ramp({2, 3, 2}), 1),
         "2x2xf64=-0.25554110203,-0.96139749188,-0.92581468233,-0.14899902581");
  expect(la::diagonal(ramp({2, 3, 2}), -1),
         "2x2xf64=-0.25554110203,0.79848711262,0.85916181486,-0.14899902581");
  CHECK_FAILS(shape_mismatch, "a x + x b cannot be", la::solve_sylvester(a, a, c));
}

TEST_CASE("their derivatives agree with differences") {
  const Array a = ramp({3, 3}) + 2 * eye(3, f64), v = flip(ramp({3, 3}));
  const std::function<Array(const Array&)> functions[] = {
      [](const Array& m) { return sum(sin(la::sqrtm(m))); },
      [&](const Array& m) { return sum(sin(la::polar(m).u * v + la::polar(m).p)); },
      [&](const Array& m) { return sum(sin(la::solve_sylvester(m, m * m, v + m))); }};
  // At the identity, every eigenvalue and singular value repeats.
  const Array points = stack({a, eye(3, f64)});
  for (const auto& f : functions) {
    const auto many = jit(vmap(f));
    CHECK_CLOSE(sum(vmap(grad(f))(points) * v, {1, 2}),
                (many(points + 1e-5 * v) - many(points - 1e-5 * v)) / 2e-5, 1e-7);
  }
}

TEST_CASE("reductions pass over NaN") {
  const Array x = literal("3x4xf64=3,nan,-1,8,nan,nan,nan,nan,2,2,nan,0.5");
  expect(nanprod(x, 1), "3xf64=-24,1,2");
  expect(nanmax(x, 1), "3xf64=8,nan,2");
  expect(nanmin(x, 1), "3xf64=-1,nan,0.5");
  expect(nanmedian(x, 1), "3xf64=3,nan,2");
  expect(nanvar(x, 1), "3xf64=13.555555556,nan,0.5");
  expect(nancumsum(x, 1), "3x4xf64=3,3,2,10,0,0,0,0,2,4,4,4.5");
  expect(nancumprod(x, 1), "3x4xf64=3,3,-3,-24,1,1,1,1,2,4,4,2");
  expect(nanstd(x, 0, ddof(1), keepdims), "1x4xf64=0.70710678119,nan,nan,5.3033008589");
  expect(nanpercentile(x, array({10, 75}), 1), "2x3xf64=-0.2,nan,0.8,5.5,nan,2");
  expect(nanquantile(x, 0.3), "f64=1.25");
  expect(nanargmax(x, 1), "3xi64=3,-1,0");
  expect(nanargmin(x), "i64=2");
  expect(nanargmax(doubles({NAN, -INFINITY})), "i64=1");
  expect(grad([](const Array& v) { return nanstd(v) + nanmax(v); })(x[0]),
         "4xf64=-0.030178582014,0,-0.39232156618,1.4225001482");
}

TEST_CASE("segments, partitions and positions") {
  const Array data = ramp({5, 2}), ids = array({2, 0, 2, 9, 0});
  expect(segment_max(data, ids, 3),
         "3x2xf64=0.85916181486,0.39674057313,-inf,-inf,0.49411335114,0.99166481045");
  expect(segment_min(data, ids, 3),
         "3x2xf64=-0.25554110203,-0.92581468233,inf,inf,0,0.79848711262");
  expect(segment_prod(data, ids, 3), "3x2xf64=-0.21955115699,-0.36730824768,1,1,0,0.79183157119");
  expect(partition(ids.astype(i64), 2)[2], "i64=2");
  expect(argpartition(ids, -1)[-1], "i64=3");
  CHECK_FAILS(invalid_argument, "5 is out of range", partition(ids, 5));
  expect(stack(unravel_index(array({0, 7, -1}), {2, 3, 2})), "3x3xi64=0,1,1,0,0,2,0,1,1");
  expect(stack(tree_leaves(triu_indices(3, 1))), "2x3xi64=0,0,1,1,2,2");
  expect(stack(tree_leaves(tril_indices(2, 0, 4))), "2x3xi64=0,1,1,0,0,1");
}

TEST_CASE("positions and distinct values have sizes from data") {
  const Array data = ramp({5, 2}), x = literal("8xf64=3,nan,1,3,-0,nan,1,0");
  expect(argwhere(data > 0.5), "3x2xi64=0,1,2,1,4,0");
  expect(jit(argwhere)(data > 0.5), "3x2xi64=0,1,2,1,4,0");
  CHECK(jit(flatnonzero)(data > 2).size() == 0);
  expect(vmap([](const Array& row) { return nonzero(row > 0, 2, -1)[0]; })(data),
         "5x2xi64=1,-1,-1,-1,0,1,-1,-1,0,1");
  for (const Unique& found : {unique_all(x), jit(unique_all)(x)}) {
    expect(found.values, "4xf64=-0,1,3,nan");
    expect(found.indices, "4xi64=4,2,0,1");
    expect(found.inverse_indices, "8xi64=2,3,1,2,0,3,1,0");
    expect(found.counts, "4xi64=2,2,2,2");
  }
  const auto masked = [](const Array& v) {
    const Array mask = v > 0;
    return v.at(mask).set(v[mask] * (v + 1)[mask] / mean(v[mask]));
  };
  expect(jit(masked)(data), "5x2xf64=0,2.7895061692,-0.25554110203,-0.92581468233,1.0426926425,2."
                            "0282496744,-0.69987468759,-0.61813711224,2.2559960309,0.78265171084");
  expect(grad([&](const Array& v) { return sum(masked(v)); })(data),
         "5x2xf64=1,1.6997929055,1,1,0.29434687363,1.1541190385,1,1,1.325508385,0.019295556009");
  expect(jit([](const Array& v) { return v[v(all, 0) < 0]; })(data),
         "2x2xf64=-0.25554110203,-0.92581468233,-0.69987468759,-0.61813711224");
}

TEST_CASE("differences, fits and splines") {
  const Array t = doubles({0, 0.5, 2, 2.5, 4}), y = ramp({5, 2}), at = doubles({-1, 0.5, 1.2, 5});
  expect(gradient(y(all, 0)),
         "5xf64=-0.25554110203,0.24705667557,-0.22216679278,0.18252423186,1.5590365025");
  expect(gradient(y, t, 0),
         "5x2xf64=-0.51108220405,-3.8349589856,-0.25836924418,-2.5888356067,-1.6660396492,-1."
         "8375527048,-1.531142641,-1.9557900564,1.0393576683,0.67658512358");
  CHECK_FAILS(rank_mismatch, "an axis", gradient(y));
  expect(unwrap(6 * y, 0), "5x2xf64=0,5.9499888627,-1.5332466122,7.0114825204,-3.3185052003,4."
                           "7909226757,-4.1992481256,2.5743626338,-1.128214418,2.3804434388");
  expect(unwrap(doubles({0, 2, -3, 9}), 0, 4), "4xf64=0,2,1,1");
  expect(polyfit(t, y, 2), "3x2xf64=0.13753417595,0.13166085225,-0.35698776044,-0.51015766984,-0."
                           "0067812884628,0.34906942914");
  expect(polyfit(1e6 * t, y(all, 0), 3, t + 1) * doubles({1e18, 1e12, 1e6, 1}),
         "4xf64=0.45265332083,-2.7639433016,4.2631442958,-0.9491748365");
  expect(cubic_spline(t, y)(at), "4x2xf64=5.3799932234,17.660663419,-0.25554110203,-0.92581468233,"
                                 "0.42513443392,-0.15851205235,19.399211184,24.471856552");
  expect(cubic_spline(t, y(all, 0), SplineEnds::natural)(at, 2),
         "4xf64=-7.9595313464,3.9797656732,-0.94313215611,-3.9747755044");
  expect(vmap(grad(cubic_spline(t, y(all, 0), SplineEnds::clamped)))(at),
         "4xf64=15.96543972,-0.15209497664,1.3061974967,-11.169950569");
  expect(cubic_spline(t[slice(2)], y(slice(2), 1))(at),
         "4xf64=4.826623796,-0.92581468233,-3.6102859722,-18.183130117");
  expect(cubic_spline(t[slice(3)], y(slice(3), 1))(at),
         "4xf64=8.5649939327,-0.92581468233,-1.5167986957,37.892421932");
  CHECK(all(isnan(cubic_spline(flip(t), y)(at))));
}

TEST_CASE("map_coordinates") {
  const Arrays at{doubles({-1.3, 0.5, 3.9, 6.2}), doubles({0.25, -2.5, 1, 1.4})};
  expect(map_coordinates(ramp({5, 2}), at, 1, "constant", 7), "4xf64=7,7,0.29525280459,7");
  expect(map_coordinates(ramp({5, 2}), at, 1, "nearest", 7),
         "4xf64=0.24791620261,-0.12777055101,0.29525280459,0.39674057313");
  expect(map_coordinates(ramp({5, 2}), at, 1, "wrap", 7),
         "4xf64=0.31665746497,-0.047422743476,0.29525280459,-0.39081667856");
  expect(map_coordinates(ramp({5, 2}), at, 1, "mirror", 7),
         "4xf64=-0.12511461052,-0.047422743476,0.29525280459,0.40984903638");
  expect(map_coordinates(ramp({5, 2}), at, 1, "reflect", 7),
         "4xf64=0.046608492699,0.032925064062,0.29525280459,-0.33481226726");
  expect(map_coordinates(ramp({5, 2}), at, 0, "mirror", 7),
         "4xf64=-0.25554110203,-0.92581468233,0.39674057313,0.79848711262");
  CHECK_FAILS(invalid_argument, "the mode must be", map_coordinates(at[0], {at[1]}, 1, "edge"));
}

TEST_CASE("associative_scan and conv_transpose") {
  using Affine = std::pair<Array, Array>;
  const auto compose = [](const Affine& a, const Affine& b) {
    return Affine(a.first * b.first, b.first * a.second + b.second);
  };
  const auto recur = [&](const Array& x) {
    return associative_scan(compose, Affine(x, x + 1), {.reverse = true, .axis = 1}).second;
  };
  for (int n = 0; n < 9; ++n)
    CHECK_CLOSE(associative_scan(add, arange(n) * arange(n)), cumsum(arange(n) * arange(n)));
  expect(recur(ramp({2, 5})), "2x5xf64=1,3.0616556424,1.0789843712,-1.3090867599,1.4941133511,2."
                              "8814995489,1.3563305145,-1.5091347363,3.0591879806,1.3967405731");
  CHECK_CLOSE(trace(recur, spec(f64, {2, "n"}))(ramp({2, 5}))[0], recur(ramp({2, 5})));
  expect(conv_transpose(
             ramp({1, 3, 2}), ramp({3, 2, 1}),
             {.strides = 2, .padding = "SAME", .kernel_dilation = 1, .transpose_kernel = false}),
         "1x6x1xf64=0.79183157119,-0.91809784146,0.1178817335,0.92243408084,-0.036368168665,-0."
         "86551736279");
  expect(conv_transpose(
             ramp({1, 3, 2}), ramp({2, 1, 2}),
             {.strides = 3, .padding = "VALID", .kernel_dilation = 1, .transpose_kernel = true}),
         "1x9x1xf64=0.98339909629,-0.91809784146,0,-0.91809784146,0.92243408084,0,0.79183157119,-0."
         "86551736279,0");
  expect(conv_transpose(
             ramp({1, 3, 2}), ramp({2, 2, 1}),
             {.strides = 3, .padding = "SAME", .kernel_dilation = 1, .transpose_kernel = false}),
         "1x9x1xf64=-0.91809784146,0.98339909629,0,0.92243408084,-0.91809784146,0,-0.86551736279,0."
         "79183157119,0");
  expect(conv_transpose(
             ramp({1, 3, 2}), ramp({4, 1, 2}),
             {.strides = 2, .padding = "SAME", .kernel_dilation = 2, .transpose_kernel = true}),
         "1x6x1xf64=-1.8361956829,0,2.5060972232,0,-2.3440195478,0");
}

TEST_CASE("the integrals of distributions") {
  const Array z = doubles({-40, -5, 0.3, 9}), a = literal("6xf64=0.01,1,3,20,1000,100000000");
  const Array x = literal("6xf64=2,0.5,7,18,1100,99995000"),
              b = literal("6xf64=3,0.5,10000,25,900,200000000"),
              p = literal("6xf64=1e-05,0.99,0.0002,0.3,0.5,0.33335");
  expect(log(ndtr(z[slice(1, 3)])), "2xf64=-15.064998394,-0.48141016159");
  expect(log(-log_ndtr(z)), "4xf64=6.6903557516,2.712374066,-0.73103564545,-43.628149113");
  expect(ndtri(literal("7xf64=0,1e-300,0.01,0.4,0.999,1,1.5")),
         "7xf64=-inf,-37.047096299,-2.326347874,-0.25334710314,3.0902323062,inf,nan");
  expect(vmap(grad([](const Array& v) { return ndtri(ndtr(v)); }))(doubles({-30, -1, 2})),
         "3xf64=1,1,1");
  expect(
      gammainc(a, x),
      "6xf64=0.99950333546,0.39346934029,0.97036383612,0.34908387202,0.99894067675,0.30854634038");
  expect(log(gammaincc(3, doubles({0, 300}))), "2xf64=0,-289.27891561");
  expect(gammainc(doubles({2, -1, 2}), doubles({INFINITY, 1, -1})), "3xf64=1,nan,nan");
  expect(gammainc(doubles({0, INFINITY, 0}), doubles({1, 1, 0})), "3xf64=1,0,nan");
  expect(betainc(a, b, p),
         "6xf64=0.90466408561,0.9,0.32343186197,0.021757384931,0.010861082631,0.72985712555");
  expect(betainc(2, 3, doubles({0, 1, 2})), "3xf64=0,1,nan");
  expect(betaln(a, b),
         "6xf64=4.5902323136,0.69314718056,-26.93817391,-31.192657564,-1316.5080477,-190954258.58");
  expect(gammainc(array({2.0F}), 1), "1xf32=0.26424112916");
  // At whole parameters the continued fractions end early, but their derivatives do not.
  expect(stack(tree_leaves(grad<0, 1>(gammainc)(3.0, 7.0))),
         "2xf64=-0.034996415852,0.022341108156");
  expect(stack(tree_leaves(grad<0, 1, 2>(betainc)(2.0, 3.0, 0.3))),
         "3xf64=-0.24609372775,0.12954506096,1.764");
  expect(grad(grad([](const Array& v) { return gammainc(3, v); }))(7.0), "f64=-0.015957934397");
}

TEST_CASE("log-densities") {
  const Array x = doubles({-1, 0.5, 0.9, 2.4, 60}), k = array({-1, 0, 1, 30});
  expect(stats::norm::logpdf(x, 0.5, 2),
         "5xf64=-1.8933357138,-1.6120857138,-1.6320857138,-2.0633357138,-444.14333571");
  expect(stats::uniform::logpdf(x, 0.5, 2),
         "5xf64=-inf,-0.69314718056,-0.69314718056,-0.69314718056,-inf");
  expect(stats::expon::logpdf(x, 0.5, 2),
         "5xf64=-inf,-0.69314718056,-0.89314718056,-1.6431471806,-30.443147181");
  expect(stats::laplace::logpdf(x, 0.5, 2),
         "5xf64=-2.1362943611,-1.3862943611,-1.5862943611,-2.3362943611,-31.136294361");
  expect(stats::logistic::logpdf(x, 0.5, 2),
         "5xf64=-2.2168891928,-2.0794415417,-2.0894249193,-2.2970599943,-30.443147181");
  expect(stats::cauchy::logpdf(x, 0.5, 2),
         "5xf64=-2.284164169,-1.8378770664,-1.8770977796,-2.4810458772,-8.6246645563");
  expect(stats::gumbel_r::logpdf(x, 0.5, 2),
         "5xf64=-2.0601471972,-1.6931471806,-1.7118779336,-2.029888204,-30.443147181");
  expect(stats::t::logpdf(x, 3, 0.5, 2),
         "5xf64=-2.037736544,-1.6940360302,-1.7205264837,-2.2200461997,-13.0748957");
  expect(stats::lognorm::logpdf(x, 0.7, 0.5, 2),
         "5xf64=-inf,-inf,-2.2891263206,-1.2068021714,-16.394453697");
  expect(stats::truncnorm::logpdf(x, -1, 0.5, 0.5, 2),
         "5xf64=-1.2637400812,-0.98249008121,-1.0024900812,-inf,-inf");
  expect(stats::truncnorm::logpdf(x, 20, 40, 0.5, 2), "5xf64=-inf,-inf,-inf,-inf,-240.22618034");
  expect(stats::gamma::logpdf(x, 1, 0.5, 2),
         "5xf64=-inf,-0.69314718056,-0.89314718056,-1.6431471806,-30.443147181");
  expect(stats::gamma::logpdf(x, 30, 0.5, 2),
         "5xf64=-inf,-inf,-118.82388561,-74.387691685,-3.30814132");
  expect(stats::loggamma::logpdf(x, 2, 0.5, 2),
         "5xf64=-2.6655137333,-1.6931471806,-1.5145499387,-1.3788568399,-8.3226347723e+12");
  expect(stats::beta::logpdf(x, 2, 0.5, 0.5, 2),
         "5xf64=-inf,-inf,-2.4786953898,0.46574358938,-inf");
  expect(stats::norm::logpdf(1.0, 0, doubles({-1, 1})), "2xf64=nan,-1.4189385332");
  expect(stats::poisson::logpmf(k, 2.5), "4xf64=-inf,-2.5,-1.5837092681,-49.669514393");
  expect(stats::bernoulli::logpmf(k, 0.2), "4xf64=-inf,-0.22314355131,-1.6094379124,-inf");
  expect(stats::randint::logpmf(k, 0, 30.0), "4xf64=-inf,-3.4011973817,-3.4011973817,-inf");
  expect(stats::categorical::logpmf(k, log(doubles({1, 3}))),
         "4xf64=-inf,-1.3862943611,-0.28768207245,-inf");
  expect(stats::dirichlet::logpdf(array({{0.2, 0.3, 0.5}, {0.2, 0.3, 0.6}}), doubles({1, 2, 3})),
         "2xf64=1.5040773968,-inf");
  const Array mean = doubles({1, -1}), covariance = array({{2.0, 0.5}, {0.5, 1.0}});
  expect(stats::multivariate_normal::logpdf(ramp({3, 2}), mean, covariance),
         "3xf64=-5.2391484589,-2.5978372738,-4.2990745914");
  expect(random::multivariate_normal(random::key(4), mean, covariance, {2}),
         "2x2xf64=-0.39393157409,-1.7202587277,1.3862428093,-2.8012972276");
}
