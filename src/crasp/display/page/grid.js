"use strict";
// A table with a column for each position. It draws only the columns that fit its width.
const $ = (selector) => document.querySelector(selector);
const $$ = (selector) => [...document.querySelectorAll(selector)];
const clamp = (value, size) => Math.max(0, Math.min(value, size - 1));

// Strings among the children become text, and never markup.
function element(name, properties, ...children) {
  const made = Object.assign(document.createElement(name), properties);
  made.append(...children);
  return made;
}

// Gives a node these children, and keeps those that it has where it can, as new ones are slow to style.
function update(node, children) {
  const old = [...node.childNodes];
  children.forEach((child, k) => {
    const kept = old[k];
    if (!kept) node.append(child);
    else if (kept.nodeName !== child.nodeName) kept.replaceWith(child);
    else if (kept.nodeType === Node.TEXT_NODE) kept.data === child.data || (kept.data = child.data);
    else if (!kept.isEqualNode(child)) {
      for (const name of kept.getAttributeNames()) child.hasAttribute(name) || kept.removeAttribute(name);
      for (const { name, value } of child.attributes) kept.getAttribute(name) === value || kept.setAttribute(name, value);
      update(kept, [...child.childNodes]);
    }
  });
  for (const spare of old.slice(children.length)) spare.remove();
}

// The only markup that the script takes is Python's, in which all text is escaped.
function fill(selector, markup = "") {
  update($(selector), [...element("template", { innerHTML: markup }).content.childNodes]);
}

const ruler = element("canvas").getContext("2d"), measured = new Map();
function textWidth(text) {
  if (!measured.has(text)) {
    ruler.font = "bold 13px ui-monospace, Menlo, Consolas, monospace";
    measured.set(text, Math.ceil(ruler.measureText(text).width));
  }
  return measured.get(text);
}

const CELL_STYLES = new Map([["T", "t"], ["F", "f"], ["0", "f"]]);
const PADDING = 10, GUTTER = 36, LONGEST_LABEL = 250; // pixels

class Grid {
  // `lines` have a name and cells, and may have a heading, or be `later` and so blank.
  // `symbols` is the input, and those from `given` on were appended by the program.
  constructor(box, symbols, lines, given) {
    Object.assign(this, { box, symbols, lines, given, size: symbols.length, widths: [] });
    const widest = lines.reduce((most, line) => Math.max(most, textWidth(line.name)), textWidth("input"));
    this.label = Math.min(widest, LONGEST_LABEL) + 2 * PADDING;
    this.from = this.to = null;
  }

  width(position) {
    return (this.widths[position] ??= PADDING + this.lines.reduce(
      (most, line) => Math.max(most, textWidth(line.cells[position])),
      Math.max(textWidth(this.symbols[position]), 0.72 * textWidth(`${position}`), 12),
    ));
  }

  // How many columns fit, going from this one forwards or backwards.
  fitting(position, direction, room) {
    let count = 0;
    for (; position >= 0 && position < this.size; position += direction, count++) {
      if ((room -= this.width(position)) < 0) return Math.max(count, 1);
    }
    return count;
  }

  // The width that shows every column, or else more than the screen has.
  get wholeWidth() {
    const count = this.fitting(0, 1, innerWidth);
    return count < this.size ? innerWidth : this.label + this.span(0, count) + 24;
  }

  span(from, to) {
    let sum = 0;
    while (from < to) sum += this.width(from++);
    return sum;
  }

  // Each look at a size after a change makes the browser lay out the page, so this is done once.
  measure() {
    this.whole = this.box.clientWidth;
  }

  // Start at `from`, or as near to it as keeps the position `kept` in view.
  show(from, kept = null) {
    const whole = this.whole, fits = this.fitting(0, 1, whole - this.label) === this.size;
    const label = fits ? this.label : Math.min(this.label, 0.4 * whole);
    const gutter = this.fitting(0, 1, whole - label) < this.size ? GUTTER : 0;
    const room = whole - label - 2 * gutter;
    const endingAt = (last) => last + 1 - this.fitting(last, -1, room);
    this.lastStart = Math.max(0, endingAt(this.size - 1));
    if (kept !== null && kept < this.size) from = Math.max(Math.min(from, kept), endingAt(kept));
    from = clamp(from, this.lastStart + 1);
    const to = from + this.fitting(from, 1, room);
    if (from === this.from && to === this.to) return;
    Object.assign(this, { from, to, endingAt });
    this.draw(label + gutter, gutter);
  }

  draw(label, gutter) {
    const positions = Array.from({ length: this.to - this.from }, (_, k) => this.from + k);
    const row = (head, cell, className = "") => element("tr", { className }, head, ...positions.map(cell));
    const columns = [label, ...positions.map((k) => this.width(k))];
    const symbol = (k) => element("th", { scope: "col", className: k < this.given ? "" : "appended" }, this.symbols[k]);
    const input = row(element("th", {}, "input"), symbol, "input");
    const body = element("tbody");
    let heading;
    this.lines.forEach(({ name, cells, later, ...line }, number) => {
      if (line.heading !== heading) {
        const title = element("th", { colSpan: columns.length }, (heading = line.heading));
        body.append(element("tr", { className: "group" }, title));
      }
      const value = (k) => (later ? element("td") : element("td", { className: CELL_STYLES.get(cells[k]) ?? "" }, cells[k]));
      const made = row(element("th", { scope: "row", title: later ? "" : name }, later ? "…" : name), value, later ? "later" : "");
      made.dataset.number = number;
      body.append(made);
    });
    const table = element(
      "table",
      { className: "values" },
      element("colgroup", {}, ...columns.map((width) => element("col", { style: `width:${width}px` }))),
      element("thead", {}, row(element("th"), (k) => element("td", {}, `${k}`), "numbers"), input),
      body,
    );
    table.style.width = `${columns.reduce((a, b) => a + b)}px`;
    table.style.setProperty("--gutter", `${gutter}px`);
    update(this.box, [table]);
    this.input = this.box.querySelector(".input");
    this.rows = [...this.box.querySelectorAll("[data-number]")];
  }

  // The line null is the input.
  row(line) {
    return line === null ? this.input : this.rows[line];
  }

  cell(line, position) {
    return position !== null && position >= this.from ? this.row(line)?.cells[position - this.from + 1] : undefined;
  }

  // The line and the position of an element of the table. A label has no position.
  locate(target) {
    const cell = target.closest("td, th"), number = cell?.parentNode.dataset.number;
    if (number === undefined || !this.box.contains(cell)) return null;
    return { line: +number, position: cell.cellIndex ? this.from + cell.cellIndex - 1 : null };
  }
}
