// Building elements. Strings only ever become text nodes, so that users' text stays text.

/** @typedef {Node | string | false | undefined} Child */

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @type {(parent: HTMLElement, ...children: Child[]) => void} */
export function fill(parent, ...children) {
  parent.replaceChildren(...children.filter((child) => child !== false && child !== undefined));
}

/**
 * @param {string} selector A tag and its classes, such as `div.line.current`.
 * @param {Child[]} children
 */
export function make(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  fill(element, ...children);
  return element;
}

/** @type {(selector: string, action: () => void, ...children: Child[]) => HTMLElement} */
export function clickable(selector, action, ...children) {
  const element = make(selector, ...children);
  element.onclick = action;
  return element;
}

/** @type {(text: string, colour: string) => HTMLElement} */
export function chip(text, colour) {
  const element = make("span.chip", text);
  element.style.background = colour;
  return element;
}
