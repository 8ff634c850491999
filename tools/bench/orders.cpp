// Reads an einsum's subscripts on one line and each operand's sizes on a line of its own. Prints
// the seconds that choosing an order took, and then the order.
#include <top/einsum.h>

#include <chrono>
#include <iostream>
#include <iterator>
#include <sstream>

int main() {
  std::string subscripts;
  std::getline(std::cin, subscripts);
  std::vector<top::Shape> shapes;
  for (std::string line; std::getline(std::cin, line);) {
    std::istringstream sizes(line);
    shapes.emplace_back(std::istream_iterator<int>(sizes), std::istream_iterator<int>());
  }
  const auto start = std::chrono::steady_clock::now();
  const top::EinsumPath path = top::einsum_path(subscripts, shapes);
  fmt::print("{}\n",
             std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  for (const auto& [first, second] : path.order) fmt::print("{} {}\n", first, second);
}
