// Code for other CPUs, run under qemu.
// REQUIRES: qemu, cross-aarch64, unsanitized
// DEFINE: %{input} = --input 9xf32=-4,-3,-2,-1,0,1,2,3,4
// RUN: toptool run %s --device interp %{input} | FileCheck %s
// CHECK: -7.172{{[0-9]*,? +}}-7.110{{[0-9]*,? +}}-6.987{{[0-9]*,? +}}-6.563{{[0-9]*,? +}}0{{\.?}}{{[0-9]*,? +}}6.563{{[0-9]*,? +}}6.987{{[0-9]*,? +}}7.110{{[0-9]*,? +}}7.172

// RUN: toptool compile %s --arch aarch64 -o %t.arm.topx
// RUN: clang-22 --target=aarch64-linux-gnu -fuse-ld=lld %S/Inputs/run_image.c -o %t.run_image
// RUN: qemu-aarch64 -L /usr/aarch64-linux-gnu %t.run_image %t.arm.topx -4 -3 -2 -1 0 1 2 3 4 | FileCheck %s
// RUN: not toprun %t.arm.topx %{input} 2>&1 | FileCheck %s --check-prefix=ARM
// ARM: the module was compiled for 'aarch64-unknown-linux-gnu', but this machine is x86_64-linux

// A CPU of 2008 refuses newer code, and takes the old from a module that has both.
// RUN: toptool compile %s --arch x86-64-v3 -o %t.new.topx
// RUN: not qemu-x86_64 -cpu Nehalem "$(command -v toprun)" %t.new.topx %{input} 2>&1 | FileCheck %s --check-prefix=OLD
// OLD: compiled for 'x86-64-v3', and this CPU lacks 'avx', 'avx2'
// RUN: toptool compile %s --arch x86-64-v4,x86-64-v2 --arch aarch64,x86-64-v3 -o %t.all.topx
// RUN: qemu-x86_64 -cpu Nehalem "$(command -v toprun)" %t.all.topx %{input} | FileCheck %s
// RUN: toprun %t.all.topx %{input} | FileCheck %s

// The sum of w * tanh(w * x) over a table w.
func.func @main(%x: !top<f32[n]>) -> !top<f32[n]> {
  %w = top.constant [0.5, 1.5, -2.0, 3.0, 0.25] : f32[5]
  %xs = top.broadcast %x axes [0] : f32[n] -> f32[n,5]
  %ws = top.broadcast %w axes [1] : f32[5] -> f32[n,5]
  %scaled = top.mul %xs, %ws : f32[n,5]
  %bent = top.tanh %scaled : f32[n,5]
  %y = top.dot_general %bent, %w contract [1] with [0] : f32[n,5], f32[5] -> f32[n]
  return %y : !top<f32[n]>
}
