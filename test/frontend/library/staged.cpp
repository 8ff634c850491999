// The other files here run each function at once on a few elements, which are interpreted.
#include "library/expect.h"

namespace top::test {
namespace {

/// A function from each family, on a vector.
Arrays many(const Array& x) {
  const Array sorted = sort(x);
  const Array image = expand_dims(x, {0, 1});
  const Array ids = convert(abs(x) * 4, i32);
  return {var(x, ddof(1)),
          quantile(x, 0.3),
          argmax(x),
          cumsum(x, 0, true),
          argsort(x),
          top_k(x, 2).first,
          searchsorted(sorted, x),
          interp(x / 2, sorted, x),
          histogram(x, 3).first,
          segment_sum(x, ids, 3),
          einsum("i,j,j->i", x, x, x),
          trapezoid(x, sorted),
          polyval(x, 0.5),
          logsumexp(x),
          softmax(gelu(x)),
          conv(image, ramp({2, 1, 3}), {.strides = 2, .padding = "SAME"}),
          max_pool(x, 2),
          random::randint(random::key(1), x.shape(), 0, 9),
          random::categorical(random::key(2), x)};
}

} // namespace

TEST_CASE("the library compiles for a symbolic size") {
  const Graph graph = trace(many, spec(f64, {"n"}));
  for (const int n : {2, 7, 40}) {
    const Array x = ramp({n});
    const Arrays expected = many(x);
    const Arrays actual = graph(x);
    for (std::size_t i = 0; i < expected.size(); ++i) {
      INFO("result " << i << " of size " << n);
      CHECK_CLOSE(actual[i], expected[i], 1e-10);
    }
  }
}

TEST_CASE("the library is batched") {
  const Array rows = ramp({3, 9});
  const Arrays actual = jit(vmap(many))(rows);
  const Arrays expected = many(rows[2]);
  for (std::size_t i = 0; i < expected.size(); ++i) {
    INFO("result " << i);
    CHECK_CLOSE(actual[i][2], expected[i], 1e-10);
  }
}

TEST_CASE("the library's gradients agree with finite differences") {
  const auto total = [](const Array& x) {
    Array result = scalar(0.0);
    for (const Array& each : many(x)) {
      if (is_floating(each.dtype())) result += sum(each * (ramp(each.shape()) + 2));
    }
    return result;
  };
  const Array x = ramp({9}) + 0.03;
  const Array direction = cos(arange(9.0));
  CHECK_CLOSE(dot(jit(grad(total))(x), direction),
              (total(x + 1e-6 * direction) - total(x - 1e-6 * direction)) / 2e-6, 1e-6);
}

} // namespace top::test
