// The tree, as a flat list of the lines that are open, and the selected node's rule.
// This script comes first, and the others use its names. page.py writes `content`.

const byId = (id) => document.getElementById(id);
const content = JSON.parse(byId("content").textContent);
const { columns, tests } = content.routes;
const inWords = (count) => count.toLocaleString("en");

// A node's fields, from `_node` in page.py:
//   above      its parent's number
//   outcome    its prediction and rows, and `after` is the rest of its line
//   details    its tooltip
//   bar        [colour, share of the length] for each part
//   hidden     how many nodes below it the depth limit leaves out
//   unlisted   a note on where missing and new values go
//   condition  the branch that leads to it, and `summary` is the short form of a long list
//   term       that condition merged with those above on its column; `briefTerm` is its short form
const nodes = [];  // by number
const depthFirst = content.nodes.map((fields) => {
  const [number, above, outcome, after, details, bar, hidden, unlisted, condition, summary, term, briefTerm] = fields;
  const parent = nodes[above];
  const node = nodes[number] = {
    number, parent, outcome, after, details, bar, hidden, unlisted, condition, summary,
    term: term || condition,
    briefTerm: briefTerm || term || condition,
    column: parent && tests[above].column,  // which its condition tests
    depth: parent ? parent.depth + 1 : 0,
    children: [],
    line: null,  // its element, while it is drawn
    isOpen: false,
  };
  parent?.children.push(node);
  return node;
});
const root = nodes[0];

function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);  // text goes in as text
  return element;
}

// Make a span of colour. `length` is its share of its parent's width.
function patch(className, colour, length) {
  const element = make("span", className);
  element.style.background = colour;
  if (length !== undefined) element.style.width = `${100 * length}%`;
  return element;
}

const barOf = (parts) => make("span", "bar", ...parts.map(([colour, length]) => patch("", colour, length)));
const nameOf = (node) => `${node.children.length || node.hidden ? "Node" : "Leaf"} ${node.number}`;
// Return the text that follows a node's name. A risk tree's outcome repeats the name, so drop it there.
const factsOf = (node) => `: ${node.outcome.replace(`(${nameOf(node).toLowerCase()}, `, "(")}${node.after}`;

function linkTo(node, text) {
  const link = Object.assign(make("a", "", text), { href: `#node-${node.number}` });
  link.onclick = () => goTo(node);  // the address may name it already, and then does not change
  return link;
}

function pathTo(node) {
  const path = [];
  for (; node.parent; node = node.parent) path.push(node);
  return path.reverse();
}

// Return the whole rule that leads to a node. `field` is "term" or "briefTerm".
// Only each column's last term is needed, since it has the earlier conditions merged in.
function ruleOf(node, field) {
  const terms = new Map(pathTo(node).map((step) => [step.column, step[field]]));
  return [...terms.values()].join(" AND ") || root.condition;
}

// Drawing

const nodeOfLine = new WeakMap();

// Make a node's line, closed. As in the text format, a very deep line starts again at the margin.
function draw(node) {
  const isDeep = node.depth > content.levelsIndented;
  const levels = isDeep ? (node.depth - 1) % content.levelsIndented : node.depth;
  node.text = make("span", "condition", make("span", "", node.condition));
  if (node.summary) node.text.dataset.summary = node.summary;
  const line = node.line = make(
    "div", "line", make("span", "twist"), barOf(node.bar),
    isDeep ? make("span", "quiet", `[depth ${inWords(node.depth)}] `) : "",
    make("span", "indent", "|   ".repeat(levels)),
    node.text, ": ", make("span", "outcome", node.outcome), make("span", "after", node.after),
    node.unlisted && make("span", "unlisted", node.unlisted));
  Object.assign(line, { title: node.details, tabIndex: -1 });
  line.style.setProperty("--levels", levels);
  line.setAttribute("role", "treeitem");
  line.setAttribute("aria-level", node.depth + 1);
  if (node.children.length) line.setAttribute("aria-expanded", false);
  nodeOfLine.set(line, node);
  return line;
}

const drawnNodes = () => [...byId("tree").children].map((line) => nodeOfLine.get(line));

function expand(node) {
  if (node.isOpen || !node.children.length) return;
  node.line.setAttribute("aria-expanded", node.isOpen = true);
  const lines = document.createDocumentFragment();
  for (const child of node.children) lines.append(draw(child));
  node.line.after(lines);
}

function collapse(node) {
  if (!node.isOpen) return;
  node.line.setAttribute("aria-expanded", node.isOpen = false);
  for (let below; (below = nodeOfLine.get(node.line.nextSibling))?.depth > node.depth;) {
    below.line.remove();
    Object.assign(below, { line: null, isOpen: false });
  }
  if (!tabStop.line) moveTabStop(node);
}

const openLevel = () => drawnNodes().forEach(expand);
byId("deeper").onclick = openLevel;
byId("shallower").onclick = () => {
  const open = drawnNodes().filter((node) => node.isOpen);
  const deepest = open.reduce((depth, node) => Math.max(depth, node.depth), 0);
  open.filter((node) => node.depth === deepest).forEach(collapse);
};

// Selecting

let tabStop = root;  // the one line that Tab reaches

function moveTabStop(node) {
  if (tabStop.line) tabStop.line.tabIndex = -1;
  (tabStop = node).line.tabIndex = 0;
}

// Open the path to a node, highlight its line, and show its rule.
function select(node) {
  for (const step of pathTo(node)) expand(step.parent);
  byId("tree").querySelector("[aria-selected]")?.removeAttribute("aria-selected");
  node.line.setAttribute("aria-selected", true);
  moveTabStop(node);
  const link = Object.assign(linkTo(node, "Link"), { id: "link", className: "controls" });
  const rule = Object.assign(make("div", "", ruleOf(node, "term")), { id: "rule" });
  byId("selection").replaceChildren(make("b", "", nameOf(node)), factsOf(node), " ", link, rule);
}

function goTo(node, block = "center") {
  select(node);
  node.line.focus({ preventScroll: true });
  node.line.scrollIntoView({ block });
}

// Go to the node that the URL names, as in #node-12.
function followAddress() {
  const node = nodes[/^#node-(\d+)$/.exec(location.hash)?.[1]];
  if (node) goTo(node);
}

const toggle = (node) => (node.isOpen ? collapse : expand)(node);

byId("tree").onclick = (event) => {
  const node = nodeOfLine.get(event.target.closest(".line"));
  if (!node) return;
  if (event.target.matches(".twist, .bar, .bar *")) toggle(node);
  select(node);
};

byId("tree").onkeydown = (event) => {
  const { target: line, key } = event, node = nodeOfLine.get(line);
  if (!node || event.altKey || event.ctrlKey || event.metaKey) return;
  const moveTo = (other) => other && goTo(nodeOfLine.get(other), "nearest");
  const toggleAndSelect = () => { toggle(node); select(node); };
  const action = {
    ArrowDown: () => moveTo(line.nextSibling),
    ArrowUp: () => moveTo(line.previousSibling),
    ArrowRight: () => (node.isOpen ? moveTo(line.nextSibling) : expand(node)),
    ArrowLeft: () => (node.isOpen ? collapse(node) : moveTo(node.parent?.line)),
    Home: () => moveTo(root.line),
    End: () => moveTo(byId("tree").lastChild),
    Enter: toggleAndSelect,
    " ": toggleAndSelect,
  }[key];
  if (!action) return;
  event.preventDefault();
  action();
};

// The page as it opens

const MOST_IMPORTANCES = 12, LINES_AT_FIRST = 20, MOST_NODES_OPENED_WHOLE = 50;

document.title = byId("title").textContent = content.title;
byId("summary").textContent = content.summary;
byId("notes").textContent = content.notes.join(" ");
if (content.legend) {
  const [heading, keys] = content.legend;
  byId("legend").append(make("span", "", `${heading}:`));
  for (const [colour, words] of keys) byId("legend").append(" ", make("span", "", patch("key", colour), words));
}
for (const [name, share, percent] of content.importances.slice(0, MOST_IMPORTANCES)) {
  byId("importances").append(make("div", "", barOf([["#777", share]]), `${name} `, make("span", "quiet", percent)));
}
byId("tree").append(draw(root));
moveTabStop(root);
if (nodes.length <= MOST_NODES_OPENED_WHOLE) depthFirst.forEach(expand);
for (let turn = 0; turn < 4 && drawnNodes().length < LINES_AT_FIRST; turn++) openLevel();
addEventListener("hashchange", followAddress);
addEventListener("load", followAddress);
