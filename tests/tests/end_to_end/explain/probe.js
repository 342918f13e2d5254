// What a person sees of the page. It reads only the document, never the page's own variables.
window.see = {
  settled: () => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))),
  all: (selector, parent = document) => [...parent.querySelectorAll(selector)],
  text: (selector) => document.querySelector(selector).textContent,
  titles: () => see.all("section:not([hidden]) h2").map((it) => it.textContent),
  pane: (title) => see.all("section").find((it) => it.querySelector("h2").textContent === title),
  window: (title) => see.pane(title).querySelector(".window"),
  toggle: (label) => see.all("nav button").find((it) => it.textContent.startsWith(label)),

  // The elements that lie within their pane's window: wholly, or for a row from top to bottom.
  inSight(title, selector) {
    const frame = see.window(title).getBoundingClientRect();
    return see.all(selector, see.window(title)).filter((it) => {
      const { top, bottom, left, right } = it.getBoundingClientRect();
      const isAcross = it.matches(".row") || (left >= frame.left - 1 && right <= frame.right + 1);
      return isAcross && top >= frame.top - 1 && bottom <= frame.bottom + 1;
    });
  },
  texts: (title, selector) => see.inSight(title, selector).map((it) => it.textContent),
  link: (title, text) => see.all("span.link", see.window(title)).find((it) => it.textContent.trim() === text),

  // Looks at each screenful of a pane in turn, and gives what `look` makes of each row that matches.
  async everywhere(title, selector, look = (row) => row.textContent) {
    const [pane, seen] = [see.window(title), new Map()];
    for (let top = 0; top < pane.scrollHeight; top += pane.clientHeight) {
      pane.scrollTop = top;
      await see.settled();
      see.all(selector, pane).forEach((row) => seen.set(row.dataset.index, look(row)));
    }
    pane.scrollTop = 0;
    return [...seen.values()];
  },

  async point(node) {
    node.scrollIntoView({ block: "nearest", inline: "nearest" });
    await see.settled();
    const { left, top, width, height } = node.getBoundingClientRect();
    return [left + Math.min(width / 2, 4), top + height / 2];
  },

  isCutOff: (row) => row.lastChild.getBoundingClientRect().right > row.closest(".window").getBoundingClientRect().left + row.closest(".window").clientWidth + 1,

  // The lowest contrast of any text that is drawn, by WCAG's formula, with that text.
  lowestContrast() {
    const luminance = (colour) => {
      const linear = (part) => (part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4);
      const [red, green, blue] = colour.match(/[\d.]+/g).map((part) => linear(part / 255));
      return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
    };
    const background = (node) => {
      const colour = getComputedStyle(node).backgroundColor;
      return colour === "rgba(0, 0, 0, 0)" ? background(node.parentElement) : colour;
    };
    const hasText = (node) => node.offsetParent && [...node.childNodes].some((it) => it.data?.trim());
    const contrasts = see.all("body *").filter(hasText).map((node) => {
      const pair = [getComputedStyle(node).color, background(node)].map((colour) => luminance(colour) + 0.05);
      return [Math.max(...pair) / Math.min(...pair), node.textContent];
    });
    return contrasts.sort((first, second) => first[0] - second[0])[0];
  },
};
