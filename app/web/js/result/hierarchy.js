// Levels of detail, as look-up tables over the stored ids. They equal the service's own levels.
// An hour of video has some 300,000 ids, so the tables are typed arrays.

export class Hierarchy {
  #shots;
  #regions;
  /** By stored id, its id at this level. */
  #groups;
  /** By id at this level, its area and the area-weighted sums of red, green and blue. */
  #sums;

  constructor({ shots, regions }) {
    this.#shots = shots;
    this.#regions = regions;
    this.#groups = new Int32Array((regions.id.at(-1) ?? 0) + 1);
    this.#sums = new Float64Array(4 * this.#groups.length);
    /** The number of regions in a frame that stands for the stored level. */
    this.finest = Math.round(shots.reduce((most, shot) => Math.max(most, shot.regions), 1));
    const merges = shots.some((shot) => shot.merges.kept.length);
    this.coarsest = merges ? Math.min(2, this.finest) : this.finest;
    this.setLevel(this.finest);
  }

  setLevel(regions) {
    /** As the API's `regions`: null for the stored level. */
    this.level = regions < this.finest ? regions : null;
    const groups = this.#groups;
    for (let id = 0; id < groups.length; id++) groups[id] = id;
    for (const shot of this.level ? this.#shots : []) {
      const { kept, absorbed } = shot.merges;
      // Backwards, so that what `kept` ends up in is known before it is needed.
      for (let step = stepsTo(regions, shot) - 1; step >= 0; step--) {
        groups[absorbed[step]] = groups[kept[step]];
      }
    }

    const { id: ids, area, colour } = this.#regions;
    const sums = this.#sums.fill(0);
    for (let row = 0; row < ids.length; row++) {
      const at = 4 * groups[ids[row]];
      sums[at] += area[row];
      for (let i = 0; i < 3; i++) sums[at + 1 + i] += area[row] * colour[row][i];
    }
  }

  /** The id at this level of the region that a stored one is part of. */
  groupOf(id) {
    return this.#groups[id];
  }

  /** The stored ids that make up a region of this level, in any frame. */
  membersOf(group) {
    return this.#regions.id.filter((id) => this.#groups[id] === group);
  }

  /** A region's mean [r, g, b] over its life. */
  colourOf(group) {
    const [area, ...sums] = this.#sums.subarray(4 * group, 4 * group + 4);
    return sums.map((sum) => Math.round(sum / area));
  }

  /** How many regions of this level hold any of these stored ones. */
  countAmong(ids) {
    return new Set([...ids].map((id) => this.#groups[id])).size;
  }

  /** The regions of this level that consist mostly of these stored ones. */
  mostlyOf(ids) {
    const inside = new Map();
    this.#regions.id.forEach((id, row) => {
      const group = this.#groups[id];
      if (ids.has(id)) inside.set(group, (inside.get(group) ?? 0) + this.#regions.area[row]);
    });
    return [...inside.keys()].filter((group) => inside.get(group) > this.#sums[4 * group] / 2);
  }
}

/** The least number of a shot's merges that comes nearest to `regions` in a frame. */
function stepsTo(regions, shot) {
  let best = 0;
  let miss = Math.abs(shot.regions - regions);
  shot.merges.regions.forEach((count, step) => {
    if (Math.abs(count - regions) < miss) [best, miss] = [step + 1, Math.abs(count - regions)];
  });
  return best;
}
