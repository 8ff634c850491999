/* Two objects in one program, which is compiled as C++. */
#include "cubes.h"
#include "squares.h"

#include <stdio.h>

int main(void) {
  const float x[] = {1, 2, 3};
  float value, gradient[SQUARES_MAIN_GRADIENT_LENGTH], cubes[3];
  char workspace[SQUARES_MAIN_WORKSPACE_BYTES + CUBES_MAIN_WORKSPACE_BYTES];
  if (squares_main(x, &value, gradient, workspace) != 0 || cubes_main(x, cubes, workspace) != 0)
    return 1;
  printf("%g: %g %g %g; %g %g %g\n", value, gradient[0], gradient[1], gradient[2], cubes[0],
         cubes[1], cubes[2]);
}
