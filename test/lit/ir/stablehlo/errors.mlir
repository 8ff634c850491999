// RUN: toptool opt %s --split-input-file --verify-diagnostics

func.func @main(%x: tensor<f32>) {
  // expected-error @+1 {{stablehlo.uniform_quantize: this op is not supported; docs/jax.md lists}}
  %0 = stablehlo.uniform_quantize %x : tensor<f32>
  return
}

// -----

// expected-error @+1 {{a tensor needs a rank; only its sizes may be unknown}}
func.func @main(%x: tensor<*xf32>) { return }

// -----

func.func @main(%x: tensor<?xf32>, %shape: tensor<1xi32>) {
  // expected-error @+1 {{operand 1 must follow from constants and the sizes of arrays}}
  %y = stablehlo.dynamic_reshape %x, %shape : (tensor<?xf32>, tensor<1xi32>) -> tensor<?xf32>
  return
}

// -----

func.func @main(%x: tensor<?xf32>) {
  // expected-error @+1 {{nothing says what the sizes of its results are}}
  %y = stablehlo.iota dim = 0 : tensor<?xf32>
  return
}

// -----

// expected-error @+1 {{the element type tf32 is not supported}}
func.func @main(%x: tensor<3xtf32>) { return }

// -----

// expected-error @+1 {{this tensor has too many elements to address}}
func.func @main(%x: tensor<4294967296x4294967296xf32>) { return }

// -----

func.func @main(%x: tensor<2xf32>) {
  // expected-error @+1 {{%y is not defined}}
  %0 = stablehlo.add %x, %y : tensor<2xf32>
  return
}

// -----

func.func @main(%x: tensor<2xf32>) {
  // expected-error @+1 {{operand 0 is f32[2], but is written as f32[3]}}
  %0 = stablehlo.convert %x : (tensor<3xf32>) -> tensor<3xi32>
  return
}

// -----

func.func @main(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{stablehlo.transpose: gives f32[3,2], but is written to give f32[2,3]}}
  %0 = stablehlo.transpose %x, dims = [1, 0] : (tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @main(%x: tensor<2xf32>) {
  // expected-error @+1 {{stablehlo.add: takes 2 operands, not 1}}
  %0 = stablehlo.add %x : tensor<2xf32>
  return
}

// -----

// expected-error @+1 {{@main does not return the types in its signature}}
func.func @main(%x: tensor<2xf32>) -> tensor<f32> { return %x : tensor<2xf32> }

// -----

func.func @main() {
  // expected-error @+1 {{this list has 1 elements, but its type has 2}}
  %0 = stablehlo.constant dense<[[1, 2], [3]]> : tensor<2x2xi32>
  return
}

// -----

func.func @main() {
  // expected-error @+1 {{this literal is too short to hold f32[100000000000]}}
  %0 = stablehlo.constant dense<[1.0]> : tensor<100000000000xf32>
  return
}

// -----

func.func @main() {
  // expected-error @+1 {{this literal has 3 bytes, but f32[2] takes 8}}
  %0 = stablehlo.constant dense<"0x010203"> : tensor<2xf32>
  return
}

// -----

func.func @main() {
  // expected-error @+1 {{256 is not a value of u8}}
  %0 = stablehlo.constant dense<256> : tensor<ui8>
  return
}

// -----

func.func @main() {
  // expected-error @+1 {{print the module without eliding large constants}}
  %0 = stablehlo.constant dense_resource<__elided__> : tensor<200xf32>
  return
}

// -----

func.func @main(%x: tensor<f32>) {
  // expected-error @+1 {{@main calls itself; write the recursion as a loop}}
  call @main(%x) : (tensor<f32>) -> ()
  return
}

// -----

func.func @main(%x: tensor<f32>) {
  // expected-error @+1 {{there is no function @missing}}
  call @missing(%x) : (tensor<f32>) -> ()
  return
}

// -----

func.func @main(%x: tensor<2xf32>) {
  // expected-error @+1 {{there is no replica 2 among 2}}
  %0 = "stablehlo.all_gather"(%x) {all_gather_dim = 0 : i64, replica_groups = dense<[[0, 2]]> : tensor<1x2xi64>} : (tensor<2xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @main(%x: tensor<2xf32>, %p: tensor<i1>) {
  // expected-error @+1 {{its body uses a value from outside that is not a constant}}
  %0 = "stablehlo.sort"(%x) ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    stablehlo.return %p : tensor<i1>
  }) : (tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @main(%x: tensor<3xf32>) {
  // expected-error @+1 {{cannot cut axis 0 of f32[3] evenly among 2 replicas}}
  %0 = "stablehlo.all_to_all"(%x) {concat_dimension = 0, replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>, split_count = 2, split_dimension = 0} : (tensor<3xf32>) -> tensor<3xf32>
  return
}

// -----

module attributes {mhlo.num_partitions = 2 : i32} {
  sdy.mesh @mesh = <["a"=2]>
  func.func @main(%x: tensor<4xf32>) {
    // expected-error @+1 {{cannot read its shardings: expected distinct axes of the mesh}}
    sdy.manual_computation(%x) in_shardings=[<@mesh, [{"b"}]>] out_shardings=[] manual_axes={"a"} (%y: tensor<2xf32>) {
      sdy.return
    } : (tensor<4xf32>) -> ()
    return
  }
}

// -----

module attributes {mhlo.num_partitions = 2 : i32} {
  func.func @main(%x: tensor<4xf32>) {
    // expected-error @+1 {{export it with Shardy}}
    %0 = stablehlo.custom_call @SPMDFullToShardShape(%x) : (tensor<4xf32>) -> tensor<2xf32>
    return
  }
}
