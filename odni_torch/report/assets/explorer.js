// The network explorer's controls. The picture, the table and the evidence always show the same links.
"use strict";
(() => {
  const E = DATA.explorer;
  const pairs = records(E.pairs).map((pair) => ({ ...pair, key: `${pair.from},${pair.to}`, source: E.assets[pair.from], target: E.assets[pair.to], also: [] }));
  const byKey = new Map(pairs.map((pair) => [pair.key, pair]));
  for (const test of records(E.also)) byKey.get(`${test.from},${test.to}`)?.also.push(test);
  const inChannel = (channel) => (link) => channel === "all" || [link, ...link.also].some((test) => test.channel === channel);

  let chosen = { channel: "all", step: E.start, byWeight: !!E.rule, query: "" }, focus = -1, listed = [], filter = "", remarks = [], beyond = 0;
  const choose = choice("explorer", chosen, (now) => { chosen = now; update(); });
  const showRows = sortableTable(byId("shown"), "links", E.columns, {
    rowAttributes: evidence.attributes,
    onfilter: (links, words) => { [listed, filter] = [links, words]; draw(); evidence.among(links); },
  });

  // The name that the search box means: an exact match, else the first that starts with or holds the text.
  function found(query, names) {
    const wanted = query.trim().toLowerCase(), lower = names.map((name) => name.toLowerCase());
    const places = [names.indexOf(query), lower.indexOf(wanted), ...["startsWith", "includes"].map((test) => lower.findIndex((name) => name[test](wanted)))];
    return wanted ? places.find((place) => place >= 0) ?? -1 : -1;
  }

  function update() {
    const { channel, step, byWeight, query } = chosen, aside = E.set_aside;
    const held = pairs.filter((link) => (byWeight ? link.chosen : link.step <= step));
    const match = found(query, [...E.assets, ...aside.asset]), excluded = match - E.assets.length;
    const total = byWeight ? E.chosen : E.counts[step], lost = query.trim() && (match < 0 || excluded >= 0);
    focus = excluded < 0 ? match : -1;
    const near = lost ? [] : held.filter((link) => focus < 0 || link.from === focus || link.to === focus);
    const right = held.filter((link) => link.planted).length;
    beyond = channel === "all" && !query.trim() ? total - held.length : 0;
    remarks = [
      lost && match < 0 && `No asset matches “${query}”.`,
      excluded >= 0 && `${aside.asset[excluded]} was set aside, and so was not tested: ${aside.reason[excluded]}.`,
      held.length < total && `This page holds the ${format(held.length)} best supported of the ${format(total)} links at this cut; its search, channels and table see only those.`,
      !byWeight && step > E.start && "This cut is looser than the report's own, so more of these links are chance.",
      !total && !lost && (E.counts.at(-1) ? "Raise the rate to see weaker candidates." : `Even a rate of ${E.cuts.at(-1)} selects none.`),
      channel !== "all" && E.about_channels,
      E.planted && `Planted links found at this cut: ${right} of ${E.planted}. False links: ${held.length - right}.`,
    ];
    for (const button of byId("channels").children) {
      button.setAttribute("aria-pressed", button.value === channel);
      button.lastChild.textContent = ` ${format(near.filter(inChannel(button.value)).length)}`;
    }
    byId("channels").hidden = !total && channel === "all";
    byId("cut").value = step;
    byId("cut").setAttribute("aria-valuetext", (byId("cut-value").textContent = byWeight ? "off" : E.cuts[step]));
    byId("find").value = query;
    if (E.rule) byId("by-weight").checked = byWeight;
    const links = near.filter(inChannel(channel));
    byId("stage").hidden = !links.length;
    byId("in-force").hidden = !!lost;
    for (const link of links) link.style = channel !== "all" ? channel : link.also.length ? "several" : link.channel;
    showRows(links);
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
