// `lmprof report`: summarises a trace, with optional filters and a power meter's log.
#include <unistd.h>

#include <algorithm>
#include <iostream>

#include "analysis/analyzer.h"
#include "cli/commands.h"
#include "cli/opened_trace.h"
#include "cli/output.h"
#include "facts/facts.h"
#include "report/sentences/caveats.h"
#include "report/trace_cache.h"
#include "report/wording.h"
#include "schema/tables.h"

namespace lmprof::cli {
namespace {

namespace fs = std::filesystem;

fs::path newest_trace() {
  std::optional<fs::directory_entry> newest;
  for (const fs::directory_entry& entry : fs::directory_iterator(".")) {
    std::error_code error;
    if (entry.path().extension() != ".lmtrace" || !entry.is_regular_file(error)) continue;
    if (entry.file_size(error) == 0) continue;  // the name of a recording that is just starting
    if (!newest || entry.last_write_time() > newest->last_write_time()) newest = entry;
  }
  if (!newest) {
    throw std::runtime_error(
        "no .lmtrace file in this folder. Name one, or make one with `lmprof record -- COMMAND`.");
  }
  return newest->path().filename();
}

analysis::Filter filter_of(const ReportOptions& options) {
  analysis::Filter filter{.phase = options.phase, .segment = options.segment};
  if (options.tokens) filter.tokens = analysis::parse_token_range(*options.tokens);
  if (options.time) filter.time_ns = analysis::parse_time_range(*options.time);
  if (options.tokens && !filter.tokens) {
    throw std::runtime_error("--tokens " + *options.tokens +
                             ": not a range. Give FROM:TO with FROM below TO, as in 10:20 or 10:.");
  }
  if (options.time && !filter.time_ns) {
    throw std::runtime_error("--time " + *options.time +
                             ": not a range. Give FROM:TO in seconds, as in 1.5:3 or 200ms:.");
  }
  return filter;
}

void select_request(std::int64_t number, const report::TraceCache& cache,
                    analysis::Filter& filter) {
  const auto [request, count] = cache.request(static_cast<std::uint64_t>(number));
  if (!request) {
    throw std::runtime_error("--request " + std::to_string(number) + ": the trace has " +
                             std::to_string(count) +
                             ", numbered from 0. `--by request` lists them.");
  }
  constexpr double kRoundingNs = 1;
  filter.request = request->id;
  filter.time_ns = {request->time().begin - kRoundingNs, request->time().end};
}

std::string filter_flags(const ReportOptions& options) {
  return report::join({options.phase ? "--phase " + *options.phase : "",
                       options.segment ? "--segment " + std::to_string(*options.segment) : "",
                       options.request ? "--request " + std::to_string(*options.request) : "",
                       options.tokens ? "--tokens " + *options.tokens : "",
                       options.time ? "--time " + *options.time : ""},
                      " ");
}

// Whether the figures depend on nothing but the trace and the filters.
bool reads_trace_alone(const ReportOptions& options) {
  return options.symbols.empty() && !options.power_log && !options.rail;
}

// A misspelt name must not pass for a phase that took no time.
void check_filter(const analysis::Filter& filter, const analysis::Summary& summary) {
  const analysis::RecordingFacts& recording = summary.recording;
  if (!summary.is_empty() || !recording.observed_anything) return;
  if (filter.segment && (*filter.segment < 1 || *filter.segment > recording.segment_count)) {
    throw std::runtime_error("--segment " + std::to_string(*filter.segment) + ": the trace has " +
                             std::to_string(recording.segment_count) +
                             ", numbered from 1. Leave the flag out to list them.");
  }
  const std::vector<std::string>& names = recording.phase_names;
  if (filter.phase && std::find(names.begin(), names.end(), *filter.phase) == names.end()) {
    std::string list;
    for (const std::string& name : names) list += (list.empty() ? "" : ", ") + name;
    throw std::runtime_error("--phase " + *filter.phase + ": the trace has no such phase. It has " +
                             report::printable(list) + ".");
  }
}

analysis::MeterLog read_meter(const ReportOptions& options,
                              const analysis::RecordingFacts& recording) {
  if (!recording.start_unix_ns)
    throw std::runtime_error(
        "--power: the trace has lost its start, and with it the time of day. Record it again.");
  // A truncated trace has no duration, so assume an hour.
  import::Run run{*recording.start_unix_ns, recording.duration_ms.value_or(3600e3) / 1000};
  if (const auto zone = recording.properties.find(facts::kUtcOffset);
      zone != recording.properties.end()) {
    if (const auto* seconds = std::get_if<std::int64_t>(&zone->second)) run.utc_offset_s = *seconds;
  }
  const fs::path path = options.power_log.value_or("");
  import::PowerLog log = import::read_power_log(path, options.power, run);
  for (auto& [time, watts] : log.watts) time *= 1e9;
  return {log.column + " in " + path.filename().string(), std::move(log.watts)};
}

analysis::PowerChoice power_choice_of(const ReportOptions& options) {
  analysis::PowerChoice choice{options.rail};
  if (options.power_log)
    choice.read_meter = [&](const analysis::RecordingFacts& recording) {
      return read_meter(options, recording);
    };
  return choice;
}

}  // namespace

int run_report(const ReportOptions& options) {
  analysis::Filter filter = filter_of(options);
  const fs::path path = options.trace ? fs::path(*options.trace) : newest_trace();
  const OpenedTrace opened(path, options.tick_hz);
  trace::Reader reader(opened.path());
  symbols::Twins twins(options.symbols);
  name_functions(reader, twins);
  if (!options.trace) std::cerr << "Reading " << report::printable(path.string()) << '\n';

  const std::string output = options.output.value_or("-");
  report::Options style = output == "-" ? style_for(STDOUT_FILENO) : report::Options();
  style.by = options.by;
  const std::string format = format_for(options.format, output, report::format_names());
  opened.refuse_as_output(output);
  style.filters = filter_flags(options);

  const bool is_overview = reads_trace_alone(options) && style.filters.empty() && !options.by &&
                           (format == "text" || format == "md");
  const bool is_window = reads_trace_alone(options) && (options.time || options.request);
  std::optional<report::TraceCache> cache;
  if (is_overview || is_window || options.request) cache.emplace(opened.path());
  if (cache && options.request) select_request(*options.request, *cache, filter);
  if (const auto text = cache && is_overview ? cache->overview(format, style) : std::nullopt) {
    write_output(output, [&](std::ostream& out) { out << *text; });
    return 0;
  }
  const analysis::Summary summary =
      cache && reads_trace_alone(options)
          ? cache->summarize(filter)
          : analysis::summarize(reader, filter, power_choice_of(options));
  twins.check_all_were_used();
  check_filter(filter, summary);
  if (format == "html" && !options.by) {
    trace::Reader again(opened.path());
    style.timelines = analysis::token_timelines(again, summary, filter);
  }
  write_output(output,
               [&](std::ostream& out) { report::write_report(out, format, summary, style); });
  if (format == "csv") {
    const std::string by = options.by.value_or("kernel");
    if (schema::table_by(by, summary).rows.empty()) {
      std::cerr << "lmprof: " << report::why_empty(summary, by) << '\n';
    }
    print_caveats(summary);
  }
  return 0;
}

}  // namespace lmprof::cli
