// Draws each figure's JSON with Plotly, in the page's colours. A figure that is not drawn stays hidden.
"use strict";

const dark = matchMedia("(prefers-color-scheme: dark)");

function themed(layout) {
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
    title: { standoff: 10, font: { size: 12, color: soft } },
  };
  const theme = {
    paper_bgcolor: page,
    plot_bgcolor: page,
    font: { family: sans, size: 12, color: ink },
    xaxis: axis,
    yaxis: axis,
    hoverlabel: { bgcolor: page, bordercolor: field, font: { family: sans, color: ink } },
    modebar: { bgcolor: page, color: field, activecolor: ink },
    legend: { orientation: "h", x: 0, y: 1.02, yanchor: "bottom" },
    margin: { l: 10, r: 10, t: 32, b: 10 },
  };
  // The caption is the title.
  return { height: 380, ...layout, title: undefined, width: undefined, template: { layout: theme } };
}

async function draw(figure) {
  const { data, layout } = JSON.parse(figure.querySelector("script").textContent);
  const plot = figure.querySelector(".plot");
  await Plotly.react(plot, data, themed(layout), {
    responsive: true,
    displaylogo: false,
    showSendToCloud: false,
    modeBarButtons: [["toImage", "zoom2d", "pan2d", "resetScale2d"]],
    toImageButtonOptions: { format: "svg", filename: "kembench" },
  });
  figure.dataset.drawn = "";
}

const figures = [...document.querySelectorAll("figure.chart")];
// All take their place in the grid first, so that each is drawn at its final width.
figures.forEach((figure) => (figure.hidden = false));
figures.forEach(draw);
dark.addEventListener("change", () => figures.forEach(draw));
