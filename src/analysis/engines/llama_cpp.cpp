#include "analysis/engines/llama_cpp.h"

#include <algorithm>
#include <array>
#include <string_view>

namespace lmprof::analysis::llama_cpp {

Tool tool_of(const Command& command) {
  constexpr std::string_view kPrefix = "llama-";
  constexpr auto kSubcommands =
      std::to_array<std::pair<std::string_view, const char*>>({{"serve", "server"},
                                                               {"server", "server"},
                                                               {"cli", "cli"},
                                                               {"client", "cli"},
                                                               {"completion", "completion"},
                                                               {"complete", "completion"},
                                                               {"bench", "bench"},
                                                               {"batched-bench", "batched-bench"},
                                                               {"perplexity", "perplexity"},
                                                               {"quantize", "quantize"},
                                                               {"fit-params", "fit-params"}});
  for (std::size_t place = 0; place < command.size(); ++place) {
    const std::string word = command[place].substr(command[place].rfind('/') + 1);
    // Among the arguments, llama-2-7b.gguf is no program.
    if (word.starts_with(kPrefix) &&
        (place == 0 || word.find_first_not_of("abcdefghijklmnopqrstuvwxyz-") == std::string::npos))
      return {word.substr(kPrefix.size())};
    if (word != "llama" || place + 1 == command.size()) continue;
    for (const auto& [typed, name] : kSubcommands) {
      if (command[place + 1] == typed) return {name, true};
    }
  }
  return {};
}

bool takes_attention_as_number(const Command& command) {
  return tool_of(command).name == "bench" ||
         (!command.empty() && command.front().ends_with("llama-bench"));
}

bool takes_flags(const std::string& engine, const Command& command) {
  // From 0.30 on, ollama starts llama.cpp's own server, with flags that its user can't set.
  return engine == "llama.cpp" && std::ranges::none_of(command, [](const std::string& word) {
           return word == "ollama" || word.ends_with("/ollama");
         });
}

// The last such flag counts. A list, as in a sweep, has tests that are meant for the CPU.
bool asks_for_gpu(const Command& command) {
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

std::string other_attention_flag(const Command& command, const Properties& settings) {
  const bool is_on = text_of(settings, "settings.flash_attention") == "on";
  return takes_attention_as_number(command) ? (is_on ? "-fa 0" : "-fa 1")
                                            : (is_on ? "-fa off" : "-fa on");
}

bool is_cut_to_context(const Properties& settings, const std::string& key) {
  const std::optional<std::int64_t> size = number_of(settings, key);
  return key.ends_with("batch_size") && size &&
         size == number_of(settings, "settings.requested_context_size");
}

}  // namespace lmprof::analysis::llama_cpp
