// Entry points that stand in for generated code. They see `top::abi::Call` as an array of words.

enum { results = 2, constants = 4 };

// Calls the function whose address the module's constants start with.
void forward(void** call) { (*(void (**)(void**))call[constants])(call); }

// Tests patch the digit to tell libraries apart.
static const volatile char version[] = "version 0";
void identify(void** call) { **(char**)call[results] = version[sizeof version - 2]; }
