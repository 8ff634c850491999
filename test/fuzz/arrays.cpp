// .npy, .npz, .safetensors and .gguf files, and the indexes of shards. The seeds decide which
// format a run explores.
#include "fuzz.h"

#include <top/array_file.h>
#include <top/error.h>

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  // With an owner, arrays are borrowed as they are from a mapped file. An index finds the
  // seeds as its shards.
  const top::FileContents file{TOP_FUZZ_ARRAYS "/input",
                               {reinterpret_cast<const char*>(data), size},
                               std::make_shared<int>()};
  try {
    for (const top::NamedArray& array : top::decode_arrays(file)) to_string(array.buffer);
  } catch (const top::Error&) {
    return 0;
  }
  return 0;
}
