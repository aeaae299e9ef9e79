#include "report/wording.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "report/text_table.h"

namespace lmprof::report {
namespace {

using analysis::ColumnKind;
using analysis::Properties;
using analysis::Value;

// The length of the UTF-8 character that starts the text, or 0 if there is none.
std::size_t character_length(std::string_view text) {
  const auto byte = [&](std::size_t index) { return static_cast<unsigned char>(text[index]); };
  if (byte(0) < 0x80) return 1;
  const std::size_t length = byte(0) >= 0xf0 ? 4 : byte(0) >= 0xe0 ? 3 : 2;
  if (byte(0) < 0xc2 || byte(0) > 0xf4 || text.size() < length) return 0;
  char32_t code = byte(0) & (0xffU >> (length + 1));
  for (std::size_t index = 1; index < length; ++index) {
    if ((byte(index) & 0xc0) != 0x80) return 0;
    code = code << 6 | (byte(index) & 0x3fU);
  }
  const char32_t smallest = length == 4 ? 0x10000 : length == 3 ? 0x800 : 0xa0;
  return code >= smallest && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff) ? length : 0;
}

std::string size_text(std::int64_t bytes) {
  auto size = static_cast<double>(bytes);
  const char* unit = nullptr;
  for (const char* next : {"KiB", "MiB", "GiB"}) {
    if (size < 1024) break;
    size /= 1024;
    unit = next;
  }
  return unit != nullptr ? figure(size) + " " + unit : std::to_string(bytes) + " B";
}

Properties shared_properties(const analysis::Summary& summary) {
  std::optional<Properties> shared;
  for (const analysis::Segment& segment : summary.segments) {
    if (segment.number == 0) continue;
    if (!shared) shared = segment.properties;
    std::erase_if(*shared, [&](const auto& entry) {
      const auto found = segment.properties.find(entry.first);
      return found == segment.properties.end() || found->second != entry.second;
    });
  }
  Properties all = shared.value_or(Properties());
  all.insert(summary.recording.properties.begin(), summary.recording.properties.end());
  return all;
}

class PropertyText {
 public:
  explicit PropertyText(Properties properties) : properties_(std::move(properties)) {}

  // Empty if there is no such property.
  std::string operator()(const std::string& key, std::string_view before = {},
                         std::string_view after = {}) const {
    const auto found = properties_.find(key);
    if (found == properties_.end()) return {};
    return fmt::format("{}{}{}", before, cell_text(found->second, ColumnKind::kText), after);
  }

  std::string count(const std::string& key, std::string_view noun) const {
    const std::int64_t value = number(key);
    return value > 0 ? counted(static_cast<std::uint64_t>(value), noun) : "";
  }

  std::int64_t number(const std::string& key) const {
    return analysis::number_of(properties_, key).value_or(0);
  }

 private:
  Properties properties_;
};

std::string engine_line(const PropertyText& text) {
  std::string version = text("engine.package");
  if (version.empty()) version = join({text("engine.build", "build "), text("engine.commit")}, " ");
  version = join({version, text("engine.ggml", "ggml ")}, ", ");
  const std::string engine =
      join({text("engine.name"), version.empty() ? "" : "(" + version + ")"}, " ");
  const std::string processor = text("device.cpu");
  const std::string device = join({processor.empty() ? text("device.architecture") : processor,
                                   text.count("device.usable_cpus", "CPU")},
                                  ", ");
  return join({engine, device}, " on ");
}

std::string model_line(const PropertyText& text) {
  const auto mebibytes = static_cast<double>(text.number("model.bytes")) / (1 << 20);
  return join(
      {text("model.file"), join({text("model.description"), text.count("model.layers", "layer"),
                                 mebibytes > 0 ? figure(mebibytes) + " MiB" : ""},
                                ", ")},
      ": ");
}

std::string cache_types(const PropertyText& text) {
  const std::string keys = text("settings.cache_type_k");
  const std::string values = text("settings.cache_type_v");
  if (!keys.empty() && keys == values) return "KV " + keys;
  return join({text("settings.cache_type_k", "K "), text("settings.cache_type_v", "V ")}, ", ");
}

std::string limit_text(const analysis::PhaseTotal& phase) {
  if (!phase.best_tokens_per_second) return {};
  return fmt::format("; {} allows {:.0f}/s",
                     phase.demand.is_memory_bound() ? "memory" : "arithmetic",
                     *phase.best_tokens_per_second);
}

std::string settings_line(const PropertyText& text) {
  std::string threads = text.count("settings.threads", "thread");
  if (!threads.empty() &&
      text.number("settings.batch_threads") != text.number("settings.threads")) {
    threads += text("settings.batch_threads", " (", " for batches)");
  }
  return join(
      {threads, text("settings.context_size", "context "), text("settings.batch_size", "batch "),
       text("settings.micro_batch_size", "micro-batch "),
       text("settings.flash_attention", "flash attention "), cache_types(text)},
      ", ");
}

}  // namespace

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string text;
  for (const std::string& part : parts) {
    if (part.empty()) continue;
    if (!text.empty()) text += separator;
    text += part;
  }
  return text;
}

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const std::size_t length = character_length(text);
    const bool is_control = length == 1 && (text[0] < ' ' || text[0] == '\x7f');
    result += length == 0 || is_control ? "?" : text.substr(0, length);
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return result;
}

std::string counted(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string figure(double value) {
  const double size = std::abs(value);
  if (size == 0) return "0";
  if (size < 0.0005) return "<0.001";
  return fmt::format("{:.{}f}", value, size >= 100 ? 1 : size >= 1 ? 2 : 3);
}

std::string cell_text(const Value& value, ColumnKind kind) {
  if (const auto* text = std::get_if<std::string>(&value)) return printable(*text);
  if (const auto* integer = std::get_if<std::int64_t>(&value)) {
    return kind == ColumnKind::kBytes ? size_text(*integer) : std::to_string(*integer);
  }
  const auto* number = std::get_if<double>(&value);
  if (number == nullptr) return "-";
  if (kind == ColumnKind::kNumber && (std::abs(*number) >= 1000 || *number == std::round(*number)))
    return fmt::format("{:.0f}", *number);
  return kind == ColumnKind::kPercent ? fmt::format("{:.1f}%", *number) : figure(*number);
}

analysis::Table without_idle_columns(analysis::Table table) {
  for (auto column = static_cast<std::ptrdiff_t>(table.columns.size()) - 1; column >= 0; --column) {
    std::set<Value> values;
    for (const auto& row : table.rows) {
      if (values.size() < 3) values.insert(row[column]);
    }
    const std::string& key = table.columns[column].key;
    if (key == "segment") values.erase(Value());
    if (values.empty()) values.emplace();
    const bool is_same = values.size() == 1;
    const bool says_nothing = is_same && (key == "segment" || *values.begin() == Value() ||
                                          *values.begin() == Value(0.0) ||
                                          (key == "device" && *values.begin() == Value("CPU")));
    if (!says_nothing) continue;
    table.columns.erase(table.columns.begin() + column);
    for (auto& row : table.rows) row.erase(row.begin() + column);
  }
  return table;
}

std::vector<std::string> setup_lines(const analysis::Summary& summary) {
  const PropertyText text(shared_properties(summary));
  std::vector lines = {engine_line(text), model_line(text), settings_line(text)};
  std::erase(lines, "");
  for (const analysis::Gpu& gpu : summary.gpus) {
    const std::string clock = gpu.clock_error_ms ? "on the host's clock to within " +
                                                       figure(*gpu.clock_error_ms * 1000) + " us"
                                                 : "put on the host's clock by its driver";
    lines.push_back("GPU: " + printable(gpu.name) + ", " + clock);
  }
  std::vector<std::string> runs;
  runs.reserve(summary.totals.placement.size());
  for (const auto& [first, last, devices] : summary.totals.placement) {
    runs.push_back((first == last ? std::to_string(first) : fmt::format("{}-{}", first, last)) +
                   " on " + printable(join(devices, " and ")));
  }
  if (!runs.empty() && !summary.has_several_segments())
    lines.push_back("Layers: " + join(runs, "; "));
  return lines;
}

analysis::Table gpu_table(const analysis::Summary& summary) {
  analysis::Table table = analysis::table_by("gpu", summary);
  constexpr std::size_t kSegment = 0;
  constexpr std::size_t kPhase = 1;
  constexpr std::size_t kDevice = 2;
  table.columns[kPhase].title = "GPU use in";
  for (auto& row : table.rows) {
    if (row[kPhase] == Value()) row[kPhase] = "no phase";
    // The overview has named them already.
    if (summary.gpus.size() == 1) row[kDevice] = {};
    if (!summary.has_several_segments()) row[kSegment] = {};
  }
  return table;
}

analysis::Table marker_table(const analysis::Summary& summary) {
  constexpr std::size_t kMost = 8;
  analysis::Table table = analysis::table_by("marker", summary);
  table.rows.resize(std::min(table.rows.size(), kMost));
  for (auto& row : table.rows) row[0] = shortened(cell_text(row[0], ColumnKind::kText), 48);
  return table;
}

std::string builds_line(const analysis::Summary& summary) {
  std::vector<std::string> parts;
  parts.reserve(summary.builds.size());
  for (const analysis::NamedTotal& builds : summary.builds) {
    parts.push_back(counted(builds.count, printable(builds.name)) + " took " +
                    figure(builds.total_ms) + " ms in all.");
  }
  return join(parts, " ");
}

std::string cost_text(const analysis::Finding& finding) {
  constexpr std::array kBounds = {"about", "at most", "at least"};
  return fmt::format("{} {} ms{}, {:.0f}% of the time",
                     kBounds.at(static_cast<std::size_t>(finding.bound)),
                     figure(finding.cost_ms_per_token.value_or(finding.cost_ms)),
                     finding.cost_ms_per_token ? " a token" : "", finding.cost_percent);
}

std::string finding_heading(const analysis::Finding& finding, const analysis::Summary& summary) {
  const std::string where =
      summary.has_several_segments() ? fmt::format(" (segment {})", finding.segment) : "";
  return finding.title + where + ": " + cost_text(finding);
}

std::vector<Headline> headlines(const analysis::Totals& totals) {
  std::vector<Headline> lines;
  if (const auto& first = totals.first_token) {
    lines.push_back({"First token", figure(first->p50_ms) + " ms",
                     first->count > 1 ? fmt::format("median of {} prompts; p95 {} ms", first->count,
                                                    figure(first->p95_ms))
                                      : "from the start of prefill"});
  }
  for (const auto& [name, label] :
       {std::pair{analysis::kPrefill, "Prefill"}, std::pair{analysis::kDecode, "Decode"}}) {
    const analysis::PhaseTotal* phase = totals.phase(name);
    if (phase == nullptr || !phase->tokens_per_second) continue;
    const bool with_drafts = totals.decodes_drafts && phase->name == analysis::kDecode;
    lines.push_back({label, figure(*phase->tokens_per_second) + " tokens/s",
                     counted(phase->tokens, "token") +
                         (with_drafts ? " evaluated, drafts included" : "") +
                         (phase->estimated ? ", estimated" : "") + limit_text(*phase)});
  }
  if (totals.decodes_drafts && totals.generated_per_second) {
    lines.push_back({"Generation", figure(*totals.generated_per_second) + " tokens/s",
                     "as the user gets them"});
  }
  if (const auto& latency = totals.token_latency) {
    lines.push_back(
        {"Token latency", "p50 " + figure(latency->p50_ms) + " ms",
         fmt::format("p95 {} ms, p99 {} ms", figure(latency->p95_ms), figure(latency->p99_ms))});
  }
  return lines;
}

std::vector<Headline> step_lines(const analysis::Totals& totals) {
  constexpr std::size_t kMost = 4;
  std::vector<Headline> lines;
  for (const analysis::PhaseTotal& phase : totals.phases) {
    if (phase.steps.empty() || phase.name == "warmup") continue;
    std::vector<std::string> parts;
    for (const analysis::NamedTotal& step : phase.steps) {
      if (parts.size() == kMost) {
        parts.push_back(fmt::format("{} more", phase.steps.size() - kMost));
        break;
      }
      parts.push_back(printable(step.name) + " " + figure(step.total_ms));
    }
    lines.push_back({printable(phase.name), join(parts, ", ")});
  }
  return lines;
}

std::vector<TopOps> top_ops(const analysis::Totals& totals, std::size_t most) {
  const auto ops_of = [&](const std::optional<std::string>& phase) {
    TopOps top{phase ? printable(*phase) : "no phase"};
    for (const analysis::OpTotal& op : totals.ops) {
      if (op.phase == phase && top.ops.size() < most) top.ops.push_back(op);
    }
    return top;
  };
  std::vector<TopOps> groups = {ops_of(analysis::kDecode), ops_of(analysis::kPrefill),
                                ops_of(analysis::kMixed),  ops_of("diffusion-step"),
                                ops_of("evaluate"),        ops_of("encode"),
                                ops_of("graph"),           ops_of(std::nullopt)};
  std::erase_if(groups, [](const TopOps& group) { return group.ops.empty(); });
  if (groups.empty() && !totals.ops.empty()) groups.push_back(ops_of(totals.ops.front().phase));
  return groups;
}

std::vector<std::string> caveats(const analysis::Summary& summary) {
  const analysis::RecordingFacts& recording = summary.recording;
  std::vector<std::string> lines;
  if (!recording.incomplete_because.empty()) {
    lines.push_back("Incomplete: " + join(recording.incomplete_because, "; ") + ".");
  }
  for (const analysis::Loss& loss : recording.losses) {
    lines.push_back(fmt::format("Lost: {} {}.", loss.events, loss.reason));
  }
  for (const analysis::Loss& dropped : recording.dropped_markers) {
    lines.push_back(fmt::format("Dropped {}: {}.", dropped.reason, dropped.events));
  }
  for (const analysis::Loss& missing : summary.missing_times) {
    lines.push_back(fmt::format("Missing: the times of {}, because {}.",
                                counted(missing.events, "GPU operation"), missing.reason));
  }
  std::map<std::string, double> unobserved_ms;
  std::set<std::string> opaque_backends;
  bool estimated = false;
  for (const auto& reason : summary.unobserved_outside_phases) {
    unobserved_ms[reason.name] += reason.total_ms;
  }
  for (const analysis::PhaseTotal& phase : summary.totals.phases) {
    for (const auto& reason : phase.unobserved) unobserved_ms[reason.name] += reason.total_ms;
    estimated = estimated || phase.estimated;
  }
  for (const auto& [reason, ms] : unobserved_ms) {
    lines.push_back(fmt::format("Unobserved: {} ms, because {}.", figure(ms), reason));
  }
  for (const analysis::OpTotal& op : summary.totals.ops) {
    if (op.opaque) opaque_backends.insert(op.backend);
  }
  for (const std::string& backend : opaque_backends) {
    lines.push_back("Opaque: work on " + backend +
                    " is timed from its hand-over to the wait for it, not op by op.");
  }
  for (const analysis::Segment& segment : summary.segments) {
    const analysis::Totals& totals = segment.totals;
    if (!summary.has_several_segments() || !totals.decodes_drafts || !totals.generated_per_second)
      continue;
    lines.push_back(
        fmt::format("Speculative: segment {}'s decode counts drafts. It generated {} tokens/s.",
                    segment.number, figure(*totals.generated_per_second)));
  }
  for (const analysis::GpuUse& use : summary.totals.gpu_use) {
    constexpr double kShortKernelMs = 0.05;
    if (use.phase != analysis::kDecode ||
        use.busy_ms >= kShortKernelMs * static_cast<double>(use.kernels) ||
        recording.properties.contains("recording.source"))
      continue;
    lines.push_back(
        fmt::format("Short kernels: timing each adds microseconds, and those on {} average {:.0f}. "
                    "For the true speed, record with --level phase.",
                    use.device, 1000 * use.busy_ms / static_cast<double>(use.kernels)));
  }
  if (estimated) {
    lines.emplace_back(
        "Estimated: batches that mix prompt and generated tokens are shared out by tokens.");
  }
  if (!summary.why_no_energy.empty())
    lines.push_back((summary.energy ? "Energy: " : "No energy: ") + summary.why_no_energy + ".");
  lines.insert(lines.end(), recording.notes.begin(), recording.notes.end());
  for (std::string& line : lines) line = printable(line);
  return lines;
}

std::string loss_and_cost_line(const analysis::RecordingFacts& recording) {
  std::string line = recording.lost_events == 0
                         ? "No events lost."
                         : counted(recording.lost_events, "event") + " lost.";
  if (recording.is_damaged) line = "An unknown number of events was lost.";
  if (recording.properties.contains("recording.source")) return line;  // another tool recorded it
  line += " The probe's own cost: about " + figure(recording.probe_cost_ms) + " ms";
  if (recording.probe_cost_percent) {
    line += ", " + figure(*recording.probe_cost_percent) + "% of all phases";
  }
  return line + ".";
}

std::string why_empty(const analysis::Summary& summary, std::string_view by) {
  if (summary.is_empty()) {
    return summary.is_filtered && summary.recording.observed_anything
               ? "Nothing in the trace passes these filters."
           : summary.recording.observed_anything ? "Nothing could be timed."
                                                 : "Nothing was observed.";
  }
  if (by == "token") return "No token was generated in this part of the trace.";
  if (by == "request") return "No prompt was evaluated in this part of the trace.";
  if (by == "roofline" && !summary.totals.kernels.empty())
    return "Only ggml's ops on the CPU have known FLOPs and bytes.";
  if (by == "marker") return "No marker lies in this part of the trace.";
  if (by == "sensor") return "No sensor was read in this part of the trace.";
  if (by == "gpu") return "No GPU work was timed in this part of the trace.";
  if (by == "transfer") return "Nothing was copied in this part of the trace.";
  if (by == "batch") return "No batch was evaluated in this part of the trace.";
  const auto level = summary.recording.properties.find("recording.level");
  if (level != summary.recording.properties.end() && level->second == Value("phase")) {
    return "The trace has no kernels. Record it again without --level phase.";
  }
  return "No kernel ran on the host's threads in this part of the trace.";
}

}  // namespace lmprof::report
