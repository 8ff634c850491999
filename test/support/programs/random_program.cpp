#include "support/programs/random_program.h"

#include <top/ir/interpreter.h>

#include <mlir/IR/IRMapping.h>

#include <cstdlib>

namespace top::test {
namespace {

mlir::Operation* returnOf(const RandomProgram& program) {
  return program.function().front().getTerminator();
}

/// The values in `errors`, in the order of the program.
llvm::SmallVector<mlir::Value> boundedValues(const RandomProgram& program) {
  llvm::SmallVector<mlir::Value> values(program.function().getArguments());
  for (mlir::Operation& op : program.function().front())
    llvm::append_range(values, op.getResults());
  llvm::erase_if(values, [&](mlir::Value value) { return !program.errors.contains(value); });
  return values;
}

RandomProgram returningOnly(const RandomProgram& program, size_t value) {
  RandomProgram copy = program.clone();
  copy.setResults(boundedValues(copy)[value]);
  return copy;
}

RandomProgram withoutResult(const RandomProgram& program, size_t result) {
  RandomProgram copy = program.clone();
  llvm::SmallVector<mlir::Value> results(returnOf(copy)->getOperands());
  results.erase(results.begin() + result);
  copy.setResults(results);
  return copy;
}

/// Passes in what the interpreter computes for a value, which keeps every later bound true.
RandomProgram withValueGiven(const RandomProgram& program, size_t index) {
  const RandomProgram probe = returningOnly(program, index);
  RandomProgram copy = program.clone();
  mlir::Value value = boundedValues(copy)[index];
  const mlir::Value argument =
      copy.addArgument(value.getType(), ir::interpret(probe.function(), probe.arguments).front());
  value.replaceAllUsesWith(argument);
  copy.setResults(llvm::to_vector(returnOf(copy)->getOperands()));
  return copy;
}

RandomProgram withoutUnusedArguments(const RandomProgram& program) {
  RandomProgram copy = program.clone();
  for (const mlir::BlockArgument argument :
       llvm::to_vector(llvm::reverse(copy.function().getArguments()))) {
    // A symbolic argument may be what binds its symbol.
    if (!argument.use_empty() || !ir::typeOf(argument).isStatic()) continue;
    copy.errors.erase(argument);
    copy.arguments.erase(copy.arguments.begin() + argument.getArgNumber());
    std::ignore = copy.function().eraseArgument(argument.getArgNumber());
  }
  return copy;
}

uint64_t fromEnvironment(const char* name, uint64_t otherwise) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::stoull(text) : otherwise;
}

} // namespace

mlir::func::FuncOp RandomProgram::function() const {
  return *module.get().getOps<mlir::func::FuncOp>().begin();
}

RandomProgram RandomProgram::clone() const {
  mlir::IRMapping mapping;
  RandomProgram copy;
  copy.module = llvm::cast<mlir::ModuleOp>(module.get()->clone(mapping));
  copy.arguments = arguments;
  for (const auto& [value, error] : errors) copy.errors[mapping.lookup(value)] = error;
  return copy;
}

double RandomProgram::tolerance(unsigned result) const {
  return 2 * errors.at(returnOf(*this)->getOperand(result));
}

void RandomProgram::setResults(mlir::ValueRange results) {
  mlir::func::FuncOp main = function();
  returnOf(*this)->setOperands(results);
  main.setType(
      mlir::FunctionType::get(main.getContext(), main.getArgumentTypes(), results.getTypes()));
  std::vector<mlir::Operation*> ops;
  main.walk<mlir::WalkOrder::PreOrder>([&](mlir::Operation* op) { ops.push_back(op); });
  for (mlir::Operation* op : llvm::reverse(ops)) {
    if (op == main || !mlir::isOpTriviallyDead(op)) continue;
    for (const mlir::Value result : op->getResults()) errors.erase(result);
    op->erase();
  }
}

mlir::Value RandomProgram::addArgument(mlir::Type type, Buffer value) {
  mlir::func::FuncOp main = function();
  std::ignore = main.insertArgument(main.getNumArguments(), type, nullptr, main.getLoc());
  arguments.push_back(std::move(value));
  errors[main.getArguments().back()] = 0;
  return main.getArguments().back();
}

RandomProgram shrink(RandomProgram program, llvm::function_ref<bool(const RandomProgram&)> fails) {
  const auto adopt = [&](RandomProgram candidate) {
    if (!fails(candidate)) return false;
    program = std::move(candidate);
    return true;
  };
  const auto isArgument = [](mlir::Value value) { return llvm::isa<mlir::BlockArgument>(value); };

  for (const auto [index, value] : llvm::enumerate(boundedValues(program)))
    if (!isArgument(value) && adopt(returningOnly(program, index))) break;
  for (unsigned result = program.function().getNumResults(); result-- > 0;)
    if (program.function().getNumResults() > 1) adopt(withoutResult(program, result));
  // Later values first: one cut there removes the most.
  for (size_t fromEnd = 1;; ++fromEnd) {
    const auto values = boundedValues(program);
    if (fromEnd > values.size() || isArgument(values[values.size() - fromEnd])) break;
    const size_t index = values.size() - fromEnd;
    if (!values[index].use_empty() && adopt(withValueGiven(program, index))) fromEnd = 0;
  }
  adopt(withoutUnusedArguments(program));
  return program;
}

double epsilon(DType dtype) {
  switch (real_dtype(dtype)) {
  case bf16: return 0x1p-7;
  case f16: return 0x1p-10;
  case f32: return 0x1p-23;
  default: return 0x1p-52;
  }
}

std::vector<uint64_t> randomSeeds(uint64_t count) {
  std::vector<uint64_t> seeds(fromEnvironment("TOP_RANDOM_COUNT", count));
  std::iota(seeds.begin(), seeds.end(), fromEnvironment("TOP_RANDOM_SEED", 0));
  return seeds;
}

} // namespace top::test
