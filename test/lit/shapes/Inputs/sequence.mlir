module @jit_sequence attributes {jax.uses_shape_polymorphism = true, mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func public @main(%arg0: tensor<2x2xf64> loc(unknown), %arg1: tensor<?x?x2xf64> loc(unknown)) -> (tensor<f64> {jax.result_info = "result"}) {
    %c = stablehlo.constant dense<1> : tensor<i64>
    %0 = stablehlo.get_dimension_size %arg1, dim = 0 : (tensor<?x?x2xf64>) -> tensor<i32>
    %1 = stablehlo.convert %0 : (tensor<i32>) -> tensor<i64>
    %2 = stablehlo.get_dimension_size %arg1, dim = 1 : (tensor<?x?x2xf64>) -> tensor<i32>
    %3 = stablehlo.convert %2 : (tensor<i32>) -> tensor<i64>
    %4 = stablehlo.compare GE, %1, %c, SIGNED : (tensor<i64>, tensor<i64>) -> tensor<i1>
    stablehlo.custom_call @shape_assertion(%4, %1) {api_version = 2 : i32, error_message = "Input shapes do not match the polymorphic shapes specification. Expected value >= 1 for dimension variable 'n'. Using the following polymorphic shapes specifications: args[1].shape = (n, b, 2). Obtained dimension variables: 'n' = {0} from specification 'n' for dimension args[1].shape[0] (= {0}), . Please see https://docs.jax.dev/en/latest/export/shape_poly.html#shape-assertion-errors for more details.", has_side_effect = true} : (tensor<i1>, tensor<i64>) -> ()
    %5 = stablehlo.compare GE, %3, %c, SIGNED : (tensor<i64>, tensor<i64>) -> tensor<i1>
    stablehlo.custom_call @shape_assertion(%5, %1, %3) {api_version = 2 : i32, error_message = "Input shapes do not match the polymorphic shapes specification. Expected value >= 1 for dimension variable 'b'. Using the following polymorphic shapes specifications: args[1].shape = (n, b, 2). Obtained dimension variables: 'n' = {0} from specification 'n' for dimension args[1].shape[0] (= {0}), 'b' = {1} from specification 'b' for dimension args[1].shape[1] (= {1}), . Please see https://docs.jax.dev/en/latest/export/shape_poly.html#shape-assertion-errors for more details.", has_side_effect = true} : (tensor<i1>, tensor<i64>, tensor<i64>) -> ()
    %6 = call @_wrapped_jax_export_main(%3, %1, %arg0, %arg1) : (tensor<i64>, tensor<i64>, tensor<2x2xf64>, tensor<?x?x2xf64>) -> tensor<f64>
    return %6 : tensor<f64>
  }
  func.func private @_wrapped_jax_export_main(%arg0: tensor<i64> {jax.global_constant = "b"} loc(unknown), %arg1: tensor<i64> {jax.global_constant = "n"} loc(unknown), %arg2: tensor<2x2xf64> loc("w"), %arg3: tensor<?x?x2xf64> loc("xs")) -> (tensor<f64> {jax.result_info = "result"}) {
    %c = stablehlo.constant dense<1> : tensor<1xi32>
    %cst = stablehlo.constant dense<0xFFF0000000000000> : tensor<f64>
    %cst_0 = stablehlo.constant dense<-1.000000e+30> : tensor<f64>
    %c_1 = stablehlo.constant dense<true> : tensor<i1>
    %c_2 = stablehlo.constant dense<1> : tensor<i64>
    %c_3 = stablehlo.constant dense<0> : tensor<i64>
    %c_4 = stablehlo.constant dense<2> : tensor<1xi32>
    %cst_5 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %0 = stablehlo.convert %arg0 : (tensor<i64>) -> tensor<i32>
    %1 = stablehlo.reshape %0 : (tensor<i32>) -> tensor<1xi32>
    %2 = stablehlo.concatenate %1, %c_4, dim = 0 : (tensor<1xi32>, tensor<1xi32>) -> tensor<2xi32>
    %3 = stablehlo.dynamic_broadcast_in_dim %cst_5, %2, dims = [] : (tensor<f64>, tensor<2xi32>) -> tensor<?x2xf64>
    %4 = stablehlo.convert %arg1 : (tensor<i64>) -> tensor<i32>
    %5 = stablehlo.reshape %4 : (tensor<i32>) -> tensor<1xi32>
    %6 = stablehlo.convert %arg0 : (tensor<i64>) -> tensor<i32>
    %7 = stablehlo.reshape %6 : (tensor<i32>) -> tensor<1xi32>
    %8 = stablehlo.concatenate %5, %7, %c_4, dim = 0 : (tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<3xi32>
    %9 = stablehlo.dynamic_broadcast_in_dim %cst_5, %8, dims = [] : (tensor<f64>, tensor<3xi32>) -> tensor<?x?x2xf64>
    %10:5 = stablehlo.while(%iterArg = %arg3, %iterArg_6 = %arg2, %iterArg_7 = %c_3, %iterArg_8 = %3, %iterArg_9 = %9) : tensor<?x?x2xf64>, tensor<2x2xf64>, tensor<i64>, tensor<?x2xf64>, tensor<?x?x2xf64>
    cond {
      %62 = stablehlo.compare LT, %iterArg_7, %arg1, SIGNED : (tensor<i64>, tensor<i64>) -> tensor<i1>
      stablehlo.return %62 : tensor<i1>
    } do {
      %62 = stablehlo.subtract %arg1, %iterArg_7 : tensor<i64>
      %63 = stablehlo.subtract %62, %c_2 : tensor<i64>
      %64 = func.call @dynamic_index_in_dim(%arg0, %arg1, %iterArg, %63) : (tensor<i64>, tensor<i64>, tensor<?x?x2xf64>, tensor<i64>) -> tensor<?x2xf64>
      %65:2 = func.call @closed_call(%arg0, %arg1, %iterArg_6, %iterArg_8, %64) : (tensor<i64>, tensor<i64>, tensor<2x2xf64>, tensor<?x2xf64>, tensor<?x2xf64>) -> (tensor<?x2xf64>, tensor<?x2xf64>)
      %66 = func.call @dynamic_update_index_in_dim(%arg0, %arg1, %iterArg_9, %65#1, %63) : (tensor<i64>, tensor<i64>, tensor<?x?x2xf64>, tensor<?x2xf64>, tensor<i64>) -> tensor<?x?x2xf64>
      %67 = stablehlo.add %iterArg_7, %c_2 : tensor<i64>
      stablehlo.return %iterArg, %iterArg_6, %67, %65#0, %66 : tensor<?x?x2xf64>, tensor<2x2xf64>, tensor<i64>, tensor<?x2xf64>, tensor<?x?x2xf64>
    }
    %11 = stablehlo.dot_general %10#4, %arg3, batching_dims = [1] x [1], contracting_dims = [2] x [2] : (tensor<?x?x2xf64>, tensor<?x?x2xf64>) -> tensor<?x?x?xf64>
    %12 = stablehlo.convert %arg1 : (tensor<i64>) -> tensor<i32>
    %13 = stablehlo.reshape %12 : (tensor<i32>) -> tensor<1xi32>
    %14 = stablehlo.convert %arg1 : (tensor<i64>) -> tensor<i32>
    %15 = stablehlo.reshape %14 : (tensor<i32>) -> tensor<1xi32>
    %16 = stablehlo.concatenate %13, %15, dim = 0 : (tensor<1xi32>, tensor<1xi32>) -> tensor<2xi32>
    %17 = stablehlo.dynamic_broadcast_in_dim %c_1, %16, dims = [] : (tensor<i1>, tensor<2xi32>) -> tensor<?x?xi1>
    %18 = call @tril(%arg0, %arg1, %17) : (tensor<i64>, tensor<i64>, tensor<?x?xi1>) -> tensor<?x?xi1>
    %19 = call @_where(%arg0, %arg1, %18, %11, %cst_0) : (tensor<i64>, tensor<i64>, tensor<?x?xi1>, tensor<?x?x?xf64>, tensor<f64>) -> tensor<?x?x?xf64>
    %20 = stablehlo.reduce(%19 init: %cst) applies stablehlo.maximum across dimensions = [2] : (tensor<?x?x?xf64>, tensor<f64>) -> tensor<?x?xf64>
    %21 = stablehlo.convert %arg0 : (tensor<i64>) -> tensor<i32>
    %22 = stablehlo.reshape %21 : (tensor<i32>) -> tensor<1xi32>
    %23 = stablehlo.convert %arg1 : (tensor<i64>) -> tensor<i32>
    %24 = stablehlo.reshape %23 : (tensor<i32>) -> tensor<1xi32>
    %25 = stablehlo.concatenate %22, %24, dim = 0 : (tensor<1xi32>, tensor<1xi32>) -> tensor<2xi32>
    %26 = stablehlo.dynamic_broadcast_in_dim %cst, %25, dims = [] : (tensor<f64>, tensor<2xi32>) -> tensor<?x?xf64>
    %27 = stablehlo.maximum %26, %20 : tensor<?x?xf64>
    %28 = stablehlo.convert %arg0 : (tensor<i64>) -> tensor<i32>
    %29 = stablehlo.reshape %28 : (tensor<i32>) -> tensor<1xi32>
    %30 = stablehlo.convert %arg1 : (tensor<i64>) -> tensor<i32>
    %31 = stablehlo.reshape %30 : (tensor<i32>) -> tensor<1xi32>
    %32 = stablehlo.concatenate %29, %31, %c, dim = 0 : (tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<3xi32>
    %33 = stablehlo.dynamic_broadcast_in_dim %27, %32, dims = [0, 1] : (tensor<?x?xf64>, tensor<3xi32>) -> tensor<?x?x1xf64>
    %34 = stablehlo.convert %arg0 : (tensor<i64>) -> tensor<i32>
    %35 = stablehlo.reshape %34 : (tensor<i32>) -> tensor<1xi32>
    %36 = stablehlo.convert %arg1 : (tensor<i64>) -> tensor<i32>
    %37 = stablehlo.reshape %36 : (tensor<i32>) -> tensor<1xi32>
    %38 = stablehlo.convert %arg1 : (tensor<i64>) -> tensor<i32>
    %39 = stablehlo.reshape %38 : (tensor<i32>) -> tensor<1xi32>
    %40 = stablehlo.concatenate %35, %37, %39, dim = 0 : (tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<3xi32>
    %41 = stablehlo.dynamic_broadcast_in_dim %33, %40, dims = [0, 1, 2] : (tensor<?x?x1xf64>, tensor<3xi32>) -> tensor<?x?x?xf64>
    %42 = stablehlo.subtract %19, %41 : tensor<?x?x?xf64>
    %43 = stablehlo.exponential %42 : tensor<?x?x?xf64>
    %44 = stablehlo.reduce(%43 init: %cst_5) applies stablehlo.add across dimensions = [2] : (tensor<?x?x?xf64>, tensor<f64>) -> tensor<?x?xf64>
    %45 = stablehlo.convert %arg0 : (tensor<i64>) -> tensor<i32>
    %46 = stablehlo.reshape %45 : (tensor<i32>) -> tensor<1xi32>
    %47 = stablehlo.convert %arg1 : (tensor<i64>) -> tensor<i32>
    %48 = stablehlo.reshape %47 : (tensor<i32>) -> tensor<1xi32>
    %49 = stablehlo.concatenate %46, %48, %c, dim = 0 : (tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<3xi32>
    %50 = stablehlo.dynamic_broadcast_in_dim %44, %49, dims = [0, 1] : (tensor<?x?xf64>, tensor<3xi32>) -> tensor<?x?x1xf64>
    %51 = stablehlo.convert %arg0 : (tensor<i64>) -> tensor<i32>
    %52 = stablehlo.reshape %51 : (tensor<i32>) -> tensor<1xi32>
    %53 = stablehlo.convert %arg1 : (tensor<i64>) -> tensor<i32>
    %54 = stablehlo.reshape %53 : (tensor<i32>) -> tensor<1xi32>
    %55 = stablehlo.convert %arg1 : (tensor<i64>) -> tensor<i32>
    %56 = stablehlo.reshape %55 : (tensor<i32>) -> tensor<1xi32>
    %57 = stablehlo.concatenate %52, %54, %56, dim = 0 : (tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<3xi32>
    %58 = stablehlo.dynamic_broadcast_in_dim %50, %57, dims = [0, 1, 2] : (tensor<?x?x1xf64>, tensor<3xi32>) -> tensor<?x?x?xf64>
    %59 = stablehlo.divide %43, %58 : tensor<?x?x?xf64>
    %60 = stablehlo.multiply %59, %11 : tensor<?x?x?xf64>
    %61 = stablehlo.reduce(%60 init: %cst_5) applies stablehlo.add across dimensions = [0, 1, 2] : (tensor<?x?x?xf64>, tensor<f64>) -> tensor<f64>
    return %61 : tensor<f64>
  }
  func.func private @dynamic_index_in_dim(%arg0: tensor<i64> {jax.global_constant = "b"} loc(unknown), %arg1: tensor<i64> {jax.global_constant = "n"} loc(unknown), %arg2: tensor<?x?x2xf64> loc(unknown), %arg3: tensor<i64> loc(unknown)) -> tensor<?x2xf64> {
    %c = stablehlo.constant dense<0> : tensor<1xi32>
    %c_0 = stablehlo.constant dense<2> : tensor<1xi32>
    %c_1 = stablehlo.constant dense<0> : tensor<i64>
    %c_2 = stablehlo.constant dense<1> : tensor<1xi32>
    %0 = stablehlo.convert %arg0 : (tensor<i64>) -> tensor<i32>
    %1 = stablehlo.reshape %0 : (tensor<i32>) -> tensor<1xi32>
    %2 = stablehlo.concatenate %c_2, %1, %c_0, dim = 0 : (tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<3xi32>
    %3 = stablehlo.concatenate %c, %c, %c, dim = 0 : (tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<3xi32>
    %4 = stablehlo.convert %arg3 : (tensor<i64>) -> tensor<i32>
    %5 = stablehlo.reshape %4 : (tensor<i32>) -> tensor<1xi32>
    %6 = stablehlo.convert %c_1 : (tensor<i64>) -> tensor<i32>
    %7 = stablehlo.reshape %6 : (tensor<i32>) -> tensor<1xi32>
    %8 = stablehlo.convert %c_1 : (tensor<i64>) -> tensor<i32>
    %9 = stablehlo.reshape %8 : (tensor<i32>) -> tensor<1xi32>
    %10 = stablehlo.concatenate %5, %7, %9, dim = 0 : (tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<3xi32>
    %11 = stablehlo.convert %arg1 : (tensor<i64>) -> tensor<i32>
    %12 = stablehlo.reshape %11 : (tensor<i32>) -> tensor<1xi32>
    %13 = stablehlo.convert %arg0 : (tensor<i64>) -> tensor<i32>
    %14 = stablehlo.reshape %13 : (tensor<i32>) -> tensor<1xi32>
    %15 = stablehlo.concatenate %12, %14, %c_0, dim = 0 : (tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<3xi32>
    %16 = stablehlo.subtract %15, %2 : tensor<3xi32>
    %17 = stablehlo.clamp %3, %10, %16 : tensor<3xi32>
    %18 = stablehlo.add %17, %2 : tensor<3xi32>
    %19 = stablehlo.concatenate %c_2, %c_2, %c_2, dim = 0 : (tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<3xi32>
    %20 = stablehlo.real_dynamic_slice %arg2, %17, %18, %19 : (tensor<?x?x2xf64>, tensor<3xi32>, tensor<3xi32>, tensor<3xi32>) -> tensor<1x?x2xf64>
    %21 = stablehlo.convert %arg0 : (tensor<i64>) -> tensor<i32>
    %22 = stablehlo.reshape %21 : (tensor<i32>) -> tensor<1xi32>
    %23 = stablehlo.concatenate %22, %c_0, dim = 0 : (tensor<1xi32>, tensor<1xi32>) -> tensor<2xi32>
    %24 = stablehlo.dynamic_reshape %20, %23 : (tensor<1x?x2xf64>, tensor<2xi32>) -> tensor<?x2xf64>
    return %24 : tensor<?x2xf64>
  }
  func.func private @closed_call(%arg0: tensor<i64> {jax.global_constant = "b"} loc(unknown), %arg1: tensor<i64> {jax.global_constant = "n"} loc(unknown), %arg2: tensor<2x2xf64> loc(unknown), %arg3: tensor<?x2xf64> loc(unknown), %arg4: tensor<?x2xf64> loc(unknown)) -> (tensor<?x2xf64>, tensor<?x2xf64>) {
    %0 = stablehlo.dot_general %arg3, %arg2, contracting_dims = [1] x [0] : (tensor<?x2xf64>, tensor<2x2xf64>) -> tensor<?x2xf64>
    %1 = stablehlo.add %0, %arg4 : tensor<?x2xf64>
    %2 = stablehlo.tanh %1 : tensor<?x2xf64>
    return %2, %2 : tensor<?x2xf64>, tensor<?x2xf64>
  }
  func.func private @dynamic_update_index_in_dim(%arg0: tensor<i64> {jax.global_constant = "b"} loc(unknown), %arg1: tensor<i64> {jax.global_constant = "n"} loc(unknown), %arg2: tensor<?x?x2xf64> loc(unknown), %arg3: tensor<?x2xf64> loc(unknown), %arg4: tensor<i64> loc(unknown)) -> tensor<?x?x2xf64> {
    %c = stablehlo.constant dense<0> : tensor<i64>
    %c_0 = stablehlo.constant dense<2> : tensor<1xi32>
    %c_1 = stablehlo.constant dense<1> : tensor<1xi32>
    %0 = stablehlo.convert %arg0 : (tensor<i64>) -> tensor<i32>
    %1 = stablehlo.reshape %0 : (tensor<i32>) -> tensor<1xi32>
    %2 = stablehlo.concatenate %c_1, %1, %c_0, dim = 0 : (tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<3xi32>
    %3 = stablehlo.dynamic_broadcast_in_dim %arg3, %2, dims = [1, 2] : (tensor<?x2xf64>, tensor<3xi32>) -> tensor<1x?x2xf64>
    %4 = stablehlo.dynamic_update_slice %arg2, %3, %arg4, %c, %c : (tensor<?x?x2xf64>, tensor<1x?x2xf64>, tensor<i64>, tensor<i64>, tensor<i64>) -> tensor<?x?x2xf64>
    return %4 : tensor<?x?x2xf64>
  }
  func.func private @tril(%arg0: tensor<i64> {jax.global_constant = "b"} loc(unknown), %arg1: tensor<i64> {jax.global_constant = "n"} loc(unknown), %arg2: tensor<?x?xi1> loc(unknown)) -> tensor<?x?xi1> {
    %c = stablehlo.constant dense<false> : tensor<i1>
    %c_0 = stablehlo.constant dense<0> : tensor<i64>
    %0 = stablehlo.convert %arg1 : (tensor<i64>) -> tensor<i32>
    %1 = stablehlo.reshape %0 : (tensor<i32>) -> tensor<1xi32>
    %2 = stablehlo.convert %arg1 : (tensor<i64>) -> tensor<i32>
    %3 = stablehlo.reshape %2 : (tensor<i32>) -> tensor<1xi32>
    %4 = stablehlo.concatenate %1, %3, dim = 0 : (tensor<1xi32>, tensor<1xi32>) -> tensor<2xi32>
    %5 = stablehlo.dynamic_iota %4, dim = 0 : (tensor<2xi32>) -> tensor<?x?xi64>
    %6 = stablehlo.convert %arg1 : (tensor<i64>) -> tensor<i32>
    %7 = stablehlo.reshape %6 : (tensor<i32>) -> tensor<1xi32>
    %8 = stablehlo.convert %arg1 : (tensor<i64>) -> tensor<i32>
    %9 = stablehlo.reshape %8 : (tensor<i32>) -> tensor<1xi32>
    %10 = stablehlo.concatenate %7, %9, dim = 0 : (tensor<1xi32>, tensor<1xi32>) -> tensor<2xi32>
    %11 = stablehlo.dynamic_broadcast_in_dim %c_0, %10, dims = [] : (tensor<i64>, tensor<2xi32>) -> tensor<?x?xi64>
    %12 = stablehlo.add %5, %11 : tensor<?x?xi64>
    %13 = stablehlo.convert %arg1 : (tensor<i64>) -> tensor<i32>
    %14 = stablehlo.reshape %13 : (tensor<i32>) -> tensor<1xi32>
    %15 = stablehlo.convert %arg1 : (tensor<i64>) -> tensor<i32>
    %16 = stablehlo.reshape %15 : (tensor<i32>) -> tensor<1xi32>
    %17 = stablehlo.concatenate %14, %16, dim = 0 : (tensor<1xi32>, tensor<1xi32>) -> tensor<2xi32>
    %18 = stablehlo.dynamic_iota %17, dim = 1 : (tensor<2xi32>) -> tensor<?x?xi64>
    %19 = stablehlo.compare GE, %12, %18, SIGNED : (tensor<?x?xi64>, tensor<?x?xi64>) -> tensor<?x?xi1>
    %20 = stablehlo.convert %arg1 : (tensor<i64>) -> tensor<i32>
    %21 = stablehlo.reshape %20 : (tensor<i32>) -> tensor<1xi32>
    %22 = stablehlo.convert %arg1 : (tensor<i64>) -> tensor<i32>
    %23 = stablehlo.reshape %22 : (tensor<i32>) -> tensor<1xi32>
    %24 = stablehlo.concatenate %21, %23, dim = 0 : (tensor<1xi32>, tensor<1xi32>) -> tensor<2xi32>
    %25 = stablehlo.dynamic_broadcast_in_dim %c, %24, dims = [] : (tensor<i1>, tensor<2xi32>) -> tensor<?x?xi1>
    %26 = stablehlo.select %19, %arg2, %25 : tensor<?x?xi1>, tensor<?x?xi1>
    return %26 : tensor<?x?xi1>
  }
  func.func private @_where(%arg0: tensor<i64> {jax.global_constant = "b"} loc(unknown), %arg1: tensor<i64> {jax.global_constant = "n"} loc(unknown), %arg2: tensor<?x?xi1> loc(unknown), %arg3: tensor<?x?x?xf64> loc(unknown), %arg4: tensor<f64> loc(unknown)) -> tensor<?x?x?xf64> {
    %0 = stablehlo.convert %arg4 : tensor<f64>
    %1 = stablehlo.convert %arg0 : (tensor<i64>) -> tensor<i32>
    %2 = stablehlo.reshape %1 : (tensor<i32>) -> tensor<1xi32>
    %3 = stablehlo.convert %arg1 : (tensor<i64>) -> tensor<i32>
    %4 = stablehlo.reshape %3 : (tensor<i32>) -> tensor<1xi32>
    %5 = stablehlo.convert %arg1 : (tensor<i64>) -> tensor<i32>
    %6 = stablehlo.reshape %5 : (tensor<i32>) -> tensor<1xi32>
    %7 = stablehlo.concatenate %2, %4, %6, dim = 0 : (tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<3xi32>
    %8 = stablehlo.dynamic_broadcast_in_dim %arg2, %7, dims = [1, 2] : (tensor<?x?xi1>, tensor<3xi32>) -> tensor<?x?x?xi1>
    %9 = stablehlo.convert %arg0 : (tensor<i64>) -> tensor<i32>
    %10 = stablehlo.reshape %9 : (tensor<i32>) -> tensor<1xi32>
    %11 = stablehlo.convert %arg1 : (tensor<i64>) -> tensor<i32>
    %12 = stablehlo.reshape %11 : (tensor<i32>) -> tensor<1xi32>
    %13 = stablehlo.convert %arg1 : (tensor<i64>) -> tensor<i32>
    %14 = stablehlo.reshape %13 : (tensor<i32>) -> tensor<1xi32>
    %15 = stablehlo.concatenate %10, %12, %14, dim = 0 : (tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<3xi32>
    %16 = stablehlo.dynamic_broadcast_in_dim %0, %15, dims = [] : (tensor<f64>, tensor<3xi32>) -> tensor<?x?x?xf64>
    %17 = stablehlo.select %8, %arg3, %16 : tensor<?x?x?xi1>, tensor<?x?x?xf64>
    return %17 : tensor<?x?x?xf64>
  }
}
