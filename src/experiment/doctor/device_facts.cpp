// Asks a device's shell for its model, system and processor. It takes no program of lmprof's, so it
// works where those don't run.
#include "experiment/doctor/device_facts.h"

#include <fmt/format.h>

#include <map>
#include <sstream>

namespace lmprof::doctor {
namespace {

// Each fact has several sources, best first, of which most fail on any one device. The script keeps
// to what Android's mksh and toybox have.
constexpr char kPrintFacts[] =
    R"sh(exec 2> /dev/null; set -f; echo; say() { echo "lmprof-fact" $*; }; )sh"
    R"sh(cpu() { sed -n "s/^$1[^:]*: *//p" /proc/cpuinfo; }; )sh"
    R"sh(say model $(getprop ro.product.manufacturer) $(getprop ro.product.model); )sh"
    R"sh(say model $(cat /proc/device-tree/model); )sh"
    R"sh(say model $(cat /sys/class/dmi/id/sys_vendor /sys/class/dmi/id/product_name); )sh"
    R"sh(say android $(getprop ro.build.version.release); )sh"
    R"sh(say api $(getprop ro.build.version.sdk); )sh"
    R"sh(say system $(sed -n 's/^PRETTY_NAME=//p' /etc/os-release | tr -d '"'); )sh"
    R"sh(say libc $(getconf GNU_LIBC_VERSION); )sh"
    R"sh(say libc $(ldd --version 2>&1 | sed -n 's/^Version /musl /p'); )sh"
    R"sh(say kernel $(uname -s) $(uname -r) $(uname -m); )sh"
    R"sh(say processor $(getprop ro.soc.manufacturer) $(getprop ro.soc.model); )sh"
    R"sh(say processor $(cpu 'model name' | head -n 1); )sh"
    R"sh(say processor $(cpu Hardware); )sh"
    R"sh(say processor $(getprop ro.board.platform); )sh"
    R"sh(say parts $(cpu 'CPU part' | sort | uniq -c); )sh"
    R"sh(say page $(getconf PAGESIZE); )sh"
    R"sh(say page $(sed -n 's/^KernelPageSize://p' /proc/self/smaps | )sh"
    R"sh({ read -r size rest && echo $((size * 1024)); }); )sh"
    R"sh(say selinux $(getenforce); )sh"
    R"sh(say selinux $(sed 's/1/Enforcing/; s/0/Permissive/' /sys/fs/selinux/enforce); )sh"
    R"sh(say domain $(cut -s -d : -f 3 /proc/self/attr/current); )sh"
    R"sh(echo "lmprof-fact home $HOME"; )sh"
    R"sh(say names $(id -un) $(uname -n) $(getprop ro.serialno) $(cpu Serial))sh";

// The first value of each key that is not empty.
std::map<std::string, std::string> first_values(const std::string& output) {
  std::map<std::string, std::string> values;
  std::istringstream lines(output);
  for (std::string line; std::getline(lines, line);) {
    std::istringstream words(line);
    std::string marker;
    std::string key;
    std::string value;
    if (words >> marker >> key >> std::ws && marker == "lmprof-fact" && std::getline(words, value))
      values.try_emplace(key, value);
  }
  return values;
}

// An Arm processor often has no name, but its cores' part numbers say what it is. `parts` has a
// count before each.
std::string with_cores(const std::string& processor, const std::string& parts) {
  std::vector<std::string> all;
  if (!processor.empty()) all.push_back(processor);
  std::istringstream words(parts);
  for (std::string count, part; words >> count >> part;)
    all.push_back(fmt::format("{} x part {}", count, part));
  return fmt::format("{}", fmt::join(all, ", "));
}

}  // namespace

DeviceFacts ask_facts(const targets::Device& device) {
  std::map<std::string, std::string> values =
      first_values(device.run_script("ask for the model and the system", kPrintFacts));
  DeviceFacts facts{
      .model = values["model"],
      .system = values["android"].empty() ? values["system"] : "Android " + values["android"],
      .api_level = values["api"],
      .libc = device.platform().ends_with("bionic") ? "Bionic" : values["libc"],
      .kernel = values["kernel"],
      .processor = with_cores(values["processor"], values["parts"]),
      .page_bytes = values["page"],
      .selinux_mode = values["selinux"],
      .selinux_domain = values["domain"],
      .home = values["home"],
      .private_names = {device.target().label()}};
  std::istringstream names(values["names"]);
  for (std::string name; names >> name;) facts.private_names.push_back(name);
  return facts;
}

}  // namespace lmprof::doctor
