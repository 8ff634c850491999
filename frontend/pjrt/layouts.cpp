// PJRT's extension for layouts, whose header is not among those of the build. All of Top's are
// row-major, but jaxlib crashes if it serialises a program that has shardings and no layouts.
#include "executable.h"

#include <top/format.h>

#include <deque>

namespace top::pjrt {

const std::string* row_major_layout(std::size_t rank) {
  static std::mutex mutex;
  static auto& layouts = *new std::deque<std::string>;
  const std::scoped_lock lock(mutex);
  while (layouts.size() <= rank) {
    const auto minor_to_major = llvm::to_vector(llvm::reverse(llvm::seq(layouts.size())));
    layouts.push_back(fmt::format("{{{}}}", fmt::join(minor_to_major, ",")));
  }
  return &layouts[rank];
}

namespace {

using Layout = const std::string*;

struct Call {
  std::size_t struct_size;
  PJRT_Extension_Base* extension_start;
};
struct Serialize : Call {
  Layout layout;
  const char* text;
  std::size_t size;
  void* owner;
  void (*deleter)(void*);
};
struct OfShape : Call {
  void* client_or_topology;
  PJRT_Buffer_Type element;
  const std::int64_t* sizes;
  std::size_t rank;
  Layout layout;
};
struct OfBuffer : Call {
  PJRT_Buffer* buffer;
  Layout layout;
};
struct OfProgram : Call {
  PJRT_Executable* executable;
  std::size_t count;
  const Layout* layouts;
};

struct Extension {
  PJRT_Extension_Base base;
  PJRT_Error* (*destroy)(Call*);
  PJRT_Error* (*serialize)(Serialize*);
  PJRT_Error* (*of_client)(OfShape*);
  PJRT_Error* (*of_buffer)(OfBuffer*);
  PJRT_Error* (*of_topology)(OfShape*);
  PJRT_Error* (*of_results)(OfProgram*);
  PJRT_Error* (*of_arguments)(OfProgram*);
};

} // namespace

PJRT_Extension_Base* layouts_extension(PJRT_Extension_Base* next) {
  static Extension made{.base = {.struct_size = sizeof(Extension),
                                 .type = PJRT_Extension_Type_Layouts,
                                 .next = next}};
  define(made.destroy, [](Call&) {});
  define(made.serialize, [](Serialize& a) {
    give(*a.layout, a.text, a.size);
    a.owner = nullptr;
    a.deleter = [](void*) {};
  });
  define(made.of_client, [](OfShape& a) { a.layout = row_major_layout(a.rank); });
  made.of_topology = made.of_client;
  define(made.of_buffer,
         [](OfBuffer& a) { a.layout = row_major_layout(a.buffer->type.sizes.size()); });
  define(made.of_results,
         [](OfProgram& a) { give(a.executable->result_layouts, a.layouts, a.count); });
  define(made.of_arguments,
         [](OfProgram& a) { give(a.executable->argument_layouts, a.layouts, a.count); });
  return &made.base;
}

} // namespace top::pjrt
