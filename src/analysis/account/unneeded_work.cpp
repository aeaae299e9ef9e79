// Finds the work that gave the user nothing: tokens that were padding, evaluated before, or thrown
// away.
#include <set>

#include "analysis/account/books.h"

namespace lmprof::analysis {
namespace {

using enum Loses;
using List = std::vector<Avoidable>;

void add_repeated_tokens(const Books& books, List& list) {
  double seen = 0;
  double seen_ms = 0;
  for (const Phase* phase : books.phases) {
    for (const trace::SequenceTokens& part : phase->sequences) {
      const double tokens = repeated_tokens(part);
      seen += tokens;
      if (part.tokens > 0)
        seen_ms += phase->total_ms() * phase->share_of(part) * tokens / part.tokens;
    }
  }
  list.push_back({kUnneededWork,
                  "repeated prompts",
                  fmt::format("{:.0f} prompt tokens had been evaluated before.", seen),
                  seen_ms,
                  0,
                  false,
                  {"prompt-reprocessed"}});
  const PhaseTotal* decode = books.summary.totals.phase(kDecode);
  if (decode == nullptr || decode->evaluated_tokens <= decode->tokens) return;
  const bool drafts = books.summary.totals.drafts.offered > 0;
  list.push_back({kUnneededWork,
                  "tokens that were not new",
                  fmt::format("Decode evaluated {} tokens to make {}.", decode->evaluated_tokens,
                              decode->tokens),
                  decode->total_ms * (1 - static_cast<double>(decode->tokens) /
                                              static_cast<double>(decode->evaluated_tokens)),
                  0,
                  drafts,
                  {drafts ? "speculation-loss" : "cache-unused"}});
}

// A prompt needs the logits of its last token only, unless the program scores it.
void add_prompts_logits(const Books& books, List& list) {
  double outputs = 0;
  double batches = 0;
  for (const Phase* phase : books.phases) {
    if (books.defined[phase->name] != kPrefill) continue;
    for (const trace::SequenceTokens& part : phase->sequences) {
      outputs += std::max(part.outputs, 0);
      ++batches;
    }
  }
  const Totals& totals = books.summary.totals;
  if (outputs <= 2 * batches || totals.phase(kDecode) == nullptr) return;
  for (const PartTotal& part : totals.parts) {
    if (part.phase != kPrefill || part.part != engines::Part::kHead) continue;
    list.push_back({kUnneededWork, "logits for whole prompts",
                    fmt::format("In prefill the output head took {}, for {:.0f} tokens. Generating "
                                "needs only the last of each prompt.",
                                time_text(part.total_ms), outputs),
                    part.total_ms * (1 - batches / outputs)});
  }
}

void add_padding(const Books& books, List& list) {
  std::uint64_t tokens = 0;
  std::uint64_t padding = 0;
  double ms = 0;
  for (const Phase* phase : books.phases) {
    if (phase->padding == 0) continue;
    tokens += phase->tokens;
    padding += phase->padding;
    ms += phase->total_ms() * phase->padding / (1.0 * phase->tokens + phase->padding);
  }
  list.push_back({kUnneededWork,
                  "padding",
                  fmt::format("Batches with {} tokens also computed {} positions of padding.",
                              tokens, padding),
                  ms,
                  0,
                  false,
                  {"padding"}});
}

void add_tokens_past_the_end(const Books& books, List& list) {
  std::uint64_t tokens = 0;
  double ms = 0;
  for (const Phase* phase : books.phases) {
    for (const trace::SequenceTokens& part : phase->sequences) {
      if (!part.is_past_end) continue;
      tokens += part.tokens - part.discarded;
      ms += phase->total_ms() * phase->share_of(part);
    }
  }
  list.push_back({kUnneededWork,
                  "tokens past the answer's end",
                  fmt::format("The model gave its end token, and at least {} more tokens were "
                              "generated after it.",
                              tokens),
                  ms,
                  0,
                  false,
                  {"past-the-end"}});
}

// A request's tokens are those of one beam, and decode's those of all.
void add_beams(const Books& books, List& list) {
  const Summary& summary = books.summary;
  const PhaseTotal* decode = summary.totals.phase(kDecode);
  if (decode == nullptr || summary.is_filtered || summary.totals.drafts.offered > 0) return;
  std::uint64_t tokens = 0;
  for (const Phase* phase : books.phases) {
    if (phase->sequences.size() < 2 || books.defined[phase->name] != kDecode) continue;
    std::set<std::uint32_t> requests;
    for (const trace::SequenceTokens& part : phase->sequences)
      tokens += part.request != 0 && !requests.insert(part.request).second ? part.tokens : 0;
  }
  // Some engines give each beam a request, and sample for only one of them.
  // A program's own loop shows no sampling at all, so only steps that follow one count.
  std::uint64_t unsampled = 0;
  std::uint64_t sampled = 0;
  for (const Phase* phase : books.phases) {
    const std::string& name = books.defined[phase->name];
    if (name == kSampling) sampled += phase->tokens;
    if (!phase->is_evaluation()) continue;
    if (name == kDecode && sampled > 0 && phase->sequences.size() > sampled)
      unsampled += phase->sequences.size() - sampled;
    sampled = 0;
  }
  tokens = std::max(tokens, unsampled);
  if (tokens > decode->tokens || 3 * tokens < decode->tokens) return;
  // Some engines evaluate the prompt once for each beam.
  double prompts_ms = 0;
  for (const Phase* phase : books.phases) {
    if (phase->sequences.size() > 1 && books.defined[phase->name] == kPrefill)
      prompts_ms +=
          phase->total_ms() * static_cast<double>(unsampled) / static_cast<double>(decode->tokens);
  }
  list.push_back(
      {kUnneededWork,
       "further beams",
       fmt::format("Of decode's {} tokens, {} went to further beams or candidates.{}",
                   decode->tokens, tokens,
                   prompts_ms > 0 ? " Each has the prompt evaluated anew." : ""),
       prompts_ms +
           std::max(0.0, decode_saved_ms(*decode, static_cast<double>(decode->tokens - tokens))),
       0,
       false,
       {"beam-search"}});
}

}  // namespace

bool has_decode_limit(const PhaseTotal& decode) {
  const Roofline& roofline = decode.roofline;
  return roofline.limit_ms && roofline.roof.gb_per_second > 0 &&
         roofline.counted_ms > decode.split.kernels_ms / 2;
}

double decode_saved_ms(const PhaseTotal& decode, double tokens) {
  if (decode.evaluated_tokens == 0) return 0;
  // A step of one token still reads all weights, at about this share of the peak, and does all
  // that lies between the ops.
  constexpr double kShareOfPeak = 0.65;
  double needed_ms = decode.split.host_ms +
                     decode.total_ms * tokens / static_cast<double>(decode.evaluated_tokens);
  if (has_decode_limit(decode))
    needed_ms +=
        decode.roofline.streamed_bytes / (kShareOfPeak * decode.roofline.roof.gb_per_second) / 1e6;
  return decode.total_ms - needed_ms;
}

void add_unneeded_work(const Books& books, List& list) {
  for (const auto add :
       {add_repeated_tokens, add_prompts_logits, add_padding, add_tokens_past_the_end, add_beams})
    add(books, list);
}

}  // namespace lmprof::analysis
