// Levels of detail, as look-up tables over the stored ids. They equal the service's own levels.

export class Hierarchy {
  #manifest;
  #groups = new Map();
  #colours = null;

  constructor(manifest) {
    this.#manifest = manifest;
    const counts = manifest.shots.map((shot) => shot.regions);
    /** The number of regions in a frame that stands for the stored level. */
    this.finest = Math.max(1, Math.round(counts.reduce((a, b) => Math.max(a, b))));
    const merges = manifest.shots.some((shot) => shot.merges.kept.length);
    this.coarsest = merges ? Math.min(2, this.finest) : this.finest;
    this.setLevel(this.finest);
  }

  setLevel(regions) {
    /** As the API's `regions`: null for the stored level. */
    this.level = regions < this.finest ? regions : null;
    this.#groups.clear();
    this.#colours = null;
    for (const { regions: stored, merges } of this.level ? this.#manifest.shots : []) {
      // Backwards, so that what `kept` ends up in is known before it is needed.
      for (let step = stepsTo(regions, [stored, ...merges.regions]) - 1; step >= 0; step--) {
        this.#groups.set(merges.absorbed[step], this.groupOf(merges.kept[step]));
      }
    }
  }

  /** The id at this level of the region that a stored one is part of. */
  groupOf(id) {
    return this.#groups.get(id) ?? id;
  }

  /** The stored ids that make up a region of this level, in any frame. */
  membersOf(group) {
    return this.#manifest.regions.id.filter((id) => this.groupOf(id) === group);
  }

  /** How many regions of this level hold any of these stored ones. */
  countAmong(ids) {
    return new Set([...ids].map((id) => this.groupOf(id))).size;
  }

  /** A region's mean [r, g, b] over its life. */
  colourOf(group) {
    this.#colours ??= this.#sum((colour) => colour);
    const [area, ...sums] = this.#colours.get(group);
    return sums.map((sum) => Math.round(sum / area));
  }

  /** The regions of this level that consist mostly of these stored ones. */
  mostlyOf(ids) {
    const sums = this.#sum((_, id) => [ids.has(id) ? 1 : 0]);
    return [...sums].filter(([, [area, inside]]) => inside > area / 2).map(([group]) => group);
  }

  /** For each region of this level: its area, then its parts' values weighted by their areas. */
  #sum(values) {
    const { id: ids, area, colour } = this.#manifest.regions;
    const sums = new Map();
    ids.forEach((id, row) => {
      const before = sums.get(this.groupOf(id));
      const terms = [1, ...values(colour[row], id)];
      sums.set(
        this.groupOf(id),
        terms.map((term, i) => term * area[row] + (before?.[i] ?? 0)),
      );
    });
    return sums;
  }
}

/** The first place in `counts` that is nearest to `regions`. */
function stepsTo(regions, counts) {
  const miss = (step) => Math.abs(counts[step] - regions);
  return counts.reduce((best, _, step) => (miss(step) < miss(best) ? step : best), 0);
}
