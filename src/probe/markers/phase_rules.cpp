// Matches marker names against the POSIX regular expressions of `record --phase-marker`.
#include "probe/markers/phase_rules.h"

#include <pthread.h>
#include <regex.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "probe/markers/labels.h"
#include "probe/runtime/keep_errno.h"
#include "probe/runtime/numbers.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::markers {
namespace {

enum class State { kNotCompiled, kCompiling, kReady };

struct CompiledRule {
  regex_t pattern;
  NameId phase;  // 0 if the rule is absent or invalid
};

std::array<CompiledRule, abi::kMaxPhaseRules> rules;
std::atomic<State> state = State::kNotCompiled;

// Compiles the patterns. That is put off until the first marker, since most processes have none.
void compile_once() {
  State expected = State::kNotCompiled;
  if (!state.compare_exchange_strong(expected, State::kCompiling)) {
    while (state.load() != State::kReady) sched_yield();
    return;
  }
  // The child of a fork compiles them again, since another thread may have held a pattern's lock
  // during the fork.
  static constinit std::atomic_flag watches_forks;
  if (!watches_forks.test_and_set())
    pthread_atfork(nullptr, nullptr, [] { state.store(State::kNotCompiled); });
  for (std::size_t index = 0; index < rules.size(); ++index) {
    const abi::PhaseRule& rule = session().phase_rules[index];
    if (rule.phase[0] == '\0') break;
    const bool is_valid = regcomp(&rules[index].pattern, rule.pattern.data(), REG_EXTENDED) == 0;
    rules[index].phase = is_valid ? intern(rule.phase.data()) : 0;
    if (!is_valid) note("The program's C library refused the pattern of a --phase-marker.");
  }
  state.store(State::kReady);
}

}  // namespace

RuleMatch match_phase_rules(std::string_view text) {
  if (session().phase_rules[0].phase[0] == '\0') return {};
  const KeepErrno keep_errno;
  compile_once();
  std::array<char, kMaxLabelBytes + 1> name{};
  std::copy(text.begin(), text.end(), name.begin());
  for (std::size_t index = 0; index < rules.size(); ++index) {
    const NameId phase = rules[index].phase;
    const std::size_t group = session().phase_rules[index].tokens_group % abi::kMaxPatternGroups;
    std::array<regmatch_t, abi::kMaxPatternGroups> groups{};
    if (phase == 0 || regexec(&rules[index].pattern, name.data(), group + 1, groups.data(), 0) != 0)
      continue;
    session().matched_phase_rules.fetch_or(1U << index, std::memory_order_relaxed);
    if (group == 0 || groups[group].rm_so < 0) {
      const bool makes_a_token = text_of(phase) == "decode" || text_of(phase) == "sampling";
      return {phase, makes_a_token ? 1U : 0U};
    }
    name[groups[group].rm_eo] = '\0';
    const auto tokens = read_number<long long>(&name[groups[group].rm_so]);
    return {phase, static_cast<std::uint32_t>(std::clamp<long long>(tokens, 0, UINT32_MAX))};
  }
  return {};
}

}  // namespace lmprof::probe::markers
