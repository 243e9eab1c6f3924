// Draws the charts, and draws them again when the width, the medium or the dates change.
"use strict";
// A page with a choice of dates sets `onzoom`, and then calls `show` to move every chart's time axes.
const timeAxes = { onzoom: null, show: null };

(() => {
  // Names along rows or round a ring need more room than numbers do.
  const ROOM_FOR_NUMBERS = 225, ROOM_FOR_NAMES = 320;
  const PAPER_PX = 1.15; // lower plots, so that two fit on a sheet
  const charts = [...document.querySelectorAll("[data-chart]")].map((root, at) => ({ root, subplots: DATA.charts[at], range: null }));
  const plots = charts.flatMap((chart) => [...chart.root.querySelectorAll(".plot")].map((root, at) => ({ root, chart, subplot: chart.subplots[at] })));

  function columnsOf({ root, subplots }) {
    const most = +root.dataset.columns, width = widthOf(root);
    const least = subplots.some(({ y, drawing }) => y.names || drawing) ? ROOM_FOR_NAMES : ROOM_FOR_NUMBERS;
    return width >= most * least ? most : width >= 2 * ROOM_FOR_NAMES ? Math.min(most, 2) : 1;
  }

  // On a narrow plot, fixed labels that would collide or be cut give way, and points still answer a tap.
  function thinLabels(root) {
    const frame = root.getBoundingClientRect(), kept = [...root.querySelectorAll(".point")].map((point) => point.getBoundingClientRect());
    for (const label of root.querySelectorAll(".annotation-text")) {
      const box = label.getBoundingClientRect();
      const touches = (other) => box.left + 2 < other.right && other.left + 2 < box.right && box.top + 3 < other.bottom && other.top + 3 < box.bottom;
      if (box.left < frame.left || box.right > frame.right || kept.some(touches)) label.remove();
      else kept.push(box);
    }
  }

  function zoomed({ chart, root }) {
    const range = root.layout.xaxis.autorange ? null : root.layout.xaxis.range.map(position);
    if (timeAxes.onzoom) timeAxes.onzoom(range);
    else chart.range = range;
    refresh();
  }

  // Returns whether there was anything to do.
  function draw(plot) {
    const { root, chart, subplot } = plot;
    const width = Math.floor(widthOf(chart.root) / columnsOf(chart)), range = subplot.x.time ? chart.range : null;
    const wanted = String([width, range, medium.paper]);
    if (wanted === plot.drawn) return false;
    const { data, layout } = figure(subplot, width, chart.root.dataset.height * (medium.paper ? PAPER_PX : PX), range);
    // Under a finger a drag must scroll the page, so only a mouse zooms.
    const zooms = !subplot.drawing && !matchMedia("(pointer: coarse)").matches && innerWidth > NARROW;
    const config = { displayModeBar: false, typesetMath: false, showTips: false, doubleClick: subplot.x.time ? "autosize" : "reset" };
    Plotly.react(root, data, { ...layout, dragmode: zooms && "zoom" }, config);
    if (!plot.drawn && subplot.x.time) root.on("plotly_relayout", () => { plot.drawn = "by hand"; zoomed(plot); });
    if (!subplot.drawing && subplot.layers.some(({ kind }) => kind === "labels")) thinLabels(root);
    root.style.minHeight = "";
    plot.drawn = wanted;
    return true;
  }

  // On a screen one plot is drawn at a time, so that the page answers meanwhile. Paper cannot wait.
  let next;
  function refresh() {
    clearTimeout(next);
    for (const chart of charts) chart.root.style.setProperty("--columns", columnsOf(chart));
    delete document.body.dataset.drawn;
    if (medium.paper) plots.forEach(draw);
    next = setTimeout(() => (plots.some(draw) ? refresh() : (document.body.dataset.drawn = "yes")));
  }

  timeAxes.show = (range) => {
    for (const chart of charts) chart.range = range;
    refresh();
  };
  onLayout(refresh);
  refresh();
})();
