// Runs the checks of `lmprof doctor`, by trying shared memory, sampling, the GPU libraries and each
// sensor.
#include "record/doctor/checkup.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstdio>
#include <thread>

#include "abi/protocol.h"
#include "record/common/failure.h"
#include "record/common/platform.h"
#include "record/samples/perf_rings.h"
#include "record/session/shared_session.h"
#include "sensors/poller.h"
#include "sensors/processes.h"

namespace lmprof::record {
namespace {

using sensors::Survey;

bool can_load(std::initializer_list<const char*> names) {
  return std::ranges::any_of(names, [](const std::string& name) {
    // Android's recorder is linked statically, and can load nothing.
    return kIsOnAndroid ? sensors::is_present("/system/lib64/" + name) ||
                              sensors::is_present("/vendor/lib64/" + name)
                        : dlopen(name.c_str(), RTLD_LAZY) != nullptr;
  });
}

void check_recording(Survey& survey) {
  const ProbeClock clock;
  try {
    const SharedSession session(abi::Level::kKernel, clock);
    survey.can("phases and ops", clock.source() == abi::ClockSource::kCycleCounter
                                     ? "timed by the cycle counter"
                                     : "timed by the system's clock, which costs more, since the "
                                       "kernel doesn't trust the cycle counter");
  } catch (const Failure& failure) {
    survey.cannot("phases and ops", failure.what(), "");
  }
}

void check_sampling(Survey& survey) {
  try {
    const PerfRings rings(std::chrono::seconds(1));
    survey.can("call stacks", "sampled with perf_event_open");
  } catch (const SamplingRefused& refusal) {
    survey.cannot("call stacks", refusal.what(), refusal.fix);
  }
}

void check_gpu_apis(Survey& survey, const std::filesystem::path& libraries) {
  const auto check = [&](const std::string& api, bool has_driver, const char* collector,
                         const char* how_to_build) {
    if (!has_driver)
      return survey.cannot(api + " kernels", "there is no " + api + " library",
                           "install a driver, if the engine is to use it");
    if (!sensors::is_present(libraries / collector))
      return survey.cannot(api + " kernels", "this build of lmprof has no collector for them",
                           how_to_build);
    survey.can(api + " kernels", "the library is there");
  };
  check("OpenCL", can_load({"libOpenCL.so.1", "libOpenCL.so", "libOpenCL-pixel.so"}),
        abi::kProbeFile, "install lmprof again");
  check("Vulkan", can_load({"libvulkan.so.1", "libvulkan.so"}),
        kIsOnAndroid ? abi::kProbeFile : "liblmprof-vulkan.so",
        "only builds for glibc and Android have it");
  check("CUDA", can_load({"libcuda.so.1"}), "liblmprof-cuda.so",
        "build lmprof where the CUDA toolkit is");
}

void check_attaching(Survey& survey) {
  constexpr char kTopic[] = "running processes";
  // Yama's setting: 1 allows only a process's ancestors, 2 only root, and 3 nobody.
  const double scope = sensors::number_in("/proc/sys/kernel/yama/ptrace_scope").value_or(0);
  if (scope == 0 || (scope < 3 && geteuid() == 0))
    return survey.can(kTopic, "with --pid, for those of this user");
  survey.cannot(kTopic, "only their functions and sensors, since ptrace is not allowed",
                scope < 3 ? "run lmprof with sudo, or `sudo sysctl kernel.yama.ptrace_scope=0`"
                          : "set kernel.yama.ptrace_scope to 0, and restart the system");
}

// Reads each sensor a few times, since a file that can be opened may still fail or hang when it is
// read.
void try_sensors(Survey& survey) {
  sensors::Poller poller;
  poller.add(std::move(survey.sensors));
  std::this_thread::sleep_for(3 * sensors::kFastPeriod);
  poller.finish();
  for (const auto& [cause, names] : poller.dropped()) {
    survey.cannot("some sensors", sensors::list_some(names) + " (" + cause + ")",
                  "none is needed: a recording goes on without them");
  }
}

std::string one_line(std::string text) {
  std::replace_if(
      text.begin(), text.end(),
      [](char character) { return character == '\t' || character == '\n'; }, ' ');
  return text;
}

}  // namespace

int print_checkup(const std::filesystem::path& libraries, const std::vector<std::string>& command) {
  Survey all;
  if (!command.empty()) check_program(all, libraries / abi::kProbeFile, command.front());
  check_recording(all);
  check_attaching(all);
  check_sampling(all);
  check_gpu_apis(all, libraries);
  Survey device = sensors::survey_device();
  sensors::watch_processes(device, "/", std::make_shared<sensors::ProcessList>());
  sensors::find_hardware_counters(device);
  try_sensors(device);
  all.abilities.insert(all.abilities.end(), device.abilities.begin(), device.abilities.end());
  for (const sensors::Ability& ability : all.abilities) {
    std::printf("%s\t%s\t%s\t%s\n", ability.is_available ? "yes" : "no", ability.topic.c_str(),
                one_line(ability.detail).c_str(), ability.fix.c_str());
  }
  return 0;
}

}  // namespace lmprof::record
