for (const figure of document.querySelectorAll("figure")) {
  const { data, layout } = JSON.parse(figure.firstElementChild.textContent);
  layout.font.family = getComputedStyle(figure).fontFamily;
  delete layout.height; // the element has it, and only a chart with no size of its own follows the window
  Plotly.newPlot(figure, data, layout, { responsive: true, displayModeBar: false });
}

function compareCells(a, b, direction) {
  if (!a.textContent || !b.textContent) return !a.textContent - !b.textContent; // blanks stay last
  const gap = a.dataset.value - b.dataset.value;
  return direction * (Number.isNaN(gap) ? a.textContent.localeCompare(b.textContent, "en", { numeric: true }) : gap);
}

for (const header of document.querySelectorAll("th")) {
  header.addEventListener("click", () => {
    const body = header.closest("table").tBodies[0];
    const column = header.cellIndex;
    const direction = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    for (const other of header.parentElement.cells) other.removeAttribute("aria-sort");
    header.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
    body.append(...[...body.rows].sort((a, b) => compareCells(a.cells[column], b.cells[column], direction)));
  });
}
