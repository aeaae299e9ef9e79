// Another tool's trace, in any dialect, plain or gzipped.
#include <stdexcept>

#include "fuzz/damage.h"
#include "fuzz/input.h"
#include "import/foreign_trace.h"

namespace lmprof::fuzz {

void try_input(std::string_view input) {
  const MemoryFile converted;
  try {
    import::convert_foreign_trace(MemoryFile(input).path(), converted.path());
  } catch (const std::runtime_error&) {
    return;
  }
  const trace::Damage damage = damage_in(converted);
  require(damage.damaged_bytes == 0 && damage.damaged_records == 0, "its trace is whole");
}

}  // namespace lmprof::fuzz
