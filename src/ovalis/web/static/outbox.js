// Changes wait in the browser's storage until their own folder's server has written them, so a reload
// or a dead server loses none. Every tab sends all that it finds; the server applies each only once.

import { ask, OTHER_FOLDER } from "./api.js";
import { newId } from "./changes.js";
import { counted, recall, remember } from "./dom.js";
import { Refused, tell, UNREACHED, withdraw } from "./notices.js";

export const PATIENCE_MS = 30000;
const PREFIX = "ovalis-change:";
const MALFORMED = 422;
const IMAGE_IS_GONE = [404, 409];

export class Outbox {
  #entries = new Map();
  #unstored = new Set();
  #latest = 0;

  constructor(folder) {
    this.folder = folder;
    const elsewhere = Object.keys(localStorage).map((key) => this.take(key)).filter(Boolean);
    if (elsewhere.length) {
      const names = [...new Set(elsewhere)].join(", ");
      tell("elsewhere", `Unsaved changes wait in this browser for another folder: ${names}. Serve it here to save them.`);
    }
    addEventListener("beforeunload", (event) => this.#unstored.size && event.preventDefault());
  }

  // Take in a stored change. One that is for another folder is left, and gives that folder's name.
  take(key) {
    const entry = key?.startsWith(PREFIX) && recall(localStorage, key);
    if (!entry) return;
    if (entry.folder !== this.folder.id) return entry.folderName;
    this.#entries.set(key, entry.change);
    this.#latest = Math.max(this.#latest, parseInt(key.slice(PREFIX.length)));
  }

  get waiting() {
    return this.#keys.map((key) => this.#entries.get(key));
  }

  get #keys() {
    return [...this.#entries.keys()].sort();
  }

  post(edit) {
    const change = { ...edit, id: newId() };
    this.#latest = Math.max(Date.now(), this.#latest + 1); // in order even if the clock is put back
    const key = `${PREFIX}${this.#latest}:${change.id}`;
    if (!remember(localStorage, key, { folder: this.folder.id, folderName: this.folder.name, change })) this.#unstored.add(key);
    this.#entries.set(key, change);
  }

  // An image whose change is refused holds up no other. Throws if the folder's server is not there.
  async send(onSaved) {
    const refusals = new Map();
    for (const key of this.#keys) {
      const change = this.#entries.get(key);
      if (!change || refusals.has(pictureOf(change))) continue;
      try {
        const state = await ask("labels", {}, change, PATIENCE_MS);
        this.#drop(key);
        onSaved(change, state);
      } catch (error) {
        if (!(error instanceof Refused) || [UNREACHED, OTHER_FOLDER, 401].includes(error.status)) throw error;
        if (error.status === MALFORMED) {
          this.#drop(key);
          tell("malformed", `A change to ${change.image} cannot be saved: ${error.message}`);
        } else refusals.set(pictureOf(change), error);
      }
    }
    this.#report(refusals);
  }

  #report(refusals) {
    if (!refusals.size) return withdraw("unsaved");
    const [[picture, error]] = refusals;
    const keys = this.#keys.filter((key) => pictureOf(this.#entries.get(key)) === picture);
    const discard = ["Discard", () => keys.forEach((key) => this.#drop(key))];
    const text = `${error.message}\nThis browser keeps ${counted(keys.length, "unsaved change")} until they can be saved.`;
    tell("unsaved", text, IMAGE_IS_GONE.includes(error.status) && discard);
  }

  #drop(key) {
    localStorage.removeItem(key);
    this.#entries.delete(key);
    this.#unstored.delete(key);
  }
}

const pictureOf = (change) => `${change.picture} ${change.image}`;
