#!/usr/bin/env bash
# Runs the sweep with the Python of --python, or installs the JAX of --jax in a cache folder.
set -euo pipefail
# Every program is compiled afresh, and stays out of the user's cache.
export TOP_CACHE_DIR=

version=0.12.2
python=
arguments=()
while (($#)); do
  case $1 in
  --jax=* | --python=*) set -- "${1%%=*}" "${1#*=}" "${@:2}" && continue ;;
  --jax) version=${2:?"give a version, such as 0.10.2"} && shift ;;
  --python) python=${2:?"give the path of a Python that has JAX"} && shift ;;
  *) arguments+=("$1") ;;
  esac
  shift
done

if [[ -z $python ]]; then
  folder=${XDG_CACHE_HOME:-$HOME/.cache}/top-sweep/jax-$version
  python=$folder/bin/python
  if [[ ! -f $folder/installed ]]; then
    echo "Installing JAX $version in $folder" >&2
    rm -rf "$folder"
    # The latest versions of JAX need a later Python than some systems have.
    if ! command -v micromamba >/dev/null ||
      ! micromamba create --quiet --yes --prefix "$folder" -c conda-forge pip python=3.13; then
      python3 -m venv --clear "$folder"
    fi
    if ! PIP_ROOT_USER_ACTION=ignore "$python" -m pip install --quiet --disable-pip-version-check \
      "jax==$version" "jaxlib==$version" flatbuffers; then
      echo "Cannot install JAX $version for $("$python" --version); try --python or --jax" >&2
      exit 1
    fi
    touch "$folder/installed"
  fi
fi

JAX_PLATFORMS=cpu exec "$python" "$(dirname "${BASH_SOURCE[0]}")/sweep.py" "${arguments[@]}"
