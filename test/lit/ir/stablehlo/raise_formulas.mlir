// RUN: toptool opt %s | FileCheck %s

// CHECK-LABEL: @logistic
// CHECK:         top.logistic %arg0
// CHECK:         top.div
// CHECK-NOT:     top.logistic
func.func @logistic(%x: tensor<3xf32>) -> (tensor<3xf32>, tensor<3xf32>) {
  %one = stablehlo.constant dense<1.0> : tensor<3xf32>
  %0 = stablehlo.negate %x : tensor<3xf32>
  %1 = stablehlo.exponential %0 : tensor<3xf32>
  %2 = stablehlo.add %one, %1 : tensor<3xf32>
  %3 = stablehlo.divide %one, %2 : tensor<3xf32>
  %4 = stablehlo.divide %x, %2 : tensor<3xf32>
  return %3, %4 : tensor<3xf32>, tensor<3xf32>
}

// CHECK-LABEL: @softplus
// CHECK:         top.logaddexp %arg0
// CHECK-NEXT:    return
func.func @softplus(%x: tensor<f32>) -> tensor<f32> {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %again = stablehlo.constant dense<0.0> : tensor<f32>
  %0 = stablehlo.maximum %x, %zero : tensor<f32>
  %1 = stablehlo.subtract %x, %again : tensor<f32>
  %2 = stablehlo.compare NE, %1, %1, FLOAT : (tensor<f32>, tensor<f32>) -> tensor<i1>
  %3 = stablehlo.add %x, %zero : tensor<f32>
  %4 = stablehlo.abs %1 : tensor<f32>
  %5 = stablehlo.negate %4 : tensor<f32>
  %6 = stablehlo.exponential %5 : tensor<f32>
  %7 = stablehlo.log_plus_one %6 : tensor<f32>
  %8 = stablehlo.add %0, %7 : tensor<f32>
  %9 = stablehlo.select %2, %3, %8 : tensor<i1>, tensor<f32>
  return %9 : tensor<f32>
}

func.func private @magnitude(%z: tensor<complex<f32>>, %up: tensor<f32>) -> tensor<f32> {
  %down = stablehlo.constant dense<0x1A000000> : tensor<f32>
  %one = stablehlo.constant dense<1.0> : tensor<f32>
  %inf = stablehlo.constant dense<0x7F800000> : tensor<f32>
  %x = stablehlo.real %z : (tensor<complex<f32>>) -> tensor<f32>
  %y = stablehlo.imag %z : (tensor<complex<f32>>) -> tensor<f32>
  %0 = stablehlo.abs %x : tensor<f32>
  %1 = stablehlo.abs %y : tensor<f32>
  %2 = stablehlo.maximum %0, %1 : tensor<f32>
  %large = stablehlo.compare GE, %2, %up, FLOAT : (tensor<f32>, tensor<f32>) -> tensor<i1>
  %undo = stablehlo.select %large, %up, %one : tensor<i1>, tensor<f32>
  %scale = stablehlo.select %large, %down, %one : tensor<i1>, tensor<f32>
  %3 = stablehlo.multiply %x, %scale : tensor<f32>
  %4 = stablehlo.multiply %y, %scale : tensor<f32>
  %5 = chlo.square %3 : tensor<f32> -> tensor<f32>
  %6 = chlo.square %4 : tensor<f32> -> tensor<f32>
  %7 = stablehlo.add %5, %6 : tensor<f32>
  %8 = stablehlo.sqrt %7 : tensor<f32>
  %9 = stablehlo.multiply %8, %undo : tensor<f32>
  %10 = stablehlo.compare EQ, %0, %inf, FLOAT : (tensor<f32>, tensor<f32>) -> tensor<i1>
  %11 = stablehlo.compare EQ, %1, %inf, FLOAT : (tensor<f32>, tensor<f32>) -> tensor<i1>
  %12 = stablehlo.or %10, %11 : tensor<i1>
  %13 = stablehlo.select %12, %inf, %9 : tensor<i1>, tensor<f32>
  return %13 : tensor<f32>
}

// CHECK-LABEL: @complex_abs
// CHECK-NEXT:    top.abs %arg0
// CHECK-NEXT:    return
func.func @complex_abs(%z: tensor<complex<f32>>) -> tensor<f32> {
  %reciprocal = stablehlo.constant dense<0x65000000> : tensor<f32>
  %0 = call @magnitude(%z, %reciprocal) : (tensor<complex<f32>>, tensor<f32>) -> tensor<f32>
  return %0 : tensor<f32>
}

// CHECK-LABEL: @scaled_back_too_little
// CHECK:         top.sqrt
func.func @scaled_back_too_little(%z: tensor<complex<f32>>) -> tensor<f32> {
  %half = stablehlo.constant dense<0x64800000> : tensor<f32>
  %0 = call @magnitude(%z, %half) : (tensor<complex<f32>>, tensor<f32>) -> tensor<f32>
  return %0 : tensor<f32>
}

func.func private @shifted(%x: tensor<2x2xf32>) -> (tensor<2x2xf32>, tensor<2xf32>) {
  %lowest = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %0 = stablehlo.reduce(%x init: %lowest) applies stablehlo.maximum across dimensions = [1] : (tensor<2x2xf32>, tensor<f32>) -> tensor<2xf32>
  %1 = stablehlo.broadcast_in_dim %0, dims = [0] : (tensor<2xf32>) -> tensor<2x2xf32>
  %2 = stablehlo.subtract %x, %1 : tensor<2x2xf32>
  %3 = stablehlo.exponential %2 : tensor<2x2xf32>
  return %3, %0 : tensor<2x2xf32>, tensor<2xf32>
}

func.func private @sums(%x: tensor<2x2xf32>) -> (tensor<2xf32>, tensor<2xf32>) {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %0 = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [0] : (tensor<2x2xf32>, tensor<f32>) -> tensor<2xf32>
  %1 = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [1] : (tensor<2x2xf32>, tensor<f32>) -> tensor<2xf32>
  return %0, %1 : tensor<2xf32>, tensor<2xf32>
}

// CHECK-LABEL: @softmax
// CHECK-NEXT:    top.reduce max
// CHECK-NEXT:    top.stop_gradient
func.func @softmax(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %0:2 = call @shifted(%x) : (tensor<2x2xf32>) -> (tensor<2x2xf32>, tensor<2xf32>)
  %1:2 = call @sums(%0#0) : (tensor<2x2xf32>) -> (tensor<2xf32>, tensor<2xf32>)
  %2 = stablehlo.broadcast_in_dim %1#1, dims = [0] : (tensor<2xf32>) -> tensor<2x2xf32>
  %3 = stablehlo.divide %0#0, %2 : tensor<2x2xf32>
  return %3 : tensor<2x2xf32>
}

// CHECK-LABEL: @logsumexp
// CHECK-NEXT:    top.reduce max
// CHECK-NEXT:    top.stop_gradient
func.func @logsumexp(%x: tensor<2x2xf32>) -> tensor<2xf32> {
  %0:2 = call @shifted(%x) : (tensor<2x2xf32>) -> (tensor<2x2xf32>, tensor<2xf32>)
  %1:2 = call @sums(%0#0) : (tensor<2x2xf32>) -> (tensor<2xf32>, tensor<2xf32>)
  %2 = stablehlo.log %1#1 : tensor<2xf32>
  %3 = stablehlo.add %2, %0#1 : tensor<2xf32>
  return %3 : tensor<2xf32>
}

// From here on, the shift changes the result.
// CHECK-LABEL: @never_added_back
// CHECK-NOT:     top.stop_gradient
func.func @never_added_back(%x: tensor<2x2xf32>) -> tensor<2xf32> {
  %0:2 = call @shifted(%x) : (tensor<2x2xf32>) -> (tensor<2x2xf32>, tensor<2xf32>)
  %1:2 = call @sums(%0#0) : (tensor<2x2xf32>) -> (tensor<2xf32>, tensor<2xf32>)
  %2 = stablehlo.log %1#1 : tensor<2xf32>
  return %2 : tensor<2xf32>
}

func.func @summed_along_the_other_axis(%x: tensor<2x2xf32>) -> tensor<2xf32> {
  %0:2 = call @shifted(%x) : (tensor<2x2xf32>) -> (tensor<2x2xf32>, tensor<2xf32>)
  %1:2 = call @sums(%0#0) : (tensor<2x2xf32>) -> (tensor<2xf32>, tensor<2xf32>)
  %2 = stablehlo.log %1#0 : tensor<2xf32>
  %3 = stablehlo.add %2, %0#1 : tensor<2xf32>
  return %3 : tensor<2xf32>
}

func.func @divided_along_the_other_axis(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %0:2 = call @shifted(%x) : (tensor<2x2xf32>) -> (tensor<2x2xf32>, tensor<2xf32>)
  %1:2 = call @sums(%0#0) : (tensor<2x2xf32>) -> (tensor<2xf32>, tensor<2xf32>)
  %2 = stablehlo.broadcast_in_dim %1#1, dims = [1] : (tensor<2xf32>) -> tensor<2x2xf32>
  %3 = stablehlo.divide %0#0, %2 : tensor<2x2xf32>
  return %3 : tensor<2x2xf32>
}
