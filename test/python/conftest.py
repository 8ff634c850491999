"""These tests need the package `top_jax` installed, and `JAX_PLATFORMS=top,cpu`."""

import os
import subprocess
import sys
import textwrap

import pytest


@pytest.fixture
def script(tmp_path):
    """Runs Python source in a new process. A setting of None removes that variable."""

    def run(source, **settings):
        path = tmp_path / "script.py"
        path.write_text(textwrap.dedent(source))
        changed = os.environ | settings
        return subprocess.run(
            [sys.executable, path],
            env={name: str(value) for name, value in changed.items() if value is not None},
            capture_output=True,
            text=True,
            timeout=60,
            check=False,
        )

    return run
