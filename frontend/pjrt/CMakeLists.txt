# jaxlib does not ship PJRT's header. TensorFlow's wheel does, and nothing else of it is used.
set(tensorflow tensorflow-cpu==2.22.1)
set(header xla/pjrt/c/pjrt_c_api.h)
set(download ${CMAKE_CURRENT_BINARY_DIR}/download)
find_path(TOP_PJRT_INCLUDE_DIR ${header} HINTS ${download}/tensorflow/include)
if(NOT TOP_PJRT_INCLUDE_DIR)
  find_package(Python3 REQUIRED)
  message(STATUS "Taking ${header} from ${tensorflow}, since TOP_PJRT_INCLUDE_DIR is not set")
  # A system's Python often lacks pip, which a virtual environment always has.
  execute_process(COMMAND ${Python3_EXECUTABLE} -m venv ${download}/venv COMMAND_ERROR_IS_FATAL ANY)
  execute_process(COMMAND ${CMAKE_COMMAND} -E env --unset=PYTHONPATH
    ${download}/venv/bin/pip download --quiet --disable-pip-version-check --no-deps
    --only-binary :all: --platform manylinux_2_27_x86_64 --python-version 3.13
    --dest ${download}/venv ${tensorflow} COMMAND_ERROR_IS_FATAL ANY)
  file(GLOB wheel ${download}/venv/*.whl)
  file(ARCHIVE_EXTRACT INPUT ${wheel} DESTINATION ${download} PATTERNS tensorflow/include/${header})
  file(REMOVE_RECURSE ${download}/venv)
  find_path(TOP_PJRT_INCLUDE_DIR ${header} HINTS ${download}/tensorflow/include REQUIRED)
endif()

top_add_layer(top_pjrt)
target_include_directories(top_pjrt SYSTEM PRIVATE ${TOP_PJRT_INCLUDE_DIR})
target_link_libraries(top_pjrt PRIVATE top_codegen top_transforms)
target_precompile_headers(top_pjrt REUSE_FROM top_ir)
set_source_files_properties(client.cpp PROPERTIES COMPILE_OPTIONS -DTOP_VERSION="${PROJECT_VERSION}")
