// A subplot as plotly.js takes it, fitted to a width. printing.py draws the same data with matplotlib.
"use strict";
const PX = 1.4; // pixels to a point
const DAY = 864e5, NARROW = 480, TICK = 12, LINE = 17, HEAD_GAP = 4.5;
const ANGLES = [0, 90, 270, 180, 45, 135, 315, 225], GAPS = [6.5, 22, 40, 60], LEADING = 5;

// plotly.js reads tags and entities in any string.
const escaped = (words) => String(words).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const stacked = (lines) => lines.map(escaped).join("<br>");
// A date as milliseconds, whatever the reader's time zone.
const position = (x) => (typeof x === "string" ? Date.parse(x.length > 10 ? `${x.replace(" ", "T")}${x.length < 14 ? ":00" : ""}Z` : x) : x);
const isDated = (axis) => typeof axis.limits?.[0] === "string";
const valueOn = (axis, value) => (axis.names ? axis.names[Math.round(value)] : format(value, axis.percent));

function trace(layer, subplot) {
  const { x, y, colour: color, opacity } = layer, size = layer.size * PX;
  const common = { x, y, opacity, hoverinfo: "skip", showlegend: false };
  if (layer.kind === "area") return { ...common, mode: "lines", fill: "toself", fillcolor: color, line: { width: 0 } };
  if (layer.kind === "heads") {
    // plotly.js counts angles clockwise from the top.
    return { ...common, mode: "markers", marker: { symbol: "arrow", size, color, angle: layer.angle.map((angle) => 90 - angle), standoff: HEAD_GAP * PX } };
  }
  if (layer.kind === "cells") {
    const colorscale = DATA.shades.map((shade, step) => [step / (DATA.shades.length - 1), shade]);
    const place = (across, down) => [valueOn(subplot.x, x[across]), valueOn(subplot.y, y[down])].join(subplot.x.names ? " → " : " · ");
    const text = layer.z.map((row, down) => row.map((z, across) => escaped(`${place(across, down)}: ${format(z)}`)));
    return { ...common, type: "heatmap", z: layer.z, zmin: 0, zmax: layer.size, colorscale, showscale: false, text, hoverinfo: "text" };
  }
  if (!layer.hints && (layer.kind === "points" || ((layer.name || subplot.x.time) && !subplot.drawing))) {
    const place = (point) => (subplot.drawing ? [] : [valueOn(subplot.x, x[point]), valueOn(subplot.y, y[point])]);
    layer.hints = x.map((_, point) => [layer.text?.[point] ?? layer.name, ...place(point)].filter(Boolean).map(escaped).join("<br>"));
  }
  if (layer.hints) Object.assign(common, { hoverinfo: "text", text: layer.hints });
  if (layer.kind === "line") {
    const dash = { solid: "solid", dash: "6px,3px", dot: "2px,3px" }[layer.dash];
    return { ...common, mode: "lines", line: { color, width: size, dash, simplify: subplot.x.time } };
  }
  const face = layer.hollow ? { color: "#fff", line: { color, width: 1.6 } } : { color };
  return { ...common, mode: "markers", cliponaxis: !!subplot.x.names || subplot.x.log || subplot.x.time, marker: { size, symbol: layer.symbol, ...face } };
}

// The outline keeps a span of one date visible among decades.
function shading({ x, colour, opacity }) {
  const at = (place) => String(x[place]).replace(" ", "_");
  const path = x.map((_, place) => (place % 2 ? `L${at(place)},1L${at(place)},0Z` : `M${at(place)},0L${at(place)},1`)).join("");
  return { type: "path", path, yref: "y domain", layer: "below", fillcolor: colour, opacity, line: { width: 1, color: colour } };
}

// Each label's annotation, with how far it reaches from its point across and up.
function labels(layer, room) {
  const size = Math.max(layer.size * PX, 10);
  return layer.text.map((words, point) => {
    const angle = layer.angle?.[point], turn = (angle * Math.PI) / 180;
    const [across, up] = layer.angle ? [Math.cos(turn), Math.sin(turn)] : [0, 0];
    const lines = wrapped(words, room, size, layer.turned ? 1 : 3), width = widest(lines, size), height = 1.3 * size * lines.length;
    const gap = 6 * PX + (layer.turned ? width / 2 : -2);
    const side = layer.turned
      ? { xanchor: "center", yanchor: "middle", textangle: -angle - (across <= 0 ? 180 : 0) }
      : { xanchor: across > 0.2 ? "left" : across < -0.2 ? "right" : "center", yanchor: up > 0.5 ? "bottom" : up < -0.5 ? "top" : "middle" };
    const reach = layer.turned
      ? [across, up].map((way) => Math.abs(way) * (gap + width / 2) + size / 2 + 2)
      : [(side.xanchor === "center" ? width / 2 : width) + gap + 4, (side.yanchor === "middle" ? height / 2 : height) + gap + 4];
    const place = { x: layer.x[point], y: layer.y[point], xshift: gap * across, yshift: gap * up };
    return { reach, note: { ...place, ...side, text: stacked(lines), showarrow: false, font: { size, color: layer.colour } } };
  });
}

// Annotations that give each point in turn the first of its texts that fits beside it, in a plot of this size.
function placedNames(layer, subplot, [width, height]) {
  const size = Math.max(layer.size * PX, 10), taken = [];
  const share = (value, [low, high]) => (value - low) / (high - low);
  // A box is its centre, and then half its width and height.
  const points = layer.x.map((x, at) => [width * share(x, subplot.x.limits), height * share(layer.y[at], subplot.y.limits), 4.5, 4.5]);
  const overlaps = (a) => (b) => Math.abs(a[0] - b[0]) < a[2] + b[2] && Math.abs(a[1] - b[1]) < a[3] + b[3];
  const inside = ([x, y, across, up]) => x > across && x + across < width + 16 && y > up && y + up < height + 8;
  const ways = ([x, y], words, gap) => ANGLES.map((angle) => {
    const half = [textWidth(words, size) / 2 + 2, 0.65 * size + 1];
    const shift = [Math.cos, Math.sin].map((part) => part((angle * Math.PI) / 180)).map((way, axis) => gap * way + half[axis] * Math.sign(Math.round(10 * way)));
    return { words, gap, shift, box: [x + shift[0], y + shift[1], ...half] };
  });
  return layer.text.flatMap((choices, at) => {
    // A leading point's name moves away on a line, or else covers other points, rather than be lost.
    const gaps = at < LEADING ? GAPS : GAPS.slice(0, 1);
    const tried = choices.flatMap((words) => gaps.flatMap((gap) => ways(points[at], words, gap)));
    const free = tried.filter(({ box }) => inside(box) && !taken.some(overlaps(box)));
    const best = free.find(({ box }) => !points.some((point, other) => other !== at && overlaps(box)(point))) ?? (at < LEADING && free[0]);
    if (!best) return [];
    taken.push(best.box);
    const [across, up] = best.shift, line = { ax: across, ay: -up, arrowhead: 0, arrowwidth: 0.8, arrowcolor: "#7b8794", standoff: 4 };
    const place = best.gap > GAPS[0] ? line : { showarrow: false, xshift: across, yshift: up };
    return [{ x: layer.x[at], y: layer.y[at], xanchor: "center", yanchor: "middle", ...place, text: escaped(best.words), font: { size, color: layer.colour } }];
  });
}

// A drawing is centred on 0. It shrinks until its labels fit, and they keep their size.
function drawingLayout(subplot, names, width, height) {
  const fits = names.map(({ note, reach }) => (width / 2 - reach[0]) / Math.abs(note.x));
  const scale = Math.min((height - 30) / 2 / subplot.y.limits[1], ...fits);
  const up = Math.max(scale + 8, ...names.map(({ note, reach }) => Math.abs(note.y) * scale + reach[1]));
  const hidden = (half) => ({ visible: false, fixedrange: true, range: [-half / scale, half / scale] });
  return { height: 2 * up, margin: { l: 0, r: 0, b: 0, t: 0 }, xaxis: hidden(width / 2), yaxis: hidden(up) };
}

function axisLayout(axis, subplot, length) {
  const layout = {
    title: { text: stacked(wrapped(axis.label, length, 13)), standoff: 8, font: { size: 13 } },
    automargin: true, zeroline: false, showline: true, ticks: "outside", ticklen: 4, linecolor: "#c3cad3", tickcolor: "#c3cad3",
    gridcolor: "#eceff3", showgrid: subplot.layers.every((layer) => layer.kind !== "cells"), autorange: !axis.limits,
  };
  if (axis.limits) layout.range = axis.log ? axis.limits.map(Math.log10) : [...axis.limits];
  if (axis.log) Object.assign(layout, { type: "log", tickformat: ",.6~r" });
  if (axis.percent) layout.tickformat = ".3~%";
  if (axis.whole && axis.limits?.[1] - axis.limits?.[0] < Math.min(14, length / 24)) layout.dtick = 1;
  return layout;
}

const ticks = (names, every) => ({ tickvals: names.map((_, at) => at).filter((at) => at % every === 0), ticktext: names.filter((_, at) => at % every === 0) });

// Row names wrap, and the plot grows to hold them. Column names stand upright, and then thin out, where they would touch.
function axesLayout(subplot, width, height) {
  const { x, y } = subplot, narrow = width < NARROW, margin = { l: narrow && !x.time ? 58 : 76, r: 18, b: x.time ? 40 : 28, t: 10 };
  const size = (names) => (names.length > 30 ? 10 : TICK);
  const yaxis = { ...axisLayout(y, subplot, height - 50), nticks: 7 };
  if (y.names) {
    const room = (x.names && narrow ? 0.28 : 0.4) * width, rows = y.names.map((name) => wrapped(name, room, size(y.names), x.names ? 1 + (y.names.length <= 20) : 3));
    Object.assign(yaxis, ticks(rows.map(stacked), 1), { tickfont: { size: size(y.names) }, ticklabelstandoff: 3 });
    if (narrow && !x.names) yaxis.title.text = "";
    margin.l = Math.max(x.time ? margin.l : 0, widest(rows.flat(), size(y.names)) + (yaxis.title.text ? 45 : 19));
    height = Math.max(height, 60 + rows.length * (size(y.names) + 3) * Math.max(...rows.map((lines) => lines.length)));
  }
  const across = width - margin.l - margin.r, xaxis = axisLayout(x, subplot, across + margin.r);
  if (isDated(x)) xaxis.title.text = "";
  // Margins that are wide enough from the start spare plotly.js a second pass.
  const titleLines = xaxis.title.text ? xaxis.title.text.split("<br>").length : 0;
  margin.b += titleLines && 10 + LINE * titleLines;
  height += LINE * Math.max(titleLines - 1, 0);
  if (x.names) {
    const step = across / x.names.length, font = Math.min(size(x.names), Math.max(step - 1, 10));
    const names = x.names.map((name) => shortened(name, 180, font)), turned = x.turned || widest(names, font) + 6 > step;
    Object.assign(xaxis, ticks(names.map(escaped), Math.ceil(11 / step)), { tickangle: turned ? -90 : 0, tickfont: { size: font } });
    if (turned && !x.turned) height += widest(names, font);
  }
  return { height, margin, xaxis, yaxis };
}

// The range of the values between two positions in time, so that a zoomed line fills its plot.
function rangeWithin(subplot, [start, end]) {
  let low = Infinity, high = -Infinity;
  for (const layer of subplot.layers.filter(({ kind }) => ["line", "points", "area"].includes(kind))) {
    layer.positions ??= layer.x.map(position);
    layer.y.forEach((value, at) => {
      if (value === null || layer.positions[at] < start || layer.positions[at] > end || (subplot.y.log && value <= 0)) return;
      [low, high] = [Math.min(low, value), Math.max(high, value)];
    });
  }
  if (subplot.y.log) [low, high] = [low, high].map(Math.log10);
  return low < high ? { autorange: false, range: [low - 0.06 * (high - low), high + 0.06 * (high - low)] } : {};
}

function figure(subplot, width, height, range) {
  const ofKind = (...kinds) => subplot.layers.filter((layer) => kinds.includes(layer.kind) && layer.x.length);
  const names = ofKind("labels").flatMap((layer) => labels(layer, subplot.drawing ? 0.22 * width : width));
  const layout = {
    width, font: { family: FONT, size: TICK, color: "#1f2933" }, hovermode: "closest", hoverlabel: { bgcolor: "#fff" },
    annotations: names.map(({ note }) => note), shapes: ofKind("spans").map(shading),
    ...(subplot.drawing ? drawingLayout(subplot, names, width, height) : axesLayout(subplot, width, height)),
  };
  for (const layer of ofKind("names")) {
    const { l, r, t, b } = layout.margin;
    layout.annotations.push(...placedNames(layer, subplot, [width - l - r, layout.height - t - b]));
  }
  if (subplot.x.time) layout.yaxis.fixedrange = true;
  if (range) {
    const label = (end) => (isDated(subplot.x) ? new Date(end).toISOString().slice(0, -1) : end);
    Object.assign(layout.xaxis, { autorange: false, range: range.map(label) });
  }
  if (!subplot.y.limits && (range || subplot.y.log)) Object.assign(layout.yaxis, rangeWithin(subplot, range ?? [-Infinity, Infinity]));
  for (const axis of [layout.xaxis, layout.yaxis].filter((each) => each.type === "log")) {
    // Ticks at 1, 2 and 5, unless those would be too few or too many.
    const decades = axis.range ? axis.range[1] - axis.range[0] : 1;
    Object.assign(axis, decades > 0.7 ? { dtick: decades < 2.5 ? "D2" : 1 } : { nticks: 4 });
  }
  return { data: ofKind("line", "points", "area", "heads", "cells").map((layer) => trace(layer, subplot)), layout };
}
