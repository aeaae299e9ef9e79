
// Where the time went: by phase, and by op.

const PARTS = [
  ["kernels", "var(--accent)"],
  ["transfers", "var(--c2)"],
  ["device idle", "var(--c3)"],
  ["host work", "var(--other)"],
  ["unobserved", "repeating-linear-gradient(135deg, var(--other) 0 2px, var(--well) 2px 4px)"],
];

function barRow(name, bar, amount, percent) {
  return [
    html("span", { class: "clipped", title: name }, name),
    bar,
    html("span", { class: "number" }, amount),
    html("span", { class: "number muted" }, percent === null ? "–" : percentText(percent)),
  ];
}

function phaseSection({ phases }) {
  const total = sum(phases.map((phase) => phase.ms));
  if (total === 0) return null;
  const longest = Math.max(...phases.map((phase) => phase.ms));
  const rows = phases.map((phase) => {
    const describe = () => [
      `${phase.name}: ${counted(phase.count, "time")}` +
        (phase.tokens > 0 ? `, ${counted(phase.tokens, "token")}` : ""),
      ...phase.parts.map((ms, at) => ms > 0 && `${PARTS[at][0]} ${duration(ms)}`),
      phase.estimated && "Estimated, since batches mixed phases.",
    ];
    const bar = meter(phase.parts.map((ms, at) => [(100 * ms) / longest, PARTS[at][1]]), withTip(describe));
    const steps = phase.steps.map((step) => `${step.name} ${duration(step.ms)}`).join(", ");
    return [
      barRow(phase.name, bar, (phase.estimated ? "≈ " : "") + duration(phase.ms), (100 * phase.ms) / total),
      steps !== "" && phase.name !== "warmup" &&
        html("span", { class: "steps muted clipped", title: steps }, steps),
    ];
  });
  return section("phases", "Time by phase", null,
    legend(PARTS.filter((_, at) => phases.some((phase) => phase.parts[at] > 0))),
    html("div", { class: "bars" }, rows));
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
        [op.name, `${counted(op.count, "run")} on ${op.backend}, ${duration(op.ms)} in all`];
      const bar = meter([[(100 * op.ms) / ops[0].ms, colourOf(op.name)]], withTip(describe));
      return barRow(hasBackends ? `${op.name} (${op.backend})` : op.name, bar,
        duration(isPerToken ? op.ms_per_token : op.ms), op.percent);
    }));
  }

  show(0);
  return section("ops", "Longest ops", choice(groups.map((group) => group.phase), show), caption, bars);
}
