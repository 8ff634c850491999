// The tracer. Each function that is traced gets a `Scope`, which records its ops in a module of
// its own, and ends as a `Closure`. Nothing touches the enclosing trace until the closure is
// inlined there, so an exception leaves no half-built op behind.
#pragma once

#include "trace/call.h"
#include "trace/narrowing.h"
#include "trace/place.h"
#include "trace/workspace.h"

#include <top/control.h>
#include <top/ir/builder.h>

#include <mlir/IR/OwningOpRef.h>

namespace top::detail {

struct Tracer {
  Spec spec;
  mlir::Value value; ///< Dangles once its scope has ended.
  std::uint64_t scope = 0;
  Where origin;
  Place place; ///< Of an example.
};

struct Access {
  static const Buffer& buffer(const Array& array) { return array.buffer_; }
  static const Tracer* tracer(const Array& array) { return array.tracer_.get(); }
  static Array traced(Tracer tracer) {
    Array array;
    array.tracer_ = std::make_shared<const Tracer>(std::move(tracer));
    return array;
  }
  static void set_buffer(Array& array, Buffer buffer) { array.buffer_ = std::move(buffer); }
  static Array with_weak(Array array, bool weak) {
    array.weak_ = weak;
    return array;
  }
};

/// A traced function. Its arguments are its parameters, then the arrays that it captured.
struct Closure {
  std::shared_ptr<Workspace> workspace;
  /// `function`, and the functions that it calls or has as rules.
  mlir::OwningOpRef<mlir::ModuleOp> module;
  mlir::func::FuncOp function;
  Arrays captured;
  bool check_nans = false;
  /// The data of those captured arrays that are a graph's constants, and so go where it runs.
  llvm::SmallPtrSet<const void*, 2> constants;
  std::vector<ParameterNarrowing> narrowings;

  /// Whether a captured array is a part of the program rather than something of the user's: a
  /// graph's constant, or an array that the traced function made.
  [[nodiscard]] bool owns(const Array& array) const;
  [[nodiscard]] unsigned parameter_count() {
    return function.getNumArguments() - static_cast<unsigned>(captured.size());
  }
  [[nodiscard]] Closure clone();
  /// Makes parameters of the captured arrays, and returns them.
  Arrays release_captured() { return std::exchange(captured, {}); }
  /// Turns the chosen captured arrays, which must be concrete, into constants.
  void embed_captured(llvm::function_ref<bool(const Array&)> chosen);
  /// Leaves the one function `main`, ready to run and no longer fit to be transformed.
  void finish();
};

/// Makes each function private, with a name that is unique in the workspace.
void rename_functions(Closure& closure);
void rename_functions(Closure& closure,
                      llvm::function_ref<mlir::StringAttr(mlir::func::FuncOp)> new_name);
/// Sets a function's type from its arguments and what it returns.
void retype(mlir::func::FuncOp function);

/// What a scope inherits from the one around it.
struct TraceSettings {
  /// How many times the function will be differentiated, and so how deep custom rules must go.
  int derivatives = 0;
  bool strict_dtypes = false;
  /// What a solver does in place of throwing, where an enclosing one answers for the result.
  OnFailure on_failure = OnFailure::error;
  /// Set while one library function runs outside any trace.
  bool eager = false;
};

class Scope {
public:
  explicit Scope(TraceSettings settings = inherited());
  ~Scope();
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;

  /// The innermost on this thread, or null.
  static Scope* current();
  /// The open scope that `tracer` belongs to. Throws if it has escaped.
  static Scope& of(const Tracer& tracer);
  static bool is_open(const Tracer& tracer);
  static TraceSettings inherited();
  /// Where an array is, or will be. One that depends on no array is in main memory.
  static Place place_of(const Array& array);
  /// A fresh symbol for a data-dependent size. Numbering restarts with each outermost scope, so
  /// that tracing a function again gives the same program.
  static Dim new_data_size();
  static bool is_data_size(Dim symbol);

  [[nodiscard]] const TraceSettings& settings() const { return settings_; }
  /// Holds for what is traced from now on. Returns the setting that it replaces.
  OnFailure set_on_failure(OnFailure action) { return std::exchange(settings_.on_failure, action); }
  [[nodiscard]] bool has_ops() { return builder_ && !closure_.function.front().empty(); }
  /// Placed at the end of the function, and at the line of the current call.
  ir::Builder& builder();
  /// All parameters come before the first `value`.
  Array parameter(const Array& example);
  /// Captures an array from outside.
  ir::Val value(const Array& array);
  Array wrap(mlir::Value value, bool weak);
  /// The array that an argument of the function captures, or null for a parameter.
  [[nodiscard]] const Array* captured(mlir::BlockArgument argument) const;

  /// Keeps the use in the closure, if `tracer` is one of its parameters.
  void note_narrowing(const Tracer& tracer, const Narrowing& use);

  /// Moves the closure's ops to the builder's insertion point, and returns its results.
  /// `arguments` are for its parameters.
  ir::Values inline_closure(Closure closure, mlir::ValueRange arguments);
  /// Takes in the closure's functions, to be called by name.
  mlir::func::FuncOp adopt(Closure& closure);

  Closure close(std::span<const Array> results);

private:
  static Scope& outermost();
  void open();
  Place place_of(mlir::Value root);
  void take_notes(const Closure& closure);

  Scope* outer_;
  std::uint64_t id_;
  TraceSettings settings_;
  Closure closure_;
  std::optional<ir::Builder> builder_;
  Arrays examples_; ///< One for each parameter.
  llvm::DenseMap<mlir::Value, Place> places_;
  Shape data_sizes_; ///< Only the outermost scope keeps them.
  llvm::DenseMap<std::pair<const void*, mlir::Type>, mlir::Value> captures_;
};

// Shorthands for the current scope, which must exist.

inline ir::Builder& builder() { return Scope::current()->builder(); }
inline ir::Val value(const Array& array) { return Scope::current()->value(array); }
inline Array wrap(mlir::Value value, bool weak = false) {
  return Scope::current()->wrap(value, weak);
}
ir::Values values(std::span<const Array> arrays);
Arrays wrap_all(mlir::ValueRange values);
Arrays inline_closure(Closure closure, std::span<const Array> arguments);

/// Whether `array` is a C++ scalar, which becomes a constant where other arrays are captured.
inline bool is_literal(const Array& array) {
  return array.is_weak() && Access::buffer(array) && array.rank() == 0 &&
         !Access::buffer(array).memory();
}

/// An array that is only looked at, never used.
Array example_of(Spec spec);
/// One that is as weak as `like`, and in its place.
Array example_of(Spec spec, const Array& like);

/// The elements of `array`, or null if they depend on the parameters of a function being traced.
Buffer try_evaluate(const Array& array);

} // namespace top::detail
