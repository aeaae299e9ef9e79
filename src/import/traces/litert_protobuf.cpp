// Reads the op profile that LiteRT's benchmark writes with --op_profiling_output_mode=proto: the
// BenchmarkProfilingData of tflite/profiling/proto/profiling_info.proto.
#include <protozero/pbf_reader.hpp>

#include "import/traces/litert_profile.h"
#include "trace/limits.h"

namespace lmprof::import {
namespace {

using protozero::pbf_reader;
using protozero::pbf_wire_type;

enum Tag : std::uint8_t {
  kBenchmarkRuns = 3,
  kModelSubgraph = 1,
  kModelDelegate = 2,
  kGroupName = 1,
  kDelegateOp = 2,
  kSubgraphOp = 3,
  kOpType = 1,
  kOpMicroseconds = 2,
  kOpName = 5,
  kStatSum = 8,
  kStatCount = 9,
};

std::vector<pbf_reader> messages_in(pbf_reader message, Tag tag) {
  std::vector<pbf_reader> found;
  while (message.next(tag, pbf_wire_type::length_delimited)) found.push_back(message.get_message());
  return found;
}

std::string text_in(pbf_reader message, Tag tag) {
  return message.next(tag, pbf_wire_type::length_delimited) ? message.get_string() : "";
}

std::uint64_t count_in(pbf_reader message, Tag tag) {
  return message.next(tag, pbf_wire_type::varint) ? message.get_uint64() : 0;
}

void add_nodes(pbf_reader group, bool is_delegate, LitertProfile& profile) {
  const std::string subgraph =
      is_delegate ? "" : text_in(group, kGroupName).substr(0, kLongestSubgraphName);
  for (const pbf_reader& op : messages_in(group, is_delegate ? kDelegateOp : kSubgraphOp)) {
    const std::vector<pbf_reader> times = messages_in(op, kOpMicroseconds);
    if (times.empty()) continue;
    profile.nodes.push_back({subgraph, text_in(op, kOpType), text_in(op, kOpName),
                             count_in(times.back(), kStatCount),
                             static_cast<double>(count_in(times.back(), kStatSum)), is_delegate});
  }
}

}  // namespace

// The file has no signature, so it counts as a profile if all of it parses as one.
LitertProfile litert_profile_in_protobuf(InputFile& input) {
  // How the model's name, its start-up and its runs begin.
  constexpr std::string_view kFirstBytes = "\x0a\x12\x1a";
  if (input.peek(1).substr(0, 1).find_first_of(kFirstBytes) != 0) return {};
  const std::string_view bytes = input.peek(trace::kMaxProtobufBytes + 1);
  if (bytes.size() > trace::kMaxProtobufBytes) return {};
  LitertProfile profile;
  try {
    for (const pbf_reader& runs : messages_in({bytes.data(), bytes.size()}, kBenchmarkRuns)) {
      for (const Tag tag : {kModelSubgraph, kModelDelegate}) {
        for (const pbf_reader& group : messages_in(runs, tag))
          add_nodes(group, tag == kModelDelegate, profile);
      }
    }
  } catch (const protozero::exception&) {
    return {};
  }
  return profile;
}

}  // namespace lmprof::import
