// Scrubbing and playing. Playing keeps to the clock: when frames come slowly, some are skipped.

import { $, reporting, setText } from "../dom.js";
import * as format from "../format.js";
import { coalesced, sleep } from "../time.js";

const FRAMES_IN_FLIGHT = 3;
const TYPED_IN = "input:is([type=text], [type=number]), select, dialog *";
const PRESSED_BY_SPACE = "button, summary, input:is([type=checkbox], [type=file], [type=color])";

/**
 * `load(index, playing)` fetches a frame and `show(frame)` draws it. The player fires `frame` when
 * it has shown one, and `rest` when it stays on one.
 */
export function startPlayer(root, manifest, { load, show, signal }) {
  const slider = $("#frame", root);
  const button = $("#play", root);
  const error = $("#frame-error", root);
  const { frame_count: count, frames, end_time: endTime } = manifest;
  const player = Object.assign(new EventTarget(), { frame: 0 });
  let playing = null;

  function present(frame) {
    show(frame);
    const time = format.clock(frames.time[frame.index]);
    setText($("#time", root), time);
    setText($("#frame-number", root), `frame ${format.number(frame.index)}`);
    slider.ariaValueText = `Frame ${frame.index}, ${time}`;
    player.frame = frame.index;
    player.dispatchEvent(new Event("frame"));
  }

  /** Shows the slider's frame. While it is dragged, only its latest place is fetched. */
  const refresh = coalesced(async () => {
    if (playing) return;
    root.ariaBusy = "true";
    await reporting(error, async () => {
      const frame = await load(slider.valueAsNumber, false);
      if (!playing) present(frame);
    });
    root.ariaBusy = "false";
  });

  function seek(index) {
    pause();
    slider.value = index;
    player.dispatchEvent(new Event("rest"));
    refresh();
  }

  /** Frames are counted on past the end, as the video loops. */
  async function run(stop) {
    const timeOf = (n) => 1000 * (Math.floor(n / count) * endTime + frames.time[n % count]);
    let asked = slider.valueAsNumber;
    let shown = asked;
    let delay = 0;
    const origin = performance.now() - timeOf(asked);
    const now = () => performance.now() - origin;

    async function fetchAndShow() {
      for (;;) {
        const started = now();
        do asked++;
        while (timeOf(asked + 1) <= started + delay);
        const own = asked;
        const frame = await load(own % count, true);
        delay += (now() - started - delay) / 3;
        await sleep(timeOf(own) - now(), stop);
        if (own < shown) continue;
        shown = own;
        slider.value = frame.index;
        present(frame);
      }
    }
    await Promise.all(Array.from({ length: FRAMES_IN_FLIGHT }, fetchAndShow));
  }

  function pause() {
    playing?.abort();
    playing = null;
    button.ariaLabel = "Play";
  }

  async function toggle() {
    if (playing) return seek(player.frame);
    const own = (playing = new AbortController());
    button.ariaLabel = "Pause";
    setText(error, "");
    await reporting(error, () => run(own.signal));
    if (playing === own) pause();
  }

  const step = (frames) => seek(slider.valueAsNumber + frames);
  const keys = { ",": () => step(-1), ".": () => step(1), k: toggle, " ": toggle };
  slider.max = count - 1;
  slider.addEventListener("input", pause);
  button.addEventListener("click", toggle);
  $("#back", root).addEventListener("click", keys[","]);
  $("#forward", root).addEventListener("click", keys["."]);
  const onKey = (event) => {
    const action = keys[event.key.toLowerCase()];
    const taken = event.key === " " && event.target.matches(PRESSED_BY_SPACE);
    if (!action || taken || isTyping(event) || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    action();
  };
  document.addEventListener("keydown", onKey, { signal });
  signal.addEventListener("abort", pause);
  return Object.assign(player, { refresh, seek });
}

export const isTyping = (event) => event.target.matches(TYPED_IN);
