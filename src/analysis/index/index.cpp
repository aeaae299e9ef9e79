// Loads the blocks of an index that bear on a time, and counts that time's work again.
#include "analysis/index/index.h"

#include <set>

#include "analysis/classifier/classifier.h"
#include "analysis/index/layout.h"
#include "analysis/selection.h"
#include "analysis/totals/work_counter.h"

namespace lmprof::analysis {
namespace {

// What a device or a thread did just before or after a phase bears on that phase's work.
constexpr double kMarginNs = 1e9;

bool meets(const Block& block, Interval time) {
  return block.time.begin <= time.end && time.begin <= block.time.end;
}

template <class Value>
Value read_raw(std::istream& file) {
  Value value{};
  if (!file.read(reinterpret_cast<char*>(&value), sizeof(value))) throw DamagedIndex();
  return value;
}

template <class Value>
Value read_packed(std::istream& file, std::uint64_t offset) {
  const auto header = read_raw<trace::ChunkHeader>(file.seekg(static_cast<std::streamoff>(offset)));
  if (!header.is_valid()) throw DamagedIndex();
  std::string stored(header.stored_bytes, '\0');
  file.read(stored.data(), std::ssize(stored));
  const std::optional<std::string> plain = trace::unpack_chunk(header, std::move(stored));
  if (!plain) throw DamagedIndex();
  Value value;
  Unpacker unpacker(*plain);
  unpacker(value);
  if (!unpacker.has_read_all()) throw DamagedIndex();
  return value;
}

// Visits every item that bears on the time, and some around it.
template <class Item>
void for_each_near(Interval time, const std::vector<Block>& blocks, std::istream& file,
                   auto visit) {
  for (const Block& block : blocks) {
    if (!meets(block, time)) continue;
    for (Item& item : read_packed<std::vector<Item>>(file, block.offset)) visit(item);
  }
}

// Also widens `reach` to all the time that those rows last.
template <class Row>
std::vector<Row> rows_in(Range window, const std::vector<Block>& blocks, std::istream& file,
                         Interval& reach) {
  std::vector<Row> rows;
  for_each_near<Row>({window.from, window.to}, blocks, file, [&](const Row& row) {
    if (window.contains(row.origin.called_ns))
      reach = hull(reach, reach_of(rows.emplace_back(row)));
  });
  return rows;
}

SensorSeries load_sensor(const IndexedSensor& indexed, Interval time, std::istream& file) {
  SensorSeries sensor{indexed.subject, indexed.quantity, indexed.unit, indexed.pid};
  const auto add = [&](const Reading& reading) {
    sensor.series.add(reading.first, reading.second);
  };
  add(indexed.ends.front());
  for_each_near<Reading>(time, indexed.between, file, add);
  if (indexed.ends.size() > 1) add(indexed.ends.back());
  return sensor;
}

// Returns the time whose phases it has loaded.
Interval load_run(const IndexHead& head, Range window, std::istream& file, SettledRun& run) {
  run.totals = head.totals;
  // A phase that begins in the window counts whole, and so does what lies beside it.
  Interval time{window.from, window.to};
  for_each_near<Phase>({window.from, window.to}, head.phases, file, [&](const Phase& phase) {
    if (window.contains(phase.called_ns)) time = hull(time, reach_of(phase));
  });
  time = {time.begin - kMarginNs, time.end + kMarginNs};
  for_each_near<Phase>(time, head.phases, file,
                       [&](Phase& phase) { run.log.restore(std::move(phase)); });
  for_each_near<JoinedSample>(time, head.samples, file,
                              [&](const JoinedSample& sample) { run.samples.push_back(sample); });
  Interval sensed = time;
  run.tokens = rows_in<TokenRow>(window, head.tokens, file, sensed);
  run.requests = rows_in<RequestRow>(window, head.requests, file, sensed);
  for (const IndexedSensor& sensor : head.sensors)
    run.sensors.restore(sensor.key, load_sensor(sensor, sensed, file));
  return time;
}

void prepare_reader(const IndexHead& head, Interval time, trace::Reader& reader) {
  for (const std::string& text : head.strings) reader.restore<trace::StringId>(text);
  for (const trace::Track& track : head.tracks) reader.restore<trace::TrackId>(track);
  for (const trace::Kernel& kernel : head.kernels) reader.restore<trace::KernelId>(kernel);
  time.begin -= head.totals.longest_delay_outside_phases_ns;
  std::set<std::uint64_t> offsets;
  for (const Block& chunk : head.chunks) {
    if (meets(chunk, time)) offsets.insert(chunk.offset);
  }
  reader.read_only({offsets.begin(), offsets.end()});
}

// 0 if the event names none.
trace::PhaseId phase_named_by(const trace::Event& event) {
  return std::visit(
      [](const auto& value) -> trace::PhaseId {
        if constexpr (requires { value.phase; }) return value.phase;
        return 0;
      },
      event);
}

std::optional<WorkTotals> count_work(const IndexHead& head, const Phases& phases,
                                     const Filter& filter, trace::Reader& reader) {
  // Counting changes the phases, so it gets copies. They lack what they got only afterwards.
  PhaseLog log(reader);
  for (Phase phase : phases) {
    phase.awaits_end = true;
    phase.probe_ns = 0;
    if (phase.context == 0) phase.segment = 0;
    log.restore(std::move(phase));
  }
  WorkCounter work(reader, filter, log);
  // Only for its reading ahead, which gives a device's work the snapshots that it had before.
  Classifier classifier(reader);
  while (std::optional<trace::Event> event = classifier.next()) {
    const trace::PhaseId id = phase_named_by(*event);
    if (id == 0 || log.find(id) != nullptr || std::ranges::binary_search(head.lost_phases, id))
      work.add_again(std::move(*event));
  }
  const RecordingFacts& recording = head.totals.recording;
  work.finish(recording.is_damaged || !recording.losses.empty());
  // Work that comes late is counted in another way, and here it need not be late.
  const auto counts_late_work = [&](const Phase& phase) {
    return phase.has_late_work && filter.time_ns.value_or(Range()).contains(phase.called_ns);
  };
  if (std::ranges::any_of(log.phases(), counts_late_work)) return std::nullopt;
  return work.take_totals();
}

}  // namespace

Index::Index(const std::filesystem::path& path) : file_(path, std::ios::binary) {
  constexpr std::streamoff kOffsetBytes = sizeof(std::uint64_t);
  const auto offset = read_raw<std::uint64_t>(file_.seekg(-kOffsetBytes, std::ios::end));
  head_ = std::make_unique<IndexHead>(read_packed<IndexHead>(file_, offset));
}

Index::~Index() = default;

std::uint64_t Index::request_count() const { return head_->request_count; }

RequestRow Index::request(std::uint64_t number) {
  const Block& block = head_->requests.at(number / kItemsInBlock);
  return read_packed<std::vector<RequestRow>>(file_, block.offset).at(number % kItemsInBlock);
}

std::optional<Summary> Index::summarize(trace::Reader& reader, const Filter& filter) {
  SettledRun run(reader);
  prepare_reader(*head_, load_run(*head_, filter.time_ns.value_or(Range()), file_, run), reader);
  std::optional<WorkTotals> work = count_work(*head_, run.log.phases(), filter, reader);
  if (!work) return std::nullopt;
  // The classifier starts in the middle here, and so may still have read less far ahead.
  for (const Gpu& again : work->devices.gpus()) {
    for (Gpu& gpu : run.totals.gpus) {
      if (gpu.name == again.name)
        gpu.clock_error_ms = std::max(gpu.clock_error_ms, again.clock_error_ms);
    }
  }
  return summarize_selection(run, *work, filter, reader.definitions());
}

}  // namespace lmprof::analysis
