// Seeded random programs: second derivatives in all four pairs of modes, and vmap against a loop.
#include "harness.h"
#include "support/programs/random_program.h"

#include <catch2/catch.hpp>

namespace top::test {

TEST_CASE("random programs transform correctly") {
  constexpr std::array strategies{"balanced", "disabled", "nothing", "sqrt"};
  for (const uint64_t seed : randomSeeds(24)) {
    const RandomProgram program =
        randomProgram(sharedContext(), seed, {.smooth = true, .large = false});
    Sample sample(program.arguments, *program.module);
    Random random(seed);
    // Finite differences cannot judge a kink, and a zero or a tie would lie on one.
    for (const unsigned position : sample.inexact()) {
      std::vector<double> values = to_doubles(sample.arguments[position]);
      for (double& value : values) value += random.real(0.01, 0.05);
      sample.arguments[position] = make_buffer(sample.arguments[position].spec(), values);
    }
    INFO("seed " << seed << "\n" << sample.text());
    DiffOptions options;
    transforms::parseCheckpointing(strategies[seed % strategies.size()], options);
    checkDerivatives(sample, sample.inexact(), 2, options);

    std::vector<unsigned> batched{0};
    for (unsigned i = 1; i < sample.arguments.size(); ++i)
      if (random.chance(0.5)) batched.push_back(i);
    checkVmap(sample, batched);
    checkVmap(sample.vjp(sample.inexact()), batched.back());
  }
}

} // namespace top::test
