// How fast the run was, why it was no faster, and how far to trust that.

function speedTiles({ headlines }) {
  if (headlines.length === 0) return null;
  return html("div", { id: "speeds" }, headlines.map(({ label, value, detail }) => {
    const words = value.split(" ");
    const unit = words.pop();
    const number = words.pop();
    return html("div", { class: "tile" },
      html("h3", {}, label),
      html("p", { class: "value" }, words.map((word) => `${word} `), html("b", {}, number), ` ${unit}`),
      note(detail));
  }));
}

// Sets off commands, which stand between backticks, and flags with their numbers.
function withCode(text) {
  const parts = text.split(/(`[^`]+`|\B--?[a-zA-Z][\w=-]*(?: \d+\b(?!\.\d))?)/);
  return parts.map((part, at) => {
    if (at % 2 === 0) return part;
    const isFlag = part.startsWith("-") && part.length < 36;
    return html("code", { class: isFlag ? "flag" : null }, part.replaceAll("`", ""));
  });
}

function findingsOf({ segment }) {
  return report.findings.filter((finding) => segment === null || [0, segment].includes(finding.segment));
}

function findingSection(scope) {
  const findings = findingsOf(scope);
  if (findings.length === 0) return null;
  return section("findings", "Why it is not faster", null, html("ol", {}, findings.map((finding) =>
    html("li", { class: "finding", "data-id": finding.id },
      html("div", {},
        html("h3", {}, finding.title),
        html("p", { class: "cost" }, finding.cost),
        meter([[finding.cost_percent, "var(--cost)"]])),
      html("div", {},
        html("p", {}, withCode(finding.message)),
        finding.advice !== "" &&
          html("p", { class: "advice" }, html("b", {}, "Advice"), withCode(finding.advice)))))));
}

function caveatSection() {
  if (report.caveats.length === 0) return null;
  return section("caveats", "Before you trust these numbers", null, lines(report.caveats.map(withCode)));
}
