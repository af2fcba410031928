// Scrubbing and playing. No frame is ever skipped: when frames come slowly, playing waits.

import { $, reporting, setText } from "../dom.js";
import * as format from "../format.js";
import { coalesced, sleep } from "../time.js";

const FRAMES_AHEAD = 2;

/** `load(index)` fetches a frame and `show(frame)` draws it. */
export function startPlayer(root, manifest, { load, show, signal }) {
  const slider = $("#frame", root);
  const button = $("#play", root);
  const error = $("#viewer-error", root);
  const { frame_count: count, frames, end_time: endTime } = manifest;
  let playing = null;

  function present(frame) {
    show(frame);
    setText($("#time", root), format.clock(frames.time[frame.index]));
    setText($("#frame-number", root), `frame ${format.number(frame.index)}`);
  }

  function moveSlider(index) {
    slider.value = index;
    slider.ariaValueText = `Frame ${slider.value}, ${format.clock(frames.time[slider.value])}`;
  }

  /** Shows the slider's frame. While it is dragged, only its latest place is fetched. */
  const refresh = coalesced(async () => {
    if (playing) return;
    root.ariaBusy = "true";
    await reporting(error, async () => {
      const frame = await load(slider.valueAsNumber);
      if (!playing) present(frame);
    });
    root.ariaBusy = "false";
  });

  function seek(index) {
    pause();
    moveSlider(index);
    refresh();
  }

  async function run(stop) {
    let due = performance.now();
    for (let index = slider.valueAsNumber; ; index = (index + 1) % count) {
      const loading = load(index);
      // A frame that fails is asked for again in its turn, and reported then.
      for (let i = 1; i <= FRAMES_AHEAD; i++) load((index + i) % count).catch(() => {});
      const frame = await loading;
      due = Math.max(due, performance.now());
      await sleep(due - performance.now(), stop);
      moveSlider(index);
      present(frame);
      due += 1000 * ((frames.time[index + 1] ?? endTime) - frames.time[index]);
    }
  }

  function pause() {
    playing?.abort();
    playing = null;
    button.ariaLabel = "Play";
  }

  async function toggle() {
    if (playing) return seek(slider.valueAsNumber);
    const own = (playing = new AbortController());
    button.ariaLabel = "Pause";
    setText(error, "");
    await reporting(error, () => run(own.signal));
    if (playing === own) pause();
  }

  const step = (frames) => seek(slider.valueAsNumber + frames);
  const keys = { ",": () => step(-1), ".": () => step(1), k: toggle };
  slider.max = count - 1;
  slider.addEventListener("input", () => step(0));
  button.addEventListener("click", toggle);
  $("#back", root).addEventListener("click", keys[","]);
  $("#forward", root).addEventListener("click", keys["."]);
  root.addEventListener("keydown", (event) => {
    if (!event.ctrlKey && !event.metaKey && !event.altKey) keys[event.key.toLowerCase()]?.();
  });
  signal.addEventListener("abort", pause);
  seek(0);
  return { refresh, pause };
}
