// Runs on any number of replicas. Each knows all the inputs, and so what it should receive.
#include "distributed/inputs.h"
#include "frontend/checks.h"

#include <csignal>
#include <unistd.h>

namespace top::test {
namespace {

using Function = std::function<Array(const Array&)>;

/// One row for each replica.
Array inputs(Shape shape, double scale = 1.7) {
  shape.insert(shape.begin(), replica_count());
  return counting(shape, scale);
}

Array mine(const Array& rows) { return rows[replica_index()]; }
Array everywhere(const Array& x) { return stack(Arrays(replica_count(), x)); }

/// `spread` runs on each replica, and `whole` does the same to the rows of all.
void check_all_modes(const Shape& shape, const Function& spread, const Function& whole) {
  const auto curved = [](const Function& f) {
    return [f](const Array& x) { return sum(sin(f(x * x))); };
  };
  const auto results = [&](const Function& f, const Array& x, const Array& v, int batch_axis) {
    const auto slope = grad(curved(f));
    const auto along_v = [&](const Array& at) { return sum(slope(at) * v); };
    return Arrays{f(x), jvp(f, std::tuple{x}, std::tuple{v}).second, slope(x), grad(along_v)(x),
                  vmap(f, in_axes(batch_axis), out_axes(batch_axis))(stack({x, v, x}, batch_axis))};
  };
  const Array x = inputs(shape), v = inputs(shape, 0.9);
  const Arrays expected = results(whole, x, v, 1), actual = results(spread, mine(x), mine(v), 0);
  for (std::size_t i = 0; i < actual.size(); ++i) {
    INFO("value, jvp, grad, second derivative, vmap: number " << i);
    CHECK_CLOSE(actual[i], mine(expected[i]), 1e-10);
  }
}

TEST_CASE("collectives, their derivatives and their batches match one process") {
  const int n = replica_count();
  const std::map<Reduction, Function> reductions{
      {Reduction::sum, [](const Array& x) { return sum(x, 0); }},
      {Reduction::mean, [](const Array& x) { return mean(x, 0); }},
      {Reduction::prod, [](const Array& x) { return prod(x, 0); }},
      {Reduction::max, [](const Array& x) { return max(x, 0); }}};
  ReplicaGroups all(1);
  ReplicaPairs shifts;
  for (int i = n - 1; i >= 0; --i) all[0].push_back(i);
  for (int i = 1; i < n; ++i) shifts.emplace_back(i - 1, i);

  for (const auto& entry : reductions) {
    const Reduction how = entry.first;
    INFO("reduction " << static_cast<int>(how));
    const ReplicaGroups groups = how == Reduction::prod ? all : ReplicaGroups();
    check_all_modes(
        {3}, [&](const Array& x) { return all_reduce(x, how, groups); },
        [&](const Array& x) { return everywhere(entry.second(x)); });
    check_all_modes(
        {2, n}, [&](const Array& x) { return reduce_scatter(x, 1, how); },
        [&](const Array& x) { return reshape(transpose(entry.second(x)), {n, 2, 1}); });
  }
  check_all_modes(
      {2, 1}, [](const Array& x) { return all_gather(x, 1); },
      [&](const Array& x) { return everywhere(transpose(reshape(x, {n, 2}))); });
  check_all_modes(
      {2}, [&](const Array& x) { return all_gather(x, 0, all); },
      [&](const Array& x) { return everywhere(reshape(flip(x, 0), {2 * n})); });
  check_all_modes(
      {1, n}, [](const Array& x) { return all_to_all(x, 1, 0); },
      [&](const Array& x) { return reshape(transpose(reshape(x, {n, n})), {n, n, 1}); });
  check_all_modes(
      {2}, [&](const Array& x) { return collective_permute(x, shifts); },
      [](const Array& x) { return concatenate({0 * x(slice(0, 1)), x(slice(0, -1))}); });
  check_all_modes(
      {2}, [&](const Array& x) { return collective_broadcast(x, all); },
      [](const Array& x) { return everywhere(x[-1]); });
}

TEST_CASE("groups keep to themselves") {
  if (replica_count() != 4) return;
  check_all_modes(
      {2}, [](const Array& x) { return all_reduce(x, Reduction::mean, {{3, 0, 1}, {2}}); },
      [](const Array& x) {
        const Array most = (x[0] + x[1] + x[3]) / 3;
        return stack({most, most, x[2], most});
      });
  check_all_modes(
      {2}, [](const Array& x) { return all_to_all(x, 0, 0, {{2, 0}, {1, 3}}); },
      [](const Array& x) {
        return stack({stack({x(2, 1), x(0, 1)}), stack({x(1, 0), x(3, 0)}),
                      stack({x(2, 0), x(0, 0)}), stack({x(1, 1), x(3, 1)})});
      });
  check_all_modes(
      {2}, [](const Array& x) { return collective_broadcast(x, {{2, 1}}); },
      [](const Array& x) { return stack({0 * x[0], x[2], x[2], 0 * x[3]}); });
}

TEST_CASE("reductions keep the meaning of each dtype") {
  const int n = replica_count(), me = replica_index();
  // One op: small arrays of several dtypes, between one that is large and one that is empty.
  Arrays terms{full({20'000}, me + 1.0), zeros({0})};
  for (const DType dtype : {f16, i8, f32, u16, bf16, i64, c64, f64, c128})
    terms.push_back(full({70}, me + 1).astype(dtype));
  for (const Array& total : all_reduce(terms)) CHECK(all(total == n * (n + 1) / 2).item<bool>());
  CHECK(all(all_reduce(full({256}, 100).astype(i8)) == static_cast<std::int8_t>(100 * n))
            .item<bool>());
  CHECK(all_reduce(scalar(6e4).astype(f16), Reduction::mean).item<double>() == 6e4);
  CHECK(all(reduce_scatter(ones({2 * n}, bf16)) == n).item<bool>());
  CHECK(all(reduce_scatter(ones({2 * n}, f8e4m3fn)) == n).item<bool>());
  CHECK(all_reduce(scalar(-me).astype(f4e2m1fn), Reduction::min).item<int>() == 1 - n);
  CHECK(all_reduce(scalar(-me).astype(DType::i4), Reduction::max).item<int>() == 0);
  CHECK(all_reduce(me == 0, Reduction::all).item<bool>() == (n == 1));
  CHECK(all_reduce(1 << me, Reduction::any).item<int>() == (1 << n) - 1);
  CHECK(all_reduce(-me, Reduction::min).item<int>() == 1 - n);
  for (int holder = 0; holder < n; ++holder) {
    const Array edges =
        doubles(me == holder ? std::vector<double>{NAN, 0.0} : std::vector{1.0, -0.0});
    const auto largest = all_reduce(edges, Reduction::max).to_vector<double>();
    CHECK((std::isnan(largest[0]) && !std::signbit(largest[1])));
  }
}

TEST_CASE("no replica drops, repeats or reorders a collective") {
  const int n = replica_count(), me = replica_index();
  const auto f = jit([&](const Array& x) {
    const Array first = all_reduce(x), second = all_reduce(2 * x), again = all_reduce(x);
    const Array looped =
        fori_loop(0, 3, [&](const Array&, const Array& total) { return total + all_reduce(x); }, x);
    return me == 0 ? looped + again + second + first : second;
  });
  CHECK(f(scalar(1.0)).item<double>() == (me == 0 ? (7 * n) + 1 : 2 * n));
  CHECK(jit([] { return replica_id(); })().item<int>() == me);
  // Reading while tracing would run the collective once more.
  CHECK_THROWS_AS(jit([] { return all_reduce(scalar(1.0)).item<double>(); })(), Error);
}

TEST_CASE("a graph with collectives survives export, and compiles for any size") {
  const int n = replica_count();
  const auto f = [&](const Array& x) {
    const Array mixed = all_to_all(all_gather(x) * replica_id(), 0, 0);
    const Array moved = collective_permute(reduce_scatter(mixed), {{0, n - 1}});
    return sum(sin(all_reduce(moved, Reduction::max) + collective_broadcast(x, {{n - 1}})));
  };
  const Array x = mine(inputs({5}));
  const Arrays loaded = Graph::parse(trace(value_and_grad(f), x.spec()).to_stablehlo())(x);
  CHECK_CLOSE(loaded[0], f(x));
  CHECK_CLOSE(loaded[1], grad(f)(x));
  const Entry any_size = trace(grad(f), spec(f64, {"size"})).compile().entry();
  CHECK_CLOSE(Array(any_size(std::array{x.buffer()})[0]), loaded[1]);
}

TEST_CASE("collectives refuse what does not fit") {
  const Array x = zeros({7});
  CHECK_FAILS(invalid_argument, "listed twice", all_reduce(x, Reduction::sum, {{0, 0}}));
  CHECK_FAILS(invalid_argument, "a target twice", collective_permute(x, {{0, 1}, {1, 1}}));
  CHECK_FAILS(invalid_argument, "of one size", all_gather(x, 0, {{0, 1}, {2}}));
  CHECK_FAILS(invalid_argument, "at least 9 replicas", collective_permute(x, {{0, 8}}));
  CHECK_FAILS(rank_mismatch, "axis 1", shard(x, 1));
  CHECK_THROWS_WITH(shard(x, 0, 7), Catch::Contains("splitting: the program is for 7 replicas"));
}

TEST_CASE("solvers take an unknown that is split among the replicas") {
  const int n = 3 * replica_count();
  const Array m = counting({n, n}, 1.7), a = matmul(m, m.transpose()) + eye(n, f64);
  const Array b = counting({n}, 0.9);
  const auto rows = [&](const Array& part) { return matmul(shard(a), all_gather(part)); };
  const auto split = [&](const Array& part) { return sum(sin(cg(rows, part).x)); };
  const auto whole = [&](const Array& y) { return sum(sin(linalg::solve(a, y))); };
  CHECK_CLOSE(grad(split)(shard(b)), shard(grad(whole)(b)), 1e-8);

  const auto invert = [](const auto& jacobian, const Array& y) { return cg(jacobian, y).x; };
  const auto part = [&](const Array& x) { return rows(x) + pow(x, 3) - shard(b); };
  const auto f = [&](const Array& x) { return matmul(a, x) + pow(x, 3) - b; };
  CHECK_CLOSE(newton(part, zeros({3}, f64), {.linear_solve = invert}).x,
              shard(newton(f, zeros_like(b)).x), 1e-10);
}

// run.sh starts these, and reads what the job prints.

TEST_CASE("one replica dies", "[.]") {
  std::signal(SIGTERM, SIG_DFL); // In place of Catch2's handler.
  for (int step = 0;; ++step) {
    (void)all_reduce(1.0);
    if (step == 3 && replica_index() == 1) std::raise(SIGKILL);
  }
}

TEST_CASE("one replica goes on after a failed call", "[.]") {
  const auto step = jit([](const Array& x) {
    check(x > 0, "not positive");
    return all_reduce(x);
  });
  if (replica_index() == 1) CHECK_THROWS(step(-1.0));
  (void)step(1.0);
}

TEST_CASE("one replica stalls", "[.]") {
  while (replica_index() == 1) pause();
  (void)all_reduce(1.0);
}

} // namespace
} // namespace top::test
