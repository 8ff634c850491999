// RUN: toptool opt %s --simplify | FileCheck %s

// CHECK-LABEL: @before_broadcast
// CHECK-NEXT:    %[[EXP:.*]] = top.exp %arg0 : f32[n]
// CHECK-NEXT:    top.broadcast %[[EXP]] axes [0] : f32[n] -> f32[n,8]
// CHECK-NEXT:    return
func.func @before_broadcast(%x: !top<f32[n]>) -> !top<f32[n,8]> {
  %0 = top.broadcast %x axes [1] : f32[n] -> f32[1,n]
  %1 = top.broadcast %0 axes [0, 1] : f32[1,n] -> f32[8,n]
  %2 = top.exp %1 : f32[8,n]
  %3 = top.transpose %2 [1, 0] : f32[8,n] -> f32[n,8]
  return %3 : !top<f32[n,8]>
}

// CHECK-LABEL: @stack_and_index
// CHECK-NEXT:    return %arg1
func.func @stack_and_index(%a: !top<f32[]>, %b: !top<f32[]>) -> !top<f32[]> {
  %0 = top.reshape %a : f32[] -> f32[1]
  %1 = top.broadcast %b axes [] : f32[] -> f32[1]
  %2 = top.concatenate %0, %1 axis 0 : f32[1], f32[1] -> f32[2]
  %3 = top.pad %2, %a low [3] high [1] interior [0] : f32[2], f32[] -> f32[6]
  %i = top.constant 4 : i32[]
  %4 = top.dynamic_slice %3[%i] : f32[6] at (i32[]) -> f32[1]
  %5 = top.reshape %4 : f32[1] -> f32[]
  return %5 : !top<f32[]>
}

// CHECK-LABEL: @transposed_product
// CHECK-NEXT:    top.dot_general %arg1, %arg0 contract [0] with [0]
// CHECK-NEXT:    return
func.func @transposed_product(%a: !top<f32[k,2]>, %b: !top<f32[k,3]>) -> !top<f32[3,2]> {
  %0 = top.transpose %a [1, 0] : f32[k,2] -> f32[2,k]
  %1 = top.dot_general %0, %b contract [1] with [0] : f32[2,k], f32[k,3] -> f32[2,3]
  %2 = top.transpose %1 [1, 0] : f32[2,3] -> f32[3,2]
  return %2 : !top<f32[3,2]>
}

// CHECK-LABEL: @sum_of_products
// CHECK-NEXT:    top.dot_general %arg0, %arg1 contract [1, 3] with [0, 2] batch [0] with [1] : {{.*}} -> f32[5,2,3]
// CHECK-NEXT:    return
func.func @sum_of_products(%a: !top<f32[5,n,2,k]>, %b: !top<f32[n,5,k,3]>) -> !top<f32[5,2,3]> {
  %0 = top.dot_general %a, %b contract [3] with [2] batch [0, 1] with [1, 0] : f32[5,n,2,k], f32[n,5,k,3] -> f32[5,n,2,3]
  %1 = top.reduce add %0 axes [1] : f32[5,n,2,3] -> f32[5,2,3]
  return %1 : !top<f32[5,2,3]>
}

// CHECK-LABEL: @gather
// CHECK-NEXT:    top.slice %arg0 from [1] to [6] by [2]
// CHECK-NEXT:    return
func.func @gather(%x: !top<f32[9]>) -> !top<f32[3]> {
  %i = top.constant [[1], [3], [5]] : i32[3,1]
  %0 = top.gather %x[%i] <collapsed [0] indexed [0]> : f32[9], i32[3,1] -> f32[3]
  return %0 : !top<f32[3]>
}

// Where the window is clamped depends on n.
// CHECK-LABEL: @unknown_bound
// CHECK:         top.dynamic_slice
func.func @unknown_bound(%x: !top<f32[n]>) -> !top<f32[1]> {
  %i = top.constant 4 : i32[]
  %0 = top.dynamic_slice %x[%i] : f32[n] at (i32[]) -> f32[1]
  return %0 : !top<f32[1]>
}
