// The network explorer: a ring of all links at the cut, or one asset's links in and out.
"use strict";
(() => {
  const E = DATA.explorer, WIDTH = 800, TOP = 52, MOST_NEIGHBOURS = 30;
  const svg = (tag, attributes = {}, ...children) => filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
  const percent = (share) => `${+(100 * share).toPrecision(3)}%`;
  const planted = new Set((E.planted ?? []).map(String));
  const [pairs, channels] = [E.pairs, E.channels].map((table) => records(table).map((link) => ({
    ...link, from: link.source, to: link.target, source: E.assets[link.source], target: E.assets[link.target],
    planted: planted.has(`${link.source},${link.target}`),
  })));
  const columns = Object.fromEntries(["source", "target", "channel", "lag", "lift", "events", "q_value"].map((label) => [label, { label }]));
  const showRows = sortableTable(byId("shown"), "shown", columns, { rowAttributes: (link) => ({ onmouseenter: () => explain(link) }) });
  let channel = "all";

  function short(name) {
    const letters = [...name];
    return letters.length > 20 ? `${letters.slice(0, 10).join("")}…${letters.slice(-9).join("")}` : name;
  }

  function explain(link) {
    const [first, then] = E.styles[link.channel].name.toLowerCase().split(" → ");
    const facts = [
      ["Lag", link.lag ? plural(link.lag, "row") : "same date"],
      ["Depth", `${percent(link.tail)} of rows`],
      ["Lift", `${format(link.lift)} (${format(link.lift_low)} to ${format(link.lift_high)})`],
      link.adjusted_lift && ["Adjusted lift", format(link.adjusted_lift)],
      ["Weight", format(link.weight)], ["p-value", format(link.p_value)], ["q-value", format(link.q_value)],
      E.groups && ["Groups", `${E.groups[link.from]} → ${E.groups[link.to]}`],
      E.planted && ["Planted", link.planted ? "yes" : "no: a false link"],
    ];
    const parts = [
      html("h3", {}, `${link.source} → ${link.target}`),
      html("p", {}, `A ${first} in the source was followed by a ${then} in the target on ${format(link.events)} of ${plural(link.exposures, "occasion")}.`),
      html("dl", { class: "pairs" }, ...definitions(facts.filter(Boolean))),
    ];
    if (link.overlap) parts.push(html("aside", {}, "Trading hours overlap, so this link may only reflect shared news."));
    const [label, lifts, weights] = E.profiles[`${link.from},${link.to}`] ?? [];
    if (label === link.channel) {
      const bar = (lift, at) => html("span", {}, html("i", { style: `width: ${(80 * lift) / (Math.max(...lifts) || 1)}px` }), `${format(lift)} (${format(weights[at])})`);
      parts.push(html("p", {}, html("b", {}, "Lift (and weight) by lag")));
      parts.push(html("dl", { class: "pairs profile" }, ...definitions(lifts.flatMap((lift, at) => (lift === null ? [] : [[`Lag ${E.lags[at]}`, bar(lift, at)]])))));
    }
    byId("evidence").replaceChildren(...parts);
  }

  function arrow(link, [x0, y0], [x1, y1], [cx, cy], topLift, gap = 7) {
    const style = E.styles[link.channel], width = 1 + (2.2 * Math.log(Math.max(link.lift, 1))) / Math.log(Math.max(topLift, 1.01));
    const length = Math.hypot(x1 - cx, y1 - cy), [u, v] = [(x1 - cx) / length, (y1 - cy) / length], head = 7 + 1.6 * width;
    const [tx, ty] = [x1 - gap * u, y1 - gap * v], [nx, ny] = [tx - head * u, ty - head * v], [wx, wy] = [-0.36 * head * v, 0.36 * head * u];
    const d = `M${x0} ${y0}Q${cx} ${cy} ${nx} ${ny}`;
    return svg("g", { class: "link", onmouseenter: () => explain(link), onclick: () => explain(link) },
      svg("path", { d, fill: "none", stroke: "transparent", "stroke-width": 9 }),
      svg("path", { d, fill: "none", stroke: style.colour, "stroke-width": width, class: style.dash }),
      svg("path", { d: `M${tx} ${ty}L${nx + wx} ${ny + wy} ${nx - wx} ${ny - wy}Z`, fill: style.colour }));
  }

  function node(asset, [x, y], label, kind = "", radius = 5) {
    const onclick = () => { byId("find").value = kind === "focus" ? "" : E.assets[asset]; update(asset); };
    return svg("g", { class: `node ${kind}`, transform: `translate(${x} ${y})`, onclick },
      svg("title", {}, E.assets[asset] + (E.groups ? ` (${E.groups[asset]})` : "")),
      svg("circle", { r: radius }), svg("text", { "dominant-baseline": "central", ...label }, short(E.assets[asset])));
  }

  function ring(links) {
    let assets = E.assets.map((_, asset) => asset);
    if (assets.length > E.most.assets) {
      const chosen = new Set();
      for (const { from, to } of links) {
        if (chosen.size + !chosen.has(from) + !chosen.has(to) > E.most.assets) break;
        chosen.add(from).add(to);
      }
      assets = assets.filter((asset) => chosen.has(asset));
    }
    const turned = assets.length > 12, room = 14 + 7.5 * Math.max(0, ...assets.map((asset) => short(E.assets[asset]).length));
    const radius = Math.min(turned ? 260 : assets.length > 4 ? 215 : 150, WIDTH / 2 - room), middle = TOP + radius + (turned ? room : 28);
    const angles = new Map(assets.map((asset, at) => [asset, (2 * Math.PI * (at + 0.5)) / assets.length - Math.PI / 2]));
    const place = (asset) => [WIDTH / 2 + radius * Math.cos(angles.get(asset)), middle + radius * Math.sin(angles.get(asset))];
    const drawn = links.filter(({ from, to }) => angles.has(from) && angles.has(to)).slice(0, E.most.links);
    const linked = new Set(drawn.flatMap(({ from, to }) => [from, to])), topLift = Math.max(...drawn.map((link) => link.lift));
    const arrows = drawn.map((link) => {
      const [[x0, y0], [x1, y1]] = [place(link.from), place(link.to)], pull = 0.8 - (0.3 * Math.hypot(x1 - x0, y1 - y0)) / radius;
      const bend = [WIDTH / 2 + ((x0 + x1 - WIDTH) / 2) * pull + 0.09 * (y1 - y0), middle + ((y0 + y1) / 2 - middle) * pull - 0.09 * (x1 - x0)];
      return arrow(link, [x0, y0], [x1, y1], bend, topLift);
    });
    const nodes = assets.map((asset) => {
      const angle = angles.get(asset), [across, down] = [Math.cos(angle), Math.sin(angle)], left = across < 0;
      const label = turned
        ? { x: left ? -10 : 10, transform: `rotate(${(angle * 180) / Math.PI + (left ? 180 : 0)})` }
        : { x: 12 * across, y: 16 * down, ...(Math.abs(across) < 0.1 && { "text-anchor": "middle" }) };
      return node(asset, place(asset), { "text-anchor": left ? "end" : "start", ...label }, linked.has(asset) ? "" : "idle", turned ? 4 : 6);
    });
    const empty = links.length ? [] : [svg("text", { x: WIDTH / 2, y: middle, "text-anchor": "middle", class: "hint" }, "No links at this cut")];
    return { drawn, marks: [...arrows.reverse(), ...nodes, ...empty], bottom: 2 * middle - TOP };
  }

  function star(links, focus) {
    const sides = [links.filter((link) => link.to === focus), links.filter((link) => link.from === focus)];
    const shown = sides.map((side) => side.slice(0, MOST_NEIGHBOURS)), drawn = shown.flat();
    const height = Math.max(300, 20 * Math.max(shown[0].length, shown[1].length)), centre = [WIDTH / 2, TOP + 40 + height / 2];
    const topLift = Math.max(...drawn.map((link) => link.lift));
    const marks = shown.flatMap((side, out) => {
      const x = out ? WIDTH - 180 : 180, heading = out ? `Sends to ${format(sides[1].length)}` : `Receives from ${format(sides[0].length)}`;
      return [svg("text", { x, y: TOP + 24, "text-anchor": "middle", "font-weight": 600 }, heading), ...side.flatMap((link, at) => {
        const spot = [x, centre[1] + (at - (side.length - 1) / 2) * Math.min(48, height / side.length)], bend = [(x + centre[0]) / 2, spot[1]];
        return [
          out ? arrow(link, centre, spot, bend, topLift) : arrow(link, spot, centre, bend, topLift, 12 + 2 * side.length),
          node(out ? link.to : link.from, spot, { x: out ? 10 : -10, "text-anchor": out ? "start" : "end" }),
        ];
      })];
    });
    const label = { y: -24, "text-anchor": "middle", stroke: "#fff", "stroke-width": 5, "paint-order": "stroke" };
    return { drawn, marks: [...marks, node(focus, centre, label, "focus", 9)], bottom: TOP + 40 + height };
  }

  function legend(y) {
    const styles = Object.entries(E.styles).filter(([label]) => channel === "all" || channel === label);
    return styles.map(([, style], at) => svg("g", { transform: `translate(${WIDTH / 2 + 150 * (at - styles.length / 2) + 20} ${y})` },
      svg("path", { d: "M0 0H24", stroke: style.colour, "stroke-width": 2.5, class: style.dash }), svg("text", { x: 30, y: 4 }, style.name)));
  }

  // The asset that the search box names: an exact match, else the first that starts with or holds the text.
  function found(query, clicked) {
    if (!query) return -1;
    if (E.assets[clicked] !== undefined) return clicked;
    const wanted = query.trim().toLowerCase(), names = E.assets.map((name) => name.toLowerCase());
    const places = [E.assets.indexOf(query), names.indexOf(wanted), ...["startsWith", "includes"].map((test) => names.findIndex((name) => name[test](wanted)))];
    return places.find((place) => place >= 0) ?? -1;
  }

  function update(clicked) {
    const step = +byId("cut").value, byWeight = byId("by-weight")?.checked, query = byId("find").value, focus = found(query, clicked);
    const rows = channel === "all" ? pairs : channels.filter((link) => link.channel === channel);
    const held = rows.filter((link) => (byWeight ? link.chosen : link.step <= step));
    const total = byWeight ? E.counts[channel].chosen : E.counts[channel].cuts[step];
    const links = focus < 0 ? held : held.filter((link) => link.from === focus || link.to === focus);
    const { drawn, marks, bottom } = focus < 0 ? ring(links) : star(links, focus);
    const cut = byWeight ? E.rule : `at q ≤ ${E.cuts[step]} (a ${percent(E.cuts[step])} false discovery rate)`;
    const count = focus < 0 ? total : links.length, some = drawn.length < count ? `${format(drawn.length)} of ` : "";
    const what = `${channel === "all" ? "All channels" : E.styles[channel].name}: ${some}${plural(count, "link")}`;
    byId("picture").setAttribute("viewBox", `0 0 ${WIDTH} ${bottom + 30}`);
    byId("picture").replaceChildren(
      svg("text", { id: "in-force", y: 16 }, `${what}${focus < 0 ? "" : ` of ${short(E.assets[focus])}`} ${cut}`),
      svg("text", { class: "hint", y: 35 }, "An arrow runs from source to target: the source's event comes first. A wider arrow has a higher lift."),
      ...marks, ...legend(bottom + 16));
    byId("cut-value").textContent = byWeight ? "off" : E.cuts[step];
    byId("left-out").textContent = [
      query && focus < 0 && `No asset matches “${query}”.`,
      drawn.length < count && `The picture shows the assets of the best supported links, and leaves out ${plural(count - drawn.length, "link")}.`,
      held.length < total && `This page holds the ${format(held.length)} best supported of the ${format(total)} links at this cut; search and table see only those.`,
      E.planted && channel === "all" && `Planted links found at this cut: ${held.filter((link) => link.planted).length} of ${planted.size}. False links: ${held.filter((link) => !link.planted).length}.`,
    ].filter(Boolean).join(" ");
    for (const button of byId("channels").children) button.setAttribute("aria-pressed", button.value === channel);
    showRows(links);
    byId("evidence").replaceChildren(html("p", {}, "Point at an arrow or a row to read its evidence. Click an asset to see its links in and out."));
    if (links.length) {
      const hint = byId("evidence").firstChild;
      explain(links[0]);
      byId("evidence").append(filled(hint, { class: "caption" }, []));
    }
  }

  byId("channels").append(...[["all", { name: "All channels" }], ...Object.entries(E.styles)].map(([value, { name }]) =>
    html("button", { value, title: value, onclick: () => { channel = value; update(); } }, name)));
  byId("assets").append(...E.assets.map((value) => html("option", { value })));
  Object.assign(byId("cut"), { max: E.cuts.length - 1, value: E.start });
  byId("cut").oninput = () => { if (E.rule) byId("by-weight").checked = false; update(); };
  byId("find").oninput = () => update();
  if (E.rule) byId("by-weight").onchange = () => update();
  update();
})();
