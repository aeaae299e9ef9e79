#include "analysis/totals/phase_totals.h"

#include <algorithm>

namespace lmprof::analysis {
namespace {

// The tokens of a phase, by the name they count under.
using Shares = std::map<std::string, std::uint64_t>;

Shares shares_of(const Phase& phase, const trace::Definitions& defined) {
  Shares shares;
  if (phase.outcome == Outcome::kFinished && defined[phase.name] == kMixed) {
    for (const trace::SequenceTokens& part : phase.sequences) {
      if (part.tokens > 0) shares[defined[part.phase]] += part.tokens;
    }
  }
  if (shares.empty()) shares[label_of(phase, defined)] = phase.tokens;
  return shares;
}

struct Accumulator {
  PhaseTotal total;
  double energy_j = 0;
  bool has_all_energy = true;
  NamedTotals steps;
  NamedTotals unobserved;
  std::map<Bucket, double> ms_from;  // the buckets that its time came from
};

void add_share_of_insides(const std::map<Bucket, NamedTotals>& source, const Bucket& bucket,
                          double share, NamedTotals& target) {
  const auto found = source.find(bucket);
  if (found == source.end()) return;
  for (const auto& [name, inside] : found->second) add_named(target, inside, share);
}

}  // namespace

void add_named(NamedTotals& totals, const NamedTotal& more, double share) {
  NamedTotal& total = totals.try_emplace(more.name, NamedTotal{more.name}).first->second;
  total.count += more.count;
  total.total_ms += more.total_ms * share;
  total.bytes += static_cast<std::uint64_t>(static_cast<long double>(more.bytes) * share);
}

std::vector<NamedTotal> longest_first(const NamedTotals& totals) {
  std::vector<NamedTotal> rows;
  for (const auto& [name, total] : totals) rows.push_back(total);
  std::stable_sort(rows.begin(), rows.end(), [](const NamedTotal& left, const NamedTotal& right) {
    return left.total_ms > right.total_ms;
  });
  return rows;
}

bool matches_name(const Phase& phase, const Filter& filter, const trace::Definitions& defined) {
  return !filter.phase || label_of(phase, defined) == *filter.phase ||
         shares_of(phase, defined).contains(*filter.phase);
}

void add_up_phases(std::span<const Phase* const> phases, const Insides& insides,
                   const Filter& filter, const trace::Definitions& defined, Totals& totals) {
  std::map<std::string, Accumulator> by_name;
  std::map<Bucket, double> bucket_ms;
  for (const Phase* phase : phases) {
    const std::string label = label_of(*phase, defined);
    // Steps were filed when the phase ended, before phases without a context got a segment.
    const Bucket bucket{phase->context != 0 ? phase->segment : 0, label};
    bucket_ms[bucket] += phase->total_ms();
    totals.by_kernel_phase[label].tokens += phase->tokens;
    totals.by_kernel_phase[label].total_ms += phase->total_ms();

    totals.by_kernel_phase[label].unobserved_ms += phase->split.unobserved_ms;
    for (const trace::SequenceTokens& part : phase->sequences) {
      // A phase that the program marked may hold a whole loop of decodes.
      const bool is_one_call = part.depth > 0 || !phase->encloses;
      if (part.tokens > 1 && is_one_call && defined[part.phase] == kDecode)
        totals.decodes_drafts = true;
    }

    const Shares shares = shares_of(*phase, defined);
    std::uint64_t all_tokens = 0;
    for (const auto& [name, tokens] : shares) all_tokens += tokens;
    for (const auto& [name, tokens] : shares) {
      if (filter.phase && *filter.phase != name && *filter.phase != label) continue;
      const double share =
          shares.size() == 1 ? 1 : static_cast<double>(tokens) / static_cast<double>(all_tokens);
      Accumulator& sum = by_name[name];
      sum.total.count += phase->calls;
      sum.total.tokens += tokens;
      sum.total.tokens_unknown = sum.total.tokens_unknown || phase->tokens_unknown;
      sum.total.total_ms += phase->total_ms() * share;
      sum.total.estimated = sum.total.estimated || shares.size() > 1;
      sum.energy_j += phase->energy_j.value_or(0) * share;
      sum.has_all_energy = sum.has_all_energy && phase->energy_j;
      sum.total.split.add(phase->split, share);
      sum.ms_from[bucket] += phase->total_ms() * share;
      if (phase->detail == trace::PhaseDetail::kKernelsLeftOut) {
        add_named(sum.unobserved, {"kernels are not recorded at --level phase", 1,
                                   phase->split.unobserved_ms * share});
      }
    }
  }

  for (auto& [name, sum] : by_name) {
    for (const auto& [bucket, ms] : sum.ms_from) {
      const double share = bucket_ms[bucket] > 0 ? std::min(1.0, ms / bucket_ms[bucket]) : 1;
      add_share_of_insides(insides.steps, bucket, share, sum.steps);
      add_share_of_insides(insides.unobserved, bucket, share, sum.unobserved);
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
