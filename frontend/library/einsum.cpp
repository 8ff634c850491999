#include "library/library.h"

#include <top/einsum.h>
#include <top/elementwise.h>
#include <top/layout.h>
#include <top/products.h>
#include <top/reductions.h>

#include <llvm/ADT/StringExtras.h>

#include <map>

namespace top {
using namespace detail;

namespace {

/// A letter, or for an axis under `...` its place from the end: -1, -2 and so on.
using Label = int;
using Labels = std::vector<Label>;

std::string name_of(Label label) {
  return label < 0 ? "'...'" : fmt::format("'{}'", static_cast<char>(label));
}

std::int64_t place_of(Label label, const Labels& labels) {
  return std::ranges::find(labels, label) - labels.begin();
}

std::int64_t letters_in(llvm::StringRef text) { return llvm::count_if(text, llvm::isAlpha); }

/// `hidden` is the number of axes that `...` stands for.
Labels parse_labels(llvm::StringRef text, std::int64_t hidden) {
  Labels labels;
  bool has_ellipsis = false;
  while (!(text = text.ltrim()).empty()) {
    if (!has_ellipsis && text.consume_front("...")) {
      has_ellipsis = true;
      for (auto place = static_cast<Label>(-hidden); place < 0; ++place) labels.push_back(place);
      continue;
    }
    if (!llvm::isAlpha(text.front()))
      fail(ErrorKind::invalid_argument, "unexpected '{}' in the subscripts", text.front());
    labels.push_back(text.front());
    text = text.drop_front();
  }
  return labels;
}

struct Term {
  Array array;
  Labels labels;
};

class Contraction {
public:
  Contraction(llvm::StringRef subscripts, const Arrays& operands) {
    llvm::SmallVector<llvm::StringRef> inputs;
    subscripts.split("->").first.split(inputs, ',');
    if (inputs.size() != operands.size()) {
      fail(ErrorKind::invalid_argument, "the subscripts are for {} operands, but got {}",
           inputs.size(), operands.size());
    }
    for (auto [text, operand] : llvm::zip_equal(inputs, operands)) add_term(text, operand);
    if (subscripts.contains("->")) {
      read_result(subscripts.split("->").second);
    } else {
      for (const auto& [label, size] : sizes_) {
        if (label < 0 || subscripts.count(static_cast<char>(label)) == 1) result_.push_back(label);
      }
    }
  }

  Array evaluate() {
    for (Term& term : terms_) make_distinct(term);
    for (Term& term : terms_) sum_own_labels(term);
    while (terms_.size() > 1) {
      const auto [first, second] = cheapest_pair();
      terms_[first] = contract(terms_[first], terms_[second]);
      terms_.erase(terms_.begin() + second);
    }
    Axes order;
    for (const Label label : result_) order.push_back(place_of(label, terms_[0].labels));
    return transpose(terms_[0].array, order);
  }

private:
  void add_term(llvm::StringRef text, const Array& operand) {
    const Labels labels = parse_labels(text, rank_of(operand) - letters_in(text));
    if (labels.size() != operand.rank()) {
      fail(ErrorKind::rank_mismatch, "the subscripts \"{}\" do not fit {}", text.trim().str(),
           operand.spec());
    }
    for (auto [label, size] : llvm::zip_equal(labels, operand.shape())) {
      Dim& known = sizes_.try_emplace(label, size).first->second;
      if (known == 1) known = size;
      if (size != 1 && size != known) {
        fail(ErrorKind::shape_mismatch, "{} is {} in {}, but {} before", name_of(label), size,
             operand.spec(), known);
      }
    }
    terms_.push_back({operand, labels});
  }

  void read_result(llvm::StringRef text) {
    result_ = parse_labels(text, sizes_.empty() ? 0 : -sizes_.begin()->first);
    for (const Label label : result_) {
      if (!sizes_.contains(label))
        fail(ErrorKind::invalid_argument, "the result's {} is in no operand", name_of(label));
      if (llvm::count(result_, label) > 1)
        fail(ErrorKind::invalid_argument, "the result repeats {}", name_of(label));
    }
  }

  /// Drops the axes that broadcast, and takes the diagonal of those that share a label.
  void make_distinct(Term& term) {
    Labels& labels = term.labels;
    for (std::int64_t axis = std::ssize(labels) - 1; axis >= 0; --axis) {
      if (term.array.shape(axis) == sizes_.at(labels[axis])) continue;
      term.array = squeeze(term.array, axis);
      labels.erase(labels.begin() + axis);
    }
    for (std::int64_t axis = 0; axis < std::ssize(labels); ++axis) {
      const Label label = labels[axis];
      const std::int64_t first = place_of(label, labels);
      if (first == axis) continue;
      term.array =
          moveaxis(extract_diag(moveaxis(moveaxis(term.array, axis, -1), first, -1)), -1, first);
      labels.erase(labels.begin() + axis--);
    }
  }

  /// Whether the result or a term other than these two has the label.
  bool outlives(Label label, const Term& a, const Term& b) const {
    return llvm::is_contained(result_, label) || llvm::any_of(terms_, [&](const Term& term) {
             return &term != &a && &term != &b && llvm::is_contained(term.labels, label);
           });
  }

  void sum_own_labels(Term& term) {
    Axes summed;
    Labels kept;
    for (auto [axis, label] : llvm::enumerate(term.labels)) {
      if (outlives(label, term, term)) {
        kept.push_back(label);
      } else {
        summed.push_back(static_cast<std::int64_t>(axis));
      }
    }
    term = {reduce_sum(term.array, summed), kept};
  }

  /// Outer products go last, and otherwise the smallest result goes first.
  std::pair<bool, double> cost_of(const Term& a, const Term& b) const {
    constexpr double symbolic_size = 1000;
    bool outer = true;
    double elements = 1;
    for (const auto& [label, size] : sizes_) {
      const bool in_a = llvm::is_contained(a.labels, label);
      const bool in_b = llvm::is_contained(b.labels, label);
      outer &= !(in_a && in_b);
      if ((in_a || in_b) && outlives(label, a, b))
        elements *= size.is_static() ? static_cast<double>(size) : symbolic_size;
    }
    return {outer, elements};
  }

  std::pair<std::int64_t, std::int64_t> cheapest_pair() const {
    std::pair<std::int64_t, std::int64_t> best{0, 1};
    std::pair<bool, double> least = cost_of(terms_[0], terms_[1]);
    for (std::int64_t j = 2; j < std::ssize(terms_); ++j) {
      for (std::int64_t i = 0; i < j; ++i) {
        const std::pair<bool, double> cost = cost_of(terms_[i], terms_[j]);
        if (cost >= least) continue;
        least = cost;
        best = {i, j};
      }
    }
    return best;
  }

  Term contract(const Term& a, const Term& b) const {
    DotDims dims;
    Labels batch;
    Labels rest;
    for (const Label label : a.labels) {
      if (!llvm::is_contained(b.labels, label)) {
        rest.push_back(label);
        continue;
      }
      const bool stays = outlives(label, a, b);
      (stays ? dims.lhs_batch : dims.lhs_contracting).push_back(place_of(label, a.labels));
      (stays ? dims.rhs_batch : dims.rhs_contracting).push_back(place_of(label, b.labels));
      if (stays) batch.push_back(label);
    }
    for (const Label label : b.labels) {
      if (!llvm::is_contained(a.labels, label)) rest.push_back(label);
    }
    llvm::append_range(batch, rest);
    return {dot_general(a.array, b.array, dims), batch};
  }

  std::vector<Term> terms_;
  std::map<Label, Dim> sizes_;
  Labels result_;
};

} // namespace

Array einsum(const Subscripts& subscripts, const Arrays& operands) {
  return operation("einsum", subscripts.where, [&] {
    const Type type = promote(operands);
    Arrays promoted;
    for (const Array& operand : operands)
      promoted.push_back(cast(operand, type.dtype == bool_ ? Type{i64, false} : type));
    return cast(Contraction(subscripts.text, promoted).evaluate(), type);
  });
}

Array tensordot(const Operand& a, const Operand& b, const Axes& a_axes, const Axes& b_axes) {
  return operation("tensordot", a.where(), [&] {
    if (a_axes.size() != b_axes.size()) {
      fail(ErrorKind::invalid_argument, "cannot pair {} axes with {}", a_axes.size(),
           b_axes.size());
    }
    return dot_general(a, b, {a_axes, b_axes});
  });
}

Array tensordot(const Operand& a, const Operand& b, std::int64_t count) {
  return operation("tensordot", a.where(), [&] {
    if (count < 0 || count > std::min(rank_of(a), rank_of(b))) {
      fail(ErrorKind::rank_mismatch, "cannot contract {} axes of {} and {}", count, a.spec(),
           b.spec());
    }
    Axes last = all_axes(count);
    for (std::int64_t& axis : last) axis -= count;
    return dot_general(a, b, {last, all_axes(count)});
  });
}

Array inner(const Operand& a, const Operand& b) {
  return operation("inner", a.where(), [&] {
    return a.rank() == 0 || b.rank() == 0 ? a * b : dot_general(a, b, {-1, -1});
  });
}

Array kron(const Operand& a, const Operand& b) {
  return operation("kron", a.where(), [&] {
    Shape left;
    Shape right;
    Shape result;
    for (std::int64_t axis = -std::max(rank_of(a), rank_of(b)); axis < 0; ++axis) {
      const Dim m = -axis <= rank_of(a) ? a.shape(axis) : 1;
      const Dim n = -axis <= rank_of(b) ? b.shape(axis) : 1;
      left.insert(left.end(), {m, 1});
      right.insert(right.end(), {1, n});
      result.push_back(m * n);
    }
    return reshape(reshape(a, left) * reshape(b, right), result);
  });
}

Array cross(const Operand& a, const Operand& b) {
  return operation("cross", a.where(), [&] {
    if (a.rank() == 0 || b.rank() == 0 || a.shape(-1) != 3 || b.shape(-1) != 3) {
      fail(ErrorKind::shape_mismatch, "needs last axes of 3, but got {} and {}", a.spec(),
           b.spec());
    }
    const Arrays u = unstack(a, -1);
    const Arrays v = unstack(b, -1);
    return stack({u[1] * v[2] - u[2] * v[1], u[2] * v[0] - u[0] * v[2], u[0] * v[1] - u[1] * v[0]},
                 -1);
  });
}

} // namespace top
