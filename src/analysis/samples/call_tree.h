// Merges a trace's stack frames into a tree, where equal chains of names are one node.
#pragma once

#include <fmt/core.h>

#include "analysis/samples/joined_samples.h"

namespace lmprof::analysis {

class CallTree {
 public:
  CallTree(const SampleLog& log, const trace::Definitions& defined, Stacks& stacks)
      : stacks_(&stacks) {
    for (const auto& [number, frame] : log.frames()) {
      const std::uint32_t caller =
          frame.callers_distance == number ? 0 : node_of(number - frame.callers_distance);
      Function function{defined[frame.name], defined[frame.module],
                        frame.name != trace::StringId{}};
      if (!function.is_named)
        function.name = fmt::format("{}+{:#x}", function.module, frame.address);
      of_frame_[number] = add(caller, function);
    }
  }

  std::uint32_t node_of(std::uint32_t frame) {
    const auto found = of_frame_.find(frame);
    return found != of_frame_.end() ? found->second : add(0, {"(lost from the trace)", "", false});
  }

  std::uint32_t node_of_short_lived_threads() {
    return add(0, {"(short-lived threads)", "", false});
  }

 private:
  std::uint32_t add(std::uint32_t caller, const Function& function) {
    constexpr int kDeepest = 512;  // more than the recorder writes
    if (depths_[caller] == kDeepest) return caller;
    const auto [known, is_new_function] =
        functions_.try_emplace({function.name, function.module}, stacks_->functions.size());
    if (is_new_function) stacks_->functions.push_back(function);
    const auto [node, is_new_node] =
        nodes_.try_emplace({caller, known->second}, stacks_->nodes.size());
    if (is_new_node) {
      stacks_->nodes.push_back({caller, known->second});
      depths_.push_back(depths_[caller] + 1);
    }
    return node->second;
  }

  Stacks* stacks_;
  std::map<std::pair<std::string, std::string>, std::uint32_t> functions_;
  std::map<std::pair<std::uint32_t, std::uint32_t>, std::uint32_t> nodes_;
  std::vector<int> depths_ = {0};
  std::unordered_map<std::uint32_t, std::uint32_t> of_frame_;
};

}  // namespace lmprof::analysis
