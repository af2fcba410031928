// The regions that the user has picked. They are held as stored ids, so a thing that is picked in
// one click at a coarse level stays picked, and can be trimmed at a finer one.

export class Matte extends EventTarget {
  /** The picked stored ids. */
  ids = new Set();
  /** Each edit is a list of `{id, add}`, with `frame`, `x` and `y` if the region was in view. */
  #edits;
  #decisions;
  #stored;

  constructor(jobId) {
    super();
    this.#stored = `segcore.matte.v1.${jobId}`;
    this.#edits = JSON.parse(sessionStorage.getItem(this.#stored)) ?? [];
    this.#replay();
  }

  get canUndo() {
    return this.#edits.length > 0;
  }

  /** The frames on which regions were picked or removed. */
  get frames() {
    return new Set(this.request().clicks.map((click) => click.frame));
  }

  /** Adds or removes stored ids. With `extend`, one undo takes back this and the edit before. */
  set(ids, add, { index: frame, labels }, extend) {
    const inView = new Map(labels.regions.map((region) => [region.id, region]));
    const edit = ids.map((id) =>
      inView.has(id) ? { id, add, frame, ...labels.toResult(inView.get(id)) } : { id, add },
    );
    this.#edits.push([...(extend ? this.#edits.pop() : []), ...edit]);
    this.#changed();
  }

  /** An empty edit wipes out those before it, so that clearing can be undone too. */
  clear() {
    if (!this.ids.size) return;
    this.#edits.push([]);
    this.#changed();
  }

  undo() {
    this.#edits.pop();
    this.#changed();
  }

  /** The `ids` and `clicks` of a matte export at the stored level. */
  request() {
    const decisions = [...this.#decisions.values()];
    const clicks = decisions.filter((decision) => "frame" in decision);
    return {
      ids: decisions
        .filter((decision) => decision.add && !("frame" in decision))
        .map(({ id }) => id),
      clicks: clicks.map(({ frame, x, y, add }) => ({ frame, x, y, add })),
    };
  }

  #replay() {
    const start = this.#edits.findLastIndex((edit) => !edit.length) + 1;
    const decisions = this.#edits.slice(start).flat();
    this.#decisions = new Map(decisions.map((decision) => [decision.id, decision]));
    this.ids = new Set([...this.#decisions.values()].filter(({ add }) => add).map(({ id }) => id));
  }

  #changed() {
    this.#replay();
    this.dispatchEvent(new Event("change"));
    sessionStorage.setItem(this.#stored, JSON.stringify(this.#edits));
  }
}
