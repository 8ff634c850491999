#!/usr/bin/env bash
# Follows a Markdown page as its reader would, in the current folder and with an installed Top.
#
# A `cpp` block is saved under the name in its first line. In a `console` block, each line that
# starts with `$ ` is run and must succeed, and the other lines are what the commands must print.
# Any other block is an error, since nothing would check it.
set -euo pipefail

page=$1 prefix=$2
PATH=$prefix/bin:$PATH
PKG_CONFIG_PATH=$(echo "$prefix"/lib*/pkgconfig):${PKG_CONFIG_PATH:-}
export PKG_CONFIG_PATH

fail() {
  echo "$page:$start: $*" >&2
  exit 1
}

# The page's compiler is the one that the other tests of the package use.
c++() { command "${CXX:-c++}" "$@"; }

save_source() {
  [[ $(head -n 1 block) =~ ^//\ ([a-z_]+\.(cpp|h))$ ]] || fail "the first line must name the file"
  mv block "${BASH_REMATCH[1]}"
}

replay_session() {
  local command
  while IFS= read -r command; do
    echo "\$ $command"
    (eval "$command") </dev/null || fail "this failed: $command"
  done < <(sed -n 's/^\$ //p' block) >actual
  diff -u --label page --label actual block actual || fail "the output is not the page's"
  ((++sessions))
}

number=0 start=0 sessions=0 language=
while IFS= read -r line; do
  ((++number))
  if [[ -z $language && $line =~ ^\ *\`\`\`(.*) ]]; then
    language=${BASH_REMATCH[1]:-plain} start=$number
    : >block
  elif [[ $line == '```' ]]; then
    case $language in
    cpp) save_source ;;
    console) replay_session ;;
    *) fail "cannot check a $language block" ;;
    esac
    language=
  elif [[ -n $language ]]; then
    printf '%s\n' "$line" >>block
  fi
done <"$page"
[[ -z $language ]] || fail "the block does not end"
((sessions)) || fail "the page runs nothing"
