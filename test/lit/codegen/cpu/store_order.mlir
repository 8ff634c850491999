// Small vectors are stored out of the order of their addresses and then loaded as one, for which
// SROA writes shuffles ahead of their operands.
// RUN: toptool compile %s --arch x86-64-v3 --emit llvm | opt --passes=verify --disable-output
// RUN: toptool run %s --input 2xf32=-2,3 2xf32=-3,2 > %t
// RUN: toptool run %s --input 2xf32=-2,3 2xf32=-3,2 --device interp | diff - %t

func.func @main(%arg0: !top<f32[2]>, %arg1: !top<f32[2]>) -> (!top<f32[2]>, !top<f32[14,4]>) {
  %0 = top.broadcast %arg0 axes [0] : f32[2] -> f32[2,2]
  %1 = top.reshape %0 : f32[2,2] -> f32[4]
  %2 = top.broadcast %1 axes [0] : f32[4] -> f32[4,4]
  %3 = top.reshape %2 : f32[4,4] -> f32[8,2]
  %4 = top.reshape %0 : f32[2,2] -> f32[4]
  %5 = top.slice %4 from [0] to [1] by [1] : f32[4] -> f32[1]
  %6 = top.reshape %5 : f32[1] -> f32[]
  %7 = top.pad %3, %6 low [3, 0] high [3, 0] interior [0, 0] : f32[8,2], f32[] -> f32[14,2]
  %8 = top.constant 0.5 : f32[]
  %9 = top.broadcast %8 axes [] : f32[] -> f32[14,2]
  %10 = top.mul %7, %9 : f32[14,2]
  %11 = top.ceil %10 : f32[14,2]
  %12 = top.broadcast %arg1 axes [1] : f32[2] -> f32[14,2]
  %13 = top.concatenate %11, %12 axis 1 : f32[14,2], f32[14,2] -> f32[14,4]
  %14 = top.mul %13, %13 : f32[14,4]
  return %arg0, %14 : !top<f32[2]>, !top<f32[14,4]>
}
