#include "core/operation.h"
#include "library/linalg/contraction_order.h"

#include <top/einsum.h>
#include <top/layout.h>
#include <top/products.h>
#include <top/reductions.h>

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/ConvertUTF.h>

#include <map>
#include <ostream>

namespace top {
using namespace detail;

namespace {

/// In text, a code point, or for an axis under `...` its place from the end: -1, -2 and so on.
using Label = std::int64_t;
using Labels = Subscripts::Labels;

std::int64_t place_of(Label label, const Labels& labels) {
  return std::ranges::find(labels, label) - labels.begin();
}

/// The labels of one operand or of the result, in text.
struct Written {
  explicit Written(llvm::StringRef text) {
    while (!(text = text.ltrim()).empty()) {
      if (!ellipsis && text.consume_front("...")) {
        ellipsis = labels.size();
        continue;
      }
      const llvm::UTF8* next = text.bytes_begin();
      llvm::UTF32 code = 0;
      if (llvm::convertUTF8Sequence(&next, text.bytes_end(), &code, llvm::strictConversion) !=
          llvm::conversionOK) {
        fail(ErrorKind::invalid_argument, "the subscripts are not UTF-8");
      }
      if (llvm::isASCII(text.front()) && !llvm::isAlpha(text.front()))
        fail(ErrorKind::invalid_argument, "unexpected '{}' in the subscripts", text.front());
      labels.push_back(code);
      text = text.drop_front(next - text.bytes_begin());
    }
  }

  /// With `hidden` axes for the `...`, if there is one.
  [[nodiscard]] Labels with(std::int64_t hidden) const {
    Labels all = labels;
    for (Label place = -1; ellipsis && place >= -hidden; --place)
      all.insert(all.begin() + *ellipsis, place);
    return all;
  }

  Labels labels;
  std::optional<std::int64_t> ellipsis;
};

/// Subscripts that have been checked against the operands' shapes.
class Equation {
public:
  /// `describe` gives an operand as errors show it.
  Equation(const Subscripts& subscripts, const std::vector<Shape>& shapes,
           llvm::function_ref<std::string(std::size_t)> describe)
      : inputs(subscripts.operands), result(subscripts.result), in_text_(subscripts.text) {
    const llvm::StringRef text = in_text_ ? *subscripts.text : llvm::StringRef();
    llvm::SmallVector<llvm::StringRef> terms;
    if (in_text_) text.split("->").first.split(terms, ',');
    if (const std::size_t count = in_text_ ? terms.size() : inputs.size(); count != shapes.size()) {
      fail(ErrorKind::invalid_argument, "the subscripts are for {} operands, but got {}", count,
           shapes.size());
    }
    if (shapes.empty()) fail(ErrorKind::invalid_argument, "needs at least one operand");
    for (const auto [term, shape] : llvm::zip(terms, shapes)) {
      const Written written(term);
      inputs.push_back(written.with(std::ssize(shape) - std::ssize(written.labels)));
    }

    std::map<Label, int> counts;
    for (const auto [index, labels, shape] : llvm::enumerate(inputs, shapes)) {
      if (labels.size() != shape.size()) {
        fail(ErrorKind::rank_mismatch, "the subscripts \"{}\" do not fit {}", spell(labels),
             describe(index));
      }
      for (const auto [label, size] : llvm::zip_equal(labels, shape)) {
        ++counts[label];
        Dim& known = sizes.try_emplace(label, size).first->second;
        if (known == 1) known = size;
        if (size != 1 && size != known) {
          fail(ErrorKind::shape_mismatch, "'{}' is {} in {}, but {} before", spell({label}), size,
               describe(index), known);
        }
      }
    }

    if (text.contains("->")) {
      result = Written(text.split("->").second).with(sizes.empty() ? 0 : -sizes.begin()->first);
    } else if (in_text_) {
      for (const auto& [label, count] : counts) {
        if (label < 0 || count == 1) result.push_back(label);
      }
    }
    for (const Label label : result) {
      if (!sizes.contains(label))
        fail(ErrorKind::invalid_argument, "the result's '{}' is in no operand", spell({label}));
      if (llvm::count(result, label) > 1)
        fail(ErrorKind::invalid_argument, "the result repeats '{}'", spell({label}));
    }
  }

  [[nodiscard]] std::string spell(const Labels& labels) const {
    if (!in_text_) return fmt::format("{}", fmt::join(labels, " "));
    std::string text;
    for (const Label label : labels) {
      if (label < 0) {
        if (!text.ends_with('.')) text += "...";
        continue;
      }
      char bytes[UNI_MAX_UTF8_BYTES_PER_CODE_POINT];
      char* end = bytes;
      llvm::ConvertCodePointToUTF8(static_cast<unsigned>(label), end);
      text.append(bytes, end);
    }
    return text;
  }

  [[nodiscard]] double elements(const Labels& labels) const {
    constexpr double symbolic_size = 1000;
    double product = 1;
    for (const Label label : labels) {
      const Dim size = sizes.at(label);
      product *= size.is_static() ? static_cast<double>(size.constant()) : symbolic_size;
    }
    return product;
  }

  std::vector<Labels> inputs;
  Labels result;
  std::map<Label, Dim> sizes;

private:
  bool in_text_;
};

/// The labels of the tensors that are left, as steps replace two of them by one.
class Contraction {
public:
  struct Step {
    Labels lhs, rhs, product;
    DotDims dims;
  };

  /// Each operand starts without its repeated labels, and those that broadcast or only it has.
  Contraction(const Equation& equation, const std::vector<Shape>& shapes) : equation_(equation) {
    for (const Label label : equation.result) ++uses_[label];
    for (const auto [labels, shape] : llvm::zip_equal(equation.inputs, shapes)) {
      Labels& distinct = terms.emplace_back();
      for (const auto [label, size] : llvm::zip_equal(labels, shape)) {
        if (size != equation.sizes.at(label) || llvm::is_contained(distinct, label)) continue;
        distinct.push_back(label);
        ++uses_[label];
      }
    }
    for (Labels& labels : terms) std::erase_if(labels, [&](Label l) { return uses_[l] == 1; });
  }

  [[nodiscard]] ContractionOrder choose() const {
    Network network;
    std::map<Label, int> numbers;
    for (const Labels& labels : terms) {
      std::vector<int>& operand = network.operands.emplace_back();
      for (const Label label : labels) {
        const auto [entry, is_new] = numbers.try_emplace(label, numbers.size());
        operand.push_back(entry->second);
        if (!is_new) continue;
        network.sizes.push_back(std::max(equation_.elements({label}), 1.0));
        network.in_result.push_back(llvm::is_contained(equation_.result, label));
      }
      std::ranges::sort(operand);
    }
    ContractionOrder order;
    Labels left(terms.size());
    std::iota(left.begin(), left.end(), 0);
    for (const auto& [a, b] : choose_order(network)) {
      order.emplace_back(place_of(a, left), place_of(b, left));
      std::erase(left, a);
      std::erase(left, b);
      left.push_back(std::ssize(terms) + std::ssize(order) - 1);
    }
    return order;
  }

  void check(const ContractionOrder& order) const {
    if (order.size() + 1 != terms.size()) {
      fail(ErrorKind::invalid_argument, "{} operands take {} steps, but the order has {}",
           terms.size(), terms.size() - 1, order.size());
    }
    for (const auto [index, step] : llvm::enumerate(order)) {
      const auto [low, high] = std::minmax(step.first, step.second);
      if (low >= 0 && low != high && std::cmp_less(high, terms.size() - index)) continue;
      fail(ErrorKind::invalid_argument, "step {} must name two of {} tensors, but is ({}, {})",
           index, terms.size() - index, step.first, step.second);
    }
  }

  Step contract(std::pair<std::int64_t, std::int64_t> positions) {
    Step step;
    std::tie(step.lhs, step.rhs) = take_two(terms, positions);
    Labels rest;
    for (const Label label : step.lhs) {
      if (!llvm::is_contained(step.rhs, label)) {
        rest.push_back(label);
        continue;
      }
      const bool stays = --uses_[label] > 1;
      DotDims& dims = step.dims;
      (stays ? dims.lhs_batch : dims.lhs_contracting).push_back(place_of(label, step.lhs));
      (stays ? dims.rhs_batch : dims.rhs_contracting).push_back(place_of(label, step.rhs));
      if (stays) step.product.push_back(label);
    }
    for (const Label label : step.rhs) {
      if (!llvm::is_contained(step.lhs, label)) rest.push_back(label);
    }
    llvm::append_range(step.product, rest);
    terms.push_back(step.product);
    return step;
  }

  template <class T>
  static std::pair<T, T> take_two(std::vector<T>& all, std::pair<std::int64_t, std::int64_t> at) {
    std::pair<T, T> two{std::move(all[at.first]), std::move(all[at.second])};
    all.erase(all.begin() + std::max(at.first, at.second));
    all.erase(all.begin() + std::min(at.first, at.second));
    return two;
  }

  std::vector<Labels> terms;

private:
  const Equation& equation_;
  std::map<Label, int> uses_; ///< By the tensors that are left, and by the result.
};

/// An operand with only the labels `kept`, in their order.
Array reduced(Array x, Labels labels, const Labels& kept, const Equation& equation) {
  for (std::int64_t axis = std::ssize(labels) - 1; axis >= 0; --axis) {
    if (x.shape(axis) == equation.sizes.at(labels[axis])) continue;
    x = squeeze(x, axis);
    labels.erase(labels.begin() + axis);
  }
  Axes summed;
  for (std::int64_t axis = 0; axis < std::ssize(labels); ++axis) {
    const std::int64_t first = place_of(labels[axis], labels);
    if (first != axis) {
      x = moveaxis(extract_diag(moveaxis(moveaxis(x, axis, -1), first, -1)), -1, first);
      labels.erase(labels.begin() + axis--);
    } else if (!llvm::is_contained(kept, labels[axis])) {
      summed.push_back(axis);
    }
  }
  return reduce_sum(x, summed);
}

Array contract(const Subscripts& subscripts, const Arrays& operands,
               const ContractionOrder* given) {
  std::vector<Shape> shapes;
  for (const Array& operand : operands) shapes.push_back(operand.shape());
  const Equation equation(subscripts, shapes,
                          [&](std::size_t index) { return to_string(operands[index].spec()); });
  Contraction contraction(equation, shapes);
  if (given) contraction.check(*given);

  const Type type = promote(operands);
  Arrays tensors;
  for (const auto [x, labels, kept] :
       llvm::zip_equal(operands, equation.inputs, contraction.terms)) {
    tensors.push_back(
        reduced(cast(x, type.dtype == bool_ ? Type{i64, false} : type), labels, kept, equation));
  }
  for (const auto& positions : given ? *given : contraction.choose()) {
    const auto [lhs, rhs] = Contraction::take_two(tensors, positions);
    tensors.push_back(dot_general(lhs, rhs, contraction.contract(positions).dims));
  }
  Axes order;
  for (const Label label : equation.result) order.push_back(place_of(label, contraction.terms[0]));
  return cast(transpose(tensors[0], order), type);
}

EinsumPath path_of(const Subscripts& subscripts, const std::vector<Shape>& shapes,
                   const ContractionOrder* given) {
  const Call call("einsum_path", subscripts.where);
  llvm::for_each(shapes, check_shape);
  const Equation equation(subscripts, shapes,
                          [&](std::size_t index) { return to_string(shapes[index]); });
  Contraction contraction(equation, shapes);
  if (given) contraction.check(*given);

  EinsumPath path{given ? *given : contraction.choose()};
  std::string lines;
  for (const auto& positions : path.order) {
    const Contraction::Step step = contraction.contract(positions);
    Labels summed;
    for (const std::int64_t axis : step.dims.lhs_contracting) summed.push_back(step.lhs[axis]);
    const double elements = equation.elements(step.product);
    const double operations = summed.empty() ? elements : 2 * elements * equation.elements(summed);
    path.operations += operations;
    path.largest = std::max(path.largest, elements);
    lines += fmt::format("\n{:<12}{:>10.4g}  {},{}->{}",
                         fmt::format("({}, {})", positions.first, positions.second), operations,
                         equation.spell(step.lhs), equation.spell(step.rhs),
                         equation.spell(step.product));
  }
  path.table = fmt::format("{:.4g} operations, and {:.4g} elements in the largest product{}",
                           path.operations, path.largest, lines);
  return path;
}

} // namespace

Array einsum(const Subscripts& subscripts, const Arrays& operands) {
  return operation("einsum", subscripts.where,
                   [&] { return contract(subscripts, operands, nullptr); });
}

Array einsum(const Subscripts& subscripts, const Arrays& operands, const ContractionOrder& order) {
  return operation("einsum", subscripts.where,
                   [&] { return contract(subscripts, operands, &order); });
}

EinsumPath einsum_path(const Subscripts& subscripts, const std::vector<Shape>& shapes) {
  return path_of(subscripts, shapes, nullptr);
}

EinsumPath einsum_path(const Subscripts& subscripts, const std::vector<Shape>& shapes,
                       const ContractionOrder& order) {
  return path_of(subscripts, shapes, &order);
}

std::ostream& operator<<(std::ostream& out, const EinsumPath& path) { return out << path.table; }

} // namespace top
