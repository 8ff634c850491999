add_executable(kalman write_filter.cpp)
target_link_libraries(kalman PRIVATE Top::top)
