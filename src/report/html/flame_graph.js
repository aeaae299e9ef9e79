// The sampled call stacks as a flame graph, with the outermost function on top. It shows all of a
// scope, or one phase, or some tokens.

const FLAME = { row: 20, narrowest: 2 };

// A tree with the samples of the cells. A cell is [node, place, token, samples, ms].
function flameTree(cells) {
  const nodes = report.flames.nodes.map(([caller, name, module]) =>
    ({ caller, name: report.names[name], module: report.names[module], samples: 0, ms: 0, ownMs: 0, children: [] }));
  for (const [place, , , samples, ms] of cells) {
    nodes[place].samples += samples;
    nodes[place].ms += ms;
    nodes[place].ownMs += ms;
  }
  // A caller comes before all that it calls.
  for (const node of nodes.slice(1).reverse()) {
    if (node.samples === 0) continue;
    node.parent = nodes[node.caller];
    node.parent.samples += node.samples;
    node.parent.ms += node.ms;
    node.parent.children.push(node);
  }
  return Object.assign(nodes[0], { name: "all" });
}

// Draws `focus` over the whole width, below its callers.
function drawFlames(root, focus, width, colourOf, zoomTo) {
  const frames = [];
  let rows = 0;
  const draw = (node, depth, left, share) => {
    const describe = () => [
      node.name,
      node.module,
      `${duration(node.ms)}, ${percentText((100 * node.ms) / root.ms)}, from ${counted(node.samples, "sample")}`,
      node.ownMs > 0 && `${duration(node.ownMs)} in itself`,
    ];
    const style = `left:${100 * left}%;width:${100 * share}%;top:${depth * FLAME.row}px;--tint:${colourOf(node.module)}`;
    frames.push(html("button", { style, onclick: () => zoomTo(node), "aria-label": node.name, ...withTip(describe) },
      share * width > 28 && node.name));
    rows = Math.max(rows, depth + 1);
  };
  const drawBelow = (node, depth, left) => {
    draw(node, depth, left, node.ms / focus.ms);
    for (const child of node.children.sort((one, other) => other.ms - one.ms)) {
      if ((child.ms / focus.ms) * width < FLAME.narrowest) break;
      drawBelow(child, depth + 1, left);
      left += child.ms / focus.ms;
    }
  };
  const callers = [];
  for (let node = focus.parent; node; node = node.parent) callers.unshift(node);
  callers.forEach((node, depth) => draw(node, depth, 0, 1));
  drawBelow(focus, callers.length, 0);
  return html("div", { class: "flames", style: `height:${rows * FLAME.row}px` }, frames);
}

// The modules with most time of their own get a colour each. All Python files count as one.
function moduleColours(cells) {
  const kindOf = (module) => (/\.py$|^<.*>$/.test(module) ? "Python" : module);
  const own = new Map();
  for (const [node, , , , ms] of cells) {
    const kind = kindOf(report.names[report.flames.nodes[node][2]]);
    if (kind !== "") own.set(kind, (own.get(kind) ?? 0) + ms);
  }
  const ranked = [...own.keys()].sort((one, other) => own.get(other) - own.get(one)).slice(0, 7);
  const entries = ranked.map((kind, at) => [kind, `var(--c${at})`]);
  const colours = new Map(entries);
  return { entries, colourOf: (module) => colours.get(kindOf(module)) ?? OTHER };
}

// Takes "12" or "10:20", as --tokens does. Gives whole runs of tokens, or null for any other text.
function tokenRange(text) {
  const match = /^\s*(?:(\d+)|(\d*)\s*:\s*(\d*))\s*$/.exec(text);
  if (!match) return null;
  const [from, to] = match[1] ? [Number(match[1]), Number(match[1]) + 1] : [Number(match[2]), Number(match[3] || Infinity)];
  const run = report.flames.tokens_a_run;
  return [Math.floor(from / run) * run, Math.ceil(to / run) * run];
}

function flameSection(segment) {
  if (!report.flames) return null;
  const { places } = report.flames;
  const all = report.flames.cells.filter(([, place]) => segment === null || places[place].segment === segment);
  if (all.length === 0) return null;
  const msIn = (phase) => d3.sum(all, ([, place, , , ms]) => (places[place].phase === phase ? ms : 0));
  const phases = [...new Set(all.map(([, place]) => places[place].phase))].sort((one, other) => msIn(other) - msIn(one));
  const { entries, colourOf } = moduleColours(all);
  const caption = note();
  let phase = null;
  let tokens = null;
  let root;
  let focus;
  const chart = responsive((width) => root.ms > 0 && drawFlames(root, focus, width, colourOf, (node) => {
    focus = node;
    hideTip();
    chart.redraw();
  }));

  function update() {
    root = focus = flameTree(all.filter(([, place, token]) =>
      (phase === null || places[place].phase === phase) && (!tokens || (token >= tokens[0] && token < tokens[1]))));
    const last = tokens && (tokens[1] === Infinity ? "the last" : tokens[1] - 1);
    const which = !tokens ? "" : last === tokens[0] ? ` of token ${last}` : ` of tokens ${tokens[0]} to ${last}`;
    fill(caption, root.samples === 0
      ? `There is no sample${which} here. Choose more tokens, or record with a higher --sample-rate.`
      : `${counted(root.samples, "sample")}${which}: ${duration(root.ms)} of CPU time, on all threads. ` +
        "A function lies below its caller. Choose one to widen it." +
        (report.flames.lacks_rare_calls ? " The rarest calls count for their callers." : ""));
    chart.redraw();
  }

  const oninput = ({ target }) => {
    tokens = tokenRange(target.value);
    target.setAttribute("aria-invalid", !tokens && target.value.trim() !== "");
    update();
  };
  const controls = [
    all.some(([, , token]) => token >= 0) &&
      html("input", { class: "tokens", placeholder: "Token, or 10:20", "aria-label": "Tokens", oninput }),
    phases.length > 1 && choice(["all", ...phases], (index) => {
      phase = phases[index - 1] ?? null;
      update();
    }),
  ];
  update();
  return section("flames", "Functions", controls, lines(report.flames.lines), caption,
    html("div", { class: "scroll" }, chart), legend(entries));
}
