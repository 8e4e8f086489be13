// Counting, inspecting and teaching on the whole folder. The server runs one job at a time.

import { ask, fetchFile } from "./api.js";
import { $, counted, decimal, element, saveFile, tableRow } from "./dom.js";
import { Latest } from "./latest.js";
import { guarded, Refused } from "./notices.js";

const POLL_MS = 400;
const RETRY_MS = 2000;
const KINDS = ["count", "inspect", "teach"];
const SCORES = { f1: "F1", precision: "Precision", recall: "Recall", count_error: "Count error", class_accuracy: "Right class" };

export class Jobs {
  #latest = {};
  #timer;
  #drawn = {};

  // `specRevision()` tells whether verdicts are still those of the spec.
  constructor(session, specRevision) {
    Object.assign(this, { session, specRevision });
    this.command = new Latest("command", (settings) => ask("command", {}, settings), () => session.update());
    const start = (kind, body) => guarded(async () => this.#take(await ask(`jobs/${kind}`, {}, body())));
    $("count-start").onclick = start("count", () => session.settings.query());
    $("inspect-start").onclick = start("inspect", () => session.settings.query());
    $("teach-start").onclick = start("teach", () => {
      const minutes = decimal($("minutes").value);
      if (!(minutes > 0)) throw new Refused("The minutes must be a number above 0.");
      return { model: session.settings.values.model, minutes };
    });
    for (const kind of KINDS) {
      $(`${kind}-cancel`).onclick = guarded(async () => this.#take(await ask("jobs/cancel", { job: this.#latest[kind].id }, {})));
    }
    $("teach-use").onclick = guarded(async () => {
      await session.relist();
      session.tab = "objects";
      session.settings.set({ model: this.#latest.teach.result.model });
    });
    session.onChange(() => this.#show());
    this.#poll();
  }

  // The text beside an image in the list.
  resultOf(name) {
    const kind = this.session.tab === "inspect" ? "inspect" : "count";
    const result = this.#isCurrent(kind) && this.#latest[kind].result.images?.[name];
    if (!result) return "";
    if (result.error) return "ERROR";
    return kind === "count" ? String(result.objects) : result.passed ? "PASS" : "FAIL";
  }

  #isCurrent(kind) {
    const job = this.#latest[kind];
    if (kind === "count") return job && job.command === this.command.answer;
    return job && (kind === "teach" || job.basis === this.specRevision());
  }

  async #poll() {
    try {
      this.#take(await ask("jobs"));
    } catch (error) {
      if (!(error instanceof Refused)) throw error;
      this.#timer = setTimeout(() => this.#poll(), RETRY_MS);
    }
  }

  #take(latest) {
    this.#latest = latest;
    clearTimeout(this.#timer);
    if (this.#running) this.#timer = setTimeout(() => this.#poll(), POLL_MS);
    this.session.update();
  }

  get #running() {
    return Object.values(this.#latest).some((job) => job.state === "running");
  }

  #show() {
    const { query, tab, settings } = this.session;
    this.command.want(tab === "count-all" || this.#latest.count ? query : null);
    $("count-command").textContent = this.command.failed ? "" : this.command.answer;
    $("teach-from").textContent = settings.values.model;
    for (const kind of KINDS) this.#showJob(kind, this.#latest[kind]);
  }

  #showJob(kind, job) {
    const [running, done] = [job?.state === "running", job?.state === "done" && this.#isCurrent(kind)];
    $(`${kind}-start`).disabled = this.#running;
    Object.assign($(`${kind}-cancel`), { hidden: !running, disabled: Boolean(job?.cancelling) });
    Object.assign($(`${kind}-progress`), { hidden: !running, value: job?.share ?? 0 });
    $(`${kind}-words`).textContent = job ? wordsOf(job, done) : "";
    $(`${kind}-words`).className = job?.state === "failed" ? "fault" : "";
    $(`${kind}-result`).hidden = !done;
    if (!done || this.#drawn[kind] === job.id) return;
    this.#drawn[kind] = job.id;
    $(`${kind}-command`).textContent = job.command;
    if (kind === "teach") return showScores(job.result);
    const download = (name) => guarded(async () => saveFile(await fetchFile("jobs/file", { job: job.id, name }), name));
    $(`${kind}-files`).replaceChildren(...job.files.map((name) => element("button", `Download ${name}`, { onclick: download(name) })));
  }
}

function wordsOf({ kind, state, words, result, cancelling }, isCurrent) {
  if (state === "running") return cancelling ? "Cancelling…" : words;
  if (state !== "done" || kind === "teach") return words;
  if (!isCurrent) return `The ${kind === "count" ? "settings have" : "spec has"} changed since the last run.`;
  const images = Object.keys(result.images).length - result.unread;
  const totals = kind === "count" ? `${counted(result.objects ?? 0, "object")} in ${counted(images, "image")}` : `${result.passed} passed, ${result.failed} failed`;
  return result.unread ? `${totals}; ${result.unread} gave an error` : totals;
}

function showScores({ model, before, after, worse }) {
  const rows = Object.keys(SCORES).filter((key) => key in after);
  const figure = (value) => value?.toFixed(3) ?? "";
  $("scores").replaceChildren(
    tableRow(["", "Before", "After"], "th"),
    ...rows.map((key) => tableRow([SCORES[key], figure(before[key]), figure(after[key])])),
  );
  $("teach-worse").hidden = !worse;
  $("teach-use").textContent = `Use ${model}`;
}
