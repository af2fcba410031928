// Under the slider: the cuts, and for each object its prompts and the frames where it was tracked.

import { $, element, syncRows } from "../dom.js";
import { promptedFrames } from "./objects.js";

export function startTimeline({ root, manifest, objects, player }) {
  const percent = (frames) => `${(100 * frames) / Math.max(1, manifest.frame_count - 1)}%`;

  function at(frame, tag, properties) {
    const mark = element(tag, properties);
    mark.style.left = percent(frame);
    return mark;
  }

  function updateLane(lane, { id: name }) {
    const object = objects.named(name);
    lane.style.setProperty("--object", `rgb(${objects.colourOf(object)})`);
    lane.dataset.state = object.state;
    const frames = [...promptedFrames(object)].sort((a, b) => a - b);
    const shown = JSON.stringify([object.frames, frames]);
    if (lane.dataset.shown === shown) return;
    lane.dataset.shown = shown;
    const stretches = object.frames.map(([first, last]) => {
      const title = `${name} is in frames ${first} to ${last}`;
      const stretch = at(first, "span", { className: "stretch", title });
      stretch.style.width = percent(last - first);
      return stretch;
    });
    const prompts = frames.map((frame) => {
      const title = `Prompts for ${name} on frame ${frame}`;
      const onclick = () => {
        objects.select(name);
        player.seek(frame);
      };
      return at(frame, "button", { className: "prompt", title, ariaLabel: title, onclick });
    });
    lane.replaceChildren(...stretches, ...prompts);
  }

  function update() {
    const lanes = objects.all.map(({ name }) => ({ id: name }));
    syncRows($("#lanes", root), lanes, () => element("li"), updateLane);
  }

  const cuts = manifest.shots
    .slice(1)
    .map(({ first_frame: frame }) => at(frame - 0.5, "span", { title: `Cut before frame ${frame}` }));
  $("#cuts", root).replaceChildren(...cuts);
  objects.addEventListener("change", update);
  update();
}
