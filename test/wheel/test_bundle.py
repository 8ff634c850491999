"""The folder for a real GPU, on Vulkan's driver for the CPU. `tools/dev test-wheel` runs this."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

MAKE = Path(__file__).resolve().parents[2] / "tools/bundle/make.py"
PLAIN = {k: v for k, v in os.environ.items() if k != "TOP_STABLEHLO_TESTDATA"} | {
    "JAX_PLATFORMS": "cpu"
}


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("made") / "a bundle"
    subprocess.run(
        [sys.executable, "-B", MAKE, os.environ["TOP_WHEEL"], folder], check=True, env=PLAIN
    )
    return folder


def run(bundle, results, *words):
    command = [
        bundle / "run",
        "--device=vulkan",
        "--scale=0.02",
        "--seconds=0",
        f"--results={results}",
        *words,
    ]
    done = subprocess.run(command, capture_output=True, text=True, env=PLAIN)
    return done.returncode, done.stdout + done.stderr


def test_each_kind_of_step_passes_and_is_not_repeated(bundle, tmp_path):
    results = tmp_path / "results.jsonl"
    steps = ["check/small_loops", "symbolic/recurrence", "quantised/products", "race/ode_fit_grad"]
    status, output = run(bundle, results, *steps)
    assert status == 0, output
    assert "4 passed, 0 failed, 0 left" in output
    assert "Over XLA at highest precision" in output
    before = results.read_text()
    assert run(bundle, results, *steps) == (status, output)
    assert results.read_text() == before


def test_it_names_the_libraries_that_loaded(bundle, tmp_path):
    assert "libvulkan_lvp.so" in run(bundle, tmp_path / "results.jsonl", "libraries")[1]


def test_a_sweep_has_a_record_for_each_value(bundle, tmp_path):
    results = tmp_path / "results.jsonl"
    status, output = run(bundle, results, "race/matmul", "--tune=k-splits=2", "--tune=k-splits=999")
    first, second = map(json.loads, results.read_text().splitlines())
    assert status == 1, output
    assert first["figures"]["top_us"] > 0
    assert "k-splits" in second["figures"]["failure"]


def test_steps_and_runs_keep_to_their_time(bundle, tmp_path):
    status, output = run(bundle, tmp_path / "a.jsonl", "race/matmul", "--timeout=0.01")
    assert (status, "FAILED: it took over 0.01 s" in output) == (1, True)
    status, output = run(
        bundle, tmp_path / "b.jsonl", "race/matmul", "--timeout=59.999", "--minutes=1"
    )
    assert (status, output.strip()) == (3, "0 passed, 0 failed, 1 left")
