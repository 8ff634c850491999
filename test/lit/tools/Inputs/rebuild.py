"""Copies a library as if it had been built again: rebuild.py other|none FROM TO."""

import struct
import sys
from pathlib import Path

kind, source, target = sys.argv[1:]
library = bytearray(Path(source).read_bytes())
note = library.find(struct.pack("<I", 3) + b"GNU\0", 0, 4096)
if kind == "none":
    if note >= 0:
        library[note] = 99
elif note >= 0:
    library[note + 8] ^= 1
else:
    library[24] ^= 1  # The entry point, which is loaded with the code and unused in a library.
Path(target).write_bytes(library)
