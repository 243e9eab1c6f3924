// One link's evidence beside the explorer. Pointing or focusing shows it, and a click or Enter pins it in view.
"use strict";
const evidence = (() => {
  const E = DATA.explorer, box = byId("evidence");
  let shown = new Map(), pinned = null, passes;
  const pin = choice("pin", { key: null }, ({ key }) => { pinned = key; refresh(); });

  // The counts of a row, in the words of link_tables.py.
  function sentence(link) {
    const [first, then] = E.styles[link.channel].moves;
    const parts = { ...link, first, then, when: E.when[link.lag], events: format(link.events), exposures: format(link.exposures), lift: link.lift?.toFixed(1) ?? "–" };
    return E.sentence.replace(/\{(\w+)\}/g, (_, name) => parts[name]);
  }

  function profile(link) {
    const lifts = E.profiles[link.key] ?? [];
    const bar = (lift) => html("span", {}, html("i", { style: `width: ${(80 * lift) / (Math.max(...lifts) || 1)}px` }), format(lift));
    const rows = lifts.flatMap((lift, at) => (lift === null ? [] : [[`Lag ${E.lags[at]}`, bar(lift)]]));
    return rows.length < 2 ? [] : [html("h4", {}, "Lift by lag"), html("dl", { class: "pairs profile" }, ...definitions(rows))];
  }

  // `link` is a pair, or one channel's test of a pair.
  function explain(link) {
    const { pair } = link, whole = pair === link, others = (pair?.tests ?? []).filter((test) => test !== link && passes(test));
    const facts = [
      ["Lift", `${format(link.lift)} (${format(link.lift_low)} to ${format(link.lift_high)})`],
      link.adjusted_lift && ["Adjusted lift", format(link.adjusted_lift)],
      ["q-value", format(link.q_value)], ["p-value", format(link.p_value)], ["Weight", format(link.weight)],
      E.groups && ["Groups", `${E.groups[link.from]} → ${E.groups[link.to]}`],
      "planted" in link && ["Planted", link.planted ? "yes" : "no: a false link"],
    ];
    const also = ({ channel, events, exposures, lift }) => [E.styles[channel].name, `${format(events)} of ${format(exposures)}, lift ${format(lift)}`];
    box.replaceChildren(...[
      link.key === pinned && html("button", { onclick: release }, "Unpin"),
      html("h3", {}, `${link.source} → ${link.target}`),
      !pair?.chosen && html("aside", {}, `This pair is not one of the report's links. It shows only ${link.chosen ? "when this channel is tested on its own" : "at the cut that you picked"}.`),
      whole && link.reading && html("p", {}, link.reading),
      whole && link.catches_up && html("aside", {}, E.catching_up),
      html("p", {}, sentence(link)),
      pair?.twins && html("p", {}, `Near twins of the source, which would have done as well: ${pair.twins}.`),
      link.overlap && html("aside", {}, "Trading hours overlap, so this link may only reflect shared news."),
      html("dl", { class: "pairs" }, ...definitions(facts.filter(Boolean))),
      ...(others.length ? [html("h4", {}, whole ? "Channels that pass at this cut" : "Other channels that pass"), html("dl", { class: "pairs" }, ...definitions(others.map(also)))] : []),
      link.chosen && link.lift_low <= 1 && html("p", {}, E.beyond_counts),
      ...(whole ? profile(link) : []),
      html("p", { class: "caption" }, E.depths[link.depth]),
    ].filter(Boolean));
  }

  function refresh() {
    const link = shown.get(pinned) ?? shown.values().next().value;
    box.classList.toggle("pinned", shown.has(pinned));
    for (const each of document.querySelectorAll("[data-link]")) each.setAttribute("aria-current", each.dataset.link === pinned);
    if (link) explain(link);
  }

  function release() {
    const origin = document.querySelector(`tr[data-link="${pinned}"]`), inside = box.contains(document.activeElement);
    pin({ key: null });
    if (inside) origin?.focus({ preventScroll: true });
  }

  function attributes(link) {
    const preview = () => shown.has(pinned) || explain(link);
    const onclick = () => {
      pin({ key: link.key });
      box.scrollIntoView({ block: "nearest" });
    };
    const onkeydown = (event) => {
      if (event.key !== "Enter" && event.key !== " ") return;
      event.preventDefault();
      onclick();
    };
    return { "data-link": link.key, "aria-current": link.key === pinned, tabindex: 0, onmouseenter: preview, onfocusin: preview, onclick, onkeydown };
  }

  byId("explorer").addEventListener("keydown", ({ key }) => key === "Escape" && pinned && release());
  return { attributes, among: (links, cut) => { passes = cut; shown = new Map(links.map((link) => [link.key, link])); refresh(); } };
})();
