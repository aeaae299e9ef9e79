// Turns the totals of LiteRT's op profile into kernels, each call with its node's mean time.
#include "import/traces/litert_profile.h"

#include <algorithm>
#include <cmath>

#include "abi/layer_in.h"
#include "import/errors.h"
#include "trace/limits.h"

namespace lmprof::import {
namespace {

constexpr std::string_view kDelegated = "Delegate/";

// The profile also lists calls of the interpreter, as "AllocateTensors/0".
bool is_op(const LitertNode& node) { return !node.name.starts_with(node.type + "/"); }

// Such a node's time is that of its subgraph's nodes, which are listed too.
bool runs_subgraph(const LitertNode& node) {
  for (const std::string_view type :
       {"WHILE", "IF", "CALL_ONCE", "STABLEHLO_COMPOSITE", "STABLEHLO_WHILE", "STABLEHLO_CASE"}) {
    if (node.type.substr(0, node.type.find('/')) == type) return true;
  }
  return false;
}

bool is_delegated(const LitertNode& node) {
  return node.name.starts_with(kDelegated) || node.name.starts_with("[Delegate]");
}

// Such as "TfLiteGpuDelegateV2". An NPU's work is a node of the type DISPATCH_OP.
bool is_whole_delegate(const LitertNode& node) {
  return !is_delegated(node) &&
         (node.type.find("Delegate") != std::string::npos || node.type.starts_with("DISPATCH_OP") ||
          node.type.starts_with("LITERT_") || node.type == "DELEGATE");
}

std::string op_of(const LitertNode& node) {
  // Inside a delegate, only the name has the op, as in "Delegate/convolution:3".
  const std::string op =
      node.is_inside_delegate ? node.name.substr(0, node.name.rfind(':')) : node.type;
  return op.starts_with(kDelegated) ? op.substr(kDelegated.size()) : op;
}

trace::Kernel kernel_of(const LitertNode& node, const std::string& delegate, Conversion& out) {
  const std::string op = op_of(node);
  // The profile doesn't say whose a delegated op is. XNNPACK's name their layout, as in "Add (ND)".
  const bool is_xnnpack = is_delegated(node) ? op.find(" (N") != std::string::npos
                                             : node.type.find("XNNPack") != std::string::npos;
  const std::string backend = is_xnnpack                ? "XNNPACK"
                              : is_whole_delegate(node) ? node.type
                              : is_delegated(node)      ? delegate
                                                        : "CPU";
  // One form names its nodes only "[Builtin]:3", and counts from 0 in each subgraph and partition.
  const bool is_nameless =
      node.name.starts_with("[Builtin]") || node.name.starts_with("[Delegate]");
  const std::string name = is_nameless ? op : node.name;
  return {.name = out.name(node.subgraph.empty() ? name : node.subgraph + " " + name),
          .op = out.name(op),
          .layer = abi::layer_in(node.name),
          .device = out.name(is_xnnpack ? "CPU" : backend),
          .backend = out.name(backend),
          .opaque = is_whole_delegate(node)};
}

// The delegate's nodes as one, less the time of the ops that are listed inside them. Gives nothing
// if the nodes must stay whole: the profile doesn't say which node holds which ops, and ops that
// take longer than their nodes are not in microseconds.
std::optional<LitertNode> rest_of_delegate(const LitertProfile& profile) {
  LitertNode rest;
  double inside_us = 0;
  double rounding_us = 0;
  for (const LitertNode& node : profile.nodes) {
    if (node.is_inside_delegate) {
      inside_us += node.total_us;
      rounding_us += static_cast<double>(node.calls);
    } else if (is_whole_delegate(node)) {
      if (!rest.type.empty() && rest.type != node.type) return std::nullopt;
      rest.type = rest.name = node.type;
      rest.calls += node.calls;
      rest.total_us += node.total_us;
    }
  }
  if (inside_us == 0 || rest.calls == 0 || inside_us > rest.total_us + rounding_us)
    return std::nullopt;
  rest.total_us = std::max(0.0, rest.total_us - inside_us);
  return rest;
}

void check_totals(const LitertProfile& profile) {
  constexpr double kLongestUs = 1e14;
  double calls = 0;
  double total_us = 0;
  for (const LitertNode& node : profile.nodes) {
    calls += static_cast<double>(node.calls);
    total_us += node.total_us;
    if (!(node.total_us >= 0 && total_us < kLongestUs))
      refuse("the time of a {} node is impossible. Save the profile again.", node.type);
  }
  if (calls > trace::kMaxProfiledCalls) {
    refuse_past_limit("the number of ops that ran", trace::kMaxProfiledCalls, "calls",
                      "Profile fewer runs.");
  }
}

}  // namespace

void convert_litert_profile(const LitertProfile& profile, Conversion& conversion) {
  check_totals(profile);
  const std::optional<LitertNode> rest = rest_of_delegate(profile);
  const std::string delegate = rest ? rest->type : "delegate";

  const trace::TrackId thread = conversion.thread("LiteRT", "main");
  std::int64_t now_ns = 0;
  const auto add = [&](const LitertNode& node, const trace::Kernel& kernel) {
    const Range calls{thread, kernel.name, now_ns, std::llround(node.total_us * 1000)};
    conversion.add_calls({Work::Kind::kKernel, conversion.kernel(kernel), calls}, node.calls);
    now_ns = calls.end();
  };
  for (const LitertNode& node : profile.nodes) {
    const bool is_listed_twice =
        runs_subgraph(node) || (rest ? is_whole_delegate(node) : node.is_inside_delegate);
    if (is_op(node) && !is_listed_twice && node.calls > 0)
      add(node, kernel_of(node, delegate, conversion));
  }
  if (rest) {
    trace::Kernel kernel = kernel_of(*rest, delegate, conversion);
    kernel.opaque = false;
    add(*rest, kernel);
  } else if (std::ranges::any_of(profile.nodes, &LitertNode::is_inside_delegate)) {
    conversion.note(
        "The ops inside the delegates are left out: the profile doesn't say whose they are, or has "
        "them in another unit, such as cycles.");
  }
  conversion.note(
      "LiteRT's profile has only each node's total, in whole microseconds a call. So every call "
      "gets the mean, and a timeline shows them node by node, not as they ran.");
  if (profile.follows_others)
    conversion.note("The file has several of LiteRT's profiles. Only the last was read.");
  conversion.lose("node(s) missing from their table", profile.missing_nodes);
  conversion.set_source("LiteRT");
  conversion.finish(profile.is_cut);
}

}  // namespace lmprof::import
