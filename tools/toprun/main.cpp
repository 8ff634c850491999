// Runs a compiled module on the runtime alone. It parses with getopt, since CLI11 would be larger
// than the runtime.
#include <top/runtime.h>
#include <top/runtime/command_line.h>

#include <charconv>
#include <csignal>
#include <cstdio>
#include <getopt.h>

namespace {

constexpr int exit_failure = 1;
constexpr int exit_usage = 2;

constexpr std::string_view help = R"(Runs a module that `toptool compile` wrote.
Usage: toprun FILE.topx [OPTIONS]

  --input X...      A .npy, .npz, .safetensors or .gguf file, a model.safetensors.index.json, or a
                    literal: 2x2xf32=1,2,3,4. NAME=X gives one array to that argument
  -o, --output FILE A .npz, .npy or .safetensors file (default: print the results)
  --entry NAME      The function to run, instead of main
  --device DEVICE   cpu (the default), cuda, rocm or vulkan, with an optional :N; or ssh://HOST/DEVICE
  --threads N       The most threads to use (default: the cores that are allowed)
  --map             Use files in place instead of copying them. They must not change meanwhile
  --serve           Be a remote device on standard input and output; Top starts this through ssh
  -h, --help        Print this text
  --version         Print the version
)";

struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct Options {
  std::string file, output, entry = "main";
  top::Device device;
  top::ReadOptions read;
  bool serve = false;
  std::vector<std::string> inputs;
  std::string_view answer; ///< What to print instead of running.
};

void set_threads(std::string_view text) {
  int count = 0;
  const auto [end, status] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (status != std::errc() || end != text.data() + text.size() || count < 1)
    throw UsageError(fmt::format("--threads: expected a positive number, not '{}'", text));
  try {
    top::set_thread_count(count);
  } catch (const top::Error& error) {
    throw UsageError(error.what());
  }
}

top::Device parse_device(std::string_view name) {
  try {
    return name;
  } catch (const top::Error& error) {
    if (error.kind() != top::ErrorKind::invalid_argument) throw;
    throw UsageError(fmt::format("--device: {}", error.what()));
  }
}

Options parse_options(int argc, char** argv) {
  constexpr int plain_word = 1;
  constexpr option known[] = {
      {"input", required_argument, nullptr, 'i'},   {"output", required_argument, nullptr, 'o'},
      {"entry", required_argument, nullptr, 'e'},   {"device", required_argument, nullptr, 'd'},
      {"threads", required_argument, nullptr, 't'}, {"map", no_argument, nullptr, 'm'},
      {"help", no_argument, nullptr, 'h'},          {"version", no_argument, nullptr, 'v'},
      {"serve", no_argument, nullptr, 's'},         {}};
  Options options;
  bool after_input = false;
  const auto add_word = [&](const char* word) {
    if (options.file.empty())
      options.file = word;
    else if (after_input)
      options.inputs.emplace_back(word);
    else
      throw UsageError(fmt::format("unexpected word '{}'", word));
  };
  for (int code = 0; (code = getopt_long(argc, argv, "-:ho:", known, nullptr)) != -1;) {
    switch (code) {
    case plain_word: add_word(optarg); continue;
    case 'i': options.inputs.emplace_back(optarg); break;
    case 'o': options.output = optarg; break;
    case 'e': options.entry = optarg; break;
    case 'd': options.device = parse_device(optarg); break;
    case 'm': options.read.map = true; break;
    case 's': options.serve = true; break;
    case 't': set_threads(optarg); break;
    case 'h': return {.answer = help};
    case 'v': return {.answer = "toprun " TOP_VERSION "\n"};
    case ':': throw UsageError(fmt::format("{} needs a value", argv[optind - 1]));
    default:
      throw UsageError(optopt != 0 ? fmt::format("unknown option -{:c}", optopt)
                                   : fmt::format("unknown option {}", argv[optind - 1]));
    }
    after_input = code == 'i';
  }
  for (; optind < argc; ++optind) add_word(argv[optind]);
  if (options.serve && !options.file.empty()) throw UsageError("--serve takes no FILE");
  if (!options.serve && options.file.empty()) throw UsageError("FILE is required");
  return options;
}

void run(const Options& options) {
  if (options.serve) return top::serve();
  const top::Entry entry =
      top::Module::load(options.file, options.device, options.read).entry(options.entry);
  top::check_output(entry.signature(), options.output);
  std::vector<top::Buffer> arguments = top::move_all(
      top::read_inputs(entry.signature(), options.inputs, options.read), options.device);
  top::write_outputs(entry.signature(), top::move_all(entry.consume(arguments), {}),
                     options.output);
}

} // namespace

int main(int argc, char** argv) {
  // A write past the limit on a file's size then fails like any other.
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    top::put_rank_in({argv, argv + argc});
    const Options options = parse_options(argc, argv);
    if (options.answer.empty())
      run(options);
    else
      top::write_file("-", options.answer);
    return 0;
  } catch (const UsageError& error) {
    std::fprintf(stderr, "toprun: %s; see toprun --help\n", error.what());
    return exit_usage;
  } catch (const std::bad_alloc&) {
    std::fputs("toprun: out of memory\n", stderr);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "toprun: %s\n", error.what());
  }
  return exit_failure;
}
