// What the other scripts share. Names reach the page as text nodes only, never as markup.
"use strict";
const DATA = JSON.parse(document.getElementById("data").textContent);
const FONT = getComputedStyle(document.body).fontFamily;
const byId = (id) => document.getElementById(id);

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== undefined) node.setAttribute(name, value);
  }
  node.append(...children);
  return node;
}
const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const definitions = (entries) => entries.flatMap(([term, meaning]) => [html("dt", {}, term), html("dd", {}, meaning)]);

function records(columns) {
  const names = Object.keys(columns);
  return columns[names[0]].map((_, row) => Object.fromEntries(names.map((name) => [name, columns[name][row]])));
}

// Numbers in words

const FORMATS = [];

function fixed(value, decimals) {
  FORMATS[decimals] ??= new Intl.NumberFormat("en-US", { minimumFractionDigits: decimals, maximumFractionDigits: decimals, signDisplay: "negative" });
  return FORMATS[decimals].format(value);
}

// `Column.text` of results/columns.py does the same for a terminal.
function format(value, inPercent = false, decimals = null) {
  if (value === null || value === undefined) return "–";
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (typeof value !== "number") return value;
  if (inPercent && decimals === null && value > 0 && value < 5e-5) return "<0.01%";
  if (inPercent) return `${fixed(100 * value, decimals ?? (Math.abs(value) < 0.1 ? 2 : Math.abs(value) < 10 ? 1 : 0))}%`;
  if (decimals !== null) return fixed(value, decimals);
  if (Number.isInteger(value) || Math.abs(value) >= 100) return fixed(value, 0);
  return Math.abs(value) < 1e-4 ? value.toExponential(1) : value.toPrecision(3);
}
const plural = (count, noun) => `${format(count)} ${noun}${count === 1 ? "" : "s"}`;

// Text that fits

const ruler = document.createElement("canvas").getContext("2d");

function textWidth(words, size) {
  ruler.font = `${size}px ${FONT}`;
  return ruler.measureText(words).width;
}

const widest = (lines, size) => Math.max(0, ...lines.map((line) => textWidth(line, size)));

// It loses its middle, since similar names mostly differ at an end.
function shortened(words, room, size) {
  const letters = [...words];
  for (let kept = letters.length - 1; kept > 1 && textWidth(words, size) > room; kept--) {
    words = `${letters.slice(0, Math.ceil(kept / 2)).join("")}…${letters.slice(-Math.floor(kept / 2)).join("")}`;
  }
  return words;
}

// At most `most` lines, each no wider than `room`.
function wrapped(words, room, size, most = 3) {
  const lines = [];
  for (const word of String(words).split(" ")) {
    const longer = `${lines.at(-1)} ${word}`;
    if (lines.length && (lines.length === most || textWidth(longer, size) <= room)) lines[lines.length - 1] = longer;
    else lines.push(word);
  }
  return lines.map((line) => shortened(line, room, size));
}

// The parts of a text, with dates and options such as --tail kept on one line.
const unbroken = (words) => words.split(/(\d{4}-\d\d-\d\d|--[a-z-]{2,20})/).map((part, at) => (at % 2 ? html("span", { class: "unbroken" }, part) : part));
for (const node of document.querySelectorAll("header :is(h1, p, dt, dd), main li")) node.replaceChildren(...unbroken(node.textContent));

// Screen and paper

const PAPER_WIDTH = 680; // pixels between the margins of A4
const LEAST_WIDTH = 240; // a hidden frame has none
const medium = { paper: matchMedia("print").matches, printing: false, listeners: [] };
const widthOf = (node) => (medium.paper ? PAPER_WIDTH : Math.max(node.clientWidth, LEAST_WIDTH));
// `redraw` runs whenever the page may have changed width, or goes to or from paper.
const onLayout = (redraw) => medium.listeners.push(redraw);

// While a browser prints, it may switch the medium back and forth, so its two print events have the last word.
function layOut({ type }) {
  if (type.endsWith("print")) medium.printing = type === "beforeprint";
  medium.paper = medium.printing || matchMedia("print").matches;
  for (const redraw of medium.listeners) redraw();
}
for (const type of ["beforeprint", "afterprint", "resize"]) addEventListener(type, layOut);
matchMedia("print").addEventListener("change", layOut);

// The reader's choices

// They live in the history entry, and controls are set from them, so that Back and Reload restore one whole view.
// Those that were made on an earlier report in the same file, as a daily run leaves, are dropped.
const REPORT = byId("data").textContent.length;
const stored = () => (history.state?.report === REPORT ? history.state : null);
const view = { state: stored() ?? { report: REPORT }, listeners: [] };

// Calls `show` with the choice now, and whenever it changes. Returns a function that changes part of it.
function choice(name, initial, show) {
  const current = () => view.state[name] ?? initial;
  let shown;
  const refresh = () => {
    const now = JSON.stringify(current());
    if (now !== shown) show(current());
    shown = now;
  };
  view.listeners.push(refresh);
  queueMicrotask(refresh);
  return (change, { step = false } = {}) => {
    view.state = { ...view.state, [name]: { ...current(), ...change } };
    refresh();
    history[step ? "pushState" : "replaceState"](view.state, "");
  };
}

// A jump within the page starts an entry without choices, which keeps the present ones.
history.replaceState(view.state, "");
addEventListener("popstate", () => {
  view.state = stored() ?? view.state;
  history.replaceState(view.state, "");
  for (const refresh of view.listeners) refresh();
});
