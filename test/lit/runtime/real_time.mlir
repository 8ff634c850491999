// A prepared call makes no allocation, lock or system call, with a product that is large enough
// for the thread pool, a loop whose gradient keeps a stack and a host call.
// REQUIRES: unsanitized
// RUN: toptool compile %s --grad=0 -o %t.topx
// RUN: toptool inspect %t.topx | FileCheck %s --check-prefix=MODULE
// MODULE: the pool
// MODULE: host call top.check
// RUN: count_real_time %t.topx n 200 | FileCheck %s
// CHECK: ordinary: {{[1-9][0-9]*}} allocations, {{[1-9][0-9]*}} locks
// CHECK: prepared: 0 allocations, 0 locks, 0 system calls
// CHECK: control: 1 system calls
// CHECK: answers: the same

func.func @main(%a: !top<f32[n,n]>, %x: !top<f32[]>, %z: !top<f32[]>) -> !top<f32[]> {
  %square = top.dot_general %a, %a contract [1] with [0] : f32[n,n], f32[n,n] -> f32[n,n]
  %bent = top.sin %square : f32[n,n]
  %sum = top.reduce add %bent axes [0, 1] : f32[n,n] -> f32[]
  %broken = top.lt %x, %z : f32[] -> bool[]
  top.host_call "top.check"(%broken) "" : (bool[]) -> ()
  %start = top.abs %sum : f32[]
  %small = top.while (%y = %start : f32[]) {
    %going = top.gt %y, %x : f32[] -> bool[]
    top.yield %going : bool[]
  } do (%y: f32[]) {
    %root = top.sqrt %y : f32[]
    %next = top.mul %root, %x : f32[]
    top.yield %next : f32[]
  }
  return %small : !top<f32[]>
}
