// Token latency over time, above the sensors that may explain it.

const SENSORS = [
  { key: "cpuMhz", title: "CPU frequency", unit: "MHz", colour: "var(--c2)" },
  { key: "gpuMhz", title: "GPU frequency", unit: "MHz", colour: "var(--c3)" },
  { key: "celsius", title: "Temperature", unit: "°C", colour: "var(--c4)" },
  { key: "watts", title: "Power", unit: "W", colour: "var(--c1)" },
];

// The runs of points that have the key, with no gap in time between them.
function unbrokenRuns(points, key) {
  const runs = [[]];
  for (const point of points) {
    if (point.followsGap || point[key] === null) runs.push([]);
    if (point[key] !== null) runs.at(-1).push(point);
  }
  return runs.filter((run) => run.length > 0);
}

function latencyPanel(points, median, x, xOf, top, bottom) {
  const low = d3.min(points, (point) => point.min);
  const high = d3.max(points, (point) => point.max);
  // On a linear scale, one long stall would flatten the rest of the line.
  const isLog = low > 0 && high > 10 * median;
  const y = isLog
    ? logScale(low / 1.5, high * 1.2, bottom, top)
    : linearScale(0, high * 1.08, bottom, top, 5);
  const pixels = (run, key) => run.map((point) => [xOf(point), y(point[key])]);
  const colour = "var(--accent)";
  const [left, right] = x.range();
  return [
    leftAxis(x, y, isLog ? "Latency, ms (log)" : "Latency, ms"),
    svg("line", { class: "guide", x1: left, x2: right, y1: y(median), y2: y(median) }),
    unbrokenRuns(points, "median").map((run) => [
      run.some((point) => point.tokens > 1) && band(pixels(run, "max"), pixels(run, "min"), colour),
      line(pixels(run, "median"), colour),
    ]),
    points.length * 9 < right - left && pixels(points, "median").map((at) => dot(at, 2.4, colour)),
    svg("text", { x: right, y: top - 8, "text-anchor": "end" }, `dashed: median, ${figure(median)} ms`),
  ];
}

function sensorPanel(points, { key, title, unit, colour }, x, xOf, top, bottom) {
  const values = points.map((point) => point[key]).filter((value) => value !== null);
  const [low, high] = d3.extent(values);
  // So that noise in the last digit doesn't fill the panel.
  const margin = Math.max((high - low) * 0.15, Math.abs(high) * 0.03);
  const y = linearScale(low - margin, high + margin, bottom, top, 4);
  return [
    leftAxis(x, y, `${title}, ${unit}`),
    unbrokenRuns(points, key).map((run) =>
      line(run.map((point) => [xOf(point), y(point[key])]), colour)),
  ];
}

function describeTokens(point, sensors) {
  const when = `at ${duration(point.endMs)}`;
  const latency = point.tokens === 1
    ? [`Token ${point.token}, ${when}`, `${figure(point.max)} ms`]
    : [`${point.tokens} tokens ${when}`, `median ${figure(point.median)} ms`,
      `slowest ${figure(point.max)} ms, token ${point.token}`];
  return [...latency, ...sensors.map(({ key, title, unit }) =>
    point[key] !== null && `${title} ${figure(point[key])} ${unit}`)];
}

function latencySection(scope) {
  if (scope.trend.length === 0) return null;
  const points = scope.trend.map(
    ([endMs, token, tokens, followsGap, min, median, max, cpuMhz, gpuMhz, celsius, watts]) =>
      ({ endMs, token, tokens, followsGap, min, median, max, cpuMhz, gpuMhz, celsius, watts }));
  const sensors = SENSORS.filter(({ key }) => points.some((point) => point[key] !== null));
  const [unit, unitMs] = points.at(-1).endMs > 600e3 ? ["minutes", 60e3] : ["seconds", 1e3];

  const chart = responsive((width) => {
    const x = linearScale(points[0].endMs / unitMs, points.at(-1).endMs / unitMs,
      AXIS_WIDTH, width - 14, width / 90);
    const xOf = (point) => x(point.endMs / unitMs);
    let bottom = 170;
    const panels = [latencyPanel(points, scope.median_ms, x, xOf, 22, bottom)];
    for (const sensor of sensors) {
      panels.push(sensorPanel(points, sensor, x, xOf, bottom + 34, bottom + 90));
      bottom += 90;
    }
    const all = plot("Token latency over time", bottom + BOTTOM_AXIS_HEIGHT, panels,
      bottomAxis(x, bottom, `${unit} since the recording began`));
    return addCrosshair(all, points, xOf, bottom, (point) => describeTokens(point, sensors));
  });

  const isCondensed = points.some((point) => point.tokens > 1);
  const tokens = d3.sum(points, (point) => point.tokens);
  return section("latency", "Token latency over time", null,
    note(`${tokens} tokens, without the first of any answer.`,
      isCondensed && " The line is their median, and the band their extremes.",
      sensors.some(({ key }) => key !== "watts") &&
        " Sensors: the fastest cores, the hottest zone."),
    chart);
}
