// The open image's counts, histogram and downloads, and a table that builds only the rows in view.

import { fetchFile } from "./api.js";
import { $, counted, element, rgb, saveFile } from "./dom.js";
import { drawHistogram } from "./histogram.js";
import { guarded } from "./notices.js";

const ROW_PX = 24;

export class Panel {
  #scrolledTo = null;

  constructor(session, tools) {
    Object.assign(this, { session, tools });
    session.onChange(() => this.#show());
    $("table").addEventListener("scroll", () => this.#drawRows());
    new ResizeObserver(() => this.#show()).observe($("table"));
    for (const button of this.#downloads) button.onclick = guarded(() => this.#download(button.dataset.export));
  }

  get #downloads() {
    return document.querySelectorAll("[data-export]");
  }

  // The server is asked the very question whose answer is on the screen.
  async #download(kind) {
    const { picture, ...view } = this.session.view.question;
    const name = `${view.image.split("/").at(-1)}.${kind === "overlay" ? "overlay.png" : kind}`;
    saveFile(await fetchFile("export", { kind }, view), name);
  }

  #show() {
    const { view, views, items, layer, query } = this.session;
    const summary = view.failed || !query ? null : view.answer;
    $("objects").ariaBusy = !view.fresh;
    for (const button of this.#downloads) button.disabled = !view.fresh;
    $("count").textContent = summary?.count ?? "–";
    $("count-noun").textContent = summary?.count === 1 ? "object" : "objects";
    $("size-head").textContent = `Ø ${view.answer?.unit ?? "px"}`;
    const chips = (summary?.groups ?? []).map(([text, colour]) => {
      const chip = element("li", text.replace(" x ", " × "));
      chip.style.setProperty("--colour", rgb(colour));
      return chip;
    });
    $("groups").replaceChildren(...chips);
    const ignored = items.filter((item) => item.outline.ignore).length;
    const remarks = [
      ...(summary?.regions ?? []).map((count, place) => `${count} in region ${place + 1}`),
      summary?.hidden && `${counted(summary.hidden, "outline")} hidden by filters`,
      ignored && `${ignored} ignored`,
      layer === "both" && views.model.fresh && `${views.model.question.settings.model} finds ${views.model.answer.count}`,
    ];
    $("remarks").textContent = remarks.filter(Boolean).join(" · ");
    $("rows").style.height = `${items.length * ROW_PX}px`;
    this.#followSelection();
    this.#drawRows();
    drawHistogram($("histogram"), summary ? items.filter((item) => item.outermost) : [], summary?.unit);
  }

  #followSelection() {
    const [table, last] = [$("table"), [...this.session.selection].at(-1)];
    if (last === this.#scrolledTo) return;
    this.#scrolledTo = last;
    const top = this.session.items.findIndex((item) => item.outline.id === last) * ROW_PX;
    const hidden = top < table.scrollTop || top + ROW_PX > table.scrollTop + table.clientHeight;
    if (top >= 0 && hidden) table.scrollTop = top - table.clientHeight / 2;
  }

  #drawRows() {
    const { items, selection, view } = this.session;
    const first = Math.floor($("table").scrollTop / ROW_PX);
    const inView = items.slice(first, first + Math.ceil($("table").clientHeight / ROW_PX) + 1);
    const rows = inView.map(({ outline, colour, number, size }, offset) => {
      const row = element("div", "", { className: "row", onclick: (event) => this.#pick(outline, event) });
      row.classList.toggle("selected", selection.has(outline.id));
      row.classList.toggle("ignored", Boolean(outline.ignore));
      const measures = view.failed ? ["", ""] : [number ?? "", size?.toFixed(2) ?? ""];
      const label = outline.ignore ? `ignored ${outline.label}` : outline.label;
      const cells = [measures[0], label, measures[1], outline.cx.toFixed(0), outline.cy.toFixed(0), outline.score.toFixed(2)];
      row.append(...cells.map((text) => element("span", text, { title: text })));
      row.style.top = `${(first + offset) * ROW_PX}px`;
      row.style.setProperty("--colour", colour);
      return row;
    });
    $("rows").replaceChildren(...rows);
  }

  #pick(outline, { ctrlKey, metaKey, shiftKey }) {
    const together = ctrlKey || metaKey || shiftKey;
    this.tools.pick(outline.id, together);
    if (!together) this.tools.viewer.camera.zoomTo(outline);
  }
}
