
// How near each op comes to what the device's memory and arithmetic allow.

const intensityOf = ({ gflops, gigabytes }) => gflops / gigabytes;
const isPlaceable = (demand) => demand?.gflops > 0 && demand.gigabytes > 0;
const limitName = (demand) => (demand.memory_bound ? "memory" : "arithmetic");

function roofs(roof, x, y, lowest, highest) {
  const { gigabytes, float_gflops: float, int8_gops: int8 } = roof;
  const peaks = [[float, "float", "GFLOP/s"], [int8, "int8", "GOP/s"]].filter(([peak]) => peak > 0);
  const top = Math.max(float, int8);
  const start = [x(lowest), y(lowest * gigabytes)];
  const ridge = [x(top / gigabytes), y(top)];
  const degrees = (Math.atan2(ridge[1] - start[1], ridge[0] - start[0]) * 180) / Math.PI;
  const area = [[start[0], y.from], start, ridge, [x.to, ridge[1]], [x.to, y.from]];
  return [
    svg("path", { d: pathThrough(area), fill: "var(--accent)", opacity: 0.06 }),
    line([start, ridge], "var(--muted)"),
    svg("text", {
      class: "halo", x: -24, y: -6, "text-anchor": "end", transform: `translate(${ridge}) rotate(${degrees})`,
    }, `memory, ${figure(gigabytes)} GB/s`),
    peaks.map(([peak, name, unit], at) => [
      line([[x(peak / gigabytes), y(peak)], [x(highest), y(peak)]], "var(--muted)"),
      // The lower roof is named below its line, so that the two names never meet.
      svg("text", {
        class: "halo", x: x.to - 4, "text-anchor": "end",
        y: y(peak) + (at === peaks.findIndex(([each]) => each === top) ? -6 : 14),
      }, `${name}, ${figure(peak)} ${unit}`),
    ]),
  ];
}

function rooflinePlot(roof, ops, kernels, colourOf, width) {
  const { gigabytes, float_gflops: float, int8_gops: int8 } = roof;
  const demands = [...ops.map((op) => op.demand), ...kernels];
  const top = Math.max(float, int8);
  const lowest = Math.min(top / gigabytes / 30, ...demands.map(intensityOf)) / 2;
  const highest = Math.max((top / gigabytes) * 8, ...demands.map((each) => 2 * intensityOf(each)));
  const speeds = [top, lowest * gigabytes, ...demands.map((each) => each.gflops)];
  const bottom = 270;
  const x = logScale(lowest, highest, AXIS_WIDTH, width - 14);
  const y = logScale(Math.min(...speeds) / 2, Math.max(...speeds) * 2.5, bottom, 22);
  const place = (demand) => [x(intensityOf(demand)), y(demand.gflops)];
  const describe = ({ name, backend, percent, demand }) => () => [
    `${name} on ${backend}`,
    percent !== null && `${percentText(percent)} of the phase`,
    `${figure(demand.gflops)} GFLOP/s, ${figure(demand.gigabytes)} GB/s`,
    demand.percent !== null && `${demand.percent.toFixed(0)}% of its limit, set by ${limitName(demand)}`,
  ];
  return plot("Roofline", bottom + BOTTOM_AXIS_HEIGHT,
    leftAxis(x, y, "GFLOP/s"),
    bottomAxis(x, bottom, "FLOPs for each byte moved"),
    roofs(roof, x, y, lowest, highest),
    kernels.map((kernel) => dot(place(kernel), 1.6, colourOf(kernel.op), { opacity: 0.4 })),
    ops.map((op) => dot(place(op.demand), 4 + 8 * Math.sqrt(op.ms / ops[0].ms), colourOf(op.name),
      { class: "op", ...withTip(describe(op)) })));
}

function phaseAgainstLimit(phase) {
  // A limit that was beaten is none.
  if (!(phase?.demand?.percent > 0 && phase.demand.percent <= 100 && phase.best_rate !== null)) return null;
  const { name, rate, best_rate: best, demand } = phase;
  return html("p", { class: "limit" },
    `In ${name}, kernels on the CPU ran at `, html("b", {}, `${demand.percent.toFixed(0)}%`),
    ` of their limit, set mostly by ${limitName(demand)}.`,
    rate !== null &&
      [" The best possible is ", html("b", {}, `${figure(best)} tokens/s`), `; it reached ${figure(rate)}.`]);
}

function rooflineSection(scope, colourOf) {
  const { limits } = report;
  if (!(limits?.gigabytes > 0 && Math.max(limits.float_gflops, limits.int8_gops) > 0)) return null;
  const groups = scope.ops
    .map(({ phase, ops }) => ({ phase, ops: ops.filter((op) => isPlaceable(op.demand)) }))
    .filter(({ ops }) => ops.length > 0);
  if (groups.length === 0) return null;
  const allKernels = scope.roofline_kernels.map(([phase, op, gflops, gigabytes]) =>
    ({ phase: report.names[phase], op: report.names[op], gflops, gigabytes }));

  let group = groups[0];
  const chart = responsive((width) => {
    const { phase, ops } = group;
    const kernels = allKernels.filter((kernel) =>
      kernel.phase === phase && isPlaceable(kernel) && ops.some((op) => op.name === kernel.op));
    const total = scope.phases.find(({ name }) => name === phase);
    const roof = total?.roof ?? limits;
    return [
      phaseAgainstLimit(total),
      rooflinePlot(roof, ops, kernels, colourOf, width),
      legend(opLegend(ops.map((op) => op.name), colourOf)),
      note("Circles are ops, larger with their time, and specks are kernels. The roofs are those of " +
        `${counted(roof.cores, "core")}. Data that stays in a cache can lift a point above the slope.`),
    ];
  });
  const phases = choice(groups.map(({ phase }) => phase), (index) => {
    group = groups[index];
    chart.redraw();
  });
  return section("roofline", "Roofline", phases, chart);
}
