// Puts the `python` folder beside the probe's library at the front of PYTHONPATH.
#include "probe/python/search_path.h"

#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "probe/hooks/module.h"
#include "probe/runtime/system.h"

namespace lmprof::probe::python {

void keep_hooks_on_path() {
  if (!std::string_view(program_name()).starts_with("python")) return;
  const std::string_view probe =
      module_containing(reinterpret_cast<void*>(keep_hooks_on_path)).path();
  const std::size_t slash = probe.rfind('/');
  if (slash == std::string_view::npos) return;
  const char* given = std::getenv("PYTHONPATH");
  const std::string_view path = given != nullptr ? given : "";
  char* changed = nullptr;
  if (asprintf(&changed, "%.*s/python%s%s", static_cast<int>(slash), probe.data(),
               path.empty() ? "" : ":", path.data()) < 0) {
    return;
  }
  const std::string_view folder(changed, slash + sizeof("/python") - 1);
  if (path.substr(0, path.find(':')) != folder) setenv("PYTHONPATH", changed, 1);
  std::free(changed);
}

}  // namespace lmprof::probe::python
