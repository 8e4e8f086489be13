// Drawing the picture, its outlines and the marks on it.

const MOST_NUMBERS = 600;
const TURN_HANDLE_PX = 24;
const LARGEST_LEVEL_PX = 1500;
const [DARK, MARK] = ["#16181d", "#ffbe00"];

// Halved copies keep a large scan quick to draw and free of shimmer.
export async function levelsOf(blob) {
  const levels = [await createImageBitmap(blob)];
  for (let last = levels[0]; Math.max(last.width, last.height) > LARGEST_LEVEL_PX; last = levels.at(-1)) {
    const size = { resizeWidth: Math.ceil(last.width / 2), resizeHeight: Math.ceil(last.height / 2) };
    levels.push(await createImageBitmap(last, { ...size, resizeQuality: "medium" }));
  }
  return levels;
}

export function handlesOf({ cx, cy, a, b, theta }, zoom) {
  const [cos, sin] = [Math.cos(theta), Math.sin(theta)];
  const at = (kind, u, v) => ({ kind, x: cx + u * cos - v * sin, y: cy + u * sin + v * cos });
  return [at("a", a, 0), at("a", -a, 0), at("b", 0, b), at("b", 0, -b), at("theta", a + TURN_HANDLE_PX / zoom, 0)];
}

export class Painter {
  constructor(canvas, camera) {
    Object.assign(this, { canvas, camera, pen: canvas.getContext("2d", { alpha: false }) });
  }

  paint({ picture, items, compared, selected, regions, examples, span }) {
    const { pen, canvas } = this;
    pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    pen.fillStyle = "#0f1115";
    pen.fillRect(0, 0, canvas.clientWidth, canvas.clientHeight);
    if (!picture) return;
    pen.font = "600 11px system-ui, sans-serif";
    this.#picture(picture);
    regions.forEach((region, place) => this.#region(region, place + 1));
    const chosen = new Set(selected.map((outline) => outline.id));
    this.#outlines(items.filter((item) => !chosen.has(item.outline.id)));
    this.#outlines(compared.map(({ outline }) => ({ outline, colour: "#fff", dashed: true })));
    for (const outline of selected) this.#edged("#fff", () => this.#trace(outline));
    if (selected.length === 1) {
      for (const { x, y, kind } of handlesOf(selected[0], this.camera.zoom)) this.#dot(x, y, kind === "theta" ? MARK : "#fff");
    }
    for (const [x, y] of examples) this.#dot(x, y, MARK);
    if (span) this.#span(span);
  }

  #picture({ levels, width, height }) {
    const { zoom } = this.camera;
    this.pen.imageSmoothingEnabled = zoom < 4;
    const level = levels.findLast((copy) => copy.width >= width * zoom * devicePixelRatio) ?? levels[0];
    this.pen.drawImage(level, ...this.camera.toScreen(-0.5, -0.5), width * zoom, height * zoom);
  }

  #outlines(items) {
    const { pen, camera, canvas } = this;
    const [right, bottom] = [canvas.clientWidth, canvas.clientHeight];
    const visible = items.filter(({ outline }) => {
      const [[x, y], reach] = [camera.toScreen(outline.cx, outline.cy), Math.max(outline.a, outline.b) * camera.zoom];
      return x > -reach && y > -reach && x < right + reach && y < bottom + reach;
    });
    // Hairlines are several times quicker to draw, and among thousands they read better too.
    const crowded = visible.length > MOST_NUMBERS;
    pen.lineWidth = crowded ? 1 / devicePixelRatio : 2;
    for (const { outline, colour, dashed } of visible) {
      pen.strokeStyle = colour;
      pen.setLineDash(dashed ? [5, 5] : []);
      pen.beginPath();
      this.#trace(outline);
      pen.stroke();
    }
    pen.setLineDash([]);
    for (const { outline, colour, number, outermost } of crowded ? [] : visible) {
      const radius = Math.sqrt(outline.a * outline.b);
      if (!outermost || radius * camera.zoom < 6) continue;
      this.#tag(number, colour, ...camera.toScreen(outline.cx + 0.74 * radius, outline.cy - 0.74 * radius));
    }
  }

  #region([x, y, width, height], number) {
    this.#span({ shape: "box", from: [x - 0.5, y - 0.5], to: [x + width - 0.5, y + height - 0.5] });
    const [left, top] = this.camera.toScreen(x - 0.5, y - 0.5);
    this.#tag(`Region ${number}`, MARK, left + 2, top + 15);
  }

  #span({ shape, from, to }) {
    const [[x, y], [u, v]] = [this.camera.toScreen(...from), this.camera.toScreen(...to)];
    this.#edged(MARK, () => {
      if (shape === "box") return this.pen.rect(x, y, u - x, v - y);
      this.pen.moveTo(x, y);
      this.pen.lineTo(u, v);
    });
  }

  #trace({ cx, cy, a, b, theta }) {
    const { zoom } = this.camera;
    this.pen.ellipse(...this.camera.toScreen(cx, cy), a * zoom, b * zoom, theta, 0, 2 * Math.PI);
  }

  // A dark edge keeps a line visible on any picture.
  #edged(colour, trace) {
    this.pen.beginPath();
    trace();
    for (const [lineWidth, strokeStyle] of [[4, DARK], [2, colour]]) Object.assign(this.pen, { lineWidth, strokeStyle }).stroke();
  }

  #dot(x, y, colour) {
    const pen = Object.assign(this.pen, { lineWidth: 1.5, strokeStyle: DARK, fillStyle: colour });
    pen.beginPath();
    pen.arc(...this.camera.toScreen(x, y), 4.5, 0, 2 * Math.PI);
    pen.fill();
    pen.stroke();
  }

  #tag(text, colour, x, y) {
    const { pen } = this;
    pen.fillStyle = `${DARK}d9`;
    pen.fillRect(x, y - 13, pen.measureText(text).width + 5, 13);
    pen.fillStyle = colour;
    pen.fillText(text, x + 2.5, y - 2.5);
  }
}
