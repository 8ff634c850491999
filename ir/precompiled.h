// Only headers that seldom change belong here: each change rebuilds the whole compiler.
#pragma once

#include <top/ir/ops.h>

#include <fmt/format.h>
#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/TypeSwitch.h>
#include <mlir/IR/Builders.h>
#include <mlir/IR/IRMapping.h>
#include <mlir/IR/PatternMatch.h>
#include <mlir/Pass/Pass.h>

#include <complex>
#include <filesystem>
#include <map>
#include <mutex>
#include <numeric>
#include <ranges>
#include <unordered_map>
#include <variant>
