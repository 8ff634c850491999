"""Makes a folder that checks and times Top on a GPU machine that has no compiler."""

import argparse
import os
import re
import shutil
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from cases import CASES, expected_results, make_case, period_of
from measure import Failure, execute

HERE = Path(__file__).resolve().parent
ARCHS = ["sm_80", "sm_90", "gfx90a", "gfx942", "gfx1100", "vulkan1.2"]
MAX_BYTES = 50_000_000
# The GPU's driver loads these too, and needs the versions of its own machine.
SYSTEM_LIBRARIES = ("libc.", "libm.", "libdl.", "libpthread.", "libgcc_s.", "libstdc++.", "ld-")


def copy_programs(programs: Path, folder: Path) -> None:
    for part in "bin", "lib", "python":
        (folder / part).mkdir()
    for name in "toprun", "bundle_check":
        shutil.copy(programs / name, folder / "bin")
        for soname, path in re.findall(r"(\S+) => (/.*) \(", execute(["ldd", programs / name], 60)):
            if not Path(soname).name.startswith(SYSTEM_LIBRARIES):
                shutil.copy(path, folder / "lib" / soname)
    shutil.copy(HERE / "run.sh", folder / "run")
    for name in "cases.py", "beside_jax.py", "../bench/workloads.py", "../bench/measure.py":
        shutil.copy(HERE / name, folder / "python")


def add_case(name: str, options: argparse.Namespace, folder: Path) -> None:
    folder.mkdir(parents=True)
    program = make_case(name, options.scale)
    np.savez(folder / "inputs.npz", *map(period_of, program.args))
    np.savez(folder / "expected.npz", *expected_results(program))
    source = folder / "forward.mlir"
    source.write_text(program.forward().as_text())
    words: list[str | Path] = [
        options.bin / "toptool",
        "compile",
        source,
        *program.gradient_flags(),
    ]
    try:
        execute([*words, "--arch", ",".join(options.archs), "-o", folder / "module.topx"], 600)
    except Failure as error:
        raise Failure(f"{name}: {error}") from error


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/dev bundle", description=__doc__)
    add = parser.add_argument
    add("cases", nargs="*", metavar="CASE", help=f"(default: all of {', '.join(CASES)})")
    add("-o", "--output", type=Path, required=True, help="the folder; it replaces an older bundle")
    add("--scale", type=float, default=1, help="multiplies each workload's arithmetic")
    add("--archs", nargs="+", default=ARCHS, metavar="ARCH", help="(default: %(default)s)")
    add("--bin", type=Path, required=True, help="the folder that has toptool")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"there is no case {', '.join(sorted(unknown))}")
    if options.output.exists() and not (options.output / "bin/bundle_check").exists():
        parser.error(f"{options.output} exists, and is not a bundle")
    return options


def main() -> None:
    options = parse_options()
    names = options.cases or list(CASES)
    with tempfile.TemporaryDirectory(dir=options.output.parent) as temporary:
        folder = Path(temporary, "bundle")
        folder.mkdir()
        copy_programs(options.bin, folder)
        (folder / "scale").write_text(f"{options.scale}\n")
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            list(pool.map(lambda name: add_case(name, options, folder / "cases" / name), names))
        size = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
        if size > MAX_BYTES:
            raise Failure(f"it would take {size / 1e6:.0f} MB; choose fewer cases or --archs")
        shutil.rmtree(options.output, ignore_errors=True)
        folder.rename(options.output)
    print(f"{options.output} takes {size / 1e6:.1f} MB. Copy it to a GPU machine and start `run`.")


if __name__ == "__main__":
    try:
        main()
    except (Failure, OSError) as error:
        sys.exit(f"cannot make the bundle: {error}")
