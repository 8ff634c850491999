// A function that branches on traced values is traced once for each path. A script says which side
// each `if` takes, and an `if` beyond the script's end takes the true side and lengthens it.
#include "transform/staging.h"

#include <top/scalar.h>

#include <llvm/ADT/ScopeExit.h>

namespace top::detail {
namespace {

constexpr std::size_t most_paths = 256, most_branches = 64;

struct Decision {
  bool side;
  Where where;
};

struct Route {
  std::vector<Decision> script;
  Arrays conditions; ///< Of the branches so far.
  const Scope* scope = nullptr;
};
constinit thread_local Route* open_path = nullptr;

/// Top's own call for the part of Eigen that `file` is.
std::string_view way_out(std::string_view file) {
  constexpr std::pair<std::string_view, std::string_view> calls[] = {
      {"Eigen/src/QR/", "use top::linalg::qr, pivoted_qr or lstsq on top::to_array of the matrix"},
      {"Eigen/src/Householder/", "use top::linalg::qr or lstsq on top::to_array of the matrix"},
      {"Eigen/src/SVD/", "use top::linalg::svd or lstsq on top::to_array of the matrix"},
      {"Eigen/src/Eigenvalues/", "use top::linalg::eigh or eig on top::to_array of the matrix"},
      {"Eigen/src/LU/", "use partialPivLu, or top::linalg::solve on top::to_array of the matrix"},
      {"Eigen/src/Core/Visitor.h",
       "use top::argmax or argmin on top::to_array of the matrix, or for a factorisation that "
       "pivots, top::linalg::solve, pivoted_qr, svd or eigh"},
      {"/bits/stl_algo",
       "call max, min and clamp without std::, or wrap the function in top::branching"}};
  for (const auto& [part, advice] : calls)
    if (file.find(part) != std::string_view::npos) return advice;
  return "use top::where or top::cond instead of `if`, or wrap the function in top::branching";
}

[[noreturn]] void refuse(Where branch, std::string_view problem) {
  const Where user = Call::is_users(branch) ? branch : Call::last_where();
  std::string subject = "a branch";
  if (!Call::is_users(branch)) {
    const std::string_view file = branch.file_name();
    subject = fmt::format("at or after this line, the branch at {}:{}",
                          file.substr(file.rfind('/') + 1), branch.line());
  }
  throw Error(ErrorKind::tracer_misuse, fmt::format("{} tests a traced value{}", subject, problem),
              source_of(user));
}

class Explorer {
public:
  explicit Explorer(const std::function<Tree()>& f) : f_(f) {}

  /// The function's result, given that its first branches follow the script.
  Tree explore(std::vector<Decision> script) {
    const std::size_t given = script.size();
    if (++paths_ > most_paths) {
      refuse(script.back().where,
             fmt::format(
                 ", and the function has over {} paths; wrap smaller parts of it in top::branching",
                 most_paths));
    }
    Route path{std::move(script)};
    Tree result = follow(path);
    while (path.script.size() > given) {
      const Array condition = path.conditions[path.script.size() - 1];
      path.script.back().side = false;
      const Tree other = explore(path.script);
      check_structure("one side of a branch", other, "the other", result, Statics::compared);
      Arrays leaves = result.leaves();
      for (auto [leaf, alternative] : llvm::zip_equal(leaves, other.leaves())) {
        if (leaf.shape() != alternative.shape()) {
          refuse(path.script.back().where,
                 fmt::format(", and gives {} on one side and {} on the other", leaf.spec(),
                             alternative.spec()));
        }
        leaf = where(condition, leaf, alternative);
      }
      result = Tree(result, leaves);
      path.script.pop_back();
    }
    return result;
  }

private:
  Tree follow(Route& path) const {
    Tree result;
    Traced traced = trace_flat(
        [&](const Arrays&) {
          path.scope = Scope::current();
          const llvm::scope_exit restore(
              [outer = std::exchange(open_path, &path)] { open_path = outer; });
          const Callback callback;
          result = f_();
          return join(result.leaves(), path.conditions);
        },
        {});
    if (path.conditions.size() < path.script.size())
      refuse(path.script[path.conditions.size()].where,
             ", in a function that does something else each time that it is called");
    traced.closure.module->walk([&](ir::HostCallOp call) {
      if (call.getPure() || path.script.empty()) return;
      refuse(path.script.front().where,
             ", in a function that prints or checks, which every path would do; use top::cond");
    });
    const Arrays outputs = inline_closure(std::move(traced.closure), {});
    path.conditions = llvm::ArrayRef(outputs).take_back(path.conditions.size()).vec();
    return refill({&result, 1}, outputs).front();
  }

  const std::function<Tree()>& f_;
  std::size_t paths_ = 0;
};

} // namespace

Tree every_path(const std::function<Tree()>& f, Where where) {
  return transformation("branching", where, [&] { return trees_of(Explorer(f).explore({})); })
      .front();
}

} // namespace top::detail

namespace top {
using namespace detail;

Condition::operator bool() const {
  if (const Buffer known = try_evaluate(flag_)) return Array(known).item<bool>(where_);
  Route* path = open_path;
  if (path == nullptr || path->scope != Scope::current())
    refuse(where_, fmt::format("; {}", way_out(where_.file_name())));
  const std::size_t number = path->conditions.size();
  if (number == most_branches)
    refuse(where_,
           fmt::format(" after {} others; a loop on one needs top::while_loop", most_branches));
  if (number == path->script.size()) path->script.push_back({true, where_});
  if (path->script[number].where.line() != where_.line())
    refuse(where_, ", in a function that does something else each time that it is called");
  path->conditions.push_back(flag_);
  return path->script[number].side;
}

} // namespace top
