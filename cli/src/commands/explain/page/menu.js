// The menu of functions, sorted by their readable names and narrowed by what is typed beside it.

const module = JSON.parse(byId("index").textContent);
const collator = new Intl.Collator("en", { numeric: true });
const sortedFunctions = [...module.functions.keys()].sort((first, second) =>
  collator.compare(module.functions[first].readable, module.functions[second].readable),
);

/** The numbers of the functions that have every typed word in their symbol or readable name. */
function filteredFunctions() {
  const words = byId("filter").value.toLowerCase().split(/\s+/);
  return sortedFunctions.filter((number) => {
    const { name, readable } = module.functions[number];
    return words.every((word) => `${readable} ${name}`.toLowerCase().includes(word));
  });
}

/** The menu always names the function that is shown, whether it matches or not. @param {number} current */
function fillMenu(current) {
  const option = (number) => {
    const { name, readable } = module.functions[number];
    return element("option", { value: number, title: name }, readable);
  };
  const matching = filteredFunctions();
  const menu = byId("functions");
  menu.replaceChildren();
  if (!matching.includes(current)) menu.append(Object.assign(option(current), { hidden: true }));
  for (const number of matching) menu.append(option(number));
  menu.value = current;
}
