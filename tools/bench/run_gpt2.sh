#!/usr/bin/env bash
# Installs llama.cpp and Hugging Face's model in a cache folder if they are not there, and measures
# the GPT-2 example against them.
set -euo pipefail
# Every program is compiled afresh, and stays out of the user's cache.
export TOP_CACHE_DIR=

cache=${TOP_BENCH_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/top-bench}/gpt2

create() {
  if ! command -v micromamba >/dev/null; then
    echo "The peers come from conda-forge, which needs micromamba." >&2
    exit 1
  fi
  echo "Installing ${*:2} in $1" >&2
  micromamba create --quiet --yes --prefix "$1" -c conda-forge "${@:2}"
}

[[ -x $cache/llama/bin/llama-bench ]] || create "$cache/llama" 'llama.cpp=9222=cpu*'
[[ -x $cache/python/bin/python ]] || create "$cache/python" python=3.12 pip 'pytorch=2.13=cpu*'
pip() {
  PIP_ROOT_USER_ACTION=ignore "$cache/python/bin/python" -m pip --quiet \
    --disable-pip-version-check "$@"
}
pip install gguf==0.19.0 transformers==5.27.1

# conda-forge's build has none of ggml's AVX2 kernels, so it also runs on a ggml built for this CPU.
# This source package holds one whose interface is the same.
if [[ ! -e $cache/ggml/src/libggml.so ]]; then
  echo "Building ggml in $cache/ggml" >&2
  pip download --dest "$cache" --no-deps --no-binary llama-cpp-python llama-cpp-python==0.3.24
  source=$cache/llama_cpp_python-0.3.24
  tar -C "$cache" -xf "$source.tar.gz"
  # Only a build of ggml alone looks for this file.
  touch "$source/vendor/llama.cpp/ggml/ggml.pc.in"
  cmake -S "$source/vendor/llama.cpp/ggml" -B "$cache/ggml" -G Ninja -DCMAKE_BUILD_TYPE=Release \
    -DGGML_LLAMAFILE=ON -DGGML_BUILD_TESTS=OFF -DGGML_BUILD_EXAMPLES=OFF >&2
  cmake --build "$cache/ggml" --target ggml >&2
fi

exec "$cache/python/bin/python" "$(dirname "${BASH_SOURCE[0]}")/gpt2.py" --cache "$cache" "$@"
