// The rows of the panes that say what came of the passes.

/** The role that each action of a spill step has for its value. */
const ROLE_OF_ACTION = { split: "use", spill: "store", reload: "reload", recompute: "recomputation" };

/** @param {number} number */
const figure = (number) => String(Math.round(number * 100) / 100);
/** @param {number} indent @param {...Segment} segments @returns {Row} */
const prose = (indent, ...segments) => ({ segments, indent });
/** @param {string} text @returns {Row} */
const heading = (text) => ({ ...prose(0, plain(text)), style: "heading" });
/** @param {number} line @returns {Segment} */
const lineNamed = (line) => ({ text: `line ${line}`, ids: [`line:${line}`] });
/** @param {Segment[][]} items @returns {Segment[]} */
const commaSeparated = (items) => items.flatMap((item, index) => (index > 0 ? [plain(", "), ...item] : item));

/** @returns {Row[]} */
function remarkRows() {
  return shown.passes.flatMap(({ name, remarks }) => {
    const row = ({ text, value, block, line }) => {
      const subject = [value !== null && named(value), block && plain(block), line && lineNamed(line)].filter(Boolean);
      const start = commaSeparated(subject.map((segment) => [segment]));
      return prose(2, ...start, plain(subject.length > 0 ? `: ${text}` : text));
    };
    return remarks.length > 0 ? [heading(`Remarks of ${name}`), ...remarks.map(row)] : [];
  });
}

/** @param {object} step @param {number} index @returns {Row[]} */
function spillStepRows(step, index) {
  const aside = (value) => ({ ...named(value), isAside: true });
  const where = [
    plain(step.block),
    step.line && lineNamed(step.line),
    plain(`frequency ${figure(step.frequency)}`),
    step.register && plain(step.register),
    step.slot && slotNamed(step.slot),
  ];
  const facts = commaSeparated(where.filter(Boolean).map((segment) => [segment]));
  const head = prose(2, faint(`${index + 1} `), plain(`${step.action} `), named(step.value), plain(": "), ...facts);
  const rows = [{ ...head, style: "heading", roles: [[valueId(step.value), ROLE_OF_ACTION[step.action]]] }];
  rows.push(prose(2, plain(`  ${step.reason}${step.split === null ? "" : ` (step ${step.split + 1})`}`)));

  const detail = (title, items) => items.length > 0 && rows.push(prose(4, faint(`  ${title}: `), ...commaSeparated(items)));
  detail("costs", step.costs.map(({ name, cost }) => [plain(`${name} ${figure(cost)}`)]));
  detail("kept instead", step.rivals.map(({ value, cost }) => [{ ...aside(value), text: `${named(value).text} (${figure(cost)})` }]));
  const more = step.live_count > step.live.length ? [[plain(`and ${step.live_count - step.live.length} more`)]] : [];
  detail("also live", [...step.live.map((value) => [aside(value)]), ...more]);
  return rows;
}

/** @returns {Row[]} */
function reasonRows() {
  const steps = shown.spill_steps.flatMap(spillStepRows);
  return remarkRows().concat(steps.length > 0 ? steps : [prose(0, faint("No value is split, spilled or recomputed."))]);
}

/** @returns {Row[]} */
function rangeRows() {
  const LABEL_WIDTH = 16;
  const live = [...shown.values.keys()].filter((index) => shown.values[index].ranges.length > 0);
  live.sort((first, second) => shown.values[first].ranges[0][0] - shown.values[second].ranges[0][0]);
  const length = live.reduce((most, index) => Math.max(most, shown.values[index].ranges.at(-1)[1]), 1);
  const registers = [...new Set(shown.values.flatMap((value) => value.registers))].sort();
  return live.map((index) => {
    const value = shown.values[index];
    const places = [...value.registers, ...value.slots].join(" ");
    const room = Math.max(0, LABEL_WIDTH - value.name.length);
    const brief = places.length < room ? ` ${places}` : ` ${places}`.slice(0, Math.max(0, room - 1)) + "…";
    const decorate = (node) => {
      const track = node.appendChild(element("span", { className: "track" }));
      track.style.setProperty("--hue", (360 * registers.indexOf(value.registers[0])) / registers.length);
      for (const [start, end] of value.ranges) {
        const bar = track.appendChild(element("span", { className: value.spilled ? "range spilled" : "range" }));
        Object.assign(bar.style, { left: `${(100 * start) / length}%`, width: `${(100 * (end - start)) / length}%` });
      }
    };
    return { segments: [named(index), faint(brief.padEnd(room + 1))], ids: [valueId(index)], tooltip: places, decorate };
  });
}

/** @returns {Row[]} */
function colouringRows() {
  if (shown.rounds.length === 0) return [prose(0, faint("Linear scan builds no graph."))];
  return shown.rounds.flatMap(({ nodes, edges, steps }, round) => {
    const operand = (node) => [named(nodes[node].value), faint(` n${node}`)];
    const row = ({ action, node, into, register }) => {
      const tail = into !== null ? [plain(" into "), ...operand(into)] : register ? [plain(` gets ${register}`)] : [];
      return { segments: [plain(`${action} `), ...operand(node), ...tail] };
    };
    return [heading(`Round ${round + 1}: ${nodes.length} nodes, ${edges.length} edges`), ...steps.map(row)];
  });
}

/** @returns {Row[]} */
function frameRows() {
  const { frame } = shown;
  const passing = (title, it) => prose(2, plain(`${title} ${it.type}: ${it.places.join(", ")}`));
  const rows = shown.arguments.map((it, index) => passing(`argument ${index + 1}`, it));
  if (shown.result) rows.push(passing("result", shown.result));
  rows.push(prose(2, faint(`${frame.frame_pointer ? "a" : "no"} frame pointer: ${frame.frame_pointer_reason}`)));
  if (frame.realignment) rows.push(prose(2, faint(`realigned to ${frame.realignment} bytes`)));
  if (frame.shrink_wrapped) rows.push(prose(2, faint("made only on the paths that need it")));

  const row = ({ kind, offset, size, name, values }) => {
    const [first, ...rest] = name.split(" ");
    const place = kind === "spill slot" ? [slotNamed(first), plain(` ${rest.join(" ")}`)] : [plain(name)];
    const box = { text: kind, style: `region ${kind.split(" ")[0]}` };
    const holders = values.flatMap((index) => [plain(" "), named(index)]);
    const bytes = faint(` (${counted(size, "byte").replace(" ", "\u00a0")})`);
    return prose(8, faint(`cfa${offset} `.padEnd(8)), box, ...(name ? [plain(" "), ...place] : []), bytes, ...holders);
  };
  const isBelowStackPointer = (region) => region.offset < -frame.size;
  return rows.concat(
    frame.regions.filter((region) => !isBelowStackPointer(region)).map(row),
    prose(0, { text: `the stack pointer${frame.red_zone ? "; below it, the red zone" : ""}`, style: "unwind" }),
    frame.regions.filter(isBelowStackPointer).map(row),
  );
}

/** @returns {Row[]} */
function codeRows() {
  return shown.code.flatMap(({ offset, unwind, line }) => {
    const [text, , , mentions, slot] = line;
    const ids = idsOf(line);
    const names = [...new Set(mentions.map(([value]) => value))].map(named).concat(slot ? [slotNamed(slot)] : []);
    const address = { text: `${offset.toString(16)} `.padStart(5), style: "number", ids };
    const segments = [address, plain(text), ...names.flatMap((name) => [plain(" "), { text: name.text, ids: name.ids, style: "faint" }])];
    // The row stands for its names too, so that showing one does not scroll the instruction away.
    const row = { segments, roles: rolesOf(line), ids: ids.concat(names.flatMap((name) => name.ids)) };
    return unwind ? [prose(7, { text: `     ${unwind}`, style: "unwind" }), row] : [row];
  });
}

/** @returns {PaneKind[]} */
const resultPanes = () => [
  { title: "Reasons", style: "reasons", rows: reasonRows },
  { title: "Live ranges", note: "hatched if spilled", style: "ranges", rows: rangeRows },
  { title: "Colouring", style: "colouring", rows: colouringRows, startsHidden: innerWidth < 1600 },
  { title: "Frame", note: counted(shown.frame.size, "byte"), style: "frame", rows: frameRows },
  { title: "Code", note: "with unwind rows", style: "code", rows: codeRows },
];
