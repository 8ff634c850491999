// Symbolic sizes in graphs, and sizes from data. Masking is the reference for truncating.
#include "checks.h"

using namespace top;
using test::doubles;
using test::show;

namespace {

Array count_of(std::int64_t count) { return scalar(count); }
Array samples() { return doubles({0.5, -1, 2, 1.5, 3}); }

Array truncated_loss(const Array& x, const Array& count) {
  const Array first = dynamic_truncate(x, count);
  return sum(sin(first) * cumsum(first)) / (1 + shape_of(first, 0));
}

Array masked_loss(const Array& x, const Array& count) {
  const Array kept = arange(x.shape(0)) < count;
  const Array first = where(kept, x, 0);
  return sum(sin(first) * cumsum(first)) / (1 + sum(kept));
}

} // namespace

TEST_CASE("sizes from concrete arrays are numbers") {
  const Array x = arange(6).reshape({2, 3});
  CHECK(show(shape_of(x)) == "i64[2] [2, 3]");
  CHECK(show(shape_of(x, -1)) == "i64[] 3");
  CHECK(show(shape_of(scalar(1.0))) == "i64[0] []");
  CHECK(dynamic_size(count_of(-2), 5) == 0);
  CHECK(show(dynamic_truncate(x, 2, 1)) == "i32[2,2] [[0, 1], [3, 4]]");
  CHECK(dynamic_truncate(x, 9).shape() == x.shape());
  CHECK(show(pad_to_match(dynamic_truncate(x, 1, -1), x, -1)) == "i32[2,3] [[0, 0, 0], [3, 0, 0]]");
  CHECK(show(pad_to_shape(arange(2), {3})) == "i32[3] [0, 1, 0]");
  CHECK_FAILS(dtype_mismatch, "must be an integer scalar", dynamic_truncate(x, 1.5));
  CHECK_FAILS(shape_mismatch, "cannot pad i32[2,3] to [2,2]", pad_to_match(x, ones({2, 2}), 1));
}

TEST_CASE("one compiled function gives results of the size that its data asks for") {
  const auto positives = jit([](const Array& x) {
    const Array count = sum(x > 0);
    // The same scalar gives the same size, so the two can be multiplied.
    const Array product =
        dynamic_truncate(-sort(-x), count) * dynamic_truncate(ones({5}, f64), count);
    return std::pair{product, shape_of(product)};
  });
  CHECK(show(positives(samples()).first) == "f64[4] [3, 2, 1.5, 0.5]");
  CHECK(show(positives(-samples()).second) == "i64[1] [1]");
  CHECK(show(positives(0 * samples()).first) == "f64[0] []");

  // Each use of a cached trace has sizes of its own.
  const auto both =
      jit([&](const Array& x) { return concatenate({positives(x).first, positives(-x).first}); });
  CHECK(show(both(samples())) == "f64[5] [3, 2, 1.5, 0.5, 1]");
}

TEST_CASE("sizes from data can be differentiated to any order") {
  const Array x = samples(), v = cos(x);
  const auto derivatives = [&](auto loss) {
    return jit([=](const Array& at, const Array& count) {
      const auto f = [&](const Array& y) { return loss(y, count * (sum(y) < 99)); };
      const auto slope = [&](const Array& y) { return sum(grad(f)(y) * v); };
      const auto bend = [&](const Array& y) { return sum(square(grad(slope)(y))); };
      return concatenate({grad(f)(at), flatten(hessian(f)(at)), grad(bend)(at)});
    });
  };
  const auto actual = derivatives(truncated_loss), expected = derivatives(masked_loss);
  for (const int count : {0, 3, 7})
    CHECK_CLOSE(actual(x, count_of(count)), expected(x, count_of(count)));

  const auto head = [](const Array& y) { return square(dynamic_truncate(y, sum(y > 1))); };
  const auto [out, pullback] = vjp(head, x);
  CHECK(show(out) == "f64[3] [0.25, 1, 4]");
  CHECK_CLOSE(std::get<0>(pullback(out)), {0.25, -2, 16, 0, 0});
  const auto pulled = jit([&](const Array& y) {
    const auto [value, back] = vjp(head, y);
    const auto [same, forward] = linearize(head, y);
    return std::get<0>(back(value)) + pad_to_match(same * forward(y), y);
  });
  CHECK_CLOSE(pulled(x), {0.375, 0, 48, 0, 0});
  CHECK_CLOSE(jacrev(head)(x), dynamic_truncate(diag(2 * x), 3));
}

TEST_CASE("each step of a loop and each branch can take its own size from data") {
  const auto gradients = [](auto loss) {
    return jit([=](const Array& x) {
      const auto f = [&](const Array& start) {
        const auto step = [&](const Array& y, const Array& count) {
          return std::pair{y * (1 + loss(y, count)), loss(y, count + 1)};
        };
        auto [y, losses] = scan(step, start, array<std::int64_t>({2, 0, 5, 3}));
        y = while_loop([](const Array& z) { return sum(abs(z)) > 1; },
                       [&](const Array& z) { return z / (2 + abs(loss(z, sum(z > 0.3)))); }, y);
        const auto inner = [&](const Array& z) { return loss(z, sum(z > 0)); };
        return sum(losses) +
               cond(
                   y[0] > 0, inner, [](const Array& z) { return sum(z); }, y) +
               checkpoint(inner)(y);
      };
      const auto norm = [&](const Array& y) { return sum(square(grad(f)(y))); };
      return concatenate({grad(f)(x), grad(norm)(x)});
    });
  };
  CHECK_CLOSE(gradients(truncated_loss)(samples()), gradients(masked_loss)(samples()), 1e-10);

  const auto step = [](const Array& y, const Array& k) {
    return std::pair{y, dynamic_truncate(y, k)};
  };
  CHECK_FAILS(shape_mismatch, "takes from data; pad_to_match", scan(step, samples(), arange(3)));
}

TEST_CASE("vmap shares a size from data, or runs the examples one by one") {
  const Array xs = stack({samples(), -samples(), 2 * samples()});
  const Array counts = array<std::int64_t>({1, 4, 0});
  const auto gradient = [](auto loss) { return vmap(grad(loss)); };
  CHECK_CLOSE(gradient(truncated_loss)(xs, counts), gradient(masked_loss)(xs, counts));
  const auto total = [&](auto loss) {
    return grad([=](const Array& all) { return sum(vmap(loss)(all, counts)); })(xs);
  };
  CHECK_CLOSE(total(truncated_loss), total(masked_loss));

  const auto head = [](const Array& x, const Array& count) { return dynamic_truncate(x, count); };
  const auto shared = jit(vmap(head, in_axes(0, none)));
  CHECK(show(shared(xs, count_of(1))) == "f64[3,1] [[0.5], [-0.5], [1]]");
  CHECK_THROWS_WITH(vmap(head)(xs, counts), Catch::Contains("differs from example to example"));
}

TEST_CASE("a gather takes the sizes of its windows from data") {
  const auto windows = [](const Array& x, const Array& sizes) {
    return dynamic_gather(x, array<std::int64_t>({0, 4}, {2, 1}), {{1}, {}, {0}}, sizes);
  };
  const Array two = array<std::int64_t>({2});
  CHECK(show(windows(samples(), two)) == "f64[2,2] [[0.5, -1], [1.5, 3]]");
  CHECK(show(jit(windows)(samples(), two)) == "f64[2,2] [[0.5, -1], [1.5, 3]]");
  const auto loss = [&](const Array& x, const Array& sizes) {
    return sum(square(windows(x, sizes)));
  };
  CHECK_CLOSE(jit(grad(loss))(samples(), two + 1), {1, -2, 8, 3, 6});
}

TEST_CASE("a size from data is checked before it is used, also in a loop") {
  const auto sum_of_steps = jit([](const Array& x, const Array& counts) {
    const auto step = [&](const Array& total, const Array& count) {
      const Array first = dynamic_truncate(x, count);
      return std::pair{total + sum(slice(first, {2}, first.shape())), total};
    };
    return scan(step, scalar(0.0), counts).first;
  });
  CHECK_CLOSE(sum_of_steps(samples(), array<std::int64_t>({3, 2, 4})), scalar(5.5));
  CHECK_THROWS_WITH(sum_of_steps(samples(), array<std::int64_t>({3, 1, 4})),
                    Catch::Contains("slice: needs min(") && Catch::Contains("is 1"));
}

TEST_CASE("a graph can be specialised") {
  const auto f = [](const Array& x, const Array& y) { return matmul(x(slice(2, none), all), y); };
  const Graph graph = trace(f, spec(f64, {"n", "m"}), spec(f64, {"m"}));
  const Graph even = graph.specialize({{"n", "2*m"}});
  CHECK(to_string(even.signature().results[0].spec) == "f64[2*m - 2]");
  const Graph fixed = even.specialize({{"m", 3}});
  CHECK(to_string(fixed.signature().arguments[0].spec) == "f64[6,3]");
  const Array x = arange(18.0).reshape({6, 3}), y = doubles({1, -1, 2});
  CHECK_CLOSE(fixed(x, y)[0], f(x, y));
  CHECK_FAILS(invalid_argument, "symbols of the arguments are [m]", even.specialize({{"n", 3}}));
  CHECK_THROWS_WITH(graph.specialize({{"n", 1}}), Catch::Contains("needs n >= 2, but n is 1"));
}

TEST_CASE("a convolution with a symbolic vector gives NumPy's size, or is refused") {
  const Array taps = doubles({1, -2, 4});
  const auto f = [&](const Array& x) {
    return concatenate({convolve(x, taps, "same"), convolve(taps, x, "same")});
  };
  const Graph graph = trace(f, spec(f64, {"n"}));
  CHECK_CLOSE(graph(samples())[0], f(samples()));
  CHECK_THROWS_WITH(graph(doubles({1, 2})), Catch::Contains("needs n >= 3, but n is 2"));
}

TEST_CASE("symbolic sizes give what numbers give, down to none") {
  const auto f = [](const Array& x) {
    const Array spread = pad(x, {{1, 1, 2}}, 7.0), square = x(all, newaxis) * (x + 1);
    const auto loss = [](const Array& y) { return sum(sin(pad(y, {{1, 0, 1}}))); };
    return Arrays{spread,           grad(loss)(x), diag(square, 2),
                  diag(square, -1), diag(x, -2),   random::permutation(random::key(3), x)};
  };
  const Graph graph = trace(f, spec(f64, {"n"}));
  for (const int size : {0, 1, 6}) {
    const Array x = arange(size).astype(f64);
    const Arrays actual = graph(x), expected = f(x);
    for (std::size_t i = 0; i < actual.size(); ++i) CHECK_CLOSE(actual[i], expected[i]);
  }
}
