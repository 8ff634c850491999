// Just enough SVG to show curves against the data that they were fitted to.
#pragma once

#include <fmt/format.h>

#include <fstream>
#include <stdexcept>
#include <string>
#include <vector>

class LinePlot {
public:
  struct Axis {
    int low, high, tick;
  };
  struct Points {
    std::vector<double> x, y;
  };

  LinePlot(const std::string& title, const std::string& y_label, Axis x, Axis y) : x_(x), y_(y) {
    write(R"(<text x="{}" y="28" font-size="16">{}</text>)", left, title);
    write(R"~(<text transform="translate(22 {}) rotate(-90)" text-anchor="middle">{}</text>)~",
          (top + bottom) / 2, y_label);
    for (int at = x.low; at <= x.high; at += x.tick) {
      write(R"(<text x="{}" y="{}" text-anchor="middle">{}</text>)", across(at), bottom + 22, at);
    }
    for (int at = y.low; at <= y.high; at += y.tick) {
      write(R"(<path d="M{} {}H{}" stroke="#ddd"/>)", left, down(at), right);
      write(R"(<text x="{}" y="{}" text-anchor="end">{}</text>)", left - 10, down(at) + 4, at);
    }
  }

  void add(const std::string& name, const std::string& colour, const Points& curve,
           const Points& data = {}) {
    std::string path;
    for (std::size_t i = 0; i < curve.x.size(); ++i) {
      path +=
          fmt::format("{}{:.1f} {:.1f}", i == 0 ? 'M' : 'L', across(curve.x[i]), down(curve.y[i]));
    }
    write(R"(<path d="{}" fill="none" stroke="{}" stroke-width="2"/>)", path, colour);
    for (std::size_t i = 0; i < data.x.size(); ++i) {
      write(R"(<circle cx="{:.1f}" cy="{:.1f}" r="4" fill="{}"/>)", across(data.x[i]),
            down(data.y[i]), colour);
    }
    write(R"(<text x="{}" y="{}" fill="{}">{}</text>)", right + 12, top + 20 * series_++ + 4,
          colour, name);
  }

  void save(const std::string& path) const {
    std::ofstream file(path);
    file << R"(<svg xmlns="http://www.w3.org/2000/svg" width="780" height="420")"
         << R"( font-family="sans-serif" font-size="13">)" << '\n'
         << R"(<rect width="780" height="420" fill="white"/>)" << '\n'
         << body_ << "</svg>\n";
    if (!file.flush()) throw std::runtime_error("cannot write " + path);
    fmt::print("wrote {}\n", path);
  }

private:
  static constexpr double left = 70, right = 710, top = 50, bottom = 380;

  template <class... Args>
  void write(fmt::format_string<Args...> format, Args&&... args) {
    body_ += fmt::format(format, std::forward<Args>(args)...) + '\n';
  }
  [[nodiscard]] double across(double x) const {
    return left + (right - left) * (x - x_.low) / (x_.high - x_.low);
  }
  [[nodiscard]] double down(double y) const {
    return bottom - (bottom - top) * (y - y_.low) / (y_.high - y_.low);
  }

  Axis x_, y_;
  std::string body_;
  int series_ = 0;
};
