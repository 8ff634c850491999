module @jit_classifier attributes {jax.uses_shape_polymorphism = true, mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func public @main(%arg0: tensor<2x3xf64> loc(unknown), %arg1: tensor<3xf64> loc(unknown), %arg2: tensor<3x2xf64> loc(unknown), %arg3: tensor<?x2xf64> loc(unknown), %arg4: tensor<?xi32> loc(unknown)) -> (tensor<f64> {jax.result_info = "result"}) {
    %c = stablehlo.constant dense<1> : tensor<i64>
    %0 = stablehlo.get_dimension_size %arg3, dim = 0 : (tensor<?x2xf64>) -> tensor<i32>
    %1 = stablehlo.convert %0 : (tensor<i32>) -> tensor<i64>
    %2 = stablehlo.get_dimension_size %arg4, dim = 0 : (tensor<?xi32>) -> tensor<i32>
    %3 = stablehlo.convert %2 : (tensor<i32>) -> tensor<i64>
    %4 = stablehlo.compare GE, %1, %c, SIGNED : (tensor<i64>, tensor<i64>) -> tensor<i1>
    stablehlo.custom_call @shape_assertion(%4, %1) {api_version = 2 : i32, error_message = "Input shapes do not match the polymorphic shapes specification. Expected value >= 1 for dimension variable 'batch'. Using the following polymorphic shapes specifications: args[3].shape = (batch, 2),args[4].shape = (batch,). Obtained dimension variables: 'batch' = {0} from specification 'batch' for dimension args[3].shape[0] (= {0}), . Please see https://docs.jax.dev/en/latest/export/shape_poly.html#shape-assertion-errors for more details.", has_side_effect = true} : (tensor<i1>, tensor<i64>) -> ()
    %5 = stablehlo.compare EQ, %3, %1, SIGNED : (tensor<i64>, tensor<i64>) -> tensor<i1>
    stablehlo.custom_call @shape_assertion(%5, %3, %1) {api_version = 2 : i32, error_message = "Input shapes do not match the polymorphic shapes specification. Found inconsistency between dimension size args[4].shape[0] (= {0}) and the specification 'batch' (= {1}). Using the following polymorphic shapes specifications: args[3].shape = (batch, 2),args[4].shape = (batch,). Obtained dimension variables: 'batch' = {1} from specification 'batch' for dimension args[3].shape[0] (= {1}), . Please see https://docs.jax.dev/en/latest/export/shape_poly.html#shape-assertion-errors for more details.", has_side_effect = true} : (tensor<i1>, tensor<i64>, tensor<i64>) -> ()
    %6 = call @_wrapped_jax_export_main(%1, %arg0, %arg1, %arg2, %arg3, %arg4) : (tensor<i64>, tensor<2x3xf64>, tensor<3xf64>, tensor<3x2xf64>, tensor<?x2xf64>, tensor<?xi32>) -> tensor<f64>
    return %6 : tensor<f64>
  }
  func.func private @_wrapped_jax_export_main(%arg0: tensor<i64> {jax.global_constant = "batch"} loc(unknown), %arg1: tensor<2x3xf64> loc("w1"), %arg2: tensor<3xf64> loc("b1"), %arg3: tensor<3x2xf64> loc("w2"), %arg4: tensor<?x2xf64> loc("x"), %arg5: tensor<?xi32> loc("labels")) -> (tensor<f64> {jax.result_info = "result"}) {
    %cst = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %c = stablehlo.constant dense<1> : tensor<1xi32>
    %c_0 = stablehlo.constant dense<3> : tensor<1xi32>
    %0 = stablehlo.dot_general %arg4, %arg1, contracting_dims = [1] x [0] : (tensor<?x2xf64>, tensor<2x3xf64>) -> tensor<?x3xf64>
    %1 = stablehlo.broadcast_in_dim %arg2, dims = [1] : (tensor<3xf64>) -> tensor<1x3xf64>
    %2 = stablehlo.convert %arg0 : (tensor<i64>) -> tensor<i32>
    %3 = stablehlo.reshape %2 : (tensor<i32>) -> tensor<1xi32>
    %4 = stablehlo.concatenate %3, %c_0, dim = 0 : (tensor<1xi32>, tensor<1xi32>) -> tensor<2xi32>
    %5 = stablehlo.dynamic_broadcast_in_dim %1, %4, dims = [0, 1] : (tensor<1x3xf64>, tensor<2xi32>) -> tensor<?x3xf64>
    %6 = stablehlo.add %0, %5 : tensor<?x3xf64>
    %7 = stablehlo.tanh %6 : tensor<?x3xf64>
    %8 = stablehlo.dot_general %7, %arg3, contracting_dims = [1] x [0] : (tensor<?x3xf64>, tensor<3x2xf64>) -> tensor<?x2xf64>
    %9 = call @log_softmax(%arg0, %8) : (tensor<i64>, tensor<?x2xf64>) -> tensor<?x2xf64>
    %10 = stablehlo.convert %arg0 : (tensor<i64>) -> tensor<i32>
    %11 = stablehlo.reshape %10 : (tensor<i32>) -> tensor<1xi32>
    %12 = stablehlo.concatenate %11, %c, dim = 0 : (tensor<1xi32>, tensor<1xi32>) -> tensor<2xi32>
    %13 = stablehlo.dynamic_broadcast_in_dim %arg5, %12, dims = [0] : (tensor<?xi32>, tensor<2xi32>) -> tensor<?x1xi32>
    %14 = call @take_along_axis(%arg0, %9, %13) : (tensor<i64>, tensor<?x2xf64>, tensor<?x1xi32>) -> tensor<?x1xf64>
    %15 = stablehlo.convert %arg0 : (tensor<i64>) -> tensor<f64>
    %16 = stablehlo.reduce(%14 init: %cst) applies stablehlo.add across dimensions = [0, 1] : (tensor<?x1xf64>, tensor<f64>) -> tensor<f64>
    %17 = stablehlo.divide %16, %15 : tensor<f64>
    %18 = stablehlo.negate %17 : tensor<f64>
    return %18 : tensor<f64>
  }
  func.func private @log_softmax(%arg0: tensor<i64> {jax.global_constant = "batch"} loc(unknown), %arg1: tensor<?x2xf64> loc(unknown)) -> tensor<?x2xf64> {
    %cst = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %c = stablehlo.constant dense<2> : tensor<1xi32>
    %c_0 = stablehlo.constant dense<1> : tensor<1xi32>
    %cst_1 = stablehlo.constant dense<0xFFF0000000000000> : tensor<f64>
    %0 = stablehlo.reduce(%arg1 init: %cst_1) applies stablehlo.maximum across dimensions = [1] : (tensor<?x2xf64>, tensor<f64>) -> tensor<?xf64>
    %1 = stablehlo.convert %arg0 : (tensor<i64>) -> tensor<i32>
    %2 = stablehlo.reshape %1 : (tensor<i32>) -> tensor<1xi32>
    %3 = stablehlo.dynamic_broadcast_in_dim %cst_1, %2, dims = [] : (tensor<f64>, tensor<1xi32>) -> tensor<?xf64>
    %4 = stablehlo.maximum %3, %0 : tensor<?xf64>
    %5 = stablehlo.convert %arg0 : (tensor<i64>) -> tensor<i32>
    %6 = stablehlo.reshape %5 : (tensor<i32>) -> tensor<1xi32>
    %7 = stablehlo.concatenate %6, %c_0, dim = 0 : (tensor<1xi32>, tensor<1xi32>) -> tensor<2xi32>
    %8 = stablehlo.dynamic_broadcast_in_dim %4, %7, dims = [0] : (tensor<?xf64>, tensor<2xi32>) -> tensor<?x1xf64>
    %9 = stablehlo.convert %arg0 : (tensor<i64>) -> tensor<i32>
    %10 = stablehlo.reshape %9 : (tensor<i32>) -> tensor<1xi32>
    %11 = stablehlo.concatenate %10, %c, dim = 0 : (tensor<1xi32>, tensor<1xi32>) -> tensor<2xi32>
    %12 = stablehlo.dynamic_broadcast_in_dim %8, %11, dims = [0, 1] : (tensor<?x1xf64>, tensor<2xi32>) -> tensor<?x2xf64>
    %13 = stablehlo.subtract %arg1, %12 : tensor<?x2xf64>
    %14 = stablehlo.exponential %13 : tensor<?x2xf64>
    %15 = stablehlo.reduce(%14 init: %cst) applies stablehlo.add across dimensions = [1] : (tensor<?x2xf64>, tensor<f64>) -> tensor<?xf64>
    %16 = stablehlo.convert %arg0 : (tensor<i64>) -> tensor<i32>
    %17 = stablehlo.reshape %16 : (tensor<i32>) -> tensor<1xi32>
    %18 = stablehlo.concatenate %17, %c_0, dim = 0 : (tensor<1xi32>, tensor<1xi32>) -> tensor<2xi32>
    %19 = stablehlo.dynamic_broadcast_in_dim %15, %18, dims = [0] : (tensor<?xf64>, tensor<2xi32>) -> tensor<?x1xf64>
    %20 = stablehlo.log %19 : tensor<?x1xf64>
    %21 = stablehlo.convert %arg0 : (tensor<i64>) -> tensor<i32>
    %22 = stablehlo.reshape %21 : (tensor<i32>) -> tensor<1xi32>
    %23 = stablehlo.concatenate %22, %c, dim = 0 : (tensor<1xi32>, tensor<1xi32>) -> tensor<2xi32>
    %24 = stablehlo.dynamic_broadcast_in_dim %20, %23, dims = [0, 1] : (tensor<?x1xf64>, tensor<2xi32>) -> tensor<?x2xf64>
    %25 = stablehlo.subtract %13, %24 : tensor<?x2xf64>
    return %25 : tensor<?x2xf64>
  }
  func.func private @take_along_axis(%arg0: tensor<i64> {jax.global_constant = "batch"} loc(unknown), %arg1: tensor<?x2xf64> loc(unknown), %arg2: tensor<?x1xi32> loc(unknown)) -> tensor<?x1xf64> {
    %cst = stablehlo.constant dense<0x7FF8000000000000> : tensor<f64>
    %c = stablehlo.constant dense<true> : tensor<i1>
    %c_0 = stablehlo.constant dense<0> : tensor<i64>
    %c_1 = stablehlo.constant dense<2> : tensor<i64>
    %c_2 = stablehlo.constant dense<false> : tensor<1xi1>
    %c_3 = stablehlo.constant dense<1> : tensor<1xi64>
    %c_4 = stablehlo.constant dense<2> : tensor<i32>
    %c_5 = stablehlo.constant dense<1> : tensor<1xi32>
    %c_6 = stablehlo.constant dense<0> : tensor<i32>
    %0 = stablehlo.convert %arg0 : (tensor<i64>) -> tensor<i32>
    %1 = stablehlo.reshape %0 : (tensor<i32>) -> tensor<1xi32>
    %2 = stablehlo.concatenate %1, %c_5, dim = 0 : (tensor<1xi32>, tensor<1xi32>) -> tensor<2xi32>
    %3 = stablehlo.dynamic_broadcast_in_dim %c_6, %2, dims = [] : (tensor<i32>, tensor<2xi32>) -> tensor<?x1xi32>
    %4 = stablehlo.compare LT, %arg2, %3, SIGNED : (tensor<?x1xi32>, tensor<?x1xi32>) -> tensor<?x1xi1>
    %5 = stablehlo.convert %arg0 : (tensor<i64>) -> tensor<i32>
    %6 = stablehlo.reshape %5 : (tensor<i32>) -> tensor<1xi32>
    %7 = stablehlo.concatenate %6, %c_5, dim = 0 : (tensor<1xi32>, tensor<1xi32>) -> tensor<2xi32>
    %8 = stablehlo.dynamic_broadcast_in_dim %c_4, %7, dims = [] : (tensor<i32>, tensor<2xi32>) -> tensor<?x1xi32>
    %9 = stablehlo.add %arg2, %8 : tensor<?x1xi32>
    %10 = stablehlo.select %4, %9, %arg2 : tensor<?x1xi1>, tensor<?x1xi32>
    %11 = stablehlo.convert %arg0 : (tensor<i64>) -> tensor<i32>
    %12 = stablehlo.reshape %11 : (tensor<i32>) -> tensor<1xi32>
    %13 = stablehlo.concatenate %12, %c_5, %c_5, dim = 0 : (tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<3xi32>
    %14 = stablehlo.dynamic_reshape %10, %13 : (tensor<?x1xi32>, tensor<3xi32>) -> tensor<?x1x1xi32>
    %15 = stablehlo.convert %arg0 : tensor<i64>
    %16 = stablehlo.broadcast_in_dim %15, dims = [] : (tensor<i64>) -> tensor<1xi64>
    %17 = stablehlo.broadcast_in_dim %c_1, dims = [] : (tensor<i64>) -> tensor<1xi64>
    %18 = stablehlo.concatenate %16, %17, dim = 0 : (tensor<1xi64>, tensor<1xi64>) -> tensor<2xi64>
    %19 = stablehlo.convert %14 : (tensor<?x1x1xi32>) -> tensor<?x1x1xi64>
    %20 = stablehlo.broadcast_in_dim %c_1, dims = [] : (tensor<i64>) -> tensor<1xi64>
    %21 = stablehlo.add %c_3, %20 : tensor<1xi64>
    %22 = stablehlo.select %c_2, %21, %c_3 : tensor<1xi1>, tensor<1xi64>
    %23 = stablehlo.convert %22 : (tensor<1xi64>) -> tensor<1xi32>
    %24 = stablehlo.broadcast_in_dim %23, dims = [0] : (tensor<1xi32>) -> tensor<1x1xi32>
    %25 = "stablehlo.gather"(%18, %24) <{dimension_numbers = #stablehlo.gather<collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>, slice_sizes = array<i64: 1>}> : (tensor<2xi64>, tensor<1x1xi32>) -> tensor<1xi64>
    %26 = stablehlo.subtract %25, %c_3 : tensor<1xi64>
    %27 = stablehlo.convert %arg0 : (tensor<i64>) -> tensor<i32>
    %28 = stablehlo.reshape %27 : (tensor<i32>) -> tensor<1xi32>
    %29 = stablehlo.concatenate %28, %c_5, %c_5, dim = 0 : (tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<3xi32>
    %30 = stablehlo.dynamic_broadcast_in_dim %c_0, %29, dims = [] : (tensor<i64>, tensor<3xi32>) -> tensor<?x1x1xi64>
    %31 = stablehlo.compare GE, %19, %30, SIGNED : (tensor<?x1x1xi64>, tensor<?x1x1xi64>) -> tensor<?x1x1xi1>
    %32 = stablehlo.broadcast_in_dim %26, dims = [2] : (tensor<1xi64>) -> tensor<1x1x1xi64>
    %33 = stablehlo.convert %arg0 : (tensor<i64>) -> tensor<i32>
    %34 = stablehlo.reshape %33 : (tensor<i32>) -> tensor<1xi32>
    %35 = stablehlo.concatenate %34, %c_5, %c_5, dim = 0 : (tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<3xi32>
    %36 = stablehlo.dynamic_broadcast_in_dim %32, %35, dims = [0, 1, 2] : (tensor<1x1x1xi64>, tensor<3xi32>) -> tensor<?x1x1xi64>
    %37 = stablehlo.compare LE, %19, %36, SIGNED : (tensor<?x1x1xi64>, tensor<?x1x1xi64>) -> tensor<?x1x1xi1>
    %38 = stablehlo.and %31, %37 : tensor<?x1x1xi1>
    %39 = stablehlo.reduce(%38 init: %c) applies stablehlo.and across dimensions = [2] : (tensor<?x1x1xi1>, tensor<i1>) -> tensor<?x1xi1>
    %40 = "stablehlo.gather"(%arg1, %19) <{dimension_numbers = #stablehlo.gather<collapsed_slice_dims = [1], operand_batching_dims = [0], start_indices_batching_dims = [0], start_index_map = [1], index_vector_dim = 2>, slice_sizes = array<i64: 1, 1>}> : (tensor<?x2xf64>, tensor<?x1x1xi64>) -> tensor<?x1xf64>
    %41 = stablehlo.convert %arg0 : (tensor<i64>) -> tensor<i32>
    %42 = stablehlo.reshape %41 : (tensor<i32>) -> tensor<1xi32>
    %43 = stablehlo.concatenate %42, %c_5, dim = 0 : (tensor<1xi32>, tensor<1xi32>) -> tensor<2xi32>
    %44 = stablehlo.dynamic_broadcast_in_dim %cst, %43, dims = [] : (tensor<f64>, tensor<2xi32>) -> tensor<?x1xf64>
    %45 = stablehlo.select %39, %40, %44 : tensor<?x1xi1>, tensor<?x1xf64>
    return %45 : tensor<?x1xf64>
  }
}
