// What a click or a drag on the picture means. A plain click only ever selects.

import { ask } from "./api.js";
import { $, decimal } from "./dom.js";
import { guarded, inquire, tell } from "./notices.js";
import { Viewer } from "./viewer.js";

const TOOLS = {
  select: { hint: "" },
  several: { hint: "Drag a box round the outlines to select, or click them one by one.", span: "box" },
  add: { hint: "Click a missed object." },
  example: { hint: "Click an object to count those like it. Click more for other sorts." },
  region: { hint: "Drag a box to count in.", span: "box" },
  ruler: { hint: "Click a disc of known diameter, or drag a line of known length.", span: "line" },
};
const SCALE_DIGITS = 6;

export class Tools {
  current = "select";

  constructor(session, editing) {
    Object.assign(this, { session, editing });
    this.viewer = new Viewer($("picture"), {
      click: guarded((point, event) => this.#click(point, event)),
      span: guarded((from, to) => this.#span(from, to)),
      reshape: (fieldsOf) => editing.alter(fieldsOf),
      spanShape: (event) => TOOLS[this.current].span ?? (event.shiftKey && "box"),
    });
    for (const name of Object.keys(TOOLS)) $(`tool-${name}`).onclick = () => this.choose(name);
    $("tool-ruler").disabled = Boolean(session.folder.calibration);
    this.choose("select");
  }

  choose(tool) {
    if ($(`tool-${tool}`).disabled) return;
    this.current = tool;
    for (const name of Object.keys(TOOLS)) $(`tool-${name}`).ariaPressed = name === tool;
    $("tool-hint").textContent = TOOLS[tool].hint;
  }

  // Clicking an outline or a row selects it alone, or adds it to the selection or takes it out.
  pick(id, together) {
    const ids = new Set(together ? this.session.selection : []);
    if (id && !ids.delete(id)) ids.add(id);
    this.session.select(ids);
  }

  async #click(point, { shiftKey, ctrlKey, metaKey }) {
    const { session, viewer } = this;
    const [[x, y], { width, height }] = [point, session.picture];
    const inside = x >= -0.5 && y >= -0.5 && x < width - 0.5 && y < height - 0.5;
    const outline = session.tab === "inspect" ? undefined : viewer.outlineAt(session.items, point);
    if (inside && this.current === "example") return this.#addExample(point);
    if (inside && this.current === "ruler") return this.#scaleFromDisc(point, outline);
    if (inside && (this.current === "add" || shiftKey)) return this.editing.add(point, viewer.outlineAt(session.compared, point));
    this.pick(outline?.id, ctrlKey || metaKey || this.current === "several");
  }

  async #span(from, to) {
    const { session } = this;
    const [[left, right], [top, bottom]] = [0, 1].map((axis) => [from[axis], to[axis]].sort((p, q) => p - q));
    if (this.current === "ruler") return this.#setScale("The length of this line", Math.hypot(right - left, bottom - top));
    if (this.current === "region") return this.#addRegion(left, top, right, bottom);
    const within = session.items.filter(({ outline: { cx, cy } }) => cx >= left && cx <= right && cy >= top && cy <= bottom);
    session.select([...session.selection, ...within.map((item) => item.outline.id)]);
  }

  #addRegion(left, top, right, bottom) {
    const { settings, picture } = this.session;
    const edge = (value, side) => Math.min(side, Math.max(0, Math.round(value + 0.5)));
    const [x, y] = [edge(left, picture.width), edge(top, picture.height)];
    const [width, height] = [edge(right, picture.width) - x, edge(bottom, picture.height) - y];
    if (width && height) settings.set({ regions: [...settings.values.regions, [x, y, width, height]] });
    this.choose("select");
  }

  // Examples lie in one image, as the command's points do. The server tries a point before it is kept.
  async #addExample(point) {
    const { settings, name } = this.session;
    const withPoint = () => {
      const earlier = settings.values.exampleImage === name ? settings.values.examples : [];
      return { examples: [...earlier, point.map(Math.round)], exampleImage: name };
    };
    await ask("view", {}, { image: name, settings: settings.query(withPoint()) });
    settings.set(withPoint());
  }

  async #scaleFromDisc([x, y], outline) {
    const [disc] = outline ? [outline] : await ask("snap", { name: this.session.name, x, y });
    if (!disc) return tell("hint", "There is no disc here. Click one, or drag a line.");
    this.session.select([disc.id]);
    await this.#setScale("The diameter of this disc", 2 * Math.sqrt(disc.a * disc.b));
  }

  async #setScale(what, pixels) {
    const check = (text) => !(decimal(text) > 0) && "Type a number above 0.";
    const typed = await inquire(`${what} (${pixels.toFixed(1)} px), in millimetres`, { check });
    if (typed) this.session.settings.set({ scale: String(Number((decimal(typed) / pixels).toPrecision(SCALE_DIGITS))) });
    this.choose("select");
  }
}
