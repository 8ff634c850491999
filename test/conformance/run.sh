#!/usr/bin/env bash
# usage: run.sh TOPTOOL DEVICE [OPTION...]
# Checks the programs in $TOP_STABLEHLO_TESTDATA, except those that exceptions.txt lists. Each of
# its lines is a file's name, `all` or the device that it excuses, and the reason.
set -euo pipefail
toptool=$1 device=$2
shift 2

if [[ -z ${TOP_STABLEHLO_TESTDATA:-} ]]; then
  echo "Set TOP_STABLEHLO_TESTDATA to StableHLO's stablehlo/testdata folder."
  exit 77
fi

declare -A excused
list=$(dirname "$0")/exceptions.txt
if [[ -f $list ]]; then
  while read -r name devices reason; do
    [[ $name != \#* && ($devices == all || $devices == "$device") ]] || continue
    excused[$name]=1
    echo "Left out $name: ${reason:?$name has no reason}"
  done <"$list"
fi

files=()
for file in "$TOP_STABLEHLO_TESTDATA"/*.mlir; do
  [[ -n ${excused[${file##*/}]:-} ]] || files+=("$file")
done
exec "$toptool" check --device "$device" "$@" "${files[@]}"
