// Reads the processor's name and features, the system and the memory size, on Linux and macOS.
#include "record/output/machine.h"

#include <sys/utsname.h>
#include <unistd.h>

#if defined(__APPLE__)
#include <sys/sysctl.h>
#else
#include <sched.h>
#include <sys/auxv.h>
#endif

#include <cstdlib>
#include <fstream>
#include <string>

#include "facts/facts.h"
#include "record/common/x86_features.h"
#include "trace/performance_variables.h"

namespace lmprof::record {
namespace {

#if defined(__APPLE__)
// Empty if the system has no such value. A number comes as its bytes.
std::string system_value(const char* name) {
  std::string value(256, '\0');
  std::size_t size = value.size() - 1;
  return sysctlbyname(name, value.data(), &size, nullptr, 0) == 0 ? value.c_str() : "";
}
#endif

// musl's sysconf counts only the CPUs that this process may use, so the kernel's list comes first.
std::int64_t online_cpus() {
  std::ifstream list("/sys/devices/system/cpu/online");  // such as "0-3,6"
  std::int64_t count = 0;
  for (int first = 0; list >> first; list.ignore()) {
    int last = first;
    if (list.peek() == '-') list.ignore() >> last;
    count += last - first + 1;
  }
  return count > 0 ? count : sysconf(_SC_NPROCESSORS_ONLN);
}

// The processor's features that decide the speed of quantised multiplications.
std::string cpu_features() {
  std::string list;
  const auto add = [&](const char* name, bool is_there) {
    if (is_there) list += (list.empty() ? "" : " ") + std::string(name);
  };
#if defined(__x86_64__)
  add("sse3", x86_features().sse3);
  add("avx", x86_features().avx);
  add("avx2", x86_features().avx2);
  add("avx512", x86_features().avx512f);
#elif defined(__APPLE__)
  add("neon", true);
  add("dotprod", !system_value("hw.optional.arm.FEAT_DotProd").empty());
  add("matmul_int8", !system_value("hw.optional.arm.FEAT_I8MM").empty());
#elif defined(__aarch64__)
  add("neon", true);
  add("dotprod", (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0);
  add("matmul_int8", (getauxval(AT_HWCAP2) & HWCAP2_I8MM) != 0);
#endif
  return list;
}

// As the process was started. Empty if it has none of that name.
std::string variable_of(int pid, const std::string& name) {
  std::ifstream environment("/proc/" + std::to_string(pid) + "/environ", std::ios::binary);
  for (std::string entry; std::getline(environment, entry, '\0');) {
    if (entry.starts_with(name + "=")) return entry.substr(name.size() + 1);
  }
  return {};
}

}  // namespace

// x86 names its model in cpuinfo. Arm boards name themselves there or in the device tree.
std::string processor_name() {
#if defined(__APPLE__)
  const std::string brand = system_value("machdep.cpu.brand_string");
  return brand.empty() ? system_value("hw.machine") : brand;
#else
  std::ifstream cpuinfo("/proc/cpuinfo");
  for (std::string line; std::getline(cpuinfo, line);) {
    const std::size_t colon = line.find(": ");
    if (colon != std::string::npos &&
        (line.starts_with("model name") || line.starts_with("Hardware") ||
         line.starts_with("Model\t"))) {
      return line.substr(colon + 2);
    }
  }
  std::string model;
  std::getline(std::ifstream("/proc/device-tree/model"), model, '\0');
  return model;
#endif
}

void write_machine_properties(trace::Writer& writer, int pid) {
  const auto text = [&](const std::string& key, const std::string& value) {
    if (value.empty()) return;
    writer.write(trace::Property{.key = writer.intern(key), .text = writer.intern(value)});
  };
  const auto number = [&](const std::string& key, std::int64_t value) {
    if (value > 0) writer.write(trace::Property{.key = writer.intern(key), .number = value});
  };

  text(facts::kCpu, processor_name());
  text(facts::kCpuFeatures, cpu_features());
  if (utsname system{}; uname(&system) == 0) {
    text(facts::kArchitecture, system.machine);
    text(facts::kSystem, std::string(system.sysname) + " " + system.release);
  }
  number(facts::kCpus, online_cpus());
#if !defined(__APPLE__)
  if (cpu_set_t usable; sched_getaffinity(pid, sizeof(usable), &usable) == 0) {
    number(facts::kUsableCpus, CPU_COUNT(&usable));
  }
#endif
  number(facts::kMemoryBytes, sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  for (const char* name : trace::kPerformanceVariables) {
    const char* own = std::getenv(name);
    text(std::string("environment.") + name, pid != 0         ? variable_of(pid, name)
                                             : own != nullptr ? own
                                                              : "");
  }
}

}  // namespace lmprof::record
