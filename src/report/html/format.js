// Numbers as the text report writes them, and the colours of ops.

function figure(value) {
  const size = Math.abs(value);
  if (size === 0) return "0";
  if (size < 0.0005) return "<0.001";
  return value.toFixed(size >= 100 ? 1 : size >= 1 ? 2 : 3);
}

const percentText = (value) => `${value.toFixed(1)}%`;
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
const tickText = (value) => String(Number(value.toPrecision(10)));
const clipped = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);

// The name and milliseconds of the unit that suits a time.
function unitFor(ms) {
  return ms >= 1000 ? ["s", 1000] : ms >= 1 ? ["ms", 1] : ["µs", 0.001];
}

function duration(ms) {
  const [unit, size] = unitFor(ms);
  return `${figure(ms / size)} ${unit}`;
}

function sizeText(bytes) {
  const power = Math.min(3, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  return power === 0 ? `${bytes} B` : `${figure(bytes / 1024 ** power)} ${" KMG"[power]}iB`;
}

const OTHER = "var(--other)";

// The longest ops get a colour each, which they keep in every chart of the scope.
function opColours(scope) {
  const most = 7;
  const names = new Set(scope.ops.flatMap((group) => group.ops.map(({ op }) => op)));
  const colours = new Map([...names].slice(0, most).map((name, at) => [name, `var(--c${at})`]));
  return (name) => colours.get(name) ?? OTHER;
}

function opLegend(names, colourOf) {
  const entries = [...new Set(names)].map((name) => [name, colourOf(name)]);
  const coloured = entries.filter(([, colour]) => colour !== OTHER);
  coloured.sort((left, right) => left[1].localeCompare(right[1]));
  return coloured.length < entries.length ? [...coloured, ["other ops", OTHER]] : coloured;
}
