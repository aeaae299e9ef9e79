// Sensors for the clock and load of the GPUs in phones and boards: Adreno, Mali, Xclipse, PowerVR
// and Jetson.
#include <algorithm>
#include <array>

#include "sensors/survey.h"

namespace lmprof::sensors {
namespace {

// Each list has the files to try, in order.
struct Gpu {
  std::string name;
  std::vector<Path> clocks;
  std::vector<std::pair<Path, double>> loads;  // with the factor to percent
};

// Drivers give Hz, kHz or MHz, and Samsung's differ under one file name. Every GPU runs at between
// 10 MHz and 10 GHz, so the size of a reading tells its unit.
double gpu_megahertz(double reading) {
  return reading >= 1e7 ? reading / 1e6 : reading >= 1e4 ? reading / 1e3 : reading;
}

Gpu devfreq_gpu(const Path& folder) {
  // Jetson's load is in thousandths. Rockchip's reads "35@800000000Hz".
  return {folder.filename(),
          {folder / "cur_freq"},
          {{folder / "device/load", 0.1},
           {folder / "load", 1},
           {folder / "device/utilization", 1},
           {folder / "device/utilisation", 1}}};
}

std::vector<Gpu> list_gpus(const Path& root) {
  if (const Path adreno = root / "sys/class/kgsl/kgsl-3d0"; is_present(adreno)) {
    return {{"Adreno", {adreno / "gpuclk"}, {{adreno / "gpu_busy_percentage", 1}}}};
  }
  // The last two are Samsung's Xclipse and the PowerVR of a Pixel 10.
  constexpr std::array kEndings = {".gpu",   ".mali",     ".gp10b", ".gv11b",
                                   ".ga10b", "gpu-gpc-0", ".sgpu",  ".gpu0"};
  std::vector<Gpu> gpus;
  for (const Path& folder : entries(root / "sys/class/devfreq")) {
    if (std::any_of(kEndings.begin(), kEndings.end(),
                    [&](const char* ending) { return folder.native().ends_with(ending); })) {
      gpus.push_back(devfreq_gpu(folder));
    }
  }
  // These Mali drivers don't use devfreq. A Pixel's has "cur_freq", and an Exynos's has "clock".
  if (const Path mali = root / "sys/class/misc/mali0/device"; gpus.empty() && is_present(mali)) {
    gpus.push_back({"Mali",
                    {mali / "cur_freq", mali / "clock"},
                    {{mali / "utilization", 1}, {mali / "utilisation", 1}}});
  }
  return gpus;
}

// Samsung's phones also show their one GPU in a folder of its own, whoever made it. A user may be
// allowed to read that and not the driver's files.
void add_samsungs_files(const Path& root, std::vector<Gpu>& gpus) {
  const Path folder = root / "sys/kernel/gpu";
  if (gpus.size() > 1 || !is_present(folder)) return;
  if (gpus.empty()) {
    const std::string model = text_or_empty(folder / "gpu_model");
    gpus.push_back({model.empty() ? "GPU" : model, {}, {}});
  }
  gpus[0].clocks.push_back(folder / "gpu_clock");
  gpus[0].loads.emplace_back(folder / "gpu_busy", 1);
}

void watch_gpu_clock(Survey& survey, const std::string& name, const Path& file) {
  survey.sensors.push_back(
      {name + " GPU frequency", kFastPeriod, [=](Samples& samples) {
         // An Exynos gives 0 while its GPU is switched off, as it may be between two tokens.
         if (const double reading = read_number(file); reading > 0)
           samples.push_back({name, trace::quantities::kGpuFrequency, gpu_megahertz(reading)});
       }});
}

}  // namespace

void find_gpus(Survey& survey) {
  std::vector<Gpu> gpus = list_gpus(survey.root);
  add_samsungs_files(survey.root, gpus);
  for (const Gpu& gpu : gpus) {
    const auto clock = std::find_if(gpu.clocks.begin(), gpu.clocks.end(), can_read);
    const auto load = std::find_if(gpu.loads.begin(), gpu.loads.end(),
                                   [](const auto& entry) { return can_read(entry.first); });
    if (clock != gpu.clocks.end()) watch_gpu_clock(survey, gpu.name, *clock);
    if (load != gpu.loads.end())
      survey.add_file(gpu.name, trace::quantities::kGpuLoad, load->first, load->second);
    if (clock != gpu.clocks.end() || load != gpu.loads.end()) {
      survey.can(topics::kGpu, gpu.name);
    } else {
      survey.cannot(topics::kGpu, "this user may not read the files of " + gpu.name,
                    "the vendor allows that only to root");
    }
  }
}

}  // namespace lmprof::sensors
