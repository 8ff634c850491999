// RUN: toptool opt %s --split-input-file | FileCheck %s

// CHECK-LABEL: @generic(%arg0: !top<f32[2,3]> {top.name = "x"})
// CHECK:         top.dot_general %arg0, %arg0 contract [1] with [1]
// CHECK:         top.reduce max %{{.*}} axes [0]
// CHECK:         top.gt
"builtin.module"() <{sym_name = "jit_f"}> ({
  "func.func"() <{arg_attrs = [{jax.arg_info = "x"}], function_type = (tensor<2x3xf32>) -> tensor<2xi1>, sym_name = "generic"}> ({
  ^bb0(%x: tensor<2x3xf32>):
    %0 = "stablehlo.dot_general"(%x, %x) <{dot_dimension_numbers = #stablehlo.dot<lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [1]>, precision_config = [#stablehlo<precision DEFAULT>, #stablehlo<precision DEFAULT>]}> : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x2xf32>
    %1 = "stablehlo.constant"() {value = dense<0xFF800000> : tensor<f32>} : () -> tensor<f32>
    %2 = "stablehlo.reduce"(%0, %1) ({
    ^bb0(%a: tensor<f32>, %b: tensor<f32>):
      %3 = "stablehlo.maximum"(%b, %a) : (tensor<f32>, tensor<f32>) -> tensor<f32>
      "stablehlo.return"(%3) : (tensor<f32>) -> ()
    }) {dimensions = dense<0> : tensor<1xi64>} : (tensor<2x2xf32>, tensor<f32>) -> tensor<2xf32>
    %3 = "stablehlo.compare"(%2, %2) <{comparison_direction = #stablehlo<comparison_direction GT>}> : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xi1>
    "func.return"(%3) : (tensor<2xi1>) -> ()
  }) : () -> ()
}) {mhlo.num_partitions = 1 : i32} : () -> ()

// -----

// Bools in hexadecimal have a bit each up to MLIR 22, and a byte each after it.
// CHECK-LABEL: @literals
// CHECK-NEXT:    top.constant [true, false, true] : bool[3]
// CHECK-NEXT:    top.constant [false, true, true] : bool[3]
// CHECK-NEXT:    top.constant [1.0, -2.0] : f16[2]
// CHECK-NEXT:    top.constant [-1, -128] : i8[2]
// CHECK-NEXT:    top.constant 18446744073709551615 : u64[]
// CHECK-NEXT:    top.constant [(1.5, -inf), (0.0, inf)] : c64[2]
func.func @literals() -> (tensor<3xi1>, tensor<3xi1>, tensor<2xf16>, tensor<2xi8>, tensor<ui64>, tensor<2xcomplex<f32>>, tensor<0x2xf32>) {
  %0 = stablehlo.constant dense<"0x05"> : tensor<3xi1>
  %1 = stablehlo.constant dense<"0x000101"> : tensor<3xi1>
  %2 = stablehlo.constant dense<"0x003C00C0"> : tensor<2xf16>
  %3 = stablehlo.constant dense<[255, -128]> : tensor<2xi8>
  %4 = stablehlo.constant dense<18446744073709551615> : tensor<ui64>
  %5 = stablehlo.constant dense<[(1.5,0xFF800000), (1.0e-999, 1.0e+999)]> : tensor<2xcomplex<f32>>
  %6 = stablehlo.constant dense<> : tensor<0x2xf32>
  return %0, %1, %2, %3, %4, %5, %6 : tensor<3xi1>, tensor<3xi1>, tensor<2xf16>, tensor<2xi8>, tensor<ui64>, tensor<2xcomplex<f32>>, tensor<0x2xf32>
}

// -----

// CHECK-LABEL: @tuples(%arg0: !top<f32[]>, %arg1: !top<i32[]>, %arg2: !top<f32[2]>)
// CHECK-NEXT:    return %arg1, %arg2, %arg0
!inner = tuple<tensor<i32>, tensor<2xf32>>
func.func @tuples(%t: tuple<tensor<f32>, !inner>, %token: !stablehlo.token) -> (tuple<!inner, tensor<f32>>, !stablehlo.token) {
  %0 = stablehlo.get_tuple_element %t[0] : (tuple<tensor<f32>, !inner>) -> tensor<f32>
  %1 = "stablehlo.get_tuple_element"(%t) {index = 1 : i32} : (tuple<tensor<f32>, !inner>) -> !inner
  %2 = stablehlo.tuple %1, %0 : tuple<!inner, tensor<f32>>
  %3 = stablehlo.after_all %token : !stablehlo.token
  return %2, %3 : tuple<!inner, tensor<f32>>, !stablehlo.token
}

// -----

// CHECK-LABEL: @sharded
// CHECK-NEXT:    top.neg %arg0
// CHECK-NEXT:    top.barrier
// CHECK-NEXT:    return
module attributes {mhlo.num_partitions = 1 : i32} {
  sdy.mesh @mesh = <["a"=1]> {stablehlo.mesh = {axes = [{name = "a", size = 1 : i64}]}}
  func.func public @sharded(%x: tensor<4xf32> {sdy.sharding = #sdy.sharding<@mesh, [{"a"}]>}) -> (tensor<4xf32> {mhlo.sharding = "{replicated}"}) {
    %0 = sdy.sharding_constraint %x <@mesh, [{"a"}]> : tensor<4xf32>
    %1 = stablehlo.custom_call @Sharding(%0) {mhlo.sharding = "{devices=[1]<=[1]}"} : (tensor<4xf32>) -> tensor<4xf32>
    %2 = sdy.manual_computation(%1) in_shardings=[<@mesh, [{"a"}]>] out_shardings=[<@mesh, [{"a"}]>] manual_axes={"a"} (%y: tensor<4xf32>) {
      %4 = stablehlo.negate %y : tensor<4xf32>
      %5 = "stablehlo.all_gather"(%4) <{all_gather_dim = 0 : i64, replica_groups = dense<0> : tensor<1x1xi64>, use_global_device_ids}> : (tensor<4xf32>) -> tensor<4xf32>
      sdy.return %5 : tensor<4xf32>
    } : (tensor<4xf32>) -> tensor<4xf32>
    %3 = stablehlo.optimization_barrier %2 : tensor<4xf32>
    return %3 : tensor<4xf32>
  }
}

// -----

// A composite is its decomposition, unless it wraps a function of CHLO.
// CHECK-LABEL: @composites(%arg0: !top<f32[]> {top.name = "params.layers.0.w"})
// CHECK-NEXT:    top.sin
// CHECK-NEXT:    top.erf
// CHECK-NEXT:    return
// CHECK-NOT:   func.func
func.func @composites(%x: tensor<f32> loc(#name)) -> tensor<f32> {
  %0 = stablehlo.composite "my.op" %x {composite_attributes = {k = 2.0 : f64}, decomposition = @"my op"} : (tensor<f32>) -> tensor<f32>
  %1 = stablehlo.composite "chlo.erf" %0 {decomposition = @"my op", version = 1 : i32} : (tensor<f32>) -> tensor<f32> loc(unknown)
  return %1 : tensor<f32>
}
func.func private @"my op"(%x: tensor<f32>) -> tensor<f32> {
  %0 = stablehlo.sine %x {result_accuracy = #stablehlo.result_accuracy<atol = 1.0e-03, mode = #stablehlo.result_accuracy_mode<TOLERANCE>>} : tensor<f32>
  return %0 : tensor<f32>
}
#name = loc("params['layers'][0].w")
