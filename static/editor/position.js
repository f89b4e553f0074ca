// Where the cursor is in a manifest. The line being typed is seldom valid YAML, so this reads indentation and brackets.

const ENTRY = /^("[^"]*"|[\w.-]+):(?: +|$)/;

// Returns {steps, wantsKey}. Each step is {key, siblings} for a mapping, or {item: true} for a list.
export function positionIn(text, offset) {
  const lines = text.slice(0, offset).split("\n");
  const after = text.slice(offset).split("\n").slice(1);
  const stack = [];
  let flow = [];
  let wantsKey = true;

  const read = (line, { last }) => {
    let rest = line;
    if (!flow.length) {
      if (!last && /^\s*(#|$)/.test(line)) return;
      let indent = line.search(/\S|$/);
      rest = line.slice(indent);
      const isItem = /^-( |$)/.test(rest);
      while (stack.length && (stack.at(-1).indent > indent || (stack.at(-1).item && stack.at(-1).indent === indent))) {
        stack.pop();
      }
      if (isItem) {
        stack.push({ indent, item: true });
        const dash = rest.match(/^- */)[0].length;
        indent += dash;
        rest = rest.slice(dash);
      }
      const entry = rest.match(ENTRY);
      wantsKey = !entry && !/^[[{]/.test(rest);
      if (entry || (last && wantsKey)) {
        if (stack.at(-1)?.indent !== indent) stack.push({ indent, siblings: {} });
        const mapping = stack.at(-1);
        mapping.key = entry ? unquoted(entry[1]) : undefined;
        rest = rest.slice(entry?.[0].length ?? 0);
        if (entry) mapping.siblings[mapping.key] = unquoted(rest.replace(/ #.*/, ""));
      }
      if (!/^[[{]/.test(rest)) return;
    }
    flow = readBrackets(rest, flow);
    if (flow.length) wantsKey = !flow.at(-1).item && flow.at(-1).key === undefined;
  };

  lines.forEach((line, number) => read(line, { last: number === lines.length - 1 }));
  addLaterSiblings(stack, after);
  return { steps: [...stack, ...flow], wantsKey };
}

function readBrackets(text, open) {
  for (const [token] of text.matchAll(/"[^"]*"?|'[^']*'?|[[\]{},]|:(?= |$)|(?:[^[\]{},:"']|:(?! |$))+/g)) {
    const top = open.at(-1);
    if (token === "{") open.push({ siblings: {} });
    else if (token === "[") open.push({ item: true });
    else if (token === "}" || token === "]") open.pop();
    else if (!top || top.item) continue;
    else if (token === ",") top.key = undefined;
    else if (token === ":") top.key = top.word;
    else if (top.key === undefined) top.word = unquoted(token);
    else top.siblings[top.key] = unquoted(token);
  }
  return open;
}

// `type` may stand below the cursor, and a key that is further down should not be offered again.
function addLaterSiblings(stack, lines) {
  let open = stack.filter((step) => !step.item);
  for (const line of lines) {
    const indent = line.search(/[^\s]/);
    if (indent < 0 || line[indent] === "#") continue;
    open = open.filter((mapping) => mapping.indent <= indent);
    const entry = line.slice(indent).match(ENTRY);
    if (entry && open.at(-1)?.indent === indent) {
      open.at(-1).siblings[unquoted(entry[1])] ??= unquoted(line.slice(indent + entry[0].length).replace(/ #.*/, ""));
    }
  }
}

function unquoted(text) {
  return text.trim().replace(/^(["'])(.*)\1$/, "$2");
}
