// What llama.cpp's command lines and settings mean.
#pragma once

#include <string>
#include <vector>

#include "analysis/summary.h"

namespace lmprof::analysis::llama_cpp {

using Command = std::vector<std::string>;

// Which of llama.cpp's programs a command runs, perhaps behind a launcher such as `taskset`.
struct Tool {
  std::string name;  // "server" for both `llama-server` and `llama serve`; empty if it runs none
  bool is_subcommand = false;
};
Tool tool_of(const Command& command);

// Every release of the benchmark takes a number after -fa. Older ones silently read a word as 0.
bool takes_attention_as_number(const Command& command);

// Whether advice can be given in llama.cpp's flags.
bool takes_flags(const std::string& engine, const Command& command);

bool asks_for_gpu(const Command& command);

// The flag that switches flash attention to the other state.
std::string other_attention_flag(const Command& command, const Properties& settings);

// The engine cuts a batch down to the context, which in a sweep is each test's length. Such a size
// is then no setting of the user's.
bool is_cut_to_context(const Properties& settings, const std::string& key);

}  // namespace lmprof::analysis::llama_cpp
