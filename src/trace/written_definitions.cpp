// Interns a trace writer's definitions by their encoded bytes, and frees those that are over.
#include "trace/written_definitions.h"

#include <algorithm>
#include <set>
#include <utility>

#include "trace/codec.h"

namespace lmprof::trace {

std::uint32_t WrittenDefinitions::PackedKernels::place_of(const Kernel& kernel) {
  Kernel form = kernel;
  form.layer = -1;
  const std::uint32_t number = forms_.number_of(encoded(form));
  return forms_and_layers_.number_of(encoded(number) + encoded(kernel.layer));
}

Kernel WrittenDefinitions::PackedKernels::operator[](std::uint32_t place) const {
  Kernel kernel;
  if (place == 0) return kernel;
  auto as_stored = []<class Id>(Id& reference, std::uint64_t stored) {
    reference = static_cast<Id>(stored);
  };
  ByteSource form_and_layer(forms_and_layers_[place]);
  ByteSource form(forms_[static_cast<std::uint32_t>(form_and_layer.varint())]);
  decode(form, kernel, as_stored);
  decode(form_and_layer, kernel.layer, as_stored);
  return kernel;
}

StringId WrittenDefinitions::intern(const std::string& text) { return strings_.intern(text, true); }

StringId WrittenDefinitions::intern_for_track(const std::string& text) {
  return strings_.intern(text, false);
}

TrackId WrittenDefinitions::intern(const Track& track) { return tracks_.intern(track, true); }

void WrittenDefinitions::forget_tracks(const std::function<bool(const Track&)>& stays) {
  std::set<StringId> needed;
  tracks_.keep_if([&](TrackId, const Track& track, bool is_marked) {
    if (!is_marked && !stays(track)) return false;
    needed.insert({track.process_name, track.name, track.device});
    return true;
  });
  tracks_.clear_marks();
  strings_.keep_if([&](StringId id, const std::string&, bool is_marked) {
    return is_marked || needed.contains(id);
  });
}

KernelId WrittenDefinitions::intern(const Kernel& kernel) {
  const std::uint32_t place = kernels_.place_of(kernel);
  return place <= kept_kernels_.size() ? kept_kernels_[place - 1]
                                       : static_cast<KernelId>(place + forgotten_kernels_);
}

GraphId WrittenDefinitions::intern(const Graph& graph) {
  const std::uint32_t place = packed_graphs_.number_of(encoded(graph));
  if (place == graphs_.size()) graphs_.push_back(graph);
  return static_cast<GraphId>(place + forgotten_graphs_);
}

Kernel WrittenDefinitions::operator[](KernelId id) const { return kernels_[place_of(id)]; }

std::uint32_t WrittenDefinitions::place_of(KernelId id) const {
  const auto number = static_cast<std::uint32_t>(id);
  if (number > forgotten_kernels_ + kept_kernels_.size()) return number - forgotten_kernels_;
  const auto found = std::ranges::lower_bound(kept_kernels_, id);
  if (found == kept_kernels_.end() || *found != id) return 0;
  return static_cast<std::uint32_t>(found - kept_kernels_.begin()) + 1;
}

std::uint32_t WrittenDefinitions::place_of(GraphId id) const {
  const auto number = static_cast<std::uint32_t>(id);
  return number > forgotten_graphs_ ? number - forgotten_graphs_ : 0;
}

void WrittenDefinitions::keep_only(std::vector<KernelId> kernels) {
  // Stop forgetting once half of the ids are used up: memory then runs out before the ids do.
  constexpr std::uint32_t kMaxForgotten = 1U << 31;
  if (std::max(forgotten_kernels_, forgotten_graphs_) > kMaxForgotten) return;

  std::ranges::sort(kernels);
  kernels.erase(std::unique(kernels.begin(), kernels.end()), kernels.end());
  std::erase_if(kernels, [this](KernelId id) { return place_of(id) == 0; });
  PackedKernels kept;
  for (const KernelId id : kernels) kept.place_of((*this)[id]);
  forgotten_kernels_ += kernels_.size() - kept.size();
  kernels_ = std::move(kept);
  kept_kernels_ = std::move(kernels);

  forgotten_graphs_ += static_cast<std::uint32_t>(packed_graphs_.size());
  packed_graphs_ = {};
  graphs_.resize(1);
}

}  // namespace lmprof::trace
