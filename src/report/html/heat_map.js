// Each op's time in each layer.

// The scale is a square root, because a few multiplications take nearly all of the time.
function heatColour(share) {
  return `color-mix(in oklab, var(--hot) ${(100 * Math.sqrt(share)).toFixed(1)}%, var(--cold))`;
}

function heatGrid(map, rows, hottest, width) {
  const rowHeight = 20;
  const letterWidth = 8.2;
  const letters = Math.min(width < 600 ? 12 : 26, Math.max(...rows.map((row) => row.name.length)));
  const left = letters * letterWidth + 10;
  const figureWidth = 66;
  // Time in no layer is a figure and not a cell, since the output head would outshine every layer.
  const hasOutside = rows.some((row) => row.outside !== null);
  const cellWidth = (width - left - figureWidth * (hasOutside ? 2 : 1)) / map.layers.length;
  const gap = cellWidth > 9 ? 2 : cellWidth > 4 ? 1 : 0;
  const labelEvery = Math.max(1, d3.tickStep(0, 36, cellWidth));
  const bottom = rows.length * rowHeight;
  const per = map.per_token ? " a token" : "";

  const drawRow = (row, place) => {
    const y = place * rowHeight;
    return [
      svg("text", { x: left - 8, y: y + 13, "text-anchor": "end", ...withTip(() => [row.name]) },
        clipped(row.name, letters)),
      row.ms.map((ms, at) => ms !== null && svg("rect", {
        class: "cell", x: left + at * cellWidth, y, rx: gap,
        width: cellWidth - gap, height: rowHeight - 2, style: `fill:${heatColour(ms / hottest)}`,
        ...withTip(() => [`${row.name} in layer ${map.layers[at]}`, duration(ms) + per]),
      })),
      row.outside !== null &&
        svg("text", { x: width - figureWidth, y: y + 13, "text-anchor": "end" }, duration(row.outside)),
      svg("text", { class: "total", x: width, y: y + 13, "text-anchor": "end" }, duration(row.total)),
    ];
  };
  return plot("Time by layer and op", bottom + 18, rows.map(drawRow),
    svg("text", { x: left - 8, y: bottom + 13, "text-anchor": "end", class: "title" }, "Layer"),
    hasOutside &&
      svg("text", { x: width - figureWidth, y: bottom + 13, "text-anchor": "end", class: "title" }, "No layer"),
    svg("text", { x: width, y: bottom + 13, "text-anchor": "end", class: "title" }, "All"),
    map.layers.map((layer, at) => at % labelEvery === 0 && svg("text",
      { x: left + (at + 0.5) * cellWidth - gap / 2, y: bottom + 13, "text-anchor": "middle" }, layer)));
}

function heatSection({ heat_maps: maps }) {
  if (maps.length === 0) return null;
  let map = maps[0];
  let grouping = "ops";
  const chart = responsive((width) => {
    const rows = map[grouping];
    const hottest = Math.max(...rows.flatMap((row) => row.ms));
    return [
      heatGrid(map, rows, hottest, width),
      html("p", { class: "legend" },
        html("span", {}, "0", html("i", { class: "ramp" }), duration(hottest)),
        `${map.per_token ? "For each token" : "In all"}, in ${map.phase}. Square-root scale.`),
    ];
  });
  const controls = [
    choice(["ops", "kernels"], (index) => {
      grouping = ["ops", "kernels"][index];
      chart.redraw();
    }),
    choice(maps.map((each) => each.phase), (index) => {
      map = maps[index];
      chart.redraw();
    }),
  ];
  return section("layers", "Layer by layer", controls, chart);
}
