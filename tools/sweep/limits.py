"""The failures that are expected, each with its reason."""

import re

# A pattern is searched for in "ROUTE FUNCTION: MESSAGE".
LIMITS = {
    r"is in a GPU library": "Top does not call a GPU's libraries for factorisations",
    r"vjp scipy\.stats\.poisson\.entropy: .* not nan": "JAX 0.10 gives NaN in f32, and not in f64",
    r"lax\.rng_uniform: .*rng": "its numbers differ from call to call, so it is not imported",
}


def reason_for(route: str, function: str, message: str) -> str | None:
    line = f"{route} {function}: {message}"
    return next((reason for pattern, reason in LIMITS.items() if re.search(pattern, line)), None)
