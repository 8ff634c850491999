// `data_parallel` and `distribute`, on any number of replicas, against the same code on one.
#include "distributed/inputs.h"
#include "frontend/checks.h"

#include <top/runtime/image.h>

#include <filesystem>

namespace top::test {
namespace {

using Function = std::function<Array(const Array&)>;
using Messages = std::vector<std::string>;

/// The kind of each collective in the compiled program, and the bytes that a replica puts in.
Messages messages_of(const Graph& graph) {
  Messages messages;
  const Module module = graph.compile();
  for (const HostCallInfo& call : module.image().entries[0].host_calls) {
    if (call.name != "top.mpi.collective") continue;
    Dim bytes;
    for (const Spec& input : call.inputs) bytes += byte_count(input);
    messages.push_back(fmt::format("{} {}", call.config.substr(0, call.config.find(' ')), bytes));
  }
  return messages;
}

struct Line {
  Array w, b;
};

Array loss(const Line& line, const Array& x) {
  return mean(square(tanh(matmul(x, line.w) + line.b) - 0.5));
}

TEST_CASE("data_parallel gives what the function gives on the whole batch") {
  const std::map<std::string, Function> functions{
      {"sum", [](const Array& x) { return sum(x); }},
      {"maximum", [](const Array& x) { return max(x - 3); }},
      {"variance", [](const Array& x) { return var(x); }},
      {"count", [](const Array& x) { return sum(x > 0); }},
      {"predictions", [](const Array& x) { return softmax(x); }},
      {"batch norm", [](const Array& x) { return standardize(x, {0}); }},
      {"median", [](const Array& x) { return median(x); }},
      {"running sum", [](const Array& x) { return cumsum(x, 0); }},
      {"pairs", [](const Array& x) { return matmul(x, transpose(x)); }},
      {"noise", [](const Array& x) { return x + random::normal(random::key(1), x.shape(), f64); }},
      {"global_norm", [](const Array& x) { return global_norm(Arrays{x, 2 * x}); }},
      {"cg", [](const Array& x) {
         return cg([&](const Array& w) { return matmul(matmul(x, w), x) + w; }, sum(x, 0)).x;
       }}};
  for (const auto& [name, f] : functions) {
    for (const int batch : {1, 12, 13}) {
      CAPTURE(name, batch);
      const Array x = counting({batch, 3}, 2.3);
      CHECK_CLOSE(data_parallel(f, in_axes(0))(x), f(x), 1e-9);
    }
  }
}

TEST_CASE("data_parallel composes with grad, vmap and scan in either order") {
  const Line line{counting({3}, 0.4), scalar(0.1)};
  const Array x = counting({23, 3}, 2.3);
  const auto [value, slope] = value_and_grad(loss)(line, x);
  const auto inside = jit(data_parallel(value_and_grad(loss)));
  const auto outside = jit(value_and_grad(data_parallel(loss)));
  for (const auto& [shared_value, shared_slope] : {inside(line, x), outside(line, x)}) {
    CHECK_CLOSE(shared_value, value);
    CHECK_CLOSE(ravel(shared_slope).first, ravel(slope).first);
  }
  CHECK_CLOSE(grad<1>(data_parallel(loss))(line, x), grad<1>(loss)(line, x));
  const auto capturing = [&](const Line& shared) {
    return data_parallel([&](const Array& part) { return loss(shared, part); }, in_axes(0))(x);
  };
  CHECK_CLOSE(ravel(grad(capturing)(line)).first, ravel(slope).first);

  const Array batches = counting({5, 7, 3}, 0.7);
  const auto each = [](const auto& f) { return vmap(f, in_axes(none, 0)); };
  const auto in_turn = [](const auto& f) {
    return [f](const Line& shared, const Array& all) {
      return scan([&](const Array& total,
                      const Array& batch) { return std::pair{total + f(shared, batch), total}; },
                  zeros({}, f64), all)
          .second;
    };
  };
  CHECK_CLOSE(each(data_parallel(loss))(line, batches), each(loss)(line, batches));
  CHECK_CLOSE(in_turn(data_parallel(loss))(line, batches), in_turn(loss)(line, batches));
  for (const int axis : {0, 1}) {
    CHECK_CLOSE(data_parallel(each(loss), in_axes(none, axis))(line, batches),
                each(loss)(line, batches));
    CHECK_CLOSE(data_parallel(in_turn(loss), in_axes(none, axis))(line, batches),
                in_turn(loss)(line, batches));
  }
}

TEST_CASE("a step of training sends the loss and the gradient, once") {
  const Line line{counting({3}, 0.4), scalar(0.1)};
  const Array x = counting({24, 3}, 2.3);
  // A mean is two sums, of which one cannot overflow.
  CHECK(messages_of(trace(data_parallel(value_and_grad(loss), {}, 8), line, x)) ==
        Messages{"all_reduce 48"});
}

Array wave(const Array& stiffness) {
  const auto step = [&](const Array&, const Array& now) {
    const Array wide = pad(now, {{1, 1}});
    return now + stiffness * (wide(slice(2, none)) - 2 * now + wide(slice(0, -2)));
  };
  return sum(square(fori_loop(0, 30, step, sin(9 * stiffness))));
}

TEST_CASE("stencils and convolutions send only their halos") {
  const Mesh line(4), grid(2, 2);
  const auto split_wave = [&](const Array& x) { return wave(distribute(x, 0, line.all)); };
  CHECK(messages_of(trace(split_wave, spec(f64, {240}))) ==
        Messages{"permute 8", "permute 8", "all_reduce 8"});
  // Forwards and backwards, and then the gradient is made whole.
  CHECK(messages_of(trace(grad(split_wave), spec(f64, {240}))) ==
        Messages{"permute 8", "permute 8", "permute 8", "permute 8", "all_gather 480"});

  const auto blur = [&](const Array& image, const Array& kernel) {
    return sum(conv(distribute(image, {none, none, grid.rows, grid.columns}), kernel,
                    {.padding = "SAME"}));
  };
  // Rows of 16 elements, and then columns that have the corners too.
  CHECK(messages_of(trace(blur, spec(f32, {1, 1, 32, 32}), spec(f32, {1, 1, 3, 3}))) ==
        Messages{"permute 64", "permute 64", "permute 72", "permute 72", "all_reduce 4"});
}

TEST_CASE("split grids give the same values and gradients") {
  const Mesh mesh(replica_count() / (replica_count() % 2 == 0 ? 2 : 1),
                  replica_count() % 2 == 0 ? 2 : 1);
  const Array kernel = counting({2, 2, 3, 3}, 0.3);
  const auto network = [](const Array& image, const Array& weights) {
    const Array wide = tanh(conv(image, weights, {.padding = "SAME", .kernel_dilation = {2, 1}}));
    return sum(
        sin(max_pool(conv(wide + roll(wide, 1, 2), weights, {.strides = {2, 1}}), {1, 1, 2, 2})));
  };
  for (const int size : {16, 11}) {
    const Array image = counting({1, 2, size, size + 4}, 1.1),
                split = distribute(image, {none, none, mesh.rows, mesh.columns});
    const auto slopes = jit([&](const Array& x) {
      return std::pair{grad(network)(x, kernel), grad<1>(network)(x, kernel)};
    });
    const auto [in_image, in_kernel] = collect(slopes(split));
    CHECK_CLOSE(in_image, slopes(image).first, 1e-10);
    CHECK_CLOSE(in_kernel, slopes(image).second, 1e-10);
  }
}

TEST_CASE("indexing along a cut axis sends only what is read") {
  const Mesh line(4);
  const auto sent = [&](const Function& f) {
    return messages_of(
        trace([&](const Array& x) { return sum(sin(f(sin(distribute(x, 0, line.all))))); },
              spec(f64, {61, 8})));
  };
  const Array rows = array({60, 3, 3, -1});
  const std::vector<std::pair<Function, Messages>> cases{
      {[&](const Array& x) { return take(x, rows, 0); }, {"all_reduce 256"}},
      {[&](const Array& x) { return x.at(rows).add(1); }, {"all_reduce 8"}},
      {[&](const Array& x) {
         return dynamic_update_slice(x, ones({1, 8}, f64), {(sum(x) > 99) * 7 + 17, 0});
       },
       {"all_reduce 8", "all_reduce 8"}},
      {[&](const Array& x) { return cumsum(x, 0); }, {"all_to_all 1024", "all_reduce 8"}}};
  const Array x = counting({61, 8}, 0.3);
  for (const auto& [f, messages] : cases) {
    CHECK(sent(f) == messages);
    CHECK_CLOSE(collect(jit(f)(distribute(x))), f(x));
  }
}

TEST_CASE("the gradient in a kernel gathers no image, whatever its size") {
  const Mesh line(4);
  for (const int stride : {1, 2}) {
    const auto f = [&](const Array& kernel, const Array& image) {
      return sum(sin(conv(distribute(image, 2, line.all), kernel, {.strides = {stride, 1}})));
    };
    for (const std::string& message :
         messages_of(trace(grad(f), spec(f32, {1, 1, 3, 3}), spec(f32, {1, 1, 63, 10}))))
      CHECK(std::stoi(message.substr(message.find(' '))) <= 2 * 10 * 4);
  }
}

TEST_CASE("parts of a sum of halves neither overflow nor round") {
  const Array x = concatenate({full({2048}, 100.0), full({2048}, -100.0), ones({1}, f64)});
  const auto total = [](const Array& a) { return sum(a); };
  const auto product = [](const Array& a) { return matmul(a, ones_like(a)); };
  for (const DType dtype : {f16, bf16}) {
    CHECK_CLOSE(data_parallel(total, in_axes(0))(x.astype(dtype)), {1});
    CHECK_CLOSE(data_parallel(product, in_axes(0))(x.astype(dtype)), {1});
  }
}

TEST_CASE("a function under data_parallel means what it does on one process") {
  const Array x = counting({12, 3}, 0.3);
  const auto run = [&](const Function& f) { return data_parallel(f, in_axes(0))(x); };
  CHECK_CLOSE(run([](const Array& a) { return all_reduce(sum(a)); }), sum(x));
  CHECK_CLOSE(run([](const Array& a) { return a - all_reduce(mean(a), Reduction::mean); }),
              x - mean(x));
  CHECK_CLOSE(run([](const Array& a) { return a + replica_id(); }), x);
  if (replica_count() == 1) return;
  CHECK_FAILS(invalid_argument, "sees the whole batch", run([](auto a) { return all_gather(a); }));
  CHECK_FAILS(invalid_argument, "sees the whole batch", run([](auto a) { return shard(a); }));
}

TEST_CASE("arrays that differ between replicas are never taken for parts of one") {
  const Array w = counting({3, 4}, 0.7), x = counting({12, 3}, 0.3);
  const auto error = [](const Array& weights, const Array& batch) {
    return mean(tanh(matmul(batch, weights)));
  };
  const auto by_hand = [&](const Array& weights) {
    return all_reduce(error(distribute(replicated(weights)), shard(x)), Reduction::mean);
  };
  CHECK_CLOSE(collect(jit(grad(by_hand))(w)), grad(error)(w, x));
  if (replica_count() == 1) return;
  CHECK_THROWS_WITH(error(distribute(w), shard(x)),
                    Catch::Contains("differs between the replicas"));
  CHECK_FAILS(shape_mismatch, "another's is not",
              from_parts(zeros({replica_index() == 0 ? 3 : 2})));
}

TEST_CASE("a split array stays split between calls") {
  const int n = replica_count();
  const Array whole = counting({3 * n, 2}, 0.6);
  Array x = distribute(whole);
  const auto twice = jit([](const Array& a) { return a + a; });
  x = sin(twice(x)) + zeros_like(x);
  CHECK(x.shape() == whole.shape());
  CHECK_CLOSE(own_part(x), shard(sin(2 * whole)));
  CHECK_CLOSE(collect(x), sin(2 * whole));
  CHECK(own_part(Adam().init(x).mean).shape() == own_part(x).shape());
  CHECK_CLOSE(collect(from_parts(shard(whole))), whole);
  CHECK_CLOSE(x(3 * n - 1, 1), sin(2 * whole)(-1, 1));
  if (n > 1) CHECK_THROWS_WITH(x.to_vector<double>(), Catch::Contains("collect"));
}

TEST_CASE("a file of split arrays is that of the whole ones") {
  const Line whole{counting({7, 5}, 0.6), scalar(0.5)};
  const std::string path = fmt::format("split{}.npz", replica_count());
  save(path, distribute(whole));
  CHECK_CLOSE(ravel(load(path, whole)).first, ravel(whole).first);
  const Line like = distribute(whole, 1), loaded = load(path, like);
  CHECK_CLOSE(own_part(loaded.w), own_part(like.w));
  CHECK_THROWS_AS(save("no/such/folder.npz", like), Error);
  if (replica_index() == 0) std::filesystem::remove(path);
}

TEST_CASE("a file of many megabytes is whole, though its pages are given back on the way") {
  const Array whole = reshape(arange(5'000'000), {2500, 2000}), split = distribute(whole, 1);
  const std::string path = fmt::format("large{}.npz", replica_count());
  save(path, split);
  CHECK(all(load(path, split) == whole).item<bool>());
  if (replica_index() == 0) std::filesystem::remove(path);
}

TEST_CASE("splits that do not fit are refused") {
  const Array x = zeros({6, 6});
  const Mesh mesh(3, 3);
  CHECK_FAILS(rank_mismatch, "axis 2", distribute(x, 2));
  CHECK_FAILS(invalid_argument, "different axes", distribute(x, {mesh.rows, mesh.rows}));
  CHECK_THROWS_WITH(distribute(x, 0, mesh.rows), Catch::Contains("the program is for 9 replicas"));
  CHECK_FAILS(invalid_argument, "0 by 1", Mesh(0));
}

} // namespace
} // namespace top::test
