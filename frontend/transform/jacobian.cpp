// A Jacobian is one derivative, batched over a basis of the inputs or of the outputs.
#include "transform/staging.h"

#include <top/creation.h>
#include <top/elementwise.h>
#include <top/indexing.h>
#include <top/ir/sizes.h>
#include <top/jacobian.h>
#include <top/layout.h>

namespace top {
using namespace detail;

namespace {

/// Where each array's elements start among those of all, and lastly their number.
std::vector<Dim> offsets_of(const Arrays& arrays) {
  std::vector<Dim> offsets{0};
  for (const Array& array : arrays) offsets.push_back(offsets.back() + array.size());
  return offsets;
}

Arrays basis_of(const Arrays& arrays, const std::vector<Dim>& offsets) {
  Arrays basis;
  for (auto [array, offset] : llvm::zip(arrays, offsets)) {
    const Shape flat{offsets.back(), array.size()};
    const Array rows = iota(i64, flat, 0);
    const Array units = convert(rows == iota(i64, flat, 1) + offset, array.dtype());
    basis.push_back(reshape(units, join(Shape{offsets.back()}, array.shape())));
  }
  return basis;
}

std::vector<std::size_t> ranks_of(const Arrays& arrays) {
  std::vector<std::size_t> ranks;
  for (const Array& array : arrays) ranks.push_back(array.rank());
  return ranks;
}

bool has_complex(const Arrays& arrays) {
  return llvm::any_of(arrays, [](const Array& x) { return is_complex(x.dtype()); });
}

bool has_real(const Arrays& arrays) {
  return llvm::any_of(arrays, [](const Array& x) { return is_floating(x.dtype()); });
}

/// Seeds are real, so the derivative in a complex value would lose its imaginary part on the way to
/// a real one.
void check_complete(bool forward, const Arrays& seeded, const Arrays& reached) {
  if (!has_complex(seeded) || !has_real(reached)) return;
  fail(ErrorKind::dtype_mismatch, "the Jacobian of {} needs top::{}",
       forward ? "a real output in a complex input" : "a complex output in a real input",
       forward ? "jacrev" : "jacfwd");
}

struct Blocks {
  Arrays blocks, outputs, auxiliary;
};

/// The last results of `f` are the leaves of `auxiliary`, which it sets.
Blocks blocks_of(bool forward, FlatFunction f, const Arrays& inputs, const Trees& auxiliary) {
  Traced traced = trace_flat(f, inputs, differentiated());
  const std::size_t auxiliaries = leaves_of(auxiliary).size();
  const std::size_t primals = traced.outputs.size();
  const Arrays outputs = llvm::ArrayRef(traced.outputs).drop_back(auxiliaries).vec();
  // Reverse mode needs a seed for each output element, so an output of data-dependent size forces
  // forward mode.
  const ir::DataSizes from_data(traced.closure.function.front());
  for (const Array& output : outputs)
    forward |= llvm::any_of(output.shape(), [&](Dim size) { return from_data.occurIn(size); });
  const Arrays& seeded = forward ? inputs : outputs;
  check_complete(forward, seeded, forward ? outputs : inputs);
  const std::vector<Dim> offsets = offsets_of(seeded);
  const Arrays results = batched_derivative(forward, std::move(traced), inputs, offsets.back(),
                                            basis_of(seeded, offsets), auxiliaries);

  Arrays blocks;
  for (auto [i, output] : llvm::enumerate(outputs)) {
    for (auto [j, input] : llvm::enumerate(inputs)) {
      const std::size_t seed = forward ? j : i;
      const Array part =
          results[primals + (forward ? i : j)](slice(offsets[seed], offsets[seed + 1]));
      blocks.push_back(
          reshape(forward ? moveaxis(part, 0, -1) : part, join(output.shape(), input.shape())));
    }
  }
  return {blocks, outputs, llvm::ArrayRef(results).slice(outputs.size(), auxiliaries).vec()};
}

} // namespace

// Real seeds give the derivative along the real axis. That is all of it where Cauchy and Riemann's
// equations hold, which for a real function, or for its gradient, they do not.
void detail::check_complex_derivative(const Arrays& inputs, const Arrays& outputs, bool promised,
                                      bool hessian) {
  if (!has_complex(inputs)) return;
  if (hessian && has_real(outputs)) {
    fail(ErrorKind::dtype_mismatch,
         "a real function of a complex input has no complex Hessian; make the real and imaginary "
         "parts its inputs");
  }
  if (has_complex(outputs) && !promised) {
    fail(ErrorKind::dtype_mismatch,
         "a function from complex to complex values has a Jacobian only if it is holomorphic; pass "
         "top::holomorphic if it is, or else differentiate its real and imaginary parts");
  }
}

Arrays detail::batched_derivative(bool forward, Traced traced, const Arrays& inputs, Dim count,
                                  const Arrays& seeds, std::size_t auxiliaries) {
  transforms::DiffOptions options = diff_options();
  options.auxiliary = static_cast<unsigned>(auxiliaries);
  const Arrays fixed = join(inputs, traced.closure.release_captured());
  const mlir::func::FuncOp function = traced.closure.function;
  (forward ? transforms::jvp : transforms::valueAndVjp)(function, first_arguments(inputs.size()),
                                                        options);
  std::vector<transforms::BatchAxis> in(fixed.size()), out(traced.outputs.size());
  in.resize(in.size() + seeds.size(), 0);
  out.resize(out.size() + (forward ? out.size() - auxiliaries : inputs.size()), 0);
  transforms::vmap(function, count, in, out);
  return inline_closure(std::move(traced.closure), join(fixed, seeds));
}

Trees detail::jacobian(JacobianMode mode, bool promised, const TreeFunction& f, TreeViews args,
                       Where where) {
  constexpr const char* names[] = {"jacfwd", "jacrev", "hessian"};
  return transformation(names[static_cast<int>(mode)], where, [&] {
    const Trees chosen = copy_arguments(args);
    for (const Tree& arg : chosen) check_differentiable({&arg, 1});
    const Arrays inputs = leaves_of(chosen);
    Trees auxiliary;
    const auto flat = [&](const Arrays& x) {
      const Trees results = call_user(f, refill(chosen, x));
      auxiliary.assign(results.begin() + 1, results.end());
      check_complex_derivative(inputs, results[0].leaves(), promised,
                               mode == JacobianMode::hessian);
      return leaves_of(results);
    };
    const auto first = [&](const Arrays& x) {
      const Blocks inner = blocks_of(false, flat, x, auxiliary);
      return join(inner.blocks, inner.auxiliary);
    };
    const Blocks all = mode == JacobianMode::hessian
                           ? blocks_of(true, first, inputs, auxiliary)
                           : blocks_of(mode == JacobianMode::forward, flat, inputs, auxiliary);
    const Jacobian whole(all.blocks, ranks_of(all.outputs), ranks_of(inputs));
    return join(trees_of(Tree::make(whole)), refill(auxiliary, all.auxiliary));
  });
}

Jacobian::Jacobian(Arrays blocks, std::vector<std::size_t> output_ranks,
                   std::vector<std::size_t> input_ranks)
    : blocks_(std::move(blocks)), output_ranks_(std::move(output_ranks)),
      input_ranks_(std::move(input_ranks)) {}

Array Jacobian::block(std::size_t i, std::size_t j, Where where) const {
  if (i >= rows() || j >= columns()) {
    const Call call("block", where);
    fail(ErrorKind::invalid_argument, "({}, {}) is out of range for {} by {} blocks", i, j, rows(),
         columns());
  }
  return blocks_[i * columns() + j];
}

Array Jacobian::dense(Where where) const {
  return operation("dense", where, [&] {
    if (blocks_.empty()) return zeros({0, 0});
    Arrays bands;
    for (std::size_t i = 0; i < rows(); ++i) {
      Arrays band;
      for (std::size_t j = 0; j < columns(); ++j) {
        // `vmap` may have put more axes in front.
        const Array part = block(i, j);
        const ir::ShapeRef sizes = part.shape(), outer = sizes.drop_back(input_ranks_[j]);
        Shape shape = outer.drop_back(output_ranks_[i]).vec();
        shape.push_back(element_count(outer.take_back(output_ranks_[i])));
        shape.push_back(element_count(sizes.take_back(input_ranks_[j])));
        band.push_back(reshape(part, shape));
      }
      bands.push_back(concatenate(band, -1));
    }
    return concatenate(bands, -2);
  });
}

void tree_traits<Jacobian>::children(Jacobian& jacobian, TreeVisitor& visit) {
  visit("blocks", jacobian.blocks_);
  visit("output_ranks", jacobian.output_ranks_);
  visit("input_ranks", jacobian.input_ranks_);
}

} // namespace top
