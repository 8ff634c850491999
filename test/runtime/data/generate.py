"""Writes the files beside it with NumPy and safetensors, so that tests read what users have."""

import zipfile
from pathlib import Path
from unittest import mock

import ml_dtypes
import numpy as np
from safetensors import TensorSpec, serialize_file
from safetensors.numpy import save_file

HERE = Path(__file__).parent
TYPES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16"]
EIGHTS = ["e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz", "e8m0fnu"]


def main() -> None:
    matrix = np.arange(6, dtype="f4").reshape(2, 3)
    for major in (1, 2, 3):
        with (HERE / f"version{major}.npy").open("wb") as file:
            np.lib.format.write_array(file, matrix, version=(major, 0))
    np.save(HERE / "pickled.npy", np.array([{}], dtype=object))
    np.save(HERE / "structured.npy", np.zeros(1, dtype=[("x", "f4")]))

    np.savez_compressed(
        HERE / "layouts.npz",
        fortran=np.asfortranarray(np.arange(12, dtype=">i2").reshape(2, 3, 2)),
        complex=np.array([1 + 2j, 3 - 4j], dtype=">c8"),
        scalar=np.float64(0.1),
        empty=np.zeros((0, 3), dtype="f4"),
    )
    values = np.array([0, 1, 100])
    typed = [values.astype(name) for name in TYPES] + [values.astype(ml_dtypes.bfloat16)]
    np.savez_compressed(HERE / "types.npz", *typed)
    np.savez(HERE / "stored.npz", w=matrix, b=values)
    with mock.patch.object(zipfile, "ZIP64_LIMIT", 0):
        np.savez(HERE / "zip64.npz", w=matrix, b=values)
    save_file({"w": matrix, "b": values}, HERE / "weights.safetensors", metadata={"format": "np"})

    small = matrix.astype(ml_dtypes.float8_e4m3fn)
    np.savez(
        HERE / "extras.npz",
        note="baseline",
        w=matrix.astype("f8"),
        config=np.array({"depth": 2}),
        records=np.zeros(1, dtype=[("x", "f4")]),
        day=np.datetime64("2020-01-01"),
        small=small,
        step=1000,
        b=values,
    )
    with zipfile.ZipFile(HERE / "extras.npz", "a") as archive:
        archive.writestr(zipfile.ZipInfo("notes.txt"), "baseline")
    extras = {"w": matrix, "small": small, "step": np.array(1000), "b": values}
    # Top cannot read floats that are packed two to a byte.
    specs = {
        name: TensorSpec(
            dtype="float4_e2m1fn_x2" if name == "small" else array.dtype.name,
            shape=array.shape,
            data_ptr=array.ctypes.data,
            data_len=array.nbytes,
        )
        for name, array in extras.items()
    }
    serialize_file(specs, HERE / "extras.safetensors")
    eights = {name: (matrix + 1).astype(getattr(ml_dtypes, f"float8_{name}")) for name in EIGHTS}
    save_file(eights, HERE / "eights.safetensors")


if __name__ == "__main__":
    main()
