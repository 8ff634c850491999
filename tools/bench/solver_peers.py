"""Races the C++ solvers and `Scalar` against Ceres, Diffrax and CasADi."""

import json
import os
import tempfile
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import casadi
import diffrax
import jax
import jax.numpy as jnp
import numpy as np
from contestants import TOP_TIMEOUT
from jax import Array
from measure import Failure, execute, median_ms

Result = dict[str, Any]  # A name, a peer, both times, and Top's time to compile.

PEER_TOLERANCE, REFERENCE_TOLERANCE = 1e-6, 1e-11
ABSOLUTE_PART = 1e-3  # Of the relative tolerance.
JOINTS = 7


@dataclass(frozen=True)
class Ode:
    equation: str
    parameters: list[float]
    start: list[float]
    times: list[float]
    stiff: bool


ODES = {
    "robertson": Ode("robertson", [0.04, 3e7, 1e4], [1, 0, 0], [0, *np.logspace(-4, 5, 10)], True),
    "van_der_pol": Ode("van_der_pol", [5, 1], [2, 0], list(np.linspace(0, 50, 21)), False),
    "van_der_pol_stiff": Ode(
        "van_der_pol", [1000, 1], [2, 0], list(np.linspace(0, 3000, 11)), True
    ),
}


def by_diffrax(ode: Ode, gradient: bool, tolerance: float) -> Callable[[], Array]:
    def field(t: Array, y: Array, k: Array) -> Array:
        if ode.equation == "van_der_pol":
            return jnp.stack([y[1], k[0] * (1 - y[0] ** 2) * y[1] - k[1] * y[0]])
        a, b, c = k[0] * y[0], k[1] * y[1] ** 2, k[2] * y[1] * y[2]
        return jnp.stack([c - a, a - b - c, b])

    def solve(logs: Array) -> Array:
        return diffrax.diffeqsolve(
            diffrax.ODETerm(field),
            diffrax.Kvaerno5() if ode.stiff else diffrax.Tsit5(),
            ode.times[0],
            ode.times[-1],
            None,
            jnp.array(ode.start, float),
            jnp.exp(logs),
            saveat=diffrax.SaveAt(ts=jnp.array(ode.times)),
            stepsize_controller=diffrax.PIDController(tolerance, ABSOLUTE_PART * tolerance),
            max_steps=2**14 if tolerance == PEER_TOLERANCE else 2**20,
        ).ys

    run = jax.jit(jax.grad(lambda logs: (solve(logs) ** 2).sum()) if gradient else solve)
    logs = jnp.log(jnp.array(ode.parameters, float))
    return lambda: run(logs).block_until_ready()


def race_ode(name: str, gradient: bool, folder: Path) -> Result:
    """Top gets the loosest tolerance at which its error is no more than Diffrax's."""
    ode = ODES[name]
    exact = np.ravel(by_diffrax(ode, gradient, REFERENCE_TOLERANCE)())
    peer = by_diffrax(ode, gradient, PEER_TOLERANCE)
    allowed = np.abs(np.ravel(peer()) - exact).max()
    for tolerance in np.logspace(-4, -11, 15):
        problem = asdict(ode) | {
            "gradient": gradient,
            "tolerance": tolerance,
            "absolute": ABSOLUTE_PART * tolerance,
        }
        ours = json.loads(execute([folder / "bench_odes", json.dumps(problem)], TOP_TIMEOUT))
        if np.abs(ours.pop("result") - exact).max() <= allowed:
            return {
                "name": name + "_grad" * gradient,
                "peer": "Diffrax",
                "peer_ms": median_ms(peer, 0.3),
                **ours,
            }
    raise Failure(f"odeint does not reach Diffrax's error of {allowed:.2g} on {name}")


def arm_torques(state: casadi.SX) -> casadi.SX:
    """The recursion of solvers/arm.cpp."""
    cross, axis = casadi.cross, casadi.DM([0, 0, 1])
    offsets = [casadi.DM([0.02 * i, 0.05, 0.3 - 0.02 * i]) for i in range(JOINTS)]
    centre = casadi.DM([0.01, 0.03, 0.1])
    inertia = casadi.DM([[0.05, 0.001, 0.002], [0.001, 0.04, 0.003], [0.002, 0.003, 0.02]])
    turns, forces, moments = [], [], []
    spin, spin_rate, acceleration = 0 * axis, 0 * axis, 9.81 * axis
    for i, offset in enumerate(offsets):
        c, s, angle = casadi.cos(state[i]), casadi.sin(state[i]), -1.4 if i % 2 else 1.2
        twist = casadi.DM(
            [[1, 0, 0], [0, np.cos(angle), -np.sin(angle)], [0, np.sin(angle), np.cos(angle)]]
        )
        turn = twist @ casadi.blockcat([[c, -s, 0], [s, c, 0], [0, 0, 1]])
        acceleration = turn.T @ (
            acceleration + cross(spin_rate, offset) + cross(spin, cross(spin, offset))
        )
        carried, own = turn.T @ spin, state[JOINTS + i] * axis
        spin_rate = turn.T @ spin_rate + cross(carried, own) + state[2 * JOINTS + i] * axis
        spin = carried + own
        force = (4 - 0.4 * i) * (
            acceleration + cross(spin_rate, centre) + cross(spin, cross(spin, centre))
        )
        turns.append(turn)
        forces.append(force)
        moments.append(inertia @ spin_rate + cross(spin, inertia @ spin) + cross(centre, force))
    for i in range(JOINTS - 1, 0, -1):
        force = turns[i] @ forces[i]
        forces[i - 1] += force
        moments[i - 1] += turns[i] @ moments[i] + cross(offsets[i], force)
    return casadi.vertcat(*(moment[2] for moment in moments))


def race_arm(folder: Path) -> list[Result]:
    state = casadi.SX.sym("state", 3 * JOINTS)
    # CasADi's matrices are column-major.
    jacobian = casadi.densify(casadi.jacobian(arm_torques(state), state)).T
    generator = casadi.CodeGenerator("arm.c")
    generator.add(casadi.Function("arm", [state], [jacobian], {"cse": True}))
    with tempfile.TemporaryDirectory() as scratch:
        source, library = generator.generate(f"{scratch}/"), f"{scratch}/arm.so"
        flags = ["-O2", "-march=native", "-ffp-contract=fast", "-shared", "-fPIC"]
        execute(["clang-22", *flags, source, "-o", library, "-lm"], TOP_TIMEOUT)
        return list(json.loads(execute([folder / "bench_arm", library], TOP_TIMEOUT)))


def measure(folder: Path) -> list[Result]:
    nist = [path] if (path := os.environ.get("TOP_NIST_DATA")) else []
    fits = json.loads(execute([folder / "bench_fits", *nist], 5 * TOP_TIMEOUT))
    odes = [race_ode(name, gradient, folder) for name in ODES for gradient in (False, True)]
    return [*fits, *odes, *race_arm(folder)]
