// Wraps a script so that the device sends its files back in one stream, and splits that stream.
#include "experiment/harness/parcel.h"

#include <fmt/format.h>

#include <fstream>
#include <sstream>

#include "targets/interrupts.h"
#include "targets/job.h"
#include "targets/logged_run.h"

namespace lmprof::harness {
namespace {

// A parcel is a line with the exit code and the size of each part, and then the parts.
constexpr char kRunAndSend[] =
    "trap '' HUP PIPE; run={run}; (umask 077; mkdir -p \"$run\") && cd {working} || "
    "{{ rm -rf \"$run\"; exit 1; }}; "
    "({script}) > \"$run/log\" 2>&1; status=$?; cd \"$run\" || exit; touch {names}; "
    "tail -c 1000000 log > end && echo && "
    "echo lmprof-ended $status $(for part in end {names}; do wc -c < $part; done) && "
    "cat end {names}; cd ..; rm -rf \"$run\"";

bool copy_bytes(std::istream& from, std::uint64_t count, const std::filesystem::path& to) {
  std::ofstream file(to, std::ios::binary);
  std::vector<char> block(1 << 16);
  while (count > 0 && from.read(block.data(), static_cast<std::streamsize>(
                                                  std::min<std::uint64_t>(count, block.size())))) {
    file.write(block.data(), from.gcount());
    count -= from.gcount();
  }
  return count == 0 && file.flush();
}

}  // namespace

std::string new_run_folder(const targets::Device& device) {
  return device.own_folder() + "/runs/" + targets::unique_name();
}

std::vector<std::string> words_to_send_parcel(const targets::Device& device,
                                              const std::string& run_folder,
                                              const std::string& script,
                                              const std::vector<std::string>& names) {
  return device.target().shell(
      fmt::format(kRunAndSend, fmt::arg("run", targets::shell_word(run_folder)),
                  fmt::arg("working", device.target().working_folder()), fmt::arg("script", script),
                  fmt::arg("names", fmt::format("{}", fmt::join(names, " ")))));
}

std::optional<int> unpack_parcel(const std::filesystem::path& parcel,
                                 const std::filesystem::path& log,
                                 const std::vector<std::filesystem::path>& files) {
  std::ifstream bytes(parcel, std::ios::binary);
  // A login script may have printed lines before the parcel.
  std::string line;
  while (std::getline(bytes, line) && !line.starts_with("lmprof-ended ")) {
  }
  std::istringstream header(line);
  std::string marker;
  int exit_code = 0;
  std::uint64_t size = 0;
  if (!bytes || !(header >> marker >> exit_code >> size) || !copy_bytes(bytes, size, log))
    return std::nullopt;
  for (const std::filesystem::path& file : files) {
    if (!(header >> size) || (size > 0 && !copy_bytes(bytes, size, file))) return std::nullopt;
  }
  return exit_code;
}

ErrandEnd run_errand(const targets::Device& device, const Errand& errand,
                     const std::filesystem::path& here) {
  targets::note_interrupts();
  targets::throw_if_interrupted();
  std::vector<std::filesystem::path> files;
  files.reserve(errand.names.size());
  for (const std::string& name : errand.names)
    std::filesystem::remove(files.emplace_back(here / name));
  targets::Job job(words_to_send_parcel(device, errand.run_folder, errand.script, errand.names),
                   targets::Job::Kind::kHeedsLifelineAndMayAsk, here / "parcel", here / "errors");
  const bool has_ended = job.wait(errand.timeout_s).has_value();
  job.stop();
  if (const std::optional<int> exit_code = unpack_parcel(here / "parcel", here / "log", files))
    return {*exit_code, !has_ended};
  const std::string error_line = targets::last_lines(here / "errors");
  throw std::runtime_error("a run did not come back from " + device.url() +
                           (error_line.empty() ? "" : " (" + error_line + ")") +
                           ". Check the connection and the free space.");
}

std::string explain_missing_parts(const targets::Device& device,
                                  const std::vector<std::string>& names) {
  const std::string marker = "lmprof-lacks ";
  std::istringstream lines(device.run_script(
      "look at lmprof's files",
      fmt::format("echo; for name in {}; do [ -f {}/$name ] || echo {}$name; done",
                  fmt::join(names, " "), targets::shell_word(device.libraries()), marker)));
  std::vector<std::string> missing;
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with(marker)) missing.push_back(line.substr(marker.size()));
  }
  if (missing.empty()) return {};
  return fmt::format(
      "lmprof's build for {} lacks {}. Install lmprof again or, if you made that build, run "
      "`scripts/build --for` again",
      device.platform(), fmt::join(missing, " and "));
}

}  // namespace lmprof::harness
