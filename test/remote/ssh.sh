#!/usr/bin/env bash
# Tests remote devices against an sshd of its own, on loopback. It reads nothing of the user's ssh.
#   ssh.sh BIN_FOLDER SSHD
set -euo pipefail

bin=$1
sshd=$2
if [[ ! -x $sshd || -n $(LD_PRELOAD=libnss_wrapper.so env true 2>&1) ]]; then
  echo "Skipped: this needs sshd and nss_wrapper, which tools/dev gets on Debian."
  exit 77
fi
here=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
server=
trap '[[ -z $server ]] || kill "$server"; rm -rf "$work"' EXIT
cd "$work"

ssh-keygen -q -t ed25519 -N '' -f host_key
ssh-keygen -q -t ed25519 -N '' -f client_key

# sshd sees only these accounts, so the home folder is ours and no login script of the user's runs.
user=$(id -un)
printf '%s\n' "$user:*:$(id -u):$(id -g)::$work:/bin/sh" 'sshd:*:65533:65533::/:/bin/false' >passwd
printf '%s\n' "$user:x:$(id -g):" >group
# As root it wants an empty folder to shut its network code into.
((EUID != 0)) || mkdir -p /run/sshd

start_sshd() {
  cat >sshd_config <<END
ListenAddress 127.0.0.1:$port
HostKey $work/host_key
AuthorizedKeysFile $work/client_key.pub
AuthenticationMethods publickey
DisableForwarding yes
PidFile none
StrictModes no
UsePAM no
AcceptEnv TOP_TEST_HOST
END
  LD_PRELOAD=libnss_wrapper.so NSS_WRAPPER_PASSWD=$work/passwd NSS_WRAPPER_GROUP=$work/group \
    "$sshd" -D -e -f "$work/sshd_config" 2>sshd.log &
  server=$!
  until grep -qs 'Server listening' sshd.log; do
    kill -0 "$server" 2>/dev/null || { server= && return 1; }
    sleep 0.02
  done
}
for attempt in {1..10}; do
  port=$((20000 + RANDOM % 10000))
  start_sshd && break
  ((attempt < 10)) || { cat sshd.log && exit 1; }
done

# Every name leads to that sshd. The name tells the script below how to behave.
echo "test $(<host_key.pub)" >known_hosts
for name in first counted doomed abandoned chatty newer missing; do
  printf 'Host %s\n  SetEnv TOP_TEST_HOST=%s\n' "$name" "$name"
done >ssh_config
cat >>ssh_config <<END
Host *
  HostName 127.0.0.1
  Port $port
  HostKeyAlias test
  UserKnownHostsFile $work/known_hosts
  GlobalKnownHostsFile none
  IdentityFile $work/client_key
  IdentitiesOnly yes
  IdentityAgent none
  KexAlgorithms curve25519-sha256
  BatchMode yes
END
cat >ssh <<END
#!/bin/sh
printf '%s\n' "\$@" >"$work/ssh.arguments"
echo \$\$ >"$work/ssh.pid"
exec ssh -F "$work/ssh_config" "\$@"
END
cat >"the server's toprun" <<END
#!/bin/bash
echo \$\$ >"$work/\$TOP_TEST_HOST.pid"
case \$TOP_TEST_HOST in
chatty) echo 'Welcome!' ;;
newer) printf 'TOPSERVE\77\0\0\0' && exec cat 3>&1 >/dev/null ;;
missing) exit 127 ;;
counted) exec < <(exec tee "$work/counted.requests") ;;
esac
exec "$bin/toprun" "\$@" 2>"$work/\$TOP_TEST_HOST.log"
END
chmod +x ssh "the server's toprun"
export TOP_SSH=$work/ssh TOP_REMOTE_TOPRUN="$work/the server's toprun" TOP_TEST_SSH_FOLDER=$work

# Runs a command, which must end with the given status and print the given text.
expect() {
  local status=0 output
  output=$("${@:3}" 2>&1) || status=$?
  [[ $status == "$1" && $output == *"$2"* ]] && return
  printf 'FAILED: %s\nexpected status %s and: %s\ngot %s and: %s\n' "${*:3}" "$1" "$2" "$status" "$output"
  exit 1
}

program=$here/../lit/runtime/toprun.mlir
inputs=(--input '2xf32=5,7' '2xf32=1')
expect 0 '[4, 6]' "$bin/toptool" run "$program" --device "ssh://$user@first:$port" "${inputs[@]}"
expect 0 $'\n--\n'"$user"$'@first\n' cat ssh.arguments
expect 0 '[4, 6]' "$bin/toptool" run "$program" --device ssh://first/vulkan:0 "${inputs[@]}"
expect 0 '"launches":1' "$bin/toptool" bench "$program" --device ssh://first "${inputs[@]}" \
  --seconds 0 --profile --json
expect 0 '1 passed, 0 failed' "$bin/toptool" check "$here/checked.mlir" --device ssh://first

"$bin/toptool" compile "$program" --arch aarch64,x86-64-v2 -o both.topx
"$bin/toptool" compile "$program" --target cuda -o cuda.topx
run=("$bin/toprun" both.topx "${inputs[@]}" --device)
expect 0 '[4, 6]' "${run[@]}" ssh://first/cpu:0
expect 1 'no code for ssh://first/cpu:0' "$bin/toprun" cuda.topx --device ssh://first
expect 1 'on ssh://first/cuda:99: ' "${run[@]}" ssh://first/cuda:99
expect 1 "its login script prints: 'Welcome!" "${run[@]}" ssh://chatty
expect 1 'speaks version 63 of the protocol' "${run[@]}" ssh://newer
expect 1 'status 127; put toprun on the PATH' "${run[@]}" ssh://missing
expect 2 'there is no device' "${run[@]}" ssh://-V/cpu
expect 1 'cannot start' env TOP_SSH="$work/absent" "${run[@]}" ssh://first

# A server ends with its connection, even within a call.
"$bin/toptool" run "$here/forever.mlir" --device ssh://abandoned &
client=$!
until grep -qs running abandoned.log; do
  kill -0 "$client"
  sleep 0.02
done
kill -KILL "$(<ssh.pid)"
wait "$client" && exit 1
for attempt in {1..500}; do
  grep -qs '^State:.[RSD]' "/proc/$(<abandoned.pid)/status" || break
  ((attempt < 500)) || { echo 'FAILED: the server outlived its client' && exit 1; }
  sleep 0.02
done

"$bin/test_frontend" '[ssh]'
