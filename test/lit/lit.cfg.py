"""Configures lit. Run it on the build folder's copy of this tree: `lit build/test/lit/ir`."""

import os
import shutil
from typing import Any

import lit.formats

config: Any = globals()["config"]  # lit provides it.

config.name = "Top"
config.test_format = lit.formats.ShTest(execute_external=True)
config.suffixes = [".mlir", ".test"]
config.excludes = ["Inputs"]
config.test_source_root = os.path.dirname(__file__)
config.environment["TOP_VERIFY"] = "1"
config.environment["TOP_CACHE_DIR"] = ""
config.environment["PATH"] = os.pathsep.join(
    [config.top_tools_dir, config.llvm_tools_dir, config.environment["PATH"]]
)
if shutil.which("clang-22"):
    config.available_features.add("clang")
