// The lynx and hare pelts that the Hudson's Bay Company traded, and a plot of a fit to them.
#pragma once

#include "line_plot.h"

#include <top/top.h>

// In thousands, from 1900 to 1920. The figures are those of Bob Carpenter, "Predator-Prey
// Population Dynamics: the Lotka-Volterra model in Stan" (2018).
constexpr int first_year = 1900, years = 20;
constexpr double hare_pelts[] = {30.0, 47.2, 70.2, 77.4, 36.3, 20.6, 18.1, 21.4, 22.0, 25.4, 27.1,
                                 40.3, 57.0, 76.6, 52.3, 19.5, 11.2, 7.6,  14.6, 16.2, 24.7};
constexpr double lynx_pelts[] = {4.0, 6.1,  9.8,  35.2, 59.4, 41.7, 19.0, 13.0, 8.3,  9.1, 7.4,
                                 8.0, 12.3, 19.5, 45.7, 51.1, 29.7, 15.8, 9.7,  10.1, 8.6};

/// The curves are evenly spaced from the first year to the last.
inline void plot_pelts(const top::Array& hare, const top::Array& lynx, const std::string& path) {
  const auto points = [](const top::Array& values) {
    return LinePlot::Points{
        top::linspace(first_year, first_year + years, values.size()).to_vector<double>(),
        values.to_vector<double>()};
  };
  LinePlot figure("Lynx and hare: Lotka-Volterra fit and data", "Pelts (thousands)",
                  {first_year, first_year + years, 5}, {0, 100, 20});
  figure.add("Hare", "#1f77b4", points(hare), points(top::array(hare_pelts)));
  figure.add("Lynx", "#d95f02", points(lynx), points(top::array(lynx_pelts)));
  figure.save(path);
}
