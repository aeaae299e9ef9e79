// One token across threads and GPU queues. It is a canvas, since it can have thousands of bars.

const TIMELINE = { axis: 22, laneTitle: 22, row: 24, shortestNs: 200 };

// Lets the user zoom and pan the canvas. Gives the stretch of time that is in view, as `begin` and
// `span`, and calls `onchange` when that changes.
function zoomableView(canvas, length, onchange) {
  const view = { length, begin: 0, span: length };
  const target = d3.select(canvas);
  let width = 1;
  const zoom = d3.zoom()
    .scaleExtent([1, Math.max(1, length / TIMELINE.shortestNs)])
    // The plain wheel still scrolls the page. A touchpad's pinch comes with the Ctrl key.
    .filter(() => (d3.event.type === "wheel" ? d3.event.ctrlKey || d3.event.metaKey : !d3.event.button))
    .wheelDelta(() => -Math.max(-40, Math.min(40, d3.event.deltaY)) / 60)
    .duration(0)
    .touchable(true)
    .on("zoom", () => {
      const { k, x } = d3.event.transform;
      Object.assign(view, { span: length / k, begin: (Math.abs(x) / width) * (length / k) });
      onchange();
    });
  view.zoom = (factor) => zoom.scaleBy(target, factor);
  view.pan = (views) => zoom.translateBy(target, (-views * width * view.span) / length, 0);
  // D3 counts in pixels, so the view is set anew when the canvas gets another width.
  view.fit = () => {
    width = canvas.clientWidth;
    zoom.translateExtent([[0, 0], [width, canvas.clientHeight]]);
    zoom.transform(target, d3.zoomIdentity.scale(length / view.span).translate((-view.begin / length) * width, 0));
  };
  // D3 takes every touch, which would trap a finger that scrolls the page across the canvas.
  let first;
  target
    .on("touchstart", () => ([first] = d3.event.touches))
    .on("touchmove", () => {
      const [{ clientX, clientY }, second] = d3.event.touches;
      const scrolls = Math.abs(clientY - first.clientY) > Math.abs(clientX - first.clientX);
      if (scrolls && !second) d3.event.stopImmediatePropagation();
    })
    .call(zoom)
    .style("touch-action", null);
  return view;
}

// The keys, and a touchpad's sideways swipe, which D3 leaves out.
function timelineControls(canvas, view) {
  const keys = {
    "+": () => view.zoom(2),
    "=": () => view.zoom(2),
    "-": () => view.zoom(0.5),
    ArrowLeft: () => view.pan(-0.2),
    ArrowRight: () => view.pan(0.2),
  };
  return {
    onwheel(event) {
      if (event.defaultPrevented || Math.abs(event.deltaX) <= Math.abs(event.deltaY)) return;
      view.pan(event.deltaX / canvas.clientWidth);
      event.preventDefault();
    },
    onkeydown(event) {
      if (!Object.hasOwn(keys, event.key) || event.ctrlKey || event.metaKey || event.altKey) return;
      keys[event.key]();
      event.preventDefault();
    },
  };
}

// Gives each lane and row its `top`.
function layOutLanes(timeline) {
  let bottom = TIMELINE.axis;
  const take = (height) => (bottom += height) - height;
  const lanes = timeline.lanes.map(({ name, rows }) => ({
    name,
    top: take(TIMELINE.laneTitle),
    rows: rows.map((bars) => ({ bars, top: take(TIMELINE.row) })),
  }));
  return { lanes, height: bottom + 2 };
}

function paintTimeline(canvas, { lanes, height }, labels, view) {
  const width = canvas.clientWidth;
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const pen = canvas.getContext("2d");
  const style = getComputedStyle(canvas);
  const colours = new Map();
  const use = (colour) => {
    const name = colour.slice("var(".length, -1);
    if (!colours.has(name)) colours.set(name, style.getPropertyValue(name));
    pen.fillStyle = colours.get(name);
  };
  // On whole pixels, or the colours of thin bars would blend into mud.
  const pixel = 1 / devicePixelRatio;
  const xOf = (ns) => {
    const x = Math.max(-2, Math.min(width + 2, ((ns - view.begin) / view.span) * width));
    return Math.round(x / pixel) * pixel;
  };
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = `11px ${style.fontFamily}`;

  const [unit, unitMs] = unitFor((view.begin + view.span) / 1e6);
  for (const tick of d3.ticks(view.begin, view.begin + view.span, width / 100)) {
    use("var(--line)");
    pen.fillRect(xOf(tick), 0, 1, height);
    use("var(--muted)");
    const text = `${tickText(tick / 1e6 / unitMs)} ${unit}`;
    if (xOf(tick) + 4 + pen.measureText(text).width < width) pen.fillText(text, xOf(tick) + 4, 12);
  }

  const paintBar = ([begin, length, barrier, label], top) => {
    if (begin > view.begin + view.span || begin + length < view.begin) return;
    const { name, colour } = labels[label];
    const [left, waitsFrom, end] = [begin, begin + length - barrier, begin + length].map(xOf);
    const right = end - left > 3 ? end - pixel : end;
    // A bar of no width gets a pixel, unless the next one paints over it.
    use(colour);
    pen.fillRect(left, top, left === end ? pixel : Math.min(waitsFrom, right) - left, TIMELINE.row - 2);
    if (end > waitsFrom) {
      pen.clearRect(waitsFrom, top, end - waitsFrom, TIMELINE.row - 2);
      use("var(--barrier)");
      pen.fillRect(waitsFrom, top + 8, end - waitsFrom, TIMELINE.row - 18);
    }
    const from = Math.max(left, 0) + 4;
    const room = Math.min(waitsFrom, width) - from - 3;
    if (room < 26) return;
    pen.fillStyle = "#10141b";
    pen.fillText(clipped(name, Math.floor(room / 6.2)), from, top + 15, room);
  };
  for (const lane of lanes) {
    use("var(--ink)");
    pen.fillText(clipped(lane.name, Math.floor(width / 6.5)), 4, lane.top + 16);
    for (const row of lane.rows) row.bars.forEach((bar) => paintBar(bar, row.top));
  }
}

function describeBarAt(event, { lanes }, labels, view) {
  const nsAPixel = view.span / event.target.clientWidth;
  const ns = view.begin + event.offsetX * nsAPixel;
  const row = lanes.flatMap((lane) => lane.rows)
    .find(({ top }) => event.offsetY >= top && event.offsetY < top + TIMELINE.row);
  const within = (slack) =>
    row?.bars.find(([begin, length]) => ns >= begin - slack && ns < begin + length + slack);
  const bar = within(0) ?? within(2 * nsAPixel);
  if (!bar) return hideTip();
  const [, length, barrier, label] = bar;
  const { kind, name, op, shapes, layer } = labels[label];
  showTip(event, [
    name,
    (op || kind) + (layer >= 0 ? `, layer ${layer}` : ""),
    duration(length / 1e6) + (barrier > 0 ? `, of which ${duration(barrier / 1e6)} at barriers` : ""),
    shapes,
  ]);
}

function timelineHeading({ subject, token, phase, begin_ms: beginMs, length_ns: lengthNs, cut }) {
  const [title, which] = {
    token: ["One token, up close", `Token ${token}, of median latency,`],
    "slowest token": ["The slowest token, up close", `Token ${token}`],
    batch: ["One batch, up close", `The ${phase} batch of median length`],
    "first work": ["The work, up close", "The work"],
  }[subject];
  const length = duration(lengthNs / 1e6);
  const extent = cut ? `is too long for the page, which has only its first ${length}` : `took ${length}`;
  return [title, `${which} ${extent}. It began ${duration(beginMs)} into the recording.`];
}

function timelineSection(id, timeline, colourOf) {
  if (!timeline) return null;
  const labels = timeline.labels.map((label) => {
    const [kind, name, op, shapes] = label.slice(0, 4).map((place) => report.names[place]);
    const colour = kind === "kernel" ? colourOf(op) : "var(--phase)";
    return { kind, name, op, shapes, colour, layer: label[4] };
  });
  const layout = layOutLanes(timeline);
  const canvas = html("canvas",
    { tabindex: 0, "aria-label": "Timeline", style: `height:${layout.height}px` });
  const range = html("output", { class: "muted" });
  const view = zoomableView(canvas, timeline.length_ns, () => {
    paintTimeline(canvas, layout, labels, view);
    range.value =
      view.span < view.length ? `${duration(view.span / 1e6)} from ${duration(view.begin / 1e6)}` : "";
  });
  build(canvas, {
    ...timelineControls(canvas, view),
    onmousemove: (event) => (event.buttons ? hideTip() : describeBarAt(event, layout, labels, view)),
    onmouseleave: hideTip,
  }, []);
  const chart = Object.assign(html("div", { class: "responsive" }, canvas), { fit: view.fit });

  const buttons = html("div", { class: "buttons" },
    html("button", { "aria-label": "Zoom out", onclick: () => view.zoom(0.5) }, "−"),
    html("button", { "aria-label": "Zoom in", onclick: () => view.zoom(2) }, "+"),
    html("button", { "aria-label": "Show all", onclick: () => view.zoom(0) }, "All"));
  const entries = opLegend(labels.filter(({ kind }) => kind === "kernel").map(({ op }) => op), colourOf);
  if (timeline.lanes.some((lane) => lane.rows.some((bars) => bars.some(([, , barrier]) => barrier > 0)))) {
    entries.push(["barrier waits, drawn at each kernel's end", "var(--barrier)"]);
  }
  if (labels.some(({ kind }) => kind !== "kernel" && kind !== "phase")) {
    entries.push(["calls and copies", "var(--phase)"]);
  }
  const [title, caption] = timelineHeading(timeline);
  return section(id, title, [range, buttons],
    note(caption, " Pinch, double-click or Ctrl-scroll to zoom, and drag to move."), chart, legend(entries));
}

// A canvas keeps the colours that it was painted in.
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", fitCharts);
