// Draws the data. Every pane is a list of rows of one height, of which only those in sight exist, so that the size of
// a function hardly matters.
"use strict";

const ROW_HEIGHT = 18;
const INPUT_NAME = /(%(?:"[^"]*"|[-\w$.]+))/;
const LISTED_NAME = /(%\d+|\bv\d+\b(?![.\]])|\bslot\d+\b)/;

/** @typedef {{values: number[], draw: () => HTMLElement}} Row */

const data = JSON.parse(document.getElementById("data").textContent);
/** The function that is shown, its panes, and the index of the chosen value or -1. */
let shown, panes = [], chosen = -1;

/** @param {string} className @param {...(string|Node)} children */
function element(className, ...children) {
  const node = document.createElement(className.startsWith("row") ? "div" : "span");
  node.className = className;
  for (const child of children) node.append(child);
  return node;
}

/** Makes `node` stand for `values`: it lights up with any of them, and each click chooses the next.
 * @param {HTMLElement} node @param {number[]} values */
function link(node, values) {
  if (values.length === 0) return node;
  node.classList.add("value");
  node.classList.toggle("chosen", values.includes(chosen));
  node.onclick = () => choose(values[values.lastIndexOf(chosen) + 1] ?? -1, node.closest("section"));
  return node;
}

/** @param {number} index */
const nameOf = (index) => shown.values[index].input_names[0] ?? shown.values[index].listed_names.at(-1);
/** @param {number} index */
const named = (index) => link(element("", nameOf(index)), [index]);
/** @param {string} text @returns {Row} */
const remark = (text, className = "remark") => ({ values: [], draw: () => element(`row ${className}`, text) });

class Pane {
  /** @param {string} parent @param {string} kind @param {string} title @param {Row[]} rows */
  constructor(parent, kind, title, rows) {
    this.rows = rows;
    this.visible = Object.assign(document.createElement("div"), { className: "rows" });
    const sheet = Object.assign(document.createElement("div"), { className: "sheet" });
    sheet.style.height = `${rows.length * ROW_HEIGHT}px`;
    sheet.append(this.visible);
    this.window = Object.assign(document.createElement("div"), { className: "window", onscroll: () => this.draw() });
    this.window.append(sheet);
    this.section = Object.assign(document.createElement("section"), { className: kind });
    this.section.append(Object.assign(document.createElement("h2"), { textContent: title }), this.window);
    document.getElementById(parent).append(this.section);
  }

  draw() {
    const first = Math.floor(this.window.scrollTop / ROW_HEIGHT);
    const rows = this.rows.slice(first, first + Math.ceil(innerHeight / 2 / ROW_HEIGHT) + 1);
    this.visible.style.top = `${first * ROW_HEIGHT}px`;
    this.visible.replaceChildren(...rows.map((row) => row.draw()));
  }

  scrollToChosen() {
    const top = this.rows.findIndex((row) => row.values.includes(chosen)) * ROW_HEIGHT;
    const { scrollTop, clientHeight } = this.window;
    const isInSight = top >= scrollTop && top + ROW_HEIGHT <= scrollTop + clientHeight;
    if (top >= 0 && !isInSight) this.window.scrollTop = top - clientHeight / 4;
  }
}

/** @param {"input_names"|"listed_names"} field @returns {Map<string, number[]>} */
function valuesByName(field) {
  const map = new Map();
  shown.values.forEach((value, index) => value[field].forEach((name) => map.set(name, [...(map.get(name) ?? []), index])));
  return map;
}

/** @param {string} text @param {RegExp} pattern @param {Map<string, number[]>} byName @returns {Row[]} */
function listingRows(text, pattern, byName) {
  return text.trimEnd().split(/\r?\n/).map((line) => {
    const parts = line.split(pattern);
    const valuesOf = (part) => byName.get(part) ?? [];
    const draw = () => element("row", ...parts.map((part) => link(element("", part), valuesOf(part))));
    return { values: parts.flatMap(valuesOf), draw };
  });
}

/** @returns {Row[]} */
function rangeRows() {
  const live = [...shown.values.keys()].filter((index) => shown.values[index].ranges.length > 0);
  live.sort((first, second) => shown.values[first].ranges[0][0] - shown.values[second].ranges[0][0]);
  const length = live.reduce((most, index) => Math.max(most, shown.values[index].ranges.at(-1)[1]), 1);
  const registers = [...new Set(shown.values.flatMap((value) => value.registers))].sort();
  return live.map((index) => ({
    values: [index],
    draw() {
      const value = shown.values[index];
      const track = element("track");
      track.style.setProperty("--hue", (360 * registers.indexOf(value.registers[0])) / registers.length);
      for (const [start, end] of value.ranges) {
        const bar = track.appendChild(element(value.spilled ? "bar spilled" : "bar"));
        Object.assign(bar.style, { left: `${(100 * start) / length}%`, width: `${(100 * (end - start)) / length}%` });
      }
      const label = element("label", nameOf(index), element("remark", ` ${value.registers.join(" ")}`));
      return link(element("row", label, track), [index]);
    },
  }));
}

/** @returns {Row[]} */
function stepRows() {
  if (shown.rounds.length === 0) return [remark("Linear scan builds no graph.")];
  return shown.rounds.flatMap(({ nodes, edges, steps }, round) => [
    remark(`round ${round + 1}: ${nodes.length} nodes, ${edges.length} edges`),
    ...steps.map(({ action, node, into, register }, number) => {
      const operand = (it) => [named(nodes[it].value), element("remark", ` n${it}`)];
      const head = `${String(number + 1).padStart(4)} ${action} `;
      const tail = () => (into !== null ? [" into ", ...operand(into)] : register ? [` gets ${register}`] : []);
      return {
        values: [node, into ?? node].map((it) => nodes[it].value),
        draw: () => element("row", head, ...operand(node), ...tail()),
      };
    }),
  ]);
}

/** @returns {Row[]} */
function frameRows() {
  const { frame } = shown;
  const passing = (title, it) => remark(`${title} ${it.type}: ${it.places.join(", ")}`, "");
  const rows = shown.arguments.map((it, index) => passing(`argument ${index + 1}`, it));
  if (shown.result) rows.push(passing("result", shown.result));
  rows.push(remark(`${frame.frame_pointer ? "a" : "no"} frame pointer: ${frame.frame_pointer_reason}`));
  if (frame.realignment) rows.push(remark(`realigned to ${frame.realignment} bytes`));
  if (frame.shrink_wrapped) rows.push(remark("made only on the paths that need it"));
  const isBelowStackPointer = (region) => region.offset < -frame.size;
  const box = ({ kind, offset, size, name, values }) => ({
    values,
    draw() {
      const drawing = element("box", `${kind} ${size}`);
      drawing.dataset.kind = kind;
      // A slot may serve thousands of values in turn.
      const listed = values.length > 40 && values.includes(chosen) ? [chosen] : values.slice(0, 40);
      const names = listed.flatMap((index) => [named(index), " "]);
      return element("row", `cfa${offset}`.padEnd(9), drawing, ...names, element("remark", name));
    },
  });
  return rows.concat(
    frame.regions.filter((region) => !isBelowStackPointer(region)).map(box),
    remark(`the stack pointer${frame.red_zone ? "; below it, the red zone" : ""}`, "unwind"),
    frame.regions.filter(isBelowStackPointer).map(box),
  );
}

/** @returns {Row[]} */
function codeRows() {
  return shown.code.flatMap(({ offset, text, unwind, values }) => {
    const address = () => element("remark", `${offset.toString(16).padStart(5)}  `);
    const row = { values, draw: () => link(element("row", address(), text), [...new Set(values)]) };
    return unwind ? [remark(`       ${unwind}`, "unwind"), row] : [row];
  });
}

/** @param {number} index @param {HTMLElement} [origin] The pane that was clicked, which stays where it is. */
function choose(index, origin) {
  chosen = index;
  const value = shown.values[index];
  const places = value && [...value.registers, ...(value.spilled ? ["a spill slot"] : [])];
  document.getElementById("choice").textContent = value
    ? `${[...value.input_names, ...value.listed_names].join(" = ")}, in ${places.join(", ") || "no register of its own"}`
    : "Click a value to follow it through every pane.";
  for (const pane of panes) {
    if (pane.section !== origin) pane.scrollToChosen();
    pane.draw();
  }
}

/** @param {number} index */
function show(index) {
  shown = data.functions[index];
  panes.forEach((pane) => pane.section.remove());
  const it = shown.allocation;
  document.getElementById("figures").textContent = [
    data.target,
    shown.convention,
    `pressure: integer ${it.pressure.integer} of ${it.registers.integer}, float ${it.pressure.float} of ${it.registers.float}`,
    `${it.spills} spills, ${it.reloads} reloads, ${it.recomputed} recomputed`,
    `${it.moves_coalesced} moves coalesced, ${it.moves_left} left`,
  ].join(" · ");
  const [[, input], ...passes] = shown.listings;
  const listed = valuesByName("listed_names");
  panes = [
    new Pane("passes", "listing", "Input", listingRows(input, INPUT_NAME, valuesByName("input_names"))),
    ...passes.map(([pass, text]) => new Pane("passes", "listing", `After ${pass}`, listingRows(text, LISTED_NAME, listed))),
    new Pane("results", "ranges", "Live ranges (hatched if spilled)", rangeRows()),
    new Pane("results", "steps", "Colouring", stepRows()),
    new Pane("results", "frame", `Frame of ${shown.frame.size} bytes`, frameRows()),
    new Pane("results", "code", "Code and unwind rows", codeRows()),
  ];
  choose(-1);
}

const menu = document.getElementById("functions");
data.functions.forEach((it) => menu.add(new Option(it.name)));
menu.onchange = () => show(menu.selectedIndex);
onresize = () => panes.forEach((pane) => pane.draw());
if (data.functions.length > 0) show(0);
else document.getElementById("choice").textContent = "The module defines no functions.";
