#!/usr/bin/env bash
# Installs the peers in a cache folder if they are not there, and runs a script of the benchmark.
#   run.sh SCRIPT [ARG...]
set -euo pipefail
# Every program is compiled afresh, and stays out of the user's cache.
export TOP_CACHE_DIR=

cache=${TOP_BENCH_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/top-bench}
peers=$cache/peers
jax=(jax==0.12.2 jaxlib==0.12.2)
libraries=(
  absl-py blackjax==1.7.1 casadi==3.8.2 diffrax==0.7.2 equinox==0.13.8 flax==0.12.12
  mujoco-mjx==4.2.0 numpyro==0.22.0 onnx==1.24.0 onnxruntime==1.32.0 optax==0.2.9 optimistix==0.1.0
)
iree=(iree-base-compiler==3.14.0 iree-base-runtime==3.14.0)
torch=pytorch-cpu=2.14.1
matplotlib=matplotlib==3.11.2
pins="${jax[*]} ${libraries[*]} ${iree[*]} $torch $matplotlib"

install() {
  PIP_ROOT_USER_ACTION=ignore "$peers/bin/python" -m pip install --quiet \
    --disable-pip-version-check "$@"
}

if [[ ! -f $peers/pins || $(<"$peers/pins") != "$pins" ]]; then
  echo "Installing the peers in $peers" >&2
  rm -rf "$peers"
  # PyPI's PyTorch for Linux needs gigabytes of CUDA libraries.
  if ! command -v micromamba >/dev/null ||
    ! micromamba create --quiet --yes --prefix "$peers" -c conda-forge python=3.13 pip "$torch"; then
    echo "PyTorch is missing: install a CPU build of it with $peers/bin/pip" >&2
    python3 -m venv --clear "$peers"
  fi
  install "${jax[@]}" "${libraries[@]}" "$matplotlib"
  install "${iree[@]}" || echo "IREE is missing: remove $peers to try again" >&2
  echo "$pins" >"$peers/pins"
fi

# Equinox's errors are Python callbacks, which toptool cannot make.
EQX_ON_ERROR=nan JAX_PLATFORMS=cpu exec "$peers/bin/python" "$(dirname "${BASH_SOURCE[0]}")/$1" \
  --cache "$cache" "${@:2}"
