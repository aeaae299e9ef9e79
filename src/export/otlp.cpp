// `export --to otlp`: writes each request as an OpenTelemetry span under the GenAI conventions. The
// bytes are the body of an OTLP/HTTP request, `ExportTraceServiceRequest`.
#include "export/otlp.h"

#include <protozero/pbf_builder.hpp>

#include <map>
#include <random>

#include "export/export.h"
#include "export/valid_utf8.h"
#include "facts/facts.h"
#include "schema/tables.h"

namespace lmprof::exporters {
namespace otlp {
namespace {

using analysis::kNsPerMs;
using analysis::Properties;
using analysis::RequestRow;
using analysis::Value;
using protozero::pbf_builder;

// The field numbers of trace.proto, resource.proto and common.proto.
enum class Root : protozero::pbf_tag_type { kResourceSpans = 1 };
enum class ResourceSpans : protozero::pbf_tag_type { kResource = 1, kScopeSpans = 2 };
enum class Resource : protozero::pbf_tag_type { kAttribute = 1 };
enum class ScopeSpans : protozero::pbf_tag_type { kScope = 1, kSpan = 2 };
enum class Scope : protozero::pbf_tag_type { kName = 1 };
enum class Span : protozero::pbf_tag_type {
  kTraceId = 1,
  kSpanId = 2,
  kParentId = 4,
  kName = 5,
  kKind = 6,
  kStartNs = 7,
  kEndNs = 8,
  kAttribute = 9,
};
enum class KeyValue : protozero::pbf_tag_type { kKey = 1, kValue = 2 };
enum class AnyValue : protozero::pbf_tag_type { kText = 1, kInteger = 3, kDouble = 4 };

// The conventions' kind for a model that runs in the observed process.
constexpr std::int32_t kInternal = 1;
// The probe sees tokens, and not the chat that they may have come from.
constexpr char kOperation[] = "text_completion";

// Leaves out what is unknown.
template <class Message>
void add_attribute(pbf_builder<Message>& message, const std::string& key, const Value& value) {
  if (std::holds_alternative<std::monostate>(value)) return;
  pbf_builder<KeyValue> pair(message, Message::kAttribute);
  pair.add_string(KeyValue::kKey, key);
  pbf_builder<AnyValue> any(pair, KeyValue::kValue);
  if (const auto* text = std::get_if<std::string>(&value))
    any.add_string(AnyValue::kText, valid_utf8(*text));
  if (const auto* integer = std::get_if<std::int64_t>(&value))
    any.add_int64(AnyValue::kInteger, *integer);
  if (const auto* number = std::get_if<double>(&value)) any.add_double(AnyValue::kDouble, *number);
}

// Ids must look random, since collectors sample by them. They follow from the request, so that a
// trace that is exported twice gives the same spans. Its number is no part of them, since that
// changes when `record --keep` drops older requests.
class Ids {
 public:
  Ids(std::uint64_t start_unix_ns, const RequestRow& request) {
    std::seed_seq seed{start_unix_ns, start_unix_ns >> 32,
                       static_cast<std::uint64_t>(request.sequence), request.prompt_tokens};
    random_.seed(seed);
  }

  std::string next() {
    const std::uint64_t id = random_();
    return {reinterpret_cast<const char*>(&id), sizeof(id)};
  }

 private:
  std::mt19937_64 random_;
};

class Encoder {
 public:
  explicit Encoder(const analysis::Summary& summary)
      : summary_(&summary), table_(schema::table_by("request", summary)) {
    for (const analysis::Segment& segment : summary.segments)
      settings_[segment.number] = segment.properties;
    for (const analysis::TokenRow& token : summary.tokens) {
      if (token.is_first) first_tokens_ms_.try_emplace(token.request, token.end_ms);
    }
  }

  OtlpBody encode() {
    std::string bytes;
    pbf_builder<Root> root(bytes);
    {
      pbf_builder<ResourceSpans> all(root, Root::kResourceSpans);
      add_resource(all);
      pbf_builder<ScopeSpans> spans(all, ResourceSpans::kScopeSpans);
      pbf_builder<Scope>(spans, ScopeSpans::kScope).add_string(Scope::kName, "lmprof");
      for (std::size_t place = 0; place < table_.rows.size(); ++place) add_request(spans, place);
    }
    return {std::move(bytes), spans_};
  }

 private:
  struct Family {
    Ids ids;
    std::string trace;
    std::string parent;
  };

  // Unsigned, since a damaged trace may make it overflow.
  std::uint64_t unix_ns(double ms) const {
    return static_cast<std::uint64_t>(*summary_->recording.start_unix_ns) +
           static_cast<std::uint64_t>(analysis::whole_number(ms * kNsPerMs));
  }

  void add_resource(pbf_builder<ResourceSpans>& all) const {
    const analysis::RecordingFacts& recording = summary_->recording;
    pbf_builder<Resource> resource(all, ResourceSpans::kResource);
    std::map<std::string, std::string> attributes = resource_from_variables();
    attributes.try_emplace(
        "service.name", recording.command.empty() ? "unknown_service" : recording.command.front());
    attributes.try_emplace("host.cpu.model.name",
                           analysis::text_of(recording.properties, facts::kCpu));
    for (const auto& [key, text] : attributes)
      add_attribute(resource, valid_utf8(key), analysis::cell(text));
  }

  // The first span of a family is the parent of the others.
  void begin_span(pbf_builder<Span>& span, Family& family, const std::string& name, double begin_ms,
                  double end_ms) {
    ++spans_;
    const std::string id = family.ids.next();
    span.add_bytes(Span::kTraceId, family.trace);
    span.add_bytes(Span::kSpanId, id);
    if (family.parent.empty()) {
      family.parent = id;
    } else {
      span.add_bytes(Span::kParentId, family.parent);
    }
    span.add_string(Span::kName, valid_utf8(name));
    span.add_enum(Span::kKind, kInternal);
    span.add_fixed64(Span::kStartNs, unix_ns(begin_ms));
    span.add_fixed64(Span::kEndNs, unix_ns(end_ms));
  }

  static void add_usage(pbf_builder<Span>& span, const RequestRow& request) {
    // The conventions count cached tokens as input too.
    if (const std::optional<std::int32_t> reused = request.reused_tokens) {
      add_attribute(span, "gen_ai.usage.input_tokens",
                    analysis::cell(request.prompt_tokens + static_cast<std::uint64_t>(*reused)));
      add_attribute(span, "gen_ai.usage.cache_read.input_tokens", analysis::cell(*reused));
    }
    add_attribute(span, "gen_ai.usage.output_tokens", analysis::cell(request.generated_tokens));
    if (request.first_token_ms) {
      add_attribute(span, "gen_ai.response.time_to_first_chunk",
                    (request.queued_ms.value_or(0) + *request.first_token_ms) / 1000);
    }
  }

  void add_request(pbf_builder<ScopeSpans>& spans, std::size_t place) {
    const RequestRow& request = summary_->requests[place];
    const Properties& settings = settings_[request.segment];
    std::string model = analysis::text_of(settings, facts::kModelFile);
    if (model.empty()) model = analysis::text_of(settings, facts::kModelName);
    Family family{{unix_ns(request.begin_ms), request}};
    family.trace = family.ids.next();
    family.trace += family.ids.next();
    const double arrival_ms = request.begin_ms - request.queued_ms.value_or(0);
    {
      pbf_builder<Span> span(spans, ScopeSpans::kSpan);
      begin_span(span, family, model.empty() ? kOperation : kOperation + (' ' + model), arrival_ms,
                 request.end_ms);
      add_attribute(span, "gen_ai.operation.name", kOperation);
      add_attribute(span, "gen_ai.provider.name",
                    analysis::cell(analysis::text_of(settings, facts::kEngine)));
      add_attribute(span, "gen_ai.request.model", analysis::cell(model));
      add_usage(span, request);
      for (std::size_t column = 0; column < table_.columns.size(); ++column)
        add_attribute(span, "lmprof." + table_.columns[column].key, table_.rows[place][column]);
    }
    const auto add_stage = [&](const char* name, double begin_ms, double end_ms) {
      // An empty stage uses up its id, so that the others keep theirs.
      if (end_ms <= begin_ms) return void(family.ids.next());
      pbf_builder<Span> span(spans, ScopeSpans::kSpan);
      begin_span(span, family, name, begin_ms, end_ms);
    };
    add_stage("queue", arrival_ms, request.begin_ms);
    if (const auto first = first_tokens_ms_.find(request.id); first != first_tokens_ms_.end()) {
      add_stage("first token", request.begin_ms, first->second);
      add_stage("later tokens", first->second, request.end_ms);
    }
  }

  const analysis::Summary* summary_;
  analysis::Table table_;  // its rows are those of `summary_->requests`
  std::map<int, Properties> settings_;
  std::map<std::uint32_t, double> first_tokens_ms_;
  std::uint64_t spans_ = 0;
};

}  // namespace
}  // namespace otlp

OtlpBody encode_otlp(const analysis::Summary& summary) {
  if (summary.requests.empty()) {
    throw NothingToExport(
        "The trace has no request, which is a prompt with its answer. Record while the engine "
        "generates.");
  }
  if (summary.recording.start_unix_ns.value_or(0) <= 0) {
    throw NothingToExport(
        "Spans need the time of day, and the trace has none. Record with `lmprof record`.");
  }
  return otlp::Encoder(summary).encode();
}

void write_otlp(std::ostream& out, const analysis::Summary& summary) {
  out << encode_otlp(summary).bytes;
}

}  // namespace lmprof::exporters
