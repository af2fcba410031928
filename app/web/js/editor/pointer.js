// Clicks and boxes on the picture, by mouse, touch or keyboard, in the result's pixels.

import { $ } from "../dom.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const STEPS_ACROSS = 100;
const SHIFT_FACTOR = 5;
/** On the screen. A shorter drag is a click by an unsteady hand. */
const LEAST_DRAG = 8;

/** Places an element on a point `{x, y}` or a box `{left, top, width, height}` of the picture. */
export function place(mark, { x, y, left = x + 0.5, top = y + 0.5, width, height }, size) {
  const percent = (value, whole) => (value === undefined ? "" : `${(100 * value) / whole}%`);
  Object.assign(mark.style, {
    left: percent(left, size.width),
    top: percent(top, size.height),
    width: percent(width, size.width),
    height: percent(height, size.height),
  });
  return mark;
}

const boxBetween = (a, b) => ({
  left: Math.min(a.x, b.x),
  top: Math.min(a.y, b.y),
  width: Math.abs(a.x - b.x) + 1,
  height: Math.abs(a.y - b.y) + 1,
});

/** While `enabled()`, it calls `click(point, removes)` and `box(box)`. */
export function startPointer(root, size, { enabled, click, box }) {
  const picture = $("#picture", root);
  const outline = $("#dragged", root);
  const clamp = (value, side) => Math.min(side - 1, Math.max(0, Math.floor(value)));
  const inside = (x, y) => ({ x: clamp(x, size.width), y: clamp(y, size.height) });
  let cursor = inside(size.width / 2, size.height / 2);
  /** The pointer event that began a drag. */
  let pressed = null;
  /** The first corner of the box that is being drawn. */
  let corner = null;

  function move(to, byKeyboard) {
    cursor = to;
    place($(".cursor", root), cursor, size);
    root.classList.toggle("by-keyboard", byKeyboard);
    outline.hidden = !corner;
    if (corner) place(outline, boxBetween(corner, cursor), size);
  }

  function under({ clientX, clientY }) {
    const { x, y, width, height } = picture.getBoundingClientRect();
    return inside(((clientX - x) / width) * size.width, ((clientY - y) / height) * size.height);
  }

  function abandon() {
    pressed = corner = null;
    outline.hidden = true;
  }

  function endBox() {
    box(boxBetween(corner, cursor));
    abandon();
  }

  const keys = {
    Enter: () => click(cursor, false),
    Delete: () => click(cursor, true),
    Backspace: () => click(cursor, true),
    b: () => (corner ? endBox() : (corner = cursor)),
    Escape: abandon,
  };

  const listeners = {
    keydown(event) {
      const { key, shiftKey } = event;
      if (event.ctrlKey || event.metaKey || event.altKey || !(key in ARROWS || key in keys)) return;
      event.preventDefault();
      keys[key]?.();
      const stride = Math.ceil(Math.max(size.width, size.height) / STEPS_ACROSS);
      const [dx, dy] = (ARROWS[key] ?? [0, 0]).map((u) => u * stride * (shiftKey ? SHIFT_FACTOR : 1));
      move(inside(cursor.x + dx, cursor.y + dy), true);
    },
    focus: () => picture.matches(":focus-visible") && move(cursor, true),
    contextmenu: (event) => event.preventDefault(),
    pointerdown(event) {
      pressed = event;
      picture.setPointerCapture(event.pointerId);
    },
    pointermove(event) {
      if (pressed?.button !== 0) return;
      const distance = Math.hypot(event.clientX - pressed.clientX, event.clientY - pressed.clientY);
      corner = distance >= LEAST_DRAG ? under(pressed) : null;
      move(under(event), false);
    },
    pointerup(event) {
      if (!pressed) return;
      if (corner) return endBox();
      move(under(pressed), false);
      click(cursor, pressed.button === 2 || event.altKey);
      abandon();
    },
    // A finger has begun to scroll the page.
    pointercancel: abandon,
  };
  for (const [type, listener] of Object.entries(listeners)) {
    picture.addEventListener(type, (event) => enabled() && listener(event));
  }
}
