# CTest runs this before the tests, which inherit what it sets.
set(ENV{TOP_VERIFY} 1)
# No test may use the disk cache unless it asks to. CMake cannot set a variable to the empty string,
# but a path that is no folder turns the cache off too.
set(ENV{TOP_CACHE_DIR} /dev/null)
