// Builds the tables of `lmprof bench`: each turn, the spread over turns, and speed over time.
#include "experiment/bench/output.h"

#include <fmt/format.h>

#include "report/json_values.h"
#include "report/wording.h"
#include "stats/averages.h"

namespace lmprof::bench {
namespace {

using analysis::row;
using analysis::Table;
using report::Json;
using enum analysis::ColumnKind;

std::optional<std::int64_t> whole(std::optional<double> value) {
  return value ? std::optional(analysis::whole_number(*value)) : std::nullopt;
}

Table turn_table(const Result& result) {
  Table table{{{"conversation", "Chat", kInteger},
               {"turn", "Turn", kInteger},
               {"load_ms", "Load ms", kMilliseconds},
               {"prompt_tokens", "Prompt", kInteger},
               {"reused_tokens", "Reused", kInteger},
               {"generated_tokens", "Answer", kInteger},
               {"first_token_ms", "First ms", kMilliseconds},
               {"prefill_tokens_per_second", "Prefill/s", kRate},
               {"decode_tokens_per_second", "Decode/s", kRate},
               {"prefill_j_per_token", "Prefill J/token", kRate},
               {"decode_j_per_token", "Decode J/token", kRate},
               {"peak_memory_bytes", "Memory", kBytes},
               {"temperature_c", "C", kRate}}};
  for (const Turn& turn : result.turns) {
    table.rows.push_back(row(turn.conversation, turn.turn, turn.load_ms, turn.prompt_tokens,
                             turn.reused_tokens, turn.generated_tokens, turn.first_token_ms,
                             turn.prefill_per_second, turn.decode_per_second,
                             turn.prefill_j_per_token, turn.decode_j_per_token,
                             whole(turn.memory_bytes), turn.temperature_c));
  }
  return table;
}

Table spread_table(const Result& result) {
  Table table{{{"what", "Over the turns"},
               {"median", "Median", kRate},
               {"min", "Least", kRate},
               {"max", "Most", kRate}}};
  const auto add = [&](const char* title, std::optional<double> Turn::*field, double unit = 1) {
    std::vector<double> values;
    for (const Turn& turn : result.turns) {
      if (turn.*field) values.push_back(*(turn.*field) / unit);
    }
    if (values.empty()) return;
    const auto [least, most] = std::minmax_element(values.begin(), values.end());
    table.rows.push_back(row(title, stats::median(values), *least, *most));
  };
  add("Load, ms", &Turn::load_ms);
  add("First token, ms", &Turn::first_token_ms);
  add("Prefill, tokens/s", &Turn::prefill_per_second);
  add("Decode, tokens/s", &Turn::decode_per_second);
  add("Prefill, J/token", &Turn::prefill_j_per_token);
  add("Decode, J/token", &Turn::decode_j_per_token);
  add("Peak memory, MiB", &Turn::memory_bytes, 1 << 20);
  add("Temperature, C", &Turn::temperature_c);
  return table;
}

Table window_table(const Sustain& sustain) {
  Table table{{{"begin_s", "From s", kRate},
               {"end_s", "To s", kRate},
               {"tokens_per_second", "Decode/s", kRate},
               {"percent_of_start", "Of the start", kPercent},
               {"temperature_c", "C", kRate},
               {"cpu_mhz", "CPU MHz", kNumber}}};
  for (const Sustain::Window& window : sustain.windows) {
    table.rows.push_back(row(window.begin_s, window.end_s, window.per_second,
                             100 * window.per_second / sustain.start_per_second,
                             window.temperature_c, window.cpu_mhz));
  }
  return table;
}

std::string sustain_line(const Sustain& sustain) {
  if (sustain.windows.empty())
    return "Too few tokens to tell whether speed sinks. Give a longer --sustain.";
  if (!sustain.first_slow_window) {
    return fmt::format("Speed did not sink beyond its scatter in {}: it ended at {:+.0f}%",
                       harness::duration_text(sustain.windows.back().end_s),
                       sustain.change_percent);
  }
  const Sustain::Window& window = sustain.windows[*sustain.first_slow_window];
  return fmt::format(
      "Speed sank after {}{}, and ended {:.0f}% below the start",
      harness::duration_text(window.begin_s),
      window.temperature_c ? fmt::format(", at {:.0f} C", *window.temperature_c) : "",
      -sustain.change_percent);
}

std::vector<std::string> notes_on(const Result& result) {
  std::vector<std::string> notes = result.notes;
  std::size_t untraced = 0;
  std::size_t miscounted = 0;
  for (const Turn& turn : result.turns) {
    if (!turn.is_traced) ++untraced;
    if (turn.answer.generated_tokens && turn.answer.generated_tokens != turn.generated_tokens)
      ++miscounted;
  }
  if (untraced > 0) {
    notes.push_back("The trace does not show " + report::counted(untraced, "turn") +
                    ". Their counts are the server's, and their times the client's.");
  }
  if (miscounted > 0) {
    notes.push_back("In " + report::counted(miscounted, "turn") +
                    ", the server's count of generated tokens is not the trace's. JSON has both.");
  }
  return notes;
}

}  // namespace

report::Document document_of(const Result& result) {
  constexpr std::size_t kMaxTurnsUnderLoad = 30;
  report::Document document{"lmprof bench"};
  document.add(report::Verdict{
      result.sustain ? sustain_line(*result.sustain)
                     : report::counted(result.turns.size(), "turn") +
                           (result.failure.empty() ? " replayed" : " finished before it stopped")});
  if (!result.setup.empty()) document.add(report::Code{report::join(result.setup, "\n")});
  document.add_notes(notes_on(result));
  if (const Table spread = spread_table(result); !spread.rows.empty()) document.add(spread);
  if (result.sustain && !result.sustain->windows.empty()) {
    document.add_table("Over time, with context depth evened out", window_table(*result.sustain));
    report::Plot plot{"seconds", "Decode, tokens/s", {}, true};
    for (const Sustain::Window& window : result.sustain->windows)
      plot.points.push_back({(window.begin_s + window.end_s) / 2, window.per_second, "", true});
    document.add(plot);
  }
  if (!result.sustain || result.turns.size() <= kMaxTurnsUnderLoad)
    document.add_table("Turns", turn_table(result));
  if (!result.traces.empty())
    document.add(report::Code{"Next: lmprof report " + targets::shell_word(result.traces.back())});
  return document;
}

std::string json_text_of(const Result& result) {
  Json turns = report::json_of(turn_table(result));
  for (std::size_t place = 0; place < turns.size(); ++place) {
    const Turn& turn = result.turns[place];
    turns[place]["source"] = turn.is_traced ? "trace" : "client";
    turns[place]["client_first_token_ms"] = report::or_null(turn.answer.first_ms);
    turns[place]["server_prompt_tokens"] = report::or_null(turn.answer.prompt_tokens);
    turns[place]["server_generated_tokens"] = report::or_null(turn.answer.generated_tokens);
  }
  Json root = {{"schema", report::kSchema},
               {"complete", result.failure.empty()},
               {"error", report::json_of(analysis::cell(result.failure))},
               {"turns", turns},
               {"sustain", nullptr},
               {"traces", result.traces},
               {"notes", notes_on(result)}};
  if (const std::optional<Sustain>& sustain = result.sustain;
      sustain && !sustain->windows.empty()) {
    root["sustain"] = {
        {"change_percent", sustain->change_percent},
        {"sank_after_s", sustain->first_slow_window
                             ? Json(sustain->windows[*sustain->first_slow_window].begin_s)
                             : Json()},
        {"windows", report::json_of(window_table(*sustain))}};
  }
  return report::text_of(root);
}

}  // namespace lmprof::bench
