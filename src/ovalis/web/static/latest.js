// The server's answer to a question that keeps changing. Only the newest question is followed up.

import { OTHER_FOLDER } from "./api.js";
import { Refused, tell, UNREACHED, withdraw } from "./notices.js";

const RETRY_MS = 2000;

export class Latest {
  answer = null; // the last that came, which may be to an earlier question
  question = null; // the one that it answers
  #wanted = null;
  #settled = null;
  #failed = false;
  #busy = false;

  constructor(topic, fetchAnswer, onChange) {
    Object.assign(this, { topic, fetchAnswer, onChange });
  }

  get fresh() {
    return this.#wanted !== null && this.#settled === this.#wanted && !this.#failed;
  }

  get failed() {
    return this.#failed;
  }

  // null asks nothing. An answer is dropped if the question's `picture` has changed meanwhile.
  want(question) {
    this.#wanted = question && JSON.stringify(question);
    if (!question) {
      if (this.#failed) [this.#settled, this.#failed] = [null, false];
      withdraw(this.topic);
    } else if (!this.#busy && this.#wanted !== this.#settled) this.#follow();
  }

  clear() {
    [this.answer, this.question, this.#wanted, this.#settled, this.#failed] = [null, null, null, null, false];
  }

  async #follow() {
    const asked = this.#wanted;
    const question = JSON.parse(asked);
    this.#busy = true;
    try {
      const answer = await this.fetchAnswer(question);
      if (this.#wanted && JSON.parse(this.#wanted).picture === question.picture) {
        [this.answer, this.question, this.#settled, this.#failed] = [answer, question, asked, false];
        withdraw(this.topic);
      }
    } catch (error) {
      if (!(error instanceof Refused)) reportError(error);
      if (asked === this.#wanted) {
        [this.#settled, this.#failed] = [asked, true];
        if ([UNREACHED, OTHER_FOLDER].includes(error.status)) setTimeout(() => this.#again(), RETRY_MS);
        else tell(this.topic, error.message);
      }
    }
    this.#busy = false;
    this.onChange();
  }

  #again() {
    this.#settled = null;
    this.onChange();
  }
}
