// Detects the format of another tool's trace, and runs its converter to write an .lmtrace.
#include "import/foreign_trace.h"

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <system_error>

#include "import/errors.h"
#include "import/traces/chrome_file.h"
#include "import/traces/formats.h"
#include "import/traces/litert_profile.h"

namespace lmprof::import {
namespace {

namespace fs = std::filesystem;

void convert_by_content(const fs::path& source, std::optional<double> tick_hz,
                        Conversion& conversion) {
  InputFile input(source);
  if (starts_like_etdump(input)) return convert_etdump(input, tick_hz, conversion);
  LitertProfile profile = litert_profile_in_protobuf(input);
  if (profile.nodes.empty()) {
    if (starts_like_json(input)) return convert_chrome_trace(input, conversion);
    if (convert_lm_meter_log(input, conversion)) return;
    InputFile again(source);
    profile = litert_profile_in_text(again);
  }
  if (!profile.nodes.empty()) return convert_litert_profile(profile, conversion);
  refuse(
      "not an lmprof trace, a Chrome JSON trace, an ETDump, a whole op profile of LiteRT or a "
      "kernel log of LM-Meter. Give one of those, or make one with `lmprof record`.");
}

void convert(const fs::path& source, const fs::path& target, std::optional<double> tick_hz) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(target.c_str(), "wb"),
                                                             std::fclose);
  if (!file) throw std::system_error(errno, std::generic_category());
  // The file is read once and removed, so compressing it would only cost time.
  trace::Writer writer(fileno(file.get()), trace::Codec::kNone);
  Conversion conversion(writer);
  convert_by_content(source, tick_hz, conversion);
  if (writer.write_error() != 0)
    throw std::system_error(writer.write_error(), std::generic_category());
}

}  // namespace

bool needs_converting(const fs::path& path) {
  std::error_code error;
  if (!fs::is_regular_file(path, error)) return false;
  std::array<char, trace::kFileMagic.size()> start{};
  std::ifstream file(path, std::ios::binary);
  file.read(start.data(), start.size());
  return std::memcmp(start.data(), trace::kFileMagic.data(),
                     static_cast<std::size_t>(file.gcount())) != 0;
}

void convert_foreign_trace(const fs::path& source, const fs::path& target,
                           std::optional<double> tick_hz) {
  try {
    convert(source, target, tick_hz);
  } catch (const std::system_error& error) {
    refuse("{}: can't convert it into {}: {}. Set TMPDIR to a folder with more room.",
           source.string(), target.string(), error.code().message());
  } catch (const std::runtime_error& error) {
    refuse("{}: {}", source.string(), error.what());
  }
}

}  // namespace lmprof::import
