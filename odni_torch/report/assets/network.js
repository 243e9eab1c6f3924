// The explorer's picture: a ring of all the links, or one asset's links in and out. It is drawn at its real size.
"use strict";
const drawLinks = (() => {
  const E = DATA.explorer, MOST_NEIGHBOURS = 30, LEVEL_LABELS = 12;
  const svg = (tag, attributes = {}, ...children) => filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

  function arrow({ linkAttributes, topLift }, link, [x0, y0], [x1, y1], [cx, cy], gap = 7) {
    const style = E.styles[link.style], width = 1 + (2.2 * Math.log(Math.max(link.lift, 1))) / Math.log(topLift);
    const length = Math.hypot(x1 - cx, y1 - cy), [u, v] = [(x1 - cx) / length, (y1 - cy) / length], head = 7 + 1.6 * width;
    const [tx, ty] = [x1 - gap * u, y1 - gap * v], [nx, ny] = [tx - head * u, ty - head * v], [wx, wy] = [-0.36 * head * v, 0.36 * head * u];
    const d = `M${x0} ${y0}Q${cx} ${cy} ${nx} ${ny}`;
    return svg("g", { ...linkAttributes(link), class: "link", role: "button", tabindex: -1, "aria-label": `${link.source} to ${link.target}` },
      svg("path", { d, fill: "none", stroke: "transparent", "stroke-width": 12 }),
      svg("path", { d, fill: "none", stroke: style.colour, "stroke-width": width, class: style.dash }),
      svg("path", { d: `M${tx} ${ty}L${nx + wx} ${ny + wy} ${nx - wx} ${ny - wy}Z`, fill: style.colour }));
  }

  // The label's lines are centred on its `y`.
  function node({ onasset, font }, asset, [x, y], lines, label, kind = "", radius = 5) {
    const spans = lines.map((line, at) => svg("tspan", { x: label.x ?? 0, y: (label.y ?? 0) + 1.2 * font * (at - (lines.length - 1) / 2) }, line));
    return svg("g", { class: `node ${kind}`, transform: `translate(${x} ${y})`, onclick: () => onasset(asset) },
      svg("title", {}, E.assets[asset] + (E.groups ? ` (${E.groups[asset]})` : "")),
      svg("circle", { r: radius }), svg("text", { "dominant-baseline": "central", "font-size": font, ...label }, ...spans));
  }

  // All the assets if they fit, or else the ends of the first links.
  function members(links) {
    const assets = E.assets.map((_, asset) => asset), chosen = new Set();
    if (assets.length <= E.most.assets) return assets;
    for (const { from, to } of links) {
      if (chosen.size + !chosen.has(from) + !chosen.has(to) > E.most.assets) break;
      chosen.add(from).add(to);
    }
    return assets.filter((asset) => chosen.has(asset));
  }

  function ring(links, width, pen) {
    const assets = members(links), turned = assets.length > LEVEL_LABELS, font = (pen.font = turned && width < 480 ? 10 : 12);
    const names = assets.map((asset) => wrapped(E.assets[asset], Math.min(0.22 * width, 170), font, turned ? 1 : 3));
    const room = 16 + widest(names.flat(), font), tall = 1.2 * font * Math.max(...names.map((lines) => lines.length));
    const radius = Math.min(turned ? 250 : assets.length > 4 ? 200 : 130, width / 2 - room), middle = radius + (turned ? room : 14 + tall);
    const angles = new Map(assets.map((asset, at) => [asset, (2 * Math.PI * (at + 0.5)) / assets.length - Math.PI / 2]));
    const place = (asset) => [width / 2 + radius * Math.cos(angles.get(asset)), middle + radius * Math.sin(angles.get(asset))];
    const drawn = links.filter(({ from, to }) => angles.has(from) && angles.has(to)).slice(0, E.most.links);
    const linked = new Set(drawn.flatMap(({ from, to }) => [from, to]));
    const arrows = drawn.map((link) => {
      const [[x0, y0], [x1, y1]] = [place(link.from), place(link.to)], pull = 0.8 - (0.3 * Math.hypot(x1 - x0, y1 - y0)) / radius;
      const bend = [width / 2 + ((x0 + x1 - width) / 2) * pull + 0.09 * (y1 - y0), middle + ((y0 + y1) / 2 - middle) * pull - 0.09 * (x1 - x0)];
      return arrow(pen, link, [x0, y0], [x1, y1], bend);
    });
    const nodes = assets.map((asset, at) => {
      const angle = angles.get(asset), [across, down] = [Math.cos(angle), Math.sin(angle)], left = across < 0;
      const label = turned
        ? { x: left ? -10 : 10, transform: `rotate(${(angle * 180) / Math.PI + (left ? 180 : 0)})` }
        : { x: 12 * across, y: (10 + 0.6 * font * names[at].length) * down, ...(Math.abs(across) < 0.1 && { "text-anchor": "middle" }) };
      return node(pen, asset, place(asset), names[at], { "text-anchor": left ? "end" : "start", ...label }, linked.has(asset) ? "" : "idle", turned ? 4 : 6);
    });
    return { arrows, others: nodes, height: 2 * middle };
  }

  function star(links, width, pen, focus) {
    const sides = [links.filter((link) => link.to === focus), links.filter((link) => link.from === focus)];
    const shown = sides.map((side) => side.slice(0, MOST_NEIGHBOURS)), room = Math.min(0.24 * width, 180);
    const name = (asset) => wrapped(E.assets[asset], room - 12, pen.font, 2);
    const step = Math.max(...links.flatMap(({ from, to }) => [name(from).length, name(to).length])) > 1 ? 34 : 24;
    const height = Math.max(160, step * Math.max(shown[0].length, shown[1].length)), centre = [width / 2, 30 + height / 2];
    const arrows = [], others = [];
    shown.forEach((side, out) => {
      const x = out ? width - room : room, heading = `${out ? "Sends to" : "Receives from"} ${format(sides[out].length)}`;
      others.push(svg("text", { x: out ? width - 4 : 4, y: 16, "text-anchor": out ? "end" : "start", class: "heading" }, heading));
      side.forEach((link, at) => {
        const spot = [x, centre[1] + (at - (side.length - 1) / 2) * Math.min(48, height / side.length)], bend = [(x + centre[0]) / 2, spot[1]];
        const asset = out ? link.to : link.from;
        arrows.push(out ? arrow(pen, link, centre, spot, bend) : arrow(pen, link, spot, centre, bend, Math.min(12 + 2 * side.length, width / 12)));
        others.push(node(pen, asset, spot, name(asset), { x: out ? 10 : -10, "text-anchor": out ? "start" : "end" }));
      });
    });
    const label = { y: -30, "text-anchor": "middle", stroke: "#fff", "stroke-width": 5, "paint-order": "stroke" };
    return { arrows, others: [...others, node(pen, focus, centre, name(focus), label, "focus", 9)], height: 36 + height };
  }

  // The picture is one stop for the Tab key, and the arrow keys move through its links, the best supported first.
  function walkable(arrows) {
    arrows[0].setAttribute("tabindex", 0);
    arrows.forEach((each, at) => each.addEventListener("keydown", (event) => {
      const move = { ArrowDown: 1, ArrowRight: 1, ArrowUp: -1, ArrowLeft: -1 }[event.key];
      if (!move) return;
      event.preventDefault();
      const next = arrows.at((at + move) % arrows.length);
      each.setAttribute("tabindex", -1);
      next.setAttribute("tabindex", 0);
      next.focus();
    }));
  }

  // Draws at least one link into `root`, and returns how many.
  return (root, links, focus, handlers) => {
    const width = widthOf(root.parentElement), topLift = links.reduce((top, link) => Math.max(top, link.lift), 1.01);
    const { arrows, others, height } = (focus < 0 ? ring : star)(links, width, { ...handlers, topLift, font: 12 }, focus);
    walkable(arrows);
    // The weakest come first, so that the best supported lie on top.
    filled(root, { viewBox: `0 0 ${width} ${height}` }, []).replaceChildren(...[...arrows].reverse(), ...others);
    return arrows.length;
  };
})();
