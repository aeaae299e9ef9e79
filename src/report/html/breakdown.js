// Where the time went: by phase, by part of the model, and by op.

const PART_COLOURS = {
  kernels_ms: "var(--accent)",
  transfers_ms: "var(--c2)",
  device_idle_ms: "var(--c3)",
  host_ms: "var(--other)",
  unobserved_ms: "repeating-linear-gradient(135deg, var(--other) 0 2px, var(--well) 2px 4px)",
};

function barRow(name, bar, amount, percent) {
  return [
    html("span", { class: "clipped", title: name }, name),
    bar,
    html("span", { class: "number" }, amount),
    html("span", { class: "number muted" }, percent === null ? "–" : percentText(percent)),
  ];
}

function phaseSection({ phases, wall }) {
  const parts = report.split.map(({ key, title }) =>
    ({ key, name: title.toLowerCase(), colour: PART_COLOURS[key] ?? "var(--c4)" }));
  if (d3.sum(phases, (phase) => phase.total_ms) === 0) return null;
  const total = wall?.total_ms ?? d3.sum(phases, (phase) => phase.total_ms);
  const longest = Math.max(wall?.outside_ms ?? 0, ...phases.map((phase) => phase.total_ms));
  const rows = phases.map((phase) => {
    const describe = () => [
      `${phase.phase}: ${counted(phase.count, "time")}` +
        (phase.tokens > 0 ? `, ${counted(phase.tokens, "token")}` : ""),
      ...parts.map(({ key, name }) => phase[key] > 0 && `${name} ${duration(phase[key])}`),
      phase.estimated && "Estimated, since batches mixed phases.",
    ];
    const bar = meter(parts.map(({ key, colour }) => [(100 * phase[key]) / longest, colour]), withTip(describe));
    const steps = phase.steps.map((step) => `${step.name} ${duration(step.total_ms)}`).join(", ");
    return [
      barRow(phase.phase, bar, (phase.estimated ? "≈ " : "") + duration(phase.total_ms),
        (100 * phase.total_ms) / total),
      steps !== "" && phase.phase !== "warmup" &&
        html("span", { class: "steps muted clipped", title: steps }, steps),
    ];
  });
  if (wall) {
    const bar = meter([[(100 * wall.outside_ms) / longest, "var(--other)"]]);
    rows.push(barRow("outside phases", bar, duration(wall.outside_ms), (100 * wall.outside_ms) / total));
  }
  return section("phases", "Time by phase", null,
    note(`Shares are of ${wall ? "the wall time" : "these phases together"}.`),
    legend(parts.filter(({ key }) => phases.some((phase) => phase[key] > 0))
      .map(({ name, colour }) => [name, colour])),
    html("div", { class: "bars" }, rows));
}

function partSection({ parts }) {
  const phases = ["decode", "prefill", "mixed", "embed"].filter((name) =>
    parts.some(({ phase, part }) => phase === name && part !== "other"));
  if (phases.length === 0) return null;
  const caption = note();
  const bars = html("div", { class: "bars" });

  function show(index) {
    const rows = parts.filter(({ phase }) => phase === phases[index]);
    const isPerToken = rows.every((row) => row.ms_per_token !== null);
    fill(caption, `${isPerToken ? "Time for each token" : "Total time"}, and share of the ops of ${phases[index]}.`);
    fill(bars, rows.map((row) => barRow(row.part, meter([[(100 * row.total_ms) / rows[0].total_ms, "var(--accent)"]]),
      duration(isPerToken ? row.ms_per_token : row.total_ms), row.percent_of_ops)));
  }

  show(0);
  return section("parts", "Parts of the model", choice(phases, show), caption, bars);
}

function opSection({ ops: groups }, colourOf) {
  if (groups.length === 0) return null;
  const caption = note();
  const bars = html("div", { class: "bars" });

  function show(index) {
    const { phase, ops } = groups[index];
    const isPerToken = ops.every((op) => op.ms_per_token !== null);
    const hasBackends = ops.some((op) => op.backend !== ops[0].backend);
    fill(caption, phase === "no phase"
      ? "Total time, and share of the kernels outside phases."
      : `${isPerToken ? "Time for each token" : "Total time"}, and share of ${phase}.`);
    fill(bars, ops.map((op) => {
      const describe = () =>
        [op.op, `${counted(op.count, "run")} on ${op.backend}, ${duration(op.total_ms)} in all`,
          op.routine && `ran as ${op.routine}`];
      const bar = meter([[(100 * op.total_ms) / ops[0].total_ms, colourOf(op.op)]], withTip(describe));
      return barRow(hasBackends ? `${op.op} (${op.backend})` : op.op, bar,
        duration(isPerToken ? op.ms_per_token : op.total_ms), op.percent);
    }));
  }

  show(0);
  return section("ops", "Longest ops", choice(groups.map((group) => group.phase), show), caption, bars);
}
