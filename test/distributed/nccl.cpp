// Collectives on the stand-ins for CUDA and NCCL, against those in main memory.
#include "distributed/inputs.h"
#include "frontend/checks.h"
#include "stand_in/machine.h"

namespace top::test {
namespace {

using Function = std::function<Array(const Array&)>;

/// Returns how many of its collectives this replica has given to NCCL.
int check_on(Device device, const Function& f, const Array& x) {
  const int before = stand_in::cuda_machine().calls(stand_in::Call::exchange);
  const auto compiled = jit([&](const Array& own) { return f(own + own) * own(0, 0); });
  CHECK_CLOSE(compiled(x.to(device)).to(Device()), compiled(x), 1e-5);
  return stand_in::cuda_machine().calls(stand_in::Call::exchange) - before;
}

TEST_CASE("arrays on CUDA devices go through NCCL", "[.nccl]") {
  const int n = replica_count(), me = replica_index(),
            once = std::getenv("STAND_IN_ONE_GPU") != nullptr ? 0 : 1;
  const Device gpu("cuda:0");
  const Array x = counting({2 * n, 3}, 1.3 + me), counts = (9 * x).astype(i32);
  ReplicaPairs shifts;
  for (int i = 1; i < n; ++i) shifts.emplace_back(i - 1, i);

  CHECK(check_on(gpu, [](const Array& a) { return all_reduce(a); }, x) == once);
  CHECK(check_on(gpu, [](const Array& a) { return all_reduce(a); }, x.astype(bf16)) == once);
  CHECK(check_on(
            gpu, [](const Array& a) { return real(all_reduce(exp(a * std::complex(0.0, 1.0)))); },
            x) == once);
  CHECK(
      check_on(gpu, [](const Array& a) { return all_reduce(a, Reduction::min); }, counts) == once);
  CHECK(check_on(gpu, [](const Array& a) { return all_reduce(a > 0, Reduction::all); }, x) == once);
  CHECK(check_on(
            gpu, [](const Array& a) { return reduce_scatter(a, 0, Reduction::prod); }, x) == once);
  CHECK(check_on(gpu, [](const Array& a) { return all_gather(a, 1); }, x) == once);
  CHECK(check_on(gpu, [](const Array& a) { return all_to_all(a, 0, 1); }, x) == once);
  CHECK(check_on(gpu, [&](const Array& a) { return collective_permute(a, shifts); }, x) == once);
  CHECK(check_on(
            gpu, [](const Array& a) { return collective_broadcast(a, {{1, 0}}); }, x) ==
        (me < 2 ? once : 0));

  // NCCL's maximum would lose NaN, and it can reach neither main memory nor a second device.
  CHECK(check_on(gpu, [](const Array& a) { return all_reduce(a, Reduction::max); }, x) == 0);
  for (const Device other : {Device(), Device("cuda:1")})
    CHECK(check_on(me == 0 ? other : gpu, [](const Array& a) { return all_reduce(a); }, x) == 0);

  const Array whole = counting({7, 3}, 0.4), split = distribute(whole.to(gpu));
  CHECK_CLOSE(collect(roll(split, 1, 0) - mean(split)).to(Device()),
              roll(whole, 1, 0) - mean(whole));
}

} // namespace
} // namespace top::test
