"""The wheel as pip has installed it. `tools/dev test-wheel` runs this."""

import importlib.metadata
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

DISTRIBUTION = importlib.metadata.distribution("top_jax")
SITE = Path(DISTRIBUTION.locate_file("")).resolve()
PACKAGE = SITE / "top_jax"
# The part of manylinux's list that Top uses.
SYSTEM = re.compile(r"(ld-linux.*|lib(c|dl|gcc_s|m|pthread|rt|stdc\+\+|z))\.so\.\d+")

EIGH = """
func.func @main(%a: !top<f64[n,n]>) -> !top<f64[n]> {
  %w, %v = top.eigh %a : f64[n,n] -> f64[n], f64[n,n]
  return %w : !top<f64[n]>
}
"""
TANH = """
func.func @main(%x: !top<f32[n]>) -> !top<f32[n]> {
  %y = top.tanh %x : f32[n]
  return %y : !top<f32[n]>
}
"""


@pytest.fixture(autouse=True)
def bare_machine(tmp_path, monkeypatch):
    """Leaves no compiler or linker on the path, and nothing cached."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TOP_CACHE_DIR", "")
    monkeypatch.delenv("TOP_LAPACK", raising=False)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent))


def run(*words, **environment):
    done = subprocess.run(words, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


def libraries_of(*words):
    """Runs a command, and gives the libraries that its binary loads, those of dlopen too."""
    log = run(*words, LD_DEBUG="libs").stderr
    log = log[log.index("find library=libtop_") :]  # Before that, the process is Python.
    return {Path(path).resolve(): Path(path).name for path in re.findall("calling init: (.*)", log)}


def readelf(*words):
    return run("readelf", "--wide", *words, PATH=os.defpath).stdout


@pytest.mark.parametrize(
    "command", [["toptool", "run", "eigh.mlir"], ["toprun", "eigh.topx"]], ids=lambda c: c[0]
)
def test_commands_need_only_what_pip_installed(command):
    matrix = np.random.default_rng(0).normal(size=(300, 300))
    matrix += matrix.T
    np.save("a.npy", matrix)
    Path("eigh.mlir").write_text(EIGH)
    run("toptool", "compile", "eigh.mlir", "-o", "eigh.topx")

    loaded = libraries_of(*command, "--input", "a.npy", "-o", "w.npy")
    np.testing.assert_allclose(np.load("w.npy"), np.linalg.eigvalsh(matrix), rtol=0, atol=1e-11)
    assert "libscipy_openblas.so" in loaded.values()
    # Compiled code is loaded from a descriptor, whose name is a number.
    outside = [name for path, name in loaded.items() if not path.is_relative_to(SITE)]
    assert [name for name in outside if not (SYSTEM.fullmatch(name) or name.isdigit())] == []


@pytest.mark.parametrize(
    "options",
    ["--arch x86-64-v3", "--arch aarch64", "--target cuda", "--target rocm", "--target spirv"],
)
def test_every_target_is_linked_in(options):
    Path("tanh.mlir").write_text(TANH)
    run("toptool", "compile", "tanh.mlir", *options.split(), "-o", "tanh.topx")
    assert Path("tanh.topx").stat().st_size > 0


def test_a_closed_pipe_ends_a_command_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(["toptool", "--help"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (-signal.SIGPIPE, b"")


def test_llvm_is_hidden():
    rows = [
        line.split() for line in readelf("--dyn-syms", PACKAGE / "lib/libtop_pjrt.so").split("\n")
    ]
    defined = {row[7] for row in rows if len(row) > 7 and row[6].isdigit()}
    assert {name for name in defined if not name.startswith("top_")} == {"GetPjrtApi"}


@pytest.mark.parametrize("library", ["libtop_pjrt.so", "libtop_jax_runtime.so"])
def test_libraries_have_build_ids(library):
    assert "Build ID" in readelf("--notes", PACKAGE / "lib" / library)


def test_one_wheel_serves_every_python():
    assert re.search("^Tag: py3-none-manylinux", DISTRIBUTION.read_text("WHEEL"), re.MULTILINE)


def test_notices_are_shipped():
    names = {path.stem for path in (PACKAGE / "licenses").iterdir()}
    assert names >= {"Apache-2.0", "llvm-22", "fmt", "zstd", "spirv-tools", "cli11"}


def test_the_default_platform_stays(monkeypatch):
    monkeypatch.delenv("JAX_PLATFORMS", raising=False)
    script = "import jax; print(jax.default_backend())"
    assert run(sys.executable, "-c", script).stdout == "cpu\n"
