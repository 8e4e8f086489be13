// Which part of the picture the canvas shows. The first pixel's centre is (0, 0).

const MARGIN = 0.96;
const LARGEST_ZOOM = 80;
const SMALLEST_PICTURE_PX = 100;
const REVEALED_SHARE = 0.25; // of the canvas, that an outline spans once it is zoomed to

export class Camera {
  zoom = 1;
  fitted = true;
  #centre = [0, 0];
  #size = [1, 1];

  constructor(canvas, onChange) {
    Object.assign(this, { canvas, onChange });
  }

  fit(size = this.#size) {
    const [width, height] = (this.#size = size);
    const zoom = MARGIN * Math.min(this.canvas.clientWidth / width, this.canvas.clientHeight / height);
    this.#look([(width - 1) / 2, (height - 1) / 2], zoom, true);
  }

  toScreen(x, y) {
    return [(x - this.#centre[0]) * this.zoom + this.canvas.clientWidth / 2, (y - this.#centre[1]) * this.zoom + this.canvas.clientHeight / 2];
  }

  toImage(x, y) {
    return [(x - this.canvas.clientWidth / 2) / this.zoom + this.#centre[0], (y - this.canvas.clientHeight / 2) / this.zoom + this.#centre[1]];
  }

  // By pixels of the picture.
  pan(x, y) {
    this.#look([this.#centre[0] - x, this.#centre[1] - y], this.zoom);
  }

  // The picture's point `still` stays where it is on the screen.
  magnify(factor, still = this.#centre) {
    const zoom = Math.min(LARGEST_ZOOM, Math.max(SMALLEST_PICTURE_PX / Math.max(...this.#size), this.zoom * factor));
    this.#look(still.map((value, axis) => value + ((this.#centre[axis] - value) * this.zoom) / zoom), zoom);
  }

  zoomTo({ cx, cy, a, b }) {
    const side = Math.min(this.canvas.clientWidth, this.canvas.clientHeight);
    this.#look([cx, cy], Math.min(LARGEST_ZOOM, (REVEALED_SHARE * side) / (2 * Math.max(a, b))));
  }

  bringIntoView({ cx, cy }) {
    const [x, y] = this.toScreen(cx, cy);
    if (x < 0 || y < 0 || x > this.canvas.clientWidth || y > this.canvas.clientHeight) this.#look([cx, cy], this.zoom);
  }

  #look(centre, zoom, fitted = false) {
    [this.#centre, this.zoom, this.fitted] = [centre, zoom, fitted];
    this.onChange();
  }
}
