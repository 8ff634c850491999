// Ops and kernels that JAX 0.12 prints and JAX 0.10 does not, or only for a GPU.
// RUN: toptool check --device interp %s
// RUN: toptool check --device interp --round-trip %s
// RUN: toptool check %s
// RUN: toptool opt %s | FileCheck %s

func.func @main() {
  call @fused() : () -> ()
  call @base_two() : () -> ()
  call @complex_base_two() : () -> ()
  call @gamma_kernels() : () -> ()
  call @threefry_kernel() : () -> ()
  call @empty() : () -> ()
  call @running_sum() : () -> ()
  call @recurrence() : () -> ()
  return
}

// Each product is a tie, which a product that is rounded first would lose or break the other way.
func.func private @fused() {
  %a = stablehlo.constant dense<4097.0> : tensor<2xf32>
  %c = stablehlo.constant dense<[-16785408.0, 1.0e-30]> : tensor<2xf32>
  %r = stablehlo.fma %a, %a, %c : tensor<2xf32>
  %e = stablehlo.constant dense<[1.0, 16785410.0]> : tensor<2xf32>
  stablehlo.custom_call @check.expect_eq(%r, %e) : (tensor<2xf32>, tensor<2xf32>) -> ()
  %h = stablehlo.constant dense<17.0> : tensor<bf16>
  %tiny = stablehlo.constant dense<1.0e-30> : tensor<bf16>
  %s = stablehlo.fma %h, %h, %tiny : tensor<bf16>
  %up = stablehlo.constant dense<290.0> : tensor<bf16>
  stablehlo.custom_call @check.expect_eq(%s, %up) : (tensor<bf16>, tensor<bf16>) -> ()
  return
}

func.func private @base_two() {
  %n = stablehlo.constant dense<[-149.0, -13.0, 0.0, 13.0, 127.0, 0xFF800000]> : tensor<6xf32>
  %p = stablehlo.constant dense<[0x00000001, 0x39000000, 1.0, 8192.0, 0x7F000000, 0.0]> : tensor<6xf32>
  %up = stablehlo.exp2 %n : tensor<6xf32>
  stablehlo.custom_call @check.expect_eq(%up, %p) : (tensor<6xf32>, tensor<6xf32>) -> ()
  %down = stablehlo.log2 %p : tensor<6xf32>
  stablehlo.custom_call @check.expect_eq(%down, %n) : (tensor<6xf32>, tensor<6xf32>) -> ()
  %ten = stablehlo.constant dense<10.0> : tensor<f64>
  %bits = stablehlo.log2 %ten : tensor<f64>
  %e = stablehlo.constant dense<3.321928094887362> : tensor<f64>
  stablehlo.custom_call @check.expect_close(%bits, %e) : (tensor<f64>, tensor<f64>) -> ()
  return
}

func.func private @complex_base_two() {
  %z = stablehlo.constant dense<(3.0, 1.0)> : tensor<complex<f64>>
  %p = stablehlo.constant dense<(6.153911210911777, 5.111690210509078)> : tensor<complex<f64>>
  %up = stablehlo.exp2 %z : tensor<complex<f64>>
  stablehlo.custom_call @check.expect_close(%up, %p) : (tensor<complex<f64>>, tensor<complex<f64>>) -> ()
  %down = stablehlo.log2 %p : tensor<complex<f64>>
  stablehlo.custom_call @check.expect_close(%down, %z) : (tensor<complex<f64>>, tensor<complex<f64>>) -> ()
  return
}

// log 24, and minus Euler's constant.
func.func private @gamma_kernels() {
  %five = stablehlo.constant dense<5.0> : tensor<f64>
  %one = stablehlo.constant dense<1.0> : tensor<f64>
  %l = stablehlo.custom_call @cpu_lgamma_ffi(%five) {mhlo.backend_config = {}} : (tensor<f64>) -> tensor<f64>
  %d = stablehlo.custom_call @cu_digamma_ffi(%one) {mhlo.backend_config = {}} : (tensor<f64>) -> tensor<f64>
  %el = stablehlo.constant dense<3.1780538303479458> : tensor<f64>
  %ed = stablehlo.constant dense<-0.5772156649015329> : tensor<f64>
  stablehlo.custom_call @check.expect_close(%l, %el) : (tensor<f64>, tensor<f64>) -> ()
  stablehlo.custom_call @check.expect_close(%d, %ed) : (tensor<f64>, tensor<f64>) -> ()
  return
}

// The known answer for the digits of pi, from the generator's authors.
func.func private @threefry_kernel() {
  %k0 = stablehlo.constant dense<0x13198A2E> : tensor<ui32>
  %k1 = stablehlo.constant dense<0x03707344> : tensor<ui32>
  %x0 = stablehlo.constant dense<0x243F6A88> : tensor<ui32>
  %x1 = stablehlo.constant dense<0x85A308D3> : tensor<ui32>
  %r:2 = stablehlo.custom_call @cu_threefry2x32_ffi(%k0, %k1, %x0, %x1) : (tensor<ui32>, tensor<ui32>, tensor<ui32>, tensor<ui32>) -> (tensor<ui32>, tensor<ui32>)
  %e0 = stablehlo.constant dense<0xC4923A9C> : tensor<ui32>
  %e1 = stablehlo.constant dense<0x483DF7A0> : tensor<ui32>
  stablehlo.custom_call @check.expect_eq(%r#0, %e0) : (tensor<ui32>, tensor<ui32>) -> ()
  stablehlo.custom_call @check.expect_eq(%r#1, %e1) : (tensor<ui32>, tensor<ui32>) -> ()
  return
}

func.func private @empty() {
  %r = stablehlo.custom_call @AllocateBuffer() : () -> tensor<3xi32>
  %e = stablehlo.constant dense<0> : tensor<3xi32>
  stablehlo.custom_call @check.expect_eq(%r, %e) : (tensor<3xi32>, tensor<3xi32>) -> ()
  return
}

// CHECK:     top.cumulative add
// CHECK:     top.scan
// CHECK-NOT: top.scan
func.func private @running_sum() {
  %x = stablehlo.constant dense<[[1, 2, 3], [4, 5, 6]]> : tensor<2x3xi32>
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %zeros = stablehlo.broadcast_in_dim %zero, dims = [] : (tensor<i32>) -> tensor<2xi32>
  %r:2 = chlo.scan(%x) inits (%zeros) dimension=1  attributes {is_associative = true, is_reverse = false} {
  ^bb0(%input: tensor<2xi32>, %carry: tensor<2xi32>):
    %sum = stablehlo.add %input, %carry : tensor<2xi32>
    stablehlo.return %sum, %sum : tensor<2xi32>, tensor<2xi32>
  } : (tensor<2x3xi32>, tensor<2xi32>) -> (tensor<2x3xi32>, tensor<2xi32>)
  %e0 = stablehlo.constant dense<[[1, 3, 6], [4, 9, 15]]> : tensor<2x3xi32>
  %e1 = stablehlo.constant dense<[6, 15]> : tensor<2xi32>
  stablehlo.custom_call @check.expect_eq(%r#0, %e0) : (tensor<2x3xi32>, tensor<2x3xi32>) -> ()
  stablehlo.custom_call @check.expect_eq(%r#1, %e1) : (tensor<2xi32>, tensor<2xi32>) -> ()
  return
}

func.func private @recurrence() {
  %x = stablehlo.constant dense<[[1, 2, 3], [4, 5, 6]]> : tensor<2x3xi32>
  %first = stablehlo.constant dense<[10, 20]> : tensor<2xi32>
  %r:2 = chlo.scan(%x) inits (%first) dimension=1  attributes {is_reverse = true} {
  ^bb0(%input: tensor<2xi32>, %carry: tensor<2xi32>):
    %next = stablehlo.subtract %carry, %input : tensor<2xi32>
    stablehlo.return %carry, %next : tensor<2xi32>, tensor<2xi32>
  } : (tensor<2x3xi32>, tensor<2xi32>) -> (tensor<2x3xi32>, tensor<2xi32>)
  %e0 = stablehlo.constant dense<[[5, 7, 10], [9, 14, 20]]> : tensor<2x3xi32>
  %e1 = stablehlo.constant dense<[4, 5]> : tensor<2xi32>
  stablehlo.custom_call @check.expect_eq(%r#0, %e0) : (tensor<2x3xi32>, tensor<2x3xi32>) -> ()
  stablehlo.custom_call @check.expect_eq(%r#1, %e1) : (tensor<2xi32>, tensor<2xi32>) -> ()
  return
}
