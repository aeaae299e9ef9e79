// A trace in a temporary file, with shorthands for filling it. Times are in microseconds.
#pragma once

#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <iterator>
#include <string>
#include <vector>

#include "analysis/analyzer.h"
#include "trace/reader.h"
#include "trace/writer.h"

namespace lmprof::testing {

class ScratchFile {
 public:
  ScratchFile() : descriptor_(mkstemp(path_.data())) {}
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;
  ~ScratchFile() {
    close(descriptor_);
    unlink(path_.c_str());
  }

  const std::string& path() const { return path_; }
  int descriptor() const { return descriptor_; }
  std::string bytes() const {
    std::ifstream file(path_, std::ios::binary);
    return {std::istreambuf_iterator<char>(file), {}};
  }
  void replace(const std::string& bytes) const { std::ofstream(path_, std::ios::binary) << bytes; }

 private:
  std::string path_ = (std::filesystem::temp_directory_path() / "lmprof-test-XXXXXX").string();
  int descriptor_;
};

struct Part {
  std::string phase;
  std::int32_t depth = 0;
  std::uint32_t tokens = 1;
  std::int32_t sequence = 0;
};

struct ScratchTrace {
  static constexpr trace::Ticks kUs = 1000;

  ScratchFile file;
  trace::Writer writer{file.descriptor()};
  trace::TrackId thread = writer.intern(trace::Track{.pid = 7, .tid = 7});
  trace::ContextId context = 1;
  trace::PhaseId last_phase = 0;

  trace::PhaseId begin(const std::string& name, trace::Ticks time, const std::vector<Part>& parts) {
    const bool evaluates = name == "prefill" || name == "decode" || name == "mixed";
    trace::PhaseBegin event{
        ++last_phase,
        thread,
        time * kUs,
        writer.intern(name),
        parts.empty() ? 0 : context,
        evaluates ? trace::PhaseDetail::kKernels : trace::PhaseDetail::kHostOnly};
    for (const Part& part : parts) {
      event.sequences.push_back(
          {part.sequence, part.depth, part.tokens, writer.intern(part.phase)});
    }
    writer.write(event);
    return last_phase;
  }

  trace::PhaseId phase(const std::string& name, trace::Ticks from, trace::Ticks to,
                       const std::vector<Part>& parts = {}) {
    const trace::PhaseId id = begin(name, from, parts);
    std::uint32_t tokens = 0;
    for (const Part& part : parts) tokens += part.tokens;
    writer.write(trace::PhaseEnd{id, thread, to * kUs, 0, tokens, 1});
    return id;
  }

  trace::KernelId kernel(const std::string& name, std::int32_t layer = -1) {
    return writer.intern(trace::Kernel{writer.intern(name), writer.intern("MUL_MAT"), layer,
                                       writer.intern("CPU"), writer.intern("CPU")});
  }

  void span(trace::PhaseId id, const std::string& name, trace::Ticks from, trace::Ticks to) {
    writer.write(trace::KernelSpan{thread, kernel(name), id, 0, from * kUs, (to - from) * kUs});
  }

  analysis::Summary summarize(const analysis::Filter& filter = {}) {
    writer.flush();
    trace::Reader reader(file.path());
    return analysis::summarize(reader, filter);
  }
};

inline std::vector<trace::Event> read_all(trace::Reader& reader) {
  std::vector<trace::Event> events;
  while (std::optional<trace::Event> event = reader.next()) events.push_back(std::move(*event));
  return events;
}

template <class Kind>
std::vector<Kind> only(const std::vector<trace::Event>& events) {
  std::vector<Kind> found;
  for (const trace::Event& event : events) {
    if (const auto* value = std::get_if<Kind>(&event)) found.push_back(*value);
  }
  return found;
}

}  // namespace lmprof::testing
