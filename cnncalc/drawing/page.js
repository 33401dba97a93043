const byId = (id) => document.getElementById(id);
const dialog = document.querySelector("dialog");
const panel = byId("working");
const FEW_LAYERS = 3; // as a convolution with its norm and activation, which open at once
const workings = [...byId("workings").content.children];

// The working of a layer, or of a block: an index of its layers, each of which opens.
function showWorking(control) {
  const layers = control.dataset.layers.split(" ").flatMap((run) => {
    const [first, last = first] = run.split("-").map(Number);
    return workings.slice(first, last + 1);
  });
  byId("subject").textContent = control.dataset.name;
  byId("total").textContent = control.dataset.total ?? "";
  panel.replaceChildren();
  for (const layer of layers) {
    const entry = panel.appendChild(layer.cloneNode());
    entry.append(layer.firstElementChild.cloneNode(true));
    const fill = () => entry.children.length > 1 || entry.append(layer.lastElementChild.cloneNode(true));
    entry.addEventListener("toggle", fill);
    if (layers.length <= FEW_LAYERS) entry.open = Boolean(fill());
  }
  dialog.showModal();
  panel.scrollTop = 0;
  panel.focus();
}

let pressed = null;
document.addEventListener("pointerdown", (event) => (pressed = event.target));
document.addEventListener("click", (event) => {
  if (event.detail > 1 && dialog.contains(event.target)) return event.preventDefault(); // a double click's second half
  const control = event.target.closest("[data-layers]");
  const selecting = event.detail && !getSelection().isCollapsed && getSelection().containsNode(event.target, true);
  if (control && !selecting) showWorking(control);
  else if (event.target === dialog && pressed === dialog) dialog.close(); // the backdrop
});

// A button turns these keys into a click by itself; a part of the picture does not.
document.addEventListener("keydown", (event) => {
  if (event.target.matches("g[data-layers]") && (event.key === "Enter" || event.key === " ")) {
    event.preventDefault();
    showWorking(event.target);
  }
});

byId("zoom").addEventListener("click", ({ target }) => {
  target.ariaPressed = byId("picture").classList.toggle("actual");
});

// The table has a body for each depth. Only so many rows are laid out until more are asked for.
const FIRST_ROWS = 300;
const table = document.querySelector("table");
const headers = [...table.tHead.rows[0].cells];
const listed = [...table.tBodies].map((body) => [...body.rows]);
const collator = new Intl.Collator(undefined, { numeric: true });
let limit = FIRST_ROWS;

function sorted(rows) {
  const column = headers.findIndex((header) => header.ariaSort);
  if (column < 0) return rows;
  const isText = headers[column].matches(".text");
  const number = (cell) => Number(cell.dataset.value ?? cell.textContent.replaceAll(",", "")) || 0;
  const keys = new Map(rows.map((row) => [row, isText ? row.cells[column].textContent : number(row.cells[column])]));
  const compare = isText ? collator.compare : (a, b) => a - b;
  const sign = headers[column].ariaSort === "ascending" ? 1 : -1;
  return [...rows].sort((a, b) => sign * compare(keys.get(a), keys.get(b)));
}

function showRows(most = limit) {
  const depth = byId("depth").selectedIndex;
  const words = byId("filter").value.toLowerCase().split(" ");
  const text = (row) => `${row.cells[0].textContent} ${row.cells[1].textContent}`.toLowerCase();
  const rows = sorted(listed[depth].filter((row) => words.every((word) => text(row).includes(word))));
  [...table.tBodies].forEach((body, index) => (body.hidden = index !== depth));
  table.tBodies[depth].replaceChildren(...rows.slice(0, most));
  const shown = Math.min(rows.length, most);
  const all = listed[depth].length;
  byId("count").value = shown < all ? `${shown.toLocaleString("en")} of ${all.toLocaleString("en")} rows; the total is for all` : "";
  byId("more").hidden = rows.length <= most;
}

// Costs start with the largest and names with A. A third click brings back the order in which the layers run.
for (const header of headers) {
  const orders = header.matches(".text") ? ["ascending", "descending"] : ["descending", "ascending"];
  header.addEventListener("click", () => {
    const next = orders[orders.indexOf(header.ariaSort) + 1] ?? null;
    headers.forEach((each) => (each.ariaSort = each === header ? next : null));
    showRows();
  });
}
for (const id of ["filter", "depth"]) byId(id).addEventListener("input", () => showRows());
byId("more").addEventListener("click", () => showRows((limit = Infinity)));
addEventListener("beforeprint", () => showRows(Infinity));
addEventListener("afterprint", () => showRows());
showRows();
