// One image's outlines: the model's until the first correction, and from then on the user's labels.

const same = (p, q) =>
  p.label === q.label && ["cx", "cy", "a", "b", "theta"].every((key) => Math.abs(p[key] - q[key]) < 2e-5);

export const diameter = (outline) => 2 * Math.sqrt(outline.a * outline.b);

export class Sheet {
  #past = [];
  #future = [];

  constructor(record, send) {
    Object.assign(this, { name: record.image, width: record.width, height: record.height, send });
    this.found = record.ellipses;
    this.labels = record.labels?.outlines ?? null;
    this.reviewed = record.labels?.reviewed ?? false;
    this.filter = { threshold: 0, smallest: 0, largest: Infinity };
  }

  #inRange = (outline) => diameter(outline) >= this.filter.smallest && diameter(outline) <= this.filter.largest;

  get proposed() {
    return this.found.filter((outline) => outline.score >= this.filter.threshold && this.#inRange(outline));
  }

  // The size range only hides labels; it never removes them.
  get shown() {
    return this.labels?.filter(this.#inRange) ?? this.proposed;
  }

  edit({ add = [], remove = [] }) {
    this.#apply({ add, remove });
    this.#past.push({ add, remove });
    this.#future = [];
  }

  undo() {
    this.#reverse(this.#past, this.#future);
  }

  redo() {
    this.#reverse(this.#future, this.#past);
  }

  get canUndo() {
    return this.#past.length > 0;
  }

  setReviewed(reviewed) {
    this.reviewed = reviewed;
    this.#apply({ add: [], remove: [], reviewed });
  }

  // Take over what the server holds, which includes other tabs' changes.
  adopt({ outlines, reviewed }) {
    const mine = this.labels ?? [];
    this.labels = outlines.map((outline, row) => (mine[row] && same(mine[row], outline) ? mine[row] : outline));
    this.reviewed = reviewed;
  }

  #reverse(from, to) {
    const last = from.pop();
    if (!last) return;
    to.push({ add: last.remove, remove: last.add });
    this.#apply(to.at(-1));
  }

  #apply(change) {
    const start = this.labels ? [] : this.proposed;
    const gone = new Set(change.remove);
    const kept = (this.labels ?? start).filter(
      (outline) => !gone.has(outline) && !change.remove.some((other) => same(other, outline)),
    );
    this.labels = [...kept, ...change.add];
    this.send({ ...change, start });
  }
}
