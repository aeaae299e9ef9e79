// The whole run on one axis: what the engine did at each moment, above the memory that it held.

const STAGE_COLOURS = {
  loading: "var(--c3)",
  tokenizing: "var(--c5)",
  encoding: "var(--c6)",
  prefill: "var(--c1)",
  decode: "var(--accent)",
  sampling: "var(--c2)",
  "other phases": "var(--c4)",
};

function wholeRunSection() {
  const { lines: texts, stages } = report.run;
  const slices = report.run.slices.map(([beginMs, ms, bytes]) => ({ beginMs, ms, mebibytes: bytes && bytes / 2 ** 20, bytes }));
  if (slices.length < 2) return null;
  const stepMs = (slices.at(-1).beginMs - slices[0].beginMs) / (slices.length - 1);
  // Phases of several threads may overlap, and then share the slice.
  const shareOf = (slice, stage) => slice.ms[stage] / Math.max(stepMs, d3.sum(slice.ms));
  const shown = d3.range(stages.length).filter((stage) => slices.some((slice) => slice.ms[stage] > 0));
  const colourOf = (stage) => STAGE_COLOURS[stages[stage]];
  const hasMemory = slices.some(({ bytes }) => bytes !== null);
  const [unit, unitMs] = slices.at(-1).beginMs > 600e3 ? ["minutes", 60e3] : ["seconds", 1e3];

  const chart = responsive((width) => {
    const x = linearScale(slices[0].beginMs / unitMs, (slices.at(-1).beginMs + stepMs) / unitMs,
      AXIS_WIDTH, width - 14, width / 90);
    const xOf = (slice) => x((slice.beginMs + stepMs / 2) / unitMs);
    const y = linearScale(0, 100, 100, 22, 2);
    const areas = d3.stack().keys(shown).value((slice, stage) => 100 * shareOf(slice, stage))(slices)
      .map((layer) => svg("path", {
        class: "stage",
        fill: colourOf(layer.key),
        d: d3.area().curve(d3.curveStep).x(({ data }) => xOf(data)).y0(([low]) => y(low)).y1(([, high]) => y(high))(layer),
      }));
    const bottom = hasMemory ? 190 : 100;
    const memory = { key: "mebibytes", title: "Resident memory", unit: "MiB", colour: "var(--c2)" };
    const all = plot("The whole run", bottom + BOTTOM_AXIS_HEIGHT,
      leftAxis(x, y, "Share of the time, %"), areas,
      hasMemory && sensorPanel(slices, memory, x, xOf, 134, bottom),
      bottomAxis(x, bottom, `${unit} since the recording began`));
    return addCrosshair(all, slices, xOf, bottom, (slice) => [
      `At ${duration(slice.beginMs)}`,
      ...shown.map((stage) => slice.ms[stage] > 0 && `${stages[stage]} ${percentText(100 * shareOf(slice, stage))}`),
      slice.bytes !== null && `memory ${sizeText(slice.bytes)}`,
    ]);
  });
  return section("run", "The whole run", null, texts.length > 0 && lines(texts),
    note("What is left blank is outside all phases."), chart,
    legend(shown.map((stage) => [stages[stage], colourOf(stage)])));
}
