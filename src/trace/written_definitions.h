// The strings, tracks, kernels and graphs that a Writer has defined. Equal values share an id.
//
// Each new size of batch gives every node of a model a new kernel, so a server soon has a million.
// To save memory, kernels are kept encoded, those that differ only in their layer share their
// bytes, and they can be forgotten. So can the tracks of threads and processes that have ended.
#pragma once

#include <deque>
#include <functional>
#include <string>
#include <vector>

#include "trace/definitions.h"
#include "trace/marked_values.h"
#include "trace/numbered_strings.h"

namespace lmprof::trace {

class WrittenDefinitions {
 public:
  StringId intern(const std::string& text);
  // The id lasts only as long as a track that refers to it, unless `intern` has the text too.
  StringId intern_for_track(const std::string& text);
  TrackId intern(const Track& track);
  KernelId intern(const Kernel& kernel);
  GraphId intern(const Graph& graph);

  // An id that was forgotten gives an empty value.
  const std::string& operator[](StringId id) const { return strings_[id]; }
  const Track& operator[](TrackId id) const { return tracks_[id]; }
  Kernel operator[](KernelId id) const;
  const Graph& operator[](GraphId id) const { return graphs_[place_of(id)]; }

  // A dense index, from 1, among the definitions of the id's kind that are still held. 0 if the id
  // was forgotten.
  std::uint32_t place_of(StringId id) const { return strings_.place_of(id); }
  std::uint32_t place_of(TrackId id) const { return tracks_.place_of(id); }
  std::uint32_t place_of(KernelId id) const;
  std::uint32_t place_of(GraphId id) const;

  // Forgets every graph, and every kernel but these. No id is given out twice.
  void keep_only(std::vector<KernelId> kernels);

  std::size_t track_count() const { return tracks_.size(); }
  void mark(TrackId id) { tracks_.mark(id); }
  // Forgets the tracks that were neither interned nor marked since the last call, unless `stays`
  // holds for them, and the strings that only they needed.
  void forget_tracks(const std::function<bool(const Track&)>& stays);

 private:
  class PackedKernels {
   public:
    std::uint32_t size() const { return static_cast<std::uint32_t>(forms_and_layers_.size()); }
    std::uint32_t place_of(const Kernel& kernel);
    Kernel operator[](std::uint32_t place) const;

   private:
    NumberedStrings forms_;
    NumberedStrings forms_and_layers_;
  };

  MarkedValues<StringId> strings_;  // those that last are marked
  MarkedValues<TrackId> tracks_;

  PackedKernels kernels_;
  std::vector<KernelId> kept_kernels_;  // sorted; the ids of the first entries of `kernels_`
  std::uint32_t forgotten_kernels_ = 0;

  std::deque<Graph> graphs_ = std::deque<Graph>(1);
  NumberedStrings packed_graphs_;
  std::uint32_t forgotten_graphs_ = 0;
};

}  // namespace lmprof::trace
