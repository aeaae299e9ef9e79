// Sensors for the clock, load, temperature and power of NVIDIA's cards, and their memory's
// bandwidth, through NVML, the management library that comes with their driver.
#include <dlfcn.h>

#include <algorithm>
#include <array>

#include "sensors/survey.h"

namespace lmprof::sensors {
namespace {

using Card = void*;

class Nvml {
 public:
  explicit Nvml(void* library) : library_(library) {}

  // Every function returns 0 on success.
  template <class... Args>
  bool call(const char* name, Args... args) const {
    auto* function = reinterpret_cast<int (*)(Args...)>(dlsym(library_, name));
    return function != nullptr && function(args...) == 0;
  }

 private:
  void* library_;
};

void read_card(const Nvml& nvml, Card card, const std::string& name, Samples& samples) {
  using namespace trace::quantities;
  constexpr int kProcessorClock = 1;
  constexpr int kDie = 0;
  unsigned value = 0;
  std::array<unsigned, 2> loads{};  // of the processors, and of the memory
  if (!nvml.call("nvmlDeviceGetClockInfo", card, kProcessorClock, &value))
    throw Unreadable("NVML gives no clock");
  samples.push_back({name, kGpuFrequency, static_cast<double>(value)});
  if (nvml.call("nvmlDeviceGetUtilizationRates", card, loads.data()))
    samples.push_back({name, kGpuLoad, static_cast<double>(loads[0])});
  if (nvml.call("nvmlDeviceGetTemperature", card, kDie, &value))
    samples.push_back({name, kTemperature, static_cast<double>(value)});
}

// The power that recent cards report by default is a mean over a second, so this asks for the
// instantaneous power first.
std::optional<double> read_watts(const Nvml& nvml, Card card) {
  struct Field {
    unsigned id = 186;  // NVML_FI_DEV_POWER_INSTANT
    unsigned scope = 0;
    std::array<long long, 2> times{};
    int type = 0;
    int error = 1;
    alignas(8) unsigned milliwatts = 0;
  } field;
  const bool has_instant =
      nvml.call("nvmlDeviceGetFieldValues", card, 1, &field) && field.error == 0;
  if (!has_instant && !nvml.call("nvmlDeviceGetPowerUsage", card, &field.milliwatts))
    return std::nullopt;
  return field.milliwatts / 1e3;
}

// The clock that NVML gives is half the rate of transfers, for HBM and for every kind of GDDR.
// Cards of one name may differ, and a kernel's card is known only by its name, so the fastest
// counts.
void state_bandwidth(const Nvml& nvml, Card card, const std::string& name, Survey& survey) {
  constexpr int kMemoryClock = 2;
  unsigned bits = 0;
  unsigned mhz = 0;
  unsigned is_split = 0;  // by MIG, into instances that each have a part of the bus
  unsigned will_be_split = 0;
  if ((nvml.call("nvmlDeviceGetMigMode", card, &is_split, &will_be_split) && is_split != 0) ||
      !nvml.call("nvmlDeviceGetMemoryBusWidth", card, &bits) ||
      !nvml.call("nvmlDeviceGetMaxClockInfo", card, kMemoryClock, &mhz))
    return;
  auto& stated = survey.properties["limits.gpu." + name + ".stated_mb_per_second"];
  const auto* other = std::get_if<std::int64_t>(&stated);
  stated = std::max<std::int64_t>(other != nullptr ? *other : 0, std::int64_t{2} * mhz * bits / 8);
}

}  // namespace

void find_nvml(Survey& survey) {
  // A Jetson has the library too, with little in it.
  if (survey.has(topics::kGpu)) return;
  void* library =
      dlopen(survey.root == "/" ? "libnvidia-ml.so.1" : (survey.root / "libnvidia-ml.so.1").c_str(),
             RTLD_LAZY);
  if (library == nullptr) return;
  const Nvml nvml(library);
  unsigned count = 0;
  if (!nvml.call("nvmlInit_v2") || !nvml.call("nvmlDeviceGetCount_v2", &count)) {
    return survey.cannot(topics::kGpu, "NVML can't reach the NVIDIA driver",
                         "see what nvidia-smi says");
  }
  for (unsigned index = 0; index < count; ++index) {
    Card card = nullptr;
    std::array<char, 96> text{};
    if (!nvml.call("nvmlDeviceGetHandleByIndex_v2", index, &card) ||
        !nvml.call("nvmlDeviceGetName", card, text.data(), unsigned{text.size() - 1})) {
      continue;
    }
    state_bandwidth(nvml, card, text.data(), survey);
    const std::string name = survey.unique(text.data());
    survey.sensors.push_back(
        {name, kSlowPeriod, [=](Samples& samples) { read_card(nvml, card, name, samples); }});
    survey.can(topics::kGpu, name);
    survey.can(topics::kTemperature, name);
    if (!read_watts(nvml, card)) continue;
    survey.sensors.push_back({name + " power", kFastPeriod, [=](Samples& samples) {
                                const std::optional<double> watts = read_watts(nvml, card);
                                if (!watts) throw Unreadable("NVML gives no power");
                                samples.push_back({name, trace::quantities::kPower, *watts});
                              }});
    survey.rank(name, trace::RailRank::kComponents);
    survey.can(topics::kPower, name);
  }
}

}  // namespace lmprof::sensors
