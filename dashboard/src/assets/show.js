// Elements and figures. Whatever comes from the job becomes a text node, never markup.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.filter((child) => child != null));
  return element;
}

export const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Gives `parent` these children, and keeps each node that is there already: with it a selection, the focus and what is open. */
export function update(parent, children) {
  children.forEach((fresh, index) => {
    const old = parent.childNodes[index];
    if (!old) return parent.append(fresh);
    if (old.nodeName !== fresh.nodeName) return old.replaceWith(fresh);
    if (!fresh.attributes) return void (old.data === fresh.data || (old.data = fresh.data));
    for (const { name } of [...old.attributes]) if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
    for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
    update(old, [...fresh.childNodes]);
  });
  while (parent.childNodes.length > children.length) parent.lastChild.remove();
}

export const write = (parent, words) => update(parent, [new Text(words)]);

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export const count = (number) => compact.format(number);

const bytes = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

export function amount(number, unit) {
  if (unit !== "bytes" || number < 1000) return `${count(number)} ${unit}`;
  const power = Math.min(4, Math.floor(Math.log10(number) / 3));
  return `${bytes.format(number / 1000 ** power)} ${" kMGT"[power]}B`;
}

export const percent = (share) => `${Math.round(share * 100)}%`;

const UNITS = [[31557600, "years"], [86400, "days"], [3600, "h"], [60, "min"], [1, "s"], [1e-3, "ms"], [1e-6, "µs"], [1e-9, "ns"]];

export function duration(seconds) {
  if (seconds == null) return "";
  const [size, unit] = UNITS.find(([size]) => seconds >= size) ?? [1, "s"];
  return `${count(seconds / size)} ${unit}`;
}

export const offset = (behind) => `${duration(Math.abs(behind))} ${behind < 0 ? "ahead of" : "behind"} the clock`;

export const clock = (milliseconds) => new Date(milliseconds).toLocaleTimeString("en-GB");
