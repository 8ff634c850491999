#!/usr/bin/env bash
# Checks and times the cases of the bundle that this script lies in.
set -euo pipefail

usage() {
  cat <<'END'
usage: run [--device DEVICE] [--seconds N] [CASE...]

  --device DEVICE  Such as cuda or vulkan:1 (default: the first GPU).
  --seconds N      How long to time each case (default: 0.5). With 0, it only checks.

JAX is timed too if python3, or the Python that TOP_PYTHON names, has it.
END
}

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
python=${TOP_PYTHON:-python3}
device='' seconds=0.5 cases=()
while (($#)); do
  case $1 in
  --device) device=${2:?--device needs a value} && shift ;;
  --seconds) seconds=${2:?--seconds needs a value} && shift ;;
  -h | --help) usage && exit ;;
  -*) usage >&2 && exit 2 ;;
  *) cases+=("$here/cases/$1") ;;
  esac
  shift
done
((${#cases[@]})) || cases=("$here"/cases/*)

# A machine without the CUDA toolkit may still have cuBLAS among Python's packages.
libraries=$here/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
if packages=$("$python" -c 'import sysconfig; print(sysconfig.get_path("platlib"))' 2>/dev/null); then
  libraries+=:$packages/nvidia/cu13/lib:$packages/nvidia/cublas/lib
fi
check() { LD_LIBRARY_PATH=$libraries "$here/bin/bundle_check" "$@"; }

description=$(check "$device")
echo "$description"
passed=0 failed=0 lines=()
# Each case has a process of its own, so that a device fault does not fail the others.
for folder in "${cases[@]}"; do
  if result=$(check "${description%% *}" "$folder" "$seconds" 2>&1); then
    passed=$((passed + 1))
  else
    result="FAILED with status $?: $result"
    failed=$((failed + 1))
  fi
  lines+=("$(printf '%-20s %s' "${folder##*/}" "$result")")
  echo "${lines[-1]}"
done

if [[ $seconds != 0 ]] && "$python" -c 'import jax' 2>/dev/null; then
  printf '%s\n' "${lines[@]}" |
    "$python" -B "$here/python/beside_jax.py" "$(<"$here/scale")" "$seconds" ||
    echo "JAX could not be timed." >&2
fi
echo "$passed passed, $failed failed"
((failed == 0))
