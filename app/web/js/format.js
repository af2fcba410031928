// Numbers and jobs in words.

export const number = (value) => value.toLocaleString("en");

export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

export const capitalised = (text) => text[0].toUpperCase() + text.slice(1);

export function bytes(size) {
  const units = ["bytes", "kB", "MB", "GB", "TB"];
  const power = Math.min(Math.floor(Math.log10(size || 1) / 3), units.length - 1);
  const value = size / 1000 ** power;
  return `${value.toFixed(power && value < 10 ? 1 : 0)}\u00a0${units[power]}`;
}

export function duration(seconds) {
  if (seconds < 90) return `${Math.max(1, Math.round(seconds))} s`;
  if (seconds < 5400) return `${Math.round(seconds / 60)} min`;
  return `${(seconds / 3600).toFixed(1)} h`;
}

/** Such as 1:07.25. */
export function clock(seconds) {
  const hundredths = Math.round(seconds * 100);
  const rest = ((hundredths % 6000) / 100).toFixed(2).padStart(5, "0");
  return `${Math.floor(hundredths / 6000)}:${rest}`;
}

export function moment(time) {
  const date = new Date(time);
  const today = date.toDateString() === new Date().toDateString();
  return date.toLocaleString(undefined, today ? { timeStyle: "short" } : { dateStyle: "medium" });
}

/** Joins the parts that are there. */
export const dotted = (...parts) => parts.filter(Boolean).join(" · ");

export function settings({ method, preset, regions, layers, start, end, max_fps: rate }) {
  const layered = layers ? count(layers, "layer") : "layers";
  return dotted(
    capitalised(preset),
    method === "regions" ? count(regions, "region") : layered,
    (start || end) && `${clock(start ?? 0)} to ${end ? clock(end) : "the end"}`,
    rate && `at most ${count(rate, "frame")} a second`,
  );
}

const PHASES = {
  waiting: "Starting",
  fetch: "Fetching the video",
  track: "Tracking",
  finish: "Merging and writing",
  export: "Exporting",
  store: "Storing",
  done: "Done",
};

/** What a job is doing, or how it ended. */
export function state({ status, progress, queue_position: position }) {
  if (status === "running") return PHASES[progress.phase];
  if (status === "queued" && position > 1) return `Queued behind ${count(position - 1, "job")}`;
  return status === "succeeded" ? "Finished" : capitalised(status);
}
