// The picture with its outlines: drawing, pan and zoom, and dragging an outline or its handles.

const GRAB_PX = 9;
const TURN_HANDLE_PX = 24;
const MOST_NUMBERS = 600;

function local(outline, x, y) {
  const [cos, sin, dx, dy] = [Math.cos(outline.theta), Math.sin(outline.theta), x - outline.cx, y - outline.cy];
  return [dx * cos + dy * sin, dy * cos - dx * sin];
}

function reach(outline, x, y) {
  const [u, v] = local(outline, x, y);
  return Math.hypot(u / outline.a, v / outline.b);
}

export class Viewer {
  items = []; // { outline, colour, number }
  selected = null;
  #levels = [];
  #size = [1, 1];
  #view = { zoom: 1, x: 0, y: 0 };
  #drag = null;
  #frame = 0;
  #fitted = true;

  constructor(canvas, { onClick, onReshape }) {
    Object.assign(this, { canvas, onClick, onReshape, context: canvas.getContext("2d", { alpha: false }) });
    new ResizeObserver(() => this.#resize()).observe(canvas);
    canvas.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    canvas.addEventListener("pointerdown", (event) => this.#press(event));
    canvas.addEventListener("pointermove", (event) => this.#move(event));
    canvas.addEventListener("pointerup", (event) => this.#release(event));
  }

  // Halved copies keep a large scan quick to draw and free of shimmer.
  static async levelsOf(blob) {
    const levels = [await createImageBitmap(blob)];
    for (let last = levels[0]; Math.max(last.width, last.height) > 1500; last = levels.at(-1)) {
      const size = { resizeWidth: Math.ceil(last.width / 2), resizeHeight: Math.ceil(last.height / 2) };
      levels.push(await createImageBitmap(last, { ...size, resizeQuality: "medium" }));
    }
    return levels;
  }

  show(levels, width, height) {
    for (const level of this.#levels) level.close();
    [this.#levels, this.#size, this.items, this.selected] = [levels, [width, height], [], null];
    this.fit();
  }

  fit() {
    const [width, height] = this.#size;
    const zoom = 0.96 * Math.min(this.canvas.clientWidth / width, this.canvas.clientHeight / height);
    this.#look((width - 1) / 2, (height - 1) / 2, zoom);
    this.#fitted = true;
  }

  reveal(outline) {
    const [x, y] = this.#toScreen(outline.cx, outline.cy);
    const inView = x > 0 && y > 0 && x < this.canvas.clientWidth && y < this.canvas.clientHeight;
    const zoom = Math.max(this.#view.zoom, 6 / outline.a);
    if (!inView || zoom > this.#view.zoom) this.#look(outline.cx, outline.cy, zoom);
  }

  redraw() {
    this.#frame ||= requestAnimationFrame(() => {
      this.#frame = 0;
      this.#draw();
    });
  }

  #look(x, y, zoom) {
    const { clientWidth, clientHeight } = this.canvas;
    this.#view = { zoom, x: clientWidth / 2 - (x + 0.5) * zoom, y: clientHeight / 2 - (y + 0.5) * zoom };
    this.#fitted = false;
    this.redraw();
  }

  // The first pixel's centre is (0, 0), half a pixel inside the picture's corner.
  #toScreen(x, y) {
    return [this.#view.x + (x + 0.5) * this.#view.zoom, this.#view.y + (y + 0.5) * this.#view.zoom];
  }

  #toImage({ offsetX, offsetY }) {
    return [(offsetX - this.#view.x) / this.#view.zoom - 0.5, (offsetY - this.#view.y) / this.#view.zoom - 0.5];
  }

  #resize() {
    this.canvas.width = this.canvas.clientWidth * devicePixelRatio;
    this.canvas.height = this.canvas.clientHeight * devicePixelRatio;
    this.#fitted ? this.fit() : this.redraw();
  }

  #wheel(event) {
    event.preventDefault();
    const [x, y] = this.#toImage(event);
    const step = Math.exp(-event.deltaY * (event.deltaMode ? 0.05 : 0.0018));
    const zoom = Math.min(80, Math.max(100 / Math.max(...this.#size), this.#view.zoom * step));
    this.#view = { zoom, x: event.offsetX - (x + 0.5) * zoom, y: event.offsetY - (y + 0.5) * zoom };
    this.#fitted = false;
    this.redraw();
  }

  #handles({ cx, cy, a, b, theta }) {
    const [cos, sin] = [Math.cos(theta), Math.sin(theta)];
    const at = (kind, u, v) => ({ kind, x: cx + u * cos - v * sin, y: cy + u * sin + v * cos });
    const beyond = a + TURN_HANDLE_PX / this.#view.zoom;
    return [at("a", a, 0), at("a", -a, 0), at("b", 0, b), at("b", 0, -b), at("theta", beyond, 0)];
  }

  #press(event) {
    if (event.button > 1) return;
    this.canvas.setPointerCapture(event.pointerId);
    const [x, y] = this.#toImage(event);
    let kind = "pan";
    if (this.selected && event.button === 0) {
      const grab = Math.min(GRAB_PX / this.#view.zoom, 0.7 * this.selected.b);
      const handle = this.#handles(this.selected).find((h) => Math.hypot(h.x - x, h.y - y) < grab);
      kind = handle?.kind ?? (reach(this.selected, x, y) < 1 ? "move" : "pan");
    }
    this.#drag = { kind, x, y, screen: [event.offsetX, event.offsetY], moved: false, shape: null };
  }

  #move(event) {
    const drag = this.#drag;
    if (!drag) return;
    drag.moved ||= Math.hypot(event.offsetX - drag.screen[0], event.offsetY - drag.screen[1]) > 3;
    if (!drag.moved) return;
    const [x, y] = this.#toImage(event);
    if (drag.kind === "pan") {
      this.#view.x += (x - drag.x) * this.#view.zoom;
      this.#view.y += (y - drag.y) * this.#view.zoom;
      this.#fitted = false;
    } else if (this.selected) {
      const from = this.selected;
      const [u, v] = local(from, x, y);
      drag.shape = {
        move: { cx: from.cx + x - drag.x, cy: from.cy + y - drag.y },
        a: { a: Math.max(1, Math.abs(u)) },
        b: { b: Math.max(1, Math.abs(v)) },
        theta: { theta: Math.atan2(y - from.cy, x - from.cx) },
      }[drag.kind];
    }
    this.redraw();
  }

  #release(event) {
    const drag = this.#drag;
    this.#drag = null;
    if (drag?.shape) this.onReshape(drag.shape);
    if (!drag || drag.moved || event.button !== 0) return;
    const slack = 4 / this.#view.zoom;
    const under = this.items.map((item) => item.outline).filter((o) => reach(o, drag.x, drag.y) < 1 + slack / o.b);
    under.sort((p, q) => p.a * p.b - q.a * q.b);
    this.onClick({ x: drag.x, y: drag.y, outline: under[0], forced: event.shiftKey });
  }

  #trace(path, { cx, cy, a, b, theta }) {
    const [[x, y], { zoom }] = [this.#toScreen(cx, cy), this.#view];
    path.moveTo(x + a * zoom * Math.cos(theta), y + a * zoom * Math.sin(theta));
    path.ellipse(x, y, a * zoom, b * zoom, theta, 0, 2 * Math.PI);
  }

  #draw() {
    const { context: pen, canvas } = this;
    const { zoom, x, y } = this.#view;
    pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    pen.fillStyle = "#0f1115";
    pen.fillRect(0, 0, canvas.width, canvas.height);
    if (!this.#levels.length) return;
    const [width, height] = this.#size.map((side) => side * zoom);
    pen.imageSmoothingEnabled = zoom < 4;
    const level = this.#levels.findLast((copy) => copy.width >= width * devicePixelRatio) ?? this.#levels[0];
    pen.drawImage(level, x, y, width, height);

    const [right, bottom] = [canvas.clientWidth, canvas.clientHeight];
    const visible = this.items.filter(({ outline }) => {
      const [[u, v], r] = [this.#toScreen(outline.cx, outline.cy), Math.max(outline.a, outline.b) * zoom];
      return outline !== this.selected && u > -r && v > -r && u < right + r && v < bottom + r;
    });
    // Hairlines are several times quicker to draw, and among thousands they read better too.
    const crowded = visible.length > MOST_NUMBERS;
    pen.lineWidth = crowded ? 1 / devicePixelRatio : 2;
    for (const { outline, colour } of visible) {
      pen.strokeStyle = colour;
      pen.beginPath();
      this.#trace(pen, outline);
      pen.stroke();
    }
    if (!crowded) this.#drawNumbers(visible);
    if (this.selected) this.#drawSelected({ ...this.selected, ...this.#drag?.shape });
  }

  #drawNumbers(items) {
    const pen = this.context;
    pen.font = "600 11px system-ui, sans-serif";
    for (const { outline, colour, number, outermost } of items) {
      const radius = Math.sqrt(outline.a * outline.b);
      if (!outermost || radius * this.#view.zoom < 6) continue;
      const [x, y] = this.#toScreen(outline.cx + 0.74 * radius, outline.cy - 0.74 * radius);
      pen.fillStyle = "#16181dd9";
      pen.fillRect(x, y - 13, pen.measureText(number).width + 5, 13);
      pen.fillStyle = colour;
      pen.fillText(number, x + 2.5, y - 2.5);
    }
  }

  #drawSelected(outline) {
    const pen = this.context;
    pen.beginPath();
    this.#trace(pen, outline);
    for (const [width, colour] of [[4, "#16181d"], [2, "#fff"]]) {
      Object.assign(pen, { lineWidth: width, strokeStyle: colour });
      pen.stroke();
    }
    for (const handle of this.#handles(outline)) {
      pen.beginPath();
      pen.arc(...this.#toScreen(handle.x, handle.y), 4.5, 0, 2 * Math.PI);
      Object.assign(pen, { lineWidth: 1.5, strokeStyle: "#16181d", fillStyle: handle.kind === "theta" ? "#ffbe00" : "#fff" });
      pen.fill();
      pen.stroke();
    }
  }
}
