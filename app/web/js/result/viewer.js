// Source and result side by side: ties together the player, the level of detail and the matte.

import { $, setText } from "../dom.js";
import * as format from "../format.js";
import { Frames } from "./frames.js";
import { Hierarchy } from "./hierarchy.js";
import { paintedSize } from "./label-map.js";
import { Matte } from "./matte.js";
import { Panes } from "./panes.js";
import { startPlayer } from "./player.js";
import { startPointer } from "./pointer.js";

/** Returns what the export form needs: `{root, hierarchy, matte}`. */
export function startViewer(root, id, manifest, signal) {
  const frames = new Frames(id, manifest, signal);
  const hierarchy = new Hierarchy(manifest);
  const matte = new Matte(id);
  const panes = new Panes(root, manifest, hierarchy, matte);
  const look = () => $("#look :checked", root).value;
  let frame = null;
  let pointer = null;
  let marked = 0;
  /** What the click that began a drag did: true if it added, false if it removed. */
  let adding = null;

  const groupAt = (point) => (frame && point ? hierarchy.groupOf(frame.labels.idAt(point)) : 0);
  const partsOf = (group) =>
    frame.labels.regions.filter(({ id }) => hierarchy.groupOf(id) === group);

  function draw() {
    if (!frame) return;
    panes.drawPictures(frame, look());
    drawMarks();
  }

  function drawMarks() {
    marked = groupAt(pointer);
    panes.drawMarks(frame, look(), marked);
    setText($("#pointed", root), marked ? describe(marked) : "");
  }

  function describe(group) {
    const parts = partsOf(group);
    const share = parts.reduce((sum, { area }) => sum + area, 0) / frame.labels.places.length;
    const picked = parts.filter(({ id }) => matte.ids.has(id)).length;
    const state = picked === parts.length ? "in" : picked ? "partly in" : "not in";
    return `Region ${group}, ${(100 * share).toFixed(1)}% of the frame, ${state} the matte`;
  }

  function style() {
    if (look() !== "cartoon") return null;
    return { view: "cartoon", ...(hierarchy.level && { regions: hierarchy.level }) };
  }

  const player = startPlayer(root, manifest, {
    signal,
    load: (index) => frames.load(index, style()),
    show(loaded) {
      frame = loaded;
      draw();
    },
  });

  function pick(point, extend) {
    const group = groupAt(point);
    const add = group ? !matte.ids.has(frame.labels.idAt(point)) : null;
    if (!extend) adding = add;
    if (!group || add !== adding) return;
    player.pause();
    matte.set(hierarchy.membersOf(group), add, frame, extend && matte.canUndo);
  }

  startPointer(root, paintedSize(manifest), {
    point(point, byKeyboard) {
      pointer = point;
      if (groupAt(pointer) !== marked) drawMarks();
      if (byKeyboard && marked)
        setText($("#spoken", root), `${describe(marked)}, ${whereIs(point, frame.labels)}`);
    },
    toggle: (point) => pick(point, false),
    spread: (point) => pick(point, true),
    neighbour(point, direction) {
      if (!frame) return point;
      const inView = new Set(frame.labels.regions.map(({ id }) => hierarchy.groupOf(id)));
      const groups = [...inView];
      const next = groups.at((groups.indexOf(groupAt(point)) + direction) % groups.length);
      const { x, y } = partsOf(next).reduce((a, b) => (b.area > a.area ? b : a));
      return { x, y };
    },
  });

  function restyle() {
    draw();
    if (style()) player.refresh();
  }

  $("#look", root).addEventListener("change", restyle);
  startLevelSlider(root, hierarchy, restyle);
  startMatteControls(root, matte, hierarchy, manifest);
  matte.addEventListener("change", draw);
  placeTicks(
    $("#cuts", root),
    manifest.shots.slice(1).map((shot) => shot.first_frame),
    manifest,
  );
  return { root, hierarchy, matte };
}

function startLevelSlider(root, hierarchy, onChange) {
  const slider = $("#level", root);
  const { coarsest: min, finest: max } = hierarchy;
  const update = () => {
    hierarchy.setLevel(slider.valueAsNumber);
    slider.ariaValueText = format.count(slider.valueAsNumber, "region");
    setText($("#level-text", root), slider.ariaValueText);
    onChange();
  };
  Object.assign(slider, { min, max, value: max, disabled: min === max });
  slider.addEventListener("input", update);
  update();
}

function startMatteControls(root, matte, hierarchy, manifest) {
  const perShot = manifest.shots.length > 1 ? " A pick holds until the next cut." : "";
  const update = () => {
    const text = matte.ids.size
      ? `Matte: ${format.count(hierarchy.countAmong(matte.ids), "region")} picked.${perShot}`
      : "Click or drag over regions, on any frame, to build a matte.";
    setText($("#matte-text", root), text);
    // Not `disabled`, which would drop the keyboard's focus.
    $("#undo", root).ariaDisabled = !matte.canUndo;
    $("#clear", root).ariaDisabled = !matte.ids.size;
    placeTicks($("#picked-frames", root), [...matte.frames], manifest);
  };
  $("#undo", root).addEventListener("click", () => matte.undo());
  $("#clear", root).addEventListener("click", () => matte.clear());
  root.addEventListener("keydown", (event) => event.key === "z" && matte.undo());
  matte.addEventListener("change", update);
  $("#level", root).addEventListener("input", update);
  update();
}

function placeTicks(track, frames, { frame_count: count }) {
  const ticks = frames.map((frame) => {
    const tick = document.createElement("span");
    tick.style.left = `${(100 * frame) / Math.max(1, count - 1)}%`;
    return tick;
  });
  track.replaceChildren(...ticks);
}

function whereIs({ x, y }, { width, height }) {
  const row = ["top", "middle", "bottom"][Math.floor((3 * y) / height)];
  return `${row} ${["left", "centre", "right"][Math.floor((3 * x) / width)]}`;
}
