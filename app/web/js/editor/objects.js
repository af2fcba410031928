// A job's objects. Every edit is saved with the job at once, so nothing lives only in this tab.

import { call, jobPath } from "../api.js";

const POLL_MS = 400;
const RETRY_MS = 2000;
const NO_PROMPTS = { clicks: [], boxes: [], masks: [], tracker: "auto" };
const KINDS = ["clicks", "boxes", "masks"];
const COLOURS = [
  [255, 45, 125],
  [0, 190, 255],
  [255, 190, 0],
  [60, 215, 110],
  [170, 110, 255],
  [255, 110, 40],
];

/** The frames that have a prompt. */
export const promptedFrames = ({ prompts }) =>
  new Set(KINDS.flatMap((kind) => prompts[kind].map(({ frame }) => frame)));

/** Whether any prompt shows some of the object. */
export const isMarked = ({ prompts: { clicks, boxes, masks } }) =>
  boxes.length + masks.length > 0 || clicks.some(({ add }) => add);

export const withoutFrame = (prompts, frame) => ({
  ...prompts,
  ...Object.fromEntries(KINDS.map((k) => [k, prompts[k].filter((each) => each.frame !== frame)])),
});

/** Fires `change` after any change, and `masks` after one that can change the picture. */
export class Objects extends EventTarget {
  /** The service's views of them, oldest first, with the edits that are on their way to it. */
  all = [];
  #id;
  #signal;
  #selected = null;
  #history = [];
  #writes = Promise.resolve();
  #pending = 0;
  #edits = 0;
  #drawn = "";
  #timer;

  constructor(id, signal) {
    super();
    this.#id = id;
    this.#signal = signal;
    // Another tab may have changed them.
    addEventListener("focus", () => this.#poll(), { signal });
    addEventListener("beforeunload", (event) => this.#pending && event.preventDefault(), { signal });
  }

  get selected() {
    return this.named(this.#selected) ?? this.all.at(-1);
  }

  /** Those that have masks, which may be older than their prompts. */
  get tracked() {
    return this.all.filter(({ revision }) => revision > 0);
  }

  /** Changes whenever any stored mask may have. */
  get version() {
    return this.tracked.map((each) => [each.name, each.revision, each.created_at]).join();
  }

  get canUndo() {
    return this.#history.length > 0;
  }

  named(name) {
    return this.all.find((object) => object.name === name);
  }

  colourOf(object) {
    return COLOURS[this.all.indexOf(object) % COLOURS.length];
  }

  path(name, rest = "") {
    return `/objects/${encodeURIComponent(name)}${rest}`;
  }

  select(name) {
    this.#selected = name;
    this.#announce();
  }

  /** Changes the selected object's prompts by `change(prompts)`, or makes the first object. */
  edit(change, frame) {
    const { name, prompts } = this.selected ?? { name: this.#freeName(), prompts: NO_PROMPTS };
    this.#history.push({ name, prompts, frame });
    return this.#save(name, change(prompts), false);
  }

  /** Returns `{frame, saved}`: where the last edit was made, and the promise of its undoing. */
  undo() {
    const { name, prompts, frame } = this.#history.pop();
    return { frame, saved: this.#save(name, prompts, false) };
  }

  add() {
    return this.#save(this.#freeName(), NO_PROMPTS, false);
  }

  track({ name, prompts }) {
    return this.#save(name, prompts, true, this.selected.name);
  }

  async rename({ name, prompts, revision }, newName) {
    if (this.named(newName)) throw new Error(`There is already an object called ${newName}.`);
    await this.#save(newName, prompts, revision > 0 && isMarked({ prompts }));
    for (const edit of this.#history) if (edit.name === name) edit.name = newName;
    await this.remove(name);
  }

  remove(name) {
    this.#history = this.#history.filter((edit) => edit.name !== name);
    this.all = this.all.filter((object) => object.name !== name);
    return this.#write("DELETE", name);
  }

  /** Resolves once every edit so far has reached the service, or failed to. */
  saved() {
    return this.#writes;
  }

  async refresh() {
    const edits = this.#edits;
    const { items } = await call("GET", jobPath(this.#id, "/objects"), { signal: this.#signal });
    if (this.#pending || edits !== this.#edits) return;
    this.all = items;
    this.#announce();
    if (items.some(({ state }) => state === "tracking")) this.#pollIn(POLL_MS);
  }

  #save(name, prompts, track, select = name) {
    const old = this.named(name);
    const state = track ? "tracking" : "untracked";
    const object = { name, revision: 0, frames: [], ...old, prompts, state, job: null };
    this.all = old ? this.all.with(this.all.indexOf(old), object) : [...this.all, object];
    this.#selected = select;
    return this.#write("PUT", name, { ...prompts, track });
  }

  /** Writes go one at a time, in order. Afterwards the page shows what the service holds. */
  #write(method, name, body) {
    this.#edits++;
    this.#pending++;
    const written = this.#writes
      .then(() => call(method, jobPath(this.#id, this.path(name)), { body }))
      .finally(() => --this.#pending || this.#poll());
    this.#writes = written.catch(() => {});
    this.#announce();
    return written;
  }

  #poll() {
    this.refresh().catch((error) => error.temporary && this.#pollIn(RETRY_MS));
  }

  #pollIn(milliseconds) {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#poll(), milliseconds);
  }

  #freeName() {
    for (let number = 1; ; number++) if (!this.named(`object-${number}`)) return `object-${number}`;
  }

  #announce() {
    this.dispatchEvent(new Event("change"));
    const states = this.all.map(({ name, state, updated_at: time }) => [name, state, time]);
    const drawn = [this.#edits, this.selected?.name, this.version, states].join();
    if (drawn !== this.#drawn) this.dispatchEvent(new Event("masks"));
    this.#drawn = drawn;
  }
}
