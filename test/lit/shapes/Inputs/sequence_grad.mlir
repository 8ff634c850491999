module @jit_sequence attributes {jax.uses_shape_polymorphism = true, mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func public @main(%arg0: tensor<2x2xf64> loc(unknown), %arg1: tensor<?x?x2xf64> loc(unknown)) -> (tensor<f64> {jax.result_info = "result[0]"}, tensor<2x2xf64> {jax.result_info = "result[1][0]"}) {
    %c = stablehlo.constant dense<1> : tensor<i64>
    %0 = stablehlo.get_dimension_size %arg1, dim = 0 : (tensor<?x?x2xf64>) -> tensor<i32>
    %1 = stablehlo.convert %0 : (tensor<i32>) -> tensor<i64>
    %2 = stablehlo.get_dimension_size %arg1, dim = 1 : (tensor<?x?x2xf64>) -> tensor<i32>
    %3 = stablehlo.convert %2 : (tensor<i32>) -> tensor<i64>
    %4 = stablehlo.compare GE, %1, %c, SIGNED : (tensor<i64>, tensor<i64>) -> tensor<i1>
    stablehlo.custom_call @shape_assertion(%4, %1) {api_version = 2 : i32, error_message = "Input shapes do not match the polymorphic shapes specification. Expected value >= 1 for dimension variable 'n'. Using the following polymorphic shapes specifications: args[1].shape = (n, b, 2). Obtained dimension variables: 'n' = {0} from specification 'n' for dimension args[1].shape[0] (= {0}), . Please see https://docs.jax.dev/en/latest/export/shape_poly.html#shape-assertion-errors for more details.", has_side_effect = true} : (tensor<i1>, tensor<i64>) -> ()
    %5 = stablehlo.compare GE, %3, %c, SIGNED : (tensor<i64>, tensor<i64>) -> tensor<i1>
    stablehlo.custom_call @shape_assertion(%5, %1, %3) {api_version = 2 : i32, error_message = "Input shapes do not match the polymorphic shapes specification. Expected value >= 1 for dimension variable 'b'. Using the following polymorphic shapes specifications: args[1].shape = (n, b, 2). Obtained dimension variables: 'n' = {0} from specification 'n' for dimension args[1].shape[0] (= {0}), 'b' = {1} from specification 'b' for dimension args[1].shape[1] (= {1}), . Please see https://docs.jax.dev/en/latest/export/shape_poly.html#shape-assertion-errors for more details.", has_side_effect = true} : (tensor<i1>, tensor<i64>, tensor<i64>) -> ()
    %6:2 = call @_wrapped_jax_export_main(%3, %1, %arg0, %arg1) : (tensor<i64>, tensor<i64>, tensor<2x2xf64>, tensor<?x?x2xf64>) -> (tensor<f64>, tensor<2x2xf64>)
    return %6#0, %6#1 : tensor<f64>, tensor<2x2xf64>
  }
  func.func private @_wrapped_jax_export_main(%arg0: tensor<i64> {jax.global_constant = "b"} loc(unknown), %arg1: tensor<i64> {jax.global_constant = "n"} loc(unknown), %arg2: tensor<2x2xf64> loc("w"), %arg3: tensor<?x?x2xf64> loc("xs")) -> (tensor<f64> {jax.result_info = "result[0]"}, tensor<2x2xf64> {jax.result_info = "result[1][0]"}) {
    %cst = stablehlo.constant dense<1.000000e+00> : tensor<f64>
    %c = stablehlo.constant dense<1> : tensor<1xi32>
    %cst_0 = stablehlo.constant dense<0xFFF0000000000000> : tensor<f64>
    %cst_1 = stablehlo.constant dense<-1.000000e+30> : tensor<f64>
    %c_2 = stablehlo.constant dense<true> : tensor<i1>
    %c_3 = stablehlo.constant dense<1> : tensor<i64>
    %c_4 = stablehlo.constant dense<0> : tensor<i64>
    %c_5 = stablehlo.constant dense<2> : tensor<1xi32>
    %cst_6 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %0 = stablehlo.convert %arg0 : (tensor<i64>) -> tensor<i32>
    %1 = stablehlo.reshape %0 : (tensor<i32>) -> tensor<1xi32>
    %2 = stablehlo.concatenate %1, %c_5, dim = 0 : (tensor<1xi32>, tensor<1xi32>) -> tensor<2xi32>
    %3 = stablehlo.dynamic_broadcast_in_dim %cst_6, %2, dims = [] : (tensor<f64>, tensor<2xi32>) -> tensor<?x2xf64>
    %4 = stablehlo.convert %arg1 : (tensor<i64>) -> tensor<i32>
    %5 = stablehlo.reshape %4 : (tensor<i32>) -> tensor<1xi32>
    %6 = stablehlo.convert %arg0 : (tensor<i64>) -> tensor<i32>
    %7 = stablehlo.reshape %6 : (tensor<i32>) -> tensor<1xi32>
    %8 = stablehlo.concatenate %5, %7, %c_5, dim = 0 : (tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<3xi32>
    %9 = stablehlo.dynamic_broadcast_in_dim %cst_6, %8, dims = [] : (tensor<f64>, tensor<3xi32>) -> tensor<?x?x2xf64>
    %10 = stablehlo.convert %arg1 : (tensor<i64>) -> tensor<i32>
    %11 = stablehlo.reshape %10 : (tensor<i32>) -> tensor<1xi32>
    %12 = stablehlo.convert %arg0 : (tensor<i64>) -> tensor<i32>
    %13 = stablehlo.reshape %12 : (tensor<i32>) -> tensor<1xi32>
    %14 = stablehlo.concatenate %11, %13, %c_5, dim = 0 : (tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<3xi32>
    %15 = stablehlo.dynamic_broadcast_in_dim %cst_6, %14, dims = [] : (tensor<f64>, tensor<3xi32>) -> tensor<?x?x2xf64>
    %16 = stablehlo.convert %arg1 : (tensor<i64>) -> tensor<i32>
    %17 = stablehlo.reshape %16 : (tensor<i32>) -> tensor<1xi32>
    %18 = stablehlo.convert %arg0 : (tensor<i64>) -> tensor<i32>
    %19 = stablehlo.reshape %18 : (tensor<i32>) -> tensor<1xi32>
    %20 = stablehlo.concatenate %17, %19, %c_5, dim = 0 : (tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<3xi32>
    %21 = stablehlo.dynamic_broadcast_in_dim %cst_6, %20, dims = [] : (tensor<f64>, tensor<3xi32>) -> tensor<?x?x2xf64>
    %22 = stablehlo.convert %arg1 : (tensor<i64>) -> tensor<i32>
    %23 = stablehlo.reshape %22 : (tensor<i32>) -> tensor<1xi32>
    %24 = stablehlo.convert %arg0 : (tensor<i64>) -> tensor<i32>
    %25 = stablehlo.reshape %24 : (tensor<i32>) -> tensor<1xi32>
    %26 = stablehlo.concatenate %23, %25, %c_5, dim = 0 : (tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<3xi32>
    %27 = stablehlo.dynamic_broadcast_in_dim %cst_6, %26, dims = [] : (tensor<f64>, tensor<3xi32>) -> tensor<?x?x2xf64>
    %28:8 = stablehlo.while(%iterArg = %arg3, %iterArg_7 = %arg2, %iterArg_8 = %c_4, %iterArg_9 = %3, %iterArg_10 = %9, %iterArg_11 = %15, %iterArg_12 = %21, %iterArg_13 = %27) : tensor<?x?x2xf64>, tensor<2x2xf64>, tensor<i64>, tensor<?x2xf64>, tensor<?x?x2xf64>, tensor<?x?x2xf64>, tensor<?x?x2xf64>, tensor<?x?x2xf64>
    cond {
      %146 = stablehlo.compare LT, %iterArg_8, %arg1, SIGNED : (tensor<i64>, tensor<i64>) -> tensor<i1>
      stablehlo.return %146 : tensor<i1>
    } do {
      %146 = stablehlo.subtract %arg1, %iterArg_8 : tensor<i64>
      %147 = stablehlo.subtract %146, %c_3 : tensor<i64>
      %148 = func.call @dynamic_index_in_dim(%arg0, %arg1, %iterArg, %147) : (tensor<i64>, tensor<i64>, tensor<?x?x2xf64>, tensor<i64>) -> tensor<?x2xf64>
      %149:5 = func.call @closed_call(%arg0, %arg1, %iterArg_7, %iterArg_9, %148) : (tensor<i64>, tensor<i64>, tensor<2x2xf64>, tensor<?x2xf64>, tensor<?x2xf64>) -> (tensor<?x2xf64>, tensor<?x2xf64>, tensor<?x2xf64>, tensor<?x2xf64>, tensor<?x2xf64>)
      %150 = func.call @dynamic_update_index_in_dim(%arg0, %arg1, %iterArg_10, %149#1, %147) : (tensor<i64>, tensor<i64>, tensor<?x?x2xf64>, tensor<?x2xf64>, tensor<i64>) -> tensor<?x?x2xf64>
      %151 = func.call @dynamic_update_index_in_dim(%arg0, %arg1, %iterArg_11, %149#2, %147) : (tensor<i64>, tensor<i64>, tensor<?x?x2xf64>, tensor<?x2xf64>, tensor<i64>) -> tensor<?x?x2xf64>
      %152 = func.call @dynamic_update_index_in_dim(%arg0, %arg1, %iterArg_12, %149#3, %147) : (tensor<i64>, tensor<i64>, tensor<?x?x2xf64>, tensor<?x2xf64>, tensor<i64>) -> tensor<?x?x2xf64>
      %153 = func.call @dynamic_update_index_in_dim(%arg0, %arg1, %iterArg_13, %149#4, %147) : (tensor<i64>, tensor<i64>, tensor<?x?x2xf64>, tensor<?x2xf64>, tensor<i64>) -> tensor<?x?x2xf64>
      %154 = stablehlo.add %iterArg_8, %c_3 : tensor<i64>
      stablehlo.return %iterArg, %iterArg_7, %154, %149#0, %150, %151, %152, %153 : tensor<?x?x2xf64>, tensor<2x2xf64>, tensor<i64>, tensor<?x2xf64>, tensor<?x?x2xf64>, tensor<?x?x2xf64>, tensor<?x?x2xf64>, tensor<?x?x2xf64>
    }
    %29 = stablehlo.dot_general %28#4, %arg3, batching_dims = [1] x [1], contracting_dims = [2] x [2] : (tensor<?x?x2xf64>, tensor<?x?x2xf64>) -> tensor<?x?x?xf64>
    %30 = stablehlo.convert %arg1 : (tensor<i64>) -> tensor<i32>
    %31 = stablehlo.reshape %30 : (tensor<i32>) -> tensor<1xi32>
    %32 = stablehlo.convert %arg1 : (tensor<i64>) -> tensor<i32>
    %33 = stablehlo.reshape %32 : (tensor<i32>) -> tensor<1xi32>
    %34 = stablehlo.concatenate %31, %33, dim = 0 : (tensor<1xi32>, tensor<1xi32>) -> tensor<2xi32>
    %35 = stablehlo.dynamic_broadcast_in_dim %c_2, %34, dims = [] : (tensor<i1>, tensor<2xi32>) -> tensor<?x?xi1>
    %36 = call @tril(%arg0, %arg1, %35) : (tensor<i64>, tensor<i64>, tensor<?x?xi1>) -> tensor<?x?xi1>
    %37:3 = call @_where(%arg0, %arg1, %36, %29, %cst_1) : (tensor<i64>, tensor<i64>, tensor<?x?xi1>, tensor<?x?x?xf64>, tensor<f64>) -> (tensor<?x?x?xf64>, tensor<?x?x?xi1>, tensor<?x?x?xf64>)
    %38 = stablehlo.reduce(%37#0 init: %cst_0) applies stablehlo.maximum across dimensions = [2] : (tensor<?x?x?xf64>, tensor<f64>) -> tensor<?x?xf64>
    %39 = stablehlo.convert %arg0 : (tensor<i64>) -> tensor<i32>
    %40 = stablehlo.reshape %39 : (tensor<i32>) -> tensor<1xi32>
    %41 = stablehlo.convert %arg1 : (tensor<i64>) -> tensor<i32>
    %42 = stablehlo.reshape %41 : (tensor<i32>) -> tensor<1xi32>
    %43 = stablehlo.concatenate %40, %42, dim = 0 : (tensor<1xi32>, tensor<1xi32>) -> tensor<2xi32>
    %44 = stablehlo.dynamic_broadcast_in_dim %cst_0, %43, dims = [] : (tensor<f64>, tensor<2xi32>) -> tensor<?x?xf64>
    %45 = stablehlo.maximum %44, %38 : tensor<?x?xf64>
    %46 = stablehlo.convert %arg0 : (tensor<i64>) -> tensor<i32>
    %47 = stablehlo.reshape %46 : (tensor<i32>) -> tensor<1xi32>
    %48 = stablehlo.convert %arg1 : (tensor<i64>) -> tensor<i32>
    %49 = stablehlo.reshape %48 : (tensor<i32>) -> tensor<1xi32>
    %50 = stablehlo.concatenate %47, %49, %c, dim = 0 : (tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<3xi32>
    %51 = stablehlo.dynamic_broadcast_in_dim %45, %50, dims = [0, 1] : (tensor<?x?xf64>, tensor<3xi32>) -> tensor<?x?x1xf64>
    %52 = stablehlo.convert %arg0 : (tensor<i64>) -> tensor<i32>
    %53 = stablehlo.reshape %52 : (tensor<i32>) -> tensor<1xi32>
    %54 = stablehlo.convert %arg1 : (tensor<i64>) -> tensor<i32>
    %55 = stablehlo.reshape %54 : (tensor<i32>) -> tensor<1xi32>
    %56 = stablehlo.convert %arg1 : (tensor<i64>) -> tensor<i32>
    %57 = stablehlo.reshape %56 : (tensor<i32>) -> tensor<1xi32>
    %58 = stablehlo.concatenate %53, %55, %57, dim = 0 : (tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<3xi32>
    %59 = stablehlo.dynamic_broadcast_in_dim %51, %58, dims = [0, 1, 2] : (tensor<?x?x1xf64>, tensor<3xi32>) -> tensor<?x?x?xf64>
    %60 = stablehlo.subtract %37#0, %59 : tensor<?x?x?xf64>
    %61 = stablehlo.exponential %60 : tensor<?x?x?xf64>
    %62 = stablehlo.reduce(%61 init: %cst_6) applies stablehlo.add across dimensions = [2] : (tensor<?x?x?xf64>, tensor<f64>) -> tensor<?x?xf64>
    %63 = stablehlo.convert %arg0 : (tensor<i64>) -> tensor<i32>
    %64 = stablehlo.reshape %63 : (tensor<i32>) -> tensor<1xi32>
    %65 = stablehlo.convert %arg1 : (tensor<i64>) -> tensor<i32>
    %66 = stablehlo.reshape %65 : (tensor<i32>) -> tensor<1xi32>
    %67 = stablehlo.concatenate %64, %66, %c, dim = 0 : (tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<3xi32>
    %68 = stablehlo.dynamic_broadcast_in_dim %62, %67, dims = [0, 1] : (tensor<?x?xf64>, tensor<3xi32>) -> tensor<?x?x1xf64>
    %69 = stablehlo.convert %arg0 : (tensor<i64>) -> tensor<i32>
    %70 = stablehlo.reshape %69 : (tensor<i32>) -> tensor<1xi32>
    %71 = stablehlo.convert %arg1 : (tensor<i64>) -> tensor<i32>
    %72 = stablehlo.reshape %71 : (tensor<i32>) -> tensor<1xi32>
    %73 = stablehlo.convert %arg1 : (tensor<i64>) -> tensor<i32>
    %74 = stablehlo.reshape %73 : (tensor<i32>) -> tensor<1xi32>
    %75 = stablehlo.concatenate %70, %72, %74, dim = 0 : (tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<3xi32>
    %76 = stablehlo.dynamic_broadcast_in_dim %68, %75, dims = [0, 1, 2] : (tensor<?x?x1xf64>, tensor<3xi32>) -> tensor<?x?x?xf64>
    %77 = stablehlo.divide %61, %76 : tensor<?x?x?xf64>
    %78 = stablehlo.multiply %68, %68 : tensor<?x?x1xf64>
    %79 = stablehlo.convert %arg0 : (tensor<i64>) -> tensor<i32>
    %80 = stablehlo.reshape %79 : (tensor<i32>) -> tensor<1xi32>
    %81 = stablehlo.convert %arg1 : (tensor<i64>) -> tensor<i32>
    %82 = stablehlo.reshape %81 : (tensor<i32>) -> tensor<1xi32>
    %83 = stablehlo.concatenate %80, %82, %c, dim = 0 : (tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<3xi32>
    %84 = stablehlo.dynamic_broadcast_in_dim %cst, %83, dims = [] : (tensor<f64>, tensor<3xi32>) -> tensor<?x?x1xf64>
    %85 = stablehlo.divide %84, %78 : tensor<?x?x1xf64>
    %86 = stablehlo.multiply %77, %29 : tensor<?x?x?xf64>
    %87 = stablehlo.reduce(%86 init: %cst_6) applies stablehlo.add across dimensions = [0, 1, 2] : (tensor<?x?x?xf64>, tensor<f64>) -> tensor<f64>
    %88 = stablehlo.convert %arg0 : (tensor<i64>) -> tensor<i32>
    %89 = stablehlo.reshape %88 : (tensor<i32>) -> tensor<1xi32>
    %90 = stablehlo.convert %arg1 : (tensor<i64>) -> tensor<i32>
    %91 = stablehlo.reshape %90 : (tensor<i32>) -> tensor<1xi32>
    %92 = stablehlo.convert %arg1 : (tensor<i64>) -> tensor<i32>
    %93 = stablehlo.reshape %92 : (tensor<i32>) -> tensor<1xi32>
    %94 = stablehlo.concatenate %89, %91, %93, dim = 0 : (tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<3xi32>
    %95 = stablehlo.dynamic_broadcast_in_dim %cst, %94, dims = [] : (tensor<f64>, tensor<3xi32>) -> tensor<?x?x?xf64>
    %96 = stablehlo.multiply %77, %95 : tensor<?x?x?xf64>
    %97 = stablehlo.multiply %95, %29 : tensor<?x?x?xf64>
    %98 = stablehlo.convert %arg0 : (tensor<i64>) -> tensor<i32>
    %99 = stablehlo.reshape %98 : (tensor<i32>) -> tensor<1xi32>
    %100 = stablehlo.convert %arg1 : (tensor<i64>) -> tensor<i32>
    %101 = stablehlo.reshape %100 : (tensor<i32>) -> tensor<1xi32>
    %102 = stablehlo.convert %arg1 : (tensor<i64>) -> tensor<i32>
    %103 = stablehlo.reshape %102 : (tensor<i32>) -> tensor<1xi32>
    %104 = stablehlo.concatenate %99, %101, %103, dim = 0 : (tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<3xi32>
    %105 = stablehlo.dynamic_broadcast_in_dim %85, %104, dims = [0, 1, 2] : (tensor<?x?x1xf64>, tensor<3xi32>) -> tensor<?x?x?xf64>
    %106 = stablehlo.multiply %97, %105 : tensor<?x?x?xf64>
    %107 = stablehlo.multiply %106, %61 : tensor<?x?x?xf64>
    %108 = stablehlo.reduce(%107 init: %cst_6) applies stablehlo.add across dimensions = [2] : (tensor<?x?x?xf64>, tensor<f64>) -> tensor<?x?xf64>
    %109 = stablehlo.convert %arg0 : (tensor<i64>) -> tensor<i32>
    %110 = stablehlo.reshape %109 : (tensor<i32>) -> tensor<1xi32>
    %111 = stablehlo.convert %arg1 : (tensor<i64>) -> tensor<i32>
    %112 = stablehlo.reshape %111 : (tensor<i32>) -> tensor<1xi32>
    %113 = stablehlo.concatenate %110, %112, %c, dim = 0 : (tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<3xi32>
    %114 = stablehlo.dynamic_reshape %108, %113 : (tensor<?x?xf64>, tensor<3xi32>) -> tensor<?x?x1xf64>
    %115 = stablehlo.negate %114 : tensor<?x?x1xf64>
    %116 = stablehlo.convert %arg0 : (tensor<i64>) -> tensor<i32>
    %117 = stablehlo.reshape %116 : (tensor<i32>) -> tensor<1xi32>
    %118 = stablehlo.convert %arg1 : (tensor<i64>) -> tensor<i32>
    %119 = stablehlo.reshape %118 : (tensor<i32>) -> tensor<1xi32>
    %120 = stablehlo.convert %arg1 : (tensor<i64>) -> tensor<i32>
    %121 = stablehlo.reshape %120 : (tensor<i32>) -> tensor<1xi32>
    %122 = stablehlo.concatenate %117, %119, %121, dim = 0 : (tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<3xi32>
    %123 = stablehlo.dynamic_broadcast_in_dim %68, %122, dims = [0, 1, 2] : (tensor<?x?x1xf64>, tensor<3xi32>) -> tensor<?x?x?xf64>
    %124 = stablehlo.divide %97, %123 : tensor<?x?x?xf64>
    %125 = stablehlo.reduce(%115 init: %cst_6) applies stablehlo.add across dimensions = [2] : (tensor<?x?x1xf64>, tensor<f64>) -> tensor<?x?xf64>
    %126 = stablehlo.convert %arg0 : (tensor<i64>) -> tensor<i32>
    %127 = stablehlo.reshape %126 : (tensor<i32>) -> tensor<1xi32>
    %128 = stablehlo.convert %arg1 : (tensor<i64>) -> tensor<i32>
    %129 = stablehlo.reshape %128 : (tensor<i32>) -> tensor<1xi32>
    %130 = stablehlo.convert %arg1 : (tensor<i64>) -> tensor<i32>
    %131 = stablehlo.reshape %130 : (tensor<i32>) -> tensor<1xi32>
    %132 = stablehlo.concatenate %127, %129, %131, dim = 0 : (tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<3xi32>
    %133 = stablehlo.dynamic_broadcast_in_dim %125, %132, dims = [0, 1] : (tensor<?x?xf64>, tensor<3xi32>) -> tensor<?x?x?xf64>
    %134 = stablehlo.add %124, %133 : tensor<?x?x?xf64>
    %135 = stablehlo.multiply %134, %61 : tensor<?x?x?xf64>
    %136 = call @_where_0(%arg0, %arg1, %37#1, %37#2, %135) : (tensor<i64>, tensor<i64>, tensor<?x?x?xi1>, tensor<?x?x?xf64>, tensor<?x?x?xf64>) -> tensor<?x?x?xf64>
    %137 = stablehlo.add %96, %136 : tensor<?x?x?xf64>
    %138 = stablehlo.dot_general %137, %arg3, batching_dims = [0] x [1], contracting_dims = [2] x [0] : (tensor<?x?x?xf64>, tensor<?x?x2xf64>) -> tensor<?x?x2xf64>
    %139 = stablehlo.transpose %138, dims = [1, 0, 2] : (tensor<?x?x2xf64>) -> tensor<?x?x2xf64>
    %140 = stablehlo.convert %arg0 : (tensor<i64>) -> tensor<i32>
    %141 = stablehlo.reshape %140 : (tensor<i32>) -> tensor<1xi32>
    %142 = stablehlo.concatenate %141, %c_5, dim = 0 : (tensor<1xi32>, tensor<1xi32>) -> tensor<2xi32>
    %143 = stablehlo.dynamic_broadcast_in_dim %cst_6, %142, dims = [] : (tensor<f64>, tensor<2xi32>) -> tensor<?x2xf64>
    %144 = stablehlo.broadcast_in_dim %cst_6, dims = [] : (tensor<f64>) -> tensor<2x2xf64>
    %145:8 = stablehlo.while(%iterArg = %139, %iterArg_7 = %28#5, %iterArg_8 = %28#6, %iterArg_9 = %28#7, %iterArg_10 = %arg2, %iterArg_11 = %c_4, %iterArg_12 = %144, %iterArg_13 = %143) : tensor<?x?x2xf64>, tensor<?x?x2xf64>, tensor<?x?x2xf64>, tensor<?x?x2xf64>, tensor<2x2xf64>, tensor<i64>, tensor<2x2xf64>, tensor<?x2xf64>
    cond {
      %146 = stablehlo.compare LT, %iterArg_11, %arg1, SIGNED : (tensor<i64>, tensor<i64>) -> tensor<i1>
      stablehlo.return %146 : tensor<i1>
    } do {
      %146 = func.call @dynamic_index_in_dim(%arg0, %arg1, %iterArg, %iterArg_11) : (tensor<i64>, tensor<i64>, tensor<?x?x2xf64>, tensor<i64>) -> tensor<?x2xf64>
      %147 = func.call @dynamic_index_in_dim(%arg0, %arg1, %iterArg_7, %iterArg_11) : (tensor<i64>, tensor<i64>, tensor<?x?x2xf64>, tensor<i64>) -> tensor<?x2xf64>
      %148 = func.call @dynamic_index_in_dim(%arg0, %arg1, %iterArg_8, %iterArg_11) : (tensor<i64>, tensor<i64>, tensor<?x?x2xf64>, tensor<i64>) -> tensor<?x2xf64>
      %149 = func.call @dynamic_index_in_dim(%arg0, %arg1, %iterArg_9, %iterArg_11) : (tensor<i64>, tensor<i64>, tensor<?x?x2xf64>, tensor<i64>) -> tensor<?x2xf64>
      %150:2 = func.call @closed_call_1(%arg0, %arg1, %iterArg_10, %iterArg_12, %iterArg_13, %146, %147, %148, %149) : (tensor<i64>, tensor<i64>, tensor<2x2xf64>, tensor<2x2xf64>, tensor<?x2xf64>, tensor<?x2xf64>, tensor<?x2xf64>, tensor<?x2xf64>, tensor<?x2xf64>) -> (tensor<2x2xf64>, tensor<?x2xf64>)
      %151 = stablehlo.add %iterArg_11, %c_3 : tensor<i64>
      stablehlo.return %iterArg, %iterArg_7, %iterArg_8, %iterArg_9, %iterArg_10, %151, %150#0, %150#1 : tensor<?x?x2xf64>, tensor<?x?x2xf64>, tensor<?x?x2xf64>, tensor<?x?x2xf64>, tensor<2x2xf64>, tensor<i64>, tensor<2x2xf64>, tensor<?x2xf64>
    }
    return %87, %145#6 : tensor<f64>, tensor<2x2xf64>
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
  func.func private @closed_call(%arg0: tensor<i64> {jax.global_constant = "b"} loc(unknown), %arg1: tensor<i64> {jax.global_constant = "n"} loc(unknown), %arg2: tensor<2x2xf64> loc(unknown), %arg3: tensor<?x2xf64> loc(unknown), %arg4: tensor<?x2xf64> loc(unknown)) -> (tensor<?x2xf64>, tensor<?x2xf64>, tensor<?x2xf64>, tensor<?x2xf64>, tensor<?x2xf64>) {
    %c = stablehlo.constant dense<2> : tensor<1xi32>
    %cst = stablehlo.constant dense<1.000000e+00> : tensor<f64>
    %0 = stablehlo.dot_general %arg3, %arg2, contracting_dims = [1] x [0] : (tensor<?x2xf64>, tensor<2x2xf64>) -> tensor<?x2xf64>
    %1 = stablehlo.add %0, %arg4 : tensor<?x2xf64>
    %2 = stablehlo.tanh %1 : tensor<?x2xf64>
    %3 = stablehlo.convert %arg0 : (tensor<i64>) -> tensor<i32>
    %4 = stablehlo.reshape %3 : (tensor<i32>) -> tensor<1xi32>
    %5 = stablehlo.concatenate %4, %c, dim = 0 : (tensor<1xi32>, tensor<1xi32>) -> tensor<2xi32>
    %6 = stablehlo.dynamic_broadcast_in_dim %cst, %5, dims = [] : (tensor<f64>, tensor<2xi32>) -> tensor<?x2xf64>
    %7 = stablehlo.subtract %6, %2 : tensor<?x2xf64>
    return %2, %2, %arg3, %2, %7 : tensor<?x2xf64>, tensor<?x2xf64>, tensor<?x2xf64>, tensor<?x2xf64>, tensor<?x2xf64>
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
  func.func private @_where(%arg0: tensor<i64> {jax.global_constant = "b"} loc(unknown), %arg1: tensor<i64> {jax.global_constant = "n"} loc(unknown), %arg2: tensor<?x?xi1> loc(unknown), %arg3: tensor<?x?x?xf64> loc(unknown), %arg4: tensor<f64> loc(unknown)) -> (tensor<?x?x?xf64>, tensor<?x?x?xi1>, tensor<?x?x?xf64>) {
    %cst = stablehlo.constant dense<0.000000e+00> : tensor<f64>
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
    %18 = stablehlo.convert %arg0 : (tensor<i64>) -> tensor<i32>
    %19 = stablehlo.reshape %18 : (tensor<i32>) -> tensor<1xi32>
    %20 = stablehlo.convert %arg1 : (tensor<i64>) -> tensor<i32>
    %21 = stablehlo.reshape %20 : (tensor<i32>) -> tensor<1xi32>
    %22 = stablehlo.convert %arg1 : (tensor<i64>) -> tensor<i32>
    %23 = stablehlo.reshape %22 : (tensor<i32>) -> tensor<1xi32>
    %24 = stablehlo.concatenate %19, %21, %23, dim = 0 : (tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<3xi32>
    %25 = stablehlo.dynamic_broadcast_in_dim %cst, %24, dims = [] : (tensor<f64>, tensor<3xi32>) -> tensor<?x?x?xf64>
    return %17, %8, %25 : tensor<?x?x?xf64>, tensor<?x?x?xi1>, tensor<?x?x?xf64>
  }
  func.func private @_where_0(%arg0: tensor<i64> {jax.global_constant = "b"} loc(unknown), %arg1: tensor<i64> {jax.global_constant = "n"} loc(unknown), %arg2: tensor<?x?x?xi1> loc(unknown), %arg3: tensor<?x?x?xf64> loc(unknown), %arg4: tensor<?x?x?xf64> loc(unknown)) -> tensor<?x?x?xf64> {
    %cst = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %0 = stablehlo.convert %arg0 : (tensor<i64>) -> tensor<i32>
    %1 = stablehlo.reshape %0 : (tensor<i32>) -> tensor<1xi32>
    %2 = stablehlo.convert %arg1 : (tensor<i64>) -> tensor<i32>
    %3 = stablehlo.reshape %2 : (tensor<i32>) -> tensor<1xi32>
    %4 = stablehlo.convert %arg1 : (tensor<i64>) -> tensor<i32>
    %5 = stablehlo.reshape %4 : (tensor<i32>) -> tensor<1xi32>
    %6 = stablehlo.concatenate %1, %3, %5, dim = 0 : (tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<3xi32>
    %7 = stablehlo.dynamic_broadcast_in_dim %cst, %6, dims = [] : (tensor<f64>, tensor<3xi32>) -> tensor<?x?x?xf64>
    %8 = stablehlo.select %arg2, %arg4, %7 : tensor<?x?x?xi1>, tensor<?x?x?xf64>
    return %8 : tensor<?x?x?xf64>
  }
  func.func private @closed_call_1(%arg0: tensor<i64> {jax.global_constant = "b"} loc(unknown), %arg1: tensor<i64> {jax.global_constant = "n"} loc(unknown), %arg2: tensor<2x2xf64> loc(unknown), %arg3: tensor<2x2xf64> loc(unknown), %arg4: tensor<?x2xf64> loc(unknown), %arg5: tensor<?x2xf64> loc(unknown), %arg6: tensor<?x2xf64> loc(unknown), %arg7: tensor<?x2xf64> loc(unknown), %arg8: tensor<?x2xf64> loc(unknown)) -> (tensor<2x2xf64>, tensor<?x2xf64>) {
    %0 = stablehlo.add %arg4, %arg5 : tensor<?x2xf64>
    %1 = stablehlo.multiply %0, %arg8 : tensor<?x2xf64>
    %2 = stablehlo.multiply %1, %arg7 : tensor<?x2xf64>
    %3 = stablehlo.add %1, %2 : tensor<?x2xf64>
    %4 = stablehlo.dot_general %3, %arg6, contracting_dims = [0] x [0] : (tensor<?x2xf64>, tensor<?x2xf64>) -> tensor<2x2xf64>
    %5 = stablehlo.transpose %4, dims = [1, 0] : (tensor<2x2xf64>) -> tensor<2x2xf64>
    %6 = stablehlo.add %arg3, %5 : tensor<2x2xf64>
    %7 = stablehlo.dot_general %3, %arg2, contracting_dims = [1] x [1] : (tensor<?x2xf64>, tensor<2x2xf64>) -> tensor<?x2xf64>
    return %6, %7 : tensor<2x2xf64>, tensor<?x2xf64>
  }
}
