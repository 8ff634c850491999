#include "model.h"

#include <numeric>

namespace gpt2 {
namespace {

using top::all;
using top::Array;
using top::Dim;

/// A long prompt is read in pieces, so that little of the attention is spent on masked tokens.
constexpr std::size_t piece = 128;

/// One layer's keys and values, each `[head, position, feature]`.
struct Memory {
  Array keys, values;
};
using Cache = std::vector<Memory>;

/// `x` times a matrix that has a row for each output.
Array project(const Array& x, const Array& w) {
  if (!top::is_quantized(w.dtype())) return top::dot_general(x, w, {-1, -1});
  return top::quantized_matmul(top::quantize(x, top::q8_0), w);
}

Array normalize(const Array& x, const Affine& norm) { return top::layer_norm(x, norm.w, norm.b); }

Array look_up(const Array& table, const Array& rows) {
  const Array found = table[rows];
  return top::is_quantized(found.dtype()) ? top::dequantize(found) : found.astype(top::f32);
}

/// Adds the new tokens to `memory` after the `past` that it holds, and attends to them all.
Array attend(const Array& qkv, Memory& memory, Dim past) {
  const Dim count = qkv.shape(0), heads = memory.keys.shape(0), features = memory.keys.shape(2);
  const Array parts = top::transpose(qkv.reshape({count, 3, heads, features}), {1, 2, 0, 3});
  memory.keys = top::dynamic_update_slice(memory.keys, parts[1], {0, past, 0});
  memory.values = top::dynamic_update_slice(memory.values, parts[2], {0, past, 0});
  const auto filled = [&](const Array& x) {
    return top::slice(x, {0, 0, 0}, {heads, past + count, features});
  };

  const Array queries = parts[0] / std::sqrt(static_cast<double>(features));
  const Array scores = top::dot_general(queries, filled(memory.keys), {2, 2, 0, 0});
  const top::Shape pairs{count, past + count};
  const Array visible = top::iota(top::i32, pairs, 1) <= top::iota(top::i32, pairs, 0) + past;
  const Array shares = top::softmax(top::where(visible, scores, -INFINITY));
  const Array mixed = top::matmul(shares, filled(memory.values));
  return top::transpose(mixed, {1, 0, 2}).reshape({count, heads * features});
}

/// The hidden state after each of `tokens`, which come after `past` others.
Array transform(const Weights& weights, Cache& cache, const Array& tokens, Dim past) {
  const auto linear = [&](const Array& x, const Affine& layer) {
    return (weights.rows_are_outputs ? project(x, layer.w) : top::matmul(x, layer.w)) + layer.b;
  };
  Array x = look_up(weights.tokens, tokens) +
            look_up(weights.positions, top::iota(top::i32, tokens.shape()) + past);
  for (auto memory = cache.begin(); const Layer& layer : weights.layers) {
    const Array qkv = linear(normalize(x, layer.attention_norm), layer.qkv);
    x += linear(attend(qkv, *memory++, past), layer.attention_out);
    x += linear(top::gelu(linear(normalize(x, layer.mlp_norm), layer.up)), layer.down);
  }
  return x;
}

template <class Tree>
std::vector<top::Buffer> buffers_of(const Tree& tree, top::Device device) {
  std::vector<top::Buffer> buffers;
  for (const Array& leaf : top::tree_leaves(tree)) buffers.push_back(leaf.buffer().to(device));
  return buffers;
}

} // namespace

Weights load_weights(const std::string& path, int heads) {
  const std::map<std::string, Array> file = top::load_all(path, {.map = true});
  const bool from_llama = file.contains("token_embd.weight");
  const std::string prefix = file.contains("transformer.wte.weight") ? "transformer." : "";
  const auto get = [&](const std::string& name) {
    if (!file.contains(name)) throw std::runtime_error(path + " has no array " + name);
    return file.at(name);
  };
  const auto affine = [&](const std::string& name, const std::string& llama_name) {
    const std::string stem = from_llama ? llama_name : prefix + name;
    return Affine{get(stem + ".weight"), get(stem + ".bias")};
  };

  Weights weights{.tokens = get(from_llama ? "token_embd.weight" : prefix + "wte.weight"),
                  .positions = get(from_llama ? "position_embd.weight" : prefix + "wpe.weight"),
                  .norm = affine("ln_f", "output_norm"),
                  .heads = heads};
  weights.output = file.contains("output.weight") ? get("output.weight") : weights.tokens;
  for (int number = 0;; ++number) {
    const std::string h = fmt::format("h.{}.", number), blk = fmt::format("blk.{}.", number);
    const std::string first = from_llama ? blk + "attn_norm.bias" : prefix + h + "ln_1.bias";
    if (number > 0 && !file.contains(first)) break;
    weights.layers.push_back(
        {affine(h + "ln_1", blk + "attn_norm"), affine(h + "attn.c_attn", blk + "attn_qkv"),
         affine(h + "attn.c_proj", blk + "attn_output"), affine(h + "ln_2", blk + "ffn_norm"),
         affine(h + "mlp.c_fc", blk + "ffn_up"), affine(h + "mlp.c_proj", blk + "ffn_down")});
  }
  weights.rows_are_outputs = weights.layers[0].qkv.w.shape(1) == weights.tokens.shape(1);
  return weights;
}

Weights quantized(Weights weights, top::DType type) {
  const auto quantize = top::jit([type](const Array& w, top::Static<bool> transpose) {
    const Array values = top::is_quantized(w.dtype()) ? top::dequantize(w) : w;
    return top::quantize(transpose.value ? values.transpose() : values, type);
  });
  const top::Static<bool> transpose{!std::exchange(weights.rows_are_outputs, true)};
  for (Layer& layer : weights.layers)
    for (Affine* linear : {&layer.qkv, &layer.attention_out, &layer.up, &layer.down})
      linear->w = quantize(linear->w, transpose);
  // A few features of the last state are huge, and would magnify the error of four bits.
  if (!top::is_quantized(weights.output.dtype()))
    weights.output = top::quantize(weights.output, top::q8_0);
  return weights;
}

Model::Model(const Weights& weights, const Options& options)
    : options_(options), context_(weights.positions.shape(0).value()),
      weights_(buffers_of(weights, options.device)) {
  const top::Shape shape{weights.heads, context_, weights.tokens.shape(1) / weights.heads};
  Cache empty(weights.layers.size());
  for (Memory& memory : empty) memory = {top::zeros(shape), top::zeros(shape)};
  cache_ = buffers_of(empty, options.device);

  // The numbers of tokens, old and new, are symbols. An empty array carries the first of them.
  const auto step = [&](Cache cache, const Weights& given, const Array& past, const Array& tokens) {
    Array x = transform(given, cache, tokens, past.shape(0));
    if (!options.all_logits) x = x(top::slice(x.shape(0) - 1, x.shape(0)), all);
    return std::pair{cache, project(normalize(x, given.norm), given.output)};
  };
  const top::Graph graph = top::trace(step, empty, weights, top::spec(top::bool_, {"past", 0}),
                                      top::spec(top::i32, {"count"}));
  top::CompileOptions compile{.device = options.device};
  compile.donate.resize(cache_.size());
  std::iota(compile.donate.begin(), compile.donate.end(), 0);
  entry_ = graph.compile(compile).entry();
}

std::vector<float> Model::read(std::span<const std::int32_t> tokens) {
  if (tokens.empty() || std::ssize(tokens) > room())
    throw std::runtime_error(
        fmt::format("cannot read {} tokens, with room for {}", tokens.size(), room()));
  std::vector<float> logits;
  for (std::size_t count = 0; !tokens.empty(); tokens = tokens.subspan(count)) {
    count = std::min(tokens.size(), piece);
    // The call is the cache's only owner, so it updates the cache in place.
    std::vector<top::Buffer> arguments = std::move(cache_);
    arguments.insert(arguments.end(), weights_.begin(), weights_.end());
    arguments.push_back(top::Buffer::allocate({top::bool_, {seen_, 0}}).to(options_.device));
    arguments.push_back(
        top::Buffer::copy_of({top::i32, {count}}, tokens.data()).to(options_.device));
    cache_ = entry_.consume(arguments);
    seen_ += static_cast<std::int64_t>(count);

    const top::Buffer latest = cache_.back().to(top::Device());
    cache_.pop_back();
    if (!options_.all_logits) logits.clear();
    logits.insert(logits.end(), latest.elements<float>().begin(), latest.elements<float>().end());
  }
  return logits;
}

} // namespace gpt2
