// Streams a device's trace and its list of processes over a connection of their own.
#include "targets/trace_mirror.h"

#include <algorithm>

#include "trace/chunk.h"

namespace lmprof::targets {
namespace {

// The trace goes to standard output, and the processes to standard error. The file stays open, so
// each `cat` goes on where the last one ended. A write fails once the connection is gone, which
// ends the script.
constexpr char kStreamTrace[] =
    R"sh(until [ -e "$0" ]; do echo >&2 || exit; sleep 0.25; done; exec < "$0"; cd /proc; )sh"
    R"sh(while cat && echo lmprof-processes [0-9]* >&2; do sleep 0.25; done)sh";

}  // namespace

TraceMirror::TraceMirror(const DeviceRun& run, MirrorFiles files)
    : files_(std::move(files)),
      trace_(files_.trace, std::ios::binary),
      header_bytes_left_(sizeof(trace::FileHeader)) {
  const trace::FileHeader header;
  trace_.write(reinterpret_cast<const char*>(&header), sizeof(header)).flush();
  const std::string script = std::string(MarkedOutput::kScript) + "; exec $as sh -c " +
                             shell_word(kStreamTrace) + R"( "$files/trace")";
  thread_ = std::thread([this, words = run.shell(script)] {
    run_program(words, {.output = [this](std::string_view piece) { add_to_trace(piece); },
                        .errors = [this](std::string_view piece) { add_to_listing(piece); },
                        .is_unwanted = &is_ending_});
  });
}

TraceMirror::~TraceMirror() {
  is_ending_ = true;
  thread_.join();
}

void TraceMirror::add_to_trace(std::string_view piece) {
  piece = output_.take(piece);
  const std::size_t skipped = std::min(header_bytes_left_, piece.size());
  header_bytes_left_ -= skipped;
  trace_ << piece.substr(skipped) << std::flush;
}

void TraceMirror::add_to_listing(std::string_view piece) {
  constexpr std::string_view kStart = "lmprof-processes";
  listing_ += piece;
  for (std::size_t end = 0; (end = listing_.find('\n')) != std::string::npos;
       listing_.erase(0, end + 1)) {
    if (!listing_.starts_with(kStart)) continue;
    // The file is renamed into place, so that a reader never sees a part of the list.
    const std::filesystem::path next = files_.processes.string() + ".next";
    std::ofstream file(next);
    file << ++listings_ << listing_.substr(kStart.size(), end - kStart.size()) << std::flush;
    std::error_code ignored;
    if (file) std::filesystem::rename(next, files_.processes, ignored);
  }
}

}  // namespace lmprof::targets
