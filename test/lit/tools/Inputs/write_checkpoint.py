"""write_checkpoint.py FILE NAME[=ROWS]...: matrices of zeros, with 32 columns, as .safetensors."""

import json
import sys
from pathlib import Path

header = {}
size = 0
for word in sys.argv[2:]:
    name, _, count = word.partition("=")
    rows = int(count or 2)
    start, size = size, size + rows * 32 * 4
    header[name] = {"dtype": "F32", "shape": [rows, 32], "data_offsets": [start, size]}
text = json.dumps(header).encode()
Path(sys.argv[1]).write_bytes(len(text).to_bytes(8, "little") + text + bytes(size))
