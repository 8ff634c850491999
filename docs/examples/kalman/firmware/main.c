/* Runs the filter over the flight, and succeeds if it ends where the reference interpreter does. */
#include "filter.h"
#include "flight.h"

int puts(const char* text);

static float state[FILTER_MAIN_STATE_LENGTH], covariance[FILTER_MAIN_COVARIANCE_LENGTH];
static char workspace[FILTER_MAIN_WORKSPACE_BYTES];

static bool agree(const float* actual, const float* expected, int length) {
  for (int i = 0; i < length; ++i)
    if (!(actual[i] - expected[i] < 1e-4f && expected[i] - actual[i] < 1e-4f)) return false;
  return true;
}

int main(void) {
  for (int i = 0; i < FILTER_MAIN_STATE_LENGTH; ++i) covariance[i * (FILTER_MAIN_STATE_LENGTH + 1)] = 1;

  for (int i = 0; i < steps; ++i) {
    /* The state and the covariance are donated, so they can be updated in place. */
    const int status = filter_main(state, covariance, &inputs[i * FILTER_MAIN_INPUT_LENGTH],
                                   &readings[i * FILTER_MAIN_READING_LENGTH], state, covariance,
                                   workspace);
    if (status != 0) {
      puts(filter_main_status_text(status));
      return 1;
    }
  }

  const bool agrees = agree(state, expected_state, FILTER_MAIN_STATE_LENGTH) &&
                      agree(covariance, expected_covariance, FILTER_MAIN_COVARIANCE_LENGTH);
  puts(agrees ? "The filter agrees with the interpreter." : "The filter has gone astray.");
  return agrees ? 0 : 1;
}
