const dark = matchMedia("screen and (prefers-color-scheme: dark)");
const isTouched = matchMedia("(pointer: coarse)").matches;
// The colours of plotting.py that would vanish on a dark page.
const DARK_COLORS = { "#1b2430": "#e6eaf0", "#5b6675": "#a2adbb", "#eceff3": "#2b333e", "#2563c9": "#6ea3f5", white: "#12161c" };

function readChart(figure, colors) {
  const recolor = (key, value) => (/color$/.test(key) && Object.hasOwn(colors, value) ? colors[value] : value);
  const chart = JSON.parse(figure.querySelector("script").textContent, recolor);
  chart.layout.font.family = getComputedStyle(figure).fontFamily;
  return chart;
}

function draw(figure) {
  const { data, layout } = readChart(figure, dark.matches ? DARK_COLORS : {});
  delete layout.height; // the element has it, and only a chart with no size of its own follows the window
  if (isTouched) layout.dragmode = false; // a finger scrolls the page
  Plotly.react(figure, data, layout, { responsive: true, displayModeBar: false });
}

for (const chart of document.querySelectorAll(".chart")) {
  const figure = chart.querySelector("figure");
  draw(figure);
  dark.addEventListener("change", () => draw(figure));
  for (const button of chart.querySelectorAll(".save button")) {
    button.addEventListener("click", () => {
      const light = readChart(figure, {});
      const size = { width: 800, height: light.layout.height, scale: button.value === "png" ? 2 : 1 };
      Plotly.downloadImage(light, { format: button.value, filename: button.parentElement.dataset.name, ...size });
    });
  }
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
