// CodeMirror as every code box of the portal has it: the usual keys, and the design system's colours.

import * as cm from "./codemirror/codemirror.min.js";

const { tags } = cm;

const highlighting = cm.HighlightStyle.define([
  { tag: [tags.keyword, tags.definition(tags.propertyName)], color: "var(--accent)" },
  { tag: [tags.string, tags.special(tags.string)], color: "var(--good)" },
  { tag: [tags.number, tags.bool, tags.null, tags.labelName], color: "var(--warn)" },
  { tag: [tags.typeName, tags.standard(tags.name), tags.function(tags.variableName)], color: "var(--busy)" },
  { tag: [tags.comment, tags.meta], color: "var(--text-muted)" },
]);

const theme = cm.EditorView.theme({
  "&": { color: "var(--text)", backgroundColor: "var(--surface)", fontSize: "var(--text-sm)" },
  "&.cm-focused": { outline: "none" },
  ".cm-scroller": { fontFamily: "var(--font-mono)", fontVariantLigatures: "none", lineHeight: "1.65" },
  ".cm-content": { padding: "var(--space-3) 0" },
  ".cm-cursor": { borderLeftColor: "var(--text)" },
  ".cm-placeholder": { color: "var(--text-muted)" },
  ".cm-gutters": { color: "var(--text-muted)", backgroundColor: "var(--surface)", border: "none" },
  ".cm-activeLine, .cm-activeLineGutter": { backgroundColor: "transparent" },
  "&.cm-focused .cm-activeLine": { backgroundColor: "color-mix(in srgb, var(--accent) 6%, transparent)" },
  "&.cm-focused .cm-activeLineGutter": { color: "var(--text)" },
  ".cm-selectionBackground, &.cm-focused > .cm-scroller > .cm-selectionLayer .cm-selectionBackground": {
    background: "color-mix(in srgb, var(--accent) 22%, transparent)",
  },
  ".cm-selectionMatch, &.cm-focused .cm-matchingBracket": { backgroundColor: "var(--accent-soft)" },
  ".cm-panels": { color: "var(--text)", backgroundColor: "var(--surface-sunken)", borderColor: "var(--border)" },
  ".cm-button, .cm-textfield": { color: "var(--text)", background: "var(--surface)", width: "auto" },
  ".cm-tooltip": {
    color: "var(--text)",
    backgroundColor: "var(--surface)",
    border: "1px solid var(--border-strong)",
    borderRadius: "var(--radius)",
    boxShadow: "var(--shadow-raised)",
  },
  ".cm-tooltip.cm-tooltip-autocomplete > ul": { fontFamily: "var(--font-mono)", maxHeight: "16em" },
  ".cm-tooltip.cm-tooltip-autocomplete > ul > li": { padding: "var(--space-1) var(--space-2)" },
  ".cm-tooltip-autocomplete ul li[aria-selected]": { color: "var(--text)", background: "var(--accent-soft)" },
  ".cm-completionDetail": { color: "var(--text-muted)", fontStyle: "normal" },
  ".cm-completionMatchedText": { color: "var(--accent)", textDecoration: "none" },
  ".cm-tooltip.cm-completionInfo, .cm-diagnostic": { fontFamily: "var(--font)", padding: "var(--space-2)" },
  ".cm-diagnostic": { maxWidth: "32rem" },
});

// `nonce` is the page's: the content security policy admits CodeMirror's style element only with it.
export function setup({ label, nonce }) {
  return [
    cm.EditorView.lineWrapping,
    cm.EditorView.cspNonce.of(nonce),
    cm.EditorView.contentAttributes.of({ "aria-label": label, tabindex: "0" }),
    cm.lineNumbers(),
    cm.highlightActiveLine(),
    cm.highlightActiveLineGutter(),
    cm.highlightSpecialChars(),
    cm.highlightSelectionMatches(),
    cm.drawSelection(),
    cm.history(),
    cm.indentOnInput(),
    cm.bracketMatching(),
    cm.closeBrackets(),
    cm.autocompletion({ icons: false }),
    cm.syntaxHighlighting(highlighting),
    cm.keymap.of([
      ...cm.closeBracketsKeymap,
      ...cm.defaultKeymap,
      ...cm.searchKeymap,
      ...cm.historyKeymap,
      { key: "Tab", run: cm.acceptCompletion },
    ]),
    theme,
  ];
}

// `tables` maps each table's name to its columns.
export function duckdb(tables = {}) {
  const { spec } = cm.PostgreSQL;
  const keywords = `${spec.keywords} qualify exclude pivot unpivot asof semi anti positional sample`;
  const dialect = cm.SQLDialect.define({ ...spec, keywords, caseInsensitiveIdentifiers: true });
  return cm.sql({ dialect, schema: tables, upperCaseKeywords: true });
}
