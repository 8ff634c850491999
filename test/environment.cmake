# CTest runs this before the tests, which inherit what it sets.
set(ENV{TOP_VERIFY} 1)
