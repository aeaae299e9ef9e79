// Builds the page. Names come from models and programs, so they only ever become text nodes.

const report = JSON.parse(document.getElementById("data").textContent);

// Children may be nested lists, and those that are null, undefined or false are left out.
function fill(node, ...children) {
  node.replaceChildren();
  for (const child of children.flat(Infinity)) {
    if (child != null && child !== false) node.append(child);
  }
  return node;
}

function build(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name.slice("on".length), value);
    else if (value != null) node.setAttribute(name, value);
  }
  return fill(node, children);
}

function html(tag, attributes = {}, ...children) {
  return build(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function section(id, title, controls, ...children) {
  const heading = html("div", { class: "heading" }, html("h2", {}, title), controls);
  return html("section", { id }, heading, children);
}

const note = (...children) => html("p", { class: "note" }, children);
const lines = (texts) => html("ul", {}, texts.map((text) => html("li", {}, text)));

// Buttons of which one is pressed, at first the first. Nothing where there is no choice.
function choice(labels, choose) {
  if (labels.length < 2) return null;
  const buttons = labels.map((label, index) => {
    const onclick = () => {
      buttons.forEach((button, other) => button.setAttribute("aria-pressed", other === index));
      choose(index);
    };
    return html("button", { "aria-pressed": index === 0, onclick }, label);
  });
  return html("div", { class: "buttons" }, buttons);
}

// Parts are [percent, colour].
function meter(parts, attributes = {}) {
  const fills = parts.map(([percent, colour]) =>
    html("span", { style: `width:${percent}%;background:${colour}` }));
  return html("div", { class: "meter", ...attributes }, fills);
}

// Entries are [label, colour].
function legend(entries) {
  return html("div", { class: "legend" }, entries.map(([label, colour]) =>
    html("span", { class: "clipped" },
      html("i", { class: "swatch", style: `background:${colour}` }), label)));
}

const tip = document.body.appendChild(html("div", { id: "tip", hidden: "" }));

function showTip(event, texts) {
  fill(tip, texts.filter(Boolean).map((text) => html("div", {}, text)));
  tip.hidden = false;
  const { clientWidth, clientHeight } = document.documentElement;
  const left = Math.min(event.clientX + 14, clientWidth - tip.offsetWidth - 6);
  const fitsBelow = event.clientY + 18 + tip.offsetHeight < clientHeight;
  tip.style.left = `${Math.max(6, left)}px`;
  tip.style.top = `${fitsBelow ? event.clientY + 18 : event.clientY - tip.offsetHeight - 12}px`;
}

function hideTip() {
  tip.hidden = true;
}
addEventListener("scroll", hideTip);

// The attributes that give an element a tip. Mouse events, because a tap sends those too.
function withTip(texts) {
  return { onmousemove: (event) => showTip(event, texts()), onmouseleave: hideTip };
}

// A box that is drawn at its width in pixels, so that text keeps its size on a phone.
function responsive(draw) {
  const box = html("div", { class: "responsive" });
  let width = 0;
  box.redraw = () => {
    if (width > 0) fill(box, draw(width));
  };
  box.fit = () => {
    if (box.clientWidth === width) return;
    width = box.clientWidth;
    box.redraw();
  };
  return box;
}

function fitCharts() {
  // The first round can bring a scroll bar, which takes width.
  for (let round = 0; round < 2; ++round) {
    for (const box of document.querySelectorAll(".responsive")) box.fit();
  }
}
addEventListener("resize", fitCharts);
