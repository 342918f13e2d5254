// The rows of the input, and of each pass with what it changed.

/** Symbols and strings are matched too, so that nothing inside them is taken for a name. */
const INPUT_TOKEN = /([%@]?"[^"]*"|[%@][-\w$.]+)/;
const LISTED_TOKEN = /(@"[^"]*"|@[-\w$.]+|:\w+|%\d+|\bv\d+\b|\bslot\d+\b)/;

/** @typedef {[text: string, key: number, origin: ?number, mentions: [number, number][], slot: ?string]} Line */

/** Makes the function that cuts a line into segments. Most lines recur from pass to pass, so it remembers them.
 * @param {"input_names"|"listed_names"} field @param {RegExp} token @returns {(text: string) => Segment[]} */
function segmenter(field, token) {
  const ids = new Map();
  shown.values.forEach((value, index) => {
    for (const name of value[field]) {
      if (!ids.has(name)) ids.set(name, []);
      // A value that another stands for leaves the click to that one.
      ids.get(name)[value.replaced_by === null ? "unshift" : "push"](valueId(index));
    }
    for (const slot of value.slots) ids.set(slot, slotNamed(slot).ids);
  });
  const known = new Map();
  return (line) => {
    if (!known.has(line)) known.set(line, line.split(token).filter(Boolean).map((text) => ({ text, ids: ids.get(text) })));
    return known.get(line);
  };
}

/** @param {?number} line @param {Id} [id] @returns {Segment} */
const lineNumber = (line, id) => ({ text: `${line ?? ""} `.padStart(NUMBER_WIDTH), style: "number", ids: id && [id] });

/** @returns {Row[]} */
function inputRows() {
  const segmentsOf = segmenter("input_names", INPUT_TOKEN);
  return shown.input.split(/\r?\n/).map((text, index) => {
    const origin = shown.first_line + index;
    const segments = segmentsOf(text.replaceAll("\t", "  "));
    const names = segments.filter((segment) => segment.ids);
    const defined = index === 0 ? names : /^\s*%("[^"]*"|\S+?)\s*=/.test(text) ? names.slice(0, 1) : [];
    const roles = defined.map((segment) => [segment.ids[0], "definition"]);
    const id = `line:${origin}`;
    return { segments: [lineNumber(origin, id), ...segments], ids: [id], roles, origin };
  });
}

/** @param {Line} line @returns {Id[]} */
const idsOf = ([, key, origin]) => (origin ? [`line:${origin}`] : key ? [`key:${key}`] : []);
/** @param {Line} line @returns {[Id, Role][]} */
const rolesOf = ([, , , mentions]) => mentions.map(([value, role]) => [valueId(value), ROLES[role]]);

/** A large function has a hundred thousand of these, so each does nothing until it is looked at. @implements {Row} */
class ListingRow {
  /** @param {Line} line @param {(text: string) => Segment[]} segmentsOf @param {string} [change] @param {string} [was] */
  constructor(line, segmentsOf, change, was) {
    this.line = line;
    this.segmentsOf = segmentsOf;
    this.change = change;
    this.was = was;
    this.text = line[0];
    this.key = line[1];
    this.origin = line[2];
  }

  get ids() {
    return idsOf(this.line);
  }

  get roles() {
    return rolesOf(this.line);
  }

  get segments() {
    return [lineNumber(this.origin, this.ids[0]), ...this.segmentsOf(this.text)];
  }

  get tooltip() {
    return this.was === this.text ? "moved from another block" : this.was && `was: ${this.was.trim()}`;
  }
}

/**
 * Compares a pass's listing with the one before. Selection changes the language, so there lines are matched by their
 * origins, and the removed ones are those that were folded into others.
 * @param {Line[]} before @param {Line[]} after @param {boolean} isSameLanguage
 * * @param {(text: string) => Segment[]} segmentsOf @returns {ListingRow[]}
 */
function compare(before, after, isSameLanguage, segmentsOf) {
  const identify = (line) => line[isSameLanguage ? 1 : 2];
  const isHeader = (line) => !line[0].startsWith(" ");
  const fresh = new Set(after.map(identify));
  const old = new Map();
  let block;
  for (const line of before) {
    if (isHeader(line)) block = line[1];
    old.set(identify(line), { text: line[0], block });
  }

  // A removed line is shown after the last one before it that is still there.
  const removed = new Map();
  let survivor = "start";
  for (const line of before) {
    if (fresh.has(identify(line))) {
      survivor = identify(line) ?? survivor;
      continue;
    }
    if (!removed.has(survivor)) removed.set(survivor, []);
    removed.get(survivor).push(new ListingRow(line, segmentsOf, "removed"));
  }

  const entries = removed.get("start") ?? [];
  for (const line of after) {
    const identity = identify(line);
    const was = old.get(identity);
    if (isHeader(line)) block = line[1];
    if (!was) entries.push(new ListingRow(line, segmentsOf, "added"));
    else if (was.text === line[0] && was.block === block) entries.push(new ListingRow(line, segmentsOf));
    else entries.push(new ListingRow(line, segmentsOf, "changed", identity && was.text));
    removed.get(identity)?.forEach((entry) => entries.push(entry));
    removed.delete(identity);
  }
  return entries;
}

/** The panes of the passes that changed something, and the names of the others.
 * @returns {{panes: PaneKind[], unchanged: string[]}} */
function passPanes() {
  const panes = shown.input ? [{ title: "Input", label: "input", style: "listing", rows: inputRows }] : [];
  const unchanged = [];
  const segmentsOf = segmenter("listed_names", LISTED_TOKEN);
  const runs = new Map();
  let last;
  for (const pass of shown.passes) {
    const run = (runs.get(pass.name) ?? 0) + 1;
    runs.set(pass.name, run);
    const label = run > 1 ? `${pass.name} (${run})` : pass.name;
    if (!pass.listing) {
      unchanged.push(label);
      continue;
    }
    last ??= pass;
    const entries = compare(last.listing, pass.listing, last.machine === pass.machine, segmentsOf);
    last = pass;
    const tally = Object.entries({ added: "+", removed: "−", changed: "~" }).flatMap(([change, sign]) => {
      const count = entries.filter((entry) => entry.change === change).length;
      return count > 0 ? [sign + count] : [];
    });
    panes.push({ title: `After ${label}`, label, note: tally.join(" "), style: "listing", rows: () => entries });
  }
  return { panes, unchanged };
}
