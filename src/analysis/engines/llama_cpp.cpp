#include "analysis/engines/llama_cpp.h"

#include <algorithm>

namespace lmprof::analysis::llama_cpp {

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
  // llama-bench silently reads any word as 0.
  const bool takes_numbers = !command.empty() && command.front().ends_with("llama-bench");
  return takes_numbers ? (is_on ? "-fa 0" : "-fa 1") : (is_on ? "-fa off" : "-fa on");
}

bool is_cut_to_context(const Properties& settings, const std::string& key) {
  const std::optional<std::int64_t> size = number_of(settings, key);
  return key.ends_with("batch_size") && size &&
         size == number_of(settings, "settings.requested_context_size");
}

}  // namespace lmprof::analysis::llama_cpp
