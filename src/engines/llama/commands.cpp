// Finds llama.cpp's programs in a command line, and reads whether it asks for the GPU.
#include <algorithm>

#include "engines/llama/parts.h"

namespace lmprof::engines::llama {
namespace {

std::string base_name_of(const std::string& path) { return path.substr(path.rfind('/') + 1); }

// Whether the word is a subcommand of llama.cpp's single `llama` program.
bool is_subcommand(const std::string& word) {
  const Words subcommands = {
      "serve",         "server",     "cli",      "client",     "completion", "complete", "bench",
      "batched-bench", "perplexity", "quantize", "fit-params", "download",   "get"};
  return std::ranges::count(subcommands, word) > 0;
}

}  // namespace

// Digits and dots are excluded so that a model such as llama-2-7b.gguf doesn't match.
bool is_program(std::string_view name) {
  return name.starts_with("llama-") &&
         name.find_first_not_of("abcdefghijklmnopqrstuvwxyz-") == std::string_view::npos;
}

std::optional<Invocation> find_invocation(const Words& command) {
  const Words lengths = {"-p", "-r"};  // numbers in llama-bench, but prompts in other programs
  for (std::size_t place = 0; place < command.size(); ++place) {
    const std::string name = base_name_of(command[place]);
    const bool is_benchmark = name.ends_with("llama-bench");
    if (is_program(name) || (place == 0 && (is_benchmark || name.starts_with("llama-"))))
      return Invocation{place, false, is_benchmark ? lengths : Words()};
    if (name == "llama" && place + 1 < command.size() && is_subcommand(command[place + 1]))
      return Invocation{place, true, command[place + 1] == "bench" ? lengths : Words(), {kPort}};
  }
  return std::nullopt;
}

bool runs_benchmark(const Words& command) {
  const std::optional<Invocation> found = find_invocation(command);
  return found && !found->number_flags.empty();
}

// The last -ngl counts. A list of values gives false, since a sweep has tests meant for the CPU.
bool asks_for_gpu(const Words& command) {
  bool asks = false;
  for (std::size_t place = 1; place < command.size(); ++place) {
    const std::string& flag = command[place - 1];
    const std::string& value = command[place];
    if (flag == "-ngl" || flag == "--n-gpu-layers" || flag == "--gpu-layers")
      asks = value == "all" ||
             (value != "0" && value.find_first_not_of("0123456789") == std::string::npos);
  }
  return asks;
}

}  // namespace lmprof::engines::llama
