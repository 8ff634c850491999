"""Runs JAX's public functions through Top, as text and as jax.export files, and compares."""

import argparse
import fnmatch
import functools
import multiprocessing
import os
import sys
import textwrap
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

import jax
import numpy as np
import routes
from discovery import Case, Uncallable, case_names, find_case, is_inexact, public_functions
from limits import reason_for

ROUTES = ("text", "export", "vjp")
DTYPES = "float32 float64 float16 bfloat16 complex64 complex128 int32 int64 uint8 bool"
BATCH = 12


class Verdict(Enum):
    AGREES = "agree"
    KNOWN = "known limits"
    FAILS = "fail"
    NOT_BY_JAX = "JAX refuses"


@dataclass(frozen=True)
class Outcome:
    route: str
    name: str
    verdict: Verdict
    cause: str = ""
    detail: str = ""


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("tools/dev sweep", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="FUNCTION", help="such as lax.erfc or 'nn.*' (default: all)")
    # run.sh takes these two.
    add("--jax", metavar="VERSION", help="the JAX to install and use (default: 0.12.2)")
    add("--python", metavar="PATH", help="a Python that has JAX and flatbuffers already")
    add("--routes", nargs="+", choices=ROUTES, default=ROUTES, help="vjp is an export's gradient")
    add("--dtype", choices=DTYPES.split(), help="(default: float32, or what a function takes)")
    add("--platform", choices=["cpu", "cuda", "rocm"], default="cpu", help="what JAX lowers for")
    add("--device", default="cpu", help="where Top runs")
    add("--jobs", type=int, default=len(os.sched_getaffinity(0)), help="processes at once")
    add("--verbose", action="store_true", help="say why JAX refuses each function that it does")
    add("--bin", type=Path, required=True, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.jobs < 1:
        parser.error("--jobs must be at least 1")
    return options


def configure(dtype: str | None) -> None:
    # XLA's optimiser would take most of the time, on programs that run once.
    os.environ["XLA_FLAGS"] = "--xla_backend_optimization_level=0"
    warnings.simplefilter("ignore")
    jax.config.update("jax_enable_x64", dtype in ("float64", "complex128", "int64"))
    # Otherwise JAX makes arguments of large captured arrays, and leaves their data out of the text.
    if "jax_embedded_constants_max_bytes" in jax.config.values:
        jax.config.update("jax_embedded_constants_max_bytes", -1)


def first_line(error: Exception) -> str:
    return textwrap.shorten(str(error).strip().split("\n")[0], 200) or type(error).__name__


def judge(
    route: str, name: str, actual: routes.Arrays | Exception, expected: routes.Arrays
) -> Outcome:
    if isinstance(actual, routes.TopFailure):
        cause, detail = first_line(actual), ""
    elif isinstance(actual, Exception):
        return Outcome(route, name, Verdict.NOT_BY_JAX, first_line(actual))
    elif found := routes.difference(actual, expected):
        cause, detail = "the answers differ", found
    else:
        return Outcome(route, name, Verdict.AGREES)
    if reason := reason_for(route, name, detail or cause):
        return Outcome(route, name, Verdict.KNOWN, reason)
    return Outcome(route, name, Verdict.FAILS, cause, detail)


def is_all_nan(arrays: routes.Arrays) -> bool:
    return all(is_inexact(x) and x.size > 0 and np.isnan(x).all() for x in arrays)


def compare(
    cases: Sequence[Case], reference: routes.Step, steps: dict[str, routes.Step]
) -> Iterator[Outcome]:
    if not steps:
        return
    expected: dict[str, routes.Arrays] = {}
    for case, answer in zip(cases, routes.in_halves(reference, cases), strict=True):
        if isinstance(answer, Exception) or is_all_nan(answer):
            cause = first_line(answer) if isinstance(answer, Exception) else "it gives only NaN"
            yield from (Outcome(route, case.name, Verdict.NOT_BY_JAX, cause) for route in steps)
        else:
            expected[case.name] = answer
    cases = [case for case in cases if case.name in expected]
    for route, step in steps.items():
        for case, answer in zip(cases, routes.in_halves(step, cases), strict=True):
            yield judge(route, case.name, answer, expected[case.name])


def sweep(options: argparse.Namespace, names: Sequence[str]) -> list[Outcome]:
    functions = public_functions()
    outcomes = []
    cases = []
    for name in names:
        function = functions[name.split("/")[0]]
        try:
            cases.append(find_case(name, function, options.dtype or "float32", not options.dtype))
        except Uncallable as error:
            outcomes.append(Outcome("call", name, Verdict.NOT_BY_JAX, first_line(error)))

    def chosen(**steps: routes.Step) -> dict[str, routes.Step]:
        return {route: step for route, step in steps.items() if route in options.routes}

    top = routes.Top(options.bin.resolve() / "toptool", options.device, options.platform)
    for_values = chosen(
        text=lambda some: top.values(top.text(some), some),
        export=lambda some: top.values(top.export(some, vjp_order=0), some),
    )
    outcomes += compare(cases, routes.values_by_jax, for_values)
    if for_gradients := chosen(vjp=lambda some: top.gradients(top.export(some, vjp_order=1), some)):
        smooth = list(filter(routes.has_derivative, cases))
        outcomes += compare(smooth, routes.gradients_by_jax, for_gradients)
    jax.clear_caches()
    return outcomes


def print_by_cause(title: str, outcomes: Sequence[Outcome], with_causes: bool = True) -> None:
    groups: dict[str, dict[tuple[str, str], list[str]]] = defaultdict(lambda: defaultdict(list))
    for outcome in outcomes:
        groups[outcome.cause if with_causes else ""][outcome.name, outcome.detail].append(
            outcome.route
        )
    if groups:
        print(f"\n{title}")
    for cause, members in groups.items():
        entries = [
            name + ("" if by == ["call"] else f" ({', '.join(by)})") + (detail and f": {detail}")
            for (name, detail), by in members.items()
        ]
        if cause:
            print(f"  {cause}")
        for line in entries if any(detail for _, detail in members) else [", ".join(entries)]:
            print(textwrap.fill(line, 100, initial_indent=" " * 4, subsequent_indent=" " * 4))


def report(options: argparse.Namespace, count: int, outcomes: Sequence[Outcome]) -> None:
    def having(verdict: Verdict) -> list[Outcome]:
        return [o for o in outcomes if o.verdict == verdict and o.route != "call"]

    uncalled = [outcome for outcome in outcomes if outcome.route == "call"]
    print_by_cause("Could not be called", uncalled, options.verbose)
    print_by_cause("JAX refuses", having(Verdict.NOT_BY_JAX), options.verbose)
    print_by_cause("Known limits", having(Verdict.KNOWN))
    print_by_cause("Failures", having(Verdict.FAILS))
    print(f"\nJAX {jax.__version__}: {count - len(uncalled)} of {count} calls traced")
    for route in options.routes:
        tally = Counter(outcome.verdict for outcome in outcomes if outcome.route == route)
        print(f"  {route:7}" + ", ".join(f"{tally[each]} {each.value}" for each in Verdict))


def main() -> int:
    options = parse_options()
    if not os.access(options.bin / "toptool", os.X_OK):
        sys.exit(f"there is no toptool in {options.bin}")
    configure(options.dtype)
    names = case_names(public_functions())
    for pattern in options.names:
        if not fnmatch.filter(names, pattern):
            sys.exit(f"JAX {jax.__version__} has no function {pattern}; write it without 'jax.'")
    if options.names:
        names = [n for n in names if any(fnmatch.fnmatch(n, pattern) for pattern in options.names)]

    batches = [names[i : i + BATCH] for i in range(0, len(names), BATCH)]
    # JAX's threads do not survive a fork.
    context = multiprocessing.get_context("spawn")
    outcomes: list[Outcome] = []
    with ProcessPoolExecutor(options.jobs, context, configure, (options.dtype,)) as pool:
        for done, more in enumerate(pool.map(functools.partial(sweep, options), batches), 1):
            outcomes += more
            if sys.stderr.isatty():
                print(f"{done} of {len(batches)} batches", end="\r", file=sys.stderr)
    report(options, len(names), outcomes)
    verdicts = {outcome.verdict for outcome in outcomes}
    return int(Verdict.FAILS in verdicts or not verdicts & {Verdict.AGREES, Verdict.KNOWN})


if __name__ == "__main__":
    sys.exit(main())
