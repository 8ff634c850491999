#include "weight_roles.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/Regex.h>

#include <algorithm>

namespace top::tool {
namespace {

/// For a checkpoint with names of its own: no other axis is as long as a vocabulary.
bool spansVocabulary(const Shape& shape) {
  constexpr int64_t fewestTokens = 10'000, tokensPerFeature = 8;
  if (shape.size() != 2) return false;
  const auto [features, tokens] = std::minmax({shape[0].value(), shape[1].value()});
  return tokens >= fewestTokens && tokens / tokensPerFeature >= features;
}

} // namespace

std::vector<WeightRole> rolesOf(std::span<const NamedArray> arrays) {
  constexpr auto flags = llvm::Regex::IgnoreCase;
  const llvm::Regex output(
      "(^|[./])(lm_head|embed_out|unembed(ding)?)([./]|$)|^(output|head)[./]weight$", flags);
  const llvm::Regex embedding("(^|[./])(wte|shared)([./]|$)|embd|embed|(^|[./_])emb([./]|$)",
                              flags);
  // Positions and token types, the routers of experts, norms, and the small matrices of
  // recurrences.
  const llvm::Regex delicate(
      "(^|[./])(wpe|router|gate|A_log|ssm_a)([./]|$)|pos(ition(al|s)?)?_emb|embed_positions|"
      "token_type|relative_attention_bias|attn_rel_b|ffn_gate_inp|norm[./](weight|bias|scale)$|"
      "conv1d|time_mix_(first|[wvag][0-9]|decay_w)",
      flags);

  // Without a matrix of their own, the logits come from the token embedding.
  const bool tied = llvm::none_of(arrays, [&](const NamedArray& array) {
    return array.buffer.shape().size() == 2 && output.match(array.name);
  });
  std::vector<WeightRole> roles;
  for (const auto& [name, buffer] : arrays) {
    if (delicate.match(name))
      roles.push_back(WeightRole::delicate);
    else if (tied ? embedding.match(name) || spansVocabulary(buffer.shape()) : output.match(name))
      roles.push_back(WeightRole::logits);
    else
      roles.push_back(WeightRole::ordinary);
  }
  return roles;
}

} // namespace top::tool
