// `export --to pprof`: writes the stack samples as pprof's protobuf. Each has its phase and thread
// as labels.
#include <protozero/pbf_builder.hpp>

#include <array>
#include <cmath>
#include <map>

#include "export/export.h"

namespace lmprof::exporters {
namespace pprof {
namespace {

using protozero::pbf_builder;

// The field numbers of profile.proto.
enum class Root : protozero::pbf_tag_type {
  kSampleType = 1,
  kSample = 2,
  kMapping = 3,
  kLocation = 4,
  kFunction = 5,
  kString = 6,
  kStartNs = 9,
  kDurationNs = 10,
};
enum class ValueType : protozero::pbf_tag_type { kType = 1, kUnit = 2 };
enum class Sample : protozero::pbf_tag_type { kLocations = 1, kValues = 2, kLabel = 3 };
enum class Label : protozero::pbf_tag_type { kKey = 1, kText = 2 };
enum class Mapping : protozero::pbf_tag_type { kId = 1, kFile = 5, kHasFunctions = 7 };
enum class Location : protozero::pbf_tag_type { kId = 1, kMapping = 2, kLine = 4 };
enum class Line : protozero::pbf_tag_type { kFunction = 1 };
enum class Function : protozero::pbf_tag_type { kId = 1, kName = 2, kFile = 4 };

class Encoder {
 public:
  explicit Encoder(const analysis::Profile& profile) : profile_(&profile) { intern(""); }

  std::string encode(const analysis::RecordingFacts& recording) {
    for (const auto& [type, unit] :
         {std::pair{"samples", "count"}, std::pair{"cpu", "nanoseconds"}}) {
      pbf_builder<ValueType> value(root_, Root::kSampleType);
      value.add_int64(ValueType::kType, intern(type));
      value.add_int64(ValueType::kUnit, intern(unit));
    }
    add_samples();
    add_functions();
    root_.add_int64(Root::kStartNs, recording.start_unix_ns.value_or(0));
    root_.add_int64(Root::kDurationNs,
                    analysis::whole_number(recording.duration_ms.value_or(0) * analysis::kNsPerMs));
    for (const std::string* text : strings_) root_.add_string(Root::kString, *text);
    return bytes_;
  }

 private:
  std::int64_t intern(const std::string& text) {
    const auto [entry, is_new] = places_.try_emplace(text, strings_.size());
    if (is_new) strings_.push_back(&entry->first);
    return entry->second;
  }

  void add_samples() {
    std::map<std::array<std::uint32_t, 3>, std::pair<std::int64_t, double>> sums;
    for (const analysis::PlacedSample& sample : profile_->samples) {
      auto& [count, ms] = sums[{sample.place, sample.thread, sample.node}];
      ++count;
      ms += sample.ms;
    }
    for (const auto& [key, sum] : sums) {
      const auto& [place, thread, leaf] = key;
      pbf_builder<Sample> sample(root_, Root::kSample);
      std::vector<std::uint32_t> stack = profile_->stack_of(leaf);
      for (std::uint32_t& node : stack) node = profile_->nodes[node].function;
      sample.add_packed_uint32(Sample::kLocations, stack.begin(), stack.end());
      const std::array values = {
          sum.first, analysis::whole_number(std::round(sum.second * analysis::kNsPerMs))};
      sample.add_packed_int64(Sample::kValues, values.begin(), values.end());
      const analysis::SampledThread& about = profile_->threads[thread];
      for (const auto& [name, text] :
           {std::pair{"phase", profile_->places[place].phase.value_or(kNoPhase)},
            std::pair{"thread", about.name + ' ' + std::to_string(about.tid)}}) {
        pbf_builder<Label> label(sample, Sample::kLabel);
        label.add_int64(Label::kKey, intern(name));
        label.add_int64(Label::kText, intern(text));
      }
    }
  }

  // A function has one location, of the same id. One mapping serves all, and tells pprof not to
  // look for binaries.
  void add_functions() {
    {
      pbf_builder<Mapping> mapping(root_, Root::kMapping);
      mapping.add_uint64(Mapping::kId, 1);
      mapping.add_int64(Mapping::kFile,
                        intern(profile_->threads.empty() ? "" : profile_->threads[0].process_name));
      mapping.add_bool(Mapping::kHasFunctions, true);
    }
    for (std::size_t id = 1; id < profile_->functions.size(); ++id) {
      {
        pbf_builder<Function> function(root_, Root::kFunction);
        function.add_uint64(Function::kId, id);
        function.add_int64(Function::kName, intern(profile_->functions[id].name));
        function.add_int64(Function::kFile, intern(profile_->functions[id].module));
      }
      pbf_builder<Location> location(root_, Root::kLocation);
      location.add_uint64(Location::kId, id);
      location.add_uint64(Location::kMapping, 1);
      pbf_builder<Line>(location, Location::kLine).add_uint64(Line::kFunction, id);
    }
  }

  const analysis::Profile* profile_;
  std::string bytes_;
  pbf_builder<Root> root_{bytes_};
  std::map<std::string, std::int64_t> places_;
  std::vector<const std::string*> strings_;
};

}  // namespace
}  // namespace pprof

void write_pprof(std::ostream& out, const analysis::Summary& summary) {
  out << pprof::Encoder(summary.profile).encode(summary.recording);
}

}  // namespace lmprof::exporters
