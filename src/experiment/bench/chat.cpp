// Sends chat requests through the lmprof-request helper program and parses the streamed answers.
#include "experiment/bench/chat.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <fstream>

#include "report/json_values.h"
#include "report/text_table.h"
#include "targets/job.h"
#include "targets/logged_run.h"

namespace lmprof::bench {
namespace {

using report::Json;

constexpr int kOk = 200;
constexpr int kNotFound = 404;

// The value at a JSON pointer, or null if there is none.
Json at(const Json& root, const char* path) {
  const Json::json_pointer pointer(path);
  return root.is_structured() && root.contains(pointer) ? root[pointer] : Json();
}

std::string text_at(const Json& root, const char* path) {
  const Json value = at(root, path);
  return value.is_string() ? value.get<std::string>() : "";
}

std::string message_in(const std::string& body) {
  const Json root = Json::parse(body, nullptr, false);
  std::string message = body;
  for (const char* path : {"/detail", "/message", "/error", "/error/message"}) {
    if (!text_at(root, path).empty()) message = text_at(root, path);
  }
  message.erase(message.find_last_not_of(". \n") + 1);
  return report::shortened(message, 300);
}

// Adds one server-sent event to `answer`. Returns true if the event ends the answer.
bool add_event(double ms, const std::string& data, Answer& answer) {
  if (data.find("[DONE]") <= 1) return true;
  const Json event = Json::parse(data, nullptr, false);
  if (!at(event, "/error").is_null())
    throw std::runtime_error("in mid-stream, the server said: " + message_in(data));
  const std::string text = text_at(event, "/choices/0/delta/content");
  answer.text += text;
  // Reasoning and tool calls are generated tokens too, whatever field a server puts them in.
  const Json delta = at(event, "/choices/0/delta");
  const auto is_output = [](const auto& field) {
    const Json& value = field.value();
    return field.key() != "role" && (value.is_string() ? !value.template get<std::string>().empty()
                                                       : value.is_structured() && !value.empty());
  };
  const auto fields = delta.items();
  if (std::any_of(fields.begin(), fields.end(), is_output)) {
    answer.first_ms = answer.first_ms.value_or(ms);
    answer.last_ms = ms;
  }
  if (const Json count = at(event, "/usage/prompt_tokens"); count.is_number_integer())
    answer.prompt_tokens = count.get<std::int64_t>();
  if (const Json count = at(event, "/usage/completion_tokens"); count.is_number_integer())
    answer.generated_tokens = count.get<std::int64_t>();
  return !text_at(event, "/choices/0/finish_reason").empty();
}

}  // namespace

Chat::Chat(Settings settings, const std::string& argv0)
    : settings_(std::move(settings)),
      helper_(targets::own_libraries(argv0).parent_path().parent_path() / LMPROF_HOST_DIR /
              "lmprof-request") {}

std::string Chat::Response::body() const {
  std::string text;
  for (const auto& [ms, line] : lines) text += line + '\n';
  return text;
}

Chat::Response Chat::request(const std::string& path, const std::string& body) const {
  constexpr double kQuickAnswerS = 5;
  const std::filesystem::path input = scratch_.path() / "request";
  const std::filesystem::path output = scratch_.path() / "response";
  std::ofstream(input, std::ios::binary) << settings_.key << '\n' << body;
  const double silence_s = body.empty() ? kQuickAnswerS : std::ceil(settings_.timeout_s);
  targets::Job job({helper_, settings_.address.host, std::to_string(settings_.address.port), path,
                    fmt::format("{:.0f}", silence_s + 1), input},
                   targets::Job::Kind::kAnyProgram, output, output);
  if (!job.wait(silence_s))
    return {.failure = "the answer did not end within " + harness::duration_text(silence_s)};

  Response response;
  std::ifstream lines(output, std::ios::binary);
  for (std::string line; std::getline(lines, line);) {
    const std::string rest = line.substr(line.find(' ') + 1);
    if (line.starts_with("end ")) {
      response.status = std::stoi(rest);
      response.failure = rest.substr(rest.find(' ') + 1);
      return response;
    }
    response.lines.emplace_back(std::atof(line.c_str()), rest);
  }
  throw std::runtime_error("can't run " + helper_.string() + ": " + targets::last_lines(output) +
                           ". Install lmprof again, with the cpp-httplib library");
}

// llama-server lists its model while it is still loading it, and ollama has no /health.
std::string Chat::why_not_ready() {
  const auto error_line = [](const std::string& path, const Response& response) {
    return response.status == 0 ? "nothing answers"
                                : fmt::format("{} answers {}: {}", path, response.status,
                                              message_in(response.body()));
  };
  const Response health = request("/health");
  if (health.status != kOk && health.status != kNotFound) return error_line("/health", health);
  const Response models = request("/v1/models");
  if (health.status != kOk && models.status != kOk) return error_line("/v1/models", models);
  if (!settings_.model)
    settings_.model = text_at(Json::parse(models.body(), nullptr, false), "/data/0/id");
  return {};
}

Answer Chat::answer(const std::vector<Message>& messages) const {
  // Greedy, so that each replay holds the same conversation.
  Json body = {{"model", settings_.model.value_or("")},
               {"messages", Json::array()},
               {"max_tokens", settings_.max_tokens},
               {"temperature", 0},
               {"stream", true},
               {"stream_options", {{"include_usage", true}}}};
  for (const Message& message : messages)
    body["messages"].push_back({{"role", message.role}, {"content", message.content}});
  const Response response = request("/v1/chat/completions", report::text_of(body, -1));
  if (response.status != kOk && response.status != 0) {
    throw std::runtime_error(
        fmt::format("the server answered {}: {}", response.status, message_in(response.body())));
  }
  Answer answer;
  bool has_ended = false;
  for (const auto& [ms, line] : response.lines) {
    if (line.starts_with("error:"))
      throw std::runtime_error("in mid-stream, the server said: " + message_in(line.substr(6)));
    if (line.starts_with("data:") && add_event(ms, line.substr(5), answer)) has_ended = true;
  }
  if (has_ended) return answer;
  throw std::runtime_error(response.failure.empty() ? "the answer was no stream, or had no end"
                                                    : response.failure);
}

}  // namespace lmprof::bench
