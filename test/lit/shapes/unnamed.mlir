// StableHLO without JAX's assertions: the ops say which of the sizes are equal.
// RUN: toptool opt %s | FileCheck %s
// CHECK: func.func @main(%{{.*}}: !top<f32[d0,2]>, %{{.*}}: !top<f32[2,d2]>, %{{.*}}: !top<f32[2*d0,d2]>, %{{.*}}: !top<i32[]>)
// CHECK-SAME: -> !top<f32[min(_k0, 2*d0),d2]>
// RUN: toptool run %s --input 1x2xf32=1,2 2x1xf32=3,4 2x1xf32=10,20 i32=1 | FileCheck %s --check-prefix=ONE
// ONE: f32[1,1] = {{\[\[}}21]]

func.func @main(%x: tensor<?x2xf32>, %w: tensor<?x?xf32>, %y: tensor<?x?xf32>, %count: tensor<i32>) -> tensor<?x?xf32> {
  %product = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0] : (tensor<?x2xf32>, tensor<?x?xf32>) -> tensor<?x?xf32>
  %twice = stablehlo.concatenate %product, %product, dim = 0 : (tensor<?x?xf32>, tensor<?x?xf32>) -> tensor<?x?xf32>
  %sum = stablehlo.add %twice, %y : tensor<?x?xf32>
  %first = stablehlo.set_dimension_size %sum, %count, dim = 0 : (tensor<?x?xf32>, tensor<i32>) -> tensor<?x?xf32>
  return %first : tensor<?x?xf32>
}
