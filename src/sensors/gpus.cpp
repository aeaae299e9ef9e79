// Sensors for the clock and load of the GPUs in phones and boards: Adreno, Mali and Jetson.
#include <array>

#include "sensors/survey.h"

namespace lmprof::sensors {
namespace {

struct Gpu {
  std::string name;
  Path hertz;
  std::vector<std::pair<Path, double>> loads;  // files to try, with the factor to percent
};

Gpu devfreq_gpu(const Path& folder) {
  const std::string name = folder.filename();
  // Jetson's load is in thousandths. Rockchip's reads "35@800000000Hz".
  return {name,
          folder / "cur_freq",
          {{folder / "device/load", 0.1},
           {folder / "load", 1},
           {folder / "device/utilization", 1},
           {folder / "device/utilisation", 1}}};
}

std::vector<Gpu> list_gpus(const Path& root) {
  if (const Path adreno = root / "sys/class/kgsl/kgsl-3d0"; is_present(adreno)) {
    return {{"Adreno", adreno / "gpuclk", {{adreno / "gpu_busy_percentage", 1}}}};
  }
  constexpr std::array kEndings = {".gpu", ".mali", ".gp10b", ".gv11b", ".ga10b", "gpu-gpc-0"};
  std::vector<Gpu> gpus;
  for (const Path& folder : entries(root / "sys/class/devfreq")) {
    if (std::any_of(kEndings.begin(), kEndings.end(),
                    [&](const char* ending) { return folder.native().ends_with(ending); })) {
      gpus.push_back(devfreq_gpu(folder));
    }
  }
  if (const Path mali = root / "sys/class/misc/mali0/device"; gpus.empty() && is_present(mali)) {
    gpus.push_back({"Mali", {}, {{mali / "utilization", 1}, {mali / "utilisation", 1}}});
  }
  return gpus;
}

}  // namespace

void find_gpus(Survey& survey) {
  for (const Gpu& gpu : list_gpus(survey.root)) {
    const bool has_clock = can_read(gpu.hertz);
    const auto load = std::find_if(gpu.loads.begin(), gpu.loads.end(),
                                   [](const auto& entry) { return can_read(entry.first); });
    if (has_clock) survey.add_file(gpu.name, trace::quantities::kGpuFrequency, gpu.hertz, 1e-6);
    if (load != gpu.loads.end())
      survey.add_file(gpu.name, trace::quantities::kGpuLoad, load->first, load->second);
    if (has_clock || load != gpu.loads.end()) {
      survey.can(topics::kGpu, gpu.name);
    } else {
      survey.cannot(topics::kGpu, "this user may not read the files of " + gpu.name,
                    "the vendor allows that only to root");
    }
  }
}

}  // namespace lmprof::sensors
