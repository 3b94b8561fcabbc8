// The points, the Pareto front and the labels of the chart of speed against size.
"use strict";

// Those that nothing beats in both size and time, from the smallest to the fastest.
function paretoFront(points) {
  const front = [];
  for (const point of points.toSorted((a, b) => a.size - b.size || a.keys.time - b.keys.time)) {
    if (!front.length || point.keys.time < front.at(-1).keys.time) front.push(point);
  }
  return front;
}

function logAxis(values) {
  const [least, most] = [Math.min(...values), Math.max(...values)].map(Math.log10);
  const margin = Math.max(0.1 * (most - least), 0.2);
  const [low, high] = [least - margin, most + margin];
  const steps = high - low > 2.6 ? [1] : high - low > 0.9 ? [1, 2, 5] : [1, 1.5, 2, 3, 5, 7];
  const tickvals = [];
  for (let power = Math.floor(low); power <= high; power++) tickvals.push(...steps.map((step) => step * 10 ** power));
  return { range: [low, high], tickvals };
}

// Each label takes the first side of its point that is free. One that finds none is left to the pointer.
function labels(points, x, y, width, height) {
  const scaled = (value, { range: [low, high] }, length) => ((Math.log10(value) - low) / (high - low)) * length;
  const places = points.map((point) => [scaled(point.size, x, width), scaled(point.keys.time, y, height)]);
  const taken = places.map(([across, up]) => [across - 4, up - 4, across + 4, up + 4]);
  return points.flatMap((point, index) => {
    const [across, up] = places[index];
    const text = point.label;
    const length = 6.2 * text.length;
    for (const yshift of [0, 12, -12]) {
      for (const left of [across + 7, across - 7 - length]) {
        const box = [left, up + yshift - 6, left + length, up + yshift + 6];
        const clash = taken.some((other) => box[0] < other[2] && other[0] < box[2] && box[1] < other[3] && other[1] < box[3]);
        if (!clash && box[0] >= 0 && box[2] <= width) {
          taken.push(box);
          const side = left > across ? { xanchor: "left", xshift: 5 } : { xanchor: "right", xshift: -5 };
          const at = { x: Math.log10(point.size), y: Math.log10(point.keys.time), yshift };
          return [{ ...at, ...side, text: escaped(text), showarrow: false, font: { size: 11 } }];
        }
      }
    }
    return [];
  });
}

function tradeOff(rows, unit, width) {
  const points = rows.filter((row) => row.size && row.keys.time).map((row) => ({ ...row, label: row.groups.variants }));
  if (!points.length) return { data: [] };
  const front = paretoFront(points.filter((point) => point.sound));
  const trace = (own, more) => ({ x: own.map((p) => p.size), y: own.map((p) => p.keys.time), ...more });
  const [xaxis, yaxis] = [logAxis(points.map((p) => p.size)), logAxis(points.map((p) => p.keys.time))];
  // The line runs on to the edges, so that it shows even where the front is one point.
  const above = { size: front[0]?.size, keys: { time: 10 ** yaxis.range[1] } };
  const beyond = { size: 10 ** xaxis.range[1], keys: front.at(-1)?.keys };
  const named = new Map();
  for (const point of [...front, ...points]) if (!named.has(point.label)) named.set(point.label, point);
  const line = { shape: "hv", width: 1.5, dash: "dot", color: "#7b8594" };
  const marker = {
    size: 10,
    color: points.map((point) => point.colour),
    symbol: points.map((point) => (point.sound ? "circle" : "circle-open")),
    line: { width: points.map((point) => (point.sound ? 0 : 2)) },
  };
  const hovertext = points.map(
    (p) => `${escaped(p.label)}/${escaped(p.facets.backend)}<br>${p.noisy ? "~" : ""}${Number(p.keys.time.toPrecision(3)).toLocaleString("en-US")} ${unit}`,
  );
  return {
    data: [
      trace(front.length ? [above, ...front, beyond] : [], { mode: "lines", line, hoverinfo: "skip" }),
      trace(points, { mode: "markers", marker, hovertext, hoverinfo: "text" }),
    ],
    xaxis,
    yaxis,
    annotations: labels([...named.values()], xaxis, yaxis, width - 80, 270),
  };
}
