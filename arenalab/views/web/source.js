// The function that made this step's decision, with the line marked.

import { fill, h, pane } from "./dom.js";

const KEYWORDS = "and|as|break|class|continue|def|del|elif|else|except|for|from|if|import|in|is|lambda|not|or|raise|return|try|while|with|yield|None|True|False";
const TOKEN = new RegExp(`(?<comment>"""[^]*?"""|#.*)|(?<string>"[^"\\n]*")|\\b(?<keyword>${KEYWORDS})\\b|\\w+|[^]`, "g");

export function sourcePane(app) {
  const title = h("span.al-title");
  const code = h(".al-code", { tabindex: 0, role: "group", "aria-label": "source code" });
  let shown;

  function draw() {
    const [file, number] = app.state.step.line;
    const source = app.data.sources[file];
    const lines = (source.lines ??= source.text.split("\n"));
    const [first, last] = enclosingFunction(lines, Math.min(number, lines.length) - 1);
    title.textContent = `${source.name}:${number}`;
    if (shown?.source !== source || shown.first !== first) {
      shown = { source, first };
      fill(code, highlighted(lines.slice(first, last + 1)));
    }
    code.querySelector(".al-now")?.classList.remove("al-now");
    const line = code.children[number - 1 - first];
    line?.classList.add("al-now");
    if (line) code.scrollTop = line.offsetTop + line.offsetHeight - code.clientHeight * 0.75;
  }

  return { element: pane("source", title, code), draw };
}

const indentOf = (line) => line.search(/\S|$/);

function enclosingFunction(lines, marked) {
  let first = marked;
  for (let depth = Infinity; first > 0; first--) {
    if (!lines[first].trim()) continue;
    if (indentOf(lines[first]) < depth && /^\s*(def |@)/.test(lines[first])) break;
    if (!/^\s*\)/.test(lines[first])) depth = Math.min(depth, indentOf(lines[first]));
  }
  let last = first;
  while (last < lines.length - 1 && /^\s*@/.test(lines[first]) && !/^\s*def /.test(lines[last])) last++;
  const inside = (line) => !line.trim() || indentOf(line) > indentOf(lines[first]) || /^\s*\)/.test(line);
  while (last < lines.length - 1 && (last < marked || inside(lines[last + 1]))) last++;
  while (last > marked && !lines[last].trim()) last--;
  return [first, last];
}

/** The pane is narrow, so indents are halved and long lines wrap under their own start. */
function highlighted(lines) {
  const rows = lines.map((line) => h("", { style: `--indent:${Math.max(indentOf(line) - indentOf(lines[0]), 0) / 2}ch` }));
  let row = 0;
  for (const token of lines.map((line) => line.trim()).join("\n").matchAll(TOKEN)) {
    const kind = Object.keys(token.groups).find((name) => token.groups[name]);
    token[0].split("\n").forEach((text, index) => {
      row += Math.min(index, 1);
      rows[row].append(kind ? h(`span.al-${kind}`, {}, text) : text);
      if (text === "(" || text === "[") rows[row].append(h("wbr"));
    });
  }
  return rows;
}
