"""Makes a folder that checks and times Top on a GPU machine, which needs no network."""

import argparse
import os
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
MOST_BYTES = 60_000_000
PARTS = [
    "tools/bundle/cases.py",
    "tools/bundle/steps.py",
    "tools/bundle/own.mlir",
    "tools/bench/workloads.py",
    "tools/bench/measure.py",
    "test/conformance/exceptions.txt",
]


def fill(folder: Path, wheel: Path) -> None:
    for path in wheel, *(ROOT / part for part in PARTS):
        shutil.copy(path, folder)
    shutil.copy(ROOT / "tools/bundle/run.py", folder / "run")
    if programs := os.environ.get("TOP_STABLEHLO_TESTDATA"):
        with tarfile.open(folder / "conformance.tar.xz", "w:xz") as archive:
            archive.add(Path(programs).resolve(), "conformance")
    else:
        print("TOP_STABLEHLO_TESTDATA is not set, so there are no conformance programs.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wheel", type=Path)
    parser.add_argument("folder", type=Path, help="it replaces an older bundle")
    options = parser.parse_args()
    output = options.folder.resolve()
    if output.exists() and not (output / "steps.py").exists():
        parser.error(f"{output} exists, and is not a bundle")
    with tempfile.TemporaryDirectory(dir=output.parent) as temporary:
        folder = Path(temporary, "bundle")
        folder.mkdir()
        fill(folder, options.wheel)
        size = sum(path.stat().st_size for path in folder.iterdir())
        if size > MOST_BYTES:
            sys.exit(f"the bundle would take {size / 1e6:.0f} MB")
        shutil.rmtree(output, ignore_errors=True)
        folder.rename(output)
    print(f"{output} takes {size / 1e6:.1f} MB. Copy it to a GPU machine and start `run`.")


if __name__ == "__main__":
    try:
        main()
    except OSError as error:
        sys.exit(f"cannot make the bundle: {error}")
