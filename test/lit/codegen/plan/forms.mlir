// RUN: toptool opt %s --choose-forms | FileCheck %s

// CHECK-LABEL: @matrix_vector
// CHECK-NOT:     dot_general
// CHECK:         top.reduce add {{.*}} axes [1] {top.contraction} : f64[100,50] -> f64[100]
func.func @matrix_vector(%a: !top<f64[100,50]>, %x: !top<f64[50]>) -> !top<f64[100]> {
  %0 = top.dot_general %a, %x contract [1] with [0] : f64[100,50], f64[50] -> f64[100]
  return %0 : !top<f64[100]>
}

// CHECK-LABEL: @long_sum
// CHECK:         top.reduce add {{.*}} : f64[n] -> f64[]
// CHECK:         top.reduce add {{.*}} : f32[100] -> f32[]
func.func @long_sum(%x: !top<f32[n]>, %y: !top<f32[100]>) -> (!top<f32[]>, !top<f32[]>) {
  %0 = top.reduce add %x axes [0] : f32[n] -> f32[]
  %1 = top.reduce add %y axes [0] : f32[100] -> f32[]
  return %0, %1 : !top<f32[]>, !top<f32[]>
}

// CHECK-LABEL: @sliced_product
// CHECK:         top.dot_general {{.*}} : f32[64,64], f32[64,16] -> f32[64,16]
// CHECK-NEXT:    return
func.func @sliced_product(%a: !top<f32[64,64]>) -> !top<f32[64,16]> {
  %0 = top.dot_general %a, %a contract [1] with [0] : f32[64,64], f32[64,64] -> f32[64,64]
  %1 = top.slice %0 from [0, 8] to [64, 24] by [1, 1] : f32[64,64] -> f32[64,16]
  return %1 : !top<f32[64,16]>
}

// CHECK-LABEL: @transposed_weight
// CHECK:         top.transpose %arg1
// CHECK:         top.barrier
// CHECK:         top.scan
// CHECK:           top.dot_general {{.*}} {top.panels}
func.func @transposed_weight(%h: !top<f32[8,64]>, %w: !top<f32[64,64]>) -> !top<f32[8,64]> {
  %0 = top.scan 10 carry(%c = %h : f32[8,64]) -> f32[8,64] {
    %1 = top.dot_general %c, %w contract [1] with [1] : f32[8,64], f32[64,64] -> f32[8,64]
    top.yield %1 : f32[8,64]
  }
  return %0 : !top<f32[8,64]>
}

// CHECK-LABEL: @argmax
// CHECK:         top.reduce max
// CHECK:         top.reduce min {{.*}} -> i32[]
// CHECK-NOT:     reduce_with
func.func @argmax(%x: !top<f32[100]>) -> !top<i32[]> {
  %positions = top.iota axis 0 : i32[100]
  %lowest = top.constant -inf : f32[]
  %first = top.constant 0 : i32[]
  %best:2 = top.reduce_with(%x, %positions) init(%lowest, %first) axes [0]
      : (f32[100], i32[100]), (f32[], i32[]) -> f32[], i32[] (%a: f32[], %i: i32[], %b: f32[], %j: i32[]) {
    %0 = top.gt %a, %b : f32[] -> bool[]
    %1 = top.ne %a, %a : f32[] -> bool[]
    %wins = top.or %0, %1 : bool[]
    %2 = top.eq %a, %b : f32[] -> bool[]
    %3 = top.lt %i, %j : i32[] -> bool[]
    %tie = top.and %2, %3 : bool[]
    %stays = top.or %wins, %tie : bool[]
    %value = top.select %wins, %a, %b : bool[], f32[], f32[]
    %position = top.select %stays, %i, %j : bool[], i32[], i32[]
    top.yield %value, %position : f32[], i32[]
  }
  return %best#1 : !top<i32[]>
}
