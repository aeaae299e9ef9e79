// Names the files in the cache after the trace's bytes, writes each whole or not at all, and
// removes the oldest.
#include "report/trace_cache.h"

#include <fmt/format.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fstream>
#include <map>
#include <sstream>

#include "analysis/analyzer.h"
#include "posix/folders.h"
#include "trace/chunk.h"
#include "trace/codec.h"

namespace lmprof::report {
namespace {

constexpr std::string_view kOverview = "overview";
constexpr std::string_view kIndex = "index";

struct KeptStyle {
  std::string_view format;
  bool colour = false;
  bool unicode = false;
};
constexpr auto kKeptStyles = std::to_array<KeptStyle>(
    {{"md"}, {"text"}, {"text", true}, {"text", false, true}, {"text", true, true}});

// Empty if the file can't be read.
std::string fingerprint_of(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  std::string block(std::size_t{1} << 18, '\0');
  std::string hashes;
  while (file.read(block.data(), std::ssize(block)).gcount() > 0) {
    hashes += trace::raw_bytes(
        std::hash<std::string_view>()({block.data(), static_cast<std::size_t>(file.gcount())}));
  }
  return file.eof() ? fmt::format("{:016x}", std::hash<std::string>()(hashes)) : "";
}

std::string name_in_cache(const std::filesystem::path& trace) {
  const std::string of_trace = fingerprint_of(trace);
  const std::string of_program = fingerprint_of("/proc/self/exe");
  return of_trace.empty() || of_program.empty() ? "" : of_trace + '-' + of_program;
}

std::filesystem::path folder_of_summaries() { return posix::cache_folder() / "summaries"; }

void remove_oldest_summaries() {
  constexpr std::size_t kMostFiles = 64;
  constexpr std::uintmax_t kMostBytes = std::uintmax_t{1} << 30;
  constexpr std::size_t kFilesOfATrace = 2;  // the newest trace's stay, however large
  std::error_code error;
  std::multimap<std::filesystem::file_time_type, std::filesystem::path, std::greater<>> by_time;
  for (std::filesystem::directory_iterator entry(folder_of_summaries(), error), end; entry != end;
       entry.increment(error))
    by_time.emplace(entry->last_write_time(error), entry->path());
  std::size_t files = 0;
  std::uintmax_t bytes = 0;
  for (const auto& [time, path] : by_time) {
    if (const std::uintmax_t size = std::filesystem::file_size(path, error); !error) bytes += size;
    if (++files > kMostFiles || (files > kFilesOfATrace && bytes > kMostBytes))
      std::filesystem::remove(path, error);
  }
}

// A write past `ulimit -f` would end the program.
rlim_t largest_file() {
  rlimit limit{};
  return getrlimit(RLIMIT_FSIZE, &limit) == 0 ? limit.rlim_cur : 0;
}

// An index may be a few times as large as a trace that has no ops, and must not fill the disk.
bool has_room_for_index(std::uintmax_t trace_bytes) {
  constexpr std::uintmax_t kTimesTheTrace = 8;
  std::error_code error;
  const std::uintmax_t free_bytes = std::filesystem::space(posix::cache_folder(), error).available;
  return !error && free_bytes / kTimesTheTrace > trace_bytes && largest_file() == RLIM_INFINITY;
}

// So that it is the last to be removed.
void note_use_of(const std::filesystem::path& file) {
  std::error_code error;
  std::filesystem::last_write_time(file, std::filesystem::file_time_type::clock::now(), error);
}

}  // namespace

TraceCache::TraceCache(std::filesystem::path trace, std::uintmax_t shortest)
    : trace_(std::move(trace)), stamp_(stamp_now()) {
  if (stamp_.first >= shortest && !posix::cache_folder().empty()) name_ = name_in_cache(trace_);
}

// A trace that is still being recorded may grow, or be replaced, at any moment.
TraceCache::Stamp TraceCache::stamp_now() const {
  std::error_code error;
  const std::uintmax_t bytes = std::filesystem::file_size(trace_, error);
  return error ? Stamp() : Stamp(bytes, std::filesystem::last_write_time(trace_, error));
}

std::filesystem::path TraceCache::file_for(std::string_view kind) const {
  return folder_of_summaries() / fmt::format("{}.{}", name_, kind);
}

void TraceCache::keep(std::string_view kind,
                      const std::function<void(std::ostream&)>& write) const {
  // These files hold what traces do, so they are closed to other users whatever the cache allows.
  mkdir(folder_of_summaries().c_str(), S_IRWXU);
  const std::filesystem::path unfinished = file_for(fmt::format("{}-{}", kind, getpid()));
  std::ofstream file(unfinished, std::ios::binary);
  std::error_code error;
  try {
    write(file);
  } catch (...) {
    std::filesystem::remove(unfinished, error);
    throw;
  }
  file.close();
  if (file && stamp_now() == stamp_) std::filesystem::rename(unfinished, file_for(kind), error);
  std::filesystem::remove(unfinished, error);
  remove_oldest_summaries();
}

// The file has the checksum of the rest, and then each style's length and text.
std::optional<std::string> TraceCache::overview(std::string_view format,
                                                const Options& options) const {
  if (name_.empty() || options.by) return std::nullopt;
  std::ostringstream file;
  file << std::ifstream(file_for(kOverview), std::ios::binary).rdbuf();
  const std::string bytes = file.str();
  trace::ByteSource source(bytes);
  const std::uint64_t checksum = source.varint();
  if (source.empty() ||
      checksum != trace::crc32(std::string_view(bytes).substr(bytes.size() - source.size())))
    return std::nullopt;
  for (const KeptStyle& style : kKeptStyles) {
    const std::string_view text = source.sized();
    if (style.format == format &&
        (format == "md" || (style.colour == options.colour && style.unicode == options.unicode))) {
      note_use_of(file_for(kOverview));
      return std::string(text);
    }
  }
  return std::nullopt;
}

void TraceCache::keep_overview(const analysis::Summary& summary) const {
  std::string texts;
  for (const KeptStyle& style : kKeptStyles) {
    std::ostringstream text;
    write_report(text, style.format, summary, {.colour = style.colour, .unicode = style.unicode});
    trace::put_varint(texts, text.view().size());
    texts += text.view();
  }
  std::string checksum;
  trace::put_varint(checksum, trace::crc32(texts));
  if (checksum.size() + texts.size() <= largest_file())
    keep(kOverview, [&](std::ostream& file) { file << checksum << texts; });
}

// Returns whether the trace has a sound index.
bool TraceCache::ask_index(const std::function<void(analysis::Index&)>& ask) const {
  if (name_.empty()) return false;
  try {
    analysis::Index index(file_for(kIndex));
    ask(index);
    note_use_of(file_for(kIndex));
  } catch (const analysis::DamagedIndex&) {
    return false;  // or missing. The full read writes it anew
  }
  return stamp_now() == stamp_;
}

analysis::Summary TraceCache::summarize(const analysis::Filter& filter) const {
  std::optional<analysis::Summary> of_index;
  const bool has_index = filter.time_ns && ask_index([&](analysis::Index& index) {
                           trace::Reader reader(trace_);
                           of_index = index.summarize(reader, filter);
                         });
  if (has_index && of_index) return std::move(*of_index);

  trace::Reader reader(trace_);
  analysis::Summary summary;
  if (!name_.empty() && !has_index && has_room_for_index(stamp_.first)) {
    keep(kIndex, [&](std::ostream& file) {
      summary = analysis::summarize_and_index(reader, filter, file);
    });
  } else {
    summary = analysis::summarize(reader, filter);
  }
  if (!name_.empty() && !summary.is_filtered) keep_overview(summary);
  return summary;
}

TraceCache::Request TraceCache::request(std::uint64_t number) const {
  Request found;
  const auto from_index = [&](analysis::Index& index) {
    found.count = index.request_count();
    if (number < found.count) found.row = index.request(number);
  };
  if (ask_index(from_index)) return found;
  const std::vector<analysis::RequestRow> all = summarize().requests;
  return {number < all.size() ? std::optional(all[number]) : std::nullopt, all.size()};
}

}  // namespace lmprof::report
