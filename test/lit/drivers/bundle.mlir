// A bundle of one case, made by hand since the tests have no JAX.
// RUN: rm -rf %t && mkdir -p %t/bin %t/cases/twice && cp %S/../../../tools/bundle/run.sh %t/run
// RUN: ln -s "$(command -v bundle_check)" %t/bin && cd %t/cases/twice
// RUN: toptool compile %s --arch vulkan1.2 -o module.topx
// DEFINE: %{store} = toptool run %s --entry stored --device interp --input
// DEFINE: %{run} = env TOP_PYTHON=false %t/run --device vulkan

// The input is 1, 2, 1, 2, 1, and the result's periods add up to 6, 8.
// RUN: %{store} 2xf32=1,2 -o inputs.npz && %{store} 2xf32=6,8 -o expected.npz
// RUN: %{run} --seconds 0.001 | FileCheck %s
// CHECK: vulkan:0
// CHECK-NEXT: twice ok {{[0-9.]+}} us
// CHECK-NEXT: 1 passed, 0 failed

// RUN: %{store} 2xf32=6,8.1 -o expected.npz && not %{run} | FileCheck %s --check-prefix=WRONG
// RUN: %{store} 2xf32=6,8 -o expected.npz && %{store} 2xf32=1,nan -o inputs.npz
// RUN: not %{run} | FileCheck %s --check-prefix=WRONG
// WRONG: twice FAILED with status 1: result 0 has {{8|-?nan}} at 1, where 8{{.*}} is expected
// WRONG-NEXT: 0 passed, 1 failed

func.func @main(%x: !top<f32[5]>) -> !top<f32[5]> {
  %y = top.add %x, %x : f32[5]
  return %y : !top<f32[5]>
}

func.func @stored(%x: !top<f32[2]>) -> !top<f32[2]> {
  return %x : !top<f32[2]>
}
