// Each table's data, given to DataTables to sort and page, and saved or copied whole.

const PAGE_LENGTHS = [ROWS_PER_PAGE, 50, 200];
// Print goes on to the last shaded row, within these bounds, and fits A4 between its margins.
const [MIN_PRINTED_ROWS, MAX_PRINTED_ROWS, PRINTED_PIXELS] = [40, 200, 680];

// Longer text may break into lines.
const MAX_UNBROKEN_LENGTH = 20;

const collator = new Intl.Collator("en", { numeric: true });
const isBlank = (value) => value === "" || Number.isNaN(value);
for (const [type, order] of [["result-number", (a, b) => (a > b) - (a < b)], ["result-text", collator.compare]]) {
  // Blanks stay last, whichever way the column is sorted.
  DataTable.type(type, "order", {
    asc: (a, b) => isBlank(a) - isBlank(b) || order(a, b),
    desc: (a, b) => isBlank(a) - isBlank(b) || order(b, a),
  });
}

// Undoes what a result file does to a cell: quotes, and the apostrophe before a formula.
function readCell(cell, type) {
  if (type === "number") return Number(cell.replace("inf", "Infinity"));
  if (type === "flag") return { true: "yes", false: "no" }[cell] ?? "";
  const text = cell.startsWith('"') ? cell.slice(1, -1).replaceAll('""', '"') : cell;
  return text.replace(/^'(?=['\s]*[=@+-])/, "");
}

function formatNumber(value) {
  const size = Math.abs(value);
  if (Number.isNaN(value)) return "";
  if (size === Infinity) return value > 0 ? "inf" : "-inf";
  if (size >= 100) return value.toFixed(size >= 1000 ? 0 : 1).replace(/\.0$/, "");
  if (size > 0 && size < 0.001) return value.toExponential(1).replace(/-(\d)$/, "-0$1");
  return String(Number(value.toPrecision(3)));
}

// A node, never HTML, so that users' text stays text.
function createCell(value, column) {
  const cell = document.createElement("span");
  cell.textContent = column.type === "number" ? formatNumber(value) : value;
  if (column.type === "number" && cell.textContent) cell.title = value;
  if (cell.textContent.length > MAX_UNBROKEN_LENGTH) cell.className = "phrase";
  if (column.name === "verdict") cell.className = `verdict ${value}`;
  if (column.name === "locus") cell.className = "locus";
  return cell;
}

function getColumnClasses(table, { name, type }) {
  if (findColumn(table, "locus") >= 0 && ["chrom", "start", "end"].includes(name)) return `${type} in-locus`;
  return name === "gene" ? `${type} gene` : type;
}

async function readTable(container) {
  const { text, types, ...metadata } = JSON.parse(await unpack(container));
  const [header, ...lines] = text.split("\n");
  const columns = [...container.querySelectorAll("th")].map((th, index) => ({ name: th.textContent, type: types[index] }));
  const rows = lines.map((line, index) => ({
    index, line, values: line.split("\t").map((cell, column) => readCell(cell, types[column])),
  }));
  return { ...metadata, header, columns, rows };
}

// DataTables' own buttons are replaced at each draw and when disabled, which loses the keyboard's focus.
function createPager(settings) {
  const view = new DataTable.Api(settings);
  const pager = Object.assign(document.createElement("div"), { className: "pager" });
  for (const [label, symbol, step] of [["Previous page", "‹", -1], ["Next page", "›", 1]]) {
    const button = Object.assign(document.createElement("button"), { textContent: symbol });
    const isEnabled = () => view.page() + step >= 0 && view.page() + step < view.page.info().pages;
    button.setAttribute("aria-label", label);
    button.addEventListener("click", () => isEnabled() && view.page(view.page() + step).draw("page"));
    view.on("draw", () => button.setAttribute("aria-disabled", !isEnabled()));
    pager.append(button);
  }
  return pager;
}

function createView(container, table, isMarked) {
  const isLong = table.rows.length > ROWS_PER_PAGE;
  container.querySelector("tbody").replaceChildren();
  return new DataTable(container.querySelector("table"), {
    data: table.rows,
    columns: table.columns.map((column, index) => ({
      data: (row) => row.values[index],
      render: { display: (value) => createCell(value, column) },
      type: column.type === "number" ? "result-number" : "result-text",
      className: getColumnClasses(table, column),
    })),
    createdRow: (line, row) => line.classList.toggle("marked", isMarked(row)),
    order: [],
    orderClasses: false,
    orderDescReverse: false,
    autoWidth: false,
    searching: false,
    pageLength: ROWS_PER_PAGE,
    lengthMenu: PAGE_LENGTHS,
    layout: {
      topStart: null,
      topEnd: null,
      bottomStart: isLong ? "info" : null,
      bottomEnd: isLong ? ["pageLength", createPager] : null,
    },
    language: {
      info: "Rows _START_–_END_ of _TOTAL_",
      infoEmpty: "0 rows",
      lengthMenu: "_MENU_ at a time",
      emptyTable: table.total ? "No rows match" : "No rows",
    },
  });
}

function connectSearch(container, table, view) {
  const [input, output] = [container.querySelector("input"), container.querySelector("output")];
  function search() {
    let result;
    try {
      result = searchTable(table, input.value);
    } catch (error) {
      if (!(error instanceof SearchError)) throw error;
      result = { rows: [], messages: [error.message] };
    }
    output.textContent = result.messages.join(" ");
    output.dataset.query = input.value;
    view.clear().rows.add(result.rows).draw();
  }
  input?.addEventListener("input", search);
  if (input?.value) search();
}

// A button names the columns that are scrolled out of view, and scrolls to them.
function connectColumnHint(container) {
  const [button, viewport] = [container.querySelector(".hidden-columns"), container.querySelector(".dt-layout-table")];
  let direction = 1;
  function update() {
    const { left, right } = viewport.getBoundingClientRect();
    const listNames = (isHidden) => [...container.querySelectorAll("th")]
      .filter((header) => isHidden(header.getBoundingClientRect())).map((header) => header.textContent);
    const namesOnRight = listNames((bounds) => bounds.right > right + 1);
    const names = namesOnRight.length ? namesOnRight : listNames((bounds) => bounds.left < left - 1);
    direction = namesOnRight.length ? 1 : -1;
    button.hidden = viewport.scrollWidth <= viewport.clientWidth + 1;
    const noun = names.length === 1 ? "column" : "columns";
    button.textContent = `${direction > 0 ? "→" : "←"} ${names.length || ""} more ${noun}: ${names.join(", ")}`;
  }
  button.addEventListener("click", () => viewport.scrollBy({ left: direction * (direction > 0 ? 0.7 * viewport.clientWidth : viewport.scrollWidth) }));
  viewport.addEventListener("scroll", update);
  // Deferred, since showing the button may resize what is observed.
  const observer = new ResizeObserver(() => requestAnimationFrame(update));
  observer.observe(viewport);
  observer.observe(container.querySelector("table"));
}

function connectSaving(container, table, view) {
  const output = container.querySelector("output");
  // The lines are those of a result file, so they are exact and hold no formula.
  const listLines = () => [table.header, ...view.rows({ order: "current" }).data().toArray().map((row) => row.line)];
  const formatText = () => `${listLines().join("\n")}\n`;
  container.querySelector('[data-save="tsv"]').addEventListener("click", () => {
    const part = table.rows.length < table.total ? "_first_rows" : "";
    const filter = view.rows().count() < table.rows.length ? "_filtered" : "";
    saveFile(new Blob([formatText()], { type: "text/tab-separated-values" }), `${container.dataset.stem}${part}${filter}.tsv`);
  });
  container.querySelector('[data-save="copy"]').addEventListener("click", async () => {
    try {
      await navigator.clipboard.writeText(formatText());
      output.textContent = `Copied ${view.rows().count().toLocaleString("en")} rows.`;
    } catch {
      output.textContent = "The browser does not let this page copy. Use Download.";
    }
  });
}

function connectPrinting(container, view, isMarked) {
  let screenPaging = null;
  addEventListener("beforeprint", () => {
    screenPaging ??= view.page.info();
    const marked = view.rows({ order: "current" }).data().toArray().findLastIndex(isMarked) + 1;
    view.page.len(Math.max(screenPaging.length, MIN_PRINTED_ROWS, Math.min(marked, MAX_PRINTED_ROWS))).page(0).draw("page");
    const element = container.querySelector("table");
    element.classList.add("printing");
    element.style.width = "min-content";
    const availableWidth = container.classList.contains("wide") ? PRINTED_PIXELS : PRINTED_PIXELS / 2 - 20;
    element.style.setProperty("--fit", Math.min(0.8, availableWidth / element.offsetWidth));
    element.style.width = "";
  });
  addEventListener("afterprint", () => {
    if (screenPaging) view.page.len(screenPaging.length).page(screenPaging.page).draw("page");
    container.querySelector("table").classList.remove("printing");
    screenPaging = null;
  });
}

async function activateTable(container) {
  const table = await readTable(container);
  const q = findColumn(table, "q");
  const isMarked = (row) => table.fdr !== null && row.values[q] <= table.fdr;
  const view = createView(container, table, isMarked);
  connectSearch(container, table, view);
  connectColumnHint(container);
  connectSaving(container, table, view);
  connectPrinting(container, view, isMarked);
}
