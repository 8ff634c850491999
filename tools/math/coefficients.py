#!/usr/bin/env python3
"""Derives the constants of Top's vector math and prints codegen/scalar/coefficients.h.

    pip install mpmath
    tools/math/coefficients.py | clang-format-22 > codegen/scalar/coefficients.h

Each polynomial is the shortest whose weighted minimax error, found by Remez's exchange, is within
the tolerance given for it. A tolerance is in units of 2^-24 for f32 and of 2^-53 for f64.
"""

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import mpmath as mp  # type: ignore[import-untyped, import-not-found, unused-ignore]

Real: TypeAlias = Any
Function: TypeAlias = Callable[[Real], Real]

mp.mp.prec = 256
SINGLE, DOUBLE = 24, 53
GRID = 240


def extrema(errors: Sequence[Real], count: int) -> list[int]:
    """The places of `count` large errors of alternating sign."""
    runs = itertools.groupby(range(len(errors)), key=lambda i: errors[i] > 0)
    peaks = [max(run, key=lambda i: abs(errors[i])) for _, run in runs]
    while len(peaks) > count:
        peaks.pop(0 if abs(errors[peaks[0]]) < abs(errors[peaks[-1]]) else -1)
    return peaks


def remez(samples: Sequence[tuple[Real, Real, Real]], terms: int) -> tuple[list[Real], Real]:
    """The best polynomial through samples of (x, value, weight), and its error."""
    reference = [i * (len(samples) - 1) // terms for i in range(terms + 1)]
    while True:
        points = [samples[i] for i in reference]
        rows = [
            [x**k for k in range(terms)] + [(-1) ** i / weight]
            for i, (x, _, weight) in enumerate(points)
        ]
        *poly, level = mp.lu_solve(rows, [value for _, value, _ in points])
        errors = [(mp.polyval(poly[::-1], x) - value) * weight for x, value, weight in samples]
        worst = max(map(abs, errors))
        if worst < 1.05 * abs(level):
            return poly, worst
        reference = extrema(errors, terms + 1)


def fit(f: Function, weight: Function, low: Real, high: Real, tolerance: Real) -> list[Real]:
    # These nodes leave out both ends and the middle, where `f` may be 0/0.
    nodes = [(1 - mp.cospi((i + mp.mpf(0.5)) / GRID)) / 2 for i in range(GRID)]
    samples = [(x, f(x), abs(weight(x))) for x in (low + (high - low) * t for t in nodes)]
    fits = (remez(samples, terms) for terms in itertools.count(2))
    return next(poly for poly, error in fits if error <= tolerance)


def rounded(value: Real, bits: int) -> Real:
    with mp.workprec(bits):
        return +value


def split(value: Real, *widths: int) -> list[Real]:
    """Parts of the given numbers of bits whose sum is nearly `value`."""
    parts: list[Real] = []
    for bits in widths:
        parts.append(rounded(value - sum(parts), bits))
    return parts


def braces(items: Iterable[Real]) -> str:
    return "{" + ", ".join(x if isinstance(x, str) else repr(float(x)) for x in items) + "}"


def declare(comment: str, declaration: str, items: Iterable[Real]) -> None:
    print(f"\n/// {comment}\ninline constexpr {declaration}{braces(items)};")


def constant(name: str, comment: str, value: Real, *widths: int) -> None:
    declare(comment, f"std::array {name}", split(value, *widths))


def polynomial(
    name: str,
    comment: str,
    f: Function,
    weight: Function,
    interval: tuple[Real, Real],
    tolerances: tuple[float, float],
    single_interval: tuple[Real, Real] | None = None,
) -> None:
    single = fit(f, weight, *(single_interval or interval), mp.ldexp(tolerances[0], -SINGLE))
    double = fit(f, weight, *interval, mp.ldexp(tolerances[1], -DOUBLE))
    declare(comment, f"Polynomial {name}", [braces(single), braces(double)])


def piecewise(
    name: str, comment: str, f: Function, single: Sequence[float], double: Sequence[float]
) -> None:
    def piece(start: float, end: float, bits: int) -> str:
        center = (start + end) / 2 if start else 0.0
        low, high = mp.mpf(start - center), mp.mpf(end - center)
        tolerance = mp.ldexp(0.1, -bits)
        poly = fit(lambda t: f(center + t), lambda t: 1 / f(center + t), low, high, tolerance)
        return braces([start, center, split(poly[0], DOUBLE, DOUBLE)[1], braces(poly)])

    tables = [
        braces(piece(start, end, bits) for start, end in itertools.pairwise(breaks))
        for breaks, bits in ((single, SINGLE), (double, DOUBLE))
    ]
    declare(comment, f"Piecewise {name}", tables)


def series(name: str, comment: str, term: Callable[[int], Real], count: int) -> None:
    parts = [part for k in range(count) for part in split(term(k), DOUBLE, DOUBLE)]
    declare(comment, f"Series {name}", parts)


def odd(name: str, f: Function, end: Real, tolerances: tuple[float, float]) -> None:
    polynomial(
        name + "Terms",
        f"{name}(x) = x + x^3 P(x^2), for |x| <= {float(end):.3}.",
        lambda z: (f(mp.sqrt(z)) / mp.sqrt(z) - 1) / z,
        lambda z: z * mp.sqrt(z) / f(mp.sqrt(z)),
        (0, mp.mpf(end) ** 2),
        tolerances,
    )


def exponentials() -> None:
    constant("ln2Parts", "ln 2.", mp.ln2, DOUBLE, DOUBLE)
    constant("ln2Single", "ln 2. The first part times an exponent is exact.", mp.ln2, 15, SINGLE)
    constant("ln2Double", "Likewise for f64.", mp.ln2, 41, DOUBLE)
    half = mp.ln2 / 2 * 1.001
    for name, tolerances in (("expTerms", (0.3, 0.25)), ("wideExpTerms", (0.02, 0.02))):
        polynomial(
            name,
            "exp(r) = 1 + r + r^2 P(r), for |r| <= ln(2)/2.",
            lambda r: (mp.expm1(r) - r) / r**2,
            lambda r: r**2 / mp.expm1(r),
            (-half, half),
            tolerances,
        )
    end = (3 - 2 * mp.sqrt(2)) ** 2 * 1.001

    def ratio(z: Real) -> Real:
        return 2 * mp.atanh(mp.sqrt(z)) / mp.sqrt(z)

    polynomial(
        "logTerms",
        "log((1+s)/(1-s)) = 2s + s^3 P(s^2), for |s| <= 0.172.",
        lambda z: (ratio(z) - 2) / z,
        lambda z: z / 2,
        (0, end),
        (0.1, 0.1),
    )
    polynomial(
        "wideLogTerms",
        "log((1+s)/(1-s)) = 2s + 2s^3/3 + s^5 P(s^2), for |s| <= 0.172.",
        lambda z: (ratio(z) - 2 - 2 * z / 3) / z**2,
        lambda z: z**2 / 2,
        (0, end),
        (1e-3, 1e-4),
    )
    constant("third", "1/3.", mp.mpf(1) / 3, DOUBLE, DOUBLE)
    odd("tanh", mp.tanh, 0.81 * half, (0.25, 0.2))
    odd("sinh", mp.sinh, 1, (0.1, 0.1))


def trigonometry() -> None:
    constant("halfPi", "pi/2.", mp.pi / 2, DOUBLE, DOUBLE, DOUBLE)
    constant("halfPiSingle", "pi/2 in f32.", mp.pi / 2, SINGLE, SINGLE, SINGLE)
    constant("halfPiShort", "pi/2, with 20 bits to spare.", mp.pi / 2, 33, 33, 33, DOUBLE)
    with mp.workprec(1400):
        words = [int(mp.ldexp(2 / mp.pi, 64 * k)) % 2**64 for k in range(21)]
    declare(
        "The bits of 2/pi, after a word of zeros.",
        f"std::array<uint64_t, {len(words)}> twoOverPiBits",
        (f"0x{word:016x}" for word in words),
    )
    end = mp.pi / 4 * 1.02
    odd("sin", mp.sin, end, (0.1, 0.1))
    polynomial(
        "cosTerms",
        "cos(x) = 1 - x^2/2 + x^4 P(x^2), for |x| <= 0.801.",
        lambda z: (mp.cos(mp.sqrt(z)) - 1 + z / 2) / z**2,
        lambda z: z**2 / mp.cos(mp.sqrt(z)),
        (0, end**2),
        (0.1, 0.1),
    )
    odd("atan", mp.atan, 0.415, (0.1, 0.1))


def error_functions() -> None:
    polynomial(
        "erfTerms",
        "erf(x) = x + x P(x^2), for |x| <= 1.",
        lambda z: mp.erf(mp.sqrt(z)) / mp.sqrt(z) - 1,
        lambda z: mp.sqrt(z) / mp.erf(mp.sqrt(z)),
        (0, 1),
        (0.45, 0.1),
    )

    def root(t: Real) -> Real:
        return mp.root(mp.erfc(1 + t), 4)

    # The weight stays above zero so that P is still small where erfc no longer matters.
    polynomial(
        "erfTailTerms",
        "erfc(1+t) = P(t)^4 in absolute terms, for t from 0 until erf is 1.",
        root,
        lambda t: 4 * (root(t) + root(t + 1) + mp.exp(-4 * t - 3)) ** 3,
        (0, 5),
        (0.3, 0.2),
        single_interval=(0, 3),
    )

    def scaled(t: Real) -> Real:
        x = 3 * (1 + t) / (1 - t)
        return (1 + 2 * x) * mp.exp(x * x) * mp.erfc(x)

    polynomial(
        "erfcTerms",
        "(1+2x) exp(x^2) erfc(x) = 1 + P((x-3)/(x+3)), for x from 0 until erfc is 0.",
        lambda t: scaled(t) - 1,
        lambda t: 1 / scaled(t),
        (-0.72, 0.81),
        (0.2, 0.1),
        single_interval=(-1, 0.56),
    )

    def inverse(w: Real) -> Real:
        x = mp.sqrt(-mp.expm1(-w))
        return mp.erfinv(x) / x

    piecewise(
        "erfInvPieces",
        "erf_inv(x)/x, as a function of -log(1-x^2).",
        inverse,
        [0, 5, 16],
        [0, 1.5, 6, 15, 36.1],
    )
    central = fit(
        lambda t: inverse(2.5 + t) - 1,
        lambda t: 1 / inverse(2.5 + t),
        mp.mpf(-2.5),
        mp.mpf(2.5),
        mp.ldexp(0.3, -SINGLE),
    )
    declare(
        "erf_inv(x) = x + x P(w - 2.5), for w = -log(1-x^2) up to 5. Only for f32.",
        "Polynomial erfInvTerms",
        [braces(central), "{}"],
    )


def gamma_functions() -> None:
    def stirling(x: Real) -> Real:
        return (x - 0.5) * mp.log(x) - x + mp.log(2 * mp.pi) / 2

    constant("stirlingOffset", "(log(2 pi) - 1)/2.", (mp.log(2 * mp.pi) - 1) / 2, DOUBLE, DOUBLE)
    piecewise(
        "lgammaPieces",
        "lgamma(x) / ((x-1)(x-2)).",
        lambda x: mp.loggamma(x) / ((x - 1) * (x - 2)),
        [1, 2, 4],
        [1, 2, 4],
    )
    polynomial(
        "lgammaTerms",
        "lgamma(x) = Stirling's formula + P(1/x^2)/x, for x >= 4.",
        lambda z: (mp.loggamma(z**-0.5) - stirling(z**-0.5)) / mp.sqrt(z),
        mp.sqrt,
        (0, 1 / 16),
        (0.1, 0.05),
    )
    zero = mp.findroot(mp.digamma, 1.46)
    constant("digammaZero", "The positive zero of digamma.", zero, DOUBLE, DOUBLE)
    piecewise(
        "digammaPieces",
        "digamma(x) / (x - its zero).",
        lambda x: mp.digamma(x) / (x - zero),
        [1, 2, 4],
        [1, 2, 4],
    )
    polynomial(
        "digammaTerms",
        "digamma(x) = log(x) - 1/2x - P(1/x^2)/x^2, for x >= 4.",
        lambda z: (mp.log(z**-0.5) - mp.sqrt(z) / 2 - mp.digamma(z**-0.5)) / z,
        lambda z: z,
        (0, 1 / 16),
        (0.1, 0.1),
    )

    def bernoulli(k: int) -> Real:
        return mp.bernoulli(2 * k + 2)

    series("logSeries", "log((1+s)/(1-s))/s, in s^2.", lambda k: mp.mpf(2) / (2 * k + 1), 21)
    series(
        "sincSeries",
        "sin(pi x)/(pi x), in x^2.",
        lambda k: (-(mp.pi**2)) ** k / mp.factorial(2 * k + 1),
        17,
    )
    series(
        "lgammaSeries",
        "What lgammaTerms approximates, for x >= 24.",
        lambda k: bernoulli(k) / ((2 * k + 2) * (2 * k + 1)),
        14,
    )
    series(
        "digammaSeries",
        "What digammaTerms approximates, for x >= 24.",
        lambda k: bernoulli(k) / (2 * k + 2),
        14,
    )
    declare(
        "B(2k)/(2k)! from k = 1, for the formula of Euler and Maclaurin.",
        "std::array eulerMaclaurinTerms",
        (bernoulli(k) / mp.factorial(2 * k + 2) for k in range(12)),
    )


def bessel(order: int) -> None:
    def scaled(x: Real) -> Real:
        return mp.besseli(order, x) * mp.exp(-x)

    piecewise(
        f"besselI{order}Pieces",
        f"exp(-x) I{order}(x){'/x' * order}.",
        lambda x: scaled(x) / x**order,
        [0, 2, 6, 16],
        [0, 0.5, 1.5, 3, 5.5, 9.5, 16],
    )
    polynomial(
        f"besselI{order}Terms",
        f"sqrt(2 pi x) exp(-x) I{order}(x) = 1 + P(1/x)/x, for x >= 16.",
        lambda t: (mp.sqrt(2 * mp.pi / t) * scaled(1 / t) - 1) / t,
        lambda t: t,
        (0, 1 / 16),
        (0.1, 0.1),
    )


def main() -> None:
    print("// Generated by tools/math/coefficients.py. Do not edit.\n#pragma once\n")
    print('#include "scalar/tables.h"\n\n#include <array>\n#include <cstdint>\n')
    print("namespace top::codegen::scalar {")
    exponentials()
    trigonometry()
    error_functions()
    gamma_functions()
    constant("rsqrtTwoPi", "1/sqrt(2 pi).", 1 / mp.sqrt(2 * mp.pi), DOUBLE, DOUBLE)
    bessel(0)
    bessel(1)
    print("\n} // namespace top::codegen::scalar")


if __name__ == "__main__":
    main()
