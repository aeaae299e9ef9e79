
// Scales, axes and marks, for the charts that are drawn in SVG.

const AXIS_WIDTH = 44;

function tickStep(range, count) {
  const power = 10 ** Math.floor(Math.log10(range / count));
  return power * [1, 2, 5, 10].find((factor) => factor * power * count >= range * 0.999);
}

function ticksIn(low, high, count) {
  const step = tickStep(high - low, count);
  const first = Math.ceil(low / step - 1e-9);
  const length = Math.floor(high / step + 1e-9) - first + 1;
  return Array.from({ length }, (_, index) => (first + index) * step);
}

// A scale gives the pixel of a value. It has `ticks`, and its pixels' range `from` and `to`.
function linearScale(low, high, from, to, tickCount) {
  if (!(high > low)) high = low + 1;
  const scale = (value) => from + ((value - low) / (high - low)) * (to - from);
  return Object.assign(scale, { from, to, ticks: ticksIn(low, high, tickCount) });
}

function logScale(low, high, from, to) {
  const scale = (value) =>
    from + (Math.log(Math.max(value, low) / low) / Math.log(high / low)) * (to - from);
  const pixelsADecade = Math.abs(to - from) / Math.log10(high / low);
  const ticks = [];
  for (let power = Math.floor(Math.log10(low)); 10 ** power <= high; ++power) {
    for (const factor of pixelsADecade > 110 ? [1, 2, 5] : [1]) ticks.push(factor * 10 ** power);
  }
  return Object.assign(scale, { from, to, ticks: ticks.filter((at) => at >= low && at <= high) });
}

function leftAxis(x, y, title) {
  return [
    y.ticks.map((tick) => [
      svg("line", { class: "grid", x1: x.from, x2: x.to, y1: y(tick), y2: y(tick) }),
      svg("text", { x: x.from - 7, y: y(tick) + 4, "text-anchor": "end" }, tickText(tick)),
    ]),
    svg("text", { class: "title", x: x.from, y: y.to - 8 }, title),
  ];
}

const BOTTOM_AXIS_HEIGHT = 36;

function bottomAxis(x, top, title) {
  return [
    x.ticks.map((tick) => [
      svg("line", { class: "grid", x1: x(tick), x2: x(tick), y1: top, y2: top + 4 }),
      svg("text", { x: x(tick), y: top + 17, "text-anchor": "middle" }, tickText(tick)),
    ]),
    svg("text", { x: (x.from + x.to) / 2, y: top + 33, "text-anchor": "middle" }, title),
  ];
}

const pathThrough = (pixels) => `M${pixels.map(([x, y]) => `${x.toFixed(1)},${y.toFixed(1)}`).join("L")}`;

function line(pixels, colour) {
  if (pixels.length === 1) return dot(pixels[0], 1.6, colour);
  return svg("path", { class: "line", d: pathThrough(pixels), stroke: colour });
}

function band(upper, lower, colour) {
  const d = `${pathThrough([...upper, ...[...lower].reverse()])}Z`;
  return svg("path", { class: "band", d, fill: colour, stroke: colour });
}

function dot([cx, cy], r, colour, attributes = {}) {
  return svg("circle", { cx, cy, r, fill: colour, ...attributes });
}

function plot(label, height, ...children) {
  return svg("svg", { role: "img", "aria-label": label, height }, children);
}

// Marks and describes the point that is nearest to the pointer from left to right.
function addCrosshair(chart, points, pixelOf, bottom, describe) {
  const hair = chart.appendChild(svg("line", { class: "guide", y1: 20, y2: bottom, hidden: "" }));
  chart.addEventListener("mousemove", (event) => {
    const pointer = event.clientX - chart.getBoundingClientRect().left;
    const distance = (point) => Math.abs(pixelOf(point) - pointer);
    const nearest = points.reduce((best, point) => (distance(point) < distance(best) ? point : best));
    build(hair, { x1: pixelOf(nearest), x2: pixelOf(nearest) }, []).removeAttribute("hidden");
    showTip(event, describe(nearest));
  });
  chart.addEventListener("mouseleave", () => {
    hair.setAttribute("hidden", "");
    hideTip();
  });
  return chart;
}
