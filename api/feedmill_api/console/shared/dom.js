// Elements are built from text nodes alone, so that nothing a user wrote can become markup.

const nodes = (children) => children.flat(Infinity).filter((child) => child || child === 0);

/** An element. `onclick` and the like are listeners; a false or missing attribute or child is left out. */
export function h(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...nodes(children));
  return element;
}

export const box = (style, ...children) => h("div", { class: style }, children);

/** Replace an element's children. The keyboard stays on the one control that has the same words. */
export function fill(element, ...children) {
  const focused = element.contains(document.activeElement) && document.activeElement;
  element.replaceChildren(...nodes(children));
  if (!focused) return;
  const same = (each) => each.textContent === focused.textContent;
  const [twin, another] = [...element.querySelectorAll(focused.tagName)].filter(same);
  if (!another) twin?.focus({ preventScroll: true });
}
