// Checks itself on 2 replicas of 2 partitions. Process p, which is partition p % 2 of replica
// p / 2, starts with [10 p + 1, 10 p + 2], and compares each result with row p of a table.
module attributes {mhlo.num_partitions = 2 : i32, mhlo.num_replicas = 2 : i32} {
  func.func private @process() -> tensor<ui32> {
    %replica = stablehlo.replica_id : tensor<ui32>
    %partition = stablehlo.partition_id : tensor<ui32>
    %first = stablehlo.add %replica, %replica : tensor<ui32>
    %p = stablehlo.add %first, %partition : tensor<ui32>
    return %p : tensor<ui32>
  }
  func.func private @mine(%table: tensor<4x2xi32>) -> tensor<2xi32> {
    %p = call @process() : () -> tensor<ui32>
    %zero = stablehlo.constant dense<0> : tensor<ui32>
    %row = stablehlo.dynamic_slice %table, %p, %zero, sizes = [1, 2] : (tensor<4x2xi32>, tensor<ui32>, tensor<ui32>) -> tensor<1x2xi32>
    %flat = stablehlo.reshape %row : (tensor<1x2xi32>) -> tensor<2xi32>
    return %flat : tensor<2xi32>
  }
  func.func private @expect(%actual: tensor<2xi32>, %table: tensor<4x2xi32>) {
    %expected = call @mine(%table) : (tensor<4x2xi32>) -> tensor<2xi32>
    stablehlo.custom_call @check.expect_eq(%actual, %expected) {has_side_effect = true} : (tensor<2xi32>, tensor<2xi32>) -> ()
    return
  }
  func.func public @main() {
    %all = stablehlo.constant dense<[[1, 2], [11, 12], [21, 22], [31, 32]]> : tensor<4x2xi32>
    %x = call @mine(%all) : (tensor<4x2xi32>) -> tensor<2xi32>
    %head = stablehlo.slice %x [0:1] : (tensor<2xi32>) -> tensor<1xi32>

    // Without a channel, groups are of replicas, and each partition has its own.
    %r0 = "stablehlo.all_reduce"(%x) <{replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>}> ({
    ^bb0(%a: tensor<i32>, %b: tensor<i32>):
      %c = stablehlo.add %a, %b : tensor<i32>
      stablehlo.return %c : tensor<i32>
    }) : (tensor<2xi32>) -> tensor<2xi32>
    %e0 = stablehlo.constant dense<[[22, 24], [42, 44], [22, 24], [42, 44]]> : tensor<4x2xi32>
    call @expect(%r0, %e0) : (tensor<2xi32>, tensor<4x2xi32>) -> ()

    // With one, a replica brings all its partitions.
    %r1 = "stablehlo.all_reduce"(%x) <{channel_handle = #stablehlo.channel_handle<handle = 1, type = 1>, replica_groups = dense<[[0], [1]]> : tensor<2x1xi64>}> ({
    ^bb0(%a: tensor<i32>, %b: tensor<i32>):
      %c = stablehlo.add %a, %b : tensor<i32>
      stablehlo.return %c : tensor<i32>
    }) : (tensor<2xi32>) -> tensor<2xi32>
    %e1 = stablehlo.constant dense<[[12, 14], [12, 14], [52, 54], [52, 54]]> : tensor<4x2xi32>
    call @expect(%r1, %e1) : (tensor<2xi32>, tensor<4x2xi32>) -> ()

    // Groups of different sizes are padded.
    %r2 = "stablehlo.all_reduce"(%x) <{channel_handle = #stablehlo.channel_handle<handle = 1, type = 1>, replica_groups = dense<[[3, 0, 1], [2, -1, -1]]> : tensor<2x3xi64>, use_global_device_ids}> ({
    ^bb0(%a: tensor<i32>, %b: tensor<i32>):
      %c = stablehlo.add %a, %b : tensor<i32>
      stablehlo.return %c : tensor<i32>
    }) : (tensor<2xi32>) -> tensor<2xi32>
    %e2 = stablehlo.constant dense<[[43, 46], [43, 46], [21, 22], [43, 46]]> : tensor<4x2xi32>
    call @expect(%r2, %e2) : (tensor<2xi32>, tensor<4x2xi32>) -> ()

    // Any other body is applied in the order of the group.
    %r3 = "stablehlo.all_reduce"(%x) <{replica_groups = dense<[[1, 0]]> : tensor<1x2xi64>}> ({
    ^bb0(%a: tensor<i32>, %b: tensor<i32>):
      %twice = stablehlo.add %a, %a : tensor<i32>
      %c = stablehlo.add %twice, %b : tensor<i32>
      stablehlo.return %c : tensor<i32>
    }) : (tensor<2xi32>) -> tensor<2xi32>
    %e3 = stablehlo.constant dense<[[43, 46], [73, 76], [43, 46], [73, 76]]> : tensor<4x2xi32>
    call @expect(%r3, %e3) : (tensor<2xi32>, tensor<4x2xi32>) -> ()

    %r4 = "stablehlo.all_gather"(%head) <{all_gather_dim = 0 : i64, channel_handle = #stablehlo.channel_handle<handle = 1, type = 1>, replica_groups = dense<[[3, 0], [1, 2]]> : tensor<2x2xi64>, use_global_device_ids}> : (tensor<1xi32>) -> tensor<2xi32>
    %e4 = stablehlo.constant dense<[[31, 1], [11, 21], [11, 21], [31, 1]]> : tensor<4x2xi32>
    call @expect(%r4, %e4) : (tensor<2xi32>, tensor<4x2xi32>) -> ()

    // For these three, a channel makes the numbers those of partitions.
    %r5 = "stablehlo.all_to_all"(%x) <{channel_handle = #stablehlo.channel_handle<handle = 1, type = 1>, concat_dimension = 0 : i64, replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>, split_count = 2 : i64, split_dimension = 0 : i64}> : (tensor<2xi32>) -> tensor<2xi32>
    %e5 = stablehlo.constant dense<[[1, 11], [2, 12], [21, 31], [22, 32]]> : tensor<4x2xi32>
    call @expect(%r5, %e5) : (tensor<2xi32>, tensor<4x2xi32>) -> ()

    %r6 = "stablehlo.collective_permute"(%x) <{channel_handle = #stablehlo.channel_handle<handle = 1, type = 1>, source_target_pairs = dense<[[0, 1]]> : tensor<1x2xi64>}> : (tensor<2xi32>) -> tensor<2xi32>
    %e6 = stablehlo.constant dense<[[0, 0], [1, 2], [0, 0], [21, 22]]> : tensor<4x2xi32>
    call @expect(%r6, %e6) : (tensor<2xi32>, tensor<4x2xi32>) -> ()

    %r7 = "stablehlo.collective_broadcast"(%x) <{channel_handle = #stablehlo.channel_handle<handle = 1, type = 1>, replica_groups = dense<[[1, 0]]> : tensor<1x2xi64>}> : (tensor<2xi32>) -> tensor<2xi32>
    %e7 = stablehlo.constant dense<[[11, 12], [11, 12], [31, 32], [31, 32]]> : tensor<4x2xi32>
    call @expect(%r7, %e7) : (tensor<2xi32>, tensor<4x2xi32>) -> ()

    %r8 = "stablehlo.collective_permute"(%x) <{source_target_pairs = dense<[[1, 0]]> : tensor<1x2xi64>}> : (tensor<2xi32>) -> tensor<2xi32>
    %e8 = stablehlo.constant dense<[[21, 22], [31, 32], [0, 0], [0, 0]]> : tensor<4x2xi32>
    call @expect(%r8, %e8) : (tensor<2xi32>, tensor<4x2xi32>) -> ()
    return
  }
}
