#include "probe/engines/llama/bench_tool.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <string_view>
#include <utility>

#include "probe/runtime/keep_errno.h"

namespace lmprof::probe::llama {
namespace {

// A list such as "1,16,64" or "1-8".
bool lists_one(const char* list) {
  for (const char* item = list; item != nullptr; item = std::strchr(item, ',')) {
    if (*item == ',') ++item;
    if (std::strtol(item, nullptr, 10) == 1) return true;
  }
  return false;
}

template <class Visit>
void for_each_option(Visit visit) {
  const KeepErrno keep_errno;
  std::array<char, 8192> arguments{};
  const int file = open("/proc/self/cmdline", O_RDONLY | O_CLOEXEC);
  if (file < 0) return;
  const ssize_t size = read(file, arguments.data(), arguments.size() - 2);
  close(file);
  for (const char* next = arguments.data(); next < arguments.data() + size;) {
    const std::string_view flag = next;
    next += flag.size() + 1;
    visit(flag, next);
  }
}

}  // namespace

BenchTest::BenchTest(std::uint32_t requested_context_size)
    : is_bench_(std::string_view(program_invocation_short_name).starts_with("llama-bench")),
      length_(requested_context_size) {
  if (!is_bench_) return;
  for_each_option([&](std::string_view flag, const char* value) {
    if ((flag == "-p" || flag == "--n-prompt") && lists_one(value)) has_one_token_prompts_ = true;
    if (flag == "-pg" && std::strtol(value, nullptr, 10) == 1) {
      has_one_token_prompts_before_generation_ = true;
    }
  });
}

void BenchTest::correct(std::span<Slice> slices, std::uint32_t batch_size) {
  if (!is_bench_ || slices.size() != 1) return;
  const bool at_start = std::exchange(at_start_, false);
  Slice& slice = slices[0];
  if (!at_start || slice.tokens != 1) return;
  const bool is_last = static_cast<std::uint32_t>(slice.position) + 1 == length_;
  // With a batch size of 1, a longer prompt starts the same way.
  slice.generated = is_last ? !has_one_token_prompts_
                            : batch_size > 1 && !has_one_token_prompts_before_generation_;
}

}  // namespace lmprof::probe::llama
