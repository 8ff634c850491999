/// @file
/// Operations of your own, with a kernel in C++.
#pragma once

#include <top/array.h>

#include <functional>

namespace top {

/// An operation that works inside and outside `jit` and under every transformation. `vmap` calls
/// the kernel once for each example.
class Primitive {
public:
  /// A primitive's name, shape rule and kernel, which are required, and its derivative rules.
  struct Definition {
    /// Unique in the process. A saved module calls the kernel by this name.
    std::string name;
    /// The specs of the outputs, from those of the inputs. It may throw to refuse them.
    std::function<std::vector<Spec>(const std::vector<Spec>& inputs)> shape;
    /// Fills the outputs, and has no other effect. Many threads may call it at once.
    std::function<void(std::span<const Buffer> inputs, std::span<const Buffer> outputs)> kernel;

    // Differentiation needs one of these rules. They may call the primitive itself.
    // NOLINTBEGIN(readability-redundant-member-init): spares users a warning for those left out.

    /// The tangents of the outputs, linear in `tangents`. It serves both modes.
    std::function<Arrays(const Arrays& inputs, const Arrays& outputs, const Arrays& tangents)> jvp =
        {};
    /// The cotangents of the inputs. It serves reverse mode only.
    std::function<Arrays(const Arrays& inputs, const Arrays& outputs, const Arrays& cotangents)>
        vjp = {};
    /// The cotangents of the inputs, if the primitive is linear in them. It serves both modes.
    std::function<Arrays(const std::vector<Spec>& inputs, const Arrays& cotangents)> transpose = {};
    // NOLINTEND(readability-redundant-member-init)
  };

  /// Registers the kernel as a host function, in place of any other of that name.
  explicit Primitive(Definition definition, Where where = Where::current());

  /// Applies the operation, and gives an array for each spec that the shape rule returns.
  [[nodiscard]] Arrays operator()(const Arrays& inputs, Where where = Where::current()) const;
  /// For a primitive with one output.
  template <class... Rest>
    requires(std::is_convertible_v<Rest, Array> && ...)
  Array operator()(const Operand& first, const Rest&... rest) const {
    return only_output({first, rest...}, first.where());
  }

private:
  Array only_output(const Arrays& inputs, Where where) const;
  std::shared_ptr<const Definition> definition_;
};

} // namespace top
