// The row's guard varies, and the columns' guard rules out the upper half of a wide masked load.
// RUN: toptool compile %s --arch x86-64-v3 --emit asm -o %t.s
// RUN: toptool run %s --input 3x7xf32=4 > %t
// RUN: toptool run %s --input 3x7xf32=4 --device interp | diff - %t

func.func @main(%x: !top<f32[3,7]>) -> !top<f32[20,32]> {
  %one = top.constant 1.0 : f32[]
  %y = top.pad %x, %one low [0, 0] high [17, 25] interior [0, 0] : f32[3,7], f32[] -> f32[20,32]
  return %y : !top<f32[20,32]>
}
