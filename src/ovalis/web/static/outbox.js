// Changes wait in the browser's storage until the server has written them, so a reload or a dead
// server loses none.

import { ask, Refused } from "./api.js";

const RETRY_MS = 1500;

export class Outbox {
  #serial = 0;
  #sending = null;

  constructor(folderId, onSaved, onTrouble) {
    Object.assign(this, { prefix: `ovalis:${folderId}:`, onSaved, onTrouble });
    const keys = Object.keys(localStorage).filter((key) => key.startsWith(this.prefix));
    this.waiting = keys.sort().map((key) => ({ key, ...JSON.parse(localStorage.getItem(key)) }));
    addEventListener("beforeunload", (event) => {
      if (this.waiting.some((entry) => entry.inMemoryOnly)) event.preventDefault();
    });
  }

  post(name, change) {
    const serial = String(this.#serial++).padStart(6, "0");
    const entry = { key: `${this.prefix}${Date.now()}:${serial}:${Math.random()}`, name, change };
    try {
      localStorage.setItem(entry.key, JSON.stringify({ name, change }));
    } catch {
      entry.inMemoryOnly = true; // the storage is full
    }
    this.waiting.push(entry);
    this.flush();
  }

  flush() {
    return (this.#sending ??= this.#send().finally(() => (this.#sending = null)));
  }

  async #send() {
    while (this.waiting.length) {
      const { key, name, change, inMemoryOnly } = this.waiting[0];
      let labels;
      try {
        // Another tab may have sent it meanwhile.
        if (inMemoryOnly || localStorage.getItem(key)) labels = await ask("labels", { name }, change);
      } catch (error) {
        const hopeless = error instanceof Refused && [404, 422].includes(error.status);
        this.onTrouble(error);
        if (!hopeless) return void setTimeout(() => this.flush(), RETRY_MS);
      }
      localStorage.removeItem(key);
      this.waiting.shift();
      this.onSaved(name, labels);
    }
  }
}
