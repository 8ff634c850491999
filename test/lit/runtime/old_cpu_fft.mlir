// The runtime's transforms have a second form, for CPUs without AVX2.
// REQUIRES: qemu, unsanitized
// RUN: toptool compile %s --arch x86-64-v2 -o %t.topx
// RUN: qemu-x86_64 -cpu Nehalem "$(command -v toprun)" %t.topx --input 840xf64=0 | FileCheck %s
// RUN: qemu-x86_64 -cpu Nehalem "$(command -v toprun)" %t.topx --input 131xf64=0 | FileCheck %s
// CHECK-COUNT-2: true

// Beyond frequency 0, the spectrum of 0, 1, 2... has the real part -n/2.
func.func @main(%like: !top<f64[n]>) -> (!top<bool[]>, !top<bool[]>) {
  %n = top.size n : i64[]
  %length = top.convert %n : i64[] -> f64[]
  %minus_half = top.constant -0.5 : f64[]
  %one = top.mul %length, %minus_half : f64[]
  %expected = top.broadcast %one axes [] : f64[] -> f64[n floordiv 2]
  %limit = top.constant 0.001 : f64[]

  %x = top.iota axis 0 : f64[n]
  %spectrum = top.fft rfft %x : f64[n] -> c128[n floordiv 2 + 1]
  %real = top.real %spectrum : c128[n floordiv 2 + 1] -> f64[n floordiv 2 + 1]
  %rest = top.slice %real from [1] to [n floordiv 2 + 1] by [1] : f64[n floordiv 2 + 1] -> f64[n floordiv 2]
  %off = top.sub %rest, %expected : f64[n floordiv 2]
  %size = top.abs %off : f64[n floordiv 2]
  %worst = top.reduce max %size axes [0] : f64[n floordiv 2] -> f64[]
  %right = top.lt %worst, %limit : f64[] -> bool[]

  %single = top.convert %spectrum : c128[n floordiv 2 + 1] -> c64[n floordiv 2 + 1]
  %back = top.fft irfft %single : c64[n floordiv 2 + 1] -> f32[n]
  %wide = top.convert %back : f32[n] -> f64[n]
  %lost = top.sub %wide, %x : f64[n]
  %loss = top.abs %lost : f64[n]
  %most = top.reduce max %loss axes [0] : f64[n] -> f64[]
  %same = top.lt %most, %limit : f64[] -> bool[]
  return %right, %same : !top<bool[]>, !top<bool[]>
}
