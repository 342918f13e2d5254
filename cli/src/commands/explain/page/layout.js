// Arranges the panes: hides, resizes and scrolls them together.

/** How many pixels an arrow key moves a divider. */
const RESIZE_STEP = 40;
const LEAST_SIZE = 80;

/** @type {Pane[]} */
let panes = [];
/** @type {Map<string, {isHidden?: boolean, width?: number}>} By title, so that it holds for the next function too. */
const preferences = new Map();

const shownPanes = () => panes.filter((pane) => pane.isShown);

/** Makes `handle` change a size by dragging and by arrow keys.
 * @param {HTMLElement} handle @param {"X"|"Y"} axis @param {() => number} size @param {(size: number) => void} resize */
function makeResizer(handle, axis, size, resize) {
  const apply = (wanted) => {
    handle.ariaValueNow = Math.round(Math.max(LEAST_SIZE, wanted));
    resize(Math.max(LEAST_SIZE, wanted));
  };
  handle.onpointerdown = (down) => {
    const start = size() - down[`client${axis}`];
    down.preventDefault();
    handle.setPointerCapture(down.pointerId);
    handle.onpointermove = (move) => apply(start + move[`client${axis}`]);
    handle.onpointerup = handle.onpointercancel = () => (handle.onpointermove = null);
  };
  handle.onkeydown = (event) => {
    const direction = (axis === "X" ? { ArrowLeft: -1, ArrowRight: 1 } : { ArrowUp: -1, ArrowDown: 1 })[event.key];
    if (!direction) return;
    event.preventDefault();
    apply(size() + direction * RESIZE_STEP);
  };
}

/** Gives the pane its place, its grip and its button.
 * @param {Pane} pane @param {HTMLElement} strip @param {() => void} onToggle */
function addPane(pane, strip, onToggle) {
  const { title, label = title.toLowerCase(), note, style, startsHidden = false } = pane.kind;
  if (!preferences.has(title)) preferences.set(title, { isHidden: startsHidden });
  const preference = preferences.get(title);
  const toggle = element("button", { title: `Show or hide: ${title}` }, style === "listing" && note ? `${label} ${note}` : label);
  const apply = (change) => {
    Object.assign(preference, change);
    pane.section.hidden = preference.isHidden;
    toggle.ariaPressed = !preference.isHidden;
    pane.section.classList.toggle("sized", preference.width !== undefined);
    pane.section.style.setProperty("--width", `${preference.width}px`);
  };
  const show = (isShown) => {
    apply({ isHidden: !isShown });
    onToggle();
    if (isShown) pane.section.scrollIntoView({ block: "nearest", inline: "nearest" });
    else toggle.focus();
  };
  toggle.onclick = () => show(preference.isHidden);
  pane.closer.onclick = () => show(false);

  const grip = element("div", { className: "grip", role: "separator", ariaOrientation: "vertical", tabIndex: 0 });
  grip.ariaLabel = `Width of ${title}`;
  makeResizer(grip, "X", () => pane.section.offsetWidth, (width) => apply({ width }));
  pane.section.append(grip);
  apply({});
  strip.append(pane.section);
  byId("toggles").append(toggle);
  panes.push(pane);
}

/** The row of `pane` that is the same instruction as `row`, or else comes from the same line.
 * @param {Pane} pane @param {Row} row @returns {number|undefined} */
function counterpart(pane, row) {
  if (!pane.rowOf) {
    pane.rowOf = new Map();
    pane.rows.forEach(({ key, origin }, index) => {
      if (key) pane.rowOf.set(key, index);
      if (origin && !pane.rowOf.has(-origin)) pane.rowOf.set(-origin, index);
    });
  }
  return pane.rowOf.get(row.key) ?? pane.rowOf.get(-row.origin);
}

/** Scrolls the other listings so that each has its neighbour's instructions beside it. @param {Pane} leader */
function scrollTogether(leader) {
  const listings = shownPanes().filter((pane) => pane.kind.style === "listing");
  const start = listings.indexOf(leader);
  if (start < 0) return;
  for (const step of [-1, 1]) {
    for (let index = start + step; listings[index]; index += step) {
      const [from, to] = [listings[index - step], listings[index]];
      const { scrollTop } = from.window;
      const inSight = from.rows.slice(from.firstInSight, from.firstInSight + 200);
      const offset = inSight.findIndex((row) => counterpart(to, row) !== undefined);
      if (scrollTop === 0) to.scrollTo(0);
      else if (offset >= 0) to.scrollTo(scrollTop + (counterpart(to, inSight[offset]) - from.firstInSight - offset) * ROW_HEIGHT);
    }
  }
}
