// Uses the page as a person would, and leaves what it sees as the only text of the document.
function probe(functionIndex, name) {
  const menu = document.querySelector("select");
  menu.selectedIndex = functionIndex;
  menu.dispatchEvent(new Event("change"));
  const input = document.querySelector("section .window");
  const find = () => [...input.querySelectorAll(".value")].find((it) => it.textContent === name);
  while (!find() && input.scrollTop + input.clientHeight < input.scrollHeight - 1) {
    input.scrollTop += input.clientHeight * (input.scrollHeight > 10000 ? 40 : 1);
    input.dispatchEvent(new Event("scroll"));
  }
  const before = document.querySelectorAll(".chosen").length;
  find().click();
  const panes = {};
  for (const section of document.querySelectorAll("section")) {
    const frame = section.querySelector(".window").getBoundingClientRect();
    const isLit = (it) => {
      const { top, bottom } = it.getBoundingClientRect();
      return getComputedStyle(it).backgroundColor === "rgb(255, 221, 85)" && bottom > frame.top && top < frame.bottom;
    };
    const lit = [...section.querySelectorAll(".value")].filter(isLit);
    panes[section.querySelector("h2").textContent] = lit.map((it) => it.textContent);
  }
  const seen = { function: menu.value, title: document.title, before, panes, elements: document.all.length };
  document.documentElement.textContent = `SEEN${JSON.stringify(seen).replace(/[<>&]/g, (it) => `\\u00${it.charCodeAt(0).toString(16)}`)}SEEN`;
}
