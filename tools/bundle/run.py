#!/usr/bin/env python3
"""Checks Top on a GPU, and then races XLA there. It needs a Python that has JAX.

Each step's result is added to a file as soon as it is known. A run stops before its time is up, and
the next one goes on from there. The status is 1 if a step has failed, and else 3 if some are left.
"""

import argparse
import fnmatch
import json
import os
import signal
import site
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
import zipfile
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
UNPACKED = HERE / "unpacked"

Record = dict[str, Any]


def unpack() -> None:
    if UNPACKED.exists():
        return
    with tempfile.TemporaryDirectory(dir=HERE) as temporary:
        folder = Path(temporary, "unpacked")
        with zipfile.ZipFile(next(HERE.glob("*.whl"))) as wheel:
            wheel.extractall(folder)
        (folder / "top_jax/bin/toptool").chmod(0o755)
        for path in HERE.glob("*.tar.xz"):
            with tarfile.open(path) as archive:
                archive.extractall(folder, filter="data")
        folder.rename(UNPACKED)


def environment() -> dict[str, str]:
    # JAX's wheels for CUDA bring a cuBLAS.
    folders = [
        str(path) for root in site.getsitepackages() for path in Path(root).glob("nvidia/*/lib")
    ]
    return os.environ | {
        "LD_LIBRARY_PATH": ":".join(filter(None, [os.environ.get("LD_LIBRARY_PATH"), *folders])),
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
        "TOP_CACHE_DIR": "",
    }


def call_steps(setting: Record, *step: str, seconds: float) -> Record:
    """What steps.py prints last, or a record of why it did not."""
    words = [
        sys.executable,
        "-B",
        str(HERE / "steps.py"),
        json.dumps(setting | {"unpacked": str(UNPACKED)}),
        *step,
    ]
    pipe = subprocess.PIPE
    with subprocess.Popen(
        words, stdout=pipe, stderr=pipe, text=True, env=environment(), start_new_session=True
    ) as child:
        try:
            output, errors = child.communicate(timeout=seconds)
        except subprocess.TimeoutExpired:
            return {"failure": f"it took over {seconds:g} s"}
        finally:
            if child.poll() is None:
                os.killpg(child.pid, signal.SIGKILL)
    if child.returncode != 0:
        return {"failure": f"status {child.returncode}: {errors.strip()[-500:]}"}
    return dict(json.loads(output.splitlines()[-1]))


def show(record: Record) -> None:
    figures = record["figures"]
    name = " ".join(filter(None, [record["step"], record["setting"]["tune"]]))
    text = ", ".join(f"{key} {value}" for key, value in figures.items() if key != "failure")
    print(
        f"{name:32} {'FAILED: ' + figures['failure'] if 'failure' in figures else 'ok ' + text}",
        flush=True,
    )


def summarise(records: list[Record], left: int) -> int:
    failed = sum("failure" in record["figures"] for record in records)
    print(f"{len(records) - failed} passed, {failed} failed, {left} left")
    races = [record for record in records if "top_us" in record["figures"]]
    for tune in dict.fromkeys(record["setting"]["tune"] for record in races):
        own = [record["figures"] for record in races if record["setting"]["tune"] == tune]
        for precision in "highest", "default":
            ratios = [figures[f"xla_{precision}_us"] / figures["top_us"] for figures in own]
            mean = statistics.geometric_mean(ratios)
            worst = min(ratios)
            print(f"Over XLA at {precision} precision: mean {mean:.3g}, worst {worst:.3g} {tune}")
    if failed:
        return 1
    return 3 if left else 0


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="run", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("steps", nargs="*", default=["*"], metavar="STEP", help="patterns, such as 'race/*'")
    add("--list", action="store_true", help="only name the steps")
    add("--device", default="cuda", help="(default: %(default)s)")
    add("--results", type=Path, default=HERE / "results.jsonl", help="(default: in the bundle)")
    add("--minutes", type=float, default=7.5, help="for this run (default: %(default)s)")
    add("--timeout", type=float, default=90, help="seconds for a step (default: %(default)s)")
    add("--scale", type=float, default=1, help="multiplies the arithmetic of each race")
    add("--seconds", type=float, default=0.5, help="to time each contestant for")
    add("--tune", action="append", metavar="NAME=N,...", help="as in toptool; repeat it to sweep")
    options = parser.parse_args()
    if options.timeout >= 60 * options.minutes:
        parser.error("a step's --timeout must be less than the run's --minutes")
    return options


def main() -> int:
    options = parse_options()
    deadline = time.monotonic() + 60 * options.minutes
    unpack()
    common = {name: getattr(options, name) for name in ("device", "scale", "seconds")}
    settings = [common | {"tune": tune} for tune in options.tune or [""]]
    listing = call_steps(settings[0], seconds=60)
    if "failure" in listing:
        sys.exit(f"cannot list the steps: {listing['failure']}")
    names = listing["names"]
    for pattern in options.steps:
        if not fnmatch.filter(names, pattern):
            sys.exit(f"no step matches {pattern}; --list names them")
    names = [name for name in names if any(fnmatch.fnmatch(name, each) for each in options.steps)]
    if options.list:
        print(*names, sep="\n")
        return 0

    with options.results.open("a+") as file:
        file.seek(0)
        earlier = [json.loads(line) for line in file]
        records = []
        wanted = [{"step": name, "setting": setting} for name in names for setting in settings]
        for key in wanted:
            record = next((each for each in earlier if each | key == each), None)
            if record is None:
                if time.monotonic() + options.timeout > deadline:
                    continue
                figures = call_steps(key["setting"], key["step"], seconds=options.timeout)
                record = key | {"figures": figures}
                print(json.dumps(record), file=file, flush=True)
            records.append(record)
            show(record)
    return summarise(records, len(wanted) - len(records))


if __name__ == "__main__":
    sys.exit(main())
