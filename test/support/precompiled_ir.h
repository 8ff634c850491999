#pragma once

#include "precompiled.h"

#include <top/ir/ops.h>

#include <mlir/IR/Builders.h>
