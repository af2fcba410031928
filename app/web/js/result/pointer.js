// Pointing at pixels of the pictures, by mouse, touch or keyboard.

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const STEPS_ACROSS = 100;
const SHIFT_FACTOR = 5;

/**
 * Points are painted pixels, `{x, y}`. The calls are:
 * - `point(point, byKeyboard)`, with null when the pointer leaves;
 * - `toggle(point)` on a click, and `spread(point)` as the mouse is dragged on from it;
 * - `neighbour(point, direction)`, which gives a point in the next or the previous region.
 */
export function startPointer(root, { width, height }, { point, toggle, spread, neighbour }) {
  const clamp = (value, size) => Math.min(size - 1, Math.max(0, Math.floor(value)));
  const inside = (x, y) => ({ x: clamp(x, width), y: clamp(y, height) });
  let cursor = inside(width / 2, height / 2);
  let dragging = false;
  let touched = false;

  function moveCursor(to, byKeyboard) {
    cursor = to;
    root.style.setProperty("--x", (cursor.x + 0.5) / width);
    root.style.setProperty("--y", (cursor.y + 0.5) / height);
    root.classList.toggle("by-keyboard", byKeyboard);
    point(cursor, byKeyboard);
  }

  function under({ currentTarget, clientX, clientY }) {
    const box = currentTarget.getBoundingClientRect();
    return inside(
      ((clientX - box.x) / box.width) * width,
      ((clientY - box.y) / box.height) * height,
    );
  }

  function onKey(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const direction = { n: 1, p: -1 }[event.key.toLowerCase()];
    if (event.key in ARROWS) {
      const stride = (Math.max(width, height) / STEPS_ACROSS) * (event.shiftKey ? SHIFT_FACTOR : 1);
      const [dx, dy] = ARROWS[event.key].map((unit) => unit * Math.round(stride));
      moveCursor(inside(cursor.x + dx, cursor.y + dy), true);
    } else if (direction) {
      moveCursor(neighbour(cursor, direction), true);
    } else if (event.key === "Enter" || event.key === " ") {
      toggle(cursor);
      moveCursor(cursor, true);
    } else {
      return;
    }
    event.preventDefault();
  }

  const listeners = {
    keydown: onKey,
    focus: (event) => event.target.matches(":focus-visible") && moveCursor(cursor, true),
    blur: () => point(null),
    pointerleave: () => point(null),
    pointerdown(event) {
      // A finger may be about to scroll, so it picks only by a tap.
      touched = event.pointerType === "touch";
      dragging = !touched && event.button === 0;
      if (dragging) toggle(under(event));
    },
    click: (event) => touched && toggle(under(event)),
    pointermove(event) {
      if (event.pointerType === "touch") return;
      moveCursor(under(event), false);
      if (dragging && event.buttons === 1) spread(cursor);
    },
  };
  for (const picture of root.querySelectorAll(".picture")) {
    for (const listener of Object.entries(listeners)) picture.addEventListener(...listener);
    picture.addEventListener("pointerenter", (event) => (dragging &&= event.buttons === 1));
    picture.addEventListener("pointerup", () => (dragging = false));
  }
}
