// Works out the time, tokens, energy and steps of each kind of phase, sharing mixed batches out by
// their tokens.
#include "analysis/totals/phase_totals.h"

#include <algorithm>

namespace lmprof::analysis {
namespace {

struct Share {
  std::uint64_t evaluated = 0;
  std::uint64_t discarded = 0;
  bool checks_drafts = false;
};
// The tokens of a phase, by the name they count under.
using Shares = std::map<std::string, Share>;

Shares shares_of(const Phase& phase, const trace::Definitions& defined) {
  Shares shares;
  const std::string label = label_of(phase, defined);
  if (phase.outcome != Outcome::kFinished) return {{label, {}}};
  const bool is_shared = label == kMixed || phase.is_auxiliary;
  if (!is_shared) shares[label].evaluated = phase.tokens;
  for (const trace::SequenceTokens& part : phase.sequences) {
    if (part.tokens == 0 && !phase.is_auxiliary) continue;
    Share& share = shares[is_shared ? defined[part.phase] : label];
    if (is_shared) share.evaluated += part.tokens;
    share.discarded = std::min(share.evaluated, share.discarded + part.discarded);
    share.checks_drafts |= part.drafts > 0;
  }
  if (shares.empty()) shares[label].evaluated = phase.tokens;
  return shares;
}

// Where ops were timed on only some steps, each step gets its share of the split that is estimated
// for all.
TimeSplit split_of(const Phase& phase, const Bucket& bucket, const Estimates& estimates) {
  const auto found = estimates.find(bucket);
  if (phase.is_thinned || found == estimates.end() || found->second.total_ms <= 0)
    return phase.split;
  TimeSplit split;
  split.add(found->second.split, phase.total_ms() / found->second.total_ms);
  return split;
}

void add_batch(BatchTotal& sum, const Phase& phase, const TimeSplit& split, const Shares& shares) {
  for (const auto& [name, share] : shares) {
    if (!phase.is_auxiliary) sum.tokens += share.evaluated - share.discarded;
  }
  sum.total_ms += phase.total_ms();
  sum.unobserved_ms += split.unobserved_ms;
  sum.split.add(split);
  if (!phase.is_evaluation()) return;
  ++sum.steps;
  if (phase.has_timed_ops()) ++sum.timed_steps;
}

struct Accumulator {
  PhaseTotal total;
  double energy_j = 0;
  bool has_all_energy = true;
  NamedTotals steps;
  NamedTotals unobserved;
  std::map<Bucket, double> ms_from;  // the buckets that its time came from

  void add(const Phase& phase, const Share& tokens, double share, const TimeSplit& split) {
    const double ms = phase.total_ms() * share;
    total.total_ms += ms;
    total.split.add(split, share);
    energy_j += phase.energy_j.value_or(0) * share;
    has_all_energy = has_all_energy && phase.energy_j;
    if (phase.lacks_its_ops()) {
      add_named(unobserved, {"--keep has dropped their ops", 1, split.unobserved_ms * share});
    } else if (phase.detail == trace::PhaseDetail::kKernelsLeftOut && !phase.untouched &&
               phase.outcome != Outcome::kPaused) {
      add_named(unobserved,
                {"kernels are not recorded at --level phase", 1, split.unobserved_ms * share});
    }
    if (phase.is_auxiliary) return;
    total.count += phase.calls;
    if (phase.has_timed_ops()) total.timed_count += phase.calls;
    total.tokens += tokens.evaluated - tokens.discarded;
    total.evaluated_tokens += tokens.evaluated;
    total.tokens_unknown = total.tokens_unknown || phase.tokens_unknown;
  }
};

void add_share_of_bucket(const std::map<Bucket, NamedTotals>& source, const Bucket& bucket,
                         double share, NamedTotals& target) {
  const auto found = source.find(bucket);
  if (found == source.end()) return;
  for (const auto& [name, total] : found->second) add_named(target, total, share);
}

}  // namespace

void add_total(NamedTotal& sum, const NamedTotal& more, double share) {
  sum.count += more.count;
  sum.total_ms += more.total_ms * share;
  sum.bytes += static_cast<std::uint64_t>(static_cast<long double>(more.bytes) * share);
  sum.lacks_sizes = sum.lacks_sizes || more.lacks_sizes;
}

void add_named(NamedTotals& totals, const NamedTotal& more, double share) {
  add_total(totals.try_emplace(more.name, NamedTotal{more.name}).first->second, more, share);
}

std::vector<NamedTotal> longest_first(const NamedTotals& totals) {
  std::vector<NamedTotal> rows;
  for (const auto& [name, total] : totals) rows.push_back(total);
  std::ranges::stable_sort(rows, std::greater(), &NamedTotal::total_ms);
  return rows;
}

bool matches_name(const Phase& phase, const Filter& filter, const trace::Definitions& defined) {
  return !filter.phase || label_of(phase, defined) == *filter.phase ||
         shares_of(phase, defined).contains(*filter.phase);
}

void add_up_phases(std::span<const Phase* const> phases, const PhaseBreakdowns& breakdowns,
                   const Filter& filter, const trace::Definitions& defined, Totals& totals) {
  std::map<std::string, Accumulator> by_name;
  std::map<Bucket, double> bucket_ms;
  for (const Phase* phase : phases) {
    const Bucket bucket = bucket_of(*phase, defined);
    const std::string label = bucket.phase.value_or("");
    const TimeSplit split = split_of(*phase, bucket, breakdowns.estimates);
    const Shares shares = shares_of(*phase, defined);
    bucket_ms[bucket] += phase->total_ms();
    add_batch(totals.by_kernel_phase[label], *phase, split, shares);
    for (const trace::SequenceTokens& part : phase->sequences) {
      totals.drafts.offered += part.drafts;
      totals.drafts.accepted += part.accepted;
    }

    std::uint64_t all_tokens = 0;
    for (const auto& [name, tokens] : shares) all_tokens += tokens.evaluated;
    for (const auto& [name, tokens] : shares) {
      if (filter.phase && *filter.phase != name && *filter.phase != label) continue;
      const double share =
          all_tokens == 0 ? 1.0 / static_cast<double>(shares.size())
                          : static_cast<double>(tokens.evaluated) / static_cast<double>(all_tokens);
      Accumulator& sum = by_name[name];
      sum.add(*phase, tokens, share, split);
      sum.total.estimated = sum.total.estimated || shares.size() > 1;
      const double ms = phase->total_ms() * share;
      sum.ms_from[bucket] += ms;
      if (label == kDraft) add_named(sum.steps, {kDrafting, phase->is_evaluation() ? 1U : 0U, ms});
      const bool checks_again =
          tokens.discarded > 0 && totals.drafts.offered > 0 && !phase->is_auxiliary;
      if (name == kDecode && (tokens.checks_drafts || checks_again))
        add_named(sum.steps, {kVerifying, 1, ms});
    }
  }

  for (auto& [name, sum] : by_name) {
    for (const auto& [bucket, ms] : sum.ms_from) {
      const double share = bucket_ms[bucket] > 0 ? std::min(1.0, ms / bucket_ms[bucket]) : 1;
      if (bucket.phase != kDraft) add_share_of_bucket(breakdowns.steps, bucket, share, sum.steps);
      add_share_of_bucket(breakdowns.unobserved, bucket, share, sum.unobserved);
    }
    PhaseTotal& total = totals.phases.emplace_back(std::move(sum.total));
    total.name = name;
    if (total.tokens_unknown) total.tokens = 0;
    if (sum.has_all_energy) total.energy_j = sum.energy_j;
    if (sum.has_all_energy && total.tokens > 0)
      total.energy_per_token_j = sum.energy_j / static_cast<double>(total.tokens);
    total.steps = longest_first(sum.steps);
    total.unobserved = longest_first(sum.unobserved);
    if (total.tokens > 0 && total.total_ms > 0) {
      total.tokens_per_second = static_cast<double>(total.tokens) * 1000 / total.total_ms;
    }
  }
  std::stable_sort(totals.phases.begin(), totals.phases.end(),
                   [](const PhaseTotal& left, const PhaseTotal& right) {
                     return about_phase(left.name).order < about_phase(right.name).order;
                   });
}

}  // namespace lmprof::analysis
