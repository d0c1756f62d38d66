// Names and values reach the page only through textContent, never as markup.

export const byId = (id) => document.getElementById(id);

export function html(tag, className = "", ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

export function svg(tag, attributes = {}, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

// Leaving what has not changed alone keeps selections, clicks and open menus alive.
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

export function setChildren(element, children) {
  for (const child of [...element.children]) if (!children.includes(child)) child.remove();
  children.forEach((child, index) => {
    if (element.children[index] !== child) element.insertBefore(child, element.children[index] ?? null);
  });
}

const shown = new WeakMap();

export function fill(element, data, build) {
  const key = JSON.stringify(data);
  if (shown.get(element) === key) return;
  shown.set(element, key);
  element.replaceChildren(...build(data));
}

// Pairs of a word and what it stands for, as the children of a <dl>.
export const terms = (pairs) =>
  pairs.flatMap(([word, ...rest]) => [html("dt", "", word), html("dd", "", ...rest)]);

export function button(className, onclick, ...children) {
  return Object.assign(html("button", className, ...children), { onclick });
}

export const whole = (number) => Math.round(number).toLocaleString("en");
export const seconds = (time) => `${time.toFixed(2)} s`;

// An estimate shows no more digits than a sample can give.
export const headcount = (count, exact) => (exact ? whole(count) : `~${whole(+count.toPrecision(2))}`);
