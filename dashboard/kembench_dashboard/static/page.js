// What every page adds where scripts run: the citation's address, its copy buttons, and help with wide tables.
"use strict";

const escaped = (text) => text.replace(/[&<>]/g, (sign) => ({ "&": "&amp;", "<": "&lt;", ">": "&gt;" })[sign]);

// As `matches` in entries.py.
function matches(search, variant, backend) {
  const name = `${variant}/${backend}`.toLowerCase();
  return search.toLowerCase().split(/\s+/).every((word) => {
    if (!/[*?[]/.test(word)) return name.includes(word);
    const wildcards = { "*": ".*", "?": "." };
    const pattern = word.replace(/\[!?(?:\w-\w|\w)+\]|\W/g, (part) =>
      part.length > 1 ? part.replace("!", "^") : (wildcards[part] ?? `\\${part}`),
    );
    try {
      return new RegExp(`^${pattern}$`).test(word.includes("/") ? name : variant.toLowerCase());
    } catch {
      return false; // A range such as [z-a].
    }
  });
}

// A static site cannot know its host.
function cite() {
  const permalink = document.getElementById("permalink");
  if (permalink) document.getElementById("address").textContent = permalink.href;
}

// On a phone, the column that orders the rows may lie beyond the edge.
function showSorted(table) {
  const box = table.parentNode;
  const heading = table.querySelector("[aria-sort]")?.getBoundingClientRect();
  if (!heading) return;
  const { left, right } = box.getBoundingClientRect();
  const names = table.querySelector("th").offsetWidth;
  if (heading.right > right || heading.left < left + names) box.scrollLeft += heading.right - right + 4;
}

// Without a server, the lists are searched and sorted in place.
function searchInPlace(input) {
  const tables = document.querySelectorAll(".exhibit[data-searched] table");
  const given = new URLSearchParams(location.search);
  const text = (cell) => (cell?.querySelector("a") ?? cell?.firstChild)?.textContent.trim() ?? "";
  const number = (cell) => parseFloat(text(cell).replace(/[~,±]/g, ""));

  function show() {
    const sort = Number(given.get("column"));
    const index = Math.abs(sort) - 1;
    for (const table of tables) {
      const headings = [...table.tHead.lastElementChild.cells];
      headings.forEach((heading, place) => (heading.ariaSort = place !== index ? null : sort > 0 ? "ascending" : "descending"));
      const order = headings[index]?.classList.contains("num")
        ? (a, b) => isNaN(number(a)) - isNaN(number(b)) || Math.sign(sort) * (number(a) - number(b))
        : (a, b) => Math.sign(sort) * text(a).localeCompare(text(b), "en", { numeric: true });
      for (const body of table.tBodies) {
        const rows = [...body.querySelectorAll("tr:not(.section)")];
        const title = text(body.querySelector(".section th"));
        for (const row of rows) {
          const [variant, backend] = [title, ...[...row.cells].map(text)].filter(Boolean);
          row.hidden = !matches(input.value, variant, backend);
        }
        body.hidden = rows.every((row) => row.hidden);
        if (sort) body.append(...rows.sort((a, b) => order(a.cells[index], b.cells[index])));
      }
    }
  }

  function set(name, value) {
    given.set(name, value);
    history.replaceState(null, "", `?${given}`);
    show();
  }

  for (const table of tables) {
    [...table.tHead.lastElementChild.cells].forEach((heading, index) => {
      if (heading.tagName !== "TH") return;
      const button = Object.assign(document.createElement("button"), { type: "button", className: "sorts" });
      button.append(heading.firstChild);
      heading.prepend(button);
      button.addEventListener("click", () => set("column", heading.ariaSort === "ascending" ? -index - 1 : index + 1));
    });
  }
  input.value = given.get("q") ?? "";
  input.addEventListener("input", () => set("q", input.value));
  input.form.addEventListener("submit", (event) => event.preventDefault());
  show();
}

// A footnote shows itself where the pointer rests on its letter.
function titleFootnotes(exhibit) {
  const notes = [...exhibit.querySelectorAll(".footnote")].map((note) => note.textContent.split(/ (.*)/s));
  const texts = new Map(notes);
  for (const mark of exhibit.querySelectorAll("table sup:not(.power)")) {
    mark.title = mark.textContent.split(",").map((letter) => texts.get(letter)).join(" ");
  }
}

cite();
document.querySelectorAll(".exhibit").forEach(titleFootnotes);
document.querySelectorAll("table").forEach(showSorted);
document.querySelectorAll("[data-needs-script]").forEach((element) => (element.hidden = false));
if (document.querySelector("[data-searched]")) searchInPlace(document.querySelector("input[name=q]"));

for (const button of navigator.clipboard ? document.querySelectorAll("[data-copies]") : []) {
  button.hidden = false;
  button.addEventListener("click", () => {
    const status = document.getElementById("copied");
    navigator.clipboard.writeText(document.getElementById(button.dataset.copies).textContent).then(
      () => (status.textContent = "Copied."),
      () => (status.textContent = "The browser did not allow it."),
    );
  });
}
