// The folder's labels as the server has them, with this browser's waiting changes on top.

import { ask, OTHER_FOLDER } from "./api.js";
import { applied } from "./changes.js";
import { guarded, Refused, tell, withdraw } from "./notices.js";
import { Outbox, PATIENCE_MS } from "./outbox.js";

const POLL_MS = 2000;

export class Labels {
  marks = {}; // whether each image that has labels is reviewed
  classes = [];
  problem = null; // why the labels cannot be read
  online = true;
  picture; // the digest of the watched image's file
  #name = "";
  #stored;
  #revision = "";
  #queue = Promise.resolve();

  constructor(folder, onChange) {
    Object.assign(this, { outbox: new Outbox(folder), onChange });
    addEventListener("storage", ({ key, newValue }) => {
      this.outbox.take(key);
      newValue ? onChange() : this.sync();
    });
    const poll = () => this.sync().finally(() => setTimeout(poll, POLL_MS));
    setTimeout(poll, POLL_MS);
  }

  watch(name) {
    [this.#name, this.#stored, this.#revision, this.picture] = [name, undefined, "", undefined];
    return this.sync();
  }

  // The watched image's labels: null if it has none, and undefined while that is not known.
  current(picture) {
    if (this.#stored === undefined) return undefined;
    const own = this.outbox.waiting.filter((change) => change.image === this.#name && change.picture === picture);
    return own.reduce(applied, this.#stored);
  }

  post(change) {
    this.outbox.post(change);
    this.onChange();
    this.sync();
  }

  // One exchange at a time, so that an old answer never follows a newer one.
  sync() {
    return (this.#queue = this.#queue.then(() => this.#exchange()).catch(reportError));
  }

  async #exchange() {
    const outward = () => [this.#revision, this.online, this.picture, this.outbox.waiting.length].join();
    const before = outward();
    try {
      await this.outbox.send((change, state) => this.#saved(change, state));
      const name = this.#name;
      const state = await ask("labels", { name, revision: this.#revision }, undefined, PATIENCE_MS);
      if (name === this.#name) this.picture = state.picture;
      this.#adopt(name, state);
      this.online = true;
      withdraw("server");
    } catch (error) {
      if (!(error instanceof Refused)) throw error;
      this.online = false;
      const reload = error.status === OTHER_FOLDER && ["Reload", () => location.reload()];
      tell("server", `${error.message} Any changes wait in this browser until their folder is served again.`, reload);
    }
    if (outward() !== before || this.outbox.waiting.length) this.onChange();
  }

  #saved(change, state) {
    if (!state.whole) tell(`late ${change.image}`, `Another tab had removed what you changed in ${change.image}.`);
    this.#adopt(change.image, state);
    this.onChange();
  }

  #adopt(name, state) {
    if (name !== this.#name || !(state.problem || state.states)) return;
    [this.#revision, this.#stored, this.problem] = [state.revision, state.labels, state.problem ?? null];
    [this.marks, this.classes] = [state.states ?? {}, state.classes ?? []];
    const afresh = state.foreign && ["Label afresh", guarded(() => ask("labels/afresh", {}, {}).then(() => this.sync()))];
    if (this.problem) tell("labels", `The labels cannot be read, so they are neither shown nor changed.\n${this.problem}`, afresh);
    else if (state.foreign) tell("labels", "These labels come from another tool's files. Your first change copies them all to labels.csv, which counts from then on.");
    else withdraw("labels");
  }
}
