// Recognises llama-bench and llama-batched-bench, and records llama-bench's planned test lengths
// from its command line.
#include "probe/engines/llama/bench_tool.h"

#include <algorithm>
#include <cerrno>

#include "facts/facts.h"
#include "probe/engines/command_line.h"
#include "probe/runtime/keep_errno.h"
#include "probe/runtime/system.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::llama {
namespace {

// Whether this program is llama-<tool>, or the single program run as `llama <tool>`.
bool is_tool(const CommandLine& command, std::string_view tool) {
  constexpr std::string_view kPrefix = "llama-";
  std::string_view program = program_name();
  if (program == "llama") {
    const char* first = command.after(command.words().data());
    return first != nullptr && first == tool;
  }
  if (!program.starts_with(kPrefix)) return false;
  program.remove_prefix(kPrefix.size());
  return program.starts_with(tool);
}

// Records a flag's values as one list, joined with commas if the flag is repeated. A value that is
// no list of numbers is left out.
void record_list(Id context, std::string_view key, std::string_view arguments,
                 std::string_view flag, std::string_view long_flag) {
  std::array<char, 1024> list{};
  std::size_t size = 0;
  const char* const end = arguments.data() + arguments.size();
  for (const char* next = arguments.data(); next < end;) {
    const std::string_view word = next;
    next += word.size() + 1;
    const bool is_long_flag = std::equal(
        word.begin(), word.end(), long_flag.begin(), long_flag.end(),
        [](char given_as, char wanted) { return (given_as == '_' ? '-' : given_as) == wanted; });
    if ((word != flag && !is_long_flag) || next >= end) continue;
    const std::string_view value = next;
    if (value.find_first_not_of("0123456789,-+*") != std::string_view::npos ||
        size + value.size() >= list.size()) {
      continue;
    }
    if (size > 0) list[size++] = ',';
    size = static_cast<std::size_t>(std::ranges::copy(value, &list[size]).out - list.data());
  }
  set_property(context, key, {list.data(), size});
}

}  // namespace

void record_bench_plan(Id context) {
  const KeepErrno keep_errno;
  const CommandLine command;
  if (is_tool(command, "batched-bench")) set_property(context, facts::kBenchTool, "batched-bench");
  if (!is_tool(command, "bench")) return;
  set_property(context, facts::kBenchTool, "bench");
  record_list(context, facts::kBenchDepths, command.words(), "-d", "--n-depth");
  record_list(context, facts::kBenchPrompts, command.words(), "-p", "--n-prompt");
  record_list(context, facts::kBenchGenerations, command.words(), "-n", "--n-gen");
  record_list(context, facts::kBenchPairs, command.words(), "-pg", "-pg");
}

}  // namespace lmprof::probe::llama
