#include <top/top.h>

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  const auto cubes = [](const top::Array& x) { return x * x * x; };
  top::trace(cubes, top::spec(top::f32, {3}))
      .compile_object({.name = argv[2], .arch = argv[3]})
      .save(argv[1]);
}
