// What is open: the image, its two layers, and the selection. The rest of the page draws from this.
//
// The labels are the user's and are saved. The model's outlines are only shown, until a first
// correction makes them the labels. The server counts and measures both.

import { ask, openFolder, request, unreached } from "./api.js";
import { inverse } from "./changes.js";
import { rgb } from "./dom.js";
import { History } from "./history.js";
import { Labels } from "./labels.js";
import { Latest } from "./latest.js";
import { Refused, tell, withdraw } from "./notices.js";
import { levelsOf } from "./painter.js";
import { Settings } from "./settings.js";

const PLAIN = "#fff";
const IGNORED = "#959dab";

export class Session {
  name = null;
  picture = null; // { name, digest, width, height, levels }, once it has arrived
  labels; // null if the image has none, and undefined while that is not known
  items = []; // the outlines in view: { outline, colour, number, size, outermost, dashed }
  compared = []; // the model's, beside the labels
  selection = new Set();
  tab = "objects";
  query = null; // the settings, unless one is mistyped
  #layer = "labels";
  #listeners = [];

  constructor(folder) {
    const update = () => this.update();
    this.folder = folder;
    this.store = new Labels(folder, update);
    this.settings = new Settings(folder, (changes) => {
      const concernsModel = ["model", "threshold", "examples"].some((key) => key in changes);
      if (concernsModel && this.layer === "labels") this.#layer = "both";
      update();
    });
    const view = ({ picture, ...question }) => ask("view", {}, question);
    this.views = { labels: new Latest("view", view, update), model: new Latest("model", view, update) };
    this.loading = new Latest("picture", loadPicture, update);
  }

  onChange(listener) {
    this.#listeners.push(listener);
  }

  get layer() {
    return this.labels ? this.#layer : "model";
  }

  set layer(layer) {
    this.#layer = layer;
    this.update();
  }

  // The one that is counted and downloaded.
  get view() {
    return this.layer === "model" ? this.views.model : this.views.labels;
  }

  get selected() {
    return this.items.map((item) => item.outline).filter((outline) => this.selection.has(outline.id));
  }

  // Why no change can be made just now, if that is so. Undoing "Start over" needs no outlines to start from.
  hindrance(change) {
    const hasOutlines = this.labels || change?.start || this.views.model.answer;
    if (this.store.problem) return "The labels cannot be changed until they can be read.";
    if (!this.picture || this.labels === undefined || !hasOutlines) return "Nothing was changed: the image is not ready.";
    if (this.tab === "inspect") return "This is the verdict. Go to Objects to correct labels.";
    return this.labels && this.layer === "model" ? "This is the model's view. Show your labels to correct them." : null;
  }

  async relist() {
    this.folder = await openFolder();
    this.settings.models = this.folder.models;
    this.update();
  }

  open(name) {
    this.picture?.levels.forEach((level) => level.close());
    [this.name, this.picture] = [name, null];
    for (const latest of [this.loading, ...Object.values(this.views)]) latest.clear();
    this.selection.clear();
    withdraw("hint");
    history.replaceState(null, "", `#${new URLSearchParams({ image: name })}`);
    this.store.watch(name);
    this.update();
  }

  select(ids) {
    this.selection = new Set(ids);
    this.update();
  }

  edit(change, chosen = this.selection) {
    this.#correct(change, () => this.history.add(change, this.#make), chosen);
  }

  undo() {
    this.#correct(this.history?.past.at(-1), () => this.history.undo(this.#make));
  }

  redo() {
    this.#correct(this.history?.future.at(-1), () => this.history.redo(this.#make));
  }

  #correct(change, action, chosen = this.selection) {
    withdraw("hint");
    const hindrance = this.hindrance(change);
    if (hindrance) return tell("hint", hindrance);
    if (!this.labels) this.#layer = "labels";
    action();
    this.select(chosen);
  }

  // Filters only hide, so the labels start from the model's hidden outlines too.
  #make = (edit) => {
    const change = this.labels || edit.start ? edit : { ...edit, start: this.views.model.answer.outlines };
    const undoing = inverse(this.labels, change);
    this.store.post({ ...change, image: this.name, picture: this.picture.digest });
    return undoing;
  };

  update() {
    this.loading.want(this.name && { picture: this.name });
    if (!this.picture && this.loading.answer) {
      this.picture = this.loading.answer;
      this.history = new History(this.folder.id, this.name, this.picture.digest);
    }
    if (this.#isReplaced()) return this.open(this.name);
    this.labels = this.picture ? this.store.current(this.picture.digest) : undefined;
    this.#askForViews();
    this.items = this.layer === "model" ? this.#modelItems() : this.#labelItems();
    this.compared = this.layer === "both" ? this.#modelItems() : [];
    const shown = new Set(this.items.map((item) => item.outline.id));
    this.selection = new Set([...this.selection].filter((id) => shown.has(id)));
    for (const listener of this.#listeners) listener();
  }

  #isReplaced() {
    return this.picture && this.store.picture && this.store.picture !== this.picture.digest;
  }

  #askForViews() {
    try {
      this.query = this.settings.query();
      withdraw("settings");
    } catch (error) {
      if (!(error instanceof Refused)) throw error;
      this.query = null;
      tell("settings", error.message);
    }
    const ready = this.query && this.picture && (this.labels !== undefined || this.store.problem);
    const question = ready ? { picture: [this.name, this.picture.digest].join(), image: this.name, settings: this.query } : null;
    this.views.model.want(this.layer === "labels" ? null : question);
    this.views.labels.want(question && this.labels ? { ...question, labels: this.labels.outlines } : null);
    if (this.labels === null) this.views.labels.clear();
  }

  #modelItems() {
    const { answer } = this.views.model;
    return answer ? this.#measured(answer.outlines, answer) : [];
  }

  // An edit shows at once. Its number and size follow when the server has measured it.
  #labelItems() {
    const { answer, question } = this.views.labels.answer ? this.views.labels : this.views.model;
    const seen = new Set((question?.labels ?? answer?.outlines ?? []).filter((o) => !o.ignore).map((o) => o.id));
    const counting = this.labels.outlines.filter((outline) => !outline.ignore);
    return [
      ...(answer ? this.#measured(counting, answer) : []),
      ...counting.filter((outline) => !seen.has(outline.id)).map((outline) => ({ outline, colour: PLAIN })),
      ...this.labels.outlines.filter((outline) => outline.ignore).map((outline) => ({ outline, colour: IGNORED, dashed: true })),
    ];
  }

  #measured(outlines, { rows }) {
    const [byId, { palette }] = [new Map(outlines.map((outline) => [outline.id, outline])), this.folder];
    const items = rows.map(([id, number, size, colour], place) => ({
      outline: byId.get(id),
      number,
      size,
      outermost: number !== rows[place - 1]?.[1],
      colour: rgb(palette[colour % palette.length]),
    }));
    return items.filter((item) => item.outline);
  }
}

async function loadPicture({ picture: name }) {
  const response = await request("image", { name });
  const levels = await levelsOf(await response.blob().catch(unreached));
  return { name, levels, ...JSON.parse(response.headers.get("ovalis-picture")) };
}
