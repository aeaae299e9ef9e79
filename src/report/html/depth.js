// How latency grows as the context fills.

function depthSection({ depths }) {
  if (depths.length === 0) return null;
  const points = depths.map(([first, last, tokens, p25, median, p75]) =>
    ({ first, last, tokens, p25, median, p75 }));
  const chart = responsive((width) => {
    const bottom = innerWidth < 1000 ? 220 : 350;
    const x = linearScale(points[0].first, points.at(-1).last, AXIS_WIDTH, width - 14, width / 80);
    const y = linearScale(0, Math.max(...points.map((point) => point.p75)) * 1.15, bottom, 22, 8);
    const xOf = (point) => x((point.first + point.last) / 2);
    const pixels = (key) => points.map((point) => [xOf(point), y(point[key])]);
    const colour = "var(--accent)";
    const all = plot("Latency against context depth", bottom + BOTTOM_AXIS_HEIGHT,
      leftAxis(x, y, "Latency, ms"),
      bottomAxis(x, bottom, "tokens in the context"),
      band(pixels("p75"), pixels("p25"), colour),
      line(pixels("median"), colour),
      pixels("median").map((at) => dot(at, 2, colour)));
    return addCrosshair(all, points, xOf, bottom, ({ first, last, tokens, p25, median, p75 }) => [
      first === last ? `Depth ${first}` : `Depths ${first} to ${last}`,
      `median ${figure(median)} ms, of ${counted(tokens, "token")}`,
      tokens > 1 && `the middle half took ${figure(p25)} to ${figure(p75)} ms`,
    ]);
  });
  return section("depth", "Latency against context depth", null,
    note("The line is the median, and the band holds the middle half of the tokens."), chart);
}
