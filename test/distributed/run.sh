#!/usr/bin/env bash
# run.sh MPIRUN BIN PART: runs one part of the tests that need several processes.
set -euo pipefail

here=$(realpath "$(dirname "$0")")
mpirun=$1
PATH=$(realpath "$2"):$PATH
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# All ranks are on this machine and talk over shared memory, however few cores it has.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_btl_vader_single_copy_mechanism=none
export OMPI_MCA_mpi_yield_when_idle=1 OMPI_MCA_plm=isolated OMPI_MCA_oob_tcp_if_include=lo
export OMPI_MCA_orte_tmpdir_base=$work OMPI_MCA_btl_vader_backing_directory=$work

fail() {
  echo "$*" >&2
  exit 1
}

ranks() { timeout 200 "$mpirun" --oversubscribe --bind-to none -n "$@"; }

# job_fails TEXT COUNT COMMAND...: it ends with an error, which at least COUNT ranks have printed.
job_fails() {
  local status=0
  "${@:3}" >log 2>&1 || status=$?
  ((status != 0 && status != 124 && $(grep -cF "$1" log) >= $2)) ||
    fail "status $status, wanted $2 times '$1' in: $(<log)"
}

part_ops() {
  for count in 2 3 4; do
    ranks $count test_replicas
    ranks $count split_wave
  done
}

part_random() {
  for count in 2 3 4; do
    TOP_RANDOM_SEED=${count}000 ranks $count test_random_splits
  done
}

part_nccl() {
  with_stand_ins timeout 200 "$mpirun" --oversubscribe --bind-to none -n 3 test_replicas "[nccl]"
  STAND_IN_ONE_GPU=1 with_stand_ins timeout 200 "$mpirun" --oversubscribe --bind-to none -n 2 test_replicas "[nccl]" 2>log
  grep -q "NCCL cannot be used: invalid usage" log || fail "$(<log)"
}

part_tools() {
  ranks 4 toptool check "$here/stablehlo.mlir"
  toptool compile "$here/stablehlo.mlir" --emit stablehlo -o exported.mlir
  ranks 4 toptool check exported.mlir --device interp

  # Every rank has the whole arrays, and gets JAX's value and gradients.
  toptool compile "$here/shard_map.mlir" --as-written --grad=0,1 -o sharded.topx
  # shellcheck disable=SC2016
  ranks 4 bash -c '"${@:2}" >"$1$OMPI_COMM_WORLD_RANK"' - sharded \
    toprun sharded.topx --input 2x4xf32=1,-2,0,3,2,1,-1,0 --input 4x2xf32=1,2,0,-1,3,1,-2,2
  for rank in 0 1 2 3; do
    sed 's/.*=//' "sharded$rank" | tr -d ' \n' >answers
    [[ $(<answers) == "$(sed -n 's|^// answer: ||p' "$here/shard_map.mlir" | tr -d ' \n')" ]] ||
      fail "rank $rank has $(<answers)"
  done
  job_fails "the program is for 4 replicas, but 1 is running" 1 \
    toprun sharded.topx --input 2x4xf32=1 --input 4x2xf32=1

  local numbers=(--input "2x4xf32=1,2,3,4,5,6,7,8") sums="f32[2] = [30, 174]"
  toptool compile "$here/shardings.mlir" -o split.topx
  toptool inspect split.topx | grep -qF 'all_reduce add of 4 [0,1] [2,3]: 4 bytes, for shardings.mlir:8'
  [[ $(ranks 4 toprun split.topx "${numbers[@]}" | uniq) == "$sums" ]] || fail "split by shardings"
  job_fails "the program is for 4 replicas, but 2 are running" 1 ranks 2 toprun split.topx "${numbers[@]}"
  [[ $(toptool run "$here/shardings.mlir" "${numbers[@]}") == "$sums" ]] || fail "shardings, alone"
  toptool compile "$here/shardings.mlir" --ignore-shardings -o whole.topx
  [[ $(toprun whole.topx "${numbers[@]}") == "$sums" ]] || fail "shardings ignored"

  # A psum along one axis of a mesh, which JAX 0.12 writes by that axis's name.
  saved=$here/../lit/jax/Inputs/mesh_sum
  ranks 4 toptool run "$saved.jax" --grad=0 --input 2x2xf64=1,2,3,4 -o 'stored{rank}.npz'
  ranks 4 toptool run "$saved.mlir" --as-written --grad=0 --input 2x2xf64=1,2,3,4 -o 'text{rank}.npz'
  echo 'func.func @main(%y: tensor<f64>, %dx: tensor<2x2xf64>) -> (tensor<f64>, tensor<2x2xf64>) {
    return %y, %dx : tensor<f64>, tensor<2x2xf64> }' >same.mlir
  toptool run same.mlir --input f64=210 2x2xf64=2,40,6,80 -o wanted.npz
  for file in {stored,text}{0,1,2,3}.npz; do cmp "$file" wanted.npz; done

  for rank in 0 1; do
    toptool run "$here/sum.mlir" --input "i32=$((rank + 5))" --output "term$rank.npy"
  done
  ranks 2 toptool run "$here/sum.mlir" --input 'term{rank}.npy' --output 'sum{rank}.npy'
  for file in 'sum{rank}.npy' sum1.npy; do
    [[ $(toptool run "$here/sum.mlir" --input "$file") == "i32[] = 11" ]] || fail "$file is wrong"
  done

  ranks 2 toptool bench "$here/sum.mlir" --input i32=1 --seconds=0.01
  toptool compile "$here/sum.mlir" -o sum.topx
  ranks 4 test_mpi_host sum.topx

  # A remote device's server, here in place of ssh, knows nothing of the job.
  printf '#!/bin/sh\nexec env -u OMPI_COMM_WORLD_RANK -u PMIX_RANK toprun --serve\n' >ssh
  chmod +x ssh
  TOP_SSH=$work/ssh ranks 2 toprun sum.topx --device ssh://box --input 'term{rank}.npy' \
    --output 'far{rank}.npy'
  for rank in 0 1; do cmp "far$rank.npy" sum0.npy; done

  LD_DEBUG=files toprun sum.topx --input i32=1 &>log
  if grep -q 'file=.*mpi' log; then fail "a process on its own has opened MPI"; fi
}

part_failures() {
  local different="the replicas run different programs"
  cp "$here/sum.mlir" sum.mlir
  sed 's/top.collective all_reduce add/top.collective all_reduce max/' sum.mlir >max.mlir
  sed 's/i32\[\]/i32[n]/g' sum.mlir >sized.mlir
  sed '/top.collective/p; s/%sum = /%again = /' sum.mlir >twice.mlir
  sed '/top.collective/d; s/return %sum/return %x/' sum.mlir >none.mlir
  for name in sum max sized twice none; do toptool compile $name.mlir -o $name.topx; done
  local sum=(toprun sum.topx --input i32=1)

  job_fails "$different" 4 ranks 3 "${sum[@]}" : -n 1 toprun max.topx --input i32=1
  job_fails "$different" 2 ranks 2 toprun sized.topx --input '1{rank}xi32=1'
  job_fails "is at its end" 2 ranks 1 "${sum[@]}" : -n 1 toprun twice.topx --input i32=1
  # One rank is gone before the other has started MPI, which the launcher does not notice.
  job_fails "$different" 1 ranks 1 toprun none.topx --input i32=1 : \
    -n 1 bash -c 'sleep 0.5; exec "$@"' - "${sum[@]}"
  job_fails "failed there: 1" 1 ranks 2 test_replicas "one replica goes on after a failed call"
  TOP_INTERPRET=1 job_fails "failed there: 1" 1 \
    ranks 2 test_replicas "one replica goes on after a failed call"
  job_fails "another rank has died" 1 ranks 2 test_replicas "one replica dies"
  # One fails while the other waits in the start of MPI, by when that one catches SIGTERM.
  # shellcheck disable=SC2016
  job_fails "another rank has died" 1 ranks 1 bash -c 'echo $$ >pid; exec "$@"' - "${sum[@]}" : \
    -n 1 bash -c 'until [[ -s pid ]] && grep -q "^SigCgt:.*[4-7c-f]...$" "/proc/$(<pid)/status"
      do sleep 0.05; done; exit 1'
  TOP_COLLECTIVE_TIMEOUT=3 job_fails "have not come to all_reduce" 1 \
    ranks 2 test_replicas "one replica stalls"
}

# The variables are those of launchers that this MPI does not know, so it finds itself alone.
part_launchers() {
  toptool compile "$here/sum.mlir" -o sum.topx
  local sum=(timeout 60 toprun sum.topx --input 'i32=5{rank}')
  job_fails "PMI_SIZE=2 says" 1 env PMI_RANK=0 PMI_SIZE=2 "${sum[@]}"
  job_fails "PMI_SIZE=2 says" 1 env PMI_SIZE=2 "${sum[@]}"
  job_fails "SLURM_STEP_NUM_TASKS=3 says" 1 env SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=3 "${sum[@]}"
  job_fails "PALS_RANKID=4 says" 1 env PALS_RANKID=4 "${sum[@]}"

  [[ $(SLURM_PROCID=0 SLURM_NTASKS=8 "${sum[@]}") == "i32[] = 50" ]] || fail "a batch script"
  [[ $(TOP_ALONE=1 SLURM_PROCID=2 SLURM_STEP_NUM_TASKS=3 "${sum[@]}") == "i32[] = 52" ]] ||
    fail "an independent task"
  [[ $(SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=3 ranks 2 "${sum[@]}" | uniq) == "i32[] = 101" ]] ||
    fail "mpirun within a step"
}

part_training() {
  parallel_training | tail -n 1 >whole
  grep -q 'step 300: loss' whole
  ranks 2 parallel_training | tail -n 1 | diff whole -

  # The job is killed while it writes its third checkpoint, which leaves the second.
  local killer
  killer=$(dirname "$(command -v toprun)")/../lib/libtop_test_kill.so
  job_fails "step 100" 1 ranks 4 env LD_PRELOAD="$killer" \
    parallel_training state.npz
  ranks 4 parallel_training state.npz >resumed
  grep -qx 'starting at step 100' resumed
  tail -n 1 resumed | diff whole -

  # The same with split weights, and on other numbers of ranks each time.
  split_transformer | grep '^step 40' >whole
  job_fails "step 20" 1 ranks 4 env LD_PRELOAD="$killer" split_transformer model.safetensors
  ranks 3 split_transformer model.safetensors 30 >resumed
  grep -qx 'starting at step 20' resumed
  ranks 2 split_transformer model.safetensors | grep '^step 40' >last
  # Sums in f32 round differently, which may change the last of the digits that are printed.
  paste whole last | awk '{ exit !(NF == 8 && ($4 - $8) ^ 2 < 2e-6) }' || fail "$(cat whole last)"
}

"part_$3"
