#pragma once

#include <algorithm>
#include <chrono>
#include <vector>

template <class Work>
double milliseconds(Work work) {
  const auto start = std::chrono::steady_clock::now();
  static_cast<void>(work());
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
      .count();
}

/// Of at least three calls, after one to warm up.
template <class Work>
double median_ms(Work work, double total_ms = 100) {
  static_cast<void>(work());
  std::vector<double> times;
  double spent = 0;
  while (times.size() < 3 || spent < total_ms) spent += times.emplace_back(milliseconds(work));
  std::ranges::sort(times);
  return times[times.size() / 2];
}
