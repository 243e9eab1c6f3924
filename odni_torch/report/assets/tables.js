// Sortable tables, and what the other scripts share. Names reach the page as text nodes only, never as markup.
"use strict";
const DATA = JSON.parse(document.getElementById("data").textContent);
const PAGE_ROWS = 12;

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node[name] = value;
    else if (value !== undefined) node.setAttribute(name, value);
  }
  node.append(...children);
  return node;
}
const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const definitions = (entries) => entries.flatMap(([term, meaning]) => [html("dt", {}, term), html("dd", {}, meaning)]);

function format(value) {
  if (value === null || value === undefined) return "–";
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (typeof value !== "number") return value;
  if (Number.isInteger(value) || Math.abs(value) >= 1000) return Math.round(value).toLocaleString("en-US");
  return Math.abs(value) < 1e-4 ? value.toExponential(1) : value.toPrecision(3);
}

function records(columns) {
  const names = Object.keys(columns);
  return columns[names[0]].map((_, row) => Object.fromEntries(names.map((name) => [name, columns[name][row]])));
}

// Returns a function that replaces the table's rows.
function sortableTable(root, names, onhover = () => {}) {
  let rows = [], key = null, sign = 1, most = PAGE_ROWS;
  const filter = html("input", { type: "search", placeholder: "Filter rows", "aria-label": "Filter rows", oninput: draw });
  const more = html("button", { onclick: () => { most *= 5; draw(); } }, "Show more");
  const count = html("span"), body = html("tbody");
  const heads = names.map((name) => html("th", { title: DATA.glossary[name] }, html("button", { onclick: () => sort(name) }, name)));
  const bar = html("div", { class: "bar" }, filter, count, more);
  root.append(bar, html("div", { class: "scroll" }, html("table", {}, html("thead", {}, html("tr", {}, ...heads)), body)));

  function sort(name) {
    [key, sign] = [name, key === name ? -sign : 1];
    heads.forEach((head, at) => head.setAttribute("aria-sort", names[at] !== key ? "none" : sign > 0 ? "ascending" : "descending"));
    draw();
  }
  function compare({ [key]: a }, { [key]: b }) {
    if (a === null || b === null) return (a === null) - (b === null);
    return sign * (typeof a === "string" ? a.localeCompare(b) : a - b);
  }
  function draw() {
    const words = filter.value.toLowerCase().split(/\s+/).filter(Boolean);
    const matches = (row) => words.every((word) => names.some((name) => String(row[name]).toLowerCase().includes(word)));
    const kept = rows.filter(matches);
    if (key) kept.sort(compare);
    const kinds = names.map((name) => (rows.some((row) => typeof row[name] === "number") ? "number" : ""));
    heads.forEach((head, at) => (head.className = kinds[at]));
    body.replaceChildren(...kept.slice(0, most).map((row) =>
      html("tr", { onmouseenter: () => onhover(row) }, ...names.map((name, at) => html("td", { class: kinds[at] }, format(row[name]))))));
    count.textContent = `${format(Math.min(most, kept.length))} of ${format(kept.length)} rows`;
    more.hidden = kept.length <= most;
  }
  return (replacement) => { rows = replacement; draw(); };
}

document.querySelectorAll("[data-table]").forEach((root, at) => sortableTable(root, Object.keys(DATA.tables[at]))(records(DATA.tables[at])));
const explained = Object.entries(DATA.glossary).filter(([name]) => DATA.tables.some((table) => name in table));
document.querySelector("#glossary dl").append(...definitions(explained));
document.getElementById("glossary").hidden = !explained.length;
