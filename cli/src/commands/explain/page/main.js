// Ties the parts together, and starts the page.

/** The number of the function that is shown. */
let current = -1;

/** Fits the panes to their sizes, and finds the places again if their rows have changed. @param {boolean} isForced */
function refresh(isForced) {
  const changed = shownPanes().filter((pane) => pane.fit());
  shownPanes().forEach((pane) => pane.draw());
  if (changed.length === 0 && !isForced) return;
  findChoice();
  findMatches();
  for (const pane of changed) {
    const [place] = places.placesIn(pane);
    if (place) pane.reveal(place.index, place.column);
  }
}

const sizes = new ResizeObserver(() => refresh(false));

/** @param {?Id} id @param {?Pane} origin */
function showChoice(id, origin) {
  setChoice(id);
  byId("choice").textContent = describeChoice();
  byId("legend").hidden = !id?.startsWith("value");
  document.title = [id && nameOfChoice(id), module.functions[current].readable, "objwright explain"].filter(Boolean).join(" · ");
  findChoice();
  revealChoice(origin);
}

/** Choosing what is chosen already clears the choice. @param {?Id} id @param {?Pane} origin */
function choose(id, origin) {
  if (id === null && chosen === null) return;
  showChoice(id === chosen ? null : id, origin);
  history.pushState(null, "", addressOf(chosen));
}

/** @type {PaneListener} */
const listener = { chose: choose, scrolled: scrollTogether, entered: (pane) => (activePane = pane) };

/** @param {number} number */
function showFunction(number) {
  current = number;
  shown = JSON.parse(byId(`function${number}`).textContent);
  setChoice(null);
  fillMenu(number);
  const { allocator, pressure, registers, spills, reloads, recomputed, moves_coalesced, moves_left } = shown.allocation;
  byId("figures").textContent = [
    module.target,
    shown.convention,
    allocator === "coloring" ? "colouring" : "linear scan",
    `pressure: integer ${pressure.integer} of ${registers.integer}, float ${pressure.float} of ${registers.float}`,
    `${counted(spills, "spill")}, ${counted(reloads, "reload")}, ${recomputed} recomputed`,
    `${counted(moves_coalesced, "move")} coalesced, ${moves_left} left`,
  ].join(" · ");

  sizes.disconnect();
  [panes, activePane] = [[], null];
  for (const id of ["passes", "results", "toggles"]) byId(id).replaceChildren();
  const passes = passPanes();
  for (const [strip, kinds] of [["passes", passes.panes], ["results", resultPanes()]]) {
    for (const kind of kinds) addPane(new Pane(kind, listener), byId(strip), () => refresh(true));
  }
  const [summary, list] = byId("unchanged").children;
  summary.textContent = `${counted(passes.unchanged.length, "pass")} changed no line`;
  list.textContent = passes.unchanged.join(", ");
  refresh(true);
  panes.forEach((pane) => sizes.observe(pane.window));
}

/** @param {number} number */
function goToFunction(number) {
  showFunction(number);
  showChoice(null, null);
  history.pushState(null, "", addressOf(null));
}

function followAddress() {
  if (addressedFunction() !== current) showFunction(addressedFunction());
  showChoice(addressedChoice(), null);
}

/** @param {KeyboardEvent} event */
function onShortcut(event) {
  if (event.ctrlKey || event.altKey || event.metaKey || event.target.matches("input, select")) return;
  const focus = (input) => {
    input.focus();
    input.select();
  };
  const action = {
    "/": () => focus(byId("search")),
    f: () => focus(byId("filter")),
    n: () => places.step(1),
    p: () => places.step(-1),
    Escape: () => choose(null, null),
  }[event.key];
  if (!action) return;
  event.preventDefault();
  action();
}

function start() {
  byId("functions").onchange = (event) => goToFunction(Number(event.target.value));
  byId("filter").oninput = () => fillMenu(current);
  byId("filter").onkeydown = (event) => {
    const [first] = filteredFunctions();
    if (event.key === "Enter" && first !== undefined) goToFunction(first);
    if (event.key === "Escape") shownPanes()[0]?.window.focus();
  };
  byId("search").oninput = findMatches;
  byId("search").onkeydown = (event) => {
    if (event.key === "Enter") matches.step(event.shiftKey ? -1 : 1);
    if (event.key === "Escape") (activePane ?? shownPanes()[0])?.window.focus();
  };
  const passes = byId("passes");
  makeResizer(byId("divider"), "Y", () => passes.offsetHeight, (height) => (passes.style.flex = `0 1 ${height}px`));
  onkeydown = onShortcut;
  onpopstate = followAddress;
  followAddress();
  history.replaceState(null, "", addressOf(chosen));
}

if (module.functions.length > 0) start();
else byId("choice").textContent = "The module defines no functions.";
