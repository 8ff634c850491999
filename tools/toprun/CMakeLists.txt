add_executable(toprun main.cpp)
add_executable(Top::toprun ALIAS toprun)
target_link_libraries(toprun PRIVATE top_runtime)
target_compile_definitions(toprun PRIVATE TOP_VERSION="${PROJECT_VERSION}")
