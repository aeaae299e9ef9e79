// Builds the command's environment (LD_PRELOAD, PYTHONPATH and others), and execs the command.
#include "record/launch/injection.h"

#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <sstream>

#include "abi/program_start.h"
#include "engines/all.h"
#include "record/common/failure.h"
#include "record/common/platform.h"

namespace lmprof::record {
namespace {

constexpr char kCudaCollector[] = "/liblmprof-cuda.so";
constexpr char kPythonHooks[] = "/python";

constexpr abi::Loader kOwnLoader = kProbesLibc == "glibc"  ? abi::Loader::kGlibc
                                   : kProbesLibc == "musl" ? abi::Loader::kMusl
                                                           : abi::Loader::kBionic;
constexpr abi::Loader kOtherLoader =
    kOwnLoader == abi::Loader::kGlibc ? abi::Loader::kMusl : abi::Loader::kGlibc;

// An API whose annotations go to the one library that a variable names.
struct MarkerApi {
  const char* name;
  const char* variable;
  abi::Emit emit;
  const char* how_to_emit;
};

constexpr std::array<MarkerApi, 2> kMarkerApis = {{
    {"ITT", abi::kIttVariable, abi::Emit::kItt, "`vtune -collect hotspots -- lmprof record ...`"},
    {"NVTX", abi::kNvtxVariable, abi::Emit::kNvtx, "`nsys profile lmprof record ...`"},
}};

std::string probe_in(const std::string& folder) { return folder + "/" + abi::kProbeFile; }

// False if the variable is unset, or names the probe of an outer lmprof that this one runs under.
bool names_another_tool(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr && *value != '\0' && !std::string_view(value).ends_with(probe_in(""));
}

// The user's own entries come first, so that they take effect as they would without lmprof.
void append_to_variable(const char* name, const std::string& value, const char* if_unset = "") {
  const char* given = std::getenv(name);
  const std::string old = given != nullptr && *given != '\0' ? given : if_unset;
  setenv(name, (old.empty() ? value : old + ":" + value).c_str(), 1);
}

std::vector<std::string> entries_of(const char* variable) {
  const char* value = std::getenv(variable);
  std::istringstream list(value != nullptr ? value : "");
  std::vector<std::string> entries;
  for (std::string entry; std::getline(list, entry, ':');) entries.push_back(entry);
  return entries;
}

void remove_entry(const char* variable, const std::string& unwanted) {
  std::vector<std::string> entries = entries_of(variable);
  if (std::erase(entries, unwanted) == 0) return;
  unsetenv(variable);
  for (const std::string& entry : entries) append_to_variable(variable, entry);
}

// If this recorder itself runs under an lmprof, takes that one's probe out of the environment. It
// may be from another installation, and two probes in one process would hook each other.
void remove_outer_lmprof() {
  for (const char* variable : abi::kProbeVariables) unsetenv(variable);
  for (const std::filesystem::path library : entries_of("LD_PRELOAD")) {
    if (library.filename() != abi::kProbeFile) continue;
    const std::string folder = library.parent_path();
    remove_entry("LD_PRELOAD", library);
    remove_entry("PYTHONPATH", folder + kPythonHooks);
    remove_entry("XDG_DATA_DIRS", folder);
    remove_entry("CUDA_INJECTION64_PATH", folder + kCudaCollector);
  }
}

}  // namespace

Injection::Injection(const std::filesystem::path& libraries,
                     const std::filesystem::path& other_libraries, const SharedSession& session,
                     abi::Level level, abi::Emit emit)
    : folder_(libraries), session_(&session), level_(level) {
  if (access(probe_in(libraries).c_str(), R_OK) != 0) {
    throw Failure("can't open the probe " + probe_in(libraries) + ": " + std::strerror(errno) +
                  ". Install lmprof again.");
  }
  if (!other_libraries.empty()) other_folder_.emplace(other_libraries);

  for (const MarkerApi& api : kMarkerApis) {
    const bool is_taken = names_another_tool(api.variable);
    if (emit == api.emit && !is_taken) {
      throw Failure(std::string("--emit has no tool to send to, since ") + api.variable +
                    " is not set. Run lmprof under the tool, as in " + api.how_to_emit + ".");
    }
    if (emit != api.emit && is_taken) {
      conflicts_.push_back(std::string(api.name) + " ranges went to the tool that " + api.variable +
                           " names, and not into this trace. Unset it to record them.");
    }
  }
}

void Injection::keep_libraries() {
  folder_.keep();
  if (other_folder_) other_folder_->keep();
}

void Injection::exec(char* const* words) const {
  set_variables();
  std::array<char, PATH_MAX> buffer{};
  abi::start_program({&session_->header().missed_programs, session_->locator(), kOwnLoader},
                     abi::search_path(words[0], buffer), environ,
                     [&](abi::Words environment) { return execvpe(words[0], words, environment); });
}

void Injection::set_variables() const {
  const std::string folder = folder_.path();
  remove_outer_lmprof();
  setenv(abi::kSessionVariable, session_->locator().c_str(), 1);
  if (other_folder_) {
    setenv(abi::probe_variable(kOwnLoader), probe_in(folder).c_str(), 1);
    setenv(abi::probe_variable(kOtherLoader), probe_in(other_folder_->path()).c_str(), 1);
  }
  append_to_variable("LD_PRELOAD", probe_in(folder));
  // Lets ASan start behind a preloaded library. The probe's __asan_default_options says the same,
  // but a program may define that function itself.
  append_to_variable("ASAN_OPTIONS", "verify_asan_link_order=0");
  for (const MarkerApi& api : kMarkerApis) {
    if (!names_another_tool(api.variable)) setenv(api.variable, probe_in(folder).c_str(), 1);
  }
  // Python runs only the first sitecustomize on its path. So lmprof's goes first, and then runs the
  // user's.
  const char* python_path = std::getenv("PYTHONPATH");
  const std::string rest =
      python_path != nullptr && *python_path != '\0' ? std::string(":") + python_path : "";
  setenv("PYTHONPATH", (folder + kPythonHooks + rest).c_str(), 1);
  if (level_ != abi::Level::kKernel) return;

  // Every Vulkan loader looks for vulkan/implicit_layer.d in these folders. Only recent ones have
  // a variable that adds to the search without replacing it.
  if (!kIsOnAndroid) append_to_variable("XDG_DATA_DIRS", folder, "/usr/local/share:/usr/share");
  for (const engines::Engine& engine : engines::all()) {
    for (const auto& [name, value] : engine.environment) setenv(name.c_str(), value.c_str(), 0);
  }
  if (const std::string collector = folder + kCudaCollector; access(collector.c_str(), R_OK) == 0) {
    setenv("CUDA_INJECTION64_PATH", collector.c_str(), 0);
  }
}

}  // namespace lmprof::record
