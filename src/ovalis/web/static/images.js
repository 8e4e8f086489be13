// The list of images with their marks and results, and adding images by drop or by dialog.

import { ask } from "./api.js";
import { $, element } from "./dom.js";
import { guarded, Refused, tell, UNREACHED, withdraw } from "./notices.js";

const FAULTS_SHOWN = 8;

export class Images {
  #listed = null;
  #buttons = new Map();
  #current = null;

  // `resultOf(name)` is the text beside an image.
  constructor(session, resultOf) {
    Object.assign(this, { session, resultOf });
    session.onChange(() => this.#show());
    $("previous").onclick = () => this.step(-1);
    $("next").onclick = () => this.step(1);
    $("add-images").onclick = () => $("files").click();
    $("files").onchange = guarded(() => this.#add([...$("files").files]).finally(() => ($("files").value = "")));
    for (const kind of ["dragover", "dragleave", "drop"]) {
      addEventListener(kind, (event) => {
        event.preventDefault();
        document.body.classList.toggle("dropping", kind === "dragover");
        if (kind === "drop") guarded(async () => this.#add(await droppedFiles(event.dataTransfer)))();
      });
    }
  }

  step(by) {
    const { folder, name } = this.session;
    const next = folder.images[folder.images.indexOf(name) + by];
    if (next) this.session.open(next);
  }

  async #add(files) {
    const [added, faults] = [[], []];
    for (const [place, file] of files.entries()) {
      if (files.length > 1) tell("adding", `Adding ${place + 1} of ${files.length}…`);
      try {
        added.push((await ask("image", { name: file.name }, file)).name);
      } catch (error) {
        if (!(error instanceof Refused)) throw error;
        faults.push(error.status === UNREACHED ? `${file.name} could not be sent.` : error.message);
      }
    }
    withdraw("adding");
    if (!files.length) tell("adding", "There are no files in what was dropped.");
    if (faults.length) tell("adding", [`${faults.length} of ${files.length} were not added:`, ...faults.slice(0, FAULTS_SHOWN)].join("\n"));
    await this.session.relist();
    if (added.length) this.session.open(added[0]);
  }

  #show() {
    const { folder, store, labels, name: open } = this.session;
    if (folder.images !== this.#listed) this.#build(folder);
    let reviewed = 0;
    for (const [name, button] of this.#buttons) {
      const mark = name === open && labels !== undefined ? labels?.reviewed : store.marks[name];
      const [className, result] = [{ true: "reviewed", false: "draft" }[mark] ?? "", this.resultOf(name)];
      if (button.className !== className) button.className = className;
      if (button.dataset.result !== result) button.dataset.result = result;
      reviewed += mark === true;
    }
    if (this.#buttons.get(open) !== this.#current) {
      this.#current?.removeAttribute("aria-current");
      this.#current = this.#buttons.get(open);
      this.#current?.setAttribute("aria-current", "true");
      this.#current?.scrollIntoView({ block: "nearest", inline: "nearest" });
    }
    $("tally").textContent = store.problem ? "Labels unreadable" : `${reviewed} of ${folder.images.length} reviewed`;
    $("teach-tally").textContent = $("tally").textContent;
  }

  #build(folder) {
    const list = document.createDocumentFragment();
    this.#listed = folder.images;
    this.#buttons = new Map();
    for (const name of folder.images) {
      const button = list.appendChild(element("button", "", { onclick: () => this.session.open(name) }));
      button.append(element("span", name));
      this.#buttons.set(name, button);
    }
    $("folder").textContent = folder.name;
    $("images").replaceChildren(list);
  }
}

// The browser lets go of the entries when the event ends, so they are taken before any wait.
async function droppedFiles({ items }) {
  const entries = [...items].map((item) => item.webkitGetAsEntry() ?? item.getAsFile()).filter(Boolean);
  return (await Promise.all(entries.map(filesIn))).flat();
}

async function filesIn(entry) {
  if (entry instanceof File) return [entry];
  if (entry.isFile) return [await new Promise((resolve, reject) => entry.file(resolve, reject))];
  const [reader, children] = [entry.createReader(), []];
  const readMore = () => new Promise((resolve, reject) => reader.readEntries(resolve, reject));
  for (let more = await readMore(); more.length; more = await readMore()) children.push(...more);
  const visible = children.filter((child) => !child.name.startsWith(".")).sort((p, q) => p.name.localeCompare(q.name));
  return (await Promise.all(visible.map(filesIn))).flat();
}
