// A stranger's .lmtrace, through all that `report` and `export` do with it.
#include <functional>
#include <sstream>
#include <vector>

#include "analysis/analyzer.h"
#include "export/export.h"
#include "fuzz/input.h"
#include "report/report.h"
#include "schema/tables.h"

namespace lmprof::fuzz {
namespace {

using Command = std::function<void(const std::string& path, std::ostream& out)>;

Command report_command(const std::string& format, const std::optional<std::string>& by = {},
                       const analysis::Filter& filter = {}) {
  return [=](const std::string& path, std::ostream& out) {
    trace::Reader reader(path);
    const analysis::Summary summary = analysis::summarize(reader, filter);
    report::Options options{.by = by};
    if (format == "html" && !by) {
      trace::Reader again(path);
      options.timelines = analysis::token_timelines(again, summary, filter);
    }
    report::write_report(out, format, summary, options);
  };
}

Command export_command(const std::string& format) {
  return [=](const std::string& path, std::ostream& out) {
    trace::Reader reader(path);
    try {
      analysis::play_timeline(reader, *exporters::make_sink(format, out));
    } catch (const exporters::NothingToExport&) {
    }
  };
}

std::vector<Command> all_commands() {
  std::vector<Command> commands = {
      report_command("text", {}, {.phase = "decode", .tokens = {{1, 3}}}),
      report_command("html", {}, {.segment = 1, .time_ns = {{1e3, 1e7}}})};
  const std::vector<std::string> formats = report::format_names();
  for (const std::string& format : formats) commands.push_back(report_command(format));
  for (const std::string& by : schema::grouping_names())
    commands.push_back(report_command(formats[commands.size() % formats.size()], by));
  for (const std::string& format : exporters::format_names())
    commands.push_back(export_command(format));
  return commands;
}

}  // namespace

void try_input(std::string_view input) try {
  static const std::vector<Command> kCommands = all_commands();
  std::span<const Command> commands = kCommands;
#if defined(LMPROF_HAS_LIBFUZZER)
  // One command for each input makes the search many times faster.
  commands = commands.subspan(std::hash<std::string_view>()(input) % commands.size(), 1);
#endif
  const MemoryFile file(input);
  for (const Command& command : commands) {
    std::ostringstream out;
    command(file.path(), out);
  }
} catch (const trace::TraceError&) {
}

}  // namespace lmprof::fuzz
