// The side panel: counts, the histogram, and a table that builds only the rows in view.

const ROW_PX = 24;
const BINS = 44;

export const $ = (id) => document.getElementById(id);

// Text goes in as text, never as markup.
export function element(tag, text, properties = {}) {
  return Object.assign(document.createElement(tag), { textContent: text }, properties);
}

export const rgb = (channels) => `rgb(${channels.join(" ")})`;

export class Panel {
  #items = [];
  #selected = null;

  constructor(onPick) {
    this.onPick = onPick;
    $("table").addEventListener("scroll", () => this.#drawRows());
    new ResizeObserver(() => this.#drawRows()).observe($("table"));
  }

  show(items, summary, unit) {
    this.#items = items;
    $("count").textContent = summary.count;
    $("count-noun").textContent = summary.count === 1 ? "object" : "objects";
    $("size-head").textContent = `Ø ${unit}`;
    const chips = summary.groups.map(([text, colour]) => {
      const chip = element("li", text.replace(" x ", " × "));
      chip.style.setProperty("--colour", rgb(colour));
      return chip;
    });
    $("groups").replaceChildren(...chips);
    $("rows").style.height = `${items.length * ROW_PX}px`;
    this.#drawRows();
    drawHistogram($("histogram"), items.filter((item) => item.outermost), unit);
  }

  select(outline) {
    this.#selected = outline;
    const [table, top] = [$("table"), this.#items.findIndex((item) => item.outline === outline) * ROW_PX];
    const hidden = top < table.scrollTop || top + ROW_PX > table.scrollTop + table.clientHeight;
    if (top >= 0 && hidden) table.scrollTop = top - table.clientHeight / 2;
    this.#drawRows();
  }

  #drawRows() {
    const first = Math.floor($("table").scrollTop / ROW_PX);
    const inView = this.#items.slice(first, first + Math.ceil($("table").clientHeight / ROW_PX) + 1);
    const rows = inView.map(({ outline, colour, number, size }, offset) => {
      const className = outline === this.#selected ? "row selected" : "row";
      const row = element("div", "", { className, onclick: () => this.onPick(outline) });
      const cells = [number, outline.label, size.toFixed(2), outline.cx.toFixed(0), outline.cy.toFixed(0), outline.score.toFixed(2)];
      row.append(...cells.map((text) => element("span", text)));
      row.style.top = `${(first + offset) * ROW_PX}px`;
      row.style.setProperty("--colour", colour);
      return row;
    });
    $("rows").replaceChildren(...rows);
  }
}

// The size axis is logarithmic, so that small holes stay apart beside a large bore.
function drawHistogram(canvas, items, unit) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  if (!items.length) return;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  const logs = items.map((item) => Math.log(item.size));
  const low = logs.reduce((p, q) => Math.min(p, q)) - 0.1;
  const span = logs.reduce((p, q) => Math.max(p, q)) + 0.1 - low;
  const bins = Array.from({ length: BINS }, () => []);
  items.forEach((item, row) => bins[Math.floor(((logs[row] - low) / span) * BINS)].push(item));
  const [base, tallest] = [height - 18, Math.max(...bins.map((bin) => bin.length))];
  bins.forEach((bin, column) => {
    const bar = bin.length && Math.max(3, (bin.length / tallest) * (base - 4));
    pen.fillStyle = bin[bin.length >> 1]?.colour;
    pen.fillRect((column * width) / BINS, base - bar, width / BINS - 1.5, bar);
  });
  Object.assign(pen, { fillStyle: "#959dab", font: "11px system-ui, sans-serif" });
  pen.fillRect(0, base, width, 0.5);
  ["left", "center", "right"].forEach((side, step) => {
    pen.textAlign = side;
    pen.fillText(`${Number(Math.exp(low + (span * step) / 2).toPrecision(3))} ${unit}`, (width * step) / 2, height - 3);
  });
}
