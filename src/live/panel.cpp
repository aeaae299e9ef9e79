// Lays out the rows of the `record --live` panel: title, progress, latency, top ops and sensors.
#include "live/panel.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "report/text_table.h"
#include "report/wording.h"

namespace lmprof::live {
namespace {

using namespace trace::quantities;
using analysis::Reading;
using report::figure;
using report::width_of;
using Items = std::vector<std::string>;

constexpr std::size_t kLabelWidth = 11;

std::string name_text(const std::string& name, std::size_t width = 28) {
  constexpr std::size_t kMaxBytesACharacter = 4;
  return report::shortened(report::printable(name.substr(0, kMaxBytesACharacter * (width + 1))),
                           width);
}

std::string styled(const std::string& text, const char* code, const report::Options& style) {
  return style.colour ? fmt::format("\x1b[{}m{}\x1b[m", code, text) : text;
}

// Leaves out the items that don't fit, since a number that is cut off would be misread.
std::string fitted(const Items& items, std::size_t width) {
  std::string line;
  for (const std::string& item : items) {
    const std::string longer = report::join({line, item}, "   ");
    if (width_of(longer) > width) break;
    line = longer;
  }
  return line;
}

std::string title(const Status& status, std::size_t width, const report::Options& style) {
  const std::string dash = style.unicode ? "─" : "-";
  const std::string models = report::join({status.models.begin(), status.models.end()}, ", ");
  std::string line =
      dash + dash + " " + report::join({"lmprof", name_text(models, width - 16)}, ": ") + " ";
  for (std::size_t used = width_of(line); used < width; ++used) line += dash;
  return styled(line, "2", style);
}

Items progress(const Status& status) {
  const Tokens& tokens = status.tokens;
  Items items;
  if (status.lost_events > 0) items.push_back(fmt::format("{} events lost", status.lost_events));
  if (tokens.recent_per_second) items.push_back(figure(*tokens.recent_per_second) + " tokens/s");
  if (const std::uint64_t count = tokens.first.count + tokens.later.count; count > 0)
    items.push_back(fmt::format("{} generated", count));
  if (tokens.last_first_ms) items.push_back("first token " + figure(*tokens.last_first_ms) + " ms");
  if (const auto prefill = status.phases.find(analysis::kPrefill); prefill != status.phases.end())
    items.push_back(fmt::format("{} prefilled", prefill->second.tokens));
  return items;
}

// The bars start at zero, so that jitter looks as small as it is.
Items latencies(const Tokens& tokens, std::size_t width, const report::Options& style) {
  constexpr std::array kBlocks = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  constexpr std::array kPlain = {"_", ".", ",", "-", "=", "+", "*", "#"};
  constexpr std::size_t kRangeWidth = 22;
  if (tokens.recent_ms.empty()) return {};
  const auto shown =
      static_cast<std::ptrdiff_t>(std::min(tokens.recent_ms.size(), width - kRangeWidth));
  const auto first = tokens.recent_ms.end() - shown;
  const auto [low, high] = std::minmax_element(first, tokens.recent_ms.end());
  std::string bars;
  for (auto ms = first; ms != tokens.recent_ms.end(); ++ms) {
    const double height = *high > 0 ? std::ceil(*ms / *high * kBlocks.size()) : 0;
    bars += (style.unicode ? kBlocks : kPlain)[static_cast<std::size_t>(std::max(height, 1.0)) - 1];
  }
  return {bars, figure(*low) + " to " + figure(*high) + " ms"};
}

Items top_ops(const Status& status) {
  constexpr std::size_t kMax = 6;
  Items items;
  for (const analysis::OpTotal& op : status.ops) {
    if (op.phase.value_or("") != status.last_evaluation || !op.percent || items.size() == kMax)
      continue;
    const std::string phase = items.empty() && op.phase ? name_text(*op.phase) + ": " : "";
    const std::string backend = op.backend != analysis::kHost ? name_text(op.backend) : "";
    items.push_back(phase + report::join({name_text(op.op), backend}, "/") +
                    fmt::format(" {:.1f}%", *op.percent));
  }
  return items;
}

Items sensors(const Status& status) {
  Items items;
  const auto add_highest = [&](const trace::Quantity& quantity, const auto& describe) {
    const Reading* highest = nullptr;
    for (const Reading& reading : status.readings) {
      if (reading.quantity.name == quantity.name &&
          (highest == nullptr || reading.value > highest->value))
        highest = &reading;
    }
    if (highest != nullptr) items.push_back(describe(name_text(highest->subject), highest->value));
  };
  const auto named = [](const char* unit, int decimals = 0) {
    return [=](const std::string& subject, double value) {
      return fmt::format("{} {:.{}f}{}", subject, value, decimals, unit);
    };
  };
  add_highest(kTemperature, named(" C"));
  add_highest(kCpuFrequency, named(" MHz"));
  // One power rail may include another, so the highest is shown and not their sum.
  add_highest(kPower, named(" W", 2));
  add_highest(kResidentMemory, [](const std::string&, double bytes) {
    return report::cell_text(analysis::whole_number(bytes), analysis::ColumnKind::kBytes) +
           " resident";
  });
  add_highest(kGpuLoad, named("%"));
  add_highest(kGpuFrequency, named(" MHz"));
  return items;
}

}  // namespace

std::vector<std::string> panel_lines(const Status& status, std::size_t width,
                                     const report::Options& style) {
  const std::size_t room = width - kLabelWidth;
  const auto row = [&](const std::string& label, const char* code, const Items& items) {
    return styled(fmt::format("{:{}}", label, kLabelWidth), code, style) +
           (items.empty() ? "-" : fitted(items, room));
  };
  const std::string phase =
      status.current_phase.value_or(status.phases.empty() ? "waiting" : "idle");
  return {title(status, width, style),
          row(name_text(phase, kLabelWidth - 1), "1;36", progress(status)),
          row("latency", "2", latencies(status.tokens, room, style)),
          row("top ops", "2", top_ops(status)), row("sensors", "2", sensors(status))};
}

}  // namespace lmprof::live
