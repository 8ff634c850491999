#!/usr/bin/env bash
# run.sh SOURCE BUILD PART [ARG...]: builds users' projects, in a folder outside both trees.
set -euo pipefail

source=$1 build=$2
work=$(realpath "$(mktemp -d)")
trap 'rm -rf "$work"' EXIT
cp -r "$source"/test/package/{c,cpp} "$work"
cd "$work"

fail() {
  echo "$*" >&2
  exit 1
}

setting() { sed -n "s/^$1:[A-Z]*=//p" "$build/CMakeCache.txt"; }

quietly() { "$@" >log 2>&1 || fail "$* failed: $(tail -n 40 log)"; }

# check_module TOPRUN MODULE
check_module() {
  [[ $("$1" "$2" --input 3xf32=1,2,3) == $'f32[] = 14\nf32[3] = [2, 4, 6]' ]] || fail "$2 is wrong"
}

part_installed() {
  quietly cmake --install "$build" --prefix first
  mv first "moved here"
  local prefix="$work/moved here"
  if grep -rIlF -e "$source/" -e "$build/lib" "$prefix"; then fail "those name the build"; fi
  if ldd "$prefix"/bin/* "$prefix"/lib*/*.so | grep 'libtop.*=>' | grep -vF "$prefix"; then
    fail "those are not the installed libraries"
  fi

  quietly cmake -S cpp -B cpp/build -G Ninja -DCMAKE_PREFIX_PATH="$prefix"
  quietly cmake --build cpp/build
  check_module "$prefix/bin/toprun" cpp/build/traced.topx
  check_module "$prefix/bin/toprun" cpp/build/modules/imported.topx
  [[ $(cpp/build/call_objects) == "14: 2 4 6; 1 8 27" ]] || fail "call_objects is wrong"

  mv "$prefix" whole
  # shellcheck disable=SC2046
  quietly "${CXX:-c++}" cpp/build/CMakeFiles/*/write_module.cpp.o -o write_module \
    $(PKG_CONFIG_PATH=$(echo "$work"/whole/lib*/pkgconfig):${PKG_CONFIG_PATH:-} \
      pkg-config --cflags --libs top)
  ./write_module linked.topx
  rm -r whole

  quietly cmake --install "$build" --prefix first --component runtime
  mv first runtime
  if ldd runtime/bin/* runtime/lib*/*.so | grep -E 'LLVM|MLIR|not found'; then
    fail "the runtime needs those"
  fi
  # The package is found through a link, as /lib is one to /usr/lib.
  mkdir root
  ln -s "$work"/runtime/lib* root
  quietly cmake -S c -B c/build -G Ninja -DCMAKE_PREFIX_PATH="$work/root"
  quietly cmake --build c/build
  # shellcheck disable=SC2046
  quietly "${CC:-cc}" c/run_module.c -o run_module \
    $(PKG_CONFIG_PATH=$(echo "$work"/runtime/lib*/pkgconfig):${PKG_CONFIG_PATH:-} \
      pkg-config --cflags --libs top-runtime)
  for program in c/build/run_module ./run_module; do
    [[ $($program linked.topx) == "14: 2 4 6" ]] || fail "$program is wrong"
  done
}

# part_firmware CPU [EMULATOR]
part_firmware() {
  local project=$source/docs/examples/kalman/firmware options=() command=("${@:2}")
  case $1 in
  cortex-m*)
    options=(-DCMAKE_TOOLCHAIN_FILE="$project/cortex_m.cmake" -DCPU="$1")
    local -A boards=([cortex-m4]=mps2-an386 [cortex-m7]=mps2-an500)
    command+=(-machine "${boards[$1]}" -display none -nic none -semihosting -kernel)
    ;;
  aarch64 | armv7l)
    local -A triples=([aarch64]=aarch64-linux-gnu [armv7l]=arm-linux-gnueabihf)
    options=(-DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR="$1"
      -DCMAKE_C_COMPILER="$(setting CMAKE_C_COMPILER)" -DCMAKE_C_COMPILER_TARGET="${triples[$1]}"
      -DCMAKE_EXE_LINKER_FLAGS="-static -fuse-ld=lld")
    ;;
  esac
  quietly cmake --install "$build" --prefix top
  quietly "$build/bin/kalman" .
  quietly cmake -S "$project" -B firmware -G Ninja -DCMAKE_PREFIX_PATH="$work/top" \
    -DFILTER_DIR="$work" "${options[@]}"
  quietly cmake --build firmware
  quietly timeout 60 "${command[@]}" firmware/firmware
  grep -q "agrees with the interpreter" log || fail "it printed: $(<log)"
}

part_tutorial() {
  quietly cmake --install "$build" --prefix top
  "$source/test/package/follow_page.sh" "$source/docs/tutorial.md" "$work/top"
}

# The compiler's files would take many times as long to compress, and `installed` checks those.
part_packages() {
  local generators=TGZ
  # A .deb names the packages that it needs, so they must be Debian's.
  if dpkg-query -S "$(realpath "$(setting LLVM_DIR)")" &>/dev/null; then generators="TGZ;DEB"; fi
  quietly cpack --config "$build/CPackConfig.cmake" -B packages -G "$generators" \
    -D "CPACK_INSTALL_CMAKE_PROJECTS=$build;Top;runtime;/"
  "$build/bin/toptool" compile cpp/squares.mlir --grad=0 -o squares.topx
  tar -xf packages/top-*.tar.gz
  check_module top-*/bin/toprun squares.topx
  [[ $generators == *DEB ]] || return 0
  dpkg-deb --extract packages/top_*.deb unpacked
  dpkg-deb --field packages/top_*.deb Depends | grep -q zlib || fail "the .deb needs no zlib"
  check_module unpacked/usr/bin/toprun squares.topx
}

part_fetched() {
  # The files as they are now, whether or not they are committed, or in a repository at all.
  local git=(git --git-dir top.git --work-tree "$source" -c user.name=Test -c user.email=)
  git init --quiet --bare --initial-branch main top.git
  "${git[@]}" add CMakeLists.txt codegen docs frontend ir runtime tools transforms
  "${git[@]}" commit --quiet --no-gpg-sign --no-verify --message Snapshot

  local name options=()
  for name in CMAKE_{C_COMPILER,CXX_COMPILER,BUILD_TYPE,CXX_FLAGS} TOP_WARNINGS_AS_ERRORS \
    TOP_{CUDA,HIP,VULKAN}_INCLUDE_DIR; do
    options+=("-D$name=$(setting "$name")")
  done
  export TOP_SOURCE=$source TOP_BUILT=$build TOP_COMMANDS=$work/commands.txt
  python3 -c 'import json, shlex, sys
for entry in json.load(sys.stdin): print(*shlex.split(entry["command"]))' \
    <"$build/compile_commands.json" >"$TOP_COMMANDS"
  quietly cmake -S cpp -B cpp/build -G Ninja -DTOP_GIT_URL="file://$work/top.git" "${options[@]}" \
    -DCMAKE_CXX_COMPILER_LAUNCHER="$source/test/package/reuse.sh"
  quietly cmake --build cpp/build --target traced imported toprun
  cat cpp/build/compiled.txt 2>/dev/null || true
  check_module cpp/build/_deps/top-build/bin/toprun cpp/build/traced.topx
  check_module cpp/build/_deps/top-build/bin/toprun cpp/build/modules/imported.topx
}

"part_$3" "${@:4}"
