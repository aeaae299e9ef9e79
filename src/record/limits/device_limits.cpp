// Caches the measured bandwidth and peak arithmetic in a file. A lock file keeps one recorder from
// measuring while another records.
#include "record/limits/device_limits.h"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <fstream>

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

fs::path folder_for_limits(const fs::path& libraries) {
  const fs::path cache = posix::cache_folder();
  return !cache.empty() ? cache : libraries.parent_path();  // adb's shell has no home to write to
}

}  // namespace

DeviceLimits::DeviceLimits(trace::Writer& writer, const fs::path& libraries)
    : writer_(&writer),
      folder_(folder_for_limits(libraries)),
      lock_(open((folder_ / "recording.lock").c_str(), O_RDONLY | O_CREAT | O_CLOEXEC, 0600)) {
  // Waits four seconds at most, since the recorder that is measuring may have been suspended.
  for (int tries = 0;
       tries < 80 && flock(lock_.get(), LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK; ++tries)
    usleep(50'000);
}

// A home folder may be shared by several machines, and each set of cores has limits of its own.
fs::path DeviceLimits::file() const {
  std::string name = "limits-" + processor_name() + "-" +
                     std::to_string(sysconf(_SC_PHYS_PAGES) >> 16) + "-" +
                     sensors::format_cpu_list(usable_cpus());
  std::replace_if(
      name.begin(), name.end(), [](unsigned char letter) { return std::isalnum(letter) == 0; },
      '-');
  return folder_ / name;
}

void DeviceLimits::write_known() {
  std::ifstream known(file());
  if (std::string first; !std::getline(known, first) || first != kLimitsVersion) return;
  std::int64_t number = 0;
  for (std::string key; known >> key >> number; is_written_ = true)
    writer_->write(trace::Property{.key = writer_->intern("limits." + key), .number = number});
}

void DeviceLimits::measure_if_unknown() {
  if (is_written_ || flock(lock_.get(), LOCK_EX | LOCK_NB) != 0) return;
  write_known();  // another recording may have measured meanwhile
  if (is_written_) return;
  // The figures are written to this file first. After a failure it stays, and its age tells when to
  // try again.
  const fs::path partial = file().string() + ".tried";
  std::error_code error;
  const fs::file_time_type tried = fs::last_write_time(partial, error);
  if (!error && std::chrono::abs(fs::file_time_type::clock::now() - tried) < kPauseAfterFailure)
    return;
  std::ofstream out(partial);
  const LimitFigures figures = out ? measure_limits() : LimitFigures();
  if (figures.empty()) return;
  out << kLimitsVersion << '\n';
  for (const auto& [key, number] : figures) out << key << ' ' << number << '\n';
  out.close();
  if (out) fs::rename(partial, file(), error);
  write_known();
}

}  // namespace lmprof::record
