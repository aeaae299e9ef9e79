// Findings: the wait is what the work takes, so only less work, or work in batches, would help.
#include "analysis/findings/checks.h"

namespace lmprof::analysis::findings {
namespace {

// What the user waits for once the program is up.
double working_ms(const Evidence& run) {
  const Stages& wait = run.summary.account.stages;
  return wait.total_ms() - wait[Stage::kStartUp] - wait[Stage::kLoading];
}

// The mean over the requests, each weighted by its time in that stage.
double typical(const Evidence& run, std::uint64_t RequestRow::*tokens, Stage stage) {
  double sum = 0;
  double ms = 0;
  for (const RequestRow& request : run.summary.requests) {
    sum += static_cast<double>(request.*tokens) * request.wait[stage];
    ms += request.wait[stage];
  }
  return ratio(sum, ms);
}

// Whether each starts soon after the one before has ended, with a prompt of its own. In a chat the
// prompts grow, and each needs the last answer.
bool are_a_series(std::span<const RequestRow> requests) {
  const auto length_of = [](const RequestRow& row) {
    return row.prompt_tokens + static_cast<std::uint64_t>(row.reused_tokens.value_or(0));
  };
  std::size_t prompt = 0;
  std::size_t turns = 0;
  for (std::size_t place = 1; place < requests.size(); ++place) {
    const RequestRow& before = requests[place - 1];
    const double gap_ms = requests[place].begin_ms - before.end_ms;
    if (gap_ms < 0 || requests[place].segment != before.segment) return false;
    prompt += gap_ms < before.total_ms / 2 ? 1 : 0;
    turns += length_of(requests[place]) > length_of(before) + before.generated_tokens ? 1 : 0;
  }
  return 4 * prompt >= 3 * requests.size() && 2 * turns < requests.size();
}

}  // namespace

Result long_prompts(const Evidence& run) {
  const Stages& wait = run.summary.account.stages;
  const double cost_ms = wait[Stage::kPrompt] + wait[Stage::kEncoding];
  const double tokens = typical(run, &RequestRow::prompt_tokens, Stage::kPrompt);
  // An image becomes many tokens of the prompt. Speech doesn't, and is mostly encoding by nature.
  const bool has_media = run.phase(kEncode).total_ms > working_ms(run) / 4 && tokens >= 64 &&
                         run.phase("mel").count == 0;
  if ((tokens < 512 && !has_media) || cost_ms < 0.6 * working_ms(run) || cost_ms < 1000)
    return std::nullopt;
  std::string message =
      fmt::format("Prompts of about {:.0f} new tokens take {:.0f}% of the time after loading.",
                  tokens, 100 * cost_ms / working_ms(run));
  if (has_media)
    message += fmt::format(" Encoding is {} of that.", time_text(wait[Stage::kEncoding]));
  for (const PartTotal& part : run.totals.parts) {
    if (part.phase == kPrefill && part.part == engines::Part::kAttention &&
        part.percent_of_ops > 30)
      message += fmt::format(
          " Attention, which grows with the square of the length, is {:.0f}% of "
          "prefill.",
          part.percent_of_ops);
  }
  return Finding{.title = "The wait is for long prompts",
                 .message = message,
                 .remedy = {has_media ? kSmallerInputs : kShorterPrompts},
                 .cost_ms = cost_ms,
                 .bound = kAtMost,
                 .evidence = {{"prompt_tokens", tokens}}};
}

Result long_answers(const Evidence& run) {
  const Stages& wait = run.summary.account.stages;
  const double cost_ms = wait[Stage::kGeneration] + wait[Stage::kChoosing];
  const double tokens = typical(run, &RequestRow::generated_tokens, Stage::kGeneration);
  if (tokens < 200 || cost_ms < 0.6 * working_ms(run) || cost_ms < 1000) return std::nullopt;
  const std::vector<RequestRow>& all = run.summary.requests;
  const auto longest = std::ranges::max(all, {}, &RequestRow::generated_tokens).generated_tokens;
  const auto cut = std::ranges::count(all, longest, &RequestRow::generated_tokens);
  return Finding{
      .title = "The wait is for long answers",
      .message =
          fmt::format("Answers of about {:.0f} tokens take {:.0f}% of the time after loading.",
                      tokens, 100 * cost_ms / working_ms(run)) +
          (cut > 1 ? fmt::format(" {} stop at the same length, as at a limit.", cut) : ""),
      .remedy = {kShorterAnswers},
      .cost_ms = cost_ms,
      .bound = kAtMost,
      .evidence = {{"generated_tokens", tokens}}};
}

// Each step reads all weights however few tokens it has, so short steps gain from sharing that.
Result one_at_a_time(const Evidence& run) {
  constexpr std::size_t kFewest = 8;
  constexpr double kShortStep = 64;  // in tokens
  const std::vector<RequestRow>& requests = run.summary.requests;
  const bool generates = requests.size() >= kFewest && are_a_series(requests);
  const double count = static_cast<double>(generates ? requests.size() : run.phase(kEmbed).count);
  double short_ms = 0;
  for (const char* name : generates ? std::vector{kPrefill, kDecode} : std::vector{kEmbed}) {
    const PhaseTotal& phase = run.phase(name);
    if (phase.tokens > 0 && ratio(static_cast<double>(phase.tokens), phase.count) < kShortStep)
      short_ms += phase.total_ms;
  }
  if (count < kFewest || short_ms < working_ms(run) / 2 || short_ms < 500) return std::nullopt;
  return Finding{
      .title = "Inputs are run one at a time",
      .message = fmt::format("{:.0f} {} ran one after another. Each step reads all weights for a "
                             "few tokens, and a batch would share that.",
                             count, generates ? "requests" : "short inputs"),
      .remedy = {kBatchRequests},
      .cost_ms = short_ms * (1 - 1 / count),
      .bound = kAtMost,
      .evidence = {{"requests", count}}};
}

}  // namespace lmprof::analysis::findings
