// Counts and steps through places in the panes: those of the choice, or those that match the search.

/** @typedef {{pane: Pane, index: number, column: number}} Place */

/** @type {?Pane} Stepping goes on from its cursor. */
let activePane = null;

class Finder {
  /** @type {Place[]} In the order of the panes and their rows. */
  places = [];

  /** @param {HTMLElement} bar Holds an output and two buttons. @param {string} noun */
  constructor(bar, noun) {
    Object.assign(this, { noun, output: bar.querySelector("output"), buttons: bar.querySelectorAll("button") });
    this.buttons.forEach((button, index) => (button.onclick = () => this.step(index === 0 ? -1 : 1)));
  }

  /** @param {?(row: Row) => number} columnIn Gives -1 for a row that is no place. Null if nothing is sought. */
  find(columnIn) {
    this.places = [];
    for (const pane of columnIn ? shownPanes() : []) {
      pane.rows.forEach((row, index) => {
        const column = columnIn(row);
        if (column >= 0) this.places.push({ pane, index, column });
      });
    }
    this.output.value = columnIn ? counted(this.places.length, this.noun) : "";
    this.buttons.forEach((button) => (button.disabled = this.places.length === 0));
  }

  /** @param {Pane} pane */
  placesIn(pane) {
    return this.places.filter((place) => place.pane === pane);
  }

  /** Goes to the next place, or with -1 the previous, and around at the ends. @param {number} direction */
  step(direction) {
    if (this.places.length === 0) return;
    const active = panes.indexOf(activePane);
    const isAhead = ({ pane, index }) => direction * (panes.indexOf(pane) - active || index - pane.cursor) > 0;
    const place = direction > 0 ? (this.places.find(isAhead) ?? this.places[0]) : (this.places.findLast(isAhead) ?? this.places.at(-1));
    const { pane, index, column } = place;
    if (activePane && activePane !== pane) {
      activePane.cursor = -1;
      activePane.paint();
    }
    activePane = pane;
    pane.reveal(index, column);
    pane.moveCursor(index);
    pane.section.scrollIntoView({ block: "nearest", inline: "nearest" });
    // The arrow keys go on from here, unless the user is typing or pressing the buttons.
    if (!document.activeElement.closest("header")) pane.window.focus({ preventScroll: true });
    this.output.value = `${this.places.indexOf(place) + 1} of ${counted(this.places.length, this.noun)}`;
  }
}

const places = new Finder(byId("places"), "place");
const matches = new Finder(byId("matches"), "match");

function findChoice() {
  places.find(chosen && columnOfChoice);
  for (const pane of shownPanes()) {
    pane.count.value = chosen ? counted(places.placesIn(pane).length, "place") : "";
    pane.paint();
  }
}

/** Brings the choice into sight in each pane. @param {?Pane} origin Where it was made, which stays as it is. */
function revealChoice(origin) {
  for (const pane of shownPanes().filter((it) => it !== origin)) {
    const all = places.placesIn(pane);
    const place = all.find(({ index }) => pane.isInSight(index)) ?? all[0];
    if (place) pane.reveal(place.index, place.column);
  }
}

function findMatches() {
  const wanted = byId("search").value.toLowerCase();
  const columnIn = (row) => {
    const column = (row.unwrapped ?? textOf(row)).toLowerCase().indexOf(wanted);
    return row.unwrapped ? Math.min(column, 0) : column;
  };
  matches.find(wanted ? columnIn : null);
  for (const pane of shownPanes()) {
    pane.found = new Set(matches.placesIn(pane).map(({ index }) => index));
    pane.paint();
  }
}
