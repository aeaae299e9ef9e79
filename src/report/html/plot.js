// The page's style for D3's scales, axes and shapes. D3 finds the ticks and draws the paths.

const AXIS_WIDTH = 44;
const BOTTOM_AXIS_HEIGHT = 36;

// Each scale carries the `marks` at which its axis has ticks.
function linearScale(low, high, from, to, tickCount) {
  const scale = d3.scaleLinear([low, high > low ? high : low + 1], [from, to]);
  return Object.assign(scale, { marks: scale.ticks(tickCount) });
}

function logScale(low, high, from, to) {
  const scale = d3.scaleLog([low, high], [from, to]).clamp(true);
  // D3 offers up to nine ticks a decade, and its format is empty for those that would crowd.
  const label = scale.tickFormat(Math.abs(to - from) / 70, tickText);
  return Object.assign(scale, { marks: scale.ticks().filter(label) });
}

function drawAxis(axis, left, top) {
  axis.tickValues(axis.scale().marks).tickFormat(tickText).tickSizeOuter(0);
  return d3.select(svg("g", { transform: `translate(${left},${top})` })).call(axis).node();
}

// Its ticks cross the chart as a grid.
function leftAxis(x, y, title) {
  const [left, right] = x.range();
  return [
    drawAxis(d3.axisLeft(y).tickSize(left - right).tickPadding(7), left, 0),
    svg("text", { class: "title", x: left, y: y.range()[1] - 8 }, title),
  ];
}

function bottomAxis(x, top, title) {
  return [
    drawAxis(d3.axisBottom(x).tickSize(4).tickPadding(5), 0, top),
    svg("text", { x: d3.mean(x.range()), y: top + 33, "text-anchor": "middle" }, title),
  ];
}

function line(pixels, colour) {
  if (pixels.length === 1) return dot(pixels[0], 1.6, colour);
  return svg("path", { class: "line", d: d3.line()(pixels), stroke: colour });
}

function band(upper, lower, colour) {
  const d = d3.area().y0((_, at) => lower[at][1])(upper);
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
    const [pointer] = d3.clientPoint(chart, event);
    const distance = (point) => Math.abs(pixelOf(point) - pointer);
    const nearest = points[d3.scan(points.map(distance))];
    build(hair, { x1: pixelOf(nearest), x2: pixelOf(nearest) }, []).removeAttribute("hidden");
    showTip(event, describe(nearest));
  });
  chart.addEventListener("mouseleave", () => {
    hair.setAttribute("hidden", "");
    hideTip();
  });
  return chart;
}
