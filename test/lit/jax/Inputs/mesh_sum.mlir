module @jit_mesh_sum attributes {mhlo.num_partitions = 4 : i32, mhlo.num_replicas = 1 : i32} {
  sdy.mesh @mesh = <["a"=2, "b"=2]> {stablehlo.mesh = {axes = [{name = "a", size = 2 : i64}, {name = "b", size = 2 : i64}]}}
  sdy.mesh @mesh_0 = <["a"=2, "b"=2]> {stablehlo.mesh = {axes = [{name = "a", size = 2 : i64}, {name = "b", size = 2 : i64}]}}
  func.func public @main(%arg0: tensor<2x2xf64>) -> (tensor<f64> {jax.result_info = "result"}) {
    %cst = stablehlo.constant dense<[1.000000e+00, 1.000000e+01]> : tensor<2xf64>
    %0 = sdy.manual_computation(%arg0) in_shardings=[<@mesh, [{"a"}, {"b"}]>] out_shardings=[<@mesh, [{}, {"b"}]>] manual_axes={"a", "b"} (%arg1: tensor<1x1xf64>) {
      %4 = stablehlo.multiply %arg1, %arg1 : tensor<1x1xf64>
      %5 = "stablehlo.all_reduce"(%4) <{channel_handle = #stablehlo.channel_handle<handle = 1, type = 1>, replica_groups = #stablehlo.replica_group_mesh_axes<mesh = @mesh_0, axes = [#stablehlo.axis_ref<name = "a">]>, use_global_device_ids}> ({
      ^bb0(%arg2: tensor<f64>, %arg3: tensor<f64>):
        %6 = stablehlo.add %arg2, %arg3 : tensor<f64>
        stablehlo.return %6 : tensor<f64>
      }) : (tensor<1x1xf64>) -> tensor<1x1xf64>
      sdy.return %5 : tensor<1x1xf64>
    } : (tensor<2x2xf64>) -> tensor<1x2xf64>
    %1 = stablehlo.broadcast_in_dim %cst, dims = [1] : (tensor<2xf64>) -> tensor<1x2xf64>
    %2 = stablehlo.multiply %0, %1 : tensor<1x2xf64>
    %cst_0 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %3 = stablehlo.reduce(%2 init: %cst_0) applies stablehlo.add across dimensions = [0, 1] : (tensor<1x2xf64>, tensor<f64>) -> tensor<f64>
    return %3 : tensor<f64>
  }
}
