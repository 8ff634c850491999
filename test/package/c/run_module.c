/* Prints the value and the gradient that a module gives at (1, 2, 3). */
#include <top/runtime_c.h>

#include <stdio.h>

int main(int argc, char** argv) {
  const float x[] = {1, 2, 3};
  const int64_t shape[] = {3};
  top_module* module;
  top_entry* entry;
  top_buffer *argument, *results[2];
  if (argc != 2 || top_module_load(argv[1], NULL, &module) != TOP_OK ||
      top_module_entry(module, NULL, &entry) != TOP_OK ||
      top_buffer_borrow(TOP_F32, 1, shape, x, &argument) != TOP_OK ||
      top_entry_call(entry, &argument, 1, results, 2) != TOP_OK) {
    fprintf(stderr, "%s\n", top_last_error());
    return 1;
  }
  const float *value = top_buffer_data(results[0]), *slope = top_buffer_data(results[1]);
  printf("%g: %g %g %g\n", *value, slope[0], slope[1], slope[2]);
  return 0;
}
