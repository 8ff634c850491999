#!/usr/bin/env bash
# Checks that the runtime, stripped as in a package, is under 1 MB.
# usage: size.sh STRIP LIBRARY
set -euo pipefail

limit=1000000
stripped=$(mktemp)
trap 'rm -f "$stripped"' EXIT
"$1" -o "$stripped" "$2"
size=$(wc -c <"$stripped")
echo "Stripped, ${2##*/} takes $size bytes. It must take under $limit."
((size < limit))
