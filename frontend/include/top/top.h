// All of Top's C++ API. docs/api.md is the reference.
#pragma once

#include <top/array.h>
#include <top/autodiff.h>
#include <top/control.h>
#include <top/creation.h>
#include <top/custom.h>
#include <top/debug.h>
#include <top/elementwise.h>
#include <top/graph.h>
#include <top/indexing.h>
#include <top/jacobian.h>
#include <top/jit.h>
#include <top/layout.h>
#include <top/primitive.h>
#include <top/products.h>
#include <top/random.h>
#include <top/reductions.h>
#include <top/tree.h>
#include <top/vmap.h>
