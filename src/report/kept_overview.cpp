// Names a file in the cache after the trace's bytes, and keeps each style of the overview in it.
#include "report/kept_overview.h"

#include <fmt/format.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <fstream>
#include <map>
#include <sstream>

#include "posix/folders.h"
#include "trace/chunk.h"
#include "trace/codec.h"

namespace lmprof::report {
namespace {

constexpr std::size_t kOverviewsKept = 32;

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

std::filesystem::path folder_of_overviews() { return posix::cache_folder() / "overviews"; }

void remove_oldest_overviews() {
  std::error_code error;
  std::multimap<std::filesystem::file_time_type, std::filesystem::path> by_time;
  for (std::filesystem::directory_iterator entry(folder_of_overviews(), error), end; entry != end;
       entry.increment(error))
    by_time.emplace(entry->last_write_time(error), entry->path());
  for (; by_time.size() > kOverviewsKept; by_time.erase(by_time.begin()))
    std::filesystem::remove(by_time.begin()->second, error);
}

}  // namespace

KeptOverview::KeptOverview(std::filesystem::path trace, std::uintmax_t shortest)
    : trace_(std::move(trace)) {
  std::error_code error;
  if (std::filesystem::file_size(trace_, error) >= shortest && !error &&
      !posix::cache_folder().empty())
    name_ = name_in_cache(trace_);
}

// The file has the checksum of the rest, and then each style's length and text.
std::optional<std::string> KeptOverview::find(std::string_view format,
                                              const Options& options) const {
  if (name_.empty() || options.by) return std::nullopt;
  std::ostringstream file;
  file << std::ifstream(folder_of_overviews() / name_, std::ios::binary).rdbuf();
  const std::string bytes = file.str();
  trace::ByteSource source(bytes);
  const std::uint64_t checksum = source.varint();
  if (source.empty() ||
      checksum != trace::crc32(std::string_view(bytes).substr(bytes.size() - source.size())))
    return std::nullopt;
  for (const KeptStyle& style : kKeptStyles) {
    const std::string_view text = source.sized();
    if (style.format == format &&
        (format == "md" || (style.colour == options.colour && style.unicode == options.unicode)))
      return std::string(text);
  }
  return std::nullopt;
}

void KeptOverview::keep(const analysis::Summary& summary) const {
  // A trace that is still being recorded may have grown while it was read.
  if (name_.empty() || name_ != name_in_cache(trace_)) return;
  std::string texts;
  for (const KeptStyle& style : kKeptStyles) {
    std::ostringstream text;
    write_report(text, style.format, summary, {.colour = style.colour, .unicode = style.unicode});
    trace::put_varint(texts, text.view().size());
    texts += text.view();
  }
  std::string checksum;
  trace::put_varint(checksum, trace::crc32(texts));
  // A write past `ulimit -f` would end the program.
  if (rlimit limit{};
      getrlimit(RLIMIT_FSIZE, &limit) != 0 || checksum.size() + texts.size() > limit.rlim_cur)
    return;
  // Overviews hold what traces do, so they are closed to other users whatever the cache allows.
  mkdir(folder_of_overviews().c_str(), S_IRWXU);
  // One that is half written fails its checksum.
  std::ofstream(folder_of_overviews() / name_, std::ios::binary) << checksum << texts;
  remove_oldest_overviews();
}

}  // namespace lmprof::report
