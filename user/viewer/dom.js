// Building and finding elements. Strings only ever become text nodes, never markup.

/** @typedef {Node | string | false | null | undefined} Child */

/** @param {Child[]} children */
const present = (children) => /** @type {(Node | string)[]} */ (children.filter(Boolean));

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {Child[]} children
 */
export function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...present(children));
  return element;
}

/**
 * @param {Element} element
 * @param {Child[]} children
 */
export function fill(element, ...children) {
  const focused = document.activeElement;
  element.replaceChildren(...present(children));
  if (!focused || focused.isConnected) return;
  // The keyboard stays on the button that takes this one's place, or else returns to the graph.
  const heir = [...element.querySelectorAll("button")].find(
    ({ title, textContent }) =>
      textContent === focused.textContent && title === (focused.getAttribute("title") ?? ""),
  );
  (heir ?? byId("graph")).focus({ preventScroll: true });
}

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * @param {string} caption
 * @param {string} title
 * @param {() => void} onClick
 */
export function button(caption, title, onClick) {
  const element = make("button", "", caption);
  element.title = title;
  element.addEventListener("click", onClick);
  return element;
}

/**
 * Sizes a canvas's pixels to its box, clears it, and returns a context that draws in CSS pixels.
 * @param {HTMLCanvasElement} canvas
 * @param {number} width
 * @param {number} height
 */
export function freshContext(canvas, width, height) {
  const across = Math.round(width * devicePixelRatio);
  const down = Math.round(height * devicePixelRatio);
  if (canvas.width !== across || canvas.height !== down) {
    canvas.width = across;
    canvas.height = down;
    canvas.style.width = `${width}px`;
    canvas.style.height = `${height}px`;
  }
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  context.clearRect(0, 0, width, height);
  context.textBaseline = "middle";
  return context;
}

/**
 * Runs `work` at the next frame, once, however often the result is called before then.
 * @param {() => void} work
 */
export function oncePerFrame(work) {
  let waiting = false;
  return () => {
    if (waiting) return;
    waiting = true;
    requestAnimationFrame(() => {
      waiting = false;
      work();
    });
  };
}

/**
 * @param {number} value
 * @param {number} low
 * @param {number} high
 */
export const clamp = (value, low, high) => Math.max(low, Math.min(value, high));

/**
 * Shows the tooltip beside a point of the window, on whichever side has room.
 * @param {number} x
 * @param {number} y
 * @param {Child[]} content
 */
export function showTooltip(x, y, content) {
  const tooltip = byId("tooltip");
  fill(tooltip, ...content);
  tooltip.hidden = false;
  const { width, height } = tooltip.getBoundingClientRect();
  const left = clamp(x + 14, 4, innerWidth - width - 8);
  const top = y + 18 + height < innerHeight ? y + 18 : Math.max(4, y - height - 18);
  tooltip.style.translate = `${Math.round(left)}px ${Math.round(top)}px`;
}

export function hideTooltip() {
  byId("tooltip").hidden = true;
}

/**
 * A small table of figures, each row a caption and its values.
 * @param {(string[] | false)[]} rows
 */
export function figures(rows) {
  const table = make("table", "figures");
  for (const row of rows) {
    if (row) table.append(make("tr", "", ...row.map((text, i) => make(i ? "td" : "th", "", text))));
  }
  return table;
}
