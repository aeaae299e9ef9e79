// Works out the time, tokens, energy and steps of each kind of phase, sharing mixed batches out by
// their tokens.
#include "analysis/totals/phase_totals.h"

#include <algorithm>

#include "analysis/phases/by_kind.h"

namespace lmprof::analysis {
namespace {

// The tokens of a phase that count under one name.
struct Share {
  std::string_view name;
  std::uint64_t evaluated = 0;
  std::uint64_t discarded = 0;
  bool checks_drafts = false;
};
using Shares = std::vector<Share>;

// `shares` is passed in so that its memory serves many phases.
void find_shares(const Phase& phase, std::string_view label, const trace::Definitions& defined,
                 Shares& shares) {
  shares.clear();
  if (phase.outcome != Outcome::kFinished) return shares.push_back({label});
  const bool is_shared = label == kMixed || phase.is_auxiliary;
  if (!is_shared) shares.push_back({label, phase.tokens});
  for (const trace::SequenceTokens& part : phase.sequences) {
    if (part.tokens == 0 && !phase.is_auxiliary) continue;
    auto share = shares.begin();
    if (is_shared) {
      const std::string_view name = defined[part.phase];
      share = std::ranges::lower_bound(shares, name, {}, &Share::name);
      if (share == shares.end() || share->name != name) share = shares.insert(share, {name});
      share->evaluated += part.tokens;
    }
    share->discarded = std::min(share->evaluated, share->discarded + part.discarded);
    share->checks_drafts |= part.drafts > 0;
  }
  if (shares.empty()) shares.push_back({label, phase.tokens});
}

// Where ops were timed on only some steps, each step gets its share of the split that is estimated
// for all.
TimeSplit split_of(const Phase& phase, const Estimate* estimate) {
  if (phase.is_thinned || estimate == nullptr || estimate->total_ms <= 0) return phase.split();
  TimeSplit split;
  split.add(estimate->split, phase.total_ms() / estimate->total_ms);
  return split;
}

void add_batch(BatchTotal& sum, const Phase& phase, const TimeSplit& split, const Shares& shares) {
  for (const Share& share : shares) {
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

// Where the phases of one bucket are added up.
struct BucketSums {
  double total_ms = 0;
  BatchTotal* batches = nullptr;
  const Estimate* estimate = nullptr;
  struct Target {
    Accumulator* sum = nullptr;
    double* ms_from_bucket = nullptr;
  };
  std::map<std::string_view, Target> targets;  // by the name of a share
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
  if (!filter.phase) return true;
  const std::string label = label_of(phase, defined);
  if (label == *filter.phase) return true;
  Shares shares;
  find_shares(phase, label, defined, shares);
  return std::ranges::count(shares, *filter.phase, &Share::name) > 0;
}

void add_up_phases(std::span<const Phase* const> phases, const PhaseBreakdowns& breakdowns,
                   const Filter& filter, const trace::Definitions& defined, Totals& totals) {
  std::map<std::string, Accumulator> by_name;
  std::map<Bucket, BucketSums> buckets;
  const auto look_up = [&](const Phase& phase) {
    auto& entry = *buckets.try_emplace(bucket_of(phase, defined)).first;
    entry.second.batches = &totals.by_kernel_phase[entry.first.phase.value_or("")];
    if (const auto found = breakdowns.estimates.find(entry.first);
        found != breakdowns.estimates.end())
      entry.second.estimate = &found->second;
    return &entry;
  };
  ByKind<std::pair<const Bucket, BucketSums>*> known;
  Shares shares;
  for (const Phase* phase : phases) {
    auto& [bucket, sums] = *known.of(*phase, [&] { return look_up(*phase); });
    const std::string_view label = bucket.phase ? *bucket.phase : std::string_view();
    const TimeSplit split = split_of(*phase, sums.estimate);
    find_shares(*phase, label, defined, shares);
    sums.total_ms += phase->total_ms();
    add_batch(*sums.batches, *phase, split, shares);
    for (const trace::SequenceTokens& part : phase->sequences) {
      totals.drafts.offered += part.drafts;
      totals.drafts.accepted += part.accepted;
    }
    std::uint64_t all_tokens = 0;
    for (const Share& tokens : shares) all_tokens += tokens.evaluated;
    for (const Share& tokens : shares) {
      const std::string_view name = tokens.name;
      if (filter.phase && *filter.phase != name && *filter.phase != label) continue;
      const double share =
          all_tokens == 0 ? 1.0 / static_cast<double>(shares.size())
                          : static_cast<double>(tokens.evaluated) / static_cast<double>(all_tokens);
      BucketSums::Target& target = sums.targets[name];
      if (target.sum == nullptr) {
        target.sum = &by_name[std::string(name)];
        target.ms_from_bucket = &target.sum->ms_from[bucket];
      }
      Accumulator& sum = *target.sum;
      sum.add(*phase, tokens, share, split);
      sum.total.estimated = sum.total.estimated || shares.size() > 1;
      const double ms = phase->total_ms() * share;
      *target.ms_from_bucket += ms;
      if (label == kDraft) add_named(sum.steps, {kDrafting, phase->is_evaluation() ? 1U : 0U, ms});
      const bool checks_again =
          tokens.discarded > 0 && totals.drafts.offered > 0 && !phase->is_auxiliary;
      if ((tokens.checks_drafts || checks_again) && name == kDecode)
        add_named(sum.steps, {kVerifying, 1, ms});
    }
  }

  for (auto& [name, sum] : by_name) {
    for (const auto& [bucket, ms] : sum.ms_from) {
      const double bucket_ms = buckets[bucket].total_ms;
      const double share = bucket_ms > 0 ? std::min(1.0, ms / bucket_ms) : 1;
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
  const auto ranked = std::ranges::stable_partition(totals.phases, [](const PhaseTotal& phase) {
                        return about_phase(phase.name).order != kUnranked;
                      }).begin();
  std::ranges::stable_sort(totals.phases.begin(), ranked, {},
                           [](const PhaseTotal& phase) { return about_phase(phase.name).order; });
}

}  // namespace lmprof::analysis
