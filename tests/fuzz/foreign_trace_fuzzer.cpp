// Another tool's trace, in any dialect, plain or gzipped.
#include <stdexcept>

#include "fuzz/damage.h"
#include "fuzz/input.h"
#include "import/foreign_trace.h"

namespace lmprof::fuzz {

void try_input(std::string_view input) {
  const MemoryFile converted;
  // Without a rate, few ETDumps would get past the check of their unit.
  const std::optional<double> tick_hz =
      input.size() % 3 != 0 ? std::optional(32768.0) : std::nullopt;
  try {
    import::convert_foreign_trace(MemoryFile(input).path(), converted.path(), tick_hz);
  } catch (const std::runtime_error&) {
    return;
  }
  const trace::Damage damage = damage_in(converted);
  require(damage.damaged_bytes == 0 && damage.damaged_records == 0, "its trace is whole");
}

}  // namespace lmprof::fuzz
