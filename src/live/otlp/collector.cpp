// Follows the "OTLP/HTTP" part of opentelemetry-proto's specification for the answers, and
// "OpenTelemetry Protocol Exporter" of opentelemetry-specification for the URL and the variables.
#include "live/otlp/collector.h"

#include <protozero/pbf_reader.hpp>

#include <charconv>
#include <ctime>
#include <regex>

#include "report/wording.h"

namespace lmprof::live::otlp {
namespace {

constexpr char kProtobuf[] = "application/x-protobuf";
constexpr char kTracesPath[] = "/v1/traces";
constexpr char kWrongPlace[] = " Check that it is the OTLP/HTTP port, usually 4318.";

struct Setting {
  std::string variable;
  std::string value;
};

// The variable for traces goes before the one for all signals. An empty one is not set.
Setting setting(const std::string& name) {
  for (const std::string prefix : {"OTEL_EXPORTER_OTLP_TRACES_", "OTEL_EXPORTER_OTLP_"}) {
    const char* value = std::getenv((prefix + name).c_str());
    if (value != nullptr && *value != '\0') return {prefix + name, value};
  }
  return {};
}

std::string file_setting(const std::string& name) {
  const Setting file = setting(name);
  if (file.value.empty() || access(file.value.c_str(), R_OK) == 0) return file.value;
  throw std::runtime_error(file.variable + " names no file that can be read. Give a PEM file.");
}

std::optional<int> whole_number_in(const std::string& text) {
  int number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  const bool is_one = error == std::errc() && end == text.data() + text.size() && number >= 0;
  return is_one ? std::optional(number) : std::nullopt;
}

std::chrono::milliseconds timeout_setting() {
  const Setting timeout = setting("TIMEOUT");
  const std::optional<int> ms = timeout.value.empty() ? 10'000 : whole_number_in(timeout.value);
  if (!ms) throw std::runtime_error(timeout.variable + " is no time. Give milliseconds, as 10000.");
  return *ms > 0 ? std::chrono::milliseconds(*ms) : std::chrono::hours(24);  // 0 means no limit
}

httplib::Headers headers_setting() {
  const std::string variable = setting("HEADERS").variable;
  const std::regex token("[-!#$%&'*+.^_`|~0-9A-Za-z]+");
  httplib::Headers headers;
  for (const auto& [name, value] : exporters::pairs_in_variable(variable)) {
    if (!std::regex_match(name, token) || report::printable(value) != value) {
      throw std::runtime_error(variable +
                               " has a character that no header may have. Write it as "
                               "name=value,name=value.");
    }
    headers.emplace(name, value);
  }
  return headers;
}

std::unique_ptr<httplib::ClientImpl> secure_client(const std::string& host, int port) {
#ifdef CPPHTTPLIB_OPENSSL_SUPPORT
  auto client = std::make_unique<httplib::SSLClient>(host, port, file_setting("CLIENT_CERTIFICATE"),
                                                     file_setting("CLIENT_KEY"));
  if (!client->is_valid()) {
    throw std::runtime_error(
        "OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE and _CLIENT_KEY are no pair of PEM files. Check "
        "both.");
  }
  if (const std::string trusted = file_setting("CERTIFICATE"); !trusted.empty())
    client->set_ca_cert_path(trusted);
  return client;
#else
  throw std::runtime_error("this cpp-httplib has no TLS. Send to a local collector over http.");
#endif
}

// The header has seconds, or a date.
std::chrono::seconds retry_after(const httplib::Response& response) {
  constexpr std::int64_t kLongest = 3600;
  const std::string text = response.get_header_value("Retry-After");
  std::tm date{};
  const std::int64_t seconds = strptime(text.c_str(), "%a, %d %b %Y %T GMT", &date) != nullptr
                                   ? timegm(&date) - std::time(nullptr)
                                   : whole_number_in(text).value_or(0);
  return std::chrono::seconds(std::clamp<std::int64_t>(seconds, 0, kLongest));
}

struct Complaint {
  std::uint64_t rejected = 0;
  std::string message;
};

// A failure's body is a `Status`, and a success may hold an `ExportTracePartialSuccess` in its
// field 1. Both have a number in field 1, and a message in field 2.
Complaint complaint_in(const std::string& body, bool is_success) {
  using enum protozero::pbf_wire_type;
  Complaint complaint;
  try {
    protozero::pbf_reader fields(body);
    if (is_success)
      fields = fields.next(1, length_delimited) ? fields.get_message() : protozero::pbf_reader();
    if (auto first = fields; first.next(1, varint)) complaint.rejected = first.get_uint64();
    if (fields.next(2, length_delimited)) complaint.message = fields.get_string();
  } catch (const protozero::exception&) {
    return {};  // a proxy may answer in its own way, and the status then has to do
  }
  return complaint;
}

}  // namespace

Collector::Collector(const std::string& url) : headers_(headers_setting()) {
  constexpr std::size_t kLongestUrl = 2000;
  if (url.find_first_of("@?") != std::string::npos) {
    throw std::runtime_error(
        "the URL has a user or a query, which other users could read. Put credentials in "
        "OTEL_EXPORTER_OTLP_HEADERS.");
  }
  const std::regex form(
      R"(((https?)://(?:\[([0-9A-Fa-f:.]+)\]|([-\w.]+))(?::(\d{1,5}))?)(/[!-~]*)?)");
  std::smatch parts;
  const bool is_url = url.size() <= kLongestUrl && url.find('#') == std::string::npos &&
                      std::regex_match(url, parts, form);
  const bool is_secure = is_url && parts[2] == "https";
  if (is_url) port_ = whole_number_in(parts[5]).value_or(is_secure ? 443 : 80);
  if (port_ < 1 || port_ > 65535)
    throw std::runtime_error("that is no collector's URL. Give one such as http://localhost:4318.");
  path_ = parts[6];
  if (path_.ends_with('/')) path_.pop_back();
  if (!path_.ends_with(kTracesPath)) path_ += kTracesPath;
  url_ = parts.str(1) + path_;

  const std::string host = parts.str(3) + parts.str(4);
  client_ =
      is_secure ? secure_client(host, port_) : std::make_unique<httplib::ClientImpl>(host, port_);
  const std::chrono::milliseconds timeout = timeout_setting();
  client_->set_connection_timeout(timeout);
  client_->set_read_timeout(timeout);
  client_->set_write_timeout(timeout);
  client_->set_keep_alive(true);
  client_->set_tcp_nodelay(true);
  client_->set_url_encode(false);
}

// A collector may repeat the credentials that it refuses.
std::string Collector::quote(const std::string& message) const {
  constexpr std::size_t kLongest = 200;
  if (message.empty() || !headers_.empty()) return "";
  return " It said \"" + report::printable(message.substr(0, kLongest)) + "\".";
}

Receipt Collector::receipt_for(httplib::Error error) const {
  using enum Receipt::Kind;
  constexpr int kGrpcPort = 4317;
  switch (error) {
    case httplib::Error::Connection:
    case httplib::Error::ConnectionTimeout:
      return {kUnreachable, "the collector can't be reached. Check the URL, and that it runs."};
    case httplib::Error::SSLConnection:
      return {kUnreachable, "the collector made no TLS connection. It may need http://."};
    case httplib::Error::SSLLoadingCerts:
    case httplib::Error::SSLServerVerification:
      return {kUnreachable,
              "the collector's certificate is not trusted for that host. Name its authority's in "
              "OTEL_EXPORTER_OTLP_CERTIFICATE."};
    default:
      return {kUnanswered, std::string("the collector gave no answer, but may have got them.") +
                               (port_ == kGrpcPort ? kWrongPlace : "")};
  }
}

Receipt Collector::receipt_for(const httplib::Response& response, const std::string& body) const {
  using enum Receipt::Kind;
  const int status = response.status;
  const std::string type = response.get_header_value("Content-Type");
  const bool is_success = status / 100 == 2;
  const Complaint complaint =
      type.starts_with(kProtobuf) ? complaint_in(body, is_success) : Complaint();
  if (is_success && type.starts_with("text/html") && !body.empty())
    return {kRefused, std::string("the URL gave a web page.") + kWrongPlace};
  if (is_success && complaint.rejected == 0) return {};
  if (is_success)
    return {kTaken, "the collector rejected them." + quote(complaint.message), complaint.rejected};
  const std::string why =
      "the collector answered HTTP " + std::to_string(status) + "." + quote(complaint.message);
  if (status == 429 || status == 502 || status == 503 || status == 504)
    return {kTryLater, why, 0, retry_after(response)};
  // A redirection is not followed, since the headers would go along to another host.
  return {kRefused, why + (status == 401 || status == 403   ? " Check OTEL_EXPORTER_OTLP_HEADERS."
                           : status == 404 || status == 405 ? kWrongPlace
                           : status / 100 == 3              ? " Give the URL that it redirects to."
                                                            : "")};
}

Receipt Collector::post(const std::string& body) {
  constexpr std::size_t kLongestAnswer = 64 << 10;
  httplib::Request request;
  request.method = "POST";
  request.path = path_;
  request.headers = headers_;
  request.headers.erase("Content-Type");
  request.set_header("Content-Type", kProtobuf);
  if (!request.has_header("User-Agent")) request.set_header("User-Agent", "lmprof/" LMPROF_VERSION);
  request.body = body;
  std::string answer;
  request.content_receiver = [&](const char* data, std::size_t size, std::uint64_t, std::uint64_t) {
    answer.append(data, std::min(size, kLongestAnswer - answer.size()));
    return answer.size() < kLongestAnswer;
  };
  const httplib::Result result = client_->send(request);
  return result ? receipt_for(*result, answer) : receipt_for(result.error());
}

}  // namespace lmprof::live::otlp
