"""The steps of a bundle. `run` starts each in a process of its own, which prints its figures."""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from cases import CHECKS, RACES, SYMBOLIC
from measure import Failure, compare, execute, median_ms
from workloads import Program, normal

HERE = Path(__file__).resolve().parent
CONFORMANCE_STEPS = 32
# `run` ends a step sooner.
PATIENCE = 3600

Figures = dict[str, Any]
Words = Sequence[str | Path]


@dataclass
class Setting:
    unpacked: str
    device: str
    scale: float
    seconds: float
    tune: str

    def toptool(self, command: str, *words: str | Path, device: str = "") -> list[str | Path]:
        tuning = ["--tune", self.tune] if self.tune and not device and command != "check" else []
        program = Path(self.unpacked, "top_jax/bin/toptool")
        return [program, command, "--device", device or self.device, *tuning, *words]

    def results(self, words: Words, device: str = "") -> list[np.ndarray]:
        execute(self.toptool("run", *words, "-o", "results.npz", device=device), PATIENCE)
        with np.load("results.npz") as saved:
            arrays = [saved[f"arr_{index}"] for index in range(len(saved.files))]
        return [x.view(jnp.bfloat16) if x.dtype.kind == "V" else x for x in arrays]


def stored(text: str, args: Sequence[np.ndarray]) -> Words:
    Path("program.mlir").write_text(text)
    np.savez("inputs.npz", *args)
    return ["program.mlir", "--input", "inputs.npz"]


def words_for(program: Program) -> Words:
    return [*stored(program.forward().as_text(), program.args), *program.gradient_flags()]


def as_arrays(results: object) -> list[np.ndarray]:
    return [np.asarray(leaf) for leaf in jax.tree.leaves(results)]


def libraries(setting: Setting) -> Figures:
    """Those of a vendor that the dynamic linker starts for a large product."""
    words = words_for(CHECKS["plain_products"](np.random.default_rng(0), 1))
    command = setting.toptool("run", *words, "-o", "results.npz")
    watched = os.environ | {"LD_DEBUG": "files", "LD_DEBUG_OUTPUT": "linker"}
    done = subprocess.run(command, env=watched, capture_output=True, text=True)
    if done.returncode != 0:
        raise Failure(done.stderr.strip())
    log = "".join(path.read_text() for path in Path().glob("linker.*"))
    return {
        "loaded": re.findall(r"calling init: (.*/lib(?:cu|nvidia|amd|hsa|roc|vulkan)[^/\n]*)", log),
        "devices": execute([command[0], "devices"], PATIENCE).splitlines(),
        "xla": f"JAX {jax.__version__} on {jax.devices()[0].device_kind}",
    }


def conformance(part: int, setting: Setting) -> Figures:
    backend = setting.device.partition(":")[0]
    lines = [line.split() for line in (HERE / "exceptions.txt").read_text().splitlines()]
    excused = {words[0] for words in lines if words[1:2] in (["all"], [backend])}
    programs = sorted(Path(setting.unpacked, "conformance").glob("*.mlir"))
    chosen = [path for path in programs if path.name not in excused][part::CONFORMANCE_STEPS]
    done = subprocess.run(setting.toptool("check", *chosen), capture_output=True, text=True)
    if done.returncode != 0:
        raise Failure((done.stdout + done.stderr).replace(f"{setting.unpacked}/", "").strip())
    return {"programs": len(chosen)}


def check(name: str, setting: Setting) -> Figures:
    program = CHECKS[name](np.random.default_rng(0), 1)
    with jax.default_device(jax.devices("cpu")[0]):
        words, expected = words_for(program), as_arrays(program.whole().compile()(*program.args))
    compare(setting.results(words), expected)
    return {}


def symbolic(name: str, setting: Setting) -> Figures:
    function = SYMBOLIC[name]
    like = jax.ShapeDtypeStruct(jax.export.symbolic_shape("n, 70"), jnp.float32)
    text = jax.export.export(jax.jit(function), platforms=["cpu"])(like).mlir_module()
    for rows in 1, 37, 1500:
        x = normal(np.random.default_rng(rows), rows, 70)
        with jax.default_device(jax.devices("cpu")[0]):
            expected = as_arrays(jax.value_and_grad(function)(x))
        compare(setting.results([*stored(text, [x]), "--as-written", "--grad=0"]), expected)
    return {}


def quantised(entry: str, setting: Setting) -> Figures:
    rng = np.random.default_rng(0)
    for rows in 1, 50:
        args = [normal(rng, rows, 512), normal(rng, 96, 512)]
        words = [*stored((HERE / "own.mlir").read_text(), args), "--entry", entry]
        compare(setting.results(words), setting.results(words, "interp"))
    return {}


def race(name: str, setting: Setting) -> Figures:
    """Top multiplies in full precision. By default XLA may round f32 operands to TF32."""
    program = RACES[name](np.random.default_rng(0), setting.scale)
    with jax.default_device(jax.devices("cpu")[0]):
        words = words_for(program)
    args = jax.device_put(list(program.args))
    figures = {}
    for precision in "default", "highest":
        with jax.default_matmul_precision(precision):
            call = partial(program.whole().compile(), *args)
        time = median_ms(lambda call=call: jax.block_until_ready(call()), setting.seconds)  # type: ignore[misc]
        figures[f"xla_{precision}_us"] = round(1e3 * time, 1)
    compare(setting.results(words), as_arrays(call()))
    command = setting.toptool("bench", *words, f"--seconds={setting.seconds}", "--json")
    report = json.loads(execute(command, PATIENCE))
    return figures | {
        "top_us": round(report["median_us"], 1),
        "compile_ms": round(report["compile_ms"]),
        "temp_bytes": report["temp_bytes"],
    }


def all_steps(setting: Setting) -> dict[str, Callable[[Setting], Figures]]:
    parts = CONFORMANCE_STEPS if Path(setting.unpacked, "conformance").exists() else 0
    steps: dict[str, Callable[[Setting], Figures]] = {"libraries": libraries}
    steps |= {f"check/{name}": partial(check, name) for name in CHECKS}
    steps |= {f"symbolic/{name}": partial(symbolic, name) for name in SYMBOLIC}
    steps |= {f"quantised/{name}": partial(quantised, name) for name in ("blocks", "products")}
    steps |= {f"conformance/{part:02}": partial(conformance, part) for part in range(parts)}
    return steps | {f"race/{name}": partial(race, name) for name in RACES}


def main() -> None:
    """Takes a `Setting` as JSON and the name of a step, or lists the names."""
    setting = Setting(**json.loads(sys.argv[1]))
    steps = all_steps(setting)
    if len(sys.argv) == 2:
        print(json.dumps({"names": list(steps)}))
        return
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        try:
            print(json.dumps(steps[sys.argv[2]](setting)))
        except Failure as failure:
            print(json.dumps({"failure": str(failure)}))


if __name__ == "__main__":
    main()
