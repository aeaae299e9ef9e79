// The profile of ONNX Runtime that the probe reads inside the engine's process.
#include <algorithm>
#include <vector>

#include "fuzz/input.h"
#include "probe/engines/onnxruntime/profile_file.h"

namespace lmprof::fuzz {

void try_input(std::string_view input) {
  using namespace probe::onnxruntime;
  if (input.empty()) return;
  const ProfileFile file(MemoryFile(input).path().c_str());
  require(std::ranges::is_sorted(file.nodes(), {}, &ProfileEvent::end_us), "nodes are in order");
  for (const ProfileEvent& node : file.nodes())
    require(node.text("name").ends_with(kNodeSuffix), "a node's name has the suffix");
  for (const auto events : {file.nodes(), file.runs()}) {
    for (const ProfileEvent& event : events)
      require(0 <= event.begin_us && event.begin_us <= event.end_us, "times run forwards");
  }

  // ASan doesn't see a read past the end of a mapped file, but does past this copy's.
  const std::vector<char> copy(input.begin(), input.end());
  const ProfileEvent event{.line = {copy.data(), copy.size()}};
  for (const char* key : {"name", "op_name", "input_type_shape"}) {
    std::string_view value = event.from(key);
    require(event.text(key).size() <= value.size(), "a text lies within its line");
    require(take_number(value) >= 0, "a number doesn't wrap");
  }
}

}  // namespace lmprof::fuzz
