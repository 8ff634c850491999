"""Writes two files with the gguf package, whose bytes and values the tests take as right."""

from pathlib import Path

import gguf
import numpy as np

Type = gguf.GGMLQuantizationType


def finish(writer: gguf.GGUFWriter) -> None:
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def write_extras() -> None:
    """Two arrays, each followed by one of a type that Top lacks."""
    writer = gguf.GGUFWriter(Path(__file__).parent / "extras.gguf", "test")
    writer.add_tensor("w", np.arange(6, dtype="f4").reshape(2, 3))
    writer.add_tensor("small", gguf.quantize(np.ones((3, 32)), Type.Q5_0), raw_dtype=Type.Q5_0)
    writer.add_tensor("b", np.array([0, 1, 100]))
    writer.add_tensor("last", gguf.quantize(np.ones((1, 32)), Type.Q4_1), raw_dtype=Type.Q4_1)
    finish(writer)


def write_blocks() -> None:
    random = np.random.default_rng(0)
    values = random.normal(size=(8, 32)).astype("f4")
    values[1] = 0
    values[2] = np.arange(32) + 95.5  # With the next line, ties at a scale of 1.
    values[2, :16] *= -1
    values[2, 0] = 127
    values[3, [4, 9]] = -5, 5  # The first of two extremes gives the sign.
    values[4, [4, 9]] = 5, -5
    values[5] *= 1e-4  # A subnormal scale.
    values[6] = (np.arange(32) % 15 - 7.5) * np.float32(0.3)  # Ties that one rounding would break.
    values[6, 31] = np.float32(0.3) * -8
    values[7] = 2048
    values = values.reshape(4, 64)

    writer = gguf.GGUFWriter(Path(__file__).parent / "blocks.gguf", "test")
    writer.add_custom_alignment(64)
    writer.add_array("words", ["a", "bc"])
    writer.add_array("lists", [[1, 2], [3]])
    writer.add_float64("number", 0.5)
    writer.add_bool("flag", True)
    writer.add_tensor("values", values)
    writer.add_tensor("counts", np.arange(6, dtype="i2").reshape(1, 2, 3))
    blocks = {kind: gguf.quantize(values, kind) for kind in (Type.Q8_0, Type.Q4_0)}
    for kind, scales in ((Type.Q4_K, slice(0, 4)), (Type.Q6_K, slice(208, 210))):
        blocks[kind] = random.integers(256, size=(1, gguf.GGML_QUANT_SIZES[kind][1]), dtype="u1")
        blocks[kind][:, scales].view("f2")[:] = 0.013
    for kind, data in blocks.items():
        writer.add_tensor(kind.name.lower(), data, raw_dtype=kind)
        writer.add_tensor(f"{kind.name.lower()} values", gguf.dequantize(data, kind))
    finish(writer)


if __name__ == "__main__":
    write_blocks()
    write_extras()
