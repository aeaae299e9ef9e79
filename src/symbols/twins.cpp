// Opens the twins, and matches them to a trace's binaries by build id.
#include "symbols/twins.h"

#include <cstring>
#include <stdexcept>

namespace lmprof::symbols {
namespace {

[[noreturn]] void refuse_twin(const std::string& path, const std::string& cause) {
  throw std::runtime_error("--symbols " + path + ": " + cause +
                           ". Give the binary that ran, as it was before it was stripped.");
}

}  // namespace

Twins::Twins(const std::vector<std::string>& paths) {
  for (const std::string& path : paths) {
    posix::Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    if (!file.is_open()) refuse_twin(path, std::strerror(errno));
    std::optional<ElfImage> image = ElfImage::read(std::move(file));
    if (!image) refuse_twin(path, "not a 64-bit ELF file");
    if (twins_.emplace_back(path, std::move(*image)).table.is_stripped())
      refuse_twin(path, "it is stripped itself");
  }
}

std::string Twins::function_at(const std::string& build_id, std::uint64_t address) {
  std::string name;
  for (Twin& twin : twins_) {
    if (twin.build_id != build_id) continue;
    twin.was_used = true;
    if (name.empty()) name = twin.table.function_at(address);
  }
  return name;
}

void Twins::check_all_were_used() const {
  for (const Twin& twin : twins_) {
    if (!twin.was_used)
      refuse_twin(twin.path, "no function of the trace that lacks a name is from this build");
  }
}

}  // namespace lmprof::symbols
