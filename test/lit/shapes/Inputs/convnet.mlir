module @jit_convnet attributes {jax.uses_shape_polymorphism = true, mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func public @main(%arg0: tensor<3x2x2xf64> loc(unknown), %arg1: tensor<?x?x2xf64> loc(unknown)) -> (tensor<f64> {jax.result_info = "result"}) {
    %c = stablehlo.constant dense<1> : tensor<i64>
    %0 = stablehlo.get_dimension_size %arg1, dim = 0 : (tensor<?x?x2xf64>) -> tensor<i32>
    %1 = stablehlo.convert %0 : (tensor<i32>) -> tensor<i64>
    %2 = stablehlo.get_dimension_size %arg1, dim = 1 : (tensor<?x?x2xf64>) -> tensor<i32>
    %3 = stablehlo.convert %2 : (tensor<i32>) -> tensor<i64>
    %4 = stablehlo.compare GE, %1, %c, SIGNED : (tensor<i64>, tensor<i64>) -> tensor<i1>
    stablehlo.custom_call @shape_assertion(%4, %1) {api_version = 2 : i32, error_message = "Input shapes do not match the polymorphic shapes specification. Expected value >= 1 for dimension variable 'b'. Using the following polymorphic shapes specifications: args[1].shape = (b, n, 2). Obtained dimension variables: 'b' = {0} from specification 'b' for dimension args[1].shape[0] (= {0}), . Please see https://docs.jax.dev/en/latest/export/shape_poly.html#shape-assertion-errors for more details.", has_side_effect = true} : (tensor<i1>, tensor<i64>) -> ()
    %5 = stablehlo.compare GE, %3, %c, SIGNED : (tensor<i64>, tensor<i64>) -> tensor<i1>
    stablehlo.custom_call @shape_assertion(%5, %1, %3) {api_version = 2 : i32, error_message = "Input shapes do not match the polymorphic shapes specification. Expected value >= 1 for dimension variable 'n'. Using the following polymorphic shapes specifications: args[1].shape = (b, n, 2). Obtained dimension variables: 'b' = {0} from specification 'b' for dimension args[1].shape[0] (= {0}), 'n' = {1} from specification 'n' for dimension args[1].shape[1] (= {1}), . Please see https://docs.jax.dev/en/latest/export/shape_poly.html#shape-assertion-errors for more details.", has_side_effect = true} : (tensor<i1>, tensor<i64>, tensor<i64>) -> ()
    %6 = call @_wrapped_jax_export_main(%1, %3, %arg0, %arg1) : (tensor<i64>, tensor<i64>, tensor<3x2x2xf64>, tensor<?x?x2xf64>) -> tensor<f64>
    return %6 : tensor<f64>
  }
  func.func @reduce_window_float64_reducer(%arg0: tensor<f64> loc("reduce_window_max:"(#loc4)), %arg1: tensor<f64> loc("reduce_window_max:"(#loc4))) -> tensor<f64> {
    %0 = stablehlo.maximum %arg0, %arg1 : tensor<f64>
    return %0 : tensor<f64>
  }
  func.func private @_wrapped_jax_export_main(%arg0: tensor<i64> {jax.global_constant = "b"} loc(unknown), %arg1: tensor<i64> {jax.global_constant = "n"} loc(unknown), %arg2: tensor<3x2x2xf64> loc("kernel"), %arg3: tensor<?x?x2xf64> loc("x")) -> (tensor<f64> {jax.result_info = "result"}) {
    %cst = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %c = stablehlo.constant dense<2> : tensor<1xi32>
    %c_0 = stablehlo.constant dense<3> : tensor<1xi32>
    %c_1 = stablehlo.constant dense<1> : tensor<1xi32>
    %c_2 = stablehlo.constant dense<1> : tensor<i64>
    %c_3 = stablehlo.constant dense<-2> : tensor<i64>
    %c_4 = stablehlo.constant dense<2> : tensor<i64>
    %c_5 = stablehlo.constant dense<-1> : tensor<i64>
    %c_6 = stablehlo.constant dense<0> : tensor<1xi32>
    %cst_7 = stablehlo.constant dense<0xFFF0000000000000> : tensor<f64>
    %0 = stablehlo.convolution(%arg3, %arg2) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {pad = [[1, 1]]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<?x?x2xf64>, tensor<3x2x2xf64>) -> tensor<?x?x2xf64>
    %1 = stablehlo.sine %0 : tensor<?x?x2xf64>
    %2 = stablehlo.broadcast_in_dim %cst_7, dims = [] : (tensor<f64>) -> tensor<f64>
    %3 = stablehlo.concatenate %c_6, %c_6, dim = 0 : (tensor<1xi32>, tensor<1xi32>) -> tensor<2xi32>
    %4 = stablehlo.reshape %3 : (tensor<2xi32>) -> tensor<1x2xi32>
    %5 = stablehlo.convert %arg1 : tensor<i64>
    %6 = stablehlo.multiply %5, %c_5 : tensor<i64>
    %7:2 = call @divmod(%arg0, %arg1, %6, %c_4) : (tensor<i64>, tensor<i64>, tensor<i64>, tensor<i64>) -> (tensor<i64>, tensor<i64>)
    %8 = stablehlo.multiply %7#0, %c_3 : tensor<i64>
    %9 = stablehlo.convert %arg1 : tensor<i64>
    %10 = stablehlo.multiply %9, %c_5 : tensor<i64>
    %11 = stablehlo.add %8, %10 : tensor<i64>
    %12 = stablehlo.add %11, %c_2 : tensor<i64>
    %13:2 = call @divmod(%arg0, %arg1, %12, %c_4) : (tensor<i64>, tensor<i64>, tensor<i64>, tensor<i64>) -> (tensor<i64>, tensor<i64>)
    %14 = stablehlo.convert %arg1 : tensor<i64>
    %15 = stablehlo.multiply %14, %c_5 : tensor<i64>
    %16:2 = call @divmod(%arg0, %arg1, %15, %c_4) : (tensor<i64>, tensor<i64>, tensor<i64>, tensor<i64>) -> (tensor<i64>, tensor<i64>)
    %17 = stablehlo.multiply %16#0, %c_3 : tensor<i64>
    %18 = stablehlo.convert %arg1 : tensor<i64>
    %19 = stablehlo.multiply %18, %c_5 : tensor<i64>
    %20 = stablehlo.add %17, %19 : tensor<i64>
    %21 = stablehlo.add %20, %c_2 : tensor<i64>
    %22:2 = call @divmod(%arg0, %arg1, %21, %c_4) : (tensor<i64>, tensor<i64>, tensor<i64>, tensor<i64>) -> (tensor<i64>, tensor<i64>)
    %23 = stablehlo.multiply %22#0, %c_5 : tensor<i64>
    %24 = stablehlo.convert %arg1 : tensor<i64>
    %25 = stablehlo.multiply %24, %c_5 : tensor<i64>
    %26:2 = call @divmod(%arg0, %arg1, %25, %c_4) : (tensor<i64>, tensor<i64>, tensor<i64>, tensor<i64>) -> (tensor<i64>, tensor<i64>)
    %27 = stablehlo.multiply %26#0, %c_3 : tensor<i64>
    %28 = stablehlo.convert %arg1 : tensor<i64>
    %29 = stablehlo.multiply %28, %c_5 : tensor<i64>
    %30 = stablehlo.add %23, %27 : tensor<i64>
    %31 = stablehlo.add %30, %29 : tensor<i64>
    %32 = stablehlo.add %31, %c_2 : tensor<i64>
    %33 = stablehlo.convert %13#0 : (tensor<i64>) -> tensor<i32>
    %34 = stablehlo.reshape %33 : (tensor<i32>) -> tensor<1xi32>
    %35 = stablehlo.convert %32 : (tensor<i64>) -> tensor<i32>
    %36 = stablehlo.reshape %35 : (tensor<i32>) -> tensor<1xi32>
    %37 = stablehlo.concatenate %34, %36, dim = 0 : (tensor<1xi32>, tensor<1xi32>) -> tensor<2xi32>
    %38 = stablehlo.reshape %37 : (tensor<2xi32>) -> tensor<1x2xi32>
    %39 = stablehlo.concatenate %c_6, %c_6, dim = 0 : (tensor<1xi32>, tensor<1xi32>) -> tensor<2xi32>
    %40 = stablehlo.reshape %39 : (tensor<2xi32>) -> tensor<1x2xi32>
    %41 = stablehlo.concatenate %4, %38, %40, dim = 0 : (tensor<1x2xi32>, tensor<1x2xi32>, tensor<1x2xi32>) -> tensor<3x2xi32>
    %42 = stablehlo.concatenate %c_1, %c_0, %c_1, dim = 0 : (tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<3xi32>
    %43 = stablehlo.concatenate %c_1, %c, %c_1, dim = 0 : (tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<3xi32>
    %44 = stablehlo.concatenate %c_1, %c_1, %c_1, dim = 0 : (tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<3xi32>
    %45 = stablehlo.concatenate %c_1, %c_1, %c_1, dim = 0 : (tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<3xi32>
    %46 = stablehlo.custom_call @stablehlo.dynamic_reduce_window(%1, %2, %42, %43, %44, %45, %41) {api_version = 2 : i32, called_computations = [@reduce_window_float64_reducer]} : (tensor<?x?x2xf64>, tensor<f64>, tensor<3xi32>, tensor<3xi32>, tensor<3xi32>, tensor<3xi32>, tensor<3x2xi32>) -> tensor<?x?x2xf64>
    %47 = stablehlo.convert %arg1 : tensor<i64>
    %48 = stablehlo.multiply %47, %c_5 : tensor<i64>
    %49:2 = call @divmod(%arg0, %arg1, %48, %c_4) : (tensor<i64>, tensor<i64>, tensor<i64>, tensor<i64>) -> (tensor<i64>, tensor<i64>)
    %50:2 = call @divmod(%arg0, %arg1, %49#0, %c_4) : (tensor<i64>, tensor<i64>, tensor<i64>, tensor<i64>) -> (tensor<i64>, tensor<i64>)
    %51 = stablehlo.multiply %50#0, %c_3 : tensor<i64>
    %52 = stablehlo.convert %arg1 : tensor<i64>
    %53 = stablehlo.multiply %52, %c_5 : tensor<i64>
    %54:2 = call @divmod(%arg0, %arg1, %53, %c_4) : (tensor<i64>, tensor<i64>, tensor<i64>, tensor<i64>) -> (tensor<i64>, tensor<i64>)
    %55 = stablehlo.add %51, %54#0 : tensor<i64>
    %56 = stablehlo.add %55, %c_2 : tensor<i64>
    %57:2 = call @divmod(%arg0, %arg1, %56, %c_4) : (tensor<i64>, tensor<i64>, tensor<i64>, tensor<i64>) -> (tensor<i64>, tensor<i64>)
    %58 = stablehlo.convert %arg1 : tensor<i64>
    %59 = stablehlo.multiply %58, %c_5 : tensor<i64>
    %60:2 = call @divmod(%arg0, %arg1, %59, %c_4) : (tensor<i64>, tensor<i64>, tensor<i64>, tensor<i64>) -> (tensor<i64>, tensor<i64>)
    %61:2 = call @divmod(%arg0, %arg1, %60#0, %c_4) : (tensor<i64>, tensor<i64>, tensor<i64>, tensor<i64>) -> (tensor<i64>, tensor<i64>)
    %62 = stablehlo.multiply %61#0, %c_3 : tensor<i64>
    %63 = stablehlo.convert %arg1 : tensor<i64>
    %64 = stablehlo.multiply %63, %c_5 : tensor<i64>
    %65:2 = call @divmod(%arg0, %arg1, %64, %c_4) : (tensor<i64>, tensor<i64>, tensor<i64>, tensor<i64>) -> (tensor<i64>, tensor<i64>)
    %66 = stablehlo.add %62, %65#0 : tensor<i64>
    %67 = stablehlo.add %66, %c_2 : tensor<i64>
    %68:2 = call @divmod(%arg0, %arg1, %67, %c_4) : (tensor<i64>, tensor<i64>, tensor<i64>, tensor<i64>) -> (tensor<i64>, tensor<i64>)
    %69 = stablehlo.multiply %68#0, %c_5 : tensor<i64>
    %70 = stablehlo.convert %arg1 : tensor<i64>
    %71 = stablehlo.multiply %70, %c_5 : tensor<i64>
    %72:2 = call @divmod(%arg0, %arg1, %71, %c_4) : (tensor<i64>, tensor<i64>, tensor<i64>, tensor<i64>) -> (tensor<i64>, tensor<i64>)
    %73:2 = call @divmod(%arg0, %arg1, %72#0, %c_4) : (tensor<i64>, tensor<i64>, tensor<i64>, tensor<i64>) -> (tensor<i64>, tensor<i64>)
    %74 = stablehlo.multiply %73#0, %c_3 : tensor<i64>
    %75 = stablehlo.convert %arg1 : tensor<i64>
    %76 = stablehlo.multiply %75, %c_5 : tensor<i64>
    %77:2 = call @divmod(%arg0, %arg1, %76, %c_4) : (tensor<i64>, tensor<i64>, tensor<i64>, tensor<i64>) -> (tensor<i64>, tensor<i64>)
    %78 = stablehlo.add %69, %74 : tensor<i64>
    %79 = stablehlo.add %78, %77#0 : tensor<i64>
    %80 = stablehlo.add %79, %c_2 : tensor<i64>
    %81 = stablehlo.convert %57#0 : (tensor<i64>) -> tensor<i32>
    %82 = stablehlo.reshape %81 : (tensor<i32>) -> tensor<1xi32>
    %83 = stablehlo.convert %80 : (tensor<i64>) -> tensor<i32>
    %84 = stablehlo.reshape %83 : (tensor<i32>) -> tensor<1xi32>
    %85 = stablehlo.concatenate %82, %84, dim = 0 : (tensor<1xi32>, tensor<1xi32>) -> tensor<2xi32>
    %86 = stablehlo.reshape %85 : (tensor<2xi32>) -> tensor<1x2xi32>
    %87 = stablehlo.concatenate %86, dim = 0 : (tensor<1x2xi32>) -> tensor<1x2xi32>
    %88 = "stablehlo.dynamic_conv"(%46, %arg2, %87) <{batch_group_count = 1 : i64, dimension_numbers = #stablehlo.conv<[b, 0, f]x[0, i, o]->[b, 0, f]>, feature_group_count = 1 : i64, window_strides = array<i64: 2>}> : (tensor<?x?x2xf64>, tensor<3x2x2xf64>, tensor<1x2xi32>) -> tensor<?x?x2xf64>
    %89 = stablehlo.convert %arg1 : tensor<i64>
    %90 = stablehlo.multiply %89, %c_5 : tensor<i64>
    %91:2 = call @divmod(%arg0, %arg1, %90, %c_4) : (tensor<i64>, tensor<i64>, tensor<i64>, tensor<i64>) -> (tensor<i64>, tensor<i64>)
    %92:2 = call @divmod(%arg0, %arg1, %91#0, %c_4) : (tensor<i64>, tensor<i64>, tensor<i64>, tensor<i64>) -> (tensor<i64>, tensor<i64>)
    %93 = stablehlo.multiply %92#0, %c_3 : tensor<i64>
    %94 = stablehlo.convert %arg0 : (tensor<i64>) -> tensor<i32>
    %95 = stablehlo.reshape %94 : (tensor<i32>) -> tensor<1xi32>
    %96 = stablehlo.convert %93 : (tensor<i64>) -> tensor<i32>
    %97 = stablehlo.reshape %96 : (tensor<i32>) -> tensor<1xi32>
    %98 = stablehlo.concatenate %95, %97, dim = 0 : (tensor<1xi32>, tensor<1xi32>) -> tensor<2xi32>
    %99 = stablehlo.dynamic_reshape %88, %98 : (tensor<?x?x2xf64>, tensor<2xi32>) -> tensor<?x?xf64>
    %100 = stablehlo.multiply %99, %99 : tensor<?x?xf64>
    %101 = stablehlo.convert %arg1 : tensor<i64>
    %102 = stablehlo.multiply %101, %c_5 : tensor<i64>
    %103:2 = call @divmod(%arg0, %arg1, %102, %c_4) : (tensor<i64>, tensor<i64>, tensor<i64>, tensor<i64>) -> (tensor<i64>, tensor<i64>)
    %104:2 = call @divmod(%arg0, %arg1, %103#0, %c_4) : (tensor<i64>, tensor<i64>, tensor<i64>, tensor<i64>) -> (tensor<i64>, tensor<i64>)
    %105 = stablehlo.convert %arg0 : tensor<i64>
    %106 = stablehlo.multiply %104#0, %105 : tensor<i64>
    %107 = stablehlo.multiply %106, %c_3 : tensor<i64>
    %108 = stablehlo.convert %107 : (tensor<i64>) -> tensor<f64>
    %109 = stablehlo.reduce(%100 init: %cst) applies stablehlo.add across dimensions = [0, 1] : (tensor<?x?xf64>, tensor<f64>) -> tensor<f64>
    %110 = stablehlo.divide %109, %108 : tensor<f64>
    return %110 : tensor<f64>
  }
  func.func private @divmod(%arg0: tensor<i64> {jax.global_constant = "b"} loc(unknown), %arg1: tensor<i64> {jax.global_constant = "n"} loc(unknown), %arg2: tensor<i64> loc(unknown), %arg3: tensor<i64> loc(unknown)) -> (tensor<i64>, tensor<i64>) {
    %0 = call @floor_divide(%arg0, %arg1, %arg2, %arg3) : (tensor<i64>, tensor<i64>, tensor<i64>, tensor<i64>) -> tensor<i64>
    %1 = call @remainder(%arg0, %arg1, %arg2, %arg3) : (tensor<i64>, tensor<i64>, tensor<i64>, tensor<i64>) -> tensor<i64>
    return %0, %1 : tensor<i64>, tensor<i64>
  }
  func.func private @floor_divide(%arg0: tensor<i64> {jax.global_constant = "b"} loc(unknown), %arg1: tensor<i64> {jax.global_constant = "n"} loc(unknown), %arg2: tensor<i64> loc(unknown), %arg3: tensor<i64> loc(unknown)) -> tensor<i64> {
    %c = stablehlo.constant dense<1> : tensor<i64>
    %c_0 = stablehlo.constant dense<0> : tensor<i64>
    %0 = stablehlo.divide %arg2, %arg3 : tensor<i64>
    %1 = stablehlo.sign %arg2 : tensor<i64>
    %2 = stablehlo.sign %arg3 : tensor<i64>
    %3 = stablehlo.compare NE, %1, %2, SIGNED : (tensor<i64>, tensor<i64>) -> tensor<i1>
    %4 = stablehlo.remainder %arg2, %arg3 : tensor<i64>
    %5 = stablehlo.compare NE, %4, %c_0, SIGNED : (tensor<i64>, tensor<i64>) -> tensor<i1>
    %6 = stablehlo.and %3, %5 : tensor<i1>
    %7 = stablehlo.subtract %0, %c : tensor<i64>
    %8 = call @_where(%arg0, %arg1, %6, %7, %0) : (tensor<i64>, tensor<i64>, tensor<i1>, tensor<i64>, tensor<i64>) -> tensor<i64>
    return %8 : tensor<i64>
  }
  func.func private @_where(%arg0: tensor<i64> {jax.global_constant = "b"} loc(unknown), %arg1: tensor<i64> {jax.global_constant = "n"} loc(unknown), %arg2: tensor<i1> loc(unknown), %arg3: tensor<i64> loc(unknown), %arg4: tensor<i64> loc(unknown)) -> tensor<i64> {
    %0 = stablehlo.select %arg2, %arg3, %arg4 : tensor<i1>, tensor<i64>
    return %0 : tensor<i64>
  }
  func.func private @remainder(%arg0: tensor<i64> {jax.global_constant = "b"} loc(unknown), %arg1: tensor<i64> {jax.global_constant = "n"} loc(unknown), %arg2: tensor<i64> loc(unknown), %arg3: tensor<i64> loc(unknown)) -> tensor<i64> {
    %c = stablehlo.constant dense<1> : tensor<i64>
    %c_0 = stablehlo.constant dense<0> : tensor<i64>
    %0 = stablehlo.compare EQ, %arg3, %c_0, SIGNED : (tensor<i64>, tensor<i64>) -> tensor<i1>
    %1 = call @_where(%arg0, %arg1, %0, %c, %arg3) : (tensor<i64>, tensor<i64>, tensor<i1>, tensor<i64>, tensor<i64>) -> tensor<i64>
    %2 = stablehlo.remainder %arg2, %1 : tensor<i64>
    %3 = stablehlo.compare NE, %2, %c_0, SIGNED : (tensor<i64>, tensor<i64>) -> tensor<i1>
    %4 = stablehlo.compare LT, %2, %c_0, SIGNED : (tensor<i64>, tensor<i64>) -> tensor<i1>
    %5 = stablehlo.compare LT, %1, %c_0, SIGNED : (tensor<i64>, tensor<i64>) -> tensor<i1>
    %6 = stablehlo.compare NE, %4, %5, UNSIGNED : (tensor<i1>, tensor<i1>) -> tensor<i1>
    %7 = stablehlo.and %6, %3 : tensor<i1>
    %8 = stablehlo.add %2, %1 : tensor<i64>
    %9 = stablehlo.select %7, %8, %2 : tensor<i1>, tensor<i64>
    return %9 : tensor<i64>
  }
}
