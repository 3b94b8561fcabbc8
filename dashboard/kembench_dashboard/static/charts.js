// Draws each figure's JSON with Plotly, in the page's colours. Without scripts the figures stay hidden.
"use strict";

// Narrower than this, labels and legend leave the axes no room.
const MIN_WIDTH = 280;
const dark = matchMedia("(prefers-color-scheme: dark)");

function themed(layout, width) {
  const style = getComputedStyle(document.documentElement);
  const [page, ink, soft, rule, field, sans] = ["page", "ink", "soft", "rule", "field", "sans"].map((name) =>
    style.getPropertyValue(`--${name}`).trim(),
  );
  const axis = {
    gridcolor: rule,
    linecolor: field,
    zeroline: false,
    zerolinecolor: field,
    automargin: true,
    tickfont: { color: soft },
    ticklabeloverflow: "allow",
    // No standoff: with one, Plotly puts the title at -Infinity whenever it hides every tick label.
    title: { font: { size: 12, color: soft } },
  };
  const theme = {
    paper_bgcolor: page,
    plot_bgcolor: page,
    font: { family: sans, size: 12, color: ink },
    xaxis: axis,
    // The prefix keeps the title clear of the widest label.
    yaxis: { ...axis, tickprefix: "\u2002" },
    annotationdefaults: { bgcolor: page, borderpad: 0 },
    hoverlabel: { bgcolor: page, bordercolor: field, font: { family: sans, color: ink } },
    modebar: { bgcolor: page, color: field, activecolor: ink },
    legend: { orientation: "h", x: 0, y: 1.02, yanchor: "bottom" },
    margin: { l: 10, r: 10, t: 32, b: 10 },
  };
  // The caption is the title.
  return { height: 380, ...layout, title: undefined, width, template: { layout: theme } };
}

async function draw(figure) {
  const stored = JSON.parse(figure.querySelector("script").textContent);
  const plot = figure.querySelector(".plot");
  const width = Math.max(plot.clientWidth, MIN_WIDTH);
  // A leaderboard's chart follows its filters.
  const { data = stored.data, xaxis, yaxis, annotations } = figure.plot?.(width) ?? {};
  const layout = { annotations, ...stored.layout };
  Object.assign(layout.xaxis, xaxis);
  Object.assign(layout.yaxis, yaxis);
  await Plotly.react(plot, data, themed(layout, width), {
    displaylogo: false,
    showSendToCloud: false,
    modeBarButtons: [["toImage", "zoom2d", "pan2d", "resetScale2d"]],
    toImageButtonOptions: { format: "svg", filename: "kembench" },
  });
  if (stored.links && !("drawn" in figure.dataset)) {
    plot.on("plotly_click", ({ points: [{ x }] }) => stored.links[x] && location.assign(stored.links[x]));
  }
  figure.dataset.drawn = "";
}

for (const figure of document.querySelectorAll("figure.chart")) {
  // One drawing at a time, since Plotly's are asynchronous.
  let drawing = Promise.resolve();
  let width = 0;
  const redraw = () => (drawing = drawing.then(() => draw(figure)).catch(console.error));
  new ResizeObserver(() => {
    if (figure.clientWidth !== width) {
      width = figure.clientWidth;
      setTimeout(redraw);
    }
  }).observe(figure);
  dark.addEventListener("change", redraw);
  figure.addEventListener("change", redraw);
}
