
// One token across threads and GPU queues. It is a canvas, since it can have thousands of bars.

const TIMELINE = { axis: 22, laneTitle: 22, row: 24, shortestNs: 200 };

// The stretch of time that is in view.
class Viewport {
  constructor(length, onchange) {
    Object.assign(this, { length, onchange, begin: 0, span: length });
  }

  // Keeps the moment at `anchor`, from 0 to 1 across the view, where it is.
  zoom(factor, anchor = 0.5) {
    const span = Math.min(this.length, Math.max(TIMELINE.shortestNs, this.span / factor));
    this.begin += (this.span - span) * anchor;
    this.span = span;
    this.pan(0);
  }

  pan(views) {
    this.begin = Math.max(0, Math.min(this.length - this.span, this.begin + views * this.span));
    this.onchange();
  }
}

function timelineControls(canvas, view) {
  const across = (clientX) => (clientX - canvas.getBoundingClientRect().left) / canvas.clientWidth;
  const pointers = new Map();
  const release = (event) => pointers.delete(event.pointerId);
  const keys = {
    "+": () => view.zoom(2),
    "=": () => view.zoom(2),
    "-": () => view.zoom(0.5),
    ArrowLeft: () => view.pan(-0.2),
    ArrowRight: () => view.pan(0.2),
  };
  return {
    onpointerdown(event) {
      pointers.set(event.pointerId, event.clientX);
      canvas.setPointerCapture(event.pointerId);
    },
    onpointerup: release,
    onpointercancel: release,
    onpointermove({ pointerId, clientX }) {
      if (!pointers.has(pointerId)) return;
      const before = pointers.get(pointerId);
      const other = [...pointers].find(([id]) => id !== pointerId)?.[1];
      pointers.set(pointerId, clientX);
      if (other === undefined) {
        view.pan((before - clientX) / canvas.clientWidth);
      } else if (Math.min(Math.abs(before - other), Math.abs(clientX - other)) > 10) {
        view.zoom(Math.abs((clientX - other) / (before - other)), across(other));
      }
    },
    ondblclick: (event) => view.zoom(event.shiftKey ? 0.25 : 4, across(event.clientX)),
    // The plain wheel still scrolls the page. A touchpad's pinch comes with the Ctrl key.
    onwheel(event) {
      if (event.ctrlKey || event.metaKey) {
        view.zoom(2 ** (-Math.max(-40, Math.min(40, event.deltaY)) / 60), across(event.clientX));
      } else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
        view.pan(event.deltaX / canvas.clientWidth);
      } else {
        return;
      }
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
  for (const tick of ticksIn(view.begin, view.begin + view.span, width / 100)) {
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
    batch: ["One batch, up close", `The ${phase} batch of median length`],
    "first work": ["The work, up close", "The work"],
  }[subject];
  const length = duration(lengthNs / 1e6);
  const extent = cut ? `is too long for the page, which has only its first ${length}` : `took ${length}`;
  return [title, `${which} ${extent}. It began ${duration(beginMs)} into the recording.`];
}

function timelineSection({ timeline }, colourOf) {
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
  const view = new Viewport(timeline.length_ns, () => {
    paintTimeline(canvas, layout, labels, view);
    range.value =
      view.span < view.length ? `${duration(view.span / 1e6)} from ${duration(view.begin / 1e6)}` : "";
  });
  build(canvas, {
    ...timelineControls(canvas, view),
    onmousemove: (event) => (event.buttons ? hideTip() : describeBarAt(event, layout, labels, view)),
    onmouseleave: hideTip,
  }, []);
  const chart = Object.assign(html("div", { class: "responsive" }, canvas), { fit: view.onchange });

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
  return section("timeline", title, [range, buttons],
    note(caption, " Pinch, double-click or Ctrl-scroll to zoom, and drag to move."), chart, legend(entries));
}

// A canvas keeps the colours that it was painted in.
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", fitCharts);
