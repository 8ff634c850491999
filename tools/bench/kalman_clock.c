/* Times one step of the Kalman filter as an object, as a module and as CasADi's C, after checking that
 * all agree. It takes the module's path, and prints the least microseconds of each as JSON. */
#include "filter.h"
#include "flight.h"

#include <top/runtime_c.h>

#include <math.h>
#include <stdio.h>
#include <time.h>

enum { n = FILTER_MAIN_STATE_LENGTH, m = FILTER_MAIN_INPUT_LENGTH, k = FILTER_MAIN_READING_LENGTH };

int peer(const float** arguments, float** results, long long* integers, float* reals, int memory);

static top_call* call;
static char workspace[FILTER_MAIN_WORKSPACE_BYTES];
static long long integers[1 << 12];
static float reals[1 << 14];

static int by_object(const float** a, float** r) {
  return filter_main(a[0], a[1], a[2], a[3], r[0], r[1], workspace);
}

static int by_module(const float** a, float** r) {
  const top_input in[] = {{a[0], TOP_F32, n}, {a[1], TOP_F32, n * n}, {a[2], TOP_F32, m}, {a[3], TOP_F32, k}};
  const top_output out[] = {{r[0], TOP_F32, n}, {r[1], TOP_F32, n * n}};
  return top_call_run(call, in, 4, out, 2);
}

static int by_peer(const float** a, float** r) { return peer(a, r, integers, reals, 0); }

/* Microseconds for each step, or NaN if the flight goes wrong. */
static double fly(int (*step)(const float**, float**)) {
  float x[2][n] = {{0}}, p[2][n * n] = {{0}};
  for (int i = 0; i < n; ++i) p[0][i * (n + 1)] = 1;
  struct timespec start, end;
  clock_gettime(CLOCK_MONOTONIC, &start);
  for (int i = 0; i < steps; ++i) {
    const float* arguments[] = {x[i % 2], p[i % 2], &inputs[i * m], &readings[i * k]};
    float* results[] = {x[1 - i % 2], p[1 - i % 2]};
    if (step(arguments, results) != 0) return NAN;
  }
  clock_gettime(CLOCK_MONOTONIC, &end);
  for (int i = 0; i < n; ++i)
    if (!(fabsf(x[steps % 2][i] - expected_state[i]) < 1e-3f)) return NAN;
  return (1e6 * (double)(end.tv_sec - start.tv_sec) + 1e-3 * (double)(end.tv_nsec - start.tv_nsec)) / steps;
}

int main(int argc, char** argv) {
  top_module* module;
  top_entry* entry;
  if (argc != 2 || top_module_load(argv[1], NULL, &module) || top_module_entry(module, NULL, &entry) ||
      top_entry_prepare(entry, NULL, 0, 0, &call))
    return 1;
  int (*const all[])(const float**, float**) = {by_object, by_module, by_peer};
  double least[] = {INFINITY, INFINITY, INFINITY};
  for (int round = 0; round < 2000; ++round)
    for (int who = 0; who < 3; ++who) {
      const double time = fly(all[who]);
      if (isnan(time)) return fprintf(stderr, "contestant %d has gone astray\n", who), 1;
      least[who] = fmin(least[who], time);
    }
  printf("{\"object\": %g, \"module\": %g, \"peer\": %g}\n", least[0], least[1], least[2]);
}
