// Tables that sort and filter.

const CELL_TEXT = {
  percent: percentText,
  bytes: sizeText,
  figure,
  number: (value) =>
    Math.abs(value) >= 1000 || Number.isInteger(value) ? value.toFixed(0) : figure(value),
};

function cellText(value, kind) {
  if (value === null) return "–";
  return typeof value === "number" ? (CELL_TEXT[kind] ?? String)(value) : value;
}

const collator = new Intl.Collator("en", { numeric: true });

// Unknown values come last either way.
function compareCells(left, right, direction) {
  if (left === null || right === null) return (left === null) - (right === null);
  return direction * (typeof left === "number" ? left - right : collator.compare(left, right));
}

// A plain word must occur in some text of the row. "layer:3" needs that column to equal 3.
function rowTest(query, columns) {
  const tests = query.toLowerCase().split(/\s+/).filter(Boolean).map((word) => {
    const at = columns.findIndex((column) => word.startsWith(`${column.key}:`));
    if (at < 0) {
      return (row) => row.some((cell) => typeof cell === "string" && cell.toLowerCase().includes(word));
    }
    const wanted = word.slice(columns[at].key.length + 1);
    return (row) => String(row[at]).toLowerCase() === wanted;
  });
  return (row) => tests.every((test) => test(row));
}

// `filter` is the hint in the box for filtering, `summarize` says what the rows that pass amount to,
// and `rowAttributes` gives those of a row's element.
function sortableTable(table, { filter, page = 20, summarize, rowAttributes } = {}) {
  const { columns } = table;
  const rows = table.rows.map((row) => row.map((cell, at) =>
    (columns[at].kind === "text" && cell !== null ? report.names[cell] : cell)));
  const classOf = (column) => (column.kind === "text" ? column.key : "number");
  const body = html("tbody");
  const status = note();
  let passes = () => true;
  let shown = page;

  function update() {
    const passing = rows.filter(passes);
    fill(body, passing.slice(0, shown).map((row) =>
      html("tr", rowAttributes?.(row), row.map((cell, at) => {
        const title = typeof cell === "string" && cell.length > 24 ? cell : null;
        return html("td", { class: classOf(columns[at]), title }, cellText(cell, columns[at].kind));
      }))));
    const onclick = () => {
      shown *= 5;
      update();
    };
    const hasMore = passing.length > shown;
    const all = summarize?.(passing) ?? counted(passing.length, "row");
    fill(status, `${all}.`, hasMore && ` The first ${shown} are shown.`,
      hasMore && html("button", { class: "more", onclick }, "Show more"));
    status.hidden = !filter && !hasMore;
  }

  const headers = columns.map((column, at) => {
    const onclick = () => {
      const was = headers[at].getAttribute("aria-sort");
      const ascends = was ? was === "descending" : ["text", "integer"].includes(column.kind);
      for (const header of headers) header.removeAttribute("aria-sort");
      headers[at].setAttribute("aria-sort", ascends ? "ascending" : "descending");
      rows.sort((left, right) => compareCells(left[at], right[at], ascends ? 1 : -1));
      update();
    };
    return html("th", { class: classOf(column), "data-key": column.key },
      html("button", { onclick }, column.title));
  });

  const oninput = (event) => {
    passes = rowTest(event.target.value, columns);
    shown = page;
    update();
  };
  update();
  return html("div", { class: "sortable" },
    filter && html("input", { type: "search", placeholder: filter, "aria-label": filter, oninput }),
    html("div", { class: "scroll" },
      html("table", {}, html("thead", {}, html("tr", {}, headers)), body)),
    status);
}

function tableSection(id, title, table, options) {
  return table && section(id, title, null, sortableTable(table, options));
}

function leftOutNote({ left_out: count }) {
  return count > 0 && note(`The ${count} shortest are left out. JSON reports have them all.`);
}

// For a table that may have been cut down to its longest rows.
function longestSection(id, title, longest, options) {
  return longest && section(id, title, null, leftOutNote(longest), sortableTable(longest.table, options));
}

function withColumnsFirst({ columns, rows }, keys) {
  const rank = (at) => (keys.includes(columns[at].key) ? keys.indexOf(columns[at].key) : keys.length);
  const order = [...columns.keys()].sort((left, right) => rank(left) - rank(right));
  const reorder = (cells) => order.map((at) => cells[at]);
  return { columns: reorder(columns), rows: rows.map(reorder) };
}

function kernelSection({ kernels }) {
  if (!kernels) return null;
  // So that a phone shows the times without scrolling.
  const table = withColumnsFirst(kernels.table,
    ["name", "node", "layer", "phase", "total_ms", "ms_per_token", "percent", "count"]);
  const total = table.columns.findIndex((column) => column.key === "total_ms");
  const summarize = (rows) => counted(rows.length, "kernel") +
    (total < 0 ? "" : `, which took ${figure(d3.sum(rows, (row) => row[total]))} ms`);
  return longestSection("kernels", "Kernels", { ...kernels, table },
    { filter: "Filter, as in: decode mul_mat layer:3", summarize });
}
