// From shard_map.py, with JAX 0.10.2.
// answer: 29736
// answer: [[1358, -2959, -238, 15792], [648, 62, -1786, 1017]]
// answer: [[1431, 196], [10, -71], [13479, 617], [-6378, 1026]]
module @jit_loss attributes {mhlo.num_partitions = 4 : i32, mhlo.num_replicas = 1 : i32} {
  sdy.mesh @mesh = <["a"=2, "b"=2]> {stablehlo.mesh = {axes = [{name = "a", size = 2 : i64}, {name = "b", size = 2 : i64}]}}
  func.func public @main(%arg0: tensor<2x4xf32>, %arg1: tensor<4x2xf32>) -> (tensor<f32> {jax.result_info = "result"}) {
    %0:2 = sdy.manual_computation(%arg0, %arg1) in_shardings=[<@mesh, [{}, {}]>, <@mesh, [{"b", "a"}, {}]>] out_shardings=[<@mesh, []>, <@mesh, [{"a"}, {"b"}]>] manual_axes={"a", "b"} (%arg2: tensor<2x4xf32>, %arg3: tensor<1x2xf32>) {
      %10 = stablehlo.dot_general %arg3, %arg2, contracting_dims = [1] x [0], precision = [DEFAULT, DEFAULT] : (tensor<1x2xf32>, tensor<2x4xf32>) -> tensor<1x4xf32>
      %11 = chlo.square %10 : tensor<1x4xf32> -> tensor<1x4xf32>
      %c = stablehlo.constant dense<1> : tensor<ui32>
      %c_1 = stablehlo.constant dense<2> : tensor<ui32>
      %12 = stablehlo.partition_id : tensor<ui32>
      %13 = stablehlo.divide %12, %c : tensor<ui32>
      %14 = stablehlo.remainder %13, %c_1 : tensor<ui32>
      %15 = stablehlo.convert %14 : (tensor<ui32>) -> tensor<i32>
      %16 = stablehlo.convert %15 : (tensor<i32>) -> tensor<f32>
      %17 = stablehlo.broadcast_in_dim %16, dims = [] : (tensor<f32>) -> tensor<1x4xf32>
      %18 = stablehlo.add %11, %17 : tensor<1x4xf32>
      %19 = "stablehlo.collective_permute"(%18) <{channel_handle = #stablehlo.channel_handle<handle = 1, type = 1>, source_target_pairs = dense<[[0, 2], [2, 0], [1, 3], [3, 1]]> : tensor<4x2xi64>}> : (tensor<1x4xf32>) -> tensor<1x4xf32>
      %20 = "stablehlo.all_gather"(%19) <{all_gather_dim = 1 : i64, channel_handle = #stablehlo.channel_handle<handle = 1, type = 1>, replica_groups = dense<[[0, 1], [2, 3]]> : tensor<2x2xi64>, use_global_device_ids}> : (tensor<1x4xf32>) -> tensor<1x8xf32>
      %21 = stablehlo.iota dim = 0 : tensor<8xi32>
      %22 = stablehlo.convert %21 : (tensor<8xi32>) -> tensor<8xf32>
      %23 = stablehlo.broadcast_in_dim %22, dims = [1] : (tensor<8xf32>) -> tensor<1x8xf32>
      %24 = stablehlo.multiply %20, %23 : tensor<1x8xf32>
      %25 = "stablehlo.reduce_scatter"(%24) <{channel_handle = #stablehlo.channel_handle<handle = 1, type = 1>, replica_groups = dense<[[0, 1], [2, 3]]> : tensor<2x2xi64>, scatter_dimension = 1 : i64, use_global_device_ids}> ({
      ^bb0(%arg4: tensor<f32>, %arg5: tensor<f32>):
        %30 = stablehlo.add %arg4, %arg5 : tensor<f32>
        stablehlo.return %30 : tensor<f32>
      }) : (tensor<1x8xf32>) -> tensor<1x4xf32>
      %26 = "stablehlo.all_to_all"(%25) <{channel_handle = #stablehlo.channel_handle<handle = 1, type = 1>, concat_dimension = 0 : i64, replica_groups = dense<[[0, 2], [1, 3]]> : tensor<2x2xi64>, split_count = 2 : i64, split_dimension = 1 : i64}> : (tensor<1x4xf32>) -> tensor<2x2xf32>
      %cst_2 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
      %27 = stablehlo.reduce(%26 init: %cst_2) applies stablehlo.add across dimensions = [0, 1] : (tensor<2x2xf32>, tensor<f32>) -> tensor<f32>
      %28 = "stablehlo.all_reduce"(%27) <{channel_handle = #stablehlo.channel_handle<handle = 1, type = 1>, replica_groups = dense<[[0, 1, 2, 3]]> : tensor<1x4xi64>, use_global_device_ids}> ({
      ^bb0(%arg4: tensor<f32>, %arg5: tensor<f32>):
        %30 = stablehlo.add %arg4, %arg5 : tensor<f32>
        stablehlo.return %30 : tensor<f32>
      }) : (tensor<f32>) -> tensor<f32>
      %cst_3 = stablehlo.constant dense<4.000000e+00> : tensor<f32>
      %29 = stablehlo.divide %28, %cst_3 : tensor<f32>
      sdy.return %29, %26 : tensor<f32>, tensor<2x2xf32>
    } : (tensor<2x4xf32>, tensor<4x2xf32>) -> (tensor<f32>, tensor<4x4xf32>)
    %1 = stablehlo.iota dim = 0 : tensor<16xi32>
    %2 = stablehlo.reshape %1 : (tensor<16xi32>) -> tensor<4x4xi32>
    %3 = stablehlo.convert %2 : (tensor<4x4xi32>) -> tensor<4x4xf32>
    %4 = stablehlo.multiply %0#1, %3 : tensor<4x4xf32>
    %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %5 = stablehlo.reduce(%4 init: %cst) applies stablehlo.add across dimensions = [0, 1] : (tensor<4x4xf32>, tensor<f32>) -> tensor<f32>
    %6 = stablehlo.add %0#0, %5 : tensor<f32>
    %7 = stablehlo.multiply %arg0, %arg0 : tensor<2x4xf32>
    %cst_0 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %8 = stablehlo.reduce(%7 init: %cst_0) applies stablehlo.add across dimensions = [0, 1] : (tensor<2x4xf32>, tensor<f32>) -> tensor<f32>
    %9 = stablehlo.add %6, %8 : tensor<f32>
    return %9 : tensor<f32>
  }
}
