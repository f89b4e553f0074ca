// The editor page: connects the draft store and the code editor to the buttons and notices around them.

import { TabbedEditor, canonicalName } from "./tabbed_editor.js";
import { DraftStore } from "./store.js";

const byId = (id) => document.getElementById(id);
const embedded = (id) => JSON.parse(byId(id).textContent);
const { syncUrl, namesUrl, storageKey, csrf, styleNonce } = byId("workspace").dataset;
const schemas = embedded("schemas");

const store = new DraftStore({ url: syncUrl, key: storageKey, csrf, state: embedded("state") });
const editor = new TabbedEditor({ store, tabs: byId("files"), parent: byId("code"), schemas, namesUrl, nonce: styleNonce });

const STATUS_LABELS = { saved: "Saved", saving: "Saving…", conflict: "Not saved: a conflict" };

let shownProblems;
function showProblems() {
  if (shownProblems === store.state.verdict) return;
  byId("verdict").innerHTML = shownProblems = store.state.verdict;
  for (const place of byId("verdict").querySelectorAll(".problem-place")) {
    const { file, line } = place.closest(".problem").dataset;
    const button = Object.assign(document.createElement("button"), { type: "button", textContent: place.textContent });
    button.onclick = () => (store.files.has(file) ? editor.open(file, Number(line)) : addFile(file));
    place.replaceChildren(button);
  }
}

function showStatus() {
  byId("status").textContent = STATUS_LABELS[store.status] ?? "Not saved";
  for (const notice of document.querySelectorAll("[data-when]")) notice.hidden = notice.dataset.when !== store.status;
  byId("refusal").textContent = store.refusal;

  const [path] = store.conflicts;
  if (!path) return;
  const theirs = store.theirs(path);
  byId("conflict").querySelector(".answer-title").textContent =
    `${store.state.editors[path]} ${theirs === null ? "removed" : "changed"} ${path} while you were editing it`;
  const mine = new Set(store.files.get(path)?.split("\n"));
  const lines = (theirs ?? "").split("\n").map((line) =>
    mine.has(line) ? `${line}\n` : Object.assign(document.createElement("mark"), { textContent: `${line}\n` }),
  );
  byId("theirs").replaceChildren(...lines);
}

function markPreviewIfOutdated() {
  const note = document.querySelector("[data-revision]");
  if (note) note.hidden = Number(note.dataset.revision) === store.state.revision;
}

function addFile(path) {
  const kind = schemas[canonicalName(path)]?.properties.kind.const;
  const signature = path.startsWith("checks/") ? "check(df, context)" : "transform(inputs, context)";
  const start = kind ? `apiVersion: akili/v1\nkind: ${kind}\n\n` : path.endsWith(".py") ? `def ${signature}:\n    ` : "";
  if (!store.files.has(path)) store.write(path, start);
  editor.open(path, Infinity);
}

store.addEventListener("files", () => {
  editor.refresh();
  showProblems();
  markPreviewIfOutdated();
});
store.addEventListener("status", showStatus);
showProblems();
markPreviewIfOutdated();

for (const button of document.querySelectorAll("[data-keep]")) {
  button.onclick = () => store.resolveConflict(store.conflicts[0], button.dataset.keep);
}

byId("add-file").querySelector("form").onsubmit = (event) => {
  event.preventDefault();
  byId("add-file").close();
  addFile(event.target.elements.path.value.trim());
  event.target.reset();
};

document.querySelector("[data-opens=remove-file]").addEventListener("click", () => {
  byId("remove-file-title").textContent = `Remove ${editor.path}?`;
});
byId("remove-file").querySelector("form").onsubmit = (event) => {
  event.preventDefault();
  byId("remove-file").close();
  if (editor.path) store.write(editor.path, null);
  editor.refresh();
};

byId("discard").querySelector("form").onsubmit = () => store.discardEdits();

byId("rescue").onsubmit = (event) => {
  event.target.elements.files.value = JSON.stringify(Object.fromEntries(store.files));
};

// Planning, trying and exporting use the server's copy, so they wait until it is the one on the screen.
document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!form.hasAttribute("data-after-saving")) return;
  event.preventDefault();
  if (!(await store.flush())) return document.querySelector("[data-when]:not([hidden])")?.scrollIntoView();
  if (form.hasAttribute("hx-post")) htmx.trigger(form, "saved");
  else form.submit();
});

// So do the forms.
document.addEventListener("click", async (event) => {
  const link = event.target.closest("a[data-after-saving]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if (await store.flush()) location.assign(link.href);
});

// The answer lies below the code. It is brought into view, unless the author has gone back to typing.
document.addEventListener("htmx:afterSettle", () => {
  markPreviewIfOutdated();
  if (!editor.view.hasFocus) byId("preview").scrollIntoView({ behavior: "smooth" });
});

document.addEventListener("click", (event) => {
  const { file, line } = event.target.closest("button[data-file]")?.dataset ?? {};
  if (file) editor.open(file, Number(line));
});

addEventListener("beforeunload", (event) => {
  if (store.edits.size && store.persisted === false) event.preventDefault();
});
