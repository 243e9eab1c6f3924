// Charts drawn with plotly.js; printing.py draws the same data for print.
"use strict";
(() => {
  const PX = 1.4; // pixels to a point
  const FONT = getComputedStyle(document.body).fontFamily;
  const CONFIG = { responsive: true, displaylogo: false, typesetMath: false, modeBarButtons: [["zoom2d", "resetScale2d"]] };
  const ruler = document.createElement("canvas").getContext("2d");
  // plotly.js reads tags and entities in any string.
  const text = (words) => String(words).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
  const at = (axis, value) => (axis.names ? axis.names[Math.round(value)] : axis.percent ? `${format(100 * value)}%` : format(value));

  function trace(layer, panel) {
    const { x, y, colour: color, opacity } = layer, size = layer.size * PX;
    const common = { x, y, opacity, hoverinfo: "skip", showlegend: false };
    if (layer.kind === "area") return { ...common, mode: "lines", fill: "toself", fillcolor: color, line: { width: 0 } };
    if (layer.kind === "cells") {
      const colorscale = DATA.shades.map((shade, step) => [step / (DATA.shades.length - 1), shade]);
      const colorbar = { title: { text: text(layer.name), side: "right" }, thickness: 12, outlinewidth: 0 };
      const names = layer.z.map((row, down) => row.map((z, across) => text(`${at(panel.x, x[across])} → ${at(panel.y, y[down])}: ${format(z)}`)));
      return { ...common, type: "heatmap", z: layer.z, zmin: 0, zmax: layer.size, colorscale, colorbar, text: names, hoverinfo: "text" };
    }
    const hint = (point) => [layer.text?.[point] ?? layer.name, ...(panel.drawing ? [] : [at(panel.x, x[point]), at(panel.y, y[point])])];
    if (layer.kind === "points" || (layer.name && !panel.drawing)) {
      Object.assign(common, { hoverinfo: "text", text: x.map((_, point) => text(hint(point).filter(Boolean).join(" · "))) });
    }
    if (layer.kind === "line") {
      const dash = { solid: "solid", dash: "6px,3px", dot: "2px,3px" }[layer.dash];
      return { ...common, mode: "lines", line: { color, width: size, dash, simplify: false } };
    }
    const face = layer.hollow ? { color: "#fff", line: { color, width: 1.6 } } : { color };
    return { ...common, mode: "markers", cliponaxis: !!(panel.x.names || panel.x.log), marker: { size, symbol: layer.symbol, ...face } };
  }

  function labels(layer) {
    const size = layer.size * PX;
    ruler.font = `${size}px ${FONT}`;
    return layer.text.map((words, point) => {
      const angle = layer.angle?.[point], turn = (angle * Math.PI) / 180;
      const [across, up] = layer.angle ? [Math.cos(turn), Math.sin(turn)] : [0, 0];
      const reach = 6 * PX + (layer.turned ? ruler.measureText(words).width / 2 : -2);
      const side = layer.turned
        ? { xanchor: "center", yanchor: "middle", textangle: -angle - (across <= 0 ? 180 : 0) }
        : { xanchor: across > 0.2 ? "left" : across < -0.2 ? "right" : "center", yanchor: up > 0.5 ? "bottom" : up < -0.5 ? "top" : "middle" };
      const place = { x: layer.x[point], y: layer.y[point], xshift: reach * across, yshift: reach * up };
      return { ...place, ...side, text: text(words), showarrow: false, font: { size, color: layer.colour } };
    });
  }

  function axis(spec, panel, upright) {
    if (panel.drawing) return { visible: false, fixedrange: true, range: spec.limits, constrain: "domain", ...(upright && { scaleanchor: "x" }) };
    const layout = {
      title: { text: text(spec.label), standoff: 8 }, automargin: true, zeroline: false, showline: true, ticks: "outside", ticklen: 4,
      linecolor: "#c3cad3", tickcolor: "#c3cad3", gridcolor: "#eceff3", showgrid: panel.layers.every((layer) => layer.kind !== "cells"),
    };
    if (upright) layout.nticks = 7;
    if (spec.limits) layout.range = spec.log ? spec.limits.map(Math.log10) : spec.limits;
    if (spec.log) Object.assign(layout, { type: "log", dtick: "D2", tickformat: "," });
    if (spec.percent) layout.tickformat = ".3~%";
    if (spec.whole && spec.limits[1] - spec.limits[0] < 14) layout.dtick = 1;
    if (spec.names) {
      Object.assign(layout, { tickvals: spec.names.map((_, step) => step), ticktext: spec.names.map(text), tickfont: { size: spec.names.length > 30 ? 10 : 12 } });
      layout.tickangle = spec.turned ? -90 : 0;
    }
    return layout;
  }

  function draw(root, panel) {
    const margin = panel.drawing ? { l: 4, r: 4, b: 4, t: 30 } : { l: 70, r: 24, b: 44, t: panel.title ? 34 : 12 };
    const layout = {
      title: { text: text(panel.title), font: { size: 14 }, x: panel.drawing ? 0.5 : 0, xref: "paper", y: 1, yanchor: "top", pad: { t: 10 } },
      font: { family: FONT, size: 12, color: "#1f2933" }, margin, hovermode: "closest", hoverlabel: { bgcolor: "#fff" },
      xaxis: axis(panel.x, panel, false), yaxis: axis(panel.y, panel, true),
      annotations: panel.layers.filter((layer) => layer.kind === "labels").flatMap(labels),
    };
    const traces = panel.layers.filter((layer) => layer.kind !== "labels").map((layer) => trace(layer, panel));
    return Plotly.newPlot(root, traces, layout, { ...CONFIG, displayModeBar: panel.drawing ? false : "hover" });
  }

  // One panel at a time, so that the page answers while the rest are drawn.
  (async () => {
    const places = [...document.querySelectorAll("[data-chart]")].flatMap((root, chart) =>
      DATA.charts[chart].map((panel) => [root.appendChild(html("div")), panel]));
    for (const [root, panel] of places) {
      await new Promise((next) => setTimeout(next));
      await draw(root, panel);
    }
    document.body.dataset.drawn = "yes";
  })();
})();
