"""Top and its peers, each able to answer a workload and to time one round of it."""

import ctypes
import hashlib
import json
import os
import platform
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Protocol

import jax
import numpy as np
from measure import Failure, Figures, execute, median_ms
from workloads import Program

CORES = len(os.sched_getaffinity(0))
TOP_TIMEOUT = 120


def processor() -> str:
    for line in Path("/proc/cpuinfo").read_text().splitlines():
        if line.startswith("model name"):
            return line.partition(":")[2].strip()
    return platform.machine()


def features() -> list[str]:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    return next((line.split()[2:] for line in lines if line.startswith(("flags", "Features"))), [])


def keep_freed_memory() -> None:
    """Gives JAX and PyTorch their best case: page faults can otherwise be most of their time."""
    trim_threshold, top_pad, mmap_max, arena_max = -1, -2, -4, -8  # glibc's keys for mallopt
    settings = {trim_threshold: 2**31 - 1, top_pad: 2**28, mmap_max: 0, arena_max: 1}
    for key, value in settings.items():
        ctypes.CDLL(None).mallopt(key, value)


class Contestant(Protocol):
    def answer(self, figures: Figures) -> list[np.ndarray]:
        """Compiles the workload and runs it once."""

    def time_round(self, figures: Figures, seconds: float) -> None: ...


class Jax:
    def __init__(self, lowered: jax.stages.Lowered, program: Program) -> None:
        self.lowered = lowered
        self.args = jax.device_put(list(program.args))

    def answer(self, figures: Figures) -> list[np.ndarray]:
        start = time.perf_counter()
        self.compiled = self.lowered.compile()
        figures.compile_ms.append(1e3 * (time.perf_counter() - start))
        figures.temp_mb = self.compiled.memory_analysis().temp_size_in_bytes / 1e6
        return [np.asarray(leaf) for leaf in jax.tree.leaves(self.compiled(*self.args))]

    def time_round(self, figures: Figures, seconds: float) -> None:
        figures.run_ms.append(
            median_ms(lambda: jax.block_until_ready(self.compiled(*self.args)), seconds)
        )


class Top:
    """Gets the forward function only, and differentiates it itself."""

    def __init__(self, toptool: Path, program: Program, folder: Path) -> None:
        self.inputs = [folder / f"arg{index}.npy" for index in range(len(program.args))]
        for path, array in zip(self.inputs, program.args, strict=True):
            np.save(path, array)
        self.toptool = toptool
        self.output = folder / "top.npz"
        source = folder / "forward.mlir"
        source.write_text(program.forward().as_text())
        self.words: list[str | Path] = [source, "--input", *self.inputs, *program.gradient_flags()]

    def answer(self, figures: Figures) -> list[np.ndarray]:
        execute([self.toptool, "run", *self.words, "--output", self.output], TOP_TIMEOUT)
        with np.load(self.output) as results:
            return [results[f"arr_{index}"] for index in range(len(results.files))]

    def time_round(self, figures: Figures, seconds: float) -> None:
        words = [self.toptool, "bench", *self.words, f"--seconds={seconds}", "--json"]
        report = json.loads(execute(words, TOP_TIMEOUT))
        figures.run_ms.append(report["median_us"] / 1e3)
        figures.compile_ms.append(report["compile_ms"])
        figures.temp_mb = report["temp_bytes"] / 1e6


class Library:
    """A call of PyTorch, ONNX Runtime or NumPy."""

    def __init__(self, call: Callable[[], list[np.ndarray]]) -> None:
        self.call = call

    def answer(self, figures: Figures) -> list[np.ndarray]:
        return self.call()

    def time_round(self, figures: Figures, seconds: float) -> None:
        figures.run_ms.append(median_ms(self.call, seconds))
        # Their threads spin this long before they sleep, and would slow the next contestant.
        time.sleep(0.2)


@dataclass
class Iree:
    """Runs in child processes, since it may crash or hang. Compiled modules are kept."""

    text: str
    inputs: Sequence[Path]
    result_count: int
    folder: Path
    cache: Path
    timeout: float

    FLAGS = (
        "--iree-input-type=stablehlo",
        "--iree-input-demote-f64-to-f32=false",
        "--iree-hal-target-device=local",
        "--iree-hal-local-target-device-backends=llvm-cpu",
        "--iree-llvmcpu-target-cpu=host",
        # Its embedded loader has no maths library for doubles.
        "--iree-llvmcpu-link-embedded=false",
    )
    TUNING = ("--iree-opt-level=O3", "--iree-opt-data-tiling")

    @staticmethod
    def tool(name: str) -> Path:
        """The native program, since its Python launcher would be timed too and outlive a kill."""
        for folder in sys.path:
            for package in "compiler/_mlir_libs", "_runtime_libs":
                if (path := Path(folder, "iree", package, name)).exists():
                    return path
        raise Failure(f"{name} is not installed")

    def compile(self, *flags: str) -> tuple[Path, float]:
        """The module and the milliseconds that it took. A failure is remembered too."""
        key = [self.text, flags, self.timeout, version("iree-base-compiler"), features()]
        module = self.cache / f"{hashlib.sha256(repr(key).encode()).hexdigest()[:24]}.vmfb"
        record = module.with_suffix(".json")
        if not record.exists():
            self.cache.mkdir(parents=True, exist_ok=True)
            source = self.folder / "whole.mlir"
            source.write_text(self.text)
            compiler, failure, start = self.tool("iree-compile"), "", time.perf_counter()
            try:
                execute([compiler, source, *flags, "-o", module], self.timeout)
            except Failure as error:
                failure = str(error)
            partial = record.with_suffix(".partial")
            partial.write_text(json.dumps([failure, 1e3 * (time.perf_counter() - start)]))
            partial.replace(record)
        failure, milliseconds = json.loads(record.read_text())
        if failure:
            raise Failure(failure)
        return module, milliseconds

    def answer(self, figures: Figures) -> list[np.ndarray]:
        try:
            module, milliseconds = self.compile(*self.FLAGS, *self.TUNING)
        except Failure:
            # Some programs compile only without its more aggressive fusion.
            module, milliseconds = self.compile(*self.FLAGS)
        figures.compile_ms.append(milliseconds)
        self.words = [
            f"--module={module}",
            "--function=main",
            "--device=local-task",
            "--device_allocator=caching",
            f"--task_topology_group_count={CORES}",
            *(f"--input=@{path}" for path in self.inputs),
        ]
        outputs = [self.folder / f"iree{index}.npy" for index in range(self.result_count)]
        saves = [f"--output=@{path}" for path in outputs]
        execute([self.tool("iree-run-module"), *self.words, *saves], self.timeout)
        return [np.load(path) for path in outputs]

    def time_round(self, figures: Figures, seconds: float) -> None:
        options = [f"--benchmark_min_time={seconds}s", "--benchmark_format=json", "--time_unit=ms"]
        text = execute([self.tool("iree-benchmark-module"), *self.words, *options], self.timeout)
        figures.run_ms.append(json.loads(text)["benchmarks"][0]["real_time"])
