// The network explorer's controls. The picture, the table and the evidence always show the same links.
"use strict";
(() => {
  const E = DATA.explorer;
  const named = (row) => ({ ...row, key: `${row.from},${row.to}`, source: E.assets[row.from], target: E.assets[row.to] });
  const pairs = records(E.pairs).map((row) => ({ ...named(row), style: row.transmission ?? "unmeasured" }));
  const byKey = new Map(pairs.map((pair) => [pair.key, Object.assign(pair, { pair, tests: [] })]));
  const tests = records(E.tests).map(named).map((test) => ({ ...test, style: test.channel, pair: byKey.get(test.key) }));
  for (const test of tests) test.pair?.tests.push(test);
  // All channels together are the table of links. One channel is its own tests, with their own figures.
  const rowsOf = (channel) => (channel === "all" ? pairs : tests.filter((test) => test.channel === channel));
  const passes = (row) => (chosen.byWeight ? row.chosen : row.step <= chosen.step);

  let chosen = { channel: "all", step: E.start, byWeight: !!E.rule, query: "" }, focus = -1, listed = [], filter = "", remarks = [], beyond = 0;
  const choose = choice("explorer", chosen, (now) => { chosen = now; update(); });
  const showRows = sortableTable(byId("shown"), "links", E.columns, {
    rowAttributes: evidence.attributes,
    onfilter: (links, words) => { [listed, filter] = [links, words]; draw(); evidence.among(links, passes); },
  });

  // The name that the search box means: an exact match, else the shortest that starts with or holds the text.
  function found(query, names) {
    const wanted = query.trim().toLowerCase(), lower = names.map((name) => name.toLowerCase());
    const shortest = (test) => lower.indexOf(lower.filter((name) => name[test](wanted)).sort((a, b) => a.length - b.length)[0]);
    return wanted ? [names.indexOf(query.trim()), shortest("startsWith"), shortest("includes")].find((place) => place >= 0) ?? -1 : -1;
  }

  function update() {
    const { channel, step, byWeight, query } = chosen, aside = E.set_aside;
    const match = found(query, [...E.assets, ...aside.asset]), excluded = match - E.assets.length;
    const lost = query.trim() && (match < 0 || excluded >= 0);
    focus = excluded < 0 ? match : -1;
    const totalOf = (view) => (byWeight ? E.chosen[view] : E.counts[view][step]), total = totalOf(channel);
    const near = (view) => (lost ? [] : rowsOf(view).filter((row) => passes(row) && (focus < 0 || row.from === focus || row.to === focus)));
    const held = rowsOf(channel).filter(passes), right = held.filter((link) => link.planted).length;
    beyond = query.trim() ? 0 : total - held.length;
    remarks = [
      lost && match < 0 && `No asset matches “${query}”.`,
      excluded >= 0 && `${aside.asset[excluded]} was set aside, and so was not tested: ${aside.reason[excluded]}.`,
      held.length < total && `This page holds the ${format(held.length)} best supported of the ${format(total)} links at this cut; its search and table see only those.`,
      !byWeight && step > E.start && "This cut is looser than the report's own, so more of these links are chance.",
      !total && !lost && (E.counts[channel].at(-1) ? "Raise the rate to see weaker candidates." : `Even a rate of ${E.cuts.at(-1)} selects none.`),
      E.planted && `Planted links found at this cut: ${right} of ${E.planted}. False links: ${held.length - right}.`,
    ];
    for (const button of byId("channels").children) {
      button.setAttribute("aria-pressed", button.value === channel);
      button.lastChild.textContent = ` ${format(query.trim() ? near(button.value).length : totalOf(button.value))}`;
    }
    byId("about-channels").hidden = !Object.keys(E.counts).some(totalOf);
    byId("cut").value = step;
    byId("cut").setAttribute("aria-valuetext", (byId("cut-value").textContent = byWeight ? "off" : E.cuts[step]));
    byId("find").value = query;
    if (E.rule) byId("by-weight").checked = byWeight;
    const links = near(channel);
    byId("stage").hidden = !links.length;
    byId("in-force").hidden = !!lost;
    showRows(links, channel === "all" ? E.columns : E.channel_columns);
  }

  function draw() {
    const { channel, step, byWeight } = chosen;
    const onasset = (asset) => choose({ query: asset === focus ? "" : E.assets[asset] }, { step: true });
    byId("drawing").hidden = byId("evidence").hidden = !listed.length;
    if (!listed.length) byId("picture").replaceChildren();
    const drawn = listed.length && drawLinks(byId("picture"), listed, focus, { onasset, linkAttributes: evidence.attributes });
    byId("in-force").textContent = [
      `${channel === "all" ? "All channels" : E.styles[channel].name}:`,
      listed.length ? plural(listed.length + (filter ? 0 : beyond), "link") : "no links",
      focus >= 0 && `of ${E.assets[focus]}`,
      filter && `with “${filter}”`,
      byWeight ? E.rule : `at a ${E.cuts[step]} false discovery rate`,
    ].filter(Boolean).join(" ");
    const undrawn = drawn < listed.length && `The picture shows ${format(drawn)} of the best supported links, and the table has the others.`;
    byId("left-out").textContent = [undrawn, ...remarks].filter(Boolean).join(" ");
    for (const key of byId("styles").children) key.hidden = !listed.some((link) => link.style === key.dataset.style);
  }

  for (const button of byId("channels").children) button.onclick = () => choose({ channel: button.value }, { step: true });
  byId("assets").append(...[...E.assets, ...E.set_aside.asset].map((value) => html("option", { value })));
  byId("cut").oninput = ({ target }) => choose({ step: +target.value, byWeight: false });
  byId("find").oninput = ({ target }) => choose({ query: target.value });
  if (E.rule) byId("by-weight").onchange = ({ target }) => choose({ byWeight: target.checked });
  // A phone's address bar resizes the window as it slides away, which must not take the focus from an arrow.
  let width = widthOf(byId("explorer"));
  onLayout(() => width !== (width = widthOf(byId("explorer"))) && draw());
})();
