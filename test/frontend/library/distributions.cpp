#include "library/expect.h"

namespace top::test {

TEST_CASE("discrete distributions give JAX's values") {
  const Array key = random::key(7);
  const Array logits = literal("2x3xf32=0,1,-1,2,-inf,2");
  const Array weights = literal("4xf32=0.1,0.4,0.2,0.3");
  expect(random::randint(key, {2, 3}, -5, 1000), "2x3xi64=192,604,996,514,816,817");
  expect(random::randint(key, {3}, 0, array({1, 100000, 0}), i32), "3xi32=0,998,0");
  expect(random::randint(key, {4}, 0, 256, u8), "4xu8=31,102,124,237");
  expect(random::randint(key, {2}, 0, std::int64_t{1} << 32, u32), "2xu32=2899676959,3548400998");
  expect(random::bernoulli(key, 0.4, {12}), "12xbool=0,1,1,1,1,0,0,0,0,0,0,0");
  expect(random::bernoulli(key, weights * 2), "4xbool=0,0,1,1");
  expect(random::rademacher(key, {8}), "8xi64=-1,1,1,1,1,-1,-1,-1");
  expect(random::categorical(key, logits), "2xi64=1,2");
  expect(random::categorical(key, logits, 0, {4, 3}), "4x3xi64=1,0,1,1,0,1,1,0,1,1,0,1");
  expect(random::poisson(key, array({0.0, 0.5, 4.0, 30.0, 900.0}), {2, 5}),
         "2x5xi64=0,1,1,41,895,0,2,4,36,905");
  expect(random::permutation(key, 8), "8xi64=4,2,3,5,0,7,6,1");
  expect(random::permutation(key, 2000)[slice(4)], "4xi64=1785,5,1002,442");
  expect(random::permutation(key, logits, 1), "2x3xf32=-1,0,1,2,2,-inf");
  expect(random::choice(key, 9, {2, 2}), "2x2xi64=8,6,8,3");
  expect(random::choice(key, weights, {3}, {.replace = false}), "3xf32=0.2,0.3,0.1");
  expect(random::choice(key, 4, {8}, {.p = weights}), "8xi64=1,0,2,2,1,1,2,2");
  expect(random::choice(key, 4, {3}, {.replace = false, .p = weights}), "3xi64=1,3,0");
  expect(random::choice(key, logits, {}, {.axis = 1}), "2xf32=-1,2");
  CHECK_FAILS(invalid_argument, "4 of 3", random::choice(key, 3, {4}, {.replace = false}));
  CHECK_FAILS(dtype_mismatch, "f32", random::randint(key, {2}, 0, 3, f32));
  CHECK_FAILS(shape_mismatch, "bernoulli: ", random::bernoulli(key, weights, {3}));
}

TEST_CASE("continuous distributions give JAX's values") {
  const Array key = random::key(7);
  const Array a = literal("4xf64=0.05,0.7,1,30");
  expect(random::exponential(key, {3}), "3xf32=1.121134,3.673671,0.3607455");
  expect(random::gumbel(key, {3}, f64), "3xf64=1.7750434817,-1.1288071368,-0.39993196806");
  expect(random::laplace(key, {3}), "3xf32=-0.4279866,-2.980525,0.5013916");
  expect(random::logistic(key, {3}), "3xf32=0.726742,3.64796,-0.8337934");
  expect(random::cauchy(key, {3}, f64), "3xf64=1.875925382,-6.9616673566,-1.1709640861");
  expect(random::lognormal(key, 0.5, {3}), "3xf32=1.253096,2.655746,0.7725027");
  expect(random::truncated_normal(key, -2, a), "4xf32=-0.3640777,0.6414121,-0.6108295,-0.1089816");
  expect(random::gamma(key, a, {3, 4}, f64),
         "3x4xf64=3.4059370241e-37,0.0685116743,0.24666367246,29.422659644,3.7983829881e-13,1."
         "7754227794,0.53931871904,24.025373966,2.9488480321e-12,0.0037021740895,0.048396019117,28."
         "923414692");
  expect(random::gamma(key, 2), "f32=2.072419");
  expect(random::loggamma(key, a / 100, {}, f64),
         "4xf64=-8488.2591484,-209.46385927,-77.263340075,-2.415493017");
  expect(random::beta(key, a, 2, {}, f64),
         "4xf64=0.0014642583369,0.53814260828,0.46390167124,0.92613846409");
  expect(random::dirichlet(key, a, {2}, f64),
         "2x4xf64=1.145321112e-38,0.0023038554865,0.0082946076114,0.9894015369,1.4420525199e-14,0."
         "067403758418,0.020475184316,0.91212105727");
  expect(random::gamma(key, array({-1.0, 0.0})), "2xf32=nan,0");
  const auto total = [&](const Array& t) { return sum(random::gamma(key, t, {}, f64)); };
  expect(grad(total)(a), "4xf64=5.6860268074e-34,0.29689643746,0.527318233,0.99583482031");
  const auto logs = [&](const Array& t) { return sum(random::loggamma(key, t, {}, f64)); };
  expect(grad(logs)(a), "4xf64=1669.4456671,4.3335160101,2.1378025703,0.033845846445");
}

} // namespace top::test
