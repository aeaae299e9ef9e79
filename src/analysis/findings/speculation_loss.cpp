// Finding: drafting and verifying tokens takes longer than generating them one by one would.
#include "analysis/findings/checks.h"

namespace lmprof::analysis::findings {

Result speculation_loss(const Evidence& run) {
  const PhaseTotal& decode = run.phase(kDecode);
  const auto generated = static_cast<double>(decode.tokens);
  const auto drafts = static_cast<double>(run.totals.drafts.offered);
  if (drafts == 0 || generated < 8) return std::nullopt;
  std::map<std::uint32_t, std::vector<double>> ms_by_size;
  double steps = 0;
  for (const Phase* phase : run.own_phases()) {
    if (run.defined[phase->name] != kDecode || phase->is_auxiliary) continue;
    if (phase->sequences.size() != 1)
      return std::nullopt;  // sequences that share a batch have no time of their own
    ms_by_size[phase->tokens].push_back(phase->total_ms());
    ++steps;
  }
  if (ms_by_size.empty()) return std::nullopt;
  const auto drafting = std::ranges::find(decode.steps, kDrafting, &NamedTotal::name);
  const double draft_ms = drafting != decode.steps.end() ? drafting->total_ms : 0;

  // A single token takes no longer than the smallest batch.
  const auto& [smallest, times] = *ms_by_size.begin();
  const double all_ms = decode.total_ms;
  const double verify_ms = all_ms - draft_ms;
  const auto accepted = static_cast<double>(run.totals.drafts.accepted);
  const double sure_ms = all_ms - generated * stats::median(times);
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
          smallest == 1 ? "" : "at most ", stats::median(times)),
      .remedy = {draft_ms > 0 ? kOtherDraftModel : kNoSpeculation},
      .cost_ms = cost_ms,
      .bound = !is_sure        ? kAtMost
               : smallest == 1 ? kAbout
                               : kAtLeast,
      .evidence = {{"accepted", accepted},
                   {"drafts", drafts},
                   {"draft_ms", draft_ms},
                   {"verify_ms", verify_ms}}};
}

}  // namespace lmprof::analysis::findings
