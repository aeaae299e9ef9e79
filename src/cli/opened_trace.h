// Opens the traces that the user names. Another tool's trace is converted to a temporary .lmtrace.
#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <vector>

#include "import/foreign_trace.h"
#include "posix/scratch_folder.h"
#include "symbols/twins.h"
#include "trace/reader.h"

namespace lmprof::cli {

class OpenedTrace {
 public:
  explicit OpenedTrace(std::filesystem::path path, std::optional<double> tick_hz = {})
      : named_(std::move(path)), path_(named_) {
    if (!import::needs_converting(named_)) return;
    path_ = scratch_.emplace().path() / "converted.lmtrace";
    import::convert_foreign_trace(named_, path_, tick_hz);
  }

  // The path of the trace in .lmtrace format. It is valid as long as this object lives.
  const std::filesystem::path& path() const { return path_; }

  // Throws if `output` is this trace. write_output protects only traces in lmprof's own format.
  void refuse_as_output(const std::filesystem::path& output) const {
    std::error_code error;
    if (!std::filesystem::equivalent(named_, output, error)) return;
    throw std::runtime_error("can't write " + output.string() +
                             ": it is a trace, which would be lost. Choose another path with -o.");
  }

 private:
  std::filesystem::path named_;
  std::filesystem::path path_;
  std::optional<posix::ScratchFolder> scratch_;
};

// Has the reader take the names that its trace lacks from the files of `--symbols`.
inline void name_functions(trace::Reader& reader, symbols::Twins& twins) {
  reader.name_functions_with([&twins](const std::string& build_id, std::uint64_t address) {
    return twins.function_at(build_id, address);
  });
}

// Returns `path` if it is no folder. For a folder, returns its lmprof traces sorted by name, or all
// its non-hidden files if it has no such trace.
inline std::vector<std::filesystem::path> traces_at(const std::filesystem::path& path) {
  if (!std::filesystem::is_directory(path)) return {path};
  std::set<std::filesystem::path> own;
  std::set<std::filesystem::path> others;
  for (const std::filesystem::directory_entry& entry : std::filesystem::directory_iterator(path)) {
    if (!entry.is_regular_file() || entry.path().filename().string().starts_with('.')) continue;
    (trace::looks_like_trace(entry) ? own : others).insert(entry);
  }
  const std::set<std::filesystem::path>& found = own.empty() ? others : own;
  if (found.empty())
    throw std::runtime_error(path.string() + " holds no trace. Name one, or a folder of them.");
  return {found.begin(), found.end()};
}

// A run that counts twice would make the noise look smaller than it is.
inline void refuse_repeats(const std::vector<std::filesystem::path>& traces) {
  std::set<std::filesystem::path> seen;
  for (const std::filesystem::path& trace : traces) {
    if (!seen.insert(std::filesystem::weakly_canonical(trace)).second)
      throw std::runtime_error(trace.string() + " is given twice. Name each run once.");
  }
}

}  // namespace lmprof::cli
