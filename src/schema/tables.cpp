// Builds each table of `report --by` from a Summary. kGroupings, at the end, lists them all.
#include "schema/tables.h"

#include <algorithm>
#include <array>
#include <functional>
#include <stdexcept>

#include "analysis/overview.h"
#include "analysis/totals/kernel_totals.h"
#include "schema/rows.h"

namespace lmprof::schema {

using namespace analysis;

namespace {

using Cells = std::vector<Value>;

// The rows that `rows_of` gives for each segment's totals, with the segment as the first column.
template <class Row, class RowsOf>
Table each_segment(const Summary& summary, const Schema<Row>& row_schema, RowsOf rows_of) {
  const Schema<InSegment<Row>> schema = with_segment(row_schema);
  Table table = schema.empty_table();
  for (const Segment& segment : summary.segments) {
    for (const Row& row : std::invoke(rows_of, segment.totals))
      table.rows.push_back(schema.cells({segment.number, row}));
  }
  return table;
}

// Sorts a table whose first columns are the segment and the phase: by segment, then decode, mixed,
// prefill and the other phases. Rows without a segment come last. Those of one segment and phase go
// by `is_before`, or else keep their order.
Table decode_first(Table table,
                   const std::function<bool(const Cells&, const Cells&)>& is_before = {}) {
  // Each group is sorted by itself, since a sweep has thousands of small ones.
  std::map<std::tuple<bool, Value, std::ptrdiff_t, Value>, std::vector<Cells>> groups;
  std::vector<Cells>* last = nullptr;
  for (Cells& cells : table.rows) {
    if (last == nullptr || last->back()[0] != cells[0] || last->back()[1] != cells[1]) {
      constexpr std::array<std::string_view, 3> kFirst = {kDecode, kMixed, kPrefill};
      const auto* phase = std::get_if<std::string>(&cells[1]);
      const auto place = std::find(kFirst.begin(), kFirst.end(), phase != nullptr ? *phase : "");
      last = &groups[{cells[0] == Value(), cells[0], place - kFirst.begin(), cells[1]}];
    }
    last->push_back(std::move(cells));
  }
  table.rows.clear();
  for (auto& [key, rows] : groups) {
    if (is_before) std::stable_sort(rows.begin(), rows.end(), std::cref(is_before));
    std::ranges::move(rows, std::back_inserter(table.rows));
  }
  return table;
}

struct KernelGroup {
  KernelTotal sum;  // the first kernel of the group, with the count and time of all
  std::optional<double> ms_per_token;
  std::optional<double> percent;
  std::optional<std::uint64_t> timed_steps;
  std::optional<std::string> routine;  // of that kernel's op
};

enum class Order { kLongestFirst, kByKey };

// Adds up the kernels that agree in all columns of `key`.
std::vector<KernelGroup> group_kernels(const Totals& totals, const Schema<KernelTotal>& key) {
  std::map<std::pair<Cells, bool>, KernelTotal> sums;
  for (const KernelTotal& kernel : totals.kernels) {
    const auto [entry, is_new] = sums.try_emplace({key.cells(kernel), kernel.is_queueing}, kernel);
    if (is_new) continue;
    entry->second.count += kernel.count;
    entry->second.total_ms += kernel.total_ms;
  }
  std::map<std::tuple<std::optional<std::string>, std::string, std::string>, std::string> routines;
  for (const OpTotal& op : totals.ops) {
    if (op.routine) routines[{op.phase, op.op, op.backend}] = *op.routine;
  }
  std::vector<KernelGroup> groups;
  for (const auto& [cells, sum] : sums) {
    const PhaseShare share = share_of_phase(totals, sum.phase, sum.total_ms);
    groups.push_back({sum, share.ms_per_token, sum.is_queueing ? std::nullopt : share.percent,
                      timed_steps_of(totals, sum.phase)});
    if (const auto found = routines.find({sum.phase, sum.op.value_or(sum.name), sum.backend});
        found != routines.end())
      groups.back().routine = found->second;
  }
  return groups;
}

// A table with a row for each group of kernels that agree in the columns of `key`. The columns of
// `details` come last.
Table kernel_groups(const Summary& summary, const Schema<KernelTotal>& key, Order order,
                    const Schema<KernelGroup>& details = {}) {
  const Schema<KernelGroup> schema = {
      {key, &KernelGroup::sum},
      {kernel_schema().only({"count", "total_ms"}), &KernelGroup::sum},
      {"ms_per_token", "ms/token", kMs, &KernelGroup::ms_per_token,
       "the time over the phase's tokens"},
      {"percent", "Of phase", kPercent, &KernelGroup::percent, "the share of the phase"},
      {"queueing", "Queueing", kText,
       [](const KernelGroup& group) { return group.sum.is_queueing ? Json("yes") : Json(); },
       "`yes` if it only queued work for a GPU whose own kernels are listed"},
      {"timed_steps", "From steps", kInteger, &KernelGroup::timed_steps,
       "the steps that the row was scaled up from, unless all were timed"},
      details};
  Table table = each_segment(summary, schema,
                             [&](const Totals& totals) { return group_kernels(totals, key); });
  const std::size_t ms = table.place_of("total_ms");
  if (order == Order::kByKey) return decode_first(std::move(table));
  return decode_first(std::move(table),
                      [&](const Cells& left, const Cells& right) { return right[ms] < left[ms]; });
}

Table by_op(const Summary& summary) {
  const Schema<KernelTotal> key = {
      kernel_schema().only({"phase"}),
      {"op", "Op", kText, [](const KernelTotal& kernel) { return kernel.op.value_or(kernel.name); },
       "the op, or the name of a kernel that has none"},
      kernel_schema().only({"backend"})};
  return kernel_groups(summary, key, Order::kLongestFirst,
                       {{"routine", "Routine", kText, &KernelGroup::routine, kRoutineMeaning}});
}

Table by_kernel(const Summary& summary) {
  return kernel_groups(
      summary, kernel_schema().only({"phase", "name", "node", "layer", "op", "device", "backend"}),
      Order::kLongestFirst, {{kernel_schema(), &KernelGroup::sum}});
}

Table by_layer(const Summary& summary) {
  return kernel_groups(summary, kernel_schema().only({"phase", "layer", "device"}), Order::kByKey);
}

Table by_backend(const Summary& summary) {
  return kernel_groups(summary, kernel_schema().only({"phase", "backend", "device"}),
                       Order::kLongestFirst);
}

struct ThreadRow {
  std::optional<std::string> phase;
  std::string backend;
  std::size_t thread = 0;
  ThreadTime time;

  std::optional<double> wait_percent() const {
    const auto& [work_ms, wait_ms] = time;
    if (!wait_ms || work_ms + *wait_ms <= 0) return std::nullopt;
    return 100 * *wait_ms / (work_ms + *wait_ms);
  }
};

std::vector<ThreadRow> thread_rows(const Totals& totals) {
  std::map<std::pair<std::optional<std::string>, std::string>, std::vector<ThreadTime>> sums;
  for (const KernelTotal& kernel : totals.kernels)
    add_thread_times(sums[{kernel.phase, kernel.backend}], kernel.threads);
  std::vector<ThreadRow> rows;
  for (const auto& [key, threads] : sums) {
    for (std::size_t thread = 0; thread < threads.size(); ++thread)
      rows.push_back({key.first, key.second, thread, threads[thread]});
  }
  return rows;
}

Table by_thread(const Summary& summary) {
  const Schema<ThreadRow> schema = {
      {"phase", "Phase", kText, &ThreadRow::phase, kPhaseMeaning},
      {"backend", "Back end", kText, &ThreadRow::backend, "the back end that it works for"},
      {"thread", "Thread", kInteger, &ThreadRow::thread, "its number in the engine's pool"},
      {thread_schema(), &ThreadRow::time},
      {"wait_percent", "Waiting", kPercent, &ThreadRow::wait_percent,
       "the waits' share of its time"}};
  return decode_first(each_segment(summary, schema, thread_rows));
}

Table by_part(const Summary& summary) {
  return decode_first(each_segment(summary, part_schema(), &Totals::parts));
}

Table by_expert(const Summary& summary) {
  const auto per_step = [](const ExpertTotal& row, double amount) {
    return amount / std::max(1.0, static_cast<double>(row.steps));
  };
  const Schema<ExpertTotal> schema = {
      {"segment", "Segment", kInteger, &ExpertTotal::segment, kSegmentMeaning},
      {"layer", "Layer", kInteger, &ExpertTotal::layer, "the model's layer, from 0"},
      {"expert", "Expert", kInteger, &ExpertTotal::expert, "its number in the layer, from 0"},
      {"runs", "Runs", kInteger, &ExpertTotal::runs, "the steps that chose it"},
      {"steps", "Of steps", kInteger, &ExpertTotal::steps,
       "the timed steps of one token that were counted"},
      {"percent", "Share", kPercent,
       [=](const ExpertTotal& row) { return per_step(row, 100 * static_cast<double>(row.runs)); },
       "`runs` over `steps`"},
      {"bytes_per_token", "Read a token", kBytes,
       [=](const ExpertTotal& row) { return whole_number(per_step(row, row.bytes)); },
       "the bytes of its weights that a step reads on average"}};
  return schema.table(summary.experts);
}

// A column with the time of day, for matching a row with a server's log.
template <class Row>
Schema<Row> time_of_day(const Summary& summary, double Row::*ms, const char* title,
                        const char* meaning) {
  return {{"time", title, kText,
           [&summary, ms](const Row& row) { return cell(clock_text(summary.recording, row.*ms)); },
           meaning}};
}

Table by_token(const Summary& summary) {
  const Schema<TokenRow> schema = {
      token_schema(), time_of_day(summary, &TokenRow::end_ms, "", "`end_ms` as a date and time")};
  return schema.table(summary.tokens);
}

Table by_batch(const Summary& summary) {
  const Schema<BatchRow> schema = {
      {"segment", "Segment", kInteger, &BatchRow::segment, kSegmentMeaning},
      {"phase", "Phase", kText, &BatchRow::phase, "`mixed` if it has prompt and generated tokens"},
      {"begin_ms", "Start ms", kMs, &BatchRow::begin_ms, "when it began"},
      {"tokens", "Tokens", kInteger, &BatchRow::tokens, "the tokens in it"},
      {"sequences", "Sequences", kInteger, &BatchRow::sequences, "the sequences in it"},
      {"depth", "Depth", kInteger, &BatchRow::depth, "the context depth of the deepest"},
      {"total_ms", "Total ms", kMs, &BatchRow::total_ms, "its time, which the parts add up to"},
      {split_schema(), &BatchRow::split},
      time_of_day(summary, &BatchRow::begin_ms, "", "`begin_ms` as a date and time"),
      {"padded_tokens", "Padded to", kInteger, &BatchRow::padded_tokens,
       "the positions that were computed, where padding made those more than its tokens"}};
  return schema.table(summary.batches);
}

Table by_marker(const Summary& summary) { return marker_schema().table(summary.markers); }

Table by_function(const Summary& summary) {
  return function_schema().table(summary.profile.totals);
}

Table by_request(const Summary& summary) {
  using Request = RequestRow;
  const Schema<Request> schema = {
      {"segment", "Segment", kInteger, &Request::segment, kSegmentMeaning},
      {"request", "Request", kInteger, &Request::number, "its number in the run, from 0"},
      {"sequence", "Slot", kInteger, &Request::sequence, "the sequence, or a server's slot"},
      {"begin_ms", "Start ms", kMs, &Request::begin_ms, "when the first work on it began"},
      {"queued_ms", "Queued", kMs, &Request::queued_ms,
       "from its [arrival](findings.md#arrivals) to its first batch. It is empty where the arrival "
       "was not seen"},
      {"reused_tokens", "Reused", kInteger, &Request::reused_tokens,
       "the tokens that were already in the slot's cache"},
      {"prompt_tokens", "Prompt", kInteger, &Request::prompt_tokens,
       "the prompt's tokens that were evaluated"},
      {"generated_tokens", "Generated", kInteger, &Request::generated_tokens,
       "the answer's length"},
      {"first_token_ms", "First token", kMs, &Request::first_token_ms,
       "from `begin_ms`, so without the queue"},
      {"total_ms", "Total ms", kMs, &Request::total_ms, "from `begin_ms` to its end"},
      {"prefill_ms", "Own prefill", kMs, &Request::prefill_ms,
       "its share of each batch that it was in, by tokens. The shares add up to the phase"},
      {"decode_ms", "Own decode", kMs, &Request::decode_ms, "the same for decode"},
      {"sampling_ms", "Sampling", kMs, &Request::sampling_ms, "choosing its tokens"},
      {"prefill_j", "Prefill J", kJoules, &Request::prefill_j, "the same share of the energy"},
      {"generation_j", "Generation J", kJoules, &Request::generation_j, "of decode and sampling"},
      {"encode_ms", "Encoding", kMs,
       [](const Request& row) { return present_if(row.encode_ms != 0, row.encode_ms); },
       "the time of its encoders"},
      {"drafts", "Drafts", kInteger,
       [](const Request& row) { return present_if(row.drafts.offered > 0, row.drafts.offered); },
       "the drafts that were checked for it"},
      {"accepted_drafts", "Accepted", kInteger,
       [](const Request& row) { return present_if(row.drafts.offered > 0, row.drafts.accepted); },
       "those that were kept"},
      {"blocked_ms", "Blocked", kMs, [](const Request& row) { return row.wait[Stage::kBlocked]; },
       "the part of `total_ms` in which the engine worked for others. Decoding together doesn't "
       "count"},
      {"outside_ms", kMs, [](const Request& row) { return row.wait[Stage::kOutside]; },
       "the part outside the model"},
      time_of_day(summary, &Request::begin_ms, "Time",
                  "`begin_ms` as a date and time, in the device's zone"),
      {"task", "Task", kInteger, &Request::servers_id,
       "its number in the server's own log, where that can be seen"}};
  return schema.table(summary.requests);
}

Table by_roofline(const Summary& summary) {
  const Schema<OpTotal> schema = {op_schema().only({"phase", "op", "backend", "total_ms"}),
                                  {roofline_schema(), &OpTotal::roofline}};
  return decode_first(each_segment(summary, schema, [](const Totals& totals) {
    std::vector<OpTotal> ops = totals.ops;
    std::erase_if(ops, [](const OpTotal& op) { return !op.roofline.is_known(); });
    return ops;
  }));
}

Table by_phase(const Summary& summary) {
  // The columns of lmprof 0.1 come first, so that a column added to split_schema moves none of
  // them.
  const Schema<PhaseTotal> schema = {
      phase_schema().only({"phase", "count", "tokens", "total_ms", "kernels_ms", "transfers_ms",
                           "device_idle_ms", "host_ms", "unobserved_ms", "energy_j"}),
      phase_schema()};
  return each_segment(summary, schema, &Totals::phases);
}

Table by_gpu(const Summary& summary) {
  return decode_first(each_segment(summary, gpu_use_schema(), &Totals::gpu_use));
}

Table by_transfer(const Summary& summary) {
  return decode_first(each_segment(summary, transfer_schema(), &Totals::transfers));
}

Table by_sensor(const Summary& summary) {
  Table table = each_segment(summary, sensor_schema(), &Totals::sensors);
  if (!summary.is_filtered) {
    const Schema<InSegment<SensorTotal>> schema = with_segment(sensor_schema());
    for (const SensorTotal& over_the_run : summary.sensors)
      table.rows.push_back(schema.cells({std::nullopt, over_the_run}));
  }
  const std::size_t quantity = table.place_of("quantity");
  return decode_first(std::move(table), [&](const Cells& left, const Cells& right) {
    return left[quantity] < right[quantity];
  });
}

constexpr auto kGroupings = std::to_array<Grouping>({
    {"op", by_op, "op on one back end, in each phase"},
    {"kernel", by_kernel, "kernel, in each phase"},
    {"layer", by_layer, "layer on one device, in each phase"},
    {"backend", by_backend, "back end on one device, in each phase"},
    {"thread", by_thread, "worker thread, in each phase"},
    {"token", by_token, "generated token"},
    {"batch", by_batch, "batch that the engine evaluated"},
    {"marker", by_marker, "name of a range, in each domain"},
    {"request", by_request, "prompt and its answer"},
    {"roofline", by_roofline, "op whose FLOPs are known, in each phase"},
    {"phase", by_phase, "phase"},
    {"gpu", by_gpu, "GPU, in each phase"},
    {"transfer", by_transfer, "kind of copy, in each phase"},
    {"sensor", by_sensor, "sensor, in each phase and over the whole run"},
    {"function", by_function, "function on a sampled call stack"},
    {"part", by_part, "part of the model, in each phase"},
    {"expert", by_expert, "expert in each layer of a mixture"},
});

}  // namespace

std::span<const Grouping> groupings() { return kGroupings; }

std::vector<std::string> grouping_names() {
  std::vector<std::string> names;
  names.reserve(kGroupings.size());
  for (const Grouping& grouping : kGroupings) names.emplace_back(grouping.name);
  return names;
}

Table table_by(std::string_view grouping, const Summary& summary) {
  for (const Grouping& candidate : kGroupings) {
    if (candidate.name == grouping) return candidate.make(summary);
  }
  throw std::invalid_argument("no grouping by " + std::string(grouping));
}

}  // namespace lmprof::schema
