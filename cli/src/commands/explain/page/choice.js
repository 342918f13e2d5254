// What is shown and chosen, and where a choice appears.

/** The data of the function that is shown. */
let shown;
/** @type {?Id} */
let chosen = null;
/** @type {Set<Id>} What lights up: the choice, and for a value those that stand for it. */
let lit = new Set();
/** @type {string[]} What the listings call those. */
let litNames = [];

/** @param {number} index @returns {Id} */
const valueId = (index) => `value:${index}`;
/** @param {Id} id @returns {[string, string]} Its kind and the rest. */
const parseId = (id) => id.split(":");
/** @param {number} index @returns {Segment} */
const named = (index) => ({ text: shown.values[index].name, ids: [valueId(index)] });
/** @param {string} name @returns {Segment} */
const slotNamed = (name) => ({ text: name, ids: [`slot:${name}`] });

/** @param {?Id} id */
function setChoice(id) {
  chosen = id;
  lit = new Set(id ? [id] : []);
  litNames = [];
  // A set's iterator also visits what is added meanwhile.
  for (const member of lit) {
    const [kind, index] = parseId(member);
    if (kind === "slot") litNames.push(index);
    if (kind !== "value") continue;
    const { parts, replaced_by, listed_names } = shown.values[index];
    litNames.push(...listed_names);
    for (const other of [...parts, replaced_by ?? index]) lit.add(valueId(other));
  }
}

/** @param {Id[]} [ids] */
const isLit = (ids) => ids !== undefined && ids.some((id) => lit.has(id));

/** What the row does to the chosen value, if more than use it. @param {Row} row @param {Id[]} [only] */
function roleIn(row, only) {
  return row.roles?.find(([id, role]) => role !== "use" && lit.has(id) && (only?.includes(id) ?? true))?.[1];
}

/** The column at which the choice appears in the row, or -1. @param {Row} row */
function columnOfChoice(row) {
  if (row.change === "removed") return -1;
  if (isLit(row.ids)) return row.unwrapped === "" ? -1 : 0;
  if (row.text !== undefined && !litNames.some((name) => row.text.includes(name))) return -1;
  let column = 0;
  for (const segment of row.segments) {
    if (isLit(segment.ids) && !segment.isAside) return column;
    column += segment.text.length;
  }
  return -1;
}

/** @param {object} value */
function describePlaces(value) {
  const other = shown.values[value.replaced_by];
  const places = [...value.registers, ...value.slots.map((slot) => `spill slot ${slot}`)];
  const local = value.listed_names.findLast((name) => name.startsWith("slot"));
  if (value.parts.length > 0) {
    const placesOf = (part) => [...part.registers, ...part.slots].join(" or ") || "no register";
    const parts = value.parts.map((index) => placesOf(shown.values[index]));
    return `It is split into ${counted(parts.length, "part")}: in ${parts.join("; in ")}.`;
  }
  if (places.length > 0) return `It lives in ${places.join(", ")}.`;
  if (other) return `${other.name} stands for it.`;
  if (local) return `It is the address of ${local}.`;
  return "It needs no register: it is removed, or folded into other instructions.";
}

/** @param {Id} id */
function nameOfChoice(id) {
  const [kind, rest] = parseId(id);
  return { value: shown.values[rest]?.name, slot: rest, line: `line ${rest}`, key: "an instruction" }[kind];
}

function describeChoice() {
  if (!chosen) return "Choose a value, a spill slot or an instruction to follow it through every pane.";
  const [kind, rest] = parseId(chosen);
  if (kind === "line") return `The instructions that come from line ${rest} of the input.`;
  if (kind === "key") return "A line that comes from no line of the input.";
  if (kind === "slot") {
    const region = shown.frame.regions.find((it) => it.name.startsWith(`${rest} `));
    const holders = shown.values.filter((value) => value.slots.includes(rest)).map((value) => value.name);
    const more = holders.length > 12 ? ` and ${holders.length - 12} more` : "";
    const place = region ? `${region.name}, ${region.size} bytes` : rest;
    return `Spill slot ${place}, holds ${holders.slice(0, 12).join(", ")}${more}.`;
  }
  const value = shown.values[rest];
  const isMachine = (name) => name.startsWith("v");
  const names = [
    [value.input_names, "the input"],
    [value.listed_names.filter((name) => !isMachine(name)), "the IR"],
    [value.listed_names.filter(isMachine), "machine IR"],
  ];
  const said = names.filter(([list]) => list.length > 0).map(([list, where]) => `${list.join(" and ")} in ${where}`);
  return `${said.join(", ")}. ${describePlaces(value)}`;
}
