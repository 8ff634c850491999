// Reads ops in the pretty syntax, into the form that the generic syntax gives.
#include "stablehlo/parse/parser.h"

namespace top::ir::hlo {
namespace {

/// The generic name of what the pretty syntax of `op` calls `key`.
llvm::StringRef genericName(llvm::StringRef op, llvm::StringRef key) {
  struct Rename {
    llvm::StringLiteral op, key, generic;
  };
  static constexpr auto renames = std::to_array<Rename>({
      {"broadcast", "sizes", "broadcast_sizes"},
      {"broadcast_in_dim", "dims", "broadcast_dimensions"},
      {"concatenate", "dim", "dimension"},
      {"convolution", "lhs_dilate", "lhs_dilation"},
      {"convolution", "pad", "padding"},
      {"convolution", "reverse", "window_reversal"},
      {"convolution", "rhs_dilate", "rhs_dilation"},
      {"convolution", "stride", "window_strides"},
      {"dynamic_broadcast_in_dim", "dims", "broadcast_dimensions"},
      {"dynamic_iota", "dim", "iota_dimension"},
      {"dynamic_slice", "sizes", "slice_sizes"},
      {"einsum", "config", "einsum_config"},
      {"fft", "length", "fft_length"},
      {"fft", "type", "fft_type"},
      {"get_dimension_size", "dim", "dimension"},
      {"iota", "dim", "iota_dimension"},
      {"pad", "high", "edge_padding_high"},
      {"pad", "interior", "interior_padding"},
      {"pad", "low", "edge_padding_low"},
      {"reverse", "dims", "dimensions"},
      {"rng_bit_generator", "algorithm", "rng_algorithm"},
      {"set_dimension_size", "dim", "dimension"},
      {"transpose", "dims", "permutation"},
      {"unary_einsum", "config", "einsum_config"},
  });
  op.consume_front("stablehlo.");
  for (const Rename& rename : renames)
    if (rename.op == op && rename.key == key) return rename.generic;
  return key;
}

} // namespace

void Parser::prettyOp(Statement& s) {
  const llvm::StringRef name = takeWord();
  if (name.empty()) expected("an op");
  s.op.name = make.getStringAttr(name.contains('.') ? name.str() : "func." + name.str());
  if (name == "return" || name.ends_with(".return"))
    returnOp(s);
  else if (name.ends_with(".constant"))
    constantOp(s);
  else if (name == "stablehlo.while")
    whileOp(s);
  else if (name == "stablehlo.reduce")
    reduceOp(s);
  else if (name == "chlo.scan")
    scanOp(s);
  else if (name == "sdy.manual_computation" || name == "sdy.named_computation")
    shardedOp(s);
  else if (name == "stablehlo.optimization_barrier" && take("("))
    expect(")");
  else
    ordinaryOp(s);
}

void Parser::returnOp(Statement& s) {
  takeDictionary(s.op.attributes);
  if (peek() != '%') return;
  do s.operands.push_back(use());
  while (take(","));
  takeDictionary(s.op.attributes);
  expect(":");
  s.type.inputs = types();
}

void Parser::constantOp(Statement& s) {
  takeDictionary(s.op.attributes);
  const auto [value, type] = denseWithType();
  s.add("value", value);
  s.type.results = {{.arrays = {type}}};
}

void Parser::whileOp(Statement& s) {
  Arguments carries;
  expect("(");
  list(")", [&] {
    carries.push_back({.position = position()});
    carries.back().name = name("%");
    expect("=");
    s.operands.push_back(use());
  });
  if (take(":")) s.type.inputs = s.type.results = types();
  if (s.type.inputs.size() != carries.size())
    failAt(s.position, "this loop has {} carries, but types for {}", carries.size(),
           s.type.inputs.size());
  for (auto [carry, type] : llvm::zip(carries, s.type.inputs)) carry.type = type;
  if (takeKeyword("attributes")) takeDictionary(s.op.attributes);
  for (const llvm::StringRef keyword : {"cond", "do"}) {
    expectKeyword(keyword);
    s.op.regions.push_back(region(carries));
  }
}

void Parser::reduceOp(Statement& s) {
  llvm::SmallVector<Span> inits;
  do {
    expect("(");
    s.operands.push_back(use());
    expectKeyword("init");
    expect(":");
    inits.push_back(use());
    expect(")");
  } while (take(","));
  s.operands.append(inits);
  const llvm::StringRef applied = takeKeyword("applies") ? takeWord() : "";
  expectKeyword("across");
  expectKeyword("dimensions");
  expect("=");
  s.add("dimensions", attribute());
  takeDictionary(s.op.attributes);
  expect(":");
  s.type = functionType();
  if (applied.empty()) {
    expectKeyword("reducer");
    Arguments accumulators;
    Arguments elements;
    while (peek() == '(') {
      const Arguments pair = argumentList();
      if (pair.size() != 2) failAt(s.position, "a reducer's arguments come in pairs");
      accumulators.push_back(pair[0]);
      elements.push_back(pair[1]);
    }
    accumulators.append(elements);
    s.op.regions.push_back(region(accumulators));
  } else {
    if (inits.size() != 1 || inits[0].count != 1)
      failAt(s.position, "'applies' is for the reduction of one tensor");
    s.op.regions.push_back(binaryBody(applied, types_[inits[0].first], s));
  }
}

void Parser::scanOp(Statement& s) {
  operandList(s);
  expectKeyword("inits");
  operandList(s);
  keyedPart(s);
  if (takeKeyword("attributes")) takeDictionary(s.op.attributes);
  labelledRegion(s);
  expect(":");
  s.type = functionType();
}

Region Parser::binaryBody(llvm::StringRef name, ArrayType type, const Statement& s) {
  const ValueId first = define({.arrays = {type, type, type}}, s.position).first;
  return {.argumentTypes = {type, type},
          .firstArgument = first,
          .ops = {{.name = make.getStringAttr(name),
                   .location = s.op.location,
                   .operands = {first, first + 1},
                   .resultTypes = {type},
                   .firstResult = first + 2}},
          .returned = {first + 2}};
}

void Parser::shardedOp(Statement& s) {
  if (peek() == '<') skipBrackets();
  operandList(s);
  for (llvm::StringRef key = takeWord(); !key.empty(); key = takeWord()) {
    expect("=");
    s.add(key, make.getStringAttr(takeBrackets()));
  }
  s.op.regions.push_back(region(argumentList()));
  takeDictionary(s.op.attributes);
  expect(":");
  s.type = functionType();
}

/// Most ops are a run of operands and attributes, and then their types.
void Parser::ordinaryOp(Statement& s) {
  while (!take(":")) {
    part(s);
    take(",");
  }
  if (peek() == '(') {
    s.type = functionType();
    return;
  }
  auto written = types();
  if (take("->"))
    s.type = {.inputs = std::move(written), .results = resultTypes()};
  else if (s.op.name == "stablehlo.optimization_barrier")
    s.type.results = std::move(written);
  else if (s.op.name != "sdy.sharding_group")
    s.type.results = {written.back()};
}

void Parser::part(Statement& s) {
  switch (peek()) {
  case '%': s.operands.push_back(use()); break;
  case '{': takeDictionary(s.op.attributes); break;
  case '<':
    if (const llvm::StringRef text = takeBrackets(); s.op.name.getValue().starts_with("sdy."))
      s.add("sharding", make.getStringAttr(text));
    break;
  case '"': s.add("name", make.getStringAttr(string())); break;
  case '@': s.add(s.op.name == "func.call" ? "callee" : "call_target_name", symbol()); break;
  case '[': subscripts(s); break;
  case '(':
    expect("(");
    // A composite holds the regions of the op that it wraps.
    list(")", [&] { peek() == '{' ? labelledRegion(s) : part(s); });
    break;
  default: keyedPart(s);
  }
}

/// `[1]` of a tuple, or `[0:4, 1:9:2]` of a slice.
void Parser::subscripts(Statement& s) {
  expect("[");
  if (s.op.name == "stablehlo.get_tuple_element") {
    s.add("index", make.getI64IntegerAttr(integer()));
    expect("]");
    return;
  }
  llvm::SmallVector<int64_t> starts;
  llvm::SmallVector<int64_t> limits;
  llvm::SmallVector<int64_t> strides;
  list("]", [&] {
    starts.push_back(integer());
    expect(":");
    limits.push_back(integer());
    strides.push_back(take(":") ? integer() : 1);
  });
  s.add("start_indices", make.getI64ArrayAttr(starts));
  s.add("limit_indices", make.getI64ArrayAttr(limits));
  s.add("strides", make.getI64ArrayAttr(strides));
}

void Parser::keyedPart(Statement& s) {
  const size_t start = position();
  const llvm::StringRef key = takeWord();
  if (key.empty()) expected("an operand, an attribute or ':'");
  if (!take("=")) {
    if (s.op.name != "stablehlo.compare")
      failAt(start, "{} is not an op that Top can read, or '{}' is out of place in it",
             s.op.name.str(), key.str());
    s.add(s.operands.empty() ? "comparison_direction" : "compare_type", make.getStringAttr(key));
  } else if (key == "dim_numbers") {
    convolutionLayout(s.op.attributes);
  } else if (key == "window") {
    expect("{");
    list("}", [&] { keyedPart(s); });
  } else if (key == "batching_dims" || key == "contracting_dims") {
    const std::string role = key.drop_back(5).str();
    s.add("lhs_" + role + "_dimensions", attribute());
    expect("x");
    s.add("rhs_" + role + "_dimensions", attribute());
  } else if (key == "format") {
    expect("e");
    s.add("exponent_bits", make.getI64IntegerAttr(size()));
    expect("m");
    s.add("mantissa_bits", make.getI64IntegerAttr(size()));
  } else {
    s.add(genericName(s.op.name, key), attribute(/*typed=*/false));
  }
}

} // namespace top::ir::hlo
