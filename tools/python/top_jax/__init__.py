"""Runs JAX programs on Top, and saves them for C++.

With this package installed, `JAX_PLATFORMS=top,cpu` is all that a program needs.
"""

from top_jax._plugin import initialize
from top_jax._save import save

__all__ = ["initialize", "save"]
