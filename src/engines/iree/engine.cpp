// Describes IREE's Python runtime, and the shortfin server that runs on it.
#include "engines/engine.h"

#include <charconv>
#include <set>

namespace lmprof::engines::iree {
namespace {

// The compiler names a dispatch after its costliest op, with that op's loops and types:
// "decode_bs4$async_dispatch_7_matmul_4x128x256_f16xf16xf32".
struct Dispatch {
  std::string_view op;
  std::vector<std::uint64_t> loops;  // 0 for one whose length is only known when it runs
};

std::optional<Dispatch> dispatch_named(std::string_view name) {
  constexpr std::string_view kBeforeNumber = "_dispatch_";
  const std::size_t number = name.find(kBeforeNumber);
  if (number == std::string_view::npos) return std::nullopt;
  const std::size_t gap = name.find('_', number + kBeforeNumber.size());
  if (gap == std::string_view::npos) return std::nullopt;
  name.remove_prefix(gap + 1);
  const auto starts_loop = [&](std::size_t place) {
    return place < name.size() &&
           (name[place] == 'D' || (name[place] >= '0' && name[place] <= '9'));
  };
  std::size_t place = name.find('_');
  while (place != std::string_view::npos && !starts_loop(place + 1))
    place = name.find('_', place + 1);
  Dispatch dispatch{name.substr(0, place), {}};
  while (place != std::string_view::npos && starts_loop(place + 1)) {
    std::from_chars(&name[place + 1], name.data() + name.size(), dispatch.loops.emplace_back());
    place = name.find_first_of("x_", place + 1);
    if (place != std::string_view::npos && name[place] == '_') break;
  }
  return dispatch;
}

bool is_contraction(std::string_view op) {
  static const std::set<std::string_view> kOps = {
      "matmul", "matmul_like", "matmul_transpose_a", "matmul_transpose_b", "matvec", "matvec_like",
      "mmt4d",  "vecmat"};
  constexpr std::string_view kBatch = "batch_";
  return kOps.contains(op.starts_with(kBatch) ? op.substr(kBatch.size()) : op);
}

// A GPU's kernel has only its name.
std::optional<OpTraits> dispatch_traits(std::string_view op, std::string_view name) {
  static const std::set<std::string_view> kUnfused = {"broadcast",
                                                      "elementwise",
                                                      "elementwise_broadcast",
                                                      "elementwise_transpose",
                                                      "gather",
                                                      "reduction",
                                                      "scatter",
                                                      "slow_memcpy",
                                                      "transpose"};
  const std::optional<Dispatch> dispatch = dispatch_named(name);
  if (dispatch) op = dispatch->op;
  if (is_contraction(op)) return OpTraits{.multiplies = true};
  if (op == "attention" || op == "online_attention")
    return OpTraits{.attends = true, .is_fused_attention = true};
  if (!dispatch || !kUnfused.contains(op)) return std::nullopt;
  const bool reduces = op == "reduction" && !dispatch->loops.empty();
  return OpTraits{.stands_alone = true, .sums_over = reduces ? dispatch->loops.back() : 0};
}

// The bytes are not known. The compiler may fuse the unpacking of quantised weights into the
// dispatch, and the name then has the type that they are unpacked to.
std::optional<OpCost> dispatch_cost(const trace::Kernel& kernel, double /*positions*/,
                                    const trace::Definitions& defined) {
  const std::optional<Dispatch> dispatch = dispatch_named(defined[kernel.name]);
  if (!dispatch || !is_contraction(dispatch->op) || dispatch->loops.empty()) return std::nullopt;
  double flops = 2;
  for (const std::uint64_t length : dispatch->loops) flops *= static_cast<double>(length);
  return flops > 0 ? std::optional(OpCost{.flops = flops}) : std::nullopt;
}

}  // namespace

Engine describe() {
  return {.name = "IREE",
          .is_seen_in_python = true,
          .ops = {.traits_of = dispatch_traits, .cost_of = dispatch_cost}};
}

}  // namespace lmprof::engines::iree
