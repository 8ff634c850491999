// `toptool check`: runs programs that compare their own results with expected values.
#include "compare.h"
#include "program.h"
#include "workers.h"

#include <top/host_function.h>
#include <top/ir/builder.h>
#include <top/ir/constants.h>
#include <top/ir/diagnostics.h>
#include <top/ir/stablehlo.h>

namespace top::tool {
namespace {

constexpr llvm::StringLiteral checkPrefix = "check.";

/// A check's `config` is its place, as `LINE FILE`, since compiled code knows no other.
SourceLocation parsePlace(std::string_view config) {
  const auto [line, file] = llvm::StringRef(config).split(' ');
  SourceLocation place{file.str()};
  llvm::to_integer(line, place.line);
  return place;
}

void registerCheck(const std::string& name, compare::Tolerance tolerance, int& checksRun) {
  register_host_function(checkPrefix.str() + name, [=,
                                                    &checksRun](std::string_view place,
                                                                std::span<const Buffer> inputs,
                                                                std::span<const Buffer> outputs) {
    ++checksRun;
    const std::string problem = inputs.size() == 2 && outputs.empty()
                                    ? compare::difference(inputs[0], inputs[1], tolerance)
                                    : "takes an actual and an expected value, and returns nothing";
    if (!problem.empty())
      throw Error(ErrorKind::check_failed, name + ": " + problem, parsePlace(place));
  });
}

bool isCheck(mlir::Operation* op) {
  auto call = llvm::dyn_cast<ir::HostCallOp>(op);
  return call && call.getCallee().starts_with(checkPrefix);
}

void locateChecks(mlir::ModuleOp module) {
  module.walk([](ir::HostCallOp call) {
    if (!isCheck(call)) return;
    const SourceLocation where = ir::sourceOf(call.getLoc());
    call.setConfig(fmt::format("{} {}", where.line, where.file));
  });
}

/// Puts a barrier after every constant, or the compiler would work out the answers by itself and
/// the kernels would go untested. An array of equal elements gets its own, after the broadcast.
void hideConstants(mlir::ModuleOp module) {
  llvm::SetVector<mlir::Operation*> constants;
  module.walk<mlir::WalkOrder::PreOrder>([&](mlir::Operation* op) {
    // A scalar body is a part of its op's kernel.
    if (ir::has<ir::trait::ScalarBody>(op)) return mlir::WalkResult::skip();
    if (llvm::isa<ir::ConstantOp, ir::IotaOp>(op) ||
        (llvm::isa<ir::BroadcastOp>(op) && ir::splatElement(op->getResult(0))))
      constants.insert(op);
    return mlir::WalkResult::advance();
  });
  for (mlir::Operation* op : constants) {
    llvm::SmallVector<mlir::OpOperand*> uses;
    for (mlir::OpOperand& use : op->getUses()) {
      mlir::Operation* user = use.getOwner();
      if (!isCheck(user) && !ir::has<ir::trait::ScalarBody>(user->getParentOp()))
        uses.push_back(&use);
    }
    if (uses.empty()) continue;
    ir::Builder builder(op->getLoc(), op->getNextNode());
    const mlir::Value hidden = builder.barrier(op->getResult(0));
    for (mlir::OpOperand* use : uses) use->set(hidden);
  }
}

void checkFile(const std::string& path, const CheckOptions& options) {
  FileContents file = read_file(path);
  std::string exported;
  if (options.roundTrip) {
    const Program original(file, {});
    hideConstants(original.text("checking"));
    exported = ir::exportStablehlo(original.text("checking"));
    file = {file.name + " (exported)", exported};
  }
  Program program(file, {});
  const mlir::ModuleOp module = program.text("checking");
  if (!program.signature().arguments.empty())
    throw Error(ErrorKind::invalid_program, "a self-checking program takes no arguments");
  locateChecks(module);
  hideConstants(module);
  program.load(options.device)({});
  options.device.synchronize();
}

/// A folder stands for the `.mlir` files in it.
std::vector<std::string> listFiles(const std::vector<std::string>& paths) {
  std::vector<std::string> files;
  for (const std::string& path : paths) {
    std::error_code ignored;
    if (!std::filesystem::is_directory(path, ignored)) {
      files.push_back(path);
      continue;
    }
    const auto before = std::ssize(files);
    for (const auto& entry : std::filesystem::directory_iterator(path))
      if (entry.path().extension() == ".mlir") files.push_back(entry.path());
    if (std::ssize(files) == before)
      throw Error(ErrorKind::file_error, "the folder has no .mlir files", {path});
    std::sort(files.begin() + before, files.end());
  }
  return files;
}

} // namespace

int check(const CheckOptions& options) {
  static int checksRun = 0;
  registerCheck("expect_eq", {}, checksRun);
  registerCheck("expect_close", {.ulps = 3}, checksRun);
  registerCheck("expect_almost_eq", {.absolute = 0.001}, checksRun);

  const std::vector<std::string> files = listFiles(options.files);
  const std::vector<std::string> problems =
      runInWorkers(files.size(), options.jobs, options.timeoutSeconds, [&](size_t index) {
        checksRun = 0;
        checkFile(files[index], options);
        if (checksRun == 0) throw Error(ErrorKind::check_failed, "the program checks nothing");
      });

  size_t failed = 0;
  for (const auto& [file, problem] : llvm::zip_equal(files, problems)) {
    if (problem.empty()) continue;
    ++failed;
    fmt::print("FAIL {}{}\n", problem.starts_with(file) ? "" : file + ": ", problem);
  }
  fmt::print("{} passed, {} failed\n", files.size() - failed, failed);
  return failed == 0 ? 0 : exitFailure;
}

} // namespace top::tool
