// What panes are made of: rows of one height, each a list of segments of text.

/**
 * Something that can be chosen: `value:3`, `slot:slot2`, the instructions of a `line:13` of the input, or the one
 * instruction or block with a `key:40`.
 * @typedef {string} Id
 */
/** @typedef {"use"|"definition"|"store"|"reload"|"recomputation"} Role */
/**
 * @typedef {object} Segment
 * @property {string} text
 * @property {string} [style]
 * @property {Id[]} [ids] What it stands for. A click chooses the first.
 * @property {boolean} [isAside] It lights up with them, but is not one of their places.
 */
/**
 * @typedef {object} Row
 * @property {Segment[]} segments
 * * @property {string} [text] For a row that makes its segments only on demand: what they say after the line's number.
 @property {string} [style]
 * @property {Id[]} [ids] What the row as a whole stands for. A click beside its segments chooses the first.
 * @property {[Id, Role][]} [roles]
 * @property {"added"|"removed"|"changed"} [change]
 * @property {string} [tooltip]
 * @property {number} [key] The same for one instruction in neighbouring listings.
 * @property {?number} [origin] The line of the input that it comes from.
 * @property {number} [indent] If present, the row is wrapped to its pane, and goes on at this column.
 * @property {string} [unwrapped] For the first of the rows that one was wrapped to, its whole text; else empty.
 * @property {(node: HTMLElement) => void} [decorate]
 */

const ROW_HEIGHT = 18;
/** The columns that a row's marks take. */
const MARKS_WIDTH = 3;
const NUMBER_WIDTH = 6;
/** @type {Role[]} In the order of their numbers in the data. */
const ROLES = ["use", "definition", "store", "reload", "recomputation"];

/** @param {string} id */
const byId = (id) => document.getElementById(id);

/** @param {string} tag @param {object} properties @param {...(string|Node)} children @returns {HTMLElement} */
function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  for (const child of children) node.append(child);
  return node;
}

/** @param {string} text @returns {Segment} */
const plain = (text) => ({ text });
/** @param {string} text @returns {Segment} */
const faint = (text) => ({ text, style: "faint" });
/** @param {Row} row */
function textOf(row) {
  return row.text === undefined ? row.segments.map((segment) => segment.text).join("") : " ".repeat(NUMBER_WIDTH) + row.text;
}

/** @param {number} count @param {string} noun */
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : /(s|ch)$/.test(noun) ? "es" : "s"}`;

/** Breaks a row between words so that it fits. @param {Row} row @param {number} columns @returns {Row[]} */
function wrap(row, columns) {
  if (row.indent === undefined) return [row];
  const unwrapped = textOf(row);
  if (unwrapped.length <= columns) return [row];
  const { style, roles } = row;
  const rows = [{ style, roles, segments: [], unwrapped }];
  let column = 0;
  for (const segment of row.segments) {
    const words = segment.ids ? [segment.text] : segment.text.split(/(?<= )(?=[^ ])/);
    for (const text of words) {
      if (column + text.trimEnd().length > columns && column > row.indent && /^[^\s,:]/.test(text)) {
        rows.push({ style, roles, segments: [plain(" ".repeat(row.indent))], unwrapped: "" });
        column = row.indent;
      }
      rows.at(-1).segments.push(segment.ids ? segment : { text, style: segment.style });
      column += text.length;
    }
  }
  return rows;
}
