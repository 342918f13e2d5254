// A scrolling list of rows, of which only those in sight exist, so that the size of a function hardly matters.

/**
 * @typedef {object} PaneKind
 * @property {string} title
 * @property {string} [label] For its button, if shorter than the title.
 * @property {string} [note]
 * @property {string} style
 * @property {() => Row[]} rows
 * @property {boolean} [startsHidden]
 */
/**
 * @typedef {object} PaneListener
 * @property {(id: Id, pane: Pane) => void} chose
 * @property {(pane: Pane) => void} scrolled By the user.
 * @property {(pane: Pane) => void} entered
 */

/** Rows beyond those in sight that are drawn too, so that scrolling shows no gap. */
const MARGIN_ROWS = 4;
/** A selection that reaches farther than this many rows from what is in sight is not filled in. */
const MOST_SELECTED_ROWS = 5000;
const ROLE_MARKS = { definition: "D", store: "S", reload: "R", recomputation: "C" };
const CHANGE_MARKS = { added: "+", removed: "−", changed: "~" };

const CHARACTER_WIDTH = (() => {
  const ruler = element("div", { className: "window" }, element("span", {}, "0".repeat(100)));
  const width = document.body.appendChild(ruler).firstChild.getBoundingClientRect().width / 100;
  ruler.remove();
  return width;
})();

class Pane {
  /** @type {Row[]} As wrapped to the pane's width. Empty until it is first shown. */
  rows = [];
  /** @type {Map<number, HTMLElement>} The rows that are drawn. */
  nodes = new Map();
  /** @type {Set<number>} The rows that match the search. */
  found = new Set();
  /** The row that keys act on, or -1, and which of its links. */
  cursor = -1;
  pointed = 0;
  /** How far it was scrolled when last looked at, which tells the user's scrolling from the script's. */
  top = 0;

  /** @param {PaneKind} kind @param {PaneListener} listener */
  constructor(kind, listener) {
    Object.assign(this, { kind, listener });
    this.sheet = element("div", { className: "sheet" });
    this.window = element("div", { className: "window", tabIndex: 0, role: "group", ariaLabel: kind.title }, this.sheet);
    this.window.onscroll = () => this.onScroll();
    this.window.onclick = (event) => this.onClick(event);
    this.window.onkeydown = (event) => this.onKey(event);
    this.window.onfocus = () => listener.entered(this);
    this.count = element("output", { ariaLive: "off" });
    this.closer = element("button", { ariaLabel: `Hide ${kind.title}`, title: "Hide" }, "×");
    const note = element("span", { className: "faint" }, kind.note ?? "");
    const title = element("div", { className: "title" }, element("h2", {}, kind.title), note, this.count, this.closer);
    this.section = element("section", { className: kind.style }, element("div", { className: "content" }, title, this.window));
  }

  get isShown() {
    return !this.section.hidden;
  }

  get firstInSight() {
    return Math.round(this.window.scrollTop / ROW_HEIGHT);
  }

  /** Makes the rows, and wraps them to the present width. Returns whether they changed. */
  fit() {
    const columns = Math.max(16, Math.floor(this.window.clientWidth / CHARACTER_WIDTH) - MARKS_WIDTH - 2);
    const isNew = !this.unwrapped;
    this.unwrapped ??= this.kind.rows();
    if (!isNew && (columns === this.columns || !this.unwrapped.some((row) => row.indent !== undefined))) return false;
    const share = this.firstInSight / Math.max(1, this.rows.length);
    Object.assign(this, { columns, cursor: -1, rows: this.unwrapped.flatMap((row) => wrap(row, columns)) });
    this.nodes.clear();
    this.sheet.replaceChildren();
    // The sheet is as wide as its widest row, drawn or not, so that the sideways position holds.
    const widest = this.rows.reduce((most, row) => Math.max(most, textOf(row).length), 0);
    Object.assign(this.sheet.style, { height: `${this.rows.length * ROW_HEIGHT}px`, width: `${widest + MARKS_WIDTH}ch` });
    this.scrollTo(Math.round(share * this.rows.length) * ROW_HEIGHT);
    return true;
  }

  /** Rows that are still wanted are left alone, since replacing them would end a selection. */
  draw() {
    let first = Math.max(0, this.firstInSight - MARGIN_ROWS);
    let end = Math.min(this.rows.length, this.firstInSight + Math.ceil(this.window.clientHeight / ROW_HEIGHT) + MARGIN_ROWS);
    const selection = getSelection();
    const ends = selection.isCollapsed ? [] : [selection.anchorNode, selection.focusNode].map((node) => this.indexOf(node));
    const selected = ends.filter((index) => index >= 0);
    const [low, high] = [Math.min(...selected), Math.max(...selected)];
    if (selected.length > 0 && Math.max(end, high) - Math.min(first, low) < MOST_SELECTED_ROWS) {
      [first, end] = [Math.min(first, low), Math.max(end, high + 1)];
    }
    for (const [index, node] of this.nodes) {
      if ((index < first || index >= end) && !(low <= index && index <= high)) {
        node.remove();
        this.nodes.delete(index);
      }
    }
    let next = this.sheet.firstChild;
    for (let index = first; index < end; index++) {
      while (next && Number(next.dataset.index) < index) next = next.nextSibling;
      if (!this.nodes.has(index)) this.sheet.insertBefore(this.create(index), next);
    }
  }

  /** @param {number} index */
  create(index) {
    const row = this.rows[index];
    const span = ({ text, style = "", ids }) => element("span", { className: ids?.length ? `link ${style}` : style }, text);
    const classes = ["row", row.style, row.change, row.ids?.length && "link"].filter(Boolean);
    const node = element("div", { className: classes.join(" "), title: row.tooltip ?? "" }, ...row.segments.map(span));
    node.dataset.index = index;
    node.style.top = `${index * ROW_HEIGHT}px`;
    row.decorate?.(node);
    this.nodes.set(index, node);
    this.paintRow(node, index);
    return node;
  }

  paint() {
    this.nodes.forEach((node, index) => this.paintRow(node, index));
  }

  /** @param {HTMLElement} node @param {number} index */
  paintRow(node, index) {
    const row = this.rows[index];
    const pointed = index === this.cursor ? this.links()[this.pointed] : -1;
    node.classList.toggle("lit", columnOfChoice(row) >= 0);
    node.classList.toggle("found", this.found.has(index));
    node.classList.toggle("cursor", index === this.cursor);
    node.dataset.marks = (ROLE_MARKS[row.unwrapped !== "" && roleIn(row)] ?? " ") + (CHANGE_MARKS[row.change] ?? "");
    row.segments.forEach(({ ids }, number) => {
      if (!ids) return;
      const span = node.children[number];
      span.classList.toggle("chosen", isLit(ids));
      span.classList.toggle("pointed", number === pointed);
      span.dataset.role = roleIn(row, ids) ?? "";
    });
  }

  /** The row of this pane that holds the node, or -1. @param {Node} node */
  indexOf(node) {
    const row = (node instanceof Element ? node : node.parentElement)?.closest(".row");
    return row?.parentNode === this.sheet ? Number(row.dataset.index) : -1;
  }

  /** The numbers of the segments that can be chosen in the cursor's row. */
  links() {
    return (this.rows[this.cursor]?.segments ?? []).flatMap(({ ids }, number) => (ids?.length ? [number] : []));
  }

  /** @param {number} top */
  scrollTo(top) {
    this.window.scrollTop = top;
    this.top = this.window.scrollTop;
    this.draw();
  }

  /** @param {number} index */
  isInSight(index) {
    const top = index * ROW_HEIGHT - this.window.scrollTop;
    return top >= 0 && top + ROW_HEIGHT <= this.window.clientHeight;
  }

  /** Scrolls a place into sight, sideways too. @param {number} index @param {number} column */
  reveal(index, column) {
    if (!this.isInSight(index)) this.scrollTo(index * ROW_HEIGHT - Math.floor(this.window.clientHeight / 4 / ROW_HEIGHT) * ROW_HEIGHT);
    let end = 0;
    this.rows[index].segments.some(({ text }) => (end += text.length) > column);
    const [left, right] = [column, end].map((it) => (it + MARKS_WIDTH) * CHARACTER_WIDTH);
    const { scrollLeft, clientWidth } = this.window;
    if (left < scrollLeft || right > scrollLeft + clientWidth) {
      this.window.scrollLeft = right <= clientWidth ? 0 : Math.min(left, right - clientWidth * 0.8);
    }
  }

  /** @param {number} index */
  moveCursor(index) {
    this.cursor = Math.max(0, Math.min(this.rows.length - 1, index));
    this.pointed = 0;
    this.paint();
  }

  onScroll() {
    const isByUser = this.window.scrollTop !== this.top;
    this.top = this.window.scrollTop;
    this.draw();
    if (isByUser) this.listener.scrolled(this);
  }

  /** @param {MouseEvent} event */
  onClick(event) {
    const index = this.indexOf(event.target);
    // The end of a drag over text is a click too.
    if (index < 0 || (!getSelection().isCollapsed && this.indexOf(getSelection().anchorNode) >= 0)) return;
    const row = this.rows[index];
    const segment = row.segments[[...this.nodes.get(index).children].indexOf(event.target)];
    const id = segment?.ids?.[0] ?? row.ids?.[0];
    this.moveCursor(index);
    if (id) this.listener.chose(id, this);
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    if (event.shiftKey || event.ctrlKey || event.altKey || event.metaKey || this.rows.length === 0) return;
    const page = Math.max(1, Math.floor(this.window.clientHeight / ROW_HEIGHT) - 1);
    const step = { ArrowUp: -1, ArrowDown: 1, PageUp: -page, PageDown: page, Home: -Infinity, End: Infinity }[event.key];
    const side = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (step) {
      const start = this.isInSight(this.cursor) ? this.cursor : this.firstInSight - 1;
      this.moveCursor(start + step);
      const top = this.cursor * ROW_HEIGHT;
      this.scrollTo(Math.min(top, Math.max(this.window.scrollTop, top + ROW_HEIGHT - this.window.clientHeight)));
      this.listener.scrolled(this);
    } else if (side && this.links()[this.pointed + side] !== undefined) {
      this.pointed += side;
      const before = this.rows[this.cursor].segments.slice(0, this.links()[this.pointed]);
      this.reveal(this.cursor, textOf({ segments: before }).length);
      this.paint();
    } else if (event.key === "Enter" && this.links().length > 0) {
      this.listener.chose(this.rows[this.cursor].segments[this.links()[this.pointed]].ids[0], this);
    } else {
      // Past a row's last link, an arrow scrolls sideways.
      return;
    }
    event.preventDefault();
  }
}
