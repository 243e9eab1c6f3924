// The dates that the reader picks: time axes and dated tables follow them, and the measures are read off them.
"use strict";
(() => {
  const { dates, values, measures, shortcuts } = DATA.span, last = dates.length - 1;
  const dated = typeof dates[0] === "string", positions = dates.map(position);
  const unit = !dated ? "row" : dates[0].length > 10 ? "bar" : "date";
  const entry = (at) => (dated ? dates[at].slice(0, 10) : dates[at]);
  const signed = (share) => `${share > 0 ? "+" : ""}${format(share, true)}`;
  let picked, typing = false;

  // Each takes the known values as [value, date] pairs, and gives a figure and a remark.
  const READINGS = {
    count(known) {
      const on = known.filter(([value]) => value).map(([, date]) => date);
      return [`${format(on.length)} of ${format(known.length)}`, on.length > 1 ? `first ${on[0]}, last ${on.at(-1)}` : on[0]];
    },
    highest: (known, percent) => dateOf(known.reduce((best, each) => (each[0] > best[0] ? each : best)), percent),
    change: (known) => [signed(known.at(-1)[0] / known[0][0] - 1)],
    fall(known) {
      let peak = known[0], deepest = [0];
      for (const each of known) {
        if (each[0] > peak[0]) peak = each;
        if (each[0] / peak[0] - 1 < deepest[0]) deepest = [each[0] / peak[0] - 1, `${peak[1]} to ${each[1]}`];
      }
      return [signed(deepest[0]), deepest[1]];
    },
    commonest(known) {
      const counts = new Map();
      for (const [name] of known) counts.set(name, (counts.get(name) ?? 0) + 1);
      const top = [...counts].sort((a, b) => b[1] - a[1]).slice(0, 3);
      return [top.map(([name]) => name).join(", "), `on ${new Intl.ListFormat("en-GB").format(top.map(([, count]) => format(count)))} of these dates`];
    },
  };
  const dateOf = ([value, date], percent) => [format(value, percent), `on ${date}`];

  function tile({ label, column, how, percent }, from, to) {
    const known = values[column].slice(from, to + 1).map((value, at) => [value, dates[from + at]]).filter(([value]) => value !== null);
    const [figure, remark] = known.length ? READINGS[how](known, percent) : ["–", "not measured on these dates"];
    return html("div", {}, html("dt", {}, label, html("small", {}, ...unbroken(String(remark ?? "")))), html("dd", {}, figure));
  }

  function showEnds() {
    [byId("span-from").value, byId("span-to").value] = [entry(picked.from), entry(picked.to)];
  }

  function show({ from, to }) {
    picked = { from, to };
    // A date that is still being typed stays as it is.
    if (!typing) showEnds();
    byId("span-shortcuts").value = String(offered.findIndex(([, start, end]) => start === from && end === to));
    byId("span-heading").replaceChildren(...unbroken(`From ${dates[from]} to ${dates[to]}: ${plural(to - from + 1, unit)}`));
    byId("span-measures").replaceChildren(...measures.map((measure) => tile(measure, from, to)));
    for (const { all, show: showRows, extents } of TABLES.filter((table) => table.extents)) {
      showRows(all.filter((_, row) => extents[0][row] <= to && extents[1][row] >= from));
    }
    // One date has no width, so its neighbours are drawn too.
    const room = +(from === to);
    timeAxes.show(to - from === last ? null : [positions[Math.max(from - room, 0)], positions[Math.min(to + room, last)]]);
  }

  // The rows between two positions, or the nearest row if there is none.
  function rowsBetween(...ends) {
    const [start, end] = ends.sort((a, b) => a - b);
    const after = positions.findIndex((each) => each >= start), from = after < 0 ? last : after;
    return { from, to: Math.max(from, positions.findLastIndex((each) => each <= end)) };
  }

  function typed() {
    const [start, end] = ["span-from", "span-to"].map((id) => byId(id).valueAsNumber);
    const wholeDay = dated ? DAY - 1 : 0;
    typing = true;
    if (!Number.isNaN(start + end)) choose(rowsBetween(Math.min(start, end), Math.max(start, end) + wholeDay));
    typing = false;
  }

  const recent = [["Last 3 months", 91], ["Last year", 365], ["Last 5 years", 1826]]
    .map(([label, days]) => [label, rowsBetween(positions[last] - days * DAY, Infinity).from, last])
    .filter(([, from]) => dated && from > 0);
  const offered = [["All dates", 0, last], ...recent, ...shortcuts];
  const choose = choice("span", { from: 0, to: last }, show);
  timeAxes.onzoom = (range) => choose(range ? rowsBetween(...range) : { from: 0, to: last });
  filled(byId("span-shortcuts"), { onchange: ({ target }) => choose({ from: offered[target.value][1], to: offered[target.value][2] }) }, [
    html("option", { value: -1, hidden: "" }, "Your dates"), ...offered.map(([label], value) => html("option", { value }, label)),
  ]);
  for (const id of ["span-from", "span-to"]) {
    filled(byId(id), { type: dated ? "date" : "number", min: entry(0), max: entry(last), onchange: typed }, []);
  }
  byId("span").addEventListener("focusout", ({ relatedTarget }) => byId("span").contains(relatedTarget) || showEnds());
})();
