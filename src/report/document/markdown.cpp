// A document for an issue or a pull request.
#include <sstream>

#include "report/document/formats.h"
#include "report/markdown_syntax.h"
#include "report/wording.h"

namespace lmprof::report {
namespace {

struct MarkdownWriter {
  std::string operator()(const Verdict& verdict) const {
    return "**" + markdown_text(printable(verdict.text)) + "**\n\n";
  }
  std::string operator()(const Heading& heading) const {
    return "### " + markdown_text(heading.text) + "\n\n";
  }
  std::string operator()(const Paragraph& paragraph) const {
    return markdown_text(printable(paragraph.text)) + "\n\n";
  }
  std::string operator()(const Code& code) const {
    std::string fence = "```";
    while (code.text.find(fence) != std::string::npos) fence += '`';
    return fence + '\n' + printable_lines(code.text) + fence + "\n\n";
  }
  std::string operator()(const analysis::Table& table) const {
    std::ostringstream text;
    write_markdown_table(text, table);
    return text.str();
  }
  std::string operator()(const Plot& plot) const { return (*this)(Code{drawn(plot)}); }
};

}  // namespace

std::string markdown_of(const Document& document) {
  std::string text = "## " + document.title + "\n\n";
  for (const Document::Block& block : document.blocks) text += std::visit(MarkdownWriter(), block);
  return text;
}

}  // namespace lmprof::report
