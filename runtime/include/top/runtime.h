/// @file
/// Everything needed to load and call compiled modules. It links with `Top::runtime` alone.
#pragma once

#include <top/array_file.h>
#include <top/buffer.h>
#include <top/error.h>
#include <top/format.h>
#include <top/host_function.h>
#include <top/interop.h>
#include <top/module.h>
#include <top/prepared_call.h>
#include <top/replicas.h>
#include <top/signature.h>
#include <top/threads.h>
