// How near each op comes to what the device's memory and arithmetic allow.

const intensityOf = (work) => work.gflops_per_second / work.gigabytes_per_second;
const isPlaceable = (work) => work?.gflops_per_second > 0 && work.gigabytes_per_second > 0;

function roofs(roof, x, y, lowest, highest) {
  const { gigabytes, float_gflops: float, int8_gops: int8 } = roof;
  const peaks = [[float, "float", "GFLOP/s"], [int8, "int8", "GOP/s"]].filter(([peak]) => peak > 0);
  const top = Math.max(float, int8);
  const start = [x(lowest), y(lowest * gigabytes)];
  const ridge = [x(top / gigabytes), y(top)];
  const degrees = (Math.atan2(ridge[1] - start[1], ridge[0] - start[0]) * 180) / Math.PI;
  const outline = [start, ridge, [x(highest), ridge[1]]];
  return [
    svg("path", { d: d3.area().y0(y.range()[0])(outline), fill: "var(--accent)", opacity: 0.06 }),
    line([start, ridge], "var(--muted)"),
    svg("text", {
      class: "halo", x: -24, y: -6, "text-anchor": "end", transform: `translate(${ridge}) rotate(${degrees})`,
    }, `memory, ${figure(gigabytes)} GB/s`),
    peaks.map(([peak, name, unit], at) => [
      line([[x(peak / gigabytes), y(peak)], [x(highest), y(peak)]], "var(--muted)"),
      // The lower roof is named below its line, so that the two names never meet.
      svg("text", {
        class: "halo", x: x(highest) - 4, "text-anchor": "end",
        y: y(peak) + (at === peaks.findIndex(([each]) => each === top) ? -6 : 14),
      }, `${name}, ${figure(peak)} ${unit}`),
    ]),
  ];
}

function rooflinePlot(roof, ops, kernels, colourOf, width) {
  const { gigabytes, float_gflops: float, int8_gops: int8 } = roof;
  const points = [...ops.map((op) => op.roofline), ...kernels];
  const top = Math.max(float, int8);
  const lowest = Math.min(top / gigabytes / 30, ...points.map(intensityOf)) / 2;
  const highest = Math.max((top / gigabytes) * 8, ...points.map((each) => 2 * intensityOf(each)));
  const speeds = [top, lowest * gigabytes, ...points.map((each) => each.gflops_per_second)];
  const bottom = 270;
  const x = logScale(lowest, highest, AXIS_WIDTH, width - 14);
  const y = logScale(Math.min(...speeds) / 2, Math.max(...speeds) * 2.5, bottom, 22);
  const place = (work) => [x(intensityOf(work)), y(work.gflops_per_second)];
  const describe = ({ op, backend, percent, roofline }) => () => [
    `${op} on ${backend}`,
    percent !== null && `${percentText(percent)} of the phase`,
    `${figure(roofline.gflops_per_second)} GFLOP/s, ${figure(roofline.gigabytes_per_second)} GB/s`,
    roofline.bound !== null &&
      `${roofline.percent_of_limit.toFixed(0)}% of its limit, set by ${roofline.bound}`,
  ];
  return plot("Roofline", bottom + BOTTOM_AXIS_HEIGHT,
    leftAxis(x, y, "GFLOP/s"),
    bottomAxis(x, bottom, "FLOPs for each byte moved"),
    roofs(roof, x, y, lowest, highest),
    kernels.map((kernel) => dot(place(kernel), 1.6, colourOf(kernel.op), { opacity: 0.4 })),
    ops.map((op) => dot(place(op.roofline), 4 + 8 * Math.sqrt(op.total_ms / ops[0].total_ms), colourOf(op.op),
      { class: "op", ...withTip(describe(op)) })));
}

function phaseAgainstLimit(phase) {
  const percent = phase?.roofline?.percent_of_limit;
  // Above 100%, the measured limit was too low, and says nothing about the best speed.
  if (!(percent > 0 && percent <= 100 && phase.best_tokens_per_second !== null)) return null;
  if (phase.gpu_roofline) return null;  // then the best speed is not the CPU's
  const { phase: name, tokens_per_second: rate, best_tokens_per_second: best, roofline } = phase;
  return html("p", { class: "limit" },
    `In ${name}, kernels on the CPU ran at `, html("b", {}, `${percent.toFixed(0)}%`),
    ` of their limit, set mostly by ${roofline.bound}.`,
    rate !== null &&
      [" The best possible is ", html("b", {}, `${figure(best)} tokens/s`), `; it reached ${figure(rate)}.`]);
}

function rooflineSection(scope, colourOf) {
  const { limits } = report;
  if (!(limits?.gigabytes > 0 && Math.max(limits.float_gflops, limits.int8_gops) > 0)) return null;
  const groups = scope.ops
    .map(({ phase, ops }) => ({ phase, ops: ops.filter((op) => isPlaceable(op.roofline)) }))
    .filter(({ ops }) => ops.length > 0);
  if (groups.length === 0) return null;
  const allKernels = scope.roofline_kernels.map(([phase, op, gflops, gigabytes]) => ({
    phase: report.names[phase], op: report.names[op], gflops_per_second: gflops, gigabytes_per_second: gigabytes,
  }));

  let group = groups[0];
  const chart = responsive((width) => {
    const { phase, ops } = group;
    const kernels = allKernels.filter((kernel) =>
      kernel.phase === phase && isPlaceable(kernel) && ops.some((op) => op.op === kernel.op));
    const total = scope.phases.find((each) => each.phase === phase);
    const roof = total?.roof ?? limits;
    return [
      phaseAgainstLimit(total),
      rooflinePlot(roof, ops, kernels, colourOf, width),
      legend(opLegend(ops.map((op) => op.op), colourOf)),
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
