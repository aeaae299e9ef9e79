// Reads a whole trace, and writes its index.
#include "analysis/analyzer.h"
#include "analysis/index/chunk_times.h"
#include "analysis/index/index.h"

namespace lmprof::analysis {
namespace {

class IndexWriter {
 public:
  explicit IndexWriter(std::ostream& out) : out_(&out) {}

  // `reach_at(place)` is the time that an item bears on.
  std::vector<Block> add_blocks(const auto& items, auto reach_at) {
    std::vector<Block> blocks;
    for (std::size_t first = 0; first < items.size(); first += kItemsInBlock) {
      const std::size_t count = std::min(kItemsInBlock, items.size() - first);
      Block& block = blocks.emplace_back(Block{offset_});
      packer_(count);
      for (std::size_t place = first; place < first + count; ++place) {
        packer_(items[place]);
        block.time = hull(block.time, reach_at(place));
      }
      write_packed();
    }
    return blocks;
  }

  std::vector<Block> add_blocks(const auto& items) {
    return add_blocks(items, [&](std::size_t place) { return reach_of(items[place]); });
  }

  // A sensor runs in straight lines, so a reading bears on the time between its neighbours.
  IndexedSensor add_sensor(SensorTotals::Key key, const SensorSeries& sensor) {
    std::vector<Reading> all;
    sensor.series.for_each_sample([&](double ns, double value) { all.emplace_back(ns, value); });
    IndexedSensor indexed{key, sensor.subject, sensor.quantity, sensor.unit, sensor.pid, {all[0]}};
    if (all.size() == 1) return indexed;
    indexed.ends.push_back(all.back());
    indexed.between = add_blocks(std::span(all).subspan(1, all.size() - 2), [&](std::size_t place) {
      return Interval{all[place].first, all[place + 2].first};
    });
    return indexed;
  }

  void finish(const IndexHead& head) {
    const std::uint64_t offset = offset_;
    packer_(head);
    write_packed();
    *out_ << trace::raw_bytes(offset);
  }

 private:
  void write_packed() {
    const std::string chunk = trace::pack_chunk(packer_.bytes, trace::Codec::kZstd);
    packer_.bytes.clear();
    *out_ << chunk;
    offset_ += chunk.size();
  }

  std::ostream* out_;
  std::uint64_t offset_ = 0;
  Packer packer_;
};

template <class Id, class Value>
void copy_definitions(const trace::Definitions& defined, std::vector<Value>& values) {
  for (std::size_t id = 1; id < defined.count<Id>(); ++id)
    values.push_back(defined[static_cast<Id>(id)]);
}

// Also gives the first steps the new ids of their kernels. The other kernels, of which a long run
// may have many thousands, are defined again by each chunk that has them.
void copy_kernels_of_first_steps(const trace::Definitions& defined, IndexHead& head) {
  std::map<trace::KernelId, trace::KernelId> new_ids = {{{}, {}}};
  for (auto& [phase, kernels] : head.totals.first_steps) {
    for (trace::KernelId& id : kernels) {
      const auto [known, is_new] =
          new_ids.try_emplace(id, static_cast<trace::KernelId>(new_ids.size()));
      if (is_new) head.kernels.push_back(defined[id]);
      id = known->second;
    }
  }
}

void write_index(const SettledRun& run, const ChunkTimes& chunks, const trace::Definitions& defined,
                 std::ostream& out) {
  IndexHead head{run.totals};
  copy_definitions<trace::StringId>(defined, head.strings);
  copy_definitions<trace::TrackId>(defined, head.tracks);
  copy_kernels_of_first_steps(defined, head);
  chunks.finish(run, head);
  IndexWriter writer(out);
  head.phases = writer.add_blocks(run.log.phases());
  head.tokens = writer.add_blocks(run.tokens);
  head.requests = writer.add_blocks(run.requests);
  head.request_count = run.requests.size();
  head.samples = writer.add_blocks(run.samples);
  for (const auto& [key, sensor] : run.sensors.by_key())
    head.sensors.push_back(writer.add_sensor(key, sensor));
  writer.finish(head);
}

}  // namespace

Summary summarize_and_index(trace::Reader& reader, const Filter& filter, std::ostream& index) {
  const auto chunks = std::make_shared<ChunkTimes>(reader);
  reader.watch_with(
      [chunks](const trace::Event& event, std::uint64_t offset) { chunks->add(event, offset); });
  Analyzer analyzer(reader, filter);
  analyzer.add_all(reader);
  write_index(analyzer.settle({}), *chunks, reader.definitions(), index);
  return analyzer.summarize();
}

}  // namespace lmprof::analysis
