#include <top/ir/builder.h>
