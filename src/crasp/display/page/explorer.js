// Shows and highlights a scene, which scene.py describes. It computes no value of the program.
const HELP = "Point at a cell, or Tab to the trace and use the arrow keys, to see where it comes from.";
const NARROWEST_PANEL = 300, NARROWEST_SOURCE = 480; // pixels
const address = new URLSearchParams(location.hash.slice(1));
// `step` is the number of rows shown while stepping, and `grown` that of the labels appended.
// `row` and `position` are the chosen cell, and `from` is the first position in view.
const USUAL = { word: 0, from: 0, step: null, grown: 0, row: null, position: null, dark: null };
const view = { ...USUAL };
for (const key in view) if (/^\d+$/.test(address.get(key))) view[key] = +address.get(key);
let scene, trace, activations;

const word = () => scene.words[view.word];
const modelRow = (row) => scene.model.rows?.[row] ?? { slots: [], heads: [], place: "" };
const longestThought = () => word().verdicts.length - 1;
const isShown = (row) => view.step === null || row < view.step;
const allShown = () => isShown(scene.rows.length - 1);
const chosen = () => (view.row === null ? null : { row: view.row, position: view.position });

let retry;
function remember() {
  for (const key in view) view[key] === USUAL[key] ? address.delete(key) : address.set(key, view[key]);
  clearTimeout(retry);
  if (location.hash.slice(1) === `${address}`) return;
  try {
    history.replaceState(null, "", `#${address}`);
  } catch {
    retry = setTimeout(remember, 1000); // Some browsers limit how often the address may change.
  }
}

function present(newScene) {
  const room = $("main").clientWidth;
  scene = newScene;
  fill("#listing", scene.source);
  fill("#graph", scene.model.circuit);
  $("#note").textContent = scene.note;
  show({}, room);
}

function show(changes = {}, room = $("main").clientWidth) {
  Object.assign(view, changes);
  view.word = clamp(view.word, scene.words.length);
  view.grown = Math.min(view.grown, longestThought());
  if (view.step !== null) view.step = clamp(view.step, scene.rows.length + 1);
  const given = word().symbols.length - longestThought();
  const symbols = word().symbols.slice(0, given + view.grown);
  if (view.row !== null) view.row = clamp(view.row, scene.rows.length);
  if (view.row !== null) view.position = clamp(view.position, symbols.length);
  const lines = scene.rows.map(({ name }, row) => ({ name, cells: word().cells[row], later: !isShown(row) }));
  trace = new Grid($("#trace"), symbols, lines, given);
  showWords();
  showSteps();
  showThought(symbols, given);
  showModel(symbols, given);
  arrange(room);
  for (const grid of [trace, activations]) grid.measure();
  showMaps(symbols.length);
  scrollTrace(view.from, changes.position ?? null);
  reveal($("li.step"));
}

// The model has a column of its own if the source and both tables fit side by side.
function arrange(room) {
  const model = new Grid(null, activations.symbols, scene.model.words?.[view.word].lines ?? []);
  const widths = [trace, model].map((grid) => Math.max(grid.wholeWidth, NARROWEST_PANEL));
  $("main").style.gridTemplateColumns = `minmax(0, 1fr) ${widths[0]}px ${widths[1]}px`;
  [$("#run").style.flexBasis, $("#model").style.flexBasis] = widths.map((width) => `${width}px`);
  $("main").classList.toggle("beside", NARROWEST_SOURCE + widths[0] + widths[1] < room);
}

function badge(verdict) {
  return verdict && allShown() ? [element("span", { className: `verdict ${verdict.split(" ")[0]}` }, verdict)] : [];
}

function showWords() {
  if ($("nav").children.length !== scene.words.length) {
    const choose = (number) => () => chooseWord(number);
    $("nav").replaceChildren(...scene.words.map((_, k) => element("button", { type: "button", onclick: choose(k) })));
  }
  scene.words.forEach(({ name, verdicts }, k) => {
    $("nav").children[k].replaceChildren(name, ...badge(verdicts[0]));
    $("nav").children[k].setAttribute("aria-pressed", k === view.word);
  });
  $("#outcome").replaceChildren(...badge(word().verdicts[view.grown]), allShown() ? ` ${word().reason}` : "");
  $("#outcome").hidden = !word().verdicts[0] && !word().reason;
}

function showSteps() {
  const stepping = view.step !== null, last = scene.rows[view.step - 1];
  const shown = new Set(scene.rows.filter((_, k) => isShown(k)).map((row) => row.line));
  const later = new Set(scene.rows.map((row) => row.line).filter((line) => !shown.has(line)));
  // A line with no row, such as a selector's, comes with the next line that has one.
  const reached = [...shown].reduce((last, line) => Math.max(last, line ?? -1), -1);
  const first = scene.rows.reduce((least, row) => Math.min(least, row.line ?? Infinity), Infinity);
  for (const item of $$("#listing li")) {
    const line = +item.dataset.line;
    item.classList.toggle("later", !allShown() && (later.has(line) || (line > reached && line > first)));
    item.classList.toggle("step", line === last?.line);
  }
  document.body.classList.toggle("stepping", stepping);
  $("#count").textContent = stepping ? `${view.step} of ${scene.rows.length} rows` : "";
  $("#next").textContent = stepping ? "Next row" : "Step through";
  // A button that is disabled would lose the focus, and with it the keys.
  for (const [id, off] of [["next", stepping && allShown()], ["back", !view.step], ["all", !stepping]]) {
    $(`#${id}`).ariaDisabled = off;
  }
}

function showThought(symbols, given) {
  const done = view.grown === longestThought();
  const joint = symbols.every((symbol) => symbol.length < 2) ? "" : " ";
  const prompt = symbols.slice(Math.max(scene.first, given - 60), given).join(joint);
  $("#thought").hidden = !longestThought() || !allShown();
  $("#grow").ariaDisabled = $("#finish").ariaDisabled = done;
  $("#shrink").ariaDisabled = !view.grown;
  $("#grown").textContent = `${view.grown} appended. ${done ? word().ending : ""}`;
  const appended = element("span", { className: "appended" }, allShown() ? symbols.slice(given).join(joint) : "");
  $("#chain").replaceChildren(given - 60 > scene.first ? "…" : "", prompt, joint, appended);
}

// While stepping, only what belongs to the rows so far is shown.
function showModel(symbols, given) {
  const { note, flags, circuit, words } = scene.model, own = words?.[view.word] ?? { lines: [] };
  const held = new Set(scene.rows.flatMap((_, row) => (isShown(row) ? modelRow(row).slots : [])));
  const isDue = (line) => allShown() || held.has(line.slot) || ("row" in line && isShown(line.row));
  const lines = own.lines.filter(isDue);
  const which = flags ? [". It is what ", element("code", {}, `crasp compile ${flags}`), " gives, which keeps a place for every row."] : [];
  $("#about").replaceChildren(note, ...which, own.note ? ` ${own.note}` : "");
  activations = new Grid($("#activations"), symbols.slice(0, own.lines[0]?.cells.length), lines, given);
  $("#activations").hidden = !lines.length;
  $("#circuit").hidden = !circuit || !allShown();
}

const mapsOf = (row) => [...scene.rows[row].origins.flatMap((x) => x.selectors.slice(0, 1)).map(String), ...modelRow(row).heads];

// A chain of thought's maps are cut to the positions that it has reached.
function showMaps(size) {
  fill("#selectors", word().maps);
  fill("#attention", scene.model.words?.[view.word].maps);
  const due = new Set(scene.rows.flatMap((_, row) => (isShown(row) ? mapsOf(row) : [])));
  for (const figure of $$("figure")) {
    figure.hidden = !allShown() && !due.has(figure.dataset.link);
    if (view.grown === longestThought()) continue;
    const count = size - figure.dataset.first;
    figure.style.setProperty("--reached", Math.min(1, count / figure.dataset.size));
    figure.querySelectorAll("tr").forEach((row, query) => {
      [...row.cells].forEach((cell, key) => (cell.hidden = key > count));
      row.hidden = query > count;
    });
  }
  for (const part of $$("#selectors, #attention")) {
    part.hidden = !part.querySelector("figure:not([hidden])") && !(allShown() && part.children.length === 1);
  }
}

function scrollTrace(from, kept = null) {
  trace.show(from, kept);
  view.from = trace.from;
  $("#pages").hidden = !trace.lastStart;
  $("#range").textContent = `${trace.from} to ${trace.to - 1} of ${trace.size - scene.first}`;
  Object.assign($("#slider"), { max: trace.lastStart, value: trace.from });
  $("#goto").max = trace.size - 1;
  $("#start").ariaDisabled = $("#earlier").ariaDisabled = !trace.from;
  $("#end").ariaDisabled = $("#later").ariaDisabled = trace.to === trace.size;
  for (const [row, position] of allShown() ? word().marks : []) trace.cell(row, position)?.classList.add("fault");
  if (view.step) trace.row(view.step - 1).classList.add("step");
  activations.show(trace.from);
  point(chosen());
  remember();
}

// Scrolls a panel, and not the page, which would move from under the mouse.
function reveal(target) {
  const box = target?.closest("#listing, #editor, .grid");
  if (!box) return;
  const top = target.getBoundingClientRect().top - box.getBoundingClientRect().top;
  if (top < 48 || top > box.clientHeight - 24) box.scrollTop += top - box.clientHeight / 2;
}

// A selector is a list of different rows, each a hexadecimal mask, and the row of each query.
function selected(selector, queries) {
  const [masks, rows] = word().selectors[selector];
  let mask = 0n;
  for (const row of new Set(queries.map((query) => rows[query - scene.first]))) {
    if (row !== undefined) mask |= BigInt(`0x${masks[row]}`);
  }
  return [...mask.toString(2)].reverse().flatMap((bit, key) => (bit === "1" ? [key + scene.first] : []));
}

// The positions that a cell takes from this origin, or null if the word is too long to have links.
function sources({ nearest, farthest, selectors, counted }, position) {
  if (!selectors.every((selector) => selector in word().selectors)) return null;
  const first = farthest === null ? 0 : Math.max(0, position - farthest);
  const range = selectors.length
    ? selectors.reduce((queries, selector) => selected(selector, queries), [position])
    : Array.from({ length: position - nearest - first + 1 }, (_, k) => first + k);
  return counted === null ? range : range.filter((k) => word().counted[counted][k] === "1");
}

// Lights up a cell's sources, points to those that are out of view, and gives their rows' positions.
function lightSources(row, position) {
  const found = new Map();
  for (const origin of scene.rows[row].origins) {
    const keys = position === null ? null : sources(origin, position);
    found.set(origin.row, keys && [...new Set([...(found.get(origin.row) ?? []), ...keys])].sort((a, b) => a - b));
  }
  for (const [source, keys] of found) {
    const before = keys?.filter((k) => k < trace.from).length, after = keys?.filter((k) => k >= trace.to).length;
    for (const key of keys ?? []) trace.cell(source, key)?.classList.add("from");
    const { firstChild, lastChild } = trace.row(source), brief = (count) => (count > 999 ? "1k+" : count);
    if (before) firstChild.dataset.before = `◂${brief(before)}`;
    if (after) lastChild.dataset.after = `${brief(after)}▸`;
  }
  return found;
}

function lightModel(row, position) {
  const { slots } = modelRow(row);
  activations.show(trace.from, position);
  const lines = activations.lines.flatMap((line, k) => (slots.includes(line.slot) || line.row === row ? [k] : []));
  for (const line of lines) for (const part of [activations.row(line), activations.cell(line, position)]) part?.classList.add("here");
  for (const figure of $$("figure").filter((x) => mapsOf(row).includes(x.dataset.link))) {
    figure.classList.add("own");
    if (position === null) continue;
    figure.querySelectorAll("tr")[position - figure.dataset.first + 1]?.classList.add("here");
    const top = (100 * (position - figure.dataset.first + 0.5)) / figure.dataset.size;
    figure.querySelector(".frame")?.append(element("div", { className: "query", style: `top:${top}%` }));
  }
  return lines;
}

const link = (text, action) => element("button", { type: "button", className: "link", onclick: action }, text);
const parted = (items, separator) => items.flatMap((item, k) => (k ? [separator, item] : [item]));

// Each source is a link to its nearest cell that is out of view, or else to its last.
function describeSource([row, keys]) {
  const name = row === null ? "the input" : scene.rows[row].name;
  if (!keys?.length) return keys ? `${name} nowhere` : name;
  const where = keys.length > 4 ? `${keys.length} positions from ${keys[0]} to ${keys.at(-1)}` : keys.join(", ");
  const position = keys.findLast((k) => k < trace.from) ?? keys.find((k) => k >= trace.to) ?? keys.at(-1);
  return link(`${name} at ${where}`, () => (row === null ? scrollTrace(view.from, position) : choose(row, position)));
}

function describePlace(row, position, lines) {
  const { place, slots } = modelRow(row);
  const own = slots.flatMap((slot) => lines.filter((line) => activations.lines[line].slot === slot));
  if (!own.length || position === null || position >= activations.size) return place;
  const values = own.map((line) => activations.lines[line].cells[position]).join(" and ");
  return link(`the model has ${values}: ${place}`, () => activations.row(own[0]).scrollIntoView({ block: "center" }));
}

// `origin` is the panel that the mouse is in, which is not scrolled.
function point(target, origin = null) {
  for (const lit of $$(".here, .from, .own, .cursor, [data-before], [data-after]")) {
    lit.classList.remove("here", "from", "own", "cursor");
    for (const name of ["data-before", "data-after"]) lit.removeAttribute(name);
  }
  for (const line of $$(".query")) line.remove();
  $("#cursor")?.removeAttribute("id");
  const cursor = view.row === null ? null : trace.cell(view.row, view.position);
  if (cursor) Object.assign(cursor, { id: "cursor" }).classList.add("cursor");
  $("#trace").setAttribute("aria-activedescendant", cursor ? "cursor" : "");
  if (!target || !isShown(target.row) || !trace.size) return $("#status").replaceChildren(HELP);
  const { row, position } = target, { name, line } = scene.rows[row];
  const code = $$(`#source li[data-line="${line}"]`);
  for (const part of [trace.cell(row, position) ?? trace.row(row), ...code]) part.classList.add("here");
  const found = [...lightSources(row, position)].sort(([, a], [, b]) => !!b?.length - !!a?.length);
  const lines = lightModel(row, position);
  for (const part of [...code, activations.rows[lines[0]]]) if (!origin?.contains(part ?? null)) reveal(part);
  const parts = [
    [position === null ? name : `${name} is ${word().cells[row][position]} at ${position}`],
    found.length && ["from ", ...parted(found.slice(0, 8).map(describeSource), ", "), found.length > 8 ? ", …" : ""],
    line !== null && [`line ${line + 1}`],
    modelRow(row).place && [describePlace(row, position, lines)],
  ];
  $("#status").replaceChildren(...parted(parts.filter(Boolean), " · ").flat());
}

// The row and the position that an element of any panel stands for.
function targetOf(node) {
  const inTrace = trace.locate(node), inModel = activations.locate(node), item = node.closest("li[data-line]");
  const line = activations.lines[inModel?.line];
  const holds = (_, k) => (line ? k === line.row || modelRow(k).slots.includes(line.slot) : scene.rows[k].line === +item?.dataset.line);
  const row = inTrace?.line ?? scene.rows.findIndex(holds);
  return row < 0 ? null : { row, position: (inTrace ?? inModel)?.position ?? null };
}

function choose(row, position) {
  Object.assign(view, { row: clamp(row, view.step || scene.rows.length), position: clamp(position, trace.size) });
  $("#trace").focus({ preventScroll: true });
  scrollTrace(view.from, view.position);
  $("#cursor")?.scrollIntoView({ block: "nearest" });
}

function chooseWord(number) {
  show({ word: number, from: 0, grown: 0, row: null, position: null });
}

function step(to) {
  show({ step: to });
  trace.rows[view.step - 1]?.scrollIntoView({ block: "nearest" });
}

function grow(to) {
  if (!allShown() || !longestThought()) return;
  const grown = clamp(to, longestThought() + 1);
  show({ grown, row: scene.rows.length - 1, position: word().symbols.length - longestThought() + grown - 1 });
}

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const isDark = () => Boolean(view.dark ?? prefersDark.matches);
const showTheme = () => document.body.classList.toggle("dark", isDark());

const actions = {
  next: () => step(view.step === null ? 0 : view.step + 1),
  back: () => step((view.step ?? scene.rows.length) - 1),
  all: () => step(null),
  grow: () => grow(view.grown + 1),
  shrink: () => grow(view.grown - 1),
  finish: () => grow(longestThought()),
  start: () => scrollTrace(0),
  earlier: () => scrollTrace(trace.endingAt(Math.max(trace.from - 1, 0))),
  later: () => scrollTrace(trace.to),
  end: () => scrollTrace(trace.size),
  theme: () => {
    view.dark = +!isDark();
    showTheme();
    remember();
  },
};
const keys = {
  n: actions.next, p: actions.back, a: actions.all, t: actions.theme, "+": actions.grow, "-": actions.shrink,
  "[": () => chooseWord(view.word - 1), "]": () => chooseWord(view.word + 1),
};
const clickerKeys = { PageDown: actions.next, PageUp: actions.back, ArrowRight: actions.next, ArrowLeft: actions.back };

function actionOf({ key, target }) {
  if (target.matches("input, textarea, select")) return null;
  const inTrace = target === $("#trace"), page = trace.to - trace.from;
  if (view.step !== null && key in clickerKeys && !(inTrace && key.startsWith("Arrow"))) return clickerKeys[key];
  const move = {
    ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1],
    PageUp: [0, -page], PageDown: [0, page], Home: [0, -Infinity], End: [0, Infinity],
  }[key];
  return inTrace && move ? () => choose(view.row + move[0], (view.position ?? trace.from) + move[1]) : keys[key];
}

function listen() {
  for (const [id, action] of Object.entries(actions)) {
    $(`#${id}`).onclick = (event) => scene && event.currentTarget.ariaDisabled !== "true" && action();
  }
  $("#slider").oninput = (event) => scrollTrace(+event.target.value);
  $("#goto").onchange = ({ target }) => {
    if (!target.value) return;
    view.from = Math.round(target.value - (trace.to - trace.from) / 2);
    choose(view.row ?? scene.rows.length - 1, Math.round(target.value));
  };
  $("#trace").onfocus = () => {
    if (scene && view.row === null && $("#trace").matches(":focus-visible")) choose(0, Math.max(trace.from, scene.first));
  };
  // The browser also reports a mouse at rest when the page changes under it.
  let rest;
  $("#page").onmousemove = ({ target, clientX, clientY }) => {
    if (scene && rest !== (rest = `${clientX} ${clientY}`)) point(targetOf(target) ?? chosen(), target.closest("section"));
  };
  $("#page").onmouseleave = () => scene && point(chosen());
  for (const grid of $$(".grid")) {
    grid.onclick = ({ target }) => {
      const found = targetOf(target);
      if (found && isShown(found.row)) choose(found.row, found.position ?? trace.from);
    };
    grid.onwheel = (event) => {
      if (Math.abs(event.deltaX) <= Math.abs(event.deltaY) || !trace.lastStart) return;
      event.preventDefault();
      scrollTrace(view.from + Math.sign(event.deltaX) * Math.ceil(Math.abs(event.deltaX) / 24));
    };
  }
  document.addEventListener("keydown", (event) => {
    const action = scene && !(event.ctrlKey || event.metaKey || event.altKey) && actionOf(event);
    if (!action) return;
    event.preventDefault();
    action();
  });
  addEventListener("resize", () => scene && show());
  addEventListener("hashchange", () => location.reload()); // as when an address is pasted
  prefersDark.addEventListener("change", showTheme);
  showTheme();
  $("h1").textContent = document.title;
}

function startStatic(data) {
  listen();
  $("#remake").hidden = !data.command;
  $("#remake pre").textContent = data.command;
  present(data);
}
