// Drives `lmprof bench`: starts and stops the server, sends each turn, and journals the answers so
// that an interrupted run can resume.
#include "experiment/bench/replay.h"

#include <fmt/format.h>

#include <deque>

#include "experiment/bench/addresses.h"
#include "experiment/bench/conversations.h"
#include "experiment/harness/metrics.h"
#include "report/sentences/setup.h"
#include "report/wording.h"
#include "targets/interrupts.h"
#include "trace/reader.h"

namespace lmprof::bench {
namespace {

using Clock = std::chrono::steady_clock;
using Entry = harness::Journal::Entry;

double seconds_since(Clock::time_point begin) {
  return std::chrono::duration<double>(Clock::now() - begin).count();
}

Entry entry_of(const Turn& turn) {
  Entry entry = {{"server_start", std::to_string(turn.server_start)}, {"answer", turn.answer.text}};
  const auto add = [&](const char* key, const auto& value) {
    if (value) entry[key] = fmt::format("{}", *value);
  };
  add("first_ms", turn.answer.first_ms);
  add("last_ms", turn.answer.last_ms);
  add("prompt_tokens", turn.answer.prompt_tokens);
  add("generated_tokens", turn.answer.generated_tokens);
  return entry;
}

void restore(const Entry& entry, Turn& turn) {
  const auto read = [&]<class T>(const char* key, std::optional<T>& value) {
    if (entry.contains(key)) value = static_cast<T>(std::stod(entry.at(key)));
  };
  turn.server_start = std::stoi(entry.at("server_start"));
  turn.answer.text = entry.at("answer");
  read("first_ms", turn.answer.first_ms);
  read("last_ms", turn.answer.last_ms);
  read("prompt_tokens", turn.answer.prompt_tokens);
  read("generated_tokens", turn.answer.generated_tokens);
}

std::vector<Pace> paces_of(std::span<const Turn> turns, const analysis::Summary& summary) {
  std::vector<Pace> paces;
  const analysis::Segment* main = harness::main_segment(summary);
  for (const analysis::TokenRow& token : summary.tokens) {
    if (token.is_first || main == nullptr || token.segment != main->number) continue;
    paces.push_back({(token.end_ms - summary.tokens.front().end_ms) / 1000, token.latency_ms,
                     static_cast<double>(token.depth.value_or(0)), token.temperature_c,
                     token.cpu_mhz});
  }
  if (!paces.empty()) return paces;
  for (const Turn& turn : turns) {
    if (!turn.decode_per_second) continue;
    paces.push_back({turn.begin_s, 1000 / *turn.decode_per_second,
                     static_cast<double>(turn.prompt_tokens.value_or(0)) +
                         static_cast<double>(turn.generated_tokens.value_or(0)) / 2});
  }
  return paces;
}

std::vector<Conversation> chosen_conversations(const Request& request) {
  std::vector<Conversation> all = read_conversations(request.conversations);
  all.resize(std::min(all.size(), request.max_conversations.value_or(all.size())));
  return all;
}

class Replay {
 public:
  Replay(const Request& request, const std::string& argv0)
      : request_(&request),
        conversations_(chosen_conversations(request)),
        command_{request.command},
        testbed_(request.target, command_, argv0),
        addresses_(addresses_of(request)),
        // A sustained load never resumes, since the device has cooled in the meantime. Nor does a
        // running server, which may have changed.
        journal_(
            {request.state.folder, request.state.is_fresh || request.sustain_s || request.pid},
            "bench", identity(), [this] { return harness::stamps_of({&testbed_}, {command_}); },
            progress_) {
    for (const harness::Testbed::Address& address : addresses_) {
      chats_.emplace_back(
          Chat::Settings{testbed_.reach(address), api_key_of(command_), request.model,
                         request.max_tokens, request.conditions.timeout_s},
          argv0);
    }
  }

  Result run() {
    try {
      hold_conversations();
    } catch (const std::runtime_error& error) {
      result_.failure = error.what();
    }
    try {
      stop_server();
    } catch (const std::runtime_error& error) {
      result_.notes.push_back(std::string("The trace is missing: ") + error.what());
    }
    if (result_.failure.empty()) journal_.close();
    measure();
    return result_;
  }

 private:
  std::string identity() const {
    std::string text =
        fmt::format("{} {} {} {} {} {} {} {}", command_.typed(), testbed_.name(),
                    request_->model.value_or(""), request_->max_tokens, request_->restarts,
                    request_->sustain_s.value_or(0), request_->level, request_->conditions.text());
    // The text identifies a journal on disk, so it must stay the same for the same conversations.
    for (const Conversation& conversation : conversations_) {
      text += '\0';
      for (const Message& message : conversation) {
        if (message.is_prompt() || &message != &conversation.front())
          text += message.is_prompt() ? '\1' : '\2';
        text += message.content;
      }
    }
    return text;
  }

  harness::RunFiles server_files(int start) const {
    return journal_.files(fmt::format("server-{}", start));
  }

  bool is_time_up() const {
    return request_->sustain_s && server_ && seconds_since(ready_at_) >= *request_->sustain_s;
  }

  void hold_conversations() {
    std::size_t turns = 0;
    for (const Conversation& conversation : conversations_)
      turns += std::ranges::count_if(conversation, &Message::is_prompt);
    progress_.begin("Turn", turns, request_->sustain_s);
    for (std::size_t done = 0; request_->sustain_s ? !is_time_up() : done < conversations_.size();
         ++done) {
      hold(conversations_[done % conversations_.size()], done + 1);
      if (request_->restarts) stop_after_a_reading();
    }
    stop_after_a_reading();
  }

  // Waits one period of the slowest sensors first, or a short last turn would come after their last
  // samples.
  void stop_after_a_reading() {
    constexpr double kLongestPeriodS = 0.6;
    if (server_) server_->ends_within(kLongestPeriodS);
    stop_server();
  }

  void hold(const Conversation& conversation, std::size_t number) {
    std::vector<Message> messages;
    std::size_t prompts = 0;
    for (const Message& message : conversation) {
      if (is_time_up()) break;
      messages.push_back(message);
      if (!message.is_prompt()) continue;
      Turn turn{number, ++prompts};
      const std::string key = fmt::format("turn-{}-{}", number, turn.turn);
      const std::optional<Entry> finished = journal_.find(key);
      if (finished) {
        restore(*finished, turn);
      } else {
        if (!server_ || (turn.turn == 1 && !request_->sustain_s))
          testbed_.cool(request_->conditions, progress_);
        if (!server_) start_server();
        take_turn(messages, turn);
        journal_.add(key, entry_of(turn));
      }
      messages.push_back({"assistant", turn.answer.text});
      result_.turns.push_back(std::move(turn));
      progress_.advance(finished.has_value());
    }
  }

  void take_turn(const std::vector<Message>& messages, Turn& turn) {
    progress_.show(fmt::format("conversation {}", turn.conversation));
    turn.server_start = starts_;
    turn.begin_s = seconds_since(ready_at_);
    try {
      turn.answer = chats_[answering_].answer(messages);
    } catch (const std::runtime_error& error) {
      targets::throw_if_interrupted();
      const bool has_ended = server_->ends_within(1);
      const std::string ending =
          has_ended ? " The server " + harness::ending_text(stop_server()) + "." : "";
      stop_server();
      throw std::runtime_error(fmt::format("turn {} of conversation {} failed: {}.{} {}", turn.turn,
                                           turn.conversation, error.what(), ending,
                                           server_files(starts_).log_text()));
    }
  }

  std::string address_text(std::size_t place) const {
    return fmt::format("{}:{}", addresses_[place].host, addresses_[place].port);
  }

  void refuse_another_server() {
    // If an earlier lmprof was killed, its server gets five seconds to stop, so wait for that.
    int patience = std::filesystem::exists(server_files(1).log()) ? 16 : 0;
    for (std::size_t place = 0; place < chats_.size(); ++place) {
      while (chats_[place].is_anything_there()) {
        if (patience-- <= 0) {
          throw std::runtime_error(
              fmt::format("another server already answers at {} on {}. Stop it, or give this one "
                          "another --port.",
                          address_text(place), testbed_.name()));
        }
        targets::sleep_unless_interrupted(0.5);
      }
    }
  }

  // Empty once the server is ready at one of its addresses.
  std::string why_not_ready() {
    // The trace appears once the hooks are in place.
    if (request_->pid && !std::filesystem::exists(server_files(starts_).trace()))
      return "it is not being recorded";
    std::vector<std::string> reasons;
    for (answering_ = 0; answering_ < chats_.size(); ++answering_) {
      const std::string why = chats_[answering_].why_not_ready();
      if (why.empty()) return {};
      reasons.push_back(fmt::format("at {}, {}", address_text(answering_), why));
    }
    return report::join(reasons, "; ");
  }

  void start_server() {
    if (!request_->pid) refuse_another_server();
    // Number on from the journaled turns, since an interrupted run may have left no server files.
    if (!result_.turns.empty()) starts_ = result_.turns.back().server_start;
    progress_.show("starting the server");
    server_ = std::make_unique<harness::Recording>(testbed_, command_, request_->level,
                                                   request_->conditions.start,
                                                   server_files(++starts_), request_->pid);
    const Clock::time_point begin = Clock::now();
    for (std::string why = "it has not started"; !why.empty(); why = why_not_ready()) {
      const bool has_ended = server_->ends_within(0.2);
      if (!has_ended && seconds_since(begin) < request_->ready_timeout_s) continue;
      const int exit_code = stop_server();
      throw std::runtime_error(
          (has_ended ? (request_->pid ? "the recorder " : "the server ") +
                           harness::ending_text(exit_code) + " before it was ready. "
                     : fmt::format("the server was not ready after {}: {}. Check --port, "
                                   "or allow a longer --ready-timeout. ",
                                   harness::duration_text(request_->ready_timeout_s), why)) +
          server_files(starts_).log_text());
    }
    journal_.forget_outputs();
    ready_at_ = Clock::now();
    if (request_->sustain_s) progress_.begin("Turn", 0, request_->sustain_s);
  }

  int stop_server() {
    const std::unique_ptr<harness::Recording> server = std::move(server_);
    return server ? server->finish() : 0;
  }

  void measure() {
    std::vector<Turn>& turns = result_.turns;
    for (auto first = turns.begin(); first != turns.end();) {
      const auto end = std::find_if(first, turns.end(), [&](const Turn& turn) {
        return turn.server_start != first->server_start;
      });
      const std::filesystem::path trace = server_files(first->server_start).trace();
      analysis::Summary summary;
      if (trace::looks_like_trace(trace)) {
        summary = harness::summary_of(trace);
        result_.traces.push_back(trace);
        if (!summary.is_empty()) result_.setup = report::setup_lines(summary);
      }
      for (const std::string& note : summary.recording.notes) {
        if (std::find(result_.notes.begin(), result_.notes.end(), note) == result_.notes.end())
          result_.notes.push_back(note);
      }
      measure_turns({first, end}, summary);
      if (request_->sustain_s) result_.sustain = sustain_of(paces_of({first, end}, summary));
      if (first->turn > 1) {
        result_.notes.push_back(
            fmt::format("The server was started again before turn {} of conversation {}, and had "
                        "no cache for it.",
                        first->turn, first->conversation));
      }
      first = end;
    }
  }

  const Request* request_;
  std::vector<Conversation> conversations_;
  harness::Command command_;
  harness::Progress progress_;
  harness::Testbed testbed_;
  std::vector<harness::Testbed::Address> addresses_;
  std::deque<Chat> chats_;  // one for each address
  std::size_t answering_ = 0;
  harness::Journal journal_;
  std::unique_ptr<harness::Recording> server_;
  int starts_ = 0;
  Clock::time_point ready_at_;
  Result result_;
};

}  // namespace

Result replay(const Request& request, const std::string& argv0) {
  return Replay(request, argv0).run();
}

}  // namespace lmprof::bench
