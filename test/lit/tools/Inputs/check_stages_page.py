"""Runs the commands of docs/stages.md, and checks that they print what it shows.

Usage: check_stages_page.py PAGE, in a folder to work in. `...` stands for any text.
"""

import re
import subprocess
import sys
from pathlib import Path


def output_of(command):
    words = command.split()
    return subprocess.run(
        words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=True
    ).stdout


page = Path(sys.argv[1]).read_text()
Path("layer.mlir").write_text(re.search(r"```mlir\n(.*?)```", page, re.DOTALL)[1])

examples = re.findall(r"```console\n\$ (.*?)\n(.*?)```", page, re.DOTALL)
assert len(examples) == page.count("```console") > 0
for command, shown in examples:
    rest = output = output_of(command)
    for piece in shown.split("...\n"):
        assert piece.rstrip("\n") in rest, f"{command} lacks\n{piece}in\n{output}"
        rest = rest[rest.index(piece.rstrip("\n")) + len(piece.rstrip("\n")) :]

listed = re.findall(r"^\| `([a-z-]+)` \|", page.split("\n## ")[0], re.MULTILINE)
for arch in ("x86-64-v2", "aarch64", "sm_80", "gfx90a", "vulkan1.2"):
    command = f"toptool compile layer.mlir --arch {arch}"
    printed = re.findall(r"// =+ after (\S+) =+\n.", output_of(f"{command} --print-after=all"))
    timed = re.findall(r"^(\S+) +[0-9.]+ ms", output_of(f"{command} --time-stages"), re.MULTILINE)
    assert printed == listed, printed
    assert timed == [*listed, "total"], timed
