// Caches the measured bandwidth and peak arithmetic in a file. A lock file keeps one recorder from
// measuring while another records.
#include "record/limits/device_limits.h"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <fstream>
#include <set>

#include "posix/folders.h"
#include "record/limits/limit_trials.h"
#include "record/output/machine.h"
#include "sensors/files.h"

namespace lmprof::record {
namespace {

namespace fs = std::filesystem;

// The first line of the cached file. A file that starts otherwise is from a release that measured
// in another way, and is ignored.
constexpr char kLimitsVersion[] = "version 2";
constexpr std::chrono::minutes kPauseAfterFailure{5};
// A driver that hangs makes a recording end late, and will do so again.
constexpr std::chrono::hours kPauseAfterGpuFailure{24};

fs::path folder_for_limits(const fs::path& libraries) {
  const fs::path cache = posix::cache_folder();
  return !cache.empty() ? cache : libraries.parent_path();  // adb's shell has no home to write to
}

LimitFigures cached_figures(const fs::path& file) {
  std::ifstream known(file);
  if (std::string first; !std::getline(known, first) || first != kLimitsVersion) return {};
  LimitFigures figures;
  std::int64_t number = 0;
  for (std::string key; known >> key >> number;) figures[key] = number;
  return figures;
}

}  // namespace

DeviceLimits::DeviceLimits(trace::Writer& writer, const fs::path& libraries)
    : writer_(&writer),
      libraries_(libraries),
      folder_(folder_for_limits(libraries)),
      lock_(open((folder_ / "recording.lock").c_str(), O_RDONLY | O_CREAT | O_CLOEXEC, 0600)) {
  // Waits four seconds at most, since the recorder that is measuring may have been suspended.
  for (int tries = 0;
       tries < 80 && flock(lock_.get(), LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK; ++tries)
    usleep(50'000);
}

// A home folder may be shared by several machines.
fs::path DeviceLimits::file(const std::string& kind, const std::string& part) const {
  std::string name = kind + "-" + processor_name() + "-" +
                     std::to_string(sysconf(_SC_PHYS_PAGES) >> 16) + "-" + part;
  std::replace_if(
      name.begin(), name.end(), [](unsigned char letter) { return std::isalnum(letter) == 0; },
      '-');
  return folder_ / name;
}

// Each set of cores has limits of its own.
fs::path DeviceLimits::cpus_file() const {
  return file("limits", sensors::format_cpu_list(usable_cpus()));
}

bool DeviceLimits::write_from(const fs::path& file, const std::string& prefix) {
  const LimitFigures figures = cached_figures(file);
  for (const auto& [key, number] : figures)
    writer_->write(trace::Property{.key = writer_->intern(prefix + key), .number = number});
  return !figures.empty();
}

void DeviceLimits::measure_into(const fs::path& file, std::chrono::minutes pause,
                                const std::function<LimitFigures()>& measure) {
  // Another recording may have measured until the lock was taken.
  if (flock(lock_.get(), LOCK_EX | LOCK_NB) != 0 || !cached_figures(file).empty()) return;
  // The figures are written to this file first. After a failure it stays, and its age tells when to
  // try again.
  const fs::path partial = file.string() + ".tried";
  std::error_code error;
  const fs::file_time_type tried = fs::last_write_time(partial, error);
  if (!error && std::chrono::abs(fs::file_time_type::clock::now() - tried) < pause) return;
  std::ofstream out(partial);
  const LimitFigures figures = out ? measure() : LimitFigures();
  if (figures.empty()) return;
  out << kLimitsVersion << '\n';
  for (const auto& [key, number] : figures) out << key << ' ' << number << '\n';
  out.close();
  if (out) fs::rename(partial, file, error);
}

void DeviceLimits::write_known() { is_written_ = write_from(cpus_file(), "limits."); }

void DeviceLimits::measure_if_unknown() {
  if (is_written_) return;
  measure_into(cpus_file(), kPauseAfterFailure, measure_limits);
  write_known();
}

void DeviceLimits::write_of_gpus(const std::vector<trace::TrackId>& queues, bool may_measure) {
  const trace::WrittenDefinitions& defined = writer_->definitions();
  std::set<UsedGpu> gpus;
  for (const trace::TrackId queue : queues) {
    for (const char* api : {"OpenCL", "Vulkan"}) {
      if (defined[defined[queue].name].starts_with(api))
        gpus.insert({api, defined[defined[queue].device]});
    }
  }
  for (const UsedGpu& gpu : gpus) {
    const fs::path own = file("gpu-limits", gpu.api + "-" + gpu.name);
    const std::string prefix = "limits.gpu." + gpu.name + ".";
    if (write_from(own, prefix) || !may_measure) continue;
    measure_into(own, kPauseAfterGpuFailure, [&] { return measure_gpu(libraries_, gpu); });
    write_from(own, prefix);
  }
}

}  // namespace lmprof::record
