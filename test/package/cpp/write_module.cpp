// Writes the value and gradient of a sum of squares to the module that its argument names.
#include <top/top.h>

int main(int, char** argv) {
  const auto squares = [](const top::Array& x) { return top::sum(x * x); };
  top::trace(top::value_and_grad(squares), top::spec(top::f32, {"n"})).compile().save(argv[1]);
}
