// Finds the request and the token that took far longer than the median one, and says where their
// extra time went.
#include "analysis/account/books.h"
#include "stats/quantiles.h"

namespace lmprof::analysis {
namespace {

template <class Row>
double median_over(const std::vector<const Row*>& rows, auto value_of) {
  std::vector<double> values;
  values.reserve(rows.size());
  for (const Row* row : rows) values.push_back(static_cast<double>(std::invoke(value_of, *row)));
  return stats::median(std::move(values));
}

// Null unless the slowest is both `times` the median and `least_ms` above it.
template <class Row>
const Row* slowest_of(const std::vector<const Row*>& rows, auto ms_of, double times,
                      double least_ms, Outlier& outlier) {
  outlier.typical_ms = median_over(rows, ms_of);
  const double limit_ms = std::max(times * outlier.typical_ms, outlier.typical_ms + least_ms);
  const auto ms_at = [&](const Row* row) { return std::invoke(ms_of, *row); };
  const Row* slowest = *std::ranges::max_element(rows, {}, ms_at);
  outlier.ms = ms_at(slowest);
  outlier.segment = slowest->segment;
  outlier.begin_ms = slowest->time().begin / kNsPerMs;
  outlier.alike =
      std::ranges::count_if(rows, [&](const Row* row) { return ms_at(row) > limit_ms; });
  return outlier.alike > 0 ? slowest : nullptr;
}

// What the sensors show for that time, if it can explain a good part of `extra_ms`.
std::string surroundings(const Books& books, Interval time, double extra_ms) {
  const std::vector<SensorTotal> sensors = books.sensors.over({time});
  const Contention contention(sensors);
  if (contention.queued_ms >= extra_ms / 4) {
    const std::string names = contention.names();
    return fmt::format(" It had no core for {}{}.", time_text(contention.queued_ms),
                       names.empty() ? "" : ", while " + names + " ran");
  }
  constexpr double kMebibyte = 1 << 20;
  const double read =
      total_of(sensors, trace::quantities::kBytesRead, std::nullopt).value_or(0) / kMebibyte;
  return read >= 16 ? fmt::format(" It read {:.0f} MiB from storage.", read) : "";
}

std::optional<Outlier> slow_request(const Books& books,
                                    const std::vector<const RequestRow*>& rows) {
  Outlier outlier{.is_request = true};
  const auto wait_of = [](const RequestRow& row) { return row.wait.total_ms(); };
  const RequestRow* slow = rows.size() >= 5 ? slowest_of(rows, wait_of, 3, 100, outlier) : nullptr;
  if (slow == nullptr) return std::nullopt;
  outlier.number = slow->number;
  Stages extra;
  for (std::size_t stage = 0; stage < extra.ms.size(); ++stage)
    extra.ms[stage] = slow->wait.ms[stage] -
                      median_over(rows, [&](const RequestRow& row) { return row.wait.ms[stage]; });
  const auto most = static_cast<std::size_t>(std::ranges::max_element(extra.ms) - extra.ms.begin());
  outlier.difference =
      fmt::format("{} more is {}", time_text(extra.ms[most]), kStageNames.at(most));
  if (const auto stage = static_cast<Stage>(most);
      stage == Stage::kPrompt || stage == Stage::kGeneration) {
    const auto tokens =
        stage == Stage::kPrompt ? &RequestRow::prompt_tokens : &RequestRow::generated_tokens;
    outlier.difference +=
        fmt::format(", with {} tokens against {:.0f}", slow->*tokens, median_over(rows, tokens));
  }
  outlier.difference += "." + surroundings(books, slow->time(), outlier.ms - outlier.typical_ms);
  if (slow->servers_id)
    outlier.difference += fmt::format(" It is task {} in the server's log.", *slow->servers_id);
  return outlier;
}

std::optional<Outlier> slow_token(const Books& books, const std::vector<const TokenRow*>& rows) {
  Outlier outlier;
  const TokenRow* slow =
      rows.size() >= 10 ? slowest_of(rows, &TokenRow::latency_ms, 5, 50, outlier) : nullptr;
  if (slow == nullptr) return std::nullopt;
  outlier.number = slow->token;
  const Interval time = slow->time();
  std::map<std::string, double> ms_by_name;
  double in_phases_ms = 0;
  for (const Phase* phase : books.phases) {
    if (phase->time.begin < time.begin - 1 || phase->time.end > time.end + 1) continue;
    const std::string& name = books.defined[phase->name];
    ms_by_name[name == kPrefill || name == kMixed ? "another request's prompt" : name] +=
        phase->total_ms();
    in_phases_ms += phase->total_ms();
  }
  ms_by_name["outside the model"] = outlier.ms - in_phases_ms;
  const auto most =
      std::ranges::max_element(ms_by_name, {}, [](const auto& entry) { return entry.second; });
  outlier.difference = fmt::format("{} of it is {}.", time_text(most->second), most->first) +
                       surroundings(books, time, outlier.ms - outlier.typical_ms);
  return outlier;
}

// Segments differ in model or settings, so each is a set of its own. Gives the slowest of all.
template <class Row>
void add_slowest(const Books& books, const std::vector<Row>& all, auto counts, auto find,
                 std::vector<Outlier>& outliers) {
  constexpr std::size_t kMaxSegments = 16;
  std::map<int, std::vector<const Row*>> by_segment;
  for (const Row& row : all) {
    if (counts(row) && (by_segment.size() < kMaxSegments || by_segment.contains(row.segment)))
      by_segment[row.segment].push_back(&row);
  }
  std::optional<Outlier> slowest;
  for (const auto& [segment, rows] : by_segment) {
    std::optional<Outlier> found = find(books, rows);
    if (found && (!slowest || found->ms > slowest->ms)) slowest = std::move(found);
  }
  if (slowest) outliers.push_back(std::move(*slowest));
}

}  // namespace

std::vector<Outlier> find_outliers(const Books& books) {
  const Summary& summary = books.summary;
  std::vector<Outlier> outliers;
  add_slowest(
      books, summary.requests, [](const RequestRow&) { return true; }, slow_request, outliers);
  // Drafts that are accepted together have no latency of their own.
  if (summary.totals.drafts.offered == 0)
    add_slowest(
        books, summary.tokens, [](const TokenRow& token) { return !token.is_first; }, slow_token,
        outliers);
  return outliers;
}

}  // namespace lmprof::analysis
