// A document in each of its formats.
#pragma once

#include <string>

#include "report/document.h"

namespace lmprof::report {

std::string plain_text_of(const Document& document, bool colour, bool unicode = true);
std::string markdown_of(const Document& document);
std::string page_of(const Document& document);

// The text format's code and plots, which Markdown puts in code blocks.
std::string printable_lines(const std::string& text);
std::string drawn(const Plot& plot);

}  // namespace lmprof::report
