// Search. A column's name finds that column's tests, and other words find any text.
// `depthFirst`, `columns` and `select` come from page_tree.js.

let found = null;  // the node of the current match

// Return the nodes that match lower-case text, and words for what kind of match they are.
function matchesOf(wanted) {
  const tested = [...new Set(depthFirst.slice(1).map((node) => node.column))];
  const nameOfColumn = (column) => columns[column].name.toLowerCase();
  const exact = tested.filter((column) => nameOfColumn(column) === wanted);
  const named = exact.length ? exact : tested.filter((column) => nameOfColumn(column).includes(wanted));
  if (named.length && !byId("any-text").checked) {
    const matches = depthFirst.filter((node) => named.includes(node.column));
    const subject = named.length === 1 ? columns[named[0]].name : `${named.length} columns`;
    return { matches, kind: `tests of ${subject}` };
  }
  const textOf = (node) => `${node.condition}: ${node.outcome}${node.after}`.toLowerCase();
  return { matches: depthFirst.filter((node) => textOf(node).includes(wanted)), kind: "lines with this text" };
}

// Go to the next match if `step` is 1, or to the one before if it is -1.
function findAnother(step) {
  found?.text.classList.remove("found");
  const wanted = byId("search").value.trim().toLowerCase();
  const { matches, kind } = wanted ? matchesOf(wanted) : { matches: [] };
  const last = matches.indexOf(found);
  const place = (last < 0 && step < 0 ? matches.length - 1 : last + step + matches.length) % matches.length;
  found = matches[place];
  byId("status").textContent = found ? `${inWords(place + 1)} of ${inWords(matches.length)} ${kind}` : "Nothing found";
  if (!found) return;
  select(found);
  found.text.classList.add("found");
  found.line.scrollIntoView({ block: "nearest" });
}

byId("tools").onsubmit = (event) => {
  event.preventDefault();
  findAnother(1);
};
byId("previous").onclick = () => findAnother(-1);
byId("search").onkeydown = (event) => {
  if (event.key !== "Enter" || !event.shiftKey) return;
  event.preventDefault();
  findAnother(-1);
};
