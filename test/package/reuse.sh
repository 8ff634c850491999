#!/usr/bin/env bash
# A compiler launcher that spares the test of FetchContent a second compilation of Top. It copies
# an object from the build in TOP_BUILT if that was made from the same text by the same command,
# with only the two trees' places changed. Anything else is compiled.
set -euo pipefail

fetched=$PWD/_deps/top
object=${*: -3:1} source=${*: -1}
if [[ $source == "$fetched"-* ]]; then
  command="$*"
  command=${command/ -MD -MT * -MF * -o _deps\/top-build\// -o }
  command=${command//"$fetched-src"/$TOP_SOURCE}
  command=${command//"$fetched-build"/$TOP_BUILT}
  built=$TOP_BUILT/${object#_deps/top-build/}
  if [[ -f $built ]] && grep -qxF -- "$command" "$TOP_COMMANDS"; then
    echo "$object: $source" >"$object.d"
    exec cp "$built" "$object"
  fi
  echo "$command" >>compiled.txt
fi
exec "$@"
