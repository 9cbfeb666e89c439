// The form that sends one record down the tree, as `Predictor.nodes` does.
// page_routes.py writes `content.routes`. The nodes and the helpers come from page_tree.js.

const NO_BRANCH = -1, UNSEEN = -1;
const { unseen, blanks, missingAmongNumbers } = content.routes;

// Reading a field. A parser gives NaN for text that it cannot read.

const CLOCK = String.raw`(\d\d?):(\d\d)(?::(\d\d)(?:\.(\d+))?)?`;
const TIME = new RegExp(`^${CLOCK}$`);
const MOMENT = new RegExp(String.raw`^(\d{4}-\d\d-\d\d)(?:[ T]([\d:.]+) ?(?:Z|([+-])(\d\d):?(\d\d)?)?)?$`, "i");

function parseNumber(text) {
  if (/^[+-]?inf(inity)?$/i.test(text)) return text[0] === "-" ? -Infinity : Infinity;
  return /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i.test(text) ? Number(text) : NaN;
}

// Return microseconds since midnight.
function parseTime(text) {
  const [, hours, minutes, seconds = 0, digits = ""] = TIME.exec(text) ?? [];
  if (!(hours < 24 && minutes < 60 && seconds < 60)) return NaN;
  const microseconds = Number(`${digits.slice(0, 6).padEnd(6, "0")}.${digits.slice(6)}`);
  return ((hours * 60 + Number(minutes)) * 60 + Number(seconds)) * 1e6 + microseconds;
}

// Return microseconds since 1970. Text with no offset is in UTC, wherever the browser is.
function parseMoment(text) {
  const [, day, clock = "0:00", sign, hours = 0, minutes = 0] = MOMENT.exec(text) ?? [];
  const midnight = new Date(`${day}T00:00Z`);
  if (isNaN(midnight) || !midnight.toISOString().startsWith(day)) return NaN;  // as for 30 February
  const offset = (hours * 60 + Number(minutes)) * 60e3 * (sign === "-" ? -1 : 1);
  return (midnight - offset) * 1e3 + parseTime(clock);
}

const KINDS = {
  numeric: { parse: parseNumber, hint: "a number", example: "a number such as 1234.5" },
  datetime: { parse: parseMoment, hint: "2024-01-31 13:05", example: "a date such as 2024-01-31 or 2024-01-31 13:05:09" },
  time: { parse: parseTime, hint: "13:05:09", example: "a time such as 13:05:09" },
  categorical: { hint: "a category" },
};

// Return a category's code, the code after the last if it is missing, or UNSEEN. As in `Codebook`,
// it may be padded, in another letter case, or have .0 after it.
function codeOf(text, { categories }) {
  if (text && categories.includes(text)) return categories.indexOf(text);
  if (blanks.includes(text.trim())) return categories.length;
  if (categories.includes(text.trim())) return categories.indexOf(text.trim());
  const plain = (word) => word.trim().toUpperCase().toLowerCase().normalize().replace(/(?<=\d)\.0+$/, "");
  const bits = new Map([["0", "0"], ["1", "1"], ["false", "0"], ["true", "1"]]);
  const areBits = categories.every((each) => bits.has(plain(each)));
  const loose = (word) => (areBits && bits.get(plain(word))) || plain(word);
  const forms = categories.map(loose), code = forms.indexOf(loose(text));
  return code === forms.lastIndexOf(loose(text)) ? code : UNSEEN;
}

// Return what the tree tests: a number, which is NaN if missing, or the code of a category or a bin.
// Return null if the text cannot be read.
function valueOf(text, column) {
  if (column.categories) return codeOf(text, column);
  const bare = text.trim(), isBlank = blanks.includes(bare) || missingAmongNumbers.includes(bare.toLowerCase());
  const number = KINDS[column.kind].parse(bare);
  if (isNaN(number) && !isBlank) return null;
  const isMissing = isBlank || column.marks.map(Number).includes(number);
  if (!column.edges) return isMissing ? NaN : number;
  return isMissing ? column.edges.length + 1 : column.edges.filter((edge) => Number(edge) < number).length;
}

// Routing

function branchOf(test, values) {
  const value = values[test.column];
  if (test.codes) return test.branches[test.codes.indexOf(value)] ?? NO_BRANCH;
  return isNaN(value) ? test.missing : Number(value > Number(test.cut));
}

// Return the branch for a value that the test does not list, and the reason in words.
function fallbackOf(test, values) {
  if (unseen === "stay") return [NO_BRANCH, "so the record stops here"];
  for (const surrogate of test.surrogates ?? []) {
    const branch = branchOf(surrogate, values);
    if (branch !== NO_BRANCH) return [branch ^ surrogate.isReversed, `so the surrogate ${columns[surrogate.column].name} decides`];
  }
  return [test.largest, unseen === "spread" ? "so it takes every branch in part. The largest is" : "so it takes the largest branch"];
}

// Return the node where the record ends, and each step in words. `isMixed` says that it took every
// branch of some test in part, so that this node is only one of its leaves.
function traceOf(values) {
  const steps = [];
  let node = root, isMixed = false;
  while (node.children.length) {
    const test = tests[node.number];
    let branch = branchOf(test, values), words = [];
    if (branch === NO_BRANCH) {
      const [fallback, reason] = fallbackOf(test, values);
      [branch, words] = [fallback, [`${columns[test.column].name} is missing or new here, ${reason}`]];
      isMixed = unseen === "spread";
    }
    const child = node.children[branch];
    steps.push((child ? [...words, child.summary || child.condition] : words).join(": "));
    if (!child) break;
    node = child;
  }
  return { node, steps, isMixed };
}

// The form

const fields = Object.entries(columns).map(([index, column]) => {
  const input = Object.assign(make("input", ""), { name: `column-${index}`, placeholder: KINDS[column.kind].hint });
  const suggest = () => {
    const list = Object.assign(make("datalist", ""), { id: `categories-${index}` });
    for (const category of column.categories) list.append(new Option("", category));
    byId("record").append(list);
    input.setAttribute("list", list.id);
  };
  if (column.categories) input.addEventListener("focus", suggest, { once: true });
  byId("fields").append(make("label", "", column.name, input));
  return { index, column, input };
});

byId("record").onsubmit = (event) => {
  event.preventDefault();
  const values = {}, faults = [];
  for (const { index, column, input } of fields) {
    values[index] = valueOf(input.value, column);
    input.setAttribute("aria-invalid", values[index] === null);
    if (values[index] === null) faults.push(make("p", "", `${column.name} needs ${KINDS[column.kind].example}.`));
  }
  if (faults.length) return byId("traced").replaceChildren(...faults);
  const { node, steps, isMixed } = traceOf(values), list = make("ol", "");
  for (const step of steps) list.append(make("li", "", step));
  const outcome = isMixed ? " is along the largest branches. The prediction mixes it with other leaves." : factsOf(node);
  byId("traced").replaceChildren(make("p", "", make("b", "", linkTo(node, nameOf(node))), outcome), list);
  select(node);
  byId("traced").scrollIntoView({ block: "nearest" });
};
