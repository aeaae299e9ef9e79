// Generates the man page's roff source from the description of the commands.
#include "cli/help/help.h"

namespace lmprof::cli::help {
namespace {

constexpr char kDescription[] = R"(.SH DESCRIPTION
.B lmprof
is a profiler for language models.
It shows where each token's time, energy and memory went, says why, and helps to choose a better
configuration.
The engine needs no fork, no special build and no root.
.PP
A
.I TIME
is a number of seconds, or ends in
.BR ms ", " s ", " m " or " h .
)";

constexpr char kEnding[] = R"(.SH EXIT STATUS
.B record
exits with the command's status, or 128 plus the signal that killed it.
It is 127 if the command was not found, 126 if it can't be run, and 125 for lmprof's own failures.
.PP
The other commands exit with 0, with 1 if a check that was asked for fails, and with 2 on bad usage
or unreadable input.
.SH ENVIRONMENT
.TP
.B NO_COLOR
If set, a terminal gets no colour.
.TP
.B LMPROF_CUPTI
The CUPTI library that times CUDA kernels.
.TP
.B LMPROF_NO_VULKAN
If 1, Vulkan work is not timed.
.SH FILES
.TP
.I ~/.cache/lmprof/limits\-*, gpu\-limits\-*
This machine's measured bandwidth and peak rates, for the roofline.
It follows
.BR XDG_CACHE_HOME .
.TP
.I ~/.local/share/lmprof/devices
The builds that
.B \-\-on
copies to devices.
It follows
.BR XDG_DATA_HOME .
.SH SEE ALSO
The manual, in
.I share/doc/lmprof
of the installation.
)";

// Escapes what roff would interpret or restyle, so that text copied from the page works in a shell.
std::string roff_escaped(const std::string& text) {
  std::string result = text.starts_with('.') ? "\\&" : "";
  for (const char letter : text) {
    switch (letter) {
      case '-':
        result += "\\-";
        break;
      case '\\':
        result += "\\e";
        break;
      case '\'':
        result += "\\(aq";
        break;
      case '`':
        result += "\\(ga";
        break;
      case '~':
        result += "\\(ti";
        break;
      default:
        result += letter;
    }
  }
  return result;
}

void write_command(std::ostream& out, const Command& command) {
  out << ".SS " << command.name << "\n\\fB" << roff_escaped(command.usage()) << "\\fR\n.PP\n"
      << roff_escaped(command.summary) << ".\n";
  if (!command.details.empty()) out << roff_escaped(command.details) << '\n';
  for (const std::vector<Flag>* flags : {&command.arguments, &command.flags}) {
    for (const Flag& flag : *flags)
      out << ".TP\n\\fB" << roff_escaped(flag.heading()) << "\\fR\n"
          << roff_escaped(flag.explanation()) << '\n';
  }
  for (const Example& example : command.examples) {
    out << ".PP\n"
        << roff_escaped(example.purpose) << ":\n.RS 2\n.nf\n"
        << roff_escaped(example.line) << "\n.fi\n.RE\n";
  }
}

}  // namespace

void write_man_page(std::ostream& out, const Program& program) {
  out << R"(.TH LMPROF 1 "" "lmprof )" << program.version << "\" \"User Commands\"\n"
      << ".SH NAME\nlmprof \\- " << kSummary << "\n.nh\n.ad l\n.SH SYNOPSIS\n.nf\n";
  for (const Command& command : program.commands) out << roff_escaped(command.usage()) << '\n';
  out << roff_escaped("lmprof [COMMAND] --help\nlmprof --version") << "\n.fi\n"
      << kDescription << ".SH COMMANDS\n";
  for (const Command& command : program.commands) write_command(out, command);
  out << kEnding;
}

}  // namespace lmprof::cli::help
