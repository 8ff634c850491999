add_executable(toprun main.cpp)
target_link_libraries(toprun PRIVATE top_runtime)
target_compile_definitions(toprun PRIVATE TOP_VERSION="${PROJECT_VERSION}")
