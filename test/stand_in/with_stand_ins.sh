#!/usr/bin/env bash
# Runs a command with the stand-in CUDA and HIP drivers in place of any real ones.
set -euo pipefail

export LD_LIBRARY_PATH="@folder@${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
if [[ -z ${TOP_DUMP_DIR:-} ]]; then
  TOP_DUMP_DIR=$(mktemp -d)
  export TOP_DUMP_DIR
  trap 'rm -rf "$TOP_DUMP_DIR"' EXIT
fi
"$@"
