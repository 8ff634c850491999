// One step of each method for ordinary differential equations, on a real vector.
#pragma once

#include <top/array.h>

#include <functional>

namespace top::detail {

using Field = std::function<Array(const Array& y, const Array& t)>;

/// Whether each stage has its own copy of the equation, which keeps a small state in registers.
enum class Stages : std::uint8_t { rolled, unrolled };

/// The solution over a step, as a polynomial in the part θ of it that has passed:
///   y + θ (change + (1 - θ) (bend[0] + θ (bend[1] + (1 - θ) bend[2])))
struct Segment {
  Array y, change, bend;

  [[nodiscard]] Array at(const Array& part) const;
};

struct OdeStep {
  Segment segment;
  Array y, error;
  Array slope;     ///< At the end. The stiff method needs none, and hands on what it was given.
  Array stiffness; ///< An estimate of the step times the Jacobian's largest eigenvalue.
};

OdeStep dormand_prince(const Field& f, const Array& y, const Array& slope, const Array& t,
                       const Array& h, Stages form);
OdeStep rodas(const Field& f, const Array& y, const Array& slope, const Array& t, const Array& h,
              Stages form);

} // namespace top::detail
