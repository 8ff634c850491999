#!/usr/bin/env bash
# Makes a bundle. JAX supplies its programs and their expected results, and is installed in a cache
# folder unless TOP_PYTHON names a Python that has it.
set -euo pipefail
# Every program is compiled afresh, and stays out of the user's cache.
export TOP_CACHE_DIR=

here=$(dirname "${BASH_SOURCE[0]}")
environment=${TOP_BENCH_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/top-bench}/jax
python=${TOP_PYTHON:-$environment/bin/python}
if [[ -z ${TOP_PYTHON:-} ]] && ! "$python" -c 'import jax' 2>/dev/null; then
  echo "Installing JAX in $environment" >&2
  python3 -m venv --clear "$environment"
  "$python" -m pip install --quiet --disable-pip-version-check jax==0.10.2 jaxlib==0.10.2
fi

JAX_PLATFORMS=cpu PYTHONPATH=$here/../bench exec "$python" -B "$here/make.py" "$@"
