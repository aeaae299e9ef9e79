// Keeps a bounded number of properties, notes, names and readings, and encodes the old ones again.
#include "record/flight/lasting_facts.h"

#include <algorithm>
#include <vector>

#include "facts/facts.h"

namespace lmprof::record {

void LastingFacts::add(const trace::Event& event, std::uint64_t slice_ns,
                       const trace::WrittenDefinitions& defined) {
  constexpr std::size_t kMaxOfAKind = 1024;
  if (const auto* begin = std::get_if<trace::PhaseBegin>(&event)) {
    const auto context = contexts_.find(begin->context);
    if (context != contexts_.end()) context->second.last_used_ns = slice_ns;
  } else if (const auto* property = std::get_if<trace::Property>(&event)) {
    // Analysis places a start-up just before the context's first phase, which would be a later one.
    if (defined[property->key] == facts::kStartUpTime) return;
    Context& context = contexts_[property->context];
    context.last_used_ns = slice_ns;
    context.properties.try_emplace(property->key, Dated<trace::Property>{slice_ns})
        .first->second.fact = *property;
  } else if (const auto* note = std::get_if<trace::Note>(&event)) {
    if (notes_.size() < kMaxOfAKind) notes_.insert({note->text, {slice_ns, *note}});
  } else if (const auto* name = std::get_if<trace::ThreadName>(&event)) {
    if (thread_names_.size() < kMaxOfAKind)
      thread_names_[{name->pid, name->tid}] = {slice_ns, *name};
  } else if (const auto* reading = std::get_if<trace::Counter>(&event)) {
    const trace::Track& track = defined[reading->track];
    if (track.pid == 0 && track.clock == 0 && readings_.size() < kMaxOfAKind)
      readings_[{reading->track, reading->name}] = {slice_ns, *reading};
  }
}

// A program may make a context for each request. But one that has long been idle may be used again,
// so the newest of the old ones stay.
void LastingFacts::forget_old_contexts(std::uint64_t ns) {
  constexpr std::size_t kMaxIdle = 64;
  std::vector<std::pair<std::uint64_t, trace::ContextId>> idle;
  for (const auto& [id, context] : contexts_) {
    if (id != 0 && context.last_used_ns < ns) idle.emplace_back(context.last_used_ns, id);
  }
  std::ranges::sort(idle, std::greater());
  for (std::size_t place = kMaxIdle; place < idle.size(); ++place)
    contexts_.erase(idle[place].second);
}

std::string LastingFacts::sum_up_before(std::uint64_t ns, trace::Writer& writer) {
  forget_old_contexts(ns);
  trace::ChunkEncoder chunk;
  chunk.add(trace::Property{.key = writer.intern(facts::kHistoryBegin),
                            .number = static_cast<std::int64_t>(ns)},
            writer.definitions());
  const auto add_old = [&](const auto& dated_facts) {
    for (const auto& [key, dated] : dated_facts) {
      if (dated.ns < ns) chunk.add(dated.fact, writer.definitions());
    }
  };
  for (const auto& [id, context] : contexts_) add_old(context.properties);
  add_old(notes_);
  add_old(thread_names_);
  for (auto& [key, reading] : readings_) reading.fact.time = ns;
  add_old(readings_);
  return chunk.payload();
}

}  // namespace lmprof::record
