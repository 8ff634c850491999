#include "library/expect.h"

#include <cmath>

namespace top::test {

TEST_CASE("moments and quantiles") {
  const Array x = literal("2x4xf64=3,-1,4,1.5,9,2,-6,5");
  const Array counts = literal("4xi32=1,2,2,7");
  const Array holes = literal("2x3xf32=1,nan,3,0,5,4");
  expect(var(x), "f64=16.99609375");
  expect(var(x + 1e9, 1), "2xf64=3.546875,30.25");
  expect(var(counts, ddof(1)), "f32=7.333333");
  expect(top::std(x, 0, ddof(1), keepdims),
         "1x4xf64=4.2426406871,2.1213203436,7.0710678119,2.4748737342");
  expect(var(complex(x, x * x)), "f64=647.70605469");
  expect(average(x, x * x), "f64=4.2431850789");
  expect(average(x, counts, -1), "2xf64=1.625,3");
  expect(nansum(holes), "f32=13");
  expect(nanmean(holes, 1), "2xf32=2,3");
  expect(count_nonzero(holes, 0), "3xi64=1,2,2");
  expect(median(x), "f64=2.5");
  expect(median(holes, 1, keepdims), "2x1xf32=nan,4");
  expect(median(counts), "f32=2");
  expect(quantile(x, array({0.0, 0.3, 1.0}), 1), "3x2xf64=-1,-6,1.25,1.2,4,9");
  expect(percentile(x, 90), "f64=6.2");
  expect(grad(median)(x), "2x4xf64=0.5,0,0,0,0,0.5,0,0");
  expect(cov(x), "2x2xf64=4.7291666667,-3.4166666667,-3.4166666667,40.333333333");
  expect(cov(x[0], ddof(0)), "f64=3.546875");
  expect(corrcoef(x), "2x2xf64=1,-0.24738777978,-0.24738777978,1");
  expect(median(literal("3xf32=1,2,inf")), "f32=2");
  expect(quantile(x, 1.5), "f64=nan");
  CHECK_FAILS(rank_mismatch, "var: ", var(x, 2));
  CHECK_FAILS(shape_mismatch, "average: ", average(x, counts));
}

TEST_CASE("positions of extremes, running totals and counts") {
  const Array x = literal("2x4xf32=3,9,9,-1,nan,2,nan,-inf");
  const Array y = literal("2x3xf64=1,2,-3,4,0.5,6");
  const Array ids = literal("6xi32=2,0,2,7,-1,2");
  expect(argmax(x, 1), "2xi64=1,0");
  expect(argmin(x, 0, keepdims), "1x4xi64=1,1,1,1");
  expect(argmin(ids), "i64=4");
  expect(argmax(ids > 2), "i64=3");
  expect(cumsum(y), "6xf64=1,3,0,4,4.5,10.5");
  expect(cumsum(ids > 0), "6xi64=1,1,2,3,3,4");
  expect(cumprod(y, 1, true), "2x3xf64=-6,-6,-3,12,3,6");
  expect(cummax(y, -1), "2x3xf64=1,2,2,4,4,6");
  expect(cummin(ids), "6xi32=2,0,0,0,-1,-1");
  expect(cumlogsumexp(y * 200, 1), "2x3xf64=200,400,400,800,800,1200");
  expect(segment_sum(reshape(y, {6, 1}), ids, 3), "3x1xf64=2,0,4");
  expect(bincount(abs(ids), 4), "4xi64=1,1,3,0");
  expect(histogram(y, 3).second, "4xf64=-3,-2.2204460493e-16,3,6");
  expect(histogram(y, 3).first, "3xi64=1,3,2");
  expect(histogram(x, array({0.0F, 3.0F, 9.0F})).first, "2xi64=1,3");
  CHECK_FAILS(shape_mismatch, "argmax: ", argmax(zeros({2, 0}), 1));
}

TEST_CASE("sorting and searching") {
  const Array x = literal("2x4xf32=3,nan,-0.0,0,2,-inf,2,1");
  const Array knots = literal("5xf64=0,1,1,2,4");
  const Array at = literal("2x3xf64=-1,1,0.25,4,nan,3");
  expect(sort(x), "2x4xf32=-0,0,3,nan,-inf,1,2,2");
  expect(sort(x, 0, Order::descending), "2x4xf32=3,nan,2,1,2,-inf,-0,0");
  expect(argsort(x), "2x4xi64=2,3,0,1,1,3,0,2");
  expect(argsort(x, 1, Order::descending), "2x4xi64=1,0,2,3,0,2,3,1");
  expect(sort_key_val(-knots, arange(5.0)).second, "5xf64=4,3,1,2,0");
  expect(imag(sort(complex(knots, -arange(5.0)))), "5xf64=0,-2,-1,-3,-4");
  expect(top_k(knots, 4).first, "4xf64=4,2,1,1");
  expect(top_k(knots, 4).second, "4xi64=4,3,1,2");
  expect(searchsorted(knots, at), "2x3xi64=0,1,1,4,5,4");
  expect(searchsorted(knots, at, Side::right), "2x3xi64=0,3,1,5,5,4");
  expect(searchsorted(arange(1000.0), at * 300), "2x3xi64=0,300,75,1000,1000,900");
  expect(searchsorted(arange(1000.0), at * 300, Side::right), "2x3xi64=0,301,76,1000,1000,901");
  expect(interp(at, knots, square(arange(5.0))), "2x3xf64=0,4,0.25,16,nan,12.5");
  expect(interp(at * 2, knots, knots, -7, 7), "2x3xf64=-7,2,0.5,7,nan,7");
  const auto along = [&](const Array& t) { return sum(interp(t, knots, square(arange(5.0)))); };
  expect(grad(along)(array({-1.0, 0.5, 3.0, 5.0})), "4xf64=0,1,3.5,0");
  expect(searchsorted(zeros({0}), 1), "i64=0");
  expect(interp(array({0.0, 2.0}), array({1.0}), array({5.0})), "2xf64=5,5");
  CHECK_FAILS(invalid_argument, "top_k: ", top_k(knots, 6));
  CHECK_FAILS(shape_mismatch, "interp: ", interp(1, knots, at));
}

TEST_CASE("einsum and its kin") {
  expect(einsum("ij,jk->ki", ramp({2, 3}), ramp({3, 2})),
         "2x2xf64=-0.37967738878,0.26827687278,-1.1221441182,-0.73797356766");
  expect(einsum("ba, aC", ramp({2, 3}), ramp({3, 1})), "1x2xf64=1.0487003511,0.28594854598");
  expect(einsum("iji->j", ramp({2, 3, 2})), "3xf64=-0.61813711224,0.1411994711,0.34511432532");
  expect(einsum("iii->i", ramp({2, 2, 2})), "2xf64=0,-0.61813711224");
  expect(einsum("...ij,...j", ramp({2, 1, 1, 3}), ramp({2, 3})),
         "2x2x1xf64=1.0487003511,0.28594854598,0.28594854598,1.7388624988");
  expect(einsum("ij,ij->j", ramp({1, 2}) + 1, ramp({3, 2})), "2xf64=0.23857224911,1.7214700668");
  expect(einsum("ab,cd,bc,d,->a", ramp({2, 3}), ramp({4, 5}), ramp({3, 4}), ramp({5}), 2),
         "2xf64=-2.0924358776,7.6406813909");
  expect(einsum("i,i,i", arange(3), arange(3), arange(3)), "i32=9");
  expect(tensordot(ramp({2, 3, 2}), ramp({3, 2, 2})),
         "2x2xf64=-0.074863311082,-0.47280269176,-0.37793464651,-0.040195802814");
  expect(tensordot(ramp({2, 3}), ramp({2, 1}), -2, 0),
         "3x1xf64=-0.91809784146,0.4899948227,0.79183157119");
  expect(inner(ramp({2, 3}), ramp({3})), "2xf64=1.0487003511,0.28594854598");
  expect(kron(ramp({2, 1}) + 1, ramp({2}) + 2), "2x2xf64=2,2.9916648105,3.9833296209,5.9583935276");
  expect(cross(ramp({2, 3}), ramp({3}) + 1), "2x3xf64=1.2472059125,-0.25554110203,-0.99166481045,-"
                                             "1.2224716029,1.4877180908,-2.3380258749");
  const Array m = ramp({2, 3});
  CHECK_FAILS(shape_mismatch, "'j'", einsum("ij,jk", m, m));
  CHECK_FAILS(invalid_argument, "'k'", einsum("ij->ik", m));
  CHECK_FAILS(invalid_argument, "'i'", einsum("ij->ii", m));
  CHECK_FAILS(rank_mismatch, "f64[2,3]", einsum("ijk", m));
  CHECK_FAILS(invalid_argument, "'.'", einsum("i.j", m));
  CHECK_FAILS(invalid_argument, "2 operands", einsum("ij,jk", m));
}

TEST_CASE("grids, differences, norms and guarded formulas") {
  const Array x = literal("2x3xf64=1,4,9,-2,0,0.5");
  const Array far = literal("3x2xf32=1000,999,-inf,-inf,inf,0");
  expect(logspace(0, 2, 3), "3xf64=1,10,100");
  expect(meshgrid(x[0], arange(2))[0], "2x3xf64=1,4,9,1,4,9");
  expect(meshgrid({x[0], arange(2)}, GridOrder::ij)[1], "3x2xi32=0,1,0,1,0,1");
  expect(diff(x, 2), "2x1xf64=2,-1.5");
  expect(diff(x > 0, 1, 0), "1x3xbool=1,1,0");
  expect(trapezoid(x), "2xf64=9,-0.75");
  expect(trapezoid(x, x[0]), "2xf64=40,-1.75");
  expect(trapezoid(x, 0.5, 0), "3xf64=-0.25,1,2.375");
  expect(polyval(x[0], x), "2x3xf64=14,41,126,5,9,11.25");
  expect(logsumexp(far, 1), "3xf32=1000.313,-inf,inf");
  expect(grad(logsumexp)(x * 100), "2x3xf64=0,7.1245764067e-218,1,0,0,0");
  expect(xlogy(x[1], abs(x[1])), "3xf64=-1.3862943611,0,-0.34657359028");
  expect(logit(array({0.0, 0.3, 1.0})), "3xf64=-inf,-0.84729786039,inf");
  expect(sinc(x[1] / 4), "3xf64=0.63661977237,1,0.9744953584");
  expect(grad(grad(sinc))(0.0), "f64=-3.2898681337");
  expect(rad2deg(deg2rad(x[0]) + 1), "3xf64=58.295779513,61.295779513,66.295779513");
  expect(nan_to_num(literal("4xf32=nan,inf,-inf,2"), 7), "4xf32=7,3.402823e+38,-3.402823e+38,2");
  expect(linalg::norm(x), "f64=10.111874208");
  expect(linalg::norm(x, 1, keepdims), "2x1xf64=9.8994949366,2.0615528128");
  expect(linalg::vector_norm(x, 3, 0), "3xf64=2.0800838231,4,9.0005143739");
  expect(linalg::vector_norm(x, -INFINITY, 1), "2xf64=1,0");
  expect(linalg::vector_norm(x, 0), "f64=5");
  expect(logsumexp(zeros({0})), "f32=-inf");
  expect(grad([](const Array& y) { return xlogy(0, y); })(0.0), "f64=0");
}

} // namespace top::test
