// The canvas and the gestures on it: click, pan, pinch, drag an outline or a handle, span a box or a line.

import { Camera } from "./camera.js";
import { $ } from "./dom.js";
import { handlesOf, Painter } from "./painter.js";

const GRAB_PX = { mouse: 9, touch: 20 };
const SLIP_PX = { mouse: 3, touch: 10 }; // a click may move this far
const NEAR_PX = 4;

function local(outline, x, y) {
  const [cos, sin, dx, dy] = [Math.cos(outline.theta), Math.sin(outline.theta), x - outline.cx, y - outline.cy];
  return [dx * cos + dy * sin, dy * cos - dx * sin];
}

function reach(outline, x, y) {
  const [u, v] = local(outline, x, y);
  return Math.hypot(u / outline.a, v / outline.b);
}

// The fields that a drag gives an outline.
function dragged(outline, { kind, from, to: [x, y] }) {
  const [u, v] = local(outline, x, y);
  return {
    move: { cx: outline.cx + x - from[0], cy: outline.cy + y - from[1] },
    a: { a: Math.max(1, Math.abs(u)) },
    b: { b: Math.max(1, Math.abs(v)) },
    theta: { theta: Math.atan2(y - outline.cy, x - outline.cx) },
  }[kind];
}

export class Viewer {
  #scene = { picture: null, items: [], compared: [], selected: [], regions: [], examples: [] };
  #pointers = new Map();
  #drag = null;
  #frame = 0;

  // `gestures` has click(point, event), reshape(fieldsOf), span(from, to, event), and
  // spanShape(event), which says whether a drag spans a "box" or a "line".
  constructor(canvas, gestures) {
    Object.assign(this, { canvas, gestures, camera: new Camera(canvas, () => this.#redraw()) });
    this.painter = new Painter(canvas, this.camera);
    new ResizeObserver(() => this.#resize()).observe(canvas);
    canvas.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    canvas.addEventListener("pointerdown", (event) => this.#press(event));
    canvas.addEventListener("pointermove", (event) => this.#move(event));
    for (const kind of ["pointerup", "pointercancel"]) canvas.addEventListener(kind, (event) => this.#release(event));
  }

  show(scene) {
    if (scene.picture !== this.#scene.picture) {
      this.#drag = null;
      if (scene.picture) this.camera.fit([scene.picture.width, scene.picture.height]);
    }
    this.#scene = scene;
    this.#redraw();
  }

  // The smallest of these items' outlines that holds a point.
  outlineAt(items, [x, y]) {
    const slack = NEAR_PX / this.camera.zoom;
    const under = items.map((item) => item.outline).filter((outline) => reach(outline, x, y) < 1 + slack / outline.b);
    return under.sort((p, q) => p.a * p.b - q.a * q.b)[0];
  }

  #redraw() {
    this.#frame ||= requestAnimationFrame(() => {
      this.#frame = 0;
      const drag = this.#drag?.moved && this.#drag;
      const selected = this.#scene.selected.map((outline) => ({ ...outline, ...(drag && dragged(outline, drag)) }));
      this.painter.paint({ ...this.#scene, selected, span: drag?.shape && drag });
      $("zoom").textContent = `${Math.round(100 * this.camera.zoom)}%`;
    });
  }

  #resize() {
    this.canvas.width = this.canvas.clientWidth * devicePixelRatio;
    this.canvas.height = this.canvas.clientHeight * devicePixelRatio;
    this.camera.fitted ? this.camera.fit() : this.#redraw();
  }

  #wheel(event) {
    event.preventDefault();
    const perUnit = event.deltaMode ? 0.05 : 0.0018;
    this.camera.magnify(Math.exp(-event.deltaY * perUnit), this.camera.toImage(event.offsetX, event.offsetY));
  }

  #press(event) {
    if (event.button > 1 || !this.#scene.picture) return;
    const [screen, device] = [[event.offsetX, event.offsetY], event.pointerType === "mouse" ? "mouse" : "touch"];
    this.canvas.setPointerCapture(event.pointerId);
    this.#pointers.set(event.pointerId, screen);
    const from = this.camera.toImage(...screen);
    const shape = event.button === 0 && this.gestures.spanShape(event);
    const kind = shape ? "span" : (event.button === 0 && this.#grabbed(from, device)) || "pan";
    this.#drag = this.#pointers.size > 1 ? null : { kind, shape, from, to: from, screen, device, moved: false };
  }

  #grabbed([x, y], device) {
    const { selected } = this.#scene;
    if (selected.length === 1) {
      const near = Math.min(GRAB_PX[device] / this.camera.zoom, 0.7 * selected[0].b);
      const handle = handlesOf(selected[0], this.camera.zoom).find((own) => Math.hypot(own.x - x, own.y - y) < near);
      if (handle) return handle.kind;
    }
    return selected.some((outline) => reach(outline, x, y) < 1) && "move";
  }

  #move(event) {
    const [drag, screen] = [this.#drag, [event.offsetX, event.offsetY]];
    if (this.#pointers.size === 2 && this.#pointers.has(event.pointerId)) this.#pinch(event.pointerId, screen);
    if (!drag) return;
    this.#pointers.set(event.pointerId, screen);
    drag.moved ||= Math.hypot(screen[0] - drag.screen[0], screen[1] - drag.screen[1]) > SLIP_PX[drag.device];
    if (!drag.moved) return;
    drag.to = this.camera.toImage(...screen);
    if (drag.kind === "pan") this.camera.pan(drag.to[0] - drag.from[0], drag.to[1] - drag.from[1]);
    this.#redraw();
  }

  #pinch(moving, screen) {
    const [, other] = [...this.#pointers].find(([id]) => id !== moving);
    const apart = ([x, y]) => Math.max(1, Math.hypot(x - other[0], y - other[1]));
    this.camera.magnify(apart(screen) / apart(this.#pointers.get(moving)), this.camera.toImage(...other));
    this.#pointers.set(moving, screen);
  }

  #release(event) {
    const drag = this.#drag;
    this.#drag = null;
    this.#pointers.delete(event.pointerId);
    this.#redraw();
    if (!drag || event.type === "pointercancel" || event.button !== 0) return;
    if (!drag.moved) this.gestures.click(drag.from, event);
    else if (drag.shape) this.gestures.span(drag.from, drag.to, event);
    else if (drag.kind !== "pan") this.gestures.reshape((outline) => dragged(outline, drag));
  }
}
