// The table of leaves. It sorts them all, but draws only the first few until more are asked for.
// `content`, `nodes` and the helpers that make elements come from page_tree.js.

const LEAVES_AT_FIRST = 25;
const leafColumns = Object.values(content.leaves);  // each a list of [text, key to sort by]
const leaves = content.leaves.Leaf.map(([, number], row) =>
  ({ node: nodes[number], cells: leafColumns.map((column) => column[row]) }));
const leafRows = byId("leaves").tBodies[0], leafHeadings = byId("leaves").tHead.rows[0];

function drawMoreLeaves() {
  const drawn = leafRows.rows.length;
  for (const { node, cells } of leaves.slice(drawn, 4 * drawn || LEAVES_AT_FIRST)) {
    const [number, ...figures] = cells.map(([text]) => text);
    const link = linkTo(node, node.hidden ? `node ${number}` : number);
    const parts = [link, ...figures, barOf(node.bar), ruleOf(node, "briefTerm")];
    leafRows.append(make("tr", "", ...parts.map((part) => make("td", "", part))));
  }
  byId("more-leaves").hidden = leafRows.rows.length === leaves.length;
  byId("more-leaves").firstChild.textContent = `The first ${inWords(leafRows.rows.length)} of ${inWords(leaves.length)}.`;
}

// Sort by the column at `place`, or reverse the order if it is sorted by that one already.
// The first column, of leaf numbers, starts ascending, and the others descending.
function sortLeaves(place) {
  const heading = leafHeadings.cells[place], order = heading.getAttribute("aria-sort");
  const isAscending = order ? order === "descending" : place === 0;
  for (const other of leafHeadings.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", isAscending ? "ascending" : "descending");
  leaves.sort((a, b) => (a.cells[place][1] - b.cells[place][1]) * (isAscending ? 1 : -1));
  leafRows.replaceChildren();
  drawMoreLeaves();
}

Object.keys(content.leaves).forEach((name, place) => {
  const button = Object.assign(make("button", "", name), { onclick: () => sortLeaves(place) });
  leafHeadings.append(make("th", "", button));
});
leafHeadings.append(make("th", ""), make("th", "", "Rule"));
byId("more-leaves").querySelector("button").onclick = drawMoreLeaves;
sortLeaves(Object.keys(content.leaves).indexOf("Rate" in content.leaves ? "Rate" : "Rows"));
