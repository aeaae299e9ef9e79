// Renders a Document as text for a terminal, as Markdown or as an HTML page.
#pragma once

#include <string>

#include "report/document.h"

namespace lmprof::report {

std::string plain_text_of(const Document& document, bool colour, bool unicode = true);
std::string markdown_of(const Document& document);
std::string page_of(const Document& document);

// Render code and plots as plain text. The Markdown writer puts the same text in code blocks.
std::string printable_lines(const std::string& text);
std::string drawn(const Plot& plot);

}  // namespace lmprof::report
