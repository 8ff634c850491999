#include "stablehlo/bytecode/ops.h"

#include <llvm/ADT/StringMap.h>

namespace top::ir::hlo::bytecode {
namespace {

struct Row {
  llvm::StringLiteral ops, properties;
};

/// Every version of each VHLO op that has properties and that Top translates. MLIR stores them in
/// the alphabetical order of their names. The later versions of an op only add to what it can do,
/// so one rule serves them all.
constexpr auto vhloOps = std::to_array<Row>({
    {"all_gather_v1 all_gather_v2",
     "all_gather_dim channel_id replica_groups use_global_device_ids"},
    {"all_reduce_v1 all_reduce_v2", "channel_id replica_groups use_global_device_ids"},
    {"all_to_all_v1 all_to_all_v2",
     "channel_id concat_dimension replica_groups split_count split_dimension"},
    {"batch_norm_grad_v1 batch_norm_inference_v1 batch_norm_training_v1", "epsilon feature_index"},
    {"broadcast_in_dim_v1", "broadcast_dimensions"},
    {"broadcast_v1", "broadcast_sizes"},
    {"call_v1", "callee"},
    {"cbrt_v2 cosine_v2 dot_v1 exp2_v1 exponential_minus_one_v2 exponential_v2 log2_v1 "
     "log_plus_one_v2 log_v2 logistic_v2 rsqrt_v2 sine_v2 sqrt_v2 tan_v2 tanh_v2",
     "-"},
    {"cholesky_v1", "lower"},
    {"collective_broadcast_v1", "channel_id replica_groups"},
    {"collective_broadcast_v2", "channel_id has_dynamic_root replica_groups"},
    {"collective_permute_v1", "channel_id source_target_pairs"},
    {"compare_v1", "compare_type comparison_direction"},
    {"composite_v1 composite_v2", "composite_attributes decomposition name -"},
    {"concatenate_v1 get_dimension_size_v1 set_dimension_size_v1", "dimension"},
    {"constant_v1", "value"},
    {"convolution_v1 dynamic_conv_v1",
     "batch_group_count feature_group_count input_batch_dimension input_feature_dimension "
     "input_spatial_dimensions kernel_input_feature_dimension kernel_output_feature_dimension "
     "kernel_spatial_dimensions lhs_dilation output_batch_dimension output_feature_dimension "
     "output_spatial_dimensions padding - rhs_dilation window_reversal window_strides"},
    {"custom_call_v1",
     "- backend_config call_target_name called_computations has_side_effect - - -"},
    {"custom_call_v2",
     "- backend_config call_target_name called_computations has_side_effect - - - -"},
    {"dot_general_v1", "lhs_batching_dimensions lhs_contracting_dimensions - "
                       "rhs_batching_dimensions rhs_contracting_dimensions"},
    {"dot_general_v2", "- - lhs_batching_dimensions - lhs_contracting_dimensions - - - "
                       "rhs_batching_dimensions - rhs_contracting_dimensions -"},
    {"dot_general_v3", "- - - lhs_batching_dimensions - lhs_contracting_dimensions - - - "
                       "rhs_batching_dimensions - rhs_contracting_dimensions - -"},
    {"dynamic_broadcast_in_dim_v1", "broadcast_dimensions - -"},
    {"dynamic_conv_v2",
     "batch_group_count feature_group_count input_batch_dimension input_feature_dimension "
     "input_spatial_dimensions kernel_input_feature_dimension kernel_output_feature_dimension "
     "kernel_spatial_dimensions lhs_dilation output_batch_dimension output_feature_dimension "
     "output_spatial_dimensions - rhs_dilation window_reversal window_strides"},
    {"dynamic_gather_v1", "collapsed_slice_dims index_vector_dim - offset_dims start_index_map"},
    {"dynamic_gather_v2", "collapsed_slice_dims index_vector_dim - offset_dims "
                          "operand_batching_dims start_index_map start_indices_batching_dims"},
    {"dynamic_iota_v1 iota_v1", "iota_dimension"},
    {"dynamic_slice_v1", "slice_sizes"},
    {"einsum_v1 unary_einsum_v1", "einsum_config"},
    {"fft_v1", "fft_length fft_type"},
    {"func_v1", "arg_attrs - res_attrs sym_name sym_visibility"},
    {"gather_v1",
     "collapsed_slice_dims index_vector_dim - offset_dims slice_sizes start_index_map"},
    {"gather_v2", "collapsed_slice_dims index_vector_dim - offset_dims operand_batching_dims "
                  "slice_sizes start_index_map start_indices_batching_dims"},
    {"get_tuple_element_v1", "index"},
    {"map_v1 reduce_v1 reverse_v1", "dimensions"},
    {"pad_v1", "edge_padding_high edge_padding_low interior_padding"},
    {"reduce_precision_v1", "exponent_bits mantissa_bits"},
    {"reduce_scatter_v1", "channel_id replica_groups scatter_dimension use_global_device_ids"},
    {"reduce_window_v1",
     "base_dilations padding window_dilations window_dimensions window_strides"},
    {"rng_bit_generator_v1", "rng_algorithm"},
    {"scatter_v1", "index_vector_dim - inserted_window_dims scatter_dims_to_operand_dims "
                   "unique_indices update_window_dims"},
    {"scatter_v2",
     "index_vector_dim - input_batching_dims inserted_window_dims scatter_dims_to_operand_dims "
     "scatter_indices_batching_dims unique_indices update_window_dims"},
    {"select_and_scatter_v1", "padding window_dimensions window_strides"},
    {"slice_v1", "limit_indices start_indices strides"},
    {"sort_v1", "dimension -"},
    {"torch_index_select_v1", "batch_dims dim"},
    {"transpose_v1", "permutation"},
    {"triangular_solve_v1", "left_side lower transpose_a unit_diagonal"},
});

/// A portable artifact may mix these with VHLO.
constexpr auto otherOps = std::to_array<Row>({
    {"builtin.module", "sym_name?"},
    {"sdy.constant", "value"},
    {"sdy.manual_computation", "in_shardings manual_axes out_shardings"},
    {"sdy.mesh", "mesh sym_name"},
    {"sdy.reshard", "sharding"},
    {"sdy.sharding_constraint", "sharding"},
});

} // namespace

std::optional<llvm::SmallVector<llvm::StringRef>> propertiesOf(llvm::StringRef op) {
  static const llvm::StringMap<llvm::StringRef> table = [] {
    llvm::StringMap<llvm::StringRef> all;
    for (const Row& row : vhloOps)
      for (const llvm::StringRef name : llvm::split(row.ops, ' '))
        all["vhlo." + name.str()] = row.properties;
    for (const Row& row : otherOps) all[row.ops] = row.properties;
    return all;
  }();
  const auto found = table.find(op);
  if (found == table.end()) return std::nullopt;
  return llvm::to_vector(llvm::split(found->second, ' '));
}

std::string unversioned(llvm::StringRef op, bool hasProperties) {
  llvm::StringRef name = op;
  const bool isKnown = propertiesOf(op) || (op.ends_with("_v1") && !hasProperties);
  if (!name.consume_front("vhlo.") || !isKnown) return op.str();
  name = name.rsplit('_').first;
  return (name == "func" || name == "call" ? "func." : "stablehlo.") + name.str();
}

} // namespace top::ir::hlo::bytecode
