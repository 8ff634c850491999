// The wheel's toptool. Its code is in the plug-in's library, so that the wheel holds LLVM once.

/// The name under which the library exports toptool's `main`.
extern "C" int top_toptool_main(int argc, char** argv);

int main(int argc, char** argv) { return top_toptool_main(argc, argv); }
