// The formats in which `lmprof export` writes a trace for other programs. Each is a sink that
// receives the timeline's tracks, slices and counters, and writes them to a stream.
#pragma once

#include <memory>
#include <ostream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/timeline.h"

namespace lmprof::exporters {

using Sink = std::unique_ptr<analysis::TimelineSink>;

Sink make_perfetto_sink(std::ostream& out);
Sink make_chrome_sink(std::ostream& out);
Sink make_sqlite_sink(std::ostream& out);
Sink make_data_frames_sink(std::ostream& out);

// These formats hold the stack samples alone.
void write_folded(std::ostream& out, const analysis::Summary& summary);
void write_pprof(std::ostream& out, const analysis::Summary& summary);
inline constexpr char kNoPhase[] = "no phase";
bool has_only_samples(std::string_view format);

// Its message says what the trace lacks, and how to get it.
class NothingToExport : public std::runtime_error {
 public:
  explicit NothingToExport(const std::string& why) : runtime_error("nothing to export. " + why) {}
};

// The requests alone. Throws NothingToExport.
void write_otlp(std::ostream& out, const analysis::Summary& summary);

std::vector<std::string> format_names();
Sink make_sink(std::string_view format, std::ostream& out);

}  // namespace lmprof::exporters
