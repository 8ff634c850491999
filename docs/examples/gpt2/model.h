// GPT-2, with weights in f32 or in blocks.
#pragma once

#include <top/top.h>

#include <optional>
#include <span>

namespace gpt2 {

/// The `w` and `b` of a linear layer or of a layer norm.
struct Affine {
  top::Array w, b;
};

struct Layer {
  Affine attention_norm, qkv, attention_out, mlp_norm, up, down;
};

struct Weights {
  top::Array tokens, positions, output;
  std::vector<Layer> layers;
  Affine norm;
  int heads = 0;
  /// Whether each matrix has a row for each output, which integer products need.
  bool rows_are_outputs = false;
};

/// Maps a `.safetensors` or `.gguf` file, with Hugging Face's names or llama.cpp's.
Weights load_weights(const std::string& path, int heads);
/// Quantises the matrices that are multiplied. That of the output gets `q8_0` for any type.
Weights quantized(Weights weights, top::DType type);

struct Options {
  top::Device device;
  /// Gives the logits after each token, and not only after the last.
  bool all_logits = false;
};

/// The compiled model, and what it has read so far.
class Model {
public:
  explicit Model(const Weights& weights, const Options& options = {});

  /// Reads more tokens, and returns the logits of the next.
  std::vector<float> read(std::span<const std::int32_t> tokens);
  void forget() { seen_ = 0; }
  /// How many more tokens it can read.
  [[nodiscard]] std::int64_t room() const { return context_ - seen_; }

private:
  Options options_;
  std::int64_t context_, seen_ = 0;
  std::vector<top::Buffer> cache_, weights_;
  top::Entry entry_;
};

} // namespace gpt2
