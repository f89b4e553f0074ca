// Behaviour shared by every page. Listeners sit on the document, so markup that htmx swaps in needs no set-up.

const root = document.documentElement;

function on(type, selector, handle) {
  document.addEventListener(type, (event) => {
    const element = event.target.closest?.(selector);
    if (element) handle(element, event);
  });
}

// The theme is a cookie, so that the server renders it and a page never flashes the other one.
on("click", "[data-theme-toggle]", () => {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.dataset.theme = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  document.cookie = `theme=${root.dataset.theme}; path=/; max-age=31536000; samesite=lax`;
  document.dispatchEvent(new Event("themechange"));
});

on("click", "[data-copy]", async (button) => {
  await navigator.clipboard.writeText(button.dataset.copy);
  const use = button.querySelector("use");
  const show = (icon) => use.setAttribute("href", use.getAttribute("href").replace(/#.*/, `#${icon}`));
  show("check");
  button.classList.add("copied");
  setTimeout(() => {
    show("copy");
    button.classList.remove("copied");
  }, 1500);
});

on("click", "[data-opens]", (button) => document.getElementById(button.dataset.opens).showModal());
on("click", "[data-closes]", (button) => button.closest("dialog").close());
on("click", "[data-dismisses]", (button) => (button.closest(".answer").hidden = true));
on("change", "[data-submits]", (control) => control.form.requestSubmit());
on("change", "[data-ticks-all]", (all) => {
  for (const box of all.closest("table").querySelectorAll("tbody [type='checkbox']")) box.checked = all.checked;
});
// A field that the form's choices leave unused is hidden, unless it has an error to show.
function showUsedFields() {
  for (const control of document.querySelectorAll("[data-shown-by]")) {
    const { shownBy, shownFor } = control.dataset;
    const field = control.closest(".field");
    field.hidden = !shownFor.split(" ").includes(control.form.elements[shownBy].value) && !field.querySelector(".field-error");
  }
}
on("change", "select", showUsedFields);
window.addEventListener("pageshow", showUsedFields);
// A double click would send the form twice, and show only the second answer.
on("click", "form[method='post'] button:not([type='button'])", (_, event) => event.detail > 1 && event.preventDefault());

function closeMenus(except) {
  for (const menu of document.querySelectorAll(".menu[open]")) {
    if (!menu.contains(except)) menu.open = false;
  }
}
document.addEventListener("click", (event) => closeMenus(event.target));
document.addEventListener("focusin", (event) => closeMenus(event.target));

document.addEventListener("keydown", (event) => {
  const typing = event.target.closest("input, textarea, select, [contenteditable]");
  if (event.key === "Escape" && !event.target.closest("dialog")) {
    event.target.closest(".menu")?.querySelector("summary").focus();
    closeMenus(null);
  } else if ((event.key === "/" && !typing) || (event.key === "k" && (event.metaKey || event.ctrlKey))) {
    event.preventDefault();
    document.querySelector("[data-search]")?.select();
  }
});

// The arrow keys lead from a search box through its hits.
on("keydown", "[data-arrows]", (area, event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const stops = [...area.querySelectorAll("[data-search], [data-hit]")];
  if (event.key === "Escape" && area.matches(".search-box")) event.target.blur();
  if (!step || !stops.includes(event.target)) return;
  event.preventDefault();
  stops[stops.indexOf(event.target) + step]?.focus();
});
// Safari does not focus a pressed link, so the suggestions would close before the click.
on("mousedown", "#suggestions", (_, event) => event.preventDefault());

// On a phone the current tab may start out of sight.
for (const tab of document.querySelectorAll(".tab[aria-current]")) {
  tab.parentElement.scrollLeft = tab.offsetLeft - tab.parentElement.clientWidth / 2;
}

// File drop

on("dragenter", ".file-drop", (drop) => drop.classList.add("dragging"));
for (const type of ["dragleave", "drop"]) on(type, ".file-drop", (drop) => drop.classList.remove("dragging"));
on("change", ".file-drop", (drop, event) => {
  const [file] = event.target.files;
  if (file) drop.querySelector("strong").textContent = file.name;
});
on("htmx:xhr:progress", "[data-upload]", (form, { detail }) => {
  if (!detail.lengthComputable) return;
  const progress = form.querySelector("[data-upload-progress]");
  progress.hidden = false;
  progress.querySelector("progress").value = (100 * detail.loaded) / detail.total;
});
on("htmx:afterRequest", "[data-upload]", (form) => (form.querySelector("[data-upload-progress]").hidden = true));

// htmx

// A redirect to another page (the next step, or sign-in) is a navigation, not something to swap into this one.
document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  const asked = new URL(detail.pathInfo.finalRequestPath, location.href);
  const answered = new URL(detail.xhr.responseURL);
  if (answered.pathname !== asked.pathname && answered.pathname !== location.pathname) {
    detail.shouldSwap = false;
    location.assign(answered);
  }
});

function reportFailure(text) {
  const toast = document.getElementById("request-failed");
  toast.querySelector(".answer-title").textContent = text;
  toast.hidden = false;
}
document.addEventListener("htmx:sendError", () => reportFailure("The server cannot be reached."));
document.addEventListener("htmx:responseError", ({ detail }) => {
  const refusal = new DOMParser().parseFromString(detail.xhr.responseText, "text/html").querySelector("#refused");
  reportFailure(refusal?.textContent.trim() ?? `The server answered with error ${detail.xhr.status}.`);
});
document.addEventListener("htmx:afterRequest", ({ detail }) => {
  if (detail.successful) document.getElementById("request-failed").hidden = true;
});

// A tab that nobody is looking at does not poll.
on("htmx:confirm", "[hx-trigger^='every ']", (_, event) => document.hidden && event.preventDefault());

// A live part is morphed, not replaced, and what the reader has opened or typed stays as it is.
const KEPT = "dialog[open], .chart-plot, :is(input, select, textarea):focus";
Idiomorph.defaults.callbacks.beforeAttributeUpdated = (name) => name !== "open";
Idiomorph.defaults.callbacks.beforeNodeMorphed = (node) => !node.matches?.(KEPT);

htmx.onLoad(async () => {
  if (document.querySelector(".chart-plot")) (await import(document.body.dataset.charts)).drawCharts();
});
