// Tables that sort and filter on a screen, and hold every row and column on paper.
"use strict";
const SCREEN_ROWS = 12;

// Splits the columns into blocks that fit across the paper. Each block starts with the columns that name a row.
function paperBlocks(names, columns, rows) {
  const widths = names.map((name, at) => {
    const longest = rows.reduce((best, row) => (row.cells[at].length > best.length ? row.cells[at] : best), "");
    // Text wraps at its spaces, and headings are bold.
    const words = Math.max(1.15 * widest(columns[name].label.split(" "), 10), widest(longest.split(" "), 10));
    return 9 + Math.max(words, Math.min(textWidth(longest, 10), longest.length > 32 ? 160 : 70));
  });
  const isName = (at) => at === 0 || typeof rows[0]?.values[names[at]] === "string";
  const keys = [0, 1, 2].filter((at) => at < names.length && isName(at) && isName(Math.max(at - 1, 0)));
  const blocks = [[...keys]];
  for (let at = keys.length; at < names.length; at++) {
    const block = blocks.at(-1), width = block.reduce((sum, each) => sum + widths[each], widths[at]);
    if (width > PAPER_WIDTH && block.length > keys.length) blocks.push([...keys, at]);
    else block.push(at);
  }
  return blocks;
}

// Returns a function that replaces the table's rows. `rowAttributes` gives those of a row's element,
// and `onfilter` hears which rows pass the filter.
function sortableTable(root, key, columns, { rowAttributes = () => ({}), onfilter = () => {} } = {}) {
  const names = Object.keys(columns), everyColumn = names.map((_, at) => at);
  let rows = [], chosen = { words: "", by: null, sign: 1, most: SCREEN_ROWS }, drawnOnPaper = false;
  const choose = choice(key, chosen, (now) => { chosen = now; draw(); });
  const filter = html("input", {
    type: "search", autocomplete: "off", placeholder: "Filter rows", "aria-label": "Filter rows", oninput: () => choose({ words: filter.value }),
  });
  const more = html("button", { onclick: () => choose({ most: 5 * chosen.most }) }, "Show more");
  const count = html("span", { role: "status" }), bar = html("div", { class: "bar" }, filter, count, more);
  const scroll = html("div", { class: "scroll", tabindex: 0, role: "group", "aria-label": "Table" });
  root.append(bar, scroll);

  function sort(at) {
    choose({ by: names[at], sign: chosen.by === names[at] ? -chosen.sign : 1 });
    scroll.querySelectorAll("th button")[at].focus();
  }

  function compare({ values: { [chosen.by]: a } }, { values: { [chosen.by]: b } }) {
    if (a === null || b === null) return (a === null) - (b === null);
    return chosen.sign * (typeof a === "string" ? a.localeCompare(b, "en", { numeric: true }) : a - b);
  }

  function table(shown, places) {
    const kinds = names.map((name) => (rows.some((row) => typeof row.values[name] === "number") ? "number" : ""));
    const head = (at) => {
      const { label, meaning } = columns[names[at]], order = chosen.sign > 0 ? "ascending" : "descending";
      const attributes = { scope: "col", class: kinds[at], title: meaning || undefined, "aria-sort": chosen.by === names[at] ? order : undefined };
      return html("th", attributes, medium.paper ? label : html("button", { class: label.length > 14 ? "long" : label.length < 9 ? "unbroken" : "", onclick: () => sort(at) }, label));
    };
    const cell = (words, at) => html("td", { class: words.length > 32 ? "long" : kinds[at] || (words.includes(" ") ? "" : "unbroken") }, words);
    const line = (row) => html("tr", rowAttributes(row.values), ...places.map((at) => cell(row.cells[at], at)));
    return html("table", {}, html("thead", {}, html("tr", {}, ...places.map(head))), html("tbody", {}, ...shown.map(line)));
  }

  function draw() {
    const words = chosen.words.toLowerCase().split(/\s+/).filter(Boolean);
    const kept = rows.filter((row) => words.every((word) => row.cells.some((cell) => cell.toLowerCase().includes(word))));
    onfilter(kept.map((row) => row.values), chosen.words.trim());
    if (chosen.by) kept.sort(compare);
    const shown = medium.paper ? kept : kept.slice(0, chosen.most);
    const blocks = medium.paper ? paperBlocks(names, columns, shown) : [everyColumn];
    scroll.replaceChildren(...(shown.length ? blocks.map((places) => table(shown, places)) : []));
    count.textContent = (shown.length < kept.length ? `${format(shown.length)} of ` : "") + plural(kept.length, "row")
      + (words.length ? ` with “${chosen.words.trim()}”, out of ${format(rows.length)}` : "");
    filter.value = chosen.words;
    filter.hidden = rows.length <= 5 && !words.length;
    bar.hidden = filter.hidden && rows.length > 0;
    more.hidden = shown.length === kept.length;
    drawnOnPaper = medium.paper;
  }

  onLayout(() => drawnOnPaper !== medium.paper && draw());
  return (replacement) => {
    rows = replacement.map((values) => ({ values, cells: names.map((name) => format(values[name], columns[name].percent, columns[name].decimals)) }));
    draw();
  };
}

const TABLES = [...document.querySelectorAll("[data-table]")].map((root, at) => {
  const { columns, rows, extents } = DATA.tables[at];
  const all = records(rows), show = sortableTable(root, `table-${at}`, columns);
  show(all);
  return { all, show, extents };
});
