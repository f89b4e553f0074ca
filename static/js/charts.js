// Draws each <c-chart> when it scrolls into view. plotly is fetched only then.

const SERIES = [1, 2, 3, 4, 5, 6].map((number) => `series-${number}`);
const drawn = new WeakMap();
let loading;

function loadPlotly() {
  loading ??= new Promise((resolve, reject) => {
    // With this marker plotly adds no style sheet, which the content security policy would refuse.
    const marker = Object.assign(document.createElement("meta"), {
      id: "plotly.js-style-global",
      className: "no-inline-styles",
    });
    const script = Object.assign(document.createElement("script"), {
      src: document.body.dataset.plotly,
      onload: resolve,
      onerror: (error) => {
        loading = undefined; // the next chart tries again
        reject(error);
      },
    });
    document.head.append(marker, script);
  });
  return loading;
}

// A token's own value is an unresolved light-dark(); only a real property gives the colour in use.
function colour(token) {
  const probe = document.body.appendChild(document.createElement("span"));
  probe.style.color = `var(--${token}-fill, var(--${token}))`;
  const { color } = getComputedStyle(probe);
  probe.remove();
  return color;
}

function template() {
  const axis = { gridcolor: colour("border"), linecolor: colour("border"), zeroline: false, automargin: true };
  return {
    layout: {
      colorway: SERIES.map(colour),
      font: { family: "Inter, sans-serif", size: 11, color: colour("text-muted") },
      paper_bgcolor: "rgba(0,0,0,0)",
      plot_bgcolor: "rgba(0,0,0,0)",
      margin: { t: 8, r: 8, b: 24, l: 32 },
      xaxis: { ...axis, showgrid: false, showline: true, fixedrange: true },
      yaxis: { ...axis, fixedrange: true, ticklabelstandoff: 6 },
      legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
      hoverlabel: { bgcolor: colour("surface"), bordercolor: colour("border"), font: { color: colour("text") } },
    },
  };
}

async function draw(plot) {
  await loadPlotly();
  const source = plot.parentElement.dataset.figure;
  const { data, layout } = JSON.parse(source, (_, value) => {
    const token = typeof value === "string" && /^var\(--([\w-]+)\)$/.exec(value)?.[1];
    return token ? colour(token) : value;
  });
  drawn.set(plot, source);
  Plotly.react(plot, data, { ...layout, template: template() }, { displayModeBar: false, responsive: true });
}

const inView = new IntersectionObserver(
  (entries) => {
    for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
      inView.unobserve(target);
      draw(target);
    }
  },
  { rootMargin: "600px" },
);

export function drawCharts() {
  for (const plot of document.querySelectorAll(".chart-plot")) {
    if (drawn.get(plot) !== plot.parentElement.dataset.figure) inView.observe(plot);
  }
}

// A responsive chart listens to the window, which keeps it in memory after htmx has swapped it out.
document.addEventListener("htmx:beforeCleanupElement", ({ target }) => {
  if (drawn.has(target)) Plotly.purge(target);
});

function redraw() {
  for (const plot of document.querySelectorAll(".chart-plot")) inView.observe(plot);
}
document.addEventListener("themechange", redraw);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);
