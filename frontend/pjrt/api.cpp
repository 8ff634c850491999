// The plug-in's entry point, and its errors.
#include "api.h"

#include "shardings.h"

#include <top/error.h>
#include <top/ir/stablehlo.h>

#include <cstring>

namespace top::pjrt {
namespace {

struct Failure : PJRT_Error {
  PJRT_Error_Code code;
  std::string message;

  static const Failure& of(const PJRT_Error* error) { return *static_cast<const Failure*>(error); }
};

constexpr PJRT_Error_FunctionTable failure_functions = {
    .struct_size = PJRT_Error_FunctionTable_STRUCT_SIZE,
    .instance_size = PJRT_Error_STRUCT_SIZE,
    .destroy = [](PJRT_Error* error) { delete static_cast<Failure*>(error); },
    .message = [](const PJRT_Error* error, const char** text,
                  std::size_t* size) { give(Failure::of(error).message, *text, *size); },
    .get_code = [](const PJRT_Error* error) { return Failure::of(error).code; },
    .for_each_payload = [](const PJRT_Error*, PJRT_Error_PayloadVisitor, void*) {},
};

PJRT_Error* make_error(PJRT_Error_Code code, std::string message) {
  return new Failure{{&failure_functions}, code, std::move(message)};
}

PJRT_Error_Code code_of(ErrorKind kind) {
  switch (kind) {
  case ErrorKind::unsupported: return PJRT_Error_Code_UNIMPLEMENTED;
  case ErrorKind::out_of_memory: return PJRT_Error_Code_RESOURCE_EXHAUSTED;
  case ErrorKind::no_compatible_device: return PJRT_Error_Code_UNAVAILABLE;
  case ErrorKind::check_failed:
  case ErrorKind::device_error:
  case ErrorKind::internal: return PJRT_Error_Code_INTERNAL;
  default: return PJRT_Error_Code_INVALID_ARGUMENT;
  }
}

void define_errors(PJRT_Api& api) {
  api.PJRT_Error_Destroy = [](PJRT_Error_Destroy_Args* a) { failure_functions.destroy(a->error); };
  api.PJRT_Error_Message = [](PJRT_Error_Message_Args* a) {
    failure_functions.message(a->error, &a->message, &a->message_size);
  };
  define(api.PJRT_Error_GetCode, [](auto& a) { a.code = Failure::of(a.error).code; });
  define(api.PJRT_Error_ForEachPayload, [](auto&) {});
}

void define_plugin(PJRT_Api& api) {
  define(api.PJRT_Plugin_Initialize, [](auto&) {});
  define(api.PJRT_Plugin_Attributes, [](auto& a) {
    // JAX writes its programs in this version, unless its own is older.
    static const auto version = ir::newestStablehlo();
    static constexpr std::string_view name = "stablehlo_current_version";
    static const PJRT_NamedValue attribute = {.struct_size = PJRT_NamedValue_STRUCT_SIZE,
                                              .name = name.data(),
                                              .name_size = name.size(),
                                              .type = PJRT_NamedValue_kInt64List,
                                              .int64_array_value = version.data(),
                                              .value_size = version.size()};
    a.attributes = &attribute;
    a.num_attributes = 1;
  });
}

PJRT_Api make_api() {
  PJRT_Api api = {.struct_size = PJRT_Api_STRUCT_SIZE,
                  .extension_start = layouts_extension(shardings_extension()),
                  .pjrt_api_version = {.struct_size = PJRT_Api_Version_STRUCT_SIZE,
                                       .major_version = PJRT_API_MAJOR,
                                       .minor_version = PJRT_API_MINOR}};
  // JAX calls optional functions without testing for null. All take one pointer.
  PJRT_Error* (*const missing)(void*) = [](void*) {
    return make_error(PJRT_Error_Code_UNIMPLEMENTED, "Top's plug-in lacks this part of PJRT");
  };
  for (std::size_t at = offsetof(PJRT_Api, PJRT_Error_Destroy); at < sizeof(api);
       at += sizeof(missing))
    std::memcpy(reinterpret_cast<std::byte*>(&api) + at, static_cast<const void*>(&missing),
                sizeof(missing));
  for (const auto part : {define_errors, define_plugin, define_events, define_client,
                          define_buffers, define_executables, define_execution})
    part(api);
  return api;
}

} // namespace

PJRT_Error* to_error(const std::exception_ptr& failure) {
  if (!failure) return nullptr;
  try {
    std::rethrow_exception(failure);
  } catch (const Error& error) {
    return make_error(code_of(error.kind()), error.what());
  } catch (const std::bad_alloc&) {
    return make_error(PJRT_Error_Code_RESOURCE_EXHAUSTED, "Top is out of memory");
  } catch (const std::exception& error) {
    return make_error(PJRT_Error_Code_INTERNAL, error.what());
  }
}

} // namespace top::pjrt

extern "C" const PJRT_Api* GetPjrtApi() {
  static const PJRT_Api api = top::pjrt::make_api();
  return &api;
}
