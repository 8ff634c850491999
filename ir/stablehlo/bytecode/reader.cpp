// Reads the section of ops into the form that the parser of text gives.
#include "stablehlo/bytecode/reader.h"

#include "stablehlo/bytecode/literals.h"
#include "stablehlo/bytecode/ops.h"

namespace top::ir::hlo::bytecode {
namespace {

namespace mask_bit = mlir::bytecode::OpEncodingMask;

/// A tensor, a token or a tuple in a function. Its type is null until it is defined.
struct Slot {
  const Type* type = nullptr;
  ValueId first = 0;
};

/// An op up to its regions, with its tuples still whole.
struct Statement {
  Op op;
  llvm::SmallVector<Slot, 2> operands;
  llvm::SmallVector<const Type*, 1> results;
  size_t regionCount = 0;
  /// Its regions use nothing from outside, and number their values from 0 again.
  bool isIsolated = false;
};

/// Such as ` (the file is from StableHLO 1.30.0, and Top reads versions up to 1.27.4)`.
std::string versionNote(llvm::StringRef producer) {
  producer.consume_front("StableHLO_v");
  return fmt::format(" (the file is from StableHLO {}, and Top knows its versions up to {})",
                     printable(producer), newestVersion.str());
}

class Reader {
public:
  Reader(mlir::MLIRContext* context, const Source& source, const Tables& tables)
      : tables_(tables), literals_(context, tables),
        file_(mlir::FileLineColLoc::get(context, source.name, 0, 0)) {}

  Module file() {
    Cursor in = tables_.ops;
    items(in);
    return std::move(module_);
  }

private:
  //===--- Modules and functions ---===//

  /// A block of modules, meshes and functions.
  void items(Cursor& in) {
    const auto [count, hasArguments] = in.flagged();
    if (hasArguments) in.damaged("a module has arguments");
    for (uint64_t left = count; left > 0; --left) {
      const Statement s = statement(in);
      const auto name = llvm::dyn_cast_if_present<mlir::StringAttr>(s.op.find("sym_name"));
      if (s.op.name == "builtin.module" && s.regionCount == 1) {
        module_.describe(name, s.op.attributes);
        regions(in, s, [&](Cursor& body) { items(body); });
      } else if (s.op.name == "func.func" && s.regionCount == 1 && name) {
        regions(in, s, [&](Cursor& body) { function(body, s.op, name); });
      } else if (s.op.name == "sdy.mesh" && s.regionCount == 0 && name) {
        module_.meshes[name] = llvm::dyn_cast_if_present<mlir::StringAttr>(s.op.find("mesh"));
      } else {
        in.fail(ErrorKind::unsupported,
                fmt::format("expected a module or a function, not {}", s.op.name.str()));
      }
    }
  }

  void function(Cursor& in, const Op& header, mlir::StringAttr name) {
    valueCount_ = 0;
    // A function sees no value of another, even if the file says that it is not isolated.
    const size_t outer = std::exchange(firstVisible_, nextSlot_);
    llvm::SmallVector<Formal> formals;
    Function result{.name = name, .location = file_, .body = block(in, formals)};
    firstVisible_ = outer;
    result.valueCount = valueCount_;
    const auto visibility =
        llvm::dyn_cast_if_present<mlir::StringAttr>(header.find("sym_visibility"));
    result.isPublic = !visibility || visibility.empty() || visibility == "public";
    result.describe(formals, header.attributes);
    if (!module_.try_emplace(name, std::move(result)).second)
      in.damaged("two functions are named @{}", printable(name));
  }

  //===--- Regions and values ---===//

  /// Calls `visit` on the one block of each region.
  void regions(Cursor& in, const Statement& s, llvm::function_ref<void(Cursor&)> visit) {
    if (s.regionCount == 0) return;
    if (++depth_ > maxDepth) in.damaged("regions nest more than {} levels deep", maxDepth);
    Cursor section;
    const bool hasSection = s.isIsolated && tables_.version >= kLazyLoading;
    if (hasSection) section = tables_.section(in).second;
    Cursor& from = hasSection ? section : in;
    const size_t first = slots_.size();
    const size_t outerNext = nextSlot_;
    const size_t outerZero = std::exchange(slotZero_, s.isIsolated ? first : slotZero_);
    for (size_t left = s.regionCount; left > 0; --left) {
      if (const uint64_t blocks = from.varint(); blocks != 1)
        from.fail(ErrorKind::unsupported,
                  fmt::format("a region of {} has {} blocks, not one", s.op.name.str(), blocks));
      nextSlot_ = first;
      slots_.resize(first + from.count());
      visit(from);
      slots_.resize(first);
    }
    nextSlot_ = outerNext;
    slotZero_ = outerZero;
    --depth_;
  }

  Region block(Cursor& in, llvm::SmallVector<Formal>& formals) {
    Region result{.firstArgument = valueCount_};
    const auto [count, hasArguments] = in.flagged();
    const bool mayElide = tables_.version >= kElideUnknownBlockArgLocation;
    for (size_t left = hasArguments ? in.count() : 0; left > 0; --left) {
      const auto [number, hasOrigin] = mayElide ? in.flagged() : std::pair(in.varint(), true);
      const Type& type = literals_.typeAt(in, number);
      formals.push_back({.arrayCount = type.arrays.size(),
                         .label = hasOrigin ? literals_.origin(in).name : nullptr});
      bind(in, define(in, type));
      result.argumentTypes.append(type.arrays);
    }
    if (hasArguments && tables_.version >= kUseListOrdering && in.byte() != 0)
      skipUseOrders(in, formals.size());

    for (uint64_t left = count; left > 0; --left) {
      Statement s = statement(in);
      for (const auto [position, operand] : llvm::enumerate(s.operands))
        if (left == 1 && operand.type->arrays.empty())
          result.returnedTokens.push_back(static_cast<int64_t>(position));
      result.ops.push_back(op(in, std::move(s)));
    }
    if (count == 0 || !result.ops.back().name.getValue().ends_with(".return"))
      in.damaged("a block does not end with a return");
    result.returned.assign(result.ops.back().operands);
    result.ops.pop_back();
    return result;
  }

  void countValues(const Cursor& in, size_t count) {
    mentions_ += count;
    if (mentions_ > 4 * maxValues)
      in.fail(ErrorKind::invalid_program, "the program has too many values");
  }

  Slot define(const Cursor& in, const Type& type) {
    countValues(in, type.arrays.size());
    return {.type = &type, .first = std::exchange(valueCount_, valueCount_ + type.arrays.size())};
  }

  void bind(const Cursor& in, Slot value) { in.element(slots_, nextSlot_++, "value") = value; }

  Slot use(Cursor& in) {
    const uint64_t number = in.varint();
    const llvm::ArrayRef<Slot> numbered = llvm::ArrayRef(slots_).drop_front(slotZero_);
    const Slot value = in.element(numbered, number, "value");
    if (value.type == nullptr || slotZero_ + number < firstVisible_)
      in.damaged("value {} is used before it is defined", number);
    countValues(in, value.type->arrays.size());
    return value;
  }

  /// The order of each value's uses in memory means nothing to a program.
  static void skipUseOrders(Cursor& in, size_t valueCount) {
    for (size_t left = valueCount > 1 ? in.count() : 1; left > 0; --left) {
      if (valueCount > 1) in.varint();
      for (uint64_t uses = in.flagged().first; uses > 0; --uses) in.varint();
    }
  }

  //===--- Ops ---===//

  Op op(Cursor& in, Statement s) {
    regions(in, s, [&](Cursor& body) {
      llvm::SmallVector<Formal> formals;
      s.op.regions.push_back(block(body, formals));
    });
    for (const Slot operand : s.operands)
      llvm::append_range(
          s.op.operands,
          llvm::seq<ValueId>(operand.first, operand.first + operand.type->arrays.size()));
    if (s.op.name == "stablehlo.get_tuple_element" &&
        (s.operands.size() != 1 || !narrowToElement(s.op, *s.operands[0].type)))
      in.damaged("get_tuple_element takes a tuple and the index of an element");
    s.op.firstResult = valueCount_;
    for (const Type* type : s.results) {
      bind(in, define(in, *type));
      s.op.resultTypes.append(type->arrays);
    }
    return std::move(s.op);
  }

  Statement statement(Cursor& in) {
    const auto [dialect, shortName] = in.element(tables_.opNames, in.varint(), "op");
    const std::string name = printable(dialect) + "." + printable(shortName);
    if (dialect == "stablehlo" || dialect == "func")
      in.fail(ErrorKind::invalid_program,
              fmt::format("{} has no stable encoding, so this is not a portable artifact; save "
                          "the program with jax.export, or with stablehlo-translate --serialize",
                          name));
    try {
      return statement(in, name);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::unsupported) throw;
      throw Error(error.kind(), name + ": " + error.message(), error.where());
    }
  }

  Statement statement(Cursor& in, const std::string& name) {
    const uint8_t parts = in.byte();
    const auto has = [&](uint8_t part) { return (parts & part) != 0; };
    const mlir::LocationAttr place = literals_.origin(in).place;
    Statement s{.op = {.name = literals_.make.getStringAttr(
                           unversioned(name, has(mask_bit::kHasProperties))),
                       .location = place ? place : file_}};
    if (has(mask_bit::kHasAttrs))
      for (const mlir::NamedAttribute entry : literals_.attributeOf<mlir::DictionaryAttr>(in))
        addAttribute(s.op, entry.getName(), entry.getValue());
    if (has(mask_bit::kHasProperties))
      readProperties(in.element(tables_.properties, in.varint(), "properties"), name, s.op);
    for (size_t left = has(mask_bit::kHasResults) ? in.count() : 0; left > 0; --left)
      s.results.push_back(&literals_.type(in));
    for (size_t left = has(mask_bit::kHasOperands) ? in.count() : 0; left > 0; --left)
      s.operands.push_back(use(in));
    if (has(mask_bit::kHasSuccessors)) in.damaged("an op branches to another block");
    if (has(mask_bit::kHasUseListOrders)) skipUseOrders(in, s.results.size());
    if (has(mask_bit::kHasInlineRegions)) std::tie(s.regionCount, s.isIsolated) = in.flagged();
    return s;
  }

  void readProperties(Cursor in, llvm::StringRef name, Op& op) {
    for (llvm::StringRef key : propertiesOf(name).value_or(llvm::SmallVector<llvm::StringRef>())) {
      if (key == "-")
        in.varint();
      else if (!key.consume_back("?"))
        addAttribute(op, key, literals_.attribute(in));
      else if (const mlir::Attribute value = literals_.optionalAttribute(in))
        addAttribute(op, key, value);
    }
  }

  void addAttribute(Op& op, llvm::StringRef key, mlir::Attribute value) {
    mlir::Builder& make = literals_.make;
    // VHLO spreads records into their fields, as `Attributes` does with all but this one.
    if (key == "channel_id")
      appendAttribute(op.attributes, "channel_handle",
                      make.getDictionaryAttr(make.getNamedAttr("handle", value)));
    else
      appendAttribute(op.attributes, key, value);
  }

  const Tables& tables_;
  Literals literals_;
  mlir::LocationAttr file_;
  Module module_;

  /// The values of the open regions, outermost first.
  std::vector<Slot> slots_;
  size_t nextSlot_ = 0, slotZero_ = 0, firstVisible_ = 0;
  /// The arrays in the function being read.
  ValueId valueCount_ = 0;
  /// Definitions and uses of arrays. Tuples let a short file have very many.
  size_t mentions_ = 0;
  int depth_ = 0;
};

} // namespace

Module read(mlir::MLIRContext* context, const Source& source, llvm::StringRef bytecode) {
  Cursor in(source, bytecode);
  const Header header(in);
  try {
    const Tables tables(header, in, bytecode);
    Module module = Reader(context, source, tables).file();
    module.versionNote = versionNote(header.producer);
    return module;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::unsupported) throw;
    throw Error(error.kind(), error.message() + versionNote(header.producer), error.where());
  }
}

} // namespace top::ir::hlo::bytecode
