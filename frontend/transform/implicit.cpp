// A solve becomes a call with custom rules. Its operands are all that its pieces capture, and then
// the right-hand side or the guess. The rules make that same call again, so a fixed set of
// functions serves derivatives of every order.
#include "transform/implicit.h"

#include "transform/staging.h"

#include <top/autodiff.h>
#include <top/creation.h>
#include <top/elementwise.h>
#include <top/jacobian.h>
#include <top/linalg.h>

namespace top::detail {
namespace {

using ir::Values;
using mlir::ValueRange;
using mlir::func::FuncOp;

Values concatenated(std::initializer_list<ValueRange> ranges) {
  Values all;
  for (const ValueRange range : ranges) llvm::append_range(all, range);
  return all;
}

TreeFunction as_function(const TreeMap<Tree>& map) {
  return {[](void* function, const Trees& args) {
            return trees_of((*static_cast<TreeMap<Tree>*>(function))(args[0]));
          },
          const_cast<TreeMap<Tree>*>(&map)};
}

/// A user's function, held to return what it takes.
TreeMap<Tree> checked(const TreeMap<Tree>& f) {
  return [&f](const Tree& x) {
    const Tree y = call_user(f, x);
    return Tree(x, conform("the function's result", y, x));
  };
}

/// Calls a user's solver, and checks that its result starts with a solution.
Tree solved(const Solver& solve, const TreeMap<Tree>& map, const Tree& rhs) {
  const TreeMap<Tree> bound = [&](const Tree& b) { return solve(map, b); };
  const Tree result = call_user(bound, rhs);
  Arrays leaves = result.leaves();
  const Arrays expected = rhs.leaves();
  if (leaves.size() < expected.size()) {
    fail(ErrorKind::invalid_argument, "the solver must return {} arrays, but returns {}",
         expected.size(), leaves.size());
  }
  for (auto [leaf, like] : llvm::zip(leaves, expected))
    leaf = conform(leaf, like, [] { return "the solver's result"; });
  return {result, leaves};
}

Tree real_parts(const Tree& tree) {
  Arrays parts;
  for (const Array& leaf : tree.leaves()) {
    parts.push_back(real(leaf));
    if (is_complex(leaf.dtype())) parts.push_back(imag(leaf));
  }
  return Tree::make(std::move(parts));
}

Tree solve_densely(const TreeMap<Tree>& map, const Tree& rhs) {
  return from_coordinates(rhs, linalg::solve(matrix_of(map, rhs), coordinates_of(rhs)));
}

/// A traced function, and where among the call's operands its captured arrays are.
struct Piece {
  FuncOp function;
  size_t first = 0, count = 0;
  /// For a derivative, the operands whose tangents it takes last.
  llvm::SmallVector<size_t> varied;

  Values operator()(ir::Builder& b, ValueRange parameters, ValueRange operands,
                    ValueRange tangents = {}) const {
    Values arguments = concatenated({parameters, operands.slice(first, count)});
    for (const size_t operand : varied) arguments.push_back(tangents[operand]);
    return b.call(function, arguments);
  }
};

/// The functions of one call, in the module of the current trace.
class Solve {
public:
  explicit Solve(TreeView unknown) : unknown(unknown_like(unknown)), x_(this->unknown.leaves()) {}

  /// Traces what finds the unknown, which is never differentiated. `result` gets its structure.
  Piece solver(const Solver& solve, const TreeMap<Tree>& map, Tree& result) {
    TraceSettings settings = Scope::inherited();
    settings.derivatives = -1;
    const auto flat = [&](const Arrays& rhs) {
      result = solved(solve, map, Tree(unknown, rhs));
      return result.leaves();
    };
    return adopt(trace_flat(flat, x_, settings).closure, false);
  }

  /// (x..., captured..., their tangents...) -> (f(x)..., its tangent...)
  Piece derivative(const TreeMap<Tree>& f) {
    const auto flat = [&](const Arrays& x) { return f(Tree(unknown, x)).leaves(); };
    return adopt(trace_flat(flat, x_, differentiated()).closure, true);
  }

  Piece adopt(Closure closure, bool differentiate) {
    Piece piece{.first = captured_.size(), .count = closure.captured.size()};
    llvm::SmallVector<unsigned> arguments;
    for (const auto [index, array] : llvm::enumerate(closure.captured)) {
      if (!differentiate || !array.is_traced() || !is_inexact(array.dtype())) continue;
      piece.varied.push_back(piece.first + index);
      arguments.push_back(closure.parameter_count() + index);
    }
    llvm::append_range(captured_, closure.release_captured());
    if (differentiate) transforms::jvp(closure.function, arguments, diff_options());
    piece.function = Scope::current()->adopt(closure);
    return piece;
  }

  [[nodiscard]] size_t size() const { return x_.size(); }
  /// Once all pieces are traced.
  [[nodiscard]] Values operands() const { return values(join(captured_, x_)); }

  Tree unknown;

private:
  Arrays x_, captured_;
};

FuncOp declare_beside(FuncOp other) {
  mlir::OpBuilder b(other);
  auto function = FuncOp::create(b, other.getLoc(), Workspace::get()->fresh_name().getValue(),
                                 b.getFunctionType({}, {}));
  function.setPrivate();
  return function;
}

void define(FuncOp function, llvm::ArrayRef<mlir::TypeRange> arguments,
            llvm::function_ref<Values(ir::Builder&, ValueRange)> body) {
  mlir::Block* block = function.addEntryBlock();
  for (const mlir::TypeRange types : arguments) {
    for (const mlir::Type type : types) block->addArgument(type, function.getLoc());
  }
  ir::Builder b(function.getLoc(), function.getContext());
  b.setInsertionPointToEnd(block);
  mlir::func::ReturnOp::create(b, body(b, block->getArguments()));
  retype(function);
}

/// A solver as a function of the operands, with its rules.
struct Callee {
  Callee(const Piece& solver, mlir::TypeRange operands, size_t size)
      : function(declare_beside(solver.function)), jvp(declare_beside(solver.function)) {
    define(function, {operands},
           [&](ir::Builder& b, ValueRange all) { return solver(b, all.take_back(size), all); });
  }

  ValueRange operator()(ir::Builder& b, ValueRange operands) const {
    auto call = mlir::func::CallOp::create(b, function, operands);
    call->setAttr(ir::jvpAttribute, mlir::SymbolRefAttr::get(jvp));
    if (transpose) call->setAttr(ir::transposeAttribute, mlir::SymbolRefAttr::get(transpose));
    return call.getResults();
  }

  /// `tangent` maps the solution, the operands and their tangents to the solution's tangent.
  void
  define_jvp(size_t size,
             llvm::function_ref<Values(ir::Builder&, ValueRange, ValueRange, ValueRange)> tangent) {
    const mlir::TypeRange types = function.getArgumentTypes();
    define(jvp, {types, types}, [&](ir::Builder& b, ValueRange both) {
      const ValueRange operands = both.take_front(types.size());
      const ValueRange results = (*this)(b, operands);
      Values all = concatenated(
          {results, tangent(b, results.take_front(size), operands, both.drop_front(types.size()))});
      for (const mlir::Value auxiliary : results.drop_front(size))
        all.push_back(b.zeros(auxiliary.getType()));
      return all;
    });
  }

  FuncOp function, jvp, transpose;
};

bool is_differentiated() { return Scope::current()->settings().derivatives > 0; }

} // namespace

Tree unknown_like(TreeView tree) {
  Arrays leaves = copy_arguments({&tree, 1})[0].leaves();
  for (Array& leaf : leaves) {
    if (!is_inexact(leaf.dtype())) {
      fail(ErrorKind::dtype_mismatch, "cannot solve for {}; it must be floating-point or complex",
           leaf.spec());
    }
    leaf = Access::with_weak(leaf, false);
  }
  return {tree, leaves};
}

Tree call_user(const TreeMap<Tree>& f, const Tree& x) { return call_user(as_function(f), {x})[0]; }

// A x = b, so dx = A⁻¹ (db - dA x), and the transpose of A⁻¹ is the solve with Aᵀ.
Tree linear_solve(const TreeMap<Tree>& matvec, TreeView b, const Solver& first_solve,
                  const Solver& solve, const Solver& transpose_solve, Where where) {
  return transformation("custom_linear_solve", where, [&] {
    Solve call(b);
    const size_t size = call.size();
    const TreeView like = call.unknown;
    std::vector<TreeMap<Tree>> maps{checked(matvec)};
    if (transpose_solve) {
      maps.emplace_back(
          [pullback = linear_transpose(as_function(maps[0]), {&like, 1}, where).linear,
           where](const Tree& y) {
            const TreeView view = y;
            return apply_linear(*pullback, {&view, 1}, where)[0];
          });
    }
    Trees results(maps.size());
    std::vector<Piece> solvers, derivatives;
    for (const auto [side, map] : llvm::enumerate(maps)) {
      solvers.push_back(call.solver(side == 0 ? solve : transpose_solve, map, results[side]));
      if (is_differentiated()) derivatives.push_back(call.derivative(map));
    }
    if (first_solve) solvers.push_back(call.solver(first_solve, maps[0], results[0]));

    const Values operands = call.operands();
    const mlir::TypeRange types = ValueRange(operands);
    // One for each map, and then perhaps a second for the first map.
    std::vector<Callee> callees;
    for (const Piece& solver : solvers)
      callees.emplace_back(solver, types, size).transpose = declare_beside(solver.function);
    for (auto [number, callee] : llvm::enumerate(callees)) {
      const size_t side = number % maps.size();
      const Callee &same = callees[side], &other = callees[maps.size() - 1 - side];
      define(callee.transpose, {types.drop_back(size), callee.function.getResultTypes()},
             [&](ir::Builder& in, ValueRange all) -> Values {
               return other(in, all.take_front(types.size())).take_front(size);
             });
      if (!is_differentiated()) continue;
      callee.define_jvp(
          size, [&](ir::Builder& in, ValueRange x, ValueRange all, ValueRange tangents) -> Values {
            const Values product = derivatives[side](in, x, all, tangents);
            Values next(all.drop_back(size));
            for (size_t i = 0; i < size; ++i)
              next.push_back(in(tangents.take_back(size)[i]) - in(product[size + i]));
            return same(in, next).take_front(size);
          });
    }
    const Callee& first = first_solve ? callees.back() : callees.front();
    return trees_of(Tree(results[0], wrap_all(first(builder(), operands))));
  })[0];
}

Tree custom_linear_solve(const TreeMap<Tree>& matvec, TreeView b, const Solver& solve,
                         const Solver& transpose_solve, Where where) {
  return linear_solve(matvec, b, {}, solve, transpose_solve, where);
}

// f(x, p) = 0, so dx = -(∂f/∂x)⁻¹ ∂f/∂p dp.
Tree custom_root(const TreeMap<Tree>& f, TreeView guess, const Solver& solve,
                 const Solver& tangent_solve, Where where) {
  return transformation("custom_root", where, [&] {
    Solve call(guess);
    const size_t size = call.size();
    const TreeMap<Tree> equation = checked(f);
    Tree result;
    const Piece solver = call.solver(solve, equation, result);
    Piece derivative, inverse;
    if (is_differentiated()) {
      derivative = call.derivative(equation);
      const auto invert = [&](const Arrays& both) {
        const Trees trees = refill(Trees(2, call.unknown), both);
        const Solver solve_tangent = tangent_solve ? tangent_solve : solve_densely;
        Arrays v = solved(solve_tangent, derivative_at(equation, trees[0]), trees[1]).leaves();
        v.resize(size);
        return v;
      };
      const Arrays x = call.unknown.leaves();
      inverse = call.adopt(trace_flat(invert, join(x, x)).closure, false);
    }

    const Values operands = call.operands();
    Callee callee(solver, ValueRange(operands), size);
    if (is_differentiated()) {
      callee.define_jvp(size,
                        [&](ir::Builder& b, ValueRange x, ValueRange all, ValueRange tangents) {
                          const Values residual = derivative(b, x, all, tangents);
                          Values arguments(x);
                          for (size_t i = 0; i < size; ++i)
                            arguments.push_back(-b(residual[size + i]));
                          return inverse(b, arguments, all);
                        });
    }
    return trees_of(Tree(result, wrap_all(callee(builder(), operands))));
  })[0];
}

Array coordinates_of(const Tree& tree) { return ravel(real_parts(tree), Call::where()); }

Tree from_coordinates(const Tree& like, const Array& coordinates) {
  const Arrays parts = unravel(real_parts(like), coordinates).leaves();
  auto next = parts.begin();
  Arrays leaves = like.leaves();
  for (Array& leaf : leaves) {
    const Array first = *next++;
    leaf = is_complex(leaf.dtype()) ? complex(first, *next++) : first;
  }
  return {like, leaves};
}

Array matrix_of(const TreeMap<Tree>& map, const Tree& like) {
  const auto flat = [&](const Array& v) { return coordinates_of(map(from_coordinates(like, v))); };
  return jacfwd(flat, Call::where())(zeros_like(coordinates_of(like)));
}

TreeMap<Tree> derivative_at(const TreeMap<Tree>& f, const Tree& x) {
  return [&f, x](const Tree& v) {
    const TreeView primal = x, tangent = v;
    return jvp(as_function(f), {&primal, 1}, {&tangent, 1}, Call::where())[1];
  };
}

} // namespace top::detail
