module @jit_algebra attributes {jax.uses_shape_polymorphism = true, mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func public @main(%arg0: tensor<f64> loc(unknown), %arg1: tensor<?xf64> loc(unknown), %arg2: tensor<?xf64> loc(unknown), %arg3: tensor<?xf64> loc(unknown)) -> (tensor<f64> {jax.result_info = "result"}) {
    %c = stablehlo.constant dense<-2> : tensor<i64>
    %c_0 = stablehlo.constant dense<-4> : tensor<i64>
    %c_1 = stablehlo.constant dense<-1> : tensor<i64>
    %c_2 = stablehlo.constant dense<1> : tensor<i64>
    %c_3 = stablehlo.constant dense<0> : tensor<i64>
    %c_4 = stablehlo.constant dense<2> : tensor<i64>
    %0 = stablehlo.get_dimension_size %arg1, dim = 0 : (tensor<?xf64>) -> tensor<i32>
    %1 = stablehlo.convert %0 : (tensor<i32>) -> tensor<i64>
    %2 = stablehlo.get_dimension_size %arg2, dim = 0 : (tensor<?xf64>) -> tensor<i32>
    %3 = stablehlo.convert %2 : (tensor<i32>) -> tensor<i64>
    %4 = stablehlo.get_dimension_size %arg3, dim = 0 : (tensor<?xf64>) -> tensor<i32>
    %5 = stablehlo.convert %4 : (tensor<i32>) -> tensor<i64>
    %6:2 = call @divmod_0(%1, %c_4) : (tensor<i64>, tensor<i64>) -> (tensor<i64>, tensor<i64>)
    %7 = stablehlo.compare EQ, %6#1, %c_3, SIGNED : (tensor<i64>, tensor<i64>) -> tensor<i1>
    %8:2 = call @divmod_0(%1, %c_4) : (tensor<i64>, tensor<i64>) -> (tensor<i64>, tensor<i64>)
    stablehlo.custom_call @shape_assertion(%7, %8#1) {api_version = 2 : i32, error_message = "Input shapes do not match the polymorphic shapes specification. Division had remainder {0} when computing the value of 'b'. Using the following polymorphic shapes specifications: args[1].shape = (2*b,),args[2].shape = (b + 1,),args[3].shape = (n + b,). Obtained dimension variables: . Please see https://docs.jax.dev/en/latest/export/shape_poly.html#shape-assertion-errors for more details.", has_side_effect = true} : (tensor<i1>, tensor<i64>) -> ()
    %9:2 = call @divmod_0(%1, %c_4) : (tensor<i64>, tensor<i64>) -> (tensor<i64>, tensor<i64>)
    %10 = stablehlo.compare GE, %9#0, %c_2, SIGNED : (tensor<i64>, tensor<i64>) -> tensor<i1>
    %11:2 = call @divmod_0(%1, %c_4) : (tensor<i64>, tensor<i64>) -> (tensor<i64>, tensor<i64>)
    stablehlo.custom_call @shape_assertion(%10, %11#0, %1) {api_version = 2 : i32, error_message = "Input shapes do not match the polymorphic shapes specification. Expected value >= 1 for dimension variable 'b'. Using the following polymorphic shapes specifications: args[1].shape = (2*b,),args[2].shape = (b + 1,),args[3].shape = (n + b,). Obtained dimension variables: 'b' = {0} from specification '2*b' for dimension args[1].shape[0] (= {1}), . Please see https://docs.jax.dev/en/latest/export/shape_poly.html#shape-assertion-errors for more details.", has_side_effect = true} : (tensor<i1>, tensor<i64>, tensor<i64>) -> ()
    %12:2 = call @divmod_0(%1, %c_4) : (tensor<i64>, tensor<i64>) -> (tensor<i64>, tensor<i64>)
    %13 = stablehlo.add %12#0, %c_2 : tensor<i64>
    %14 = stablehlo.compare EQ, %3, %13, SIGNED : (tensor<i64>, tensor<i64>) -> tensor<i1>
    %15:2 = call @divmod_0(%1, %c_4) : (tensor<i64>, tensor<i64>) -> (tensor<i64>, tensor<i64>)
    %16 = stablehlo.add %15#0, %c_2 : tensor<i64>
    %17:2 = call @divmod_0(%1, %c_4) : (tensor<i64>, tensor<i64>) -> (tensor<i64>, tensor<i64>)
    stablehlo.custom_call @shape_assertion(%14, %3, %16, %17#0, %1) {api_version = 2 : i32, error_message = "Input shapes do not match the polymorphic shapes specification. Found inconsistency between dimension size args[2].shape[0] (= {0}) and the specification 'b + 1' (= {1}). Using the following polymorphic shapes specifications: args[1].shape = (2*b,),args[2].shape = (b + 1,),args[3].shape = (n + b,). Obtained dimension variables: 'b' = {2} from specification '2*b' for dimension args[1].shape[0] (= {3}), . Please see https://docs.jax.dev/en/latest/export/shape_poly.html#shape-assertion-errors for more details.", has_side_effect = true} : (tensor<i1>, tensor<i64>, tensor<i64>, tensor<i64>, tensor<i64>) -> ()
    %18:2 = call @divmod_0(%1, %c_4) : (tensor<i64>, tensor<i64>) -> (tensor<i64>, tensor<i64>)
    %19 = stablehlo.multiply %18#0, %c_1 : tensor<i64>
    %20 = stablehlo.convert %5 : tensor<i64>
    %21 = stablehlo.add %19, %20 : tensor<i64>
    %22 = stablehlo.compare GE, %21, %c_2, SIGNED : (tensor<i64>, tensor<i64>) -> tensor<i1>
    %23:2 = call @divmod_0(%1, %c_4) : (tensor<i64>, tensor<i64>) -> (tensor<i64>, tensor<i64>)
    %24:2 = call @divmod_0(%1, %c_4) : (tensor<i64>, tensor<i64>) -> (tensor<i64>, tensor<i64>)
    %25 = stablehlo.multiply %24#0, %c_1 : tensor<i64>
    %26 = stablehlo.convert %5 : tensor<i64>
    %27 = stablehlo.add %25, %26 : tensor<i64>
    stablehlo.custom_call @shape_assertion(%22, %23#0, %1, %27, %5) {api_version = 2 : i32, error_message = "Input shapes do not match the polymorphic shapes specification. Expected value >= 1 for dimension variable 'n'. Using the following polymorphic shapes specifications: args[1].shape = (2*b,),args[2].shape = (b + 1,),args[3].shape = (n + b,). Obtained dimension variables: 'b' = {0} from specification '2*b' for dimension args[1].shape[0] (= {1}), 'n' = {2} from specification 'n + b' for dimension args[3].shape[0] (= {3}), . Please see https://docs.jax.dev/en/latest/export/shape_poly.html#shape-assertion-errors for more details.", has_side_effect = true} : (tensor<i1>, tensor<i64>, tensor<i64>, tensor<i64>, tensor<i64>) -> ()
    %28:2 = call @divmod_0(%1, %c_4) : (tensor<i64>, tensor<i64>) -> (tensor<i64>, tensor<i64>)
    %29 = stablehlo.multiply %28#0, %c_1 : tensor<i64>
    %30 = stablehlo.convert %5 : tensor<i64>
    %31 = stablehlo.add %29, %30 : tensor<i64>
    %32 = stablehlo.add %31, %c_0 : tensor<i64>
    %33 = stablehlo.compare GE, %32, %c_3, SIGNED : (tensor<i64>, tensor<i64>) -> tensor<i1>
    %34:2 = call @divmod_0(%1, %c_4) : (tensor<i64>, tensor<i64>) -> (tensor<i64>, tensor<i64>)
    %35 = stablehlo.multiply %34#0, %c_1 : tensor<i64>
    %36 = stablehlo.convert %5 : tensor<i64>
    %37 = stablehlo.add %35, %36 : tensor<i64>
    %38 = stablehlo.add %37, %c_0 : tensor<i64>
    %39:2 = call @divmod_0(%1, %c_4) : (tensor<i64>, tensor<i64>) -> (tensor<i64>, tensor<i64>)
    %40:2 = call @divmod_0(%1, %c_4) : (tensor<i64>, tensor<i64>) -> (tensor<i64>, tensor<i64>)
    %41 = stablehlo.multiply %40#0, %c_1 : tensor<i64>
    %42 = stablehlo.convert %5 : tensor<i64>
    %43 = stablehlo.add %41, %42 : tensor<i64>
    stablehlo.custom_call @shape_assertion(%33, %38, %39#0, %1, %43, %5) {api_version = 2 : i32, error_message = "Input shapes do not match the symbolic shape constraint n >= 4. Expected 'n - 4' to be greater or equal to 0, but found {0}.  Using the following polymorphic shapes specifications: args[1].shape = (2*b,),args[2].shape = (b + 1,),args[3].shape = (n + b,). Obtained dimension variables: 'b' = {1} from specification '2*b' for dimension args[1].shape[0] (= {2}), 'n' = {3} from specification 'n + b' for dimension args[3].shape[0] (= {4}), . Please see https://docs.jax.dev/en/latest/export/shape_poly.html#shape-assertion-errors for more details.", has_side_effect = true} : (tensor<i1>, tensor<i64>, tensor<i64>, tensor<i64>, tensor<i64>, tensor<i64>) -> ()
    %44:2 = call @divmod_0(%1, %c_4) : (tensor<i64>, tensor<i64>) -> (tensor<i64>, tensor<i64>)
    %45 = stablehlo.multiply %44#0, %c : tensor<i64>
    %46 = stablehlo.convert %5 : tensor<i64>
    %47 = stablehlo.add %45, %46 : tensor<i64>
    %48 = stablehlo.compare GE, %47, %c_3, SIGNED : (tensor<i64>, tensor<i64>) -> tensor<i1>
    %49:2 = call @divmod_0(%1, %c_4) : (tensor<i64>, tensor<i64>) -> (tensor<i64>, tensor<i64>)
    %50 = stablehlo.multiply %49#0, %c : tensor<i64>
    %51 = stablehlo.convert %5 : tensor<i64>
    %52 = stablehlo.add %50, %51 : tensor<i64>
    %53:2 = call @divmod_0(%1, %c_4) : (tensor<i64>, tensor<i64>) -> (tensor<i64>, tensor<i64>)
    %54:2 = call @divmod_0(%1, %c_4) : (tensor<i64>, tensor<i64>) -> (tensor<i64>, tensor<i64>)
    %55 = stablehlo.multiply %54#0, %c_1 : tensor<i64>
    %56 = stablehlo.convert %5 : tensor<i64>
    %57 = stablehlo.add %55, %56 : tensor<i64>
    stablehlo.custom_call @shape_assertion(%48, %52, %53#0, %1, %57, %5) {api_version = 2 : i32, error_message = "Input shapes do not match the symbolic shape constraint n >= b. Expected 'n - b' to be greater or equal to 0, but found {0}.  Using the following polymorphic shapes specifications: args[1].shape = (2*b,),args[2].shape = (b + 1,),args[3].shape = (n + b,). Obtained dimension variables: 'b' = {1} from specification '2*b' for dimension args[1].shape[0] (= {2}), 'n' = {3} from specification 'n + b' for dimension args[3].shape[0] (= {4}), . Please see https://docs.jax.dev/en/latest/export/shape_poly.html#shape-assertion-errors for more details.", has_side_effect = true} : (tensor<i1>, tensor<i64>, tensor<i64>, tensor<i64>, tensor<i64>, tensor<i64>) -> ()
    %58:2 = call @divmod_0(%1, %c_4) : (tensor<i64>, tensor<i64>) -> (tensor<i64>, tensor<i64>)
    %59:2 = call @divmod_0(%1, %c_4) : (tensor<i64>, tensor<i64>) -> (tensor<i64>, tensor<i64>)
    %60 = stablehlo.multiply %59#0, %c_1 : tensor<i64>
    %61 = stablehlo.convert %5 : tensor<i64>
    %62 = stablehlo.add %60, %61 : tensor<i64>
    %63 = call @_wrapped_jax_export_main(%58#0, %62, %arg0, %arg1, %arg2, %arg3) : (tensor<i64>, tensor<i64>, tensor<f64>, tensor<?xf64>, tensor<?xf64>, tensor<?xf64>) -> tensor<f64>
    return %63 : tensor<f64>
  }
  func.func @reduce_window_float64_reducer(%arg0: tensor<f64> loc("reduce_window_sum:"(#loc9)), %arg1: tensor<f64> loc("reduce_window_sum:"(#loc9))) -> tensor<f64> {
    %0 = stablehlo.add %arg0, %arg1 : tensor<f64>
    return %0 : tensor<f64>
  }
  func.func private @_wrapped_jax_export_main(%arg0: tensor<i64> {jax.global_constant = "b"} loc(unknown), %arg1: tensor<i64> {jax.global_constant = "n"} loc(unknown), %arg2: tensor<f64> loc("scale"), %arg3: tensor<?xf64> loc("x"), %arg4: tensor<?xf64> loc("y"), %arg5: tensor<?xf64> loc("z")) -> (tensor<f64> {jax.result_info = "result"}) {
    %c = stablehlo.constant dense<1> : tensor<1xi32>
    %cst = stablehlo.constant dense<1.000000e+00> : tensor<f64>
    %c_0 = stablehlo.constant dense<4294967295> : tensor<i64>
    %c_1 = stablehlo.constant dense<32> : tensor<i64>
    %c_2 = stablehlo.constant dense<0> : tensor<i64>
    %c_3 = stablehlo.constant dense<1> : tensor<i64>
    %cst_4 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %c_5 = stablehlo.constant dense<2> : tensor<1xi32>
    %c_6 = stablehlo.constant dense<2> : tensor<i64>
    %0 = stablehlo.convert %arg0 : (tensor<i64>) -> tensor<i32>
    %1 = stablehlo.reshape %0 : (tensor<i32>) -> tensor<1xi32>
    %2 = stablehlo.concatenate %1, %c_5, dim = 0 : (tensor<1xi32>, tensor<1xi32>) -> tensor<2xi32>
    %3 = stablehlo.dynamic_reshape %arg3, %2 : (tensor<?xf64>, tensor<2xi32>) -> tensor<?x2xf64>
    %4 = stablehlo.reduce(%3 init: %cst_4) applies stablehlo.add across dimensions = [1] : (tensor<?x2xf64>, tensor<f64>) -> tensor<?xf64>
    %5 = stablehlo.broadcast_in_dim %c_3, dims = [] : (tensor<i64>) -> tensor<1xi64>
    %6 = stablehlo.convert %arg0 : (tensor<i64>) -> tensor<i32>
    %7 = stablehlo.reshape %6 : (tensor<i32>) -> tensor<1xi32>
    %8 = "stablehlo.dynamic_gather"(%arg4, %5, %7) <{dimension_numbers = #stablehlo.gather<offset_dims = [0], start_index_map = [0]>, indices_are_sorted = true}> : (tensor<?xf64>, tensor<1xi64>, tensor<1xi32>) -> tensor<?xf64>
    %9 = stablehlo.multiply %4, %8 : tensor<?xf64>
    %10 = stablehlo.convert %arg1 : (tensor<i64>) -> tensor<i32>
    %11 = stablehlo.reshape %10 : (tensor<i32>) -> tensor<1xi32>
    %12 = stablehlo.dynamic_iota %11, dim = 0 : (tensor<1xi32>) -> tensor<?xi64>
    %13 = stablehlo.convert %arg1 : (tensor<i64>) -> tensor<i32>
    %14 = stablehlo.reshape %13 : (tensor<i32>) -> tensor<1xi32>
    %15 = stablehlo.dynamic_broadcast_in_dim %c_3, %14, dims = [] : (tensor<i64>, tensor<1xi32>) -> tensor<?xi64>
    %16 = stablehlo.multiply %15, %12 : tensor<?xi64>
    %17 = stablehlo.convert %arg1 : (tensor<i64>) -> tensor<i32>
    %18 = stablehlo.reshape %17 : (tensor<i32>) -> tensor<1xi32>
    %19 = stablehlo.dynamic_broadcast_in_dim %c_2, %18, dims = [] : (tensor<i64>, tensor<1xi32>) -> tensor<?xi64>
    %20 = stablehlo.add %19, %16 : tensor<?xi64>
    %21 = stablehlo.convert %20 : (tensor<?xi64>) -> tensor<?xf64>
    %22 = stablehlo.concatenate %9, %21, dim = 0 : (tensor<?xf64>, tensor<?xf64>) -> tensor<?xf64>
    %23 = stablehlo.multiply %22, %arg5 : tensor<?xf64>
    %24 = call @cumsum(%arg0, %arg1, %23) : (tensor<i64>, tensor<i64>, tensor<?xf64>) -> tensor<?xf64>
    %25 = stablehlo.broadcast_in_dim %c_2, dims = [] : (tensor<i64>) -> tensor<1xi64>
    %26 = stablehlo.add %arg1, %arg0 : tensor<i64>
    %27:2 = call @divmod(%arg0, %arg1, %26, %c_6) : (tensor<i64>, tensor<i64>, tensor<i64>, tensor<i64>) -> (tensor<i64>, tensor<i64>)
    %28 = stablehlo.convert %27#0 : (tensor<i64>) -> tensor<i32>
    %29 = stablehlo.reshape %28 : (tensor<i32>) -> tensor<1xi32>
    %30 = "stablehlo.dynamic_gather"(%24, %25, %29) <{dimension_numbers = #stablehlo.gather<offset_dims = [0], start_index_map = [0]>, indices_are_sorted = true}> : (tensor<?xf64>, tensor<1xi64>, tensor<1xi32>) -> tensor<?xf64>
    %31 = stablehlo.convert %arg0 : tensor<i64>
    %32 = stablehlo.add %31, %c_3 : tensor<i64>
    %33 = stablehlo.convert %32 : (tensor<i64>) -> tensor<i32>
    %34 = stablehlo.reshape %33 : (tensor<i32>) -> tensor<1xi32>
    %35 = stablehlo.dynamic_broadcast_in_dim %arg2, %34, dims = [] : (tensor<f64>, tensor<1xi32>) -> tensor<?xf64>
    %36 = stablehlo.multiply %arg4, %35 : tensor<?xf64>
    %37 = stablehlo.convert %arg0 : (tensor<i64>) -> tensor<i32>
    %38:2 = stablehlo.custom_call @stablehlo.dynamic_top_k(%36, %37) {api_version = 2 : i32} : (tensor<?xf64>, tensor<i32>) -> (tensor<?xf64>, tensor<?xi32>)
    %39 = stablehlo.shift_right_logical %c_3, %c_1 : tensor<i64>
    %40 = stablehlo.convert %39 : (tensor<i64>) -> tensor<ui32>
    %41 = stablehlo.broadcast_in_dim %40, dims = [] : (tensor<ui32>) -> tensor<1xui32>
    %42 = stablehlo.and %c_3, %c_0 : tensor<i64>
    %43 = stablehlo.convert %42 : (tensor<i64>) -> tensor<ui32>
    %44 = stablehlo.broadcast_in_dim %43, dims = [] : (tensor<ui32>) -> tensor<1xui32>
    %45 = stablehlo.concatenate %41, %44, dim = 0 : (tensor<1xui32>, tensor<1xui32>) -> tensor<2xui32>
    %46 = stablehlo.concatenate %45, %45, dim = 0 : (tensor<2xui32>, tensor<2xui32>) -> tensor<4xui32>
    %47 = call @_uniform(%arg0, %arg1, %46, %cst_4, %cst) : (tensor<i64>, tensor<i64>, tensor<4xui32>, tensor<f64>, tensor<f64>) -> tensor<?xf32>
    %48 = stablehlo.add %arg1, %arg0 : tensor<i64>
    %49:2 = call @divmod(%arg0, %arg1, %48, %c_6) : (tensor<i64>, tensor<i64>, tensor<i64>, tensor<i64>) -> (tensor<i64>, tensor<i64>)
    %50 = stablehlo.convert %49#0 : (tensor<i64>) -> tensor<i32>
    %51 = stablehlo.reshape %50 : (tensor<i32>) -> tensor<1xi32>
    %52 = stablehlo.dynamic_broadcast_in_dim %arg2, %51, dims = [] : (tensor<f64>, tensor<1xi32>) -> tensor<?xf64>
    %53 = stablehlo.multiply %52, %30 : tensor<?xf64>
    %54 = stablehlo.convert %47 : (tensor<?xf32>) -> tensor<?xf64>
    %55 = stablehlo.multiply %53, %54 : tensor<?xf64>
    %56 = stablehlo.sine %55 : tensor<?xf64>
    %57 = stablehlo.reduce(%56 init: %cst_4) applies stablehlo.add across dimensions = [0] : (tensor<?xf64>, tensor<f64>) -> tensor<f64>
    %58 = stablehlo.convert %arg0 : tensor<i64>
    %59 = stablehlo.add %58, %c_3 : tensor<i64>
    %60:2 = call @divmod_1(%arg0, %arg1, %59, %c_6) : (tensor<i64>, tensor<i64>, tensor<i64>, tensor<i64>) -> (tensor<i64>, tensor<i64>)
    %61 = stablehlo.convert %60#0 : (tensor<i64>) -> tensor<i32>
    %62 = stablehlo.reshape %61 : (tensor<i32>) -> tensor<1xi32>
    %63 = stablehlo.dynamic_iota %62, dim = 0 : (tensor<1xi32>) -> tensor<?xi64>
    %64 = stablehlo.convert %arg0 : tensor<i64>
    %65 = stablehlo.add %64, %c_3 : tensor<i64>
    %66:2 = call @divmod_1(%arg0, %arg1, %65, %c_6) : (tensor<i64>, tensor<i64>, tensor<i64>, tensor<i64>) -> (tensor<i64>, tensor<i64>)
    %67 = stablehlo.convert %66#0 : (tensor<i64>) -> tensor<i32>
    %68 = stablehlo.reshape %67 : (tensor<i32>) -> tensor<1xi32>
    %69 = stablehlo.dynamic_broadcast_in_dim %c_6, %68, dims = [] : (tensor<i64>, tensor<1xi32>) -> tensor<?xi64>
    %70 = stablehlo.multiply %69, %63 : tensor<?xi64>
    %71 = stablehlo.convert %arg0 : tensor<i64>
    %72 = stablehlo.add %71, %c_3 : tensor<i64>
    %73:2 = call @divmod_1(%arg0, %arg1, %72, %c_6) : (tensor<i64>, tensor<i64>, tensor<i64>, tensor<i64>) -> (tensor<i64>, tensor<i64>)
    %74 = stablehlo.convert %73#0 : (tensor<i64>) -> tensor<i32>
    %75 = stablehlo.reshape %74 : (tensor<i32>) -> tensor<1xi32>
    %76 = stablehlo.dynamic_broadcast_in_dim %c_2, %75, dims = [] : (tensor<i64>, tensor<1xi32>) -> tensor<?xi64>
    %77 = stablehlo.add %76, %70 : tensor<?xi64>
    %78 = stablehlo.convert %arg0 : tensor<i64>
    %79 = stablehlo.add %78, %c_3 : tensor<i64>
    %80:2 = call @divmod_1(%arg0, %arg1, %79, %c_6) : (tensor<i64>, tensor<i64>, tensor<i64>, tensor<i64>) -> (tensor<i64>, tensor<i64>)
    %81 = stablehlo.convert %80#0 : (tensor<i64>) -> tensor<i32>
    %82 = stablehlo.reshape %81 : (tensor<i32>) -> tensor<1xi32>
    %83 = stablehlo.concatenate %82, %c, dim = 0 : (tensor<1xi32>, tensor<1xi32>) -> tensor<2xi32>
    %84 = stablehlo.dynamic_broadcast_in_dim %77, %83, dims = [0] : (tensor<?xi64>, tensor<2xi32>) -> tensor<?x1xi64>
    %85 = "stablehlo.gather"(%38#0, %84) <{dimension_numbers = #stablehlo.gather<collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>, indices_are_sorted = true, slice_sizes = array<i64: 1>}> : (tensor<?xf64>, tensor<?x1xi64>) -> tensor<?xf64>
    %86 = stablehlo.reduce(%85 init: %cst_4) applies stablehlo.add across dimensions = [0] : (tensor<?xf64>, tensor<f64>) -> tensor<f64>
    %87 = stablehlo.add %57, %86 : tensor<f64>
    return %87 : tensor<f64>
  }
  func.func private @cumsum(%arg0: tensor<i64> {jax.global_constant = "b"} loc(unknown), %arg1: tensor<i64> {jax.global_constant = "n"} loc(unknown), %arg2: tensor<?xf64> loc(unknown)) -> tensor<?xf64> {
    %0 = call @cumsum_0(%arg0, %arg1, %arg2) : (tensor<i64>, tensor<i64>, tensor<?xf64>) -> tensor<?xf64>
    return %0 : tensor<?xf64>
  }
  func.func private @cumsum_0(%arg0: tensor<i64> loc(unknown), %arg1: tensor<i64> loc(unknown), %arg2: tensor<?xf64> loc(unknown)) -> tensor<?xf64> {
    %c = stablehlo.constant dense<1> : tensor<1xi32>
    %c_0 = stablehlo.constant dense<0> : tensor<1xi32>
    %c_1 = stablehlo.constant dense<-1> : tensor<i64>
    %cst = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %0 = stablehlo.broadcast_in_dim %cst, dims = [] : (tensor<f64>) -> tensor<f64>
    %1 = stablehlo.add %arg1, %arg0 : tensor<i64>
    %2 = stablehlo.convert %1 : tensor<i64>
    %3 = stablehlo.add %2, %c_1 : tensor<i64>
    %4 = stablehlo.convert %3 : (tensor<i64>) -> tensor<i32>
    %5 = stablehlo.reshape %4 : (tensor<i32>) -> tensor<1xi32>
    %6 = stablehlo.concatenate %5, %c_0, dim = 0 : (tensor<1xi32>, tensor<1xi32>) -> tensor<2xi32>
    %7 = stablehlo.reshape %6 : (tensor<2xi32>) -> tensor<1x2xi32>
    %8 = stablehlo.concatenate %7, dim = 0 : (tensor<1x2xi32>) -> tensor<1x2xi32>
    %9 = stablehlo.add %arg1, %arg0 : tensor<i64>
    %10 = stablehlo.convert %9 : (tensor<i64>) -> tensor<i32>
    %11 = stablehlo.reshape %10 : (tensor<i32>) -> tensor<1xi32>
    %12 = stablehlo.custom_call @stablehlo.dynamic_reduce_window(%arg2, %0, %11, %c, %c, %c, %8) {api_version = 2 : i32, called_computations = [@reduce_window_float64_reducer]} : (tensor<?xf64>, tensor<f64>, tensor<1xi32>, tensor<1xi32>, tensor<1xi32>, tensor<1xi32>, tensor<1x2xi32>) -> tensor<?xf64>
    return %12 : tensor<?xf64>
  }
  func.func private @divmod(%arg0: tensor<i64> {jax.global_constant = "b"} loc(unknown), %arg1: tensor<i64> {jax.global_constant = "n"} loc(unknown), %arg2: tensor<i64> loc(unknown), %arg3: tensor<i64> loc(unknown)) -> (tensor<i64>, tensor<i64>) {
    %0 = stablehlo.convert %arg2 : tensor<i64>
    %1 = call @floor_divide(%arg0, %arg1, %0, %arg3) : (tensor<i64>, tensor<i64>, tensor<i64>, tensor<i64>) -> tensor<i64>
    %2 = call @remainder(%arg0, %arg1, %0, %arg3) : (tensor<i64>, tensor<i64>, tensor<i64>, tensor<i64>) -> tensor<i64>
    return %1, %2 : tensor<i64>, tensor<i64>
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
  func.func private @_uniform(%arg0: tensor<i64> {jax.global_constant = "b"} loc(unknown), %arg1: tensor<i64> {jax.global_constant = "n"} loc(unknown), %arg2: tensor<4xui32> loc(unknown), %arg3: tensor<f64> loc(unknown), %arg4: tensor<f64> loc(unknown)) -> tensor<?xf32> {
    %cst = stablehlo.constant dense<1.000000e+00> : tensor<f32>
    %c = stablehlo.constant dense<1065353216> : tensor<ui32>
    %c_0 = stablehlo.constant dense<9> : tensor<ui32>
    %c_1 = stablehlo.constant dense<2> : tensor<i64>
    %0 = stablehlo.convert %arg3 : (tensor<f64>) -> tensor<f32>
    %1 = stablehlo.convert %arg4 : (tensor<f64>) -> tensor<f32>
    %2 = stablehlo.broadcast_in_dim %0, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %3 = stablehlo.broadcast_in_dim %1, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %4 = stablehlo.reshape %arg2 : (tensor<4xui32>) -> tensor<2x2xui32>
    %5 = stablehlo.bitcast_convert %4 : (tensor<2x2xui32>) -> tensor<2xui64>
    %6 = stablehlo.add %arg1, %arg0 : tensor<i64>
    %7:2 = call @divmod(%arg0, %arg1, %6, %c_1) : (tensor<i64>, tensor<i64>, tensor<i64>, tensor<i64>) -> (tensor<i64>, tensor<i64>)
    %8 = stablehlo.convert %7#0 : (tensor<i64>) -> tensor<i32>
    %9 = stablehlo.reshape %8 : (tensor<i32>) -> tensor<1xi32>
    %10:2 = stablehlo.custom_call @stablehlo.dynamic_rng_bit_generator(%5, %9) {api_version = 2 : i32, rng_algorithm = #stablehlo<rng_algorithm DEFAULT>} : (tensor<2xui64>, tensor<1xi32>) -> (tensor<2xui64>, tensor<?xui32>)
    %11 = stablehlo.add %arg1, %arg0 : tensor<i64>
    %12:2 = call @divmod(%arg0, %arg1, %11, %c_1) : (tensor<i64>, tensor<i64>, tensor<i64>, tensor<i64>) -> (tensor<i64>, tensor<i64>)
    %13 = stablehlo.convert %12#0 : (tensor<i64>) -> tensor<i32>
    %14 = stablehlo.reshape %13 : (tensor<i32>) -> tensor<1xi32>
    %15 = stablehlo.dynamic_broadcast_in_dim %c_0, %14, dims = [] : (tensor<ui32>, tensor<1xi32>) -> tensor<?xui32>
    %16 = stablehlo.shift_right_logical %10#1, %15 : tensor<?xui32>
    %17 = stablehlo.add %arg1, %arg0 : tensor<i64>
    %18:2 = call @divmod(%arg0, %arg1, %17, %c_1) : (tensor<i64>, tensor<i64>, tensor<i64>, tensor<i64>) -> (tensor<i64>, tensor<i64>)
    %19 = stablehlo.convert %18#0 : (tensor<i64>) -> tensor<i32>
    %20 = stablehlo.reshape %19 : (tensor<i32>) -> tensor<1xi32>
    %21 = stablehlo.dynamic_broadcast_in_dim %c, %20, dims = [] : (tensor<ui32>, tensor<1xi32>) -> tensor<?xui32>
    %22 = stablehlo.or %16, %21 : tensor<?xui32>
    %23 = stablehlo.bitcast_convert %22 : (tensor<?xui32>) -> tensor<?xf32>
    %24 = stablehlo.add %arg1, %arg0 : tensor<i64>
    %25:2 = call @divmod(%arg0, %arg1, %24, %c_1) : (tensor<i64>, tensor<i64>, tensor<i64>, tensor<i64>) -> (tensor<i64>, tensor<i64>)
    %26 = stablehlo.convert %25#0 : (tensor<i64>) -> tensor<i32>
    %27 = stablehlo.reshape %26 : (tensor<i32>) -> tensor<1xi32>
    %28 = stablehlo.dynamic_broadcast_in_dim %cst, %27, dims = [] : (tensor<f32>, tensor<1xi32>) -> tensor<?xf32>
    %29 = stablehlo.subtract %23, %28 : tensor<?xf32>
    %30 = stablehlo.subtract %3, %2 : tensor<1xf32>
    %31 = stablehlo.add %arg1, %arg0 : tensor<i64>
    %32:2 = call @divmod(%arg0, %arg1, %31, %c_1) : (tensor<i64>, tensor<i64>, tensor<i64>, tensor<i64>) -> (tensor<i64>, tensor<i64>)
    %33 = stablehlo.convert %32#0 : (tensor<i64>) -> tensor<i32>
    %34 = stablehlo.reshape %33 : (tensor<i32>) -> tensor<1xi32>
    %35 = stablehlo.dynamic_broadcast_in_dim %30, %34, dims = [0] : (tensor<1xf32>, tensor<1xi32>) -> tensor<?xf32>
    %36 = stablehlo.multiply %29, %35 : tensor<?xf32>
    %37 = stablehlo.add %arg1, %arg0 : tensor<i64>
    %38:2 = call @divmod(%arg0, %arg1, %37, %c_1) : (tensor<i64>, tensor<i64>, tensor<i64>, tensor<i64>) -> (tensor<i64>, tensor<i64>)
    %39 = stablehlo.convert %38#0 : (tensor<i64>) -> tensor<i32>
    %40 = stablehlo.reshape %39 : (tensor<i32>) -> tensor<1xi32>
    %41 = stablehlo.dynamic_broadcast_in_dim %2, %40, dims = [0] : (tensor<1xf32>, tensor<1xi32>) -> tensor<?xf32>
    %42 = stablehlo.add %36, %41 : tensor<?xf32>
    %43 = stablehlo.add %arg1, %arg0 : tensor<i64>
    %44:2 = call @divmod(%arg0, %arg1, %43, %c_1) : (tensor<i64>, tensor<i64>, tensor<i64>, tensor<i64>) -> (tensor<i64>, tensor<i64>)
    %45 = stablehlo.convert %44#0 : (tensor<i64>) -> tensor<i32>
    %46 = stablehlo.reshape %45 : (tensor<i32>) -> tensor<1xi32>
    %47 = stablehlo.dynamic_broadcast_in_dim %2, %46, dims = [0] : (tensor<1xf32>, tensor<1xi32>) -> tensor<?xf32>
    %48 = stablehlo.maximum %47, %42 : tensor<?xf32>
    return %48 : tensor<?xf32>
  }
  func.func private @divmod_1(%arg0: tensor<i64> {jax.global_constant = "b"} loc(unknown), %arg1: tensor<i64> {jax.global_constant = "n"} loc(unknown), %arg2: tensor<i64> loc(unknown), %arg3: tensor<i64> loc(unknown)) -> (tensor<i64>, tensor<i64>) {
    %0 = call @floor_divide(%arg0, %arg1, %arg2, %arg3) : (tensor<i64>, tensor<i64>, tensor<i64>, tensor<i64>) -> tensor<i64>
    %1 = call @remainder(%arg0, %arg1, %arg2, %arg3) : (tensor<i64>, tensor<i64>, tensor<i64>, tensor<i64>) -> tensor<i64>
    return %0, %1 : tensor<i64>, tensor<i64>
  }
  func.func private @divmod_0(%arg0: tensor<i64> {jax.global_constant = ""} loc(unknown), %arg1: tensor<i64> {jax.global_constant = ""} loc(unknown)) -> (tensor<i64>, tensor<i64>) {
    %0 = stablehlo.convert %arg0 : tensor<i64>
    %1 = call @floor_divide_1(%0, %arg1) : (tensor<i64>, tensor<i64>) -> tensor<i64>
    %2 = call @remainder_3(%0, %arg1) : (tensor<i64>, tensor<i64>) -> tensor<i64>
    return %1, %2 : tensor<i64>, tensor<i64>
  }
  func.func private @floor_divide_1(%arg0: tensor<i64> {jax.global_constant = ""} loc(unknown), %arg1: tensor<i64> {jax.global_constant = ""} loc(unknown)) -> tensor<i64> {
    %c = stablehlo.constant dense<1> : tensor<i64>
    %c_0 = stablehlo.constant dense<0> : tensor<i64>
    %0 = stablehlo.divide %arg0, %arg1 : tensor<i64>
    %1 = stablehlo.sign %arg0 : tensor<i64>
    %2 = stablehlo.sign %arg1 : tensor<i64>
    %3 = stablehlo.compare NE, %1, %2, SIGNED : (tensor<i64>, tensor<i64>) -> tensor<i1>
    %4 = stablehlo.remainder %arg0, %arg1 : tensor<i64>
    %5 = stablehlo.compare NE, %4, %c_0, SIGNED : (tensor<i64>, tensor<i64>) -> tensor<i1>
    %6 = stablehlo.and %3, %5 : tensor<i1>
    %7 = stablehlo.subtract %0, %c : tensor<i64>
    %8 = call @_where_2(%6, %7, %0) : (tensor<i1>, tensor<i64>, tensor<i64>) -> tensor<i64>
    return %8 : tensor<i64>
  }
  func.func private @_where_2(%arg0: tensor<i1> {jax.global_constant = ""} loc(unknown), %arg1: tensor<i64> {jax.global_constant = ""} loc(unknown), %arg2: tensor<i64> {jax.global_constant = ""} loc(unknown)) -> tensor<i64> {
    %0 = stablehlo.select %arg0, %arg1, %arg2 : tensor<i1>, tensor<i64>
    return %0 : tensor<i64>
  }
  func.func private @remainder_3(%arg0: tensor<i64> {jax.global_constant = ""} loc(unknown), %arg1: tensor<i64> {jax.global_constant = ""} loc(unknown)) -> tensor<i64> {
    %c = stablehlo.constant dense<1> : tensor<i64>
    %c_0 = stablehlo.constant dense<0> : tensor<i64>
    %0 = stablehlo.compare EQ, %arg1, %c_0, SIGNED : (tensor<i64>, tensor<i64>) -> tensor<i1>
    %1 = call @_where_2(%0, %c, %arg1) : (tensor<i1>, tensor<i64>, tensor<i64>) -> tensor<i64>
    %2 = stablehlo.remainder %arg0, %1 : tensor<i64>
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
