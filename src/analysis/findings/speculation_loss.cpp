// Drafting and checking tokens takes longer than generating them one by one would.
#include "analysis/findings/checks.h"

namespace lmprof::analysis::findings {
namespace {

bool is_smaller_than(const Evidence& run, int other) {
  return std::any_of(
      run.summary.segments.begin(), run.summary.segments.end(), [&](const Segment& segment) {
        return segment.number == other && number_of(segment.properties, "model.bytes") >
                                              number_of(run.segment.properties, "model.bytes");
      });
}

}  // namespace

Result speculation_loss(const Evidence& run) {
  // An answer's first token comes from its prompt.
  const double generated =
      static_cast<double>(run.phase(kSampling).tokens) -
      static_cast<double>(run.totals.first_token.value_or(Percentiles()).count);
  if (!run.totals.decodes_drafts || generated < 8) return std::nullopt;
  std::map<std::uint32_t, std::vector<double>> ms_by_size;
  Interval span{kNever, -kNever};
  double steps = 0;
  double drafts = 0;
  std::int32_t process = 0;
  for (const Phase* phase : run.own_phases()) {
    if (run.defined[phase->name] != kDecode) continue;
    if (phase->sequences.size() != 1)
      return std::nullopt;  // sequences that share a batch have no time of their own
    ms_by_size[phase->tokens].push_back(phase->total_ms());
    span = {std::min(span.begin, phase->time.begin), std::max(span.end, phase->time.end)};
    process = run.defined[phase->track].pid;
    ++steps;
    drafts += phase->tokens - 1;
  }
  if (drafts == 0) return std::nullopt;
  double draft_ms = 0;
  for (const Phase& phase : run.phases) {
    const bool is_between = phase.time.begin > span.begin && phase.time.end < span.end;
    if (!is_between || phase.context == 0 || phase.segment == run.segment.number ||
        run.defined[phase.track].pid != process)
      continue;
    draft_ms += phase.total_ms();
    // A draft model catches up in batches too, but it is the smaller one.
    if (is_smaller_than(run, phase.segment)) return std::nullopt;
  }

  // A single token takes no longer than the smallest batch.
  const auto& [smallest, times] = *ms_by_size.begin();
  const double verify_ms = run.phase(kDecode).total_ms;
  const double all_ms = verify_ms + draft_ms;
  const double accepted = std::clamp(generated - steps, 0.0, drafts);
  const double sure_ms = all_ms - generated * median(times);
  const bool is_sure = sure_ms >= all_ms / 20;
  // With no single token to go by, drafts that are nearly all rejected can still only have cost
  // time.
  if (!is_sure && (smallest == 1 || accepted >= drafts / 10)) return std::nullopt;
  const double cost_ms =
      is_sure ? sure_ms : draft_ms + verify_ms * (drafts - accepted) / (drafts + steps);
  return Finding{
      .title = "Speculation costs more than it saves",
      .message = fmt::format(
          "{:.0f} of {:.0f} drafts were accepted. A step takes {:.2f} ms to draft and {:.2f} ms to "
          "check, and gives {:.2f} tokens. One token alone takes {}{:.2f} ms.",
          accepted, drafts, draft_ms / steps, verify_ms / steps, generated / steps,
          smallest == 1 ? "" : "at most ", median(times)),
      .advice = run.advise(
          draft_ms > 0
              ? "Leave out -md, or use a draft model of the same family, with shorter drafts."
              : "Leave out --spec-type for text like this.",
          "Turn speculation off, or use a better draft model."),
      .cost_ms = cost_ms,
      .bound = !is_sure        ? kAtMost
               : smallest == 1 ? kAbout
                               : kAtLeast,
      .evidence = {{"accepted", accepted},
                   {"drafts", drafts},
                   {"draft_ms", draft_ms},
                   {"verify_ms", verify_ms}},
      .cost_percent = 100 * cost_ms / (run.busy_ms + draft_ms)};
}

}  // namespace lmprof::analysis::findings
