// Inputs/version1.topx was compiled from this text by the first release, and every later one must
// still run it. Never compile it again.
//   toptool compile version1.mlir --arch x86-64,aarch64,vulkan1.2 -o Inputs/version1.topx
// DEFINE: %{run} = toprun %S/Inputs/version1.topx

// RUN: %{run} --input x=2x3xf32=1,2,3,4,5,6 | FileCheck %s
// RUN: %{run} --input x=2x3xf32=1,2,3,4,5,6 --device vulkan | FileCheck %s
// CHECK: total: f32[] = 39.5
// RUN: %{run} --input x=500000x3xf32=1 --threads 2 | FileCheck %s --check-prefix=MANY
// MANY: total: f32[] = {{2750000|2.75e\+06}}

// RUN: not %{run} --input x=1x3xf32=-1 2>&1 | FileCheck %s --check-prefix=NEGATIVE
// NEGATIVE: model.cpp:7: the total is -5.5

// RUN: %{run} --entry twice --input 200xi64=21 | FileCheck %s --check-prefix=TWICE
// TWICE: i64[200] = [42, 42,

func.func @main(%x: !top<f32[batch,3]> {top.name = "x"}) -> (!top<f32[]> {top.name = "total"}) {
  %w = top.constant [0.5, 4.0, 1.0] : f32[3]
  %y = top.dot_general %x, %w contract [1] with [0] : f32[batch,3], f32[3] -> f32[batch]
  %total = top.reduce add %y axes [0] : f32[batch] -> f32[]
  %zero = top.constant 0.0 : f32[]
  %negative = top.lt %total, %zero : f32[] -> bool[]
  top.host_call "top.check"(%negative, %total) "model.cpp\0A7\0A0\0Athe total is {}" : (bool[], f32[]) -> ()
  return %total : !top<f32[]>
}

func.func @twice(%x: !top<i64[n]> {top.donate}) -> !top<i64[n]> {
  %y = top.add %x, %x : i64[n]
  return %y : !top<i64[n]>
}
