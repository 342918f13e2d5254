// The address names the function and the choice, in words that outlast a change elsewhere in the input.

/** @param {?Id} id @returns {string} */
function addressOf(id) {
  const fields = new URLSearchParams({ function: shown.name });
  if (id) {
    const [kind, rest] = parseId(id);
    const value = kind === "value" && shown.values[rest];
    if (!value) fields.set(kind, rest);
    else if (value.input_names.length > 0) fields.set("value", value.input_names[0]);
    else fields.set("listed", value.listed_names[0]);
  }
  return `#${fields}`;
}

const addressFields = () => new URLSearchParams(location.hash.slice(1));

/** The first function of the module, unless the address names another. */
function addressedFunction() {
  const name = addressFields().get("function");
  return Math.max(0, module.functions.findIndex((it) => it.name === name));
}

/** In the function that is shown. @returns {?Id} */
function addressedChoice() {
  const fields = addressFields();
  const isNamed = (value) => value.input_names.includes(fields.get("value")) || value.listed_names[0] === fields.get("listed");
  const index = shown.values.findIndex(isNamed);
  if (index >= 0) return valueId(index);
  if (shown.values.some((value) => value.slots.includes(fields.get("slot")))) return `slot:${fields.get("slot")}`;
  const kind = ["line", "key"].find((it) => /^\d+$/.test(fields.get(it)));
  return kind ? `${kind}:${fields.get(kind)}` : null;
}
