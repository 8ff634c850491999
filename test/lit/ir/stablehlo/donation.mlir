// RUN: toptool opt %s | FileCheck %s

// CHECK: @main(%arg0: {{[^%]*}}{top.donate, top.name = "state"}, %arg1: !top<f32[4]>, %arg2: {{[^%]*}}{top.donate})
func.func public @main(%token: !stablehlo.token,
                       %state: tensor<4xf32> {tf.aliasing_output = 0 : i32, jax.arg_info = "state"},
                       %kept: tensor<4xf32> {jax.buffer_donor = false},
                       %spare: tensor<4xf32> {jax.buffer_donor = true}) -> tensor<4xf32> {
  %0 = stablehlo.add %state, %kept : tensor<4xf32>
  %1 = stablehlo.add %0, %spare : tensor<4xf32>
  return %1 : tensor<4xf32>
}
