// Tables that sort and filter on a screen, and keep every column on paper.
"use strict";
const SCREEN_ROWS = 12, PAPER_ROWS = 100, KEY_ROWS = 1000, MOST_KEYS = 3, KEY_WIDTHS = [280, 160, 120, 100, 80, 60];

const cellText = (value, { words, percent, decimals }) => (Object.hasOwn(words, value) ? words[value] : format(value, percent, decimals));

// Searching

const folded = (words) => words.toLowerCase().replaceAll("->", "→").replace(/\s*→\s*/g, " → ").trim();
// A cell is one name, or a list of them.
const namesIn = (cell) => [cell, ...cell.split(", ")];
let knownNames;

// Whether any table of the page has this name, so that "C" finds nothing, and not CAT, where C has no row.
function isKnown(name) {
  if (!knownNames) {
    const texts = [DATA.explorer?.assets ?? [], ...DATA.tables.flatMap(({ rows }) => DATA.name_columns.map((column) => rows[column] ?? []))];
    knownNames = new Set([...new Set(texts.flat())].filter(Boolean).map(folded));
  }
  return knownNames.has(name);
}

// The rows of exactly this name, or else those that hold or list it in any cell. If there is no such name or value,
// those with the whole text in one cell. Several names, such as "JPM, BAC", must all be in a row, and "SPX → NKX"
// is one link.
function search(rows, names, query) {
  const wanted = folded(query), cellsOf = (row) => (row.folded ??= row.cells.map(folded));
  const holding = (terms) => {
    const isOf = (row) => terms.every((term) => cellsOf(row).some((cell, at) => cell === term && DATA.name_columns.includes(names[at])));
    const lists = (row) => terms.every((term) => cellsOf(row).some((cell) => cell.includes(term) && namesIn(cell).includes(term)));
    return { kept: rows.filter(rows.some(isOf) ? isOf : lists), terms, exactly: true };
  };
  const exact = holding([wanted]), terms = wanted.split(wanted.includes(",") ? /\s*,\s*/ : /\s+/).filter(Boolean);
  if (exact.kept.length || isKnown(wanted)) return exact;
  if (terms.length && terms.every(isKnown)) return holding(terms);
  const links = rows.filter(({ values }) => "source" in values && folded(`${values.source} → ${values.target}`) === wanted);
  if (links.length) return { kept: links, terms: [], exactly: true };
  return { kept: rows.filter((row) => cellsOf(row).some((cell) => cell.includes(wanted))), terms: [], exactly: false };
}

// Laying out

// How many of the first columns identify a row: those of names, and as many as make the rows differ.
function keyCount(names, rows) {
  const differ = (count) => new Set(rows.map(({ values }) => JSON.stringify(names.slice(0, count).map((name) => values[name])))).size === rows.length;
  let count = 1;
  while (count < Math.min(MOST_KEYS, names.length - 1) && (DATA.name_columns.includes(names[count]) || !differ(count))) count++;
  return count;
}

// Splits the columns into blocks that fit across the paper. Each block starts with the columns that identify a row.
function paperBlocks(names, columns, rows, keys) {
  const widths = names.map((name, at) => {
    const longest = rows.reduce((best, row) => (row.cells[at].length > best.length ? row.cells[at] : best), "");
    // Text wraps at its spaces, and headings are bold.
    const words = Math.max(1.15 * widest(columns[name].label.split(" "), 10), widest(longest.split(" "), 10));
    return 9 + Math.max(words, Math.min(textWidth(longest, 10), longest.length > 32 ? 160 : 70));
  });
  const blocks = [[...keys]];
  for (let at = keys.length; at < names.length; at++) {
    const block = blocks.at(-1), width = block.reduce((sum, each) => sum + widths[each], widths[at]);
    if (width > PAPER_WIDTH && block.length > keys.length) blocks.push([...keys, at]);
    else block.push(at);
  }
  return blocks;
}

// Returns a function that replaces the table's rows and, if they differ, its columns. `rowAttributes` gives those of
// a row's element, and `onfilter` hears which rows pass the filter. The page lacks `lacking` rows of the table.
// Paper gets only the rows that have something in the column `printedIf`.
function sortableTable(root, key, columns, { rowAttributes = () => ({}), onfilter = () => {}, lacking = 0, printedIf = null } = {}) {
  let names = Object.keys(columns), keys = 1, rows = [], chosen = { words: "", by: null, sign: 1, most: SCREEN_ROWS }, drawnOnPaper = false;
  const choose = choice(key, chosen, (now) => { chosen = now; draw(); });
  const filter = html("input", {
    type: "search", autocomplete: "off", placeholder: "Name or text", "aria-label": "Filter rows", oninput: () => choose({ words: filter.value }),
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

  function table(shown, places, terms) {
    const kinds = names.map((name) => (rows.some((row) => typeof row.values[name] === "number") ? "number" : ""));
    const classes = (at, ...others) => [at < keys && "key", kinds[at], ...others].filter(Boolean).join(" ");
    const head = (at) => {
      const { label, meaning } = columns[names[at]], order = chosen.sign > 0 ? "ascending" : "descending";
      const attributes = { scope: "col", class: classes(at), title: meaning || undefined, "aria-sort": chosen.by === names[at] ? order : undefined };
      return html("th", attributes, medium.paper ? label : html("button", { class: label.length > 14 && at >= keys ? "long" : label.length < 9 ? "unbroken" : "", onclick: () => sort(at) }, label));
    };
    // The name that was asked for stands out in a list.
    const listed = (words) => words.split(/(, )/).map((part) => (words.includes(", ") && terms.includes(folded(part)) ? html("mark", {}, part) : part));
    const cell = (words, at) => (at < keys
      ? html("td", { class: classes(at) }, html("span", {}, ...listed(words)))
      : html("td", { class: classes(at, words.length > 32 ? "long" : !words.includes(" ") && "unbroken") }, ...listed(words)));
    const line = (row) => html("tr", rowAttributes(row.values), ...places.map((at) => cell(row.cells[at], at)));
    return html("table", {}, html("thead", {}, html("tr", {}, ...places.map(head))), html("tbody", {}, ...shown.map(line)));
  }

  // The columns that identify a row stay side by side while the others scroll. They wrap only as far as they must
  // to leave the others a third of the width.
  function pinKeys() {
    for (const most of KEY_WIDTHS) {
      scroll.style.setProperty("--key-width", `${most}px`);
      let left = 0;
      scroll.querySelectorAll("th.key").forEach((head, at) => {
        scroll.style.setProperty(`--left-${at + 1}`, `${left}px`);
        left += head.getBoundingClientRect().width;
      });
      if (medium.paper || scroll.scrollWidth <= scroll.clientWidth || left <= (2 / 3) * scroll.clientWidth) return;
    }
  }

  function draw() {
    const query = chosen.words.trim();
    const { kept, terms, exactly } = query ? search(rows, names, query) : { kept: [...rows], terms: [] };
    onfilter(kept.map((row) => row.values), query);
    if (names.includes(chosen.by)) kept.sort(compare);
    const selective = medium.paper && printedIf && !query;
    const wanted = selective ? kept.filter((row) => row.values[printedIf]) : kept;
    const shown = wanted.slice(0, Math.max(chosen.most, medium.paper ? PAPER_ROWS : 0)), places = names.map((_, at) => at);
    const blocks = medium.paper ? paperBlocks(names, columns, shown, places.slice(0, keys)) : [places];
    scroll.replaceChildren(...(shown.length ? blocks.map((block) => table(shown, block, terms)) : []));
    count.textContent = [
      shown.length < kept.length && `${format(shown.length)} of `,
      plural(kept.length, "row"),
      query && ` ${exactly ? "with" : "that contain"} “${query}”, out of ${format(rows.length)}`,
      wanted.length < kept.length && `: only those with ${columns[printedIf].label.toLowerCase()} are printed`,
      medium.paper && shown.length < wanted.length && ". To print more, first show them on the screen",
      lacking && `. The page and its search lack another ${format(lacking)}, which the result's files hold.`,
    ].filter(Boolean).join("");
    filter.value = chosen.words;
    filter.hidden = rows.length <= 5 && !query;
    bar.hidden = filter.hidden && shown.length === rows.length && rows.length > 0;
    more.hidden = shown.length === kept.length;
    drawnOnPaper = medium.paper;
    pinKeys();
  }

  // A value becomes text when it is first shown or searched, so that a long table opens at once.
  class Row {
    constructor(values) { this.values = values; }
    get cells() { return (this.texts ??= names.map((name) => cellText(this.values[name], columns[name]))); }
  }

  onLayout(() => (drawnOnPaper !== medium.paper ? draw() : pinKeys()));
  return (replacement, itsColumns = columns) => {
    columns = itsColumns;
    names = Object.keys(columns);
    rows = replacement.map((values) => new Row(values));
    keys = keyCount(names, rows.slice(0, KEY_ROWS));
    draw();
  };
}

const TABLES = [...document.querySelectorAll("[data-table]")].map((root, at) => {
  const { columns, rows, extents, total, printed_if: printedIf } = DATA.tables[at];
  const all = records(rows), show = sortableTable(root, `table-${at}`, columns, { lacking: total - all.length, printedIf });
  show(all);
  return { all, show, extents };
});
