// Filters and sorts a leaderboard without the server, by the rules of listing.py, and keeps the choice in the URL.
"use strict";

// A static site's rows are gzipped, in Base64.
async function unpack(element) {
  const bytes = Uint8Array.from(atob(element.textContent), (letter) => letter.charCodeAt(0));
  const source = new ReadableStream({ start: (queue) => (queue.enqueue(bytes), queue.close()) });
  const reader = source.pipeThrough(new DecompressionStream("gzip")).pipeThrough(new TextDecoderStream()).getReader();
  let markup = "";
  for (let piece; !(piece = await reader.read()).done; ) markup += piece.value;
  element.innerHTML = markup;
}

(async () => {
  const view = JSON.parse(document.getElementById("view").textContent);
  if (view.static) await unpack(document.getElementById("packed"));
  const rows = JSON.parse(document.getElementById("rows").textContent);
  const [head, ...lines] = [...document.getElementById("cells").content.children].map((line) =>
    [...line.cells].map((cell) => cell.outerHTML),
  );
  rows.forEach((row, index) => (row.cells = lines[index]));
  const exhibit = document.querySelector(".exhibit");
  const table = exhibit.querySelector("table");
  const search = document.querySelector("input[name=q]");
  const figure = document.querySelector("figure.chart");
  const detailed = view.state.rows === "builds";
  // The server has applied its address already; a file has not.
  const base = view.static ? view.state : { ...blank(), ...view.usual, ...(detailed && { rows: "builds" }) };
  let state;

  function blank() {
    return Object.fromEntries(Object.keys(view.state).map((name) => [name, ""]));
  }

  function read() {
    const given = new URLSearchParams(location.search);
    state = Object.fromEntries(Object.keys(base).map((name) => [name, given.get(name) || base[name]]));
    if (detailed || !["schemes", "variants"].includes(state.rows)) state.rows = view.state.rows;
    if (!/^[1-9]\d{0,8}$/.test(state.weight)) state.weight = "";
    search.value = state.q;
  }

  function address(from, changes = {}, always = []) {
    const url = new URL(from, location);
    for (const [name, value] of Object.entries({ ...state, ...changes })) {
      if (value && (value !== base[name] || always.includes(name))) url.searchParams.set(name, value);
      else url.searchParams.delete(name);
    }
    return url;
  }

  const here = (changes) =>
    address(location.href, changes, new URLSearchParams(location.search).has("rows") ? ["rows"] : []);

  function cost(row) {
    const time = row.keys.time;
    if (!state.weight) return time;
    return time === null || row.size === null ? null : time + state.weight * row.size;
  }

  function costCell(row) {
    if (!cost(row)) return '<td class="num"></td>';
    const step = 10 ** Math.max(Math.floor(Math.log10(cost(row))) - 2, 0);
    const text = (Math.round(cost(row) / step) * step).toLocaleString("en-US");
    return row.noisy ? `<td class="num noisy">~${text}</td>` : `<td class="num">${text}</td>`;
  }

  function choose() {
    const sort = state.sort.replace(/^-/, "");
    const key = (row) => (sort === "cost" ? cost(row) : (row.keys[sort || "tier"] ?? null));
    const order = (a, b) => (a === null) - (b === null) || a - b;
    const rank = (a, b) => order(key(a), key(b)) || order(cost(a), cost(b));
    const wanted = (row) =>
      (!row.folded || state.folded || state.q) &&
      Object.entries(row.facets).every(([name, value]) => ["", value].includes(state[name])) &&
      [row.variant, row.groups.variants].some((name) => matches(state.q, name, row.facets.backend));
    const best = new Map();
    for (const row of rows.filter(wanted).sort((a, b) => a.handicap - b.handicap || rank(a, b))) {
      if (!best.has(row.groups[state.rows])) best.set(row.groups[state.rows], row);
    }
    const chosen = [...best.values()].sort(rank);
    if (state.sort.startsWith("-")) chosen.sort((a, b) => (key(a) === null) - (key(b) === null) || key(b) - key(a));
    return chosen;
  }

  function action(row) {
    const build = `${row.variant}/${row.facets.backend}/${row.facets.toolchain}`;
    const url = address(location.href, {}, ["rows"]);
    const chosen = url.searchParams.get("baseline") === build;
    url.searchParams.set("baseline", chosen ? "" : build);
    return `<td class="action"><a href="${escaped(url.href)}" rel="nofollow">${chosen ? "clear" : "as baseline"}</a></td>`;
  }

  function searched(query) {
    const given = new URLSearchParams(query);
    given.set("q", state.q);
    return given;
  }

  function show() {
    const chosen = choose();
    const focused = document.activeElement.dataset.sorts;
    table.tHead.innerHTML = `<tr>${head.filter((_, index) => state.weight || index !== view.cost).join("")}</tr>`;
    table.tBodies[0].innerHTML = chosen
      .map((row) => {
        const cells = state.weight ? row.cells.toSpliced(view.cost, 0, costCell(row)) : row.cells;
        return `<tr>${cells.join("")}${detailed && !view.static ? action(row) : ""}</tr>`;
      })
      .join("");
    for (const link of table.querySelectorAll("[data-sorts]")) {
      const name = link.dataset.sorts;
      // Another operation changes the column of changes, which only the server can give.
      const far = detailed && !view.static && view.measures.includes(name) && name !== view.ranked;
      const sort = state.sort === name ? `-${name}` : name;
      link.href = here({ sort });
      if (!far) link.dataset.live = "";
      if (state.sort.replace(/^-/, "") === name) link.parentNode.ariaSort = state.sort === name ? "ascending" : "descending";
      if (name === focused) link.focus();
    }
    for (const link of document.querySelectorAll("[data-sets]")) {
      const { sets, value } = link.dataset;
      link.href = here({ [sets]: value });
      link.dataset.live = "";
      link.ariaCurrent = state[sets] === value ? "true" : null;
    }
    for (const link of document.querySelectorAll(view.static ? "#permalink" : "#permalink, a[download]")) {
      link.href = address(link.href, {}, view.static ? [] : ["rows"]);
    }
    for (const link of document.querySelectorAll("[data-keeps]")) link.href = address(link.href, { weight: "" });
    for (const notice of document.querySelectorAll("[data-builds]")) {
      const matching = () => JSON.parse(notice.dataset.builds).some((build) => matches(state.q, ...build));
      notice.hidden = chosen.length > 0 || !state.q || !matching();
      notice.querySelector("a").search = searched(notice.querySelector("a").search);
    }
    cite();
    document.getElementById("answer").textContent = chosen.length
      ? `First in this view: ${chosen[0].summary}`
      : "No row matches this view.";
    showSorted(table);
    if (figure) {
      figure.plot = (width) => tradeOff(chosen, view.unit, width);
      figure.dispatchEvent(new Event("change"));
    }
  }

  function go(url) {
    history.pushState(null, "", url);
    read();
    show();
  }

  document.addEventListener("click", (event) => {
    const link = event.target.closest("a[data-live]");
    if (link && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
      event.preventDefault();
      go(link.href);
    }
  });
  search.addEventListener("input", () => {
    state.q = search.value;
    history.replaceState(null, "", here());
    show();
  });
  search.form.addEventListener("submit", (event) => {
    event.preventDefault();
    const menu = search.form.elements.baseline;
    if (menu && menu.value !== (new URLSearchParams(location.search).get("baseline") ?? "")) {
      const url = address(location.href, {}, ["rows"]);
      url.searchParams.set("baseline", menu.value);
      location.assign(url);
    }
  });
  search.form.querySelector("button").hidden = true;
  search.form.elements.baseline?.addEventListener("change", () => search.form.requestSubmit());
  addEventListener("popstate", () => (read(), show()));
  read();
  show();
  // A filter that is in force must be in view.
  const more = document.querySelector(".more");
  if (more?.querySelector('[aria-current][data-sets]:not([data-sets="rows"], [data-value=""])')) more.open = true;
})();
