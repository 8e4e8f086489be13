// The histogram of diameters. Its size axis is logarithmic, so small holes stay apart beside a large bore.

const BINS = 44;
const AXIS_PX = 18;

export function drawHistogram(canvas, items, unit) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  if (!items.length) return;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  const logs = items.map((item) => Math.log(item.size));
  const low = logs.reduce((p, q) => Math.min(p, q)) - 0.1;
  const span = logs.reduce((p, q) => Math.max(p, q)) + 0.1 - low;
  const bins = Array.from({ length: BINS }, () => []);
  items.forEach((item, row) => bins[Math.floor(((logs[row] - low) / span) * BINS)].push(item.colour));
  const [base, tallest] = [height - AXIS_PX, Math.max(...bins.map((bin) => bin.length))];
  bins.forEach((bin, column) => {
    const perObject = Math.max(3 / bin.length, (base - 4) / tallest);
    let top = base;
    for (const colour of [...new Set(bin)].sort()) {
      const part = perObject * bin.filter((own) => own === colour).length;
      pen.fillStyle = colour;
      pen.fillRect((column * width) / BINS, (top -= part), width / BINS - 1.5, part);
    }
  });
  Object.assign(pen, { fillStyle: "#959dab", font: "11px system-ui, sans-serif" });
  pen.fillRect(0, base, width, 0.5);
  ["left", "center", "right"].forEach((side, step) => {
    pen.textAlign = side;
    pen.fillText(`${Number(Math.exp(low + (span * step) / 2).toPrecision(3))} ${unit}`, (width * step) / 2, height - 3);
  });
}
