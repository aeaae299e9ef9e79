#include "record/injection.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "record/failure.h"
#include "record/shared_session.h"

namespace lmprof::record {
namespace {

constexpr char kProbe[] = "/liblmprof-probe.so";
constexpr char kCudaCollector[] = "/liblmprof-cuda.so";

// The user's own entries come first, so that they take effect as they would without lmprof.
void append_to_variable(const char* name, const std::string& value, const char* if_unset = "") {
  const char* given = std::getenv(name);
  const std::string old = given != nullptr && *given != '\0' ? given : if_unset;
  setenv(name, (old.empty() ? value : old + ":" + value).c_str(), 1);
}

}  // namespace

Injection::Injection(const std::filesystem::path& libraries, std::string session_locator,
                     abi::Level level)
    : folder_(open(libraries.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)),
      path_(libraries),
      session_locator_(std::move(session_locator)),
      level_(level) {
  if (access((path_ + kProbe).c_str(), R_OK) != 0) {
    throw Failure("can't open the probe " + path_ + kProbe + ": " + std::strerror(errno) +
                  ". Install lmprof again.");
  }
  // Lists of paths have no way to quote these.
  if (path_.find_first_of(" :$") != std::string::npos) path_ = path_of_descriptor(folder_.get());
}

void Injection::apply() const {
  setenv(abi::kSessionVariable, session_locator_.c_str(), 1);
  append_to_variable("LD_PRELOAD", path_ + kProbe);
  // ASan refuses to start behind a preloaded library. This one replaces none of its functions.
  append_to_variable("ASAN_OPTIONS", "verify_asan_link_order=0");
  if (level_ != abi::Level::kKernel) return;

  // Every Vulkan loader looks for vulkan/implicit_layer.d in these folders. Only recent ones have
  // a variable that adds to the search without replacing it.
  append_to_variable("XDG_DATA_DIRS", path_, "/usr/local/share:/usr/share");
  // Makes llama.cpp name its Vulkan pipelines.
  setenv("GGML_VK_DEBUG_MARKERS", "1", 0);
  if (const std::string collector = path_ + kCudaCollector; access(collector.c_str(), R_OK) == 0) {
    setenv("CUDA_INJECTION64_PATH", collector.c_str(), 0);
  }
}

}  // namespace lmprof::record
