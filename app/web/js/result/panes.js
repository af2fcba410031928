// The two pictures, and the marks over them.

import { $ } from "../dom.js";
import { paintedSize } from "./label-map.js";
import { distinctColour, pack, paintFills, paintMarks, paintOutlines } from "./paint.js";

export class Panes {
  #root;
  #hierarchy;
  #matte;

  constructor(root, manifest, hierarchy, matte) {
    this.#root = root;
    this.#hierarchy = hierarchy;
    this.#matte = matte;
    const size = paintedSize(manifest);
    for (const canvas of root.querySelectorAll("canvas")) Object.assign(canvas, size);
    root.style.setProperty("--aspect", manifest.width / manifest.height);
    root.classList.toggle("portrait", manifest.height > manifest.width);
  }

  drawPictures({ source, labels, drawn, style }, look) {
    $("#source", this.#root).getContext("2d").drawImage(source, 0, 0);
    const canvas = $("#painted", this.#root);
    const groups = this.#groups(labels);
    if (style?.view === look && (style.regions ?? null) === this.#hierarchy.level) {
      compose(canvas, drawn, "copy");
    } else if (look === "outlines") {
      paintOutlines(canvas, labels, groups);
      compose(canvas, source, "destination-over");
    } else if (look === "cutout") {
      paintFills(
        canvas,
        labels,
        this.#picked(labels).map((inside) => pack([0, 0, 0], 255 * inside)),
      );
      compose(canvas, source, "source-in");
    } else {
      // Flat colours also stand in for a cartoon, until the service has drawn this level.
      const colourOf = look === "ids" ? distinctColour : (id) => this.#hierarchy.colourOf(id);
      paintFills(
        canvas,
        labels,
        groups.map((id) => (id ? pack(colourOf(id)) : 0)),
      );
    }
  }

  /** `pointedGroup` is 0 when nothing is pointed at. */
  drawMarks({ labels }, look, pointedGroup) {
    const picked = this.#picked(labels);
    const pointed = this.#groups(labels).map((id) => id > 0 && id === pointedGroup);
    const outlined = picked.map((inside) => inside && look !== "cutout");
    paintMarks($("#source-marks", this.#root), labels, picked, pointed, true);
    paintMarks($("#painted-marks", this.#root), labels, outlined, pointed, false);
  }

  #groups(labels) {
    return labels.regions.map(({ id }) => this.#hierarchy.groupOf(id));
  }

  #picked(labels) {
    return labels.regions.map(({ id }) => this.#matte.ids.has(id));
  }
}

function compose(canvas, picture, operation) {
  const context = canvas.getContext("2d");
  context.globalCompositeOperation = operation;
  context.drawImage(picture, 0, 0);
}
