// Undo and redo for one picture. They last as long as the tab, through reloads.

import { recall, remember } from "./dom.js";

const MOST_STEPS = 200;

export class History {
  #key;

  constructor(folderId, name, picture) {
    this.#key = `ovalis-history:${folderId}:${picture}:${name}`;
    Object.assign(this, recall(sessionStorage, this.#key, { past: [], future: [] }));
  }

  // `make` carries out a change and returns its inverse.
  add(change, make) {
    this.past = [...this.past.slice(1 - MOST_STEPS), make(change)];
    this.future = [];
    this.#store();
  }

  undo(make) {
    this.#move(this.past, this.future, make);
  }

  redo(make) {
    this.#move(this.future, this.past, make);
  }

  #move(from, to, make) {
    if (!from.length) return;
    to.push(make(from.at(-1)));
    from.pop();
    this.#store();
  }

  #store() {
    if (!remember(sessionStorage, this.#key, this)) sessionStorage.removeItem(this.#key);
  }
}
