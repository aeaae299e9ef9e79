// Finds the processor's clusters, and adds sensors for their frequencies and for the number of
// cores that are online.
#include <array>
#include <sstream>

#include "facts/facts.h"
#include "sensors/survey.h"

namespace lmprof::sensors {
namespace {

struct Design {
  long implementer;
  long part;
  std::string_view name;
};

// A part number means something only together with its implementer.
constexpr auto kDesigns = std::to_array<Design>({
    {0x41, 0xd03, "Cortex-A53"},      {0x41, 0xd04, "Cortex-A35"},
    {0x41, 0xd05, "Cortex-A55"},      {0x41, 0xd07, "Cortex-A57"},
    {0x41, 0xd08, "Cortex-A72"},      {0x41, 0xd09, "Cortex-A73"},
    {0x41, 0xd0a, "Cortex-A75"},      {0x41, 0xd0b, "Cortex-A76"},
    {0x41, 0xd0c, "Neoverse-N1"},     {0x41, 0xd0d, "Cortex-A77"},
    {0x41, 0xd40, "Neoverse-V1"},     {0x41, 0xd41, "Cortex-A78"},
    {0x41, 0xd42, "Cortex-A78AE"},    {0x41, 0xd44, "Cortex-X1"},
    {0x41, 0xd46, "Cortex-A510"},     {0x41, 0xd47, "Cortex-A710"},
    {0x41, 0xd48, "Cortex-X2"},       {0x41, 0xd49, "Neoverse-N2"},
    {0x41, 0xd4d, "Cortex-A715"},     {0x41, 0xd4e, "Cortex-X3"},
    {0x41, 0xd4f, "Neoverse-V2"},     {0x41, 0xd80, "Cortex-A520"},
    {0x41, 0xd81, "Cortex-A720"},     {0x41, 0xd82, "Cortex-X4"},
    {0x41, 0xd85, "Cortex-X925"},     {0x41, 0xd87, "Cortex-A725"},
    {0x48, 0xd40, "Cortex-A76"},      {0x4e, 0x004, "Carmel"},
    {0x51, 0x001, "Oryon"},           {0x51, 0x800, "Kryo 2xx Gold"},
    {0x51, 0x801, "Kryo 2xx Silver"}, {0x51, 0x802, "Kryo 385 Gold"},
    {0x51, 0x803, "Kryo 385 Silver"}, {0x51, 0x804, "Kryo 4xx Gold"},
    {0x51, 0x805, "Kryo 4xx Silver"}, {0x53, 0x002, "Exynos M3"},
    {0x53, 0x003, "Exynos M4"},       {0x53, 0x004, "Exynos M5"},
});

std::string design_name(long implementer, long variant, long part) {
  if (implementer == 0x53 && part == 0x001) return variant == 4 ? "Exynos M2" : "Exynos M1";
  for (const Design& design : kDesigns) {
    if (design.implementer == implementer && design.part == part) return std::string(design.name);
  }
  std::ostringstream name;
  name << "part " << std::hex << std::showbase << implementer << '/' << part;
  return name.str();
}

// The name of each core's design, by its number. The names are empty on x86, which has one name for
// the whole chip.
std::map<int, std::string> read_designs(const Path& cpuinfo) {
  std::map<int, std::string> designs;
  std::map<std::string, long> fields;
  std::istringstream lines(text_or_empty(cpuinfo));
  for (std::string line; std::getline(lines, line);) {
    const std::size_t colon = line.find(':');
    if (colon == std::string::npos || colon == 0) continue;
    const std::string key = line.substr(0, line.find_last_not_of(" \t", colon - 1) + 1);
    fields[key] = std::strtol(line.c_str() + colon + 1, nullptr, 0);
    if (key != "processor" && key != "CPU part") continue;
    designs[static_cast<int>(fields["processor"])] =
        key == "processor"
            ? ""
            : design_name(fields["CPU implementer"], fields["CPU variant"], fields[key]);
  }
  return designs;
}

struct Cluster {
  std::string design;
  long top_mhz;
  std::vector<int> cpus;
};

Path cpufreq_of(const Path& cpus, int cpu) {
  return cpus / ("cpu" + std::to_string(cpu)) / "cpufreq";
}

// Groups the cores by design and top frequency. Cores of one design may differ in the latter, as a
// Kirin 980's do.
std::vector<Cluster> find_clusters(const Path& root, const Path& cpus) {
  std::map<int, std::string> designs = read_designs(root / "proc/cpuinfo");
  for (const char* list : {"online", "present"}) {
    for (const int cpu : parse_cpu_list(text_or_empty(cpus / list))) designs.try_emplace(cpu);
  }
  // cpuinfo leaves out a parked core, which is like the others that share its clock.
  for (auto& [cpu, design] : designs) {
    if (!design.empty()) continue;
    for (const int other : parse_cpu_list(text_or_empty(cpufreq_of(cpus, cpu) / "related_cpus"))) {
      if (const auto known = designs.find(other); known != designs.end() && design.empty())
        design = known->second;
    }
  }
  std::vector<Cluster> clusters;
  for (const auto& entry : designs) {
    const auto mhz = static_cast<long>(
        number_in(cpufreq_of(cpus, entry.first) / "cpuinfo_max_freq").value_or(0) / 1000);
    auto cluster = std::find_if(clusters.begin(), clusters.end(), [&](const Cluster& known) {
      return known.design == entry.second && known.top_mhz == mhz;
    });
    if (cluster == clusters.end()) cluster = clusters.insert(cluster, {entry.second, mhz, {}});
    cluster->cpus.push_back(entry.first);
  }
  return clusters;
}

// Adds a sensor for the cluster's frequency, taken as that of its fastest core. False if no
// frequency can be read.
bool watch_frequency(Survey& survey, const Path& cpus, const Cluster& cluster) {
  constexpr std::size_t kMaxFiles = 16;
  std::vector<Path> files;
  std::vector<int> covered;
  for (const int cpu : cluster.cpus) {
    const Path file = cpufreq_of(cpus, cpu) / "scaling_cur_freq";
    if (files.size() == kMaxFiles || std::count(covered.begin(), covered.end(), cpu) > 0 ||
        !can_read(file))
      continue;
    files.push_back(file);
    for (const int other : parse_cpu_list(text_or_empty(cpufreq_of(cpus, cpu) / "related_cpus")))
      covered.push_back(other);
  }
  if (files.empty()) return false;
  const std::string subject = "CPU " + format_cpu_list(cluster.cpus);
  survey.sensors.push_back(
      {subject + " frequency", kFastPeriod, [=](Samples& samples) {
         // While a cluster is offline, its file can't be read.
         double khz = 0;
         for (const Path& file : files) khz = std::max(khz, number_in(file).value_or(0));
         if (khz > 0) samples.push_back({subject, trace::quantities::kCpuFrequency, khz / 1000});
       }});
  return true;
}

}  // namespace

void find_cpus(Survey& survey) {
  const Path cpus = survey.root / "sys/devices/system/cpu";
  std::string description;
  std::vector<std::string> watched;
  // Where firmware sets the clock, cpufreq shows only what the kernel asked for.
  const bool trusts_cpufreq = !survey.mentions(topics::kFrequency);
  for (const Cluster& cluster : find_clusters(survey.root, cpus)) {
    description += (description.empty() ? "" : "; ") + format_cpu_list(cluster.cpus);
    if (!cluster.design.empty()) description += " " + cluster.design;
    if (cluster.top_mhz > 0) description += " up to " + std::to_string(cluster.top_mhz) + " MHz";
    if (trusts_cpufreq && watch_frequency(survey, cpus, cluster))
      watched.push_back("CPU " + format_cpu_list(cluster.cpus));
  }
  if (!description.empty()) {
    survey.properties[facts::kClusters] = description;
    survey.can("CPU clusters", description);
  }
  if (const std::string governor = text_or_empty(cpufreq_of(cpus, 0) / "scaling_governor");
      !governor.empty()) {
    survey.properties[facts::kGovernor] = governor;
  }
  if (!watched.empty()) {
    survey.can(topics::kFrequency, list_some(watched));
  } else if (trusts_cpufreq) {
    survey.cannot(topics::kFrequency, "no cpufreq file can be read",
                  "a virtual machine has none; in Termux, record over adb instead");
  }
  if (!can_read(cpus / "online")) return;
  survey.sensors.push_back({"online CPUs", kSlowPeriod, [cpus](Samples& samples) {
                              const auto count = static_cast<double>(
                                  parse_cpu_list(read_text(cpus / "online")).size());
                              samples.push_back({"device", trace::quantities::kOnlineCpus, count});
                            }});
}

}  // namespace lmprof::sensors
