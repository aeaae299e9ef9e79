// Puts the sections in order. Each is null where it has no data.

function pageHeader() {
  const started = report.start_unix_ms === undefined
    ? null
    : `${new Date(report.start_unix_ms).toISOString().slice(0, 16).replace("T", " ")} UTC`;
  const repeated = `${report.title}: `;
  const setup = report.setup.map((text) => (text.startsWith(repeated) ? text.slice(repeated.length) : text));
  return html("header", {},
    html("p", { class: "muted" }, html("span", { class: "brand" }, "lmprof"), started),
    html("h1", {}, report.title),
    html("div", { class: "muted" }, lines(setup)),
    report.filters !== "" &&
      html("p", { id: "filters" }, "Only part of the run: ", html("code", {}, report.filters)));
}

function recordingSection() {
  const ending = [
    report.duration_ms !== null && `The recording lasted ${duration(report.duration_ms)}.`,
    report.exit_code !== undefined && `The command exited with ${report.exit_code}.`,
  ];
  const texts = [...report.closing, ending.filter(Boolean).join(" ")].filter(Boolean);
  if (report.command === "" && texts.length === 0) return null;
  return section("recording", "The recording", null,
    report.command !== "" && html("p", {}, html("code", {}, report.command)),
    lines(texts.map(withCode)));
}

function sideBySide(...sections) {
  return sections.some(Boolean) && html("div", { class: "pair" }, sections);
}

function chartSections(scope) {
  if (!scope.charted) {
    return section("uncharted", "No charts", null, html("p", {}, withCode(
      `So that the page stays small, this segment has none. \`--segment ${scope.segment}\` gives them.`)));
  }
  const colourOf = opColours(scope);
  return [
    latencySection(scope),
    sideBySide(partSection(scope), opSection(scope, colourOf)),
    phaseSection(scope),
    heatSection(scope),
    timelineSection("timeline", scope.timeline, colourOf),
    timelineSection("slowest", scope.slowest, colourOf),
    flameSection(scope.segment),
    sideBySide(rooflineSection(scope, colourOf), depthSection(scope)),
    tableSection("gpus", "GPU use", scope.gpus),
    longestSection("requests", "Requests", scope.requests),
    kernelSection(scope),
  ];
}

function scopeSections(scope) {
  return [
    scope.segment !== null &&
      html("h2", {}, scope.segment === 0 ? "Outside any segment" : `Segment ${scope.segment}`),
    speedTiles(scope), findingSection(scope),
    scope.segment === null && [caveatSection(), wholeRunSection()],
    chartSections(scope),
  ];
}

// Segments differ in model or settings, so the page shows one at a time.
function segmentSection(first, show) {
  const { columns, rows } = report.segments;
  if (report.scopes.some((scope) => scope.segment === 0)) {
    rows.push(columns.map((_, at) => (at === 0 ? 0 : null)));
  }
  if (report.findings.length > 0) {
    columns.push({ key: "findings", title: "Findings", kind: "integer" });
    for (const row of rows) row.push(findingsOf({ segment: row[0] }).length);
  }
  let current = first.segment;
  const rowAttributes = ([segment]) => {
    const onclick = ({ currentTarget: row }) => {
      current = segment;
      for (const other of row.parentNode.children) other.setAttribute("aria-current", other === row);
      show(report.scopes.find((scope) => scope.segment === segment));
    };
    const onkeydown = (event) => event.key === "Enter" && onclick(event);
    return { tabindex: 0, "aria-current": segment === current, onclick, onkeydown };
  };
  return section("segments", "Segments", null,
    note("Each is one model and context. Choose a row to see it below."),
    sortableTable(report.segments, { page: 100, rowAttributes }));
}

function overview() {
  const { scopes, findings } = report;
  const first = scopes.find((scope) => scope.segment === findings[0]?.segment) ??
    scopes.find((scope) => scope.trend?.length > 0) ?? scopes[0];
  const box = html("div", { id: "scope" }, scopeSections(first));
  const show = (scope) => {
    fill(box, scopeSections(scope));
    fitCharts();
  };
  return [
    report.segments && [segmentSection(first, show), caveatSection(), wholeRunSection()],
    box,
    longestSection("markers", "Markers", report.markers, { filter: "Filter" }),
  ];
}

function pageBody() {
  if (report.scopes) return overview();
  const body = report.why_empty
    ? section("empty", report.why_empty, null)
    : tableSection("table", `By ${report.by}`, report.table, { filter: "Filter", page: 100 });
  return [body, flameSection(null), caveatSection()];
}

document.title = `${report.title} · lmprof`;
fill(document.querySelector("main"), pageHeader(), pageBody(), recordingSection());
fitCharts();
