// Joins the folder, the viewer and the panel to the controls and keys.

import { ask, Refused, request } from "./api.js";
import { Outbox } from "./outbox.js";
import { $, element, Panel, rgb } from "./panel.js";
import { diameter, Sheet } from "./sheet.js";
import { Viewer } from "./viewer.js";

const viewer = new Viewer($("picture"), { onClick: guarded(click), onReshape: reshape });
const panel = new Panel((outline) => {
  select(outline);
  viewer.reveal(outline);
});
let folder, outbox, sheet, messageTimer;
let [opening, summarising, stale] = [0, false, false];

function tell(text) {
  Object.assign($("message"), { textContent: text, hidden: false });
  clearTimeout(messageTimer);
  messageTimer = setTimeout(() => ($("message").hidden = true), 5000);
}

const explain = (error) => (error instanceof Refused ? error.message : "The server does not answer.");

function guarded(action) {
  return async (...parts) => {
    try {
      await action(...parts);
    } catch (error) {
      tell(explain(error));
      if (!(error instanceof Refused)) console.warn(error);
    }
  };
}

const model = () => folder.models[$("model").value];
const classes = () => [...new Set([...model().classes, ...(sheet?.labels ?? []).map((outline) => outline.label)])];
const view = () => ({
  outlines: sheet.shown,
  model: $("model").value,
  mm_per_px: $("scale").valueAsNumber > 0 ? $("scale").value : null,
});

async function listImages() {
  folder = await ask("folder");
  $("folder").textContent = folder.name;
  const list = document.createDocumentFragment();
  for (const image of folder.images) {
    image.button = list.appendChild(element("button", image.name, { title: image.name, onclick: guarded(() => open(image.name)) }));
  }
  $("images").replaceChildren(list);
  showState();
}

async function open(name) {
  const turn = ++opening;
  $("saved").textContent = "Detecting…";
  await outbox.flush();
  const [record, levels] = await Promise.all([
    ask("outlines", { name, model: $("model").value }),
    name !== sheet?.name && request("image", { name }).then((answer) => answer.blob()).then(Viewer.levelsOf),
  ]).finally(showState);
  if (turn !== opening) return;
  if (levels) viewer.show(levels, record.width, record.height);
  sheet = new Sheet(record, (change) => outbox.post(name, change));
  history.replaceState(null, "", `#${new URLSearchParams({ image: name, model: $("model").value })}`);
  select(null);
  refresh();
}

function showState() {
  const labelled = Boolean(sheet?.labels);
  for (const image of folder.images) {
    if (image.name === sheet?.name && labelled) image.reviewed = sheet.reviewed;
    image.button.className = { true: "reviewed", false: "draft" }[image.reviewed] ?? "";
    image.button.ariaCurrent = image.name === sheet?.name;
  }
  $("tally").textContent = `${folder.images.filter((image) => image.reviewed).length} of ${folder.images.length} reviewed`;
  $("empty").hidden = Boolean(sheet);
  $("saved").textContent = outbox?.waiting.length ? "Not saved yet" : labelled ? "Saved" : "";
  $("threshold").title = labelled ? "This image shows your labels. The threshold applies to Start over." : "";
  $("threshold-value").textContent = $("threshold").valueAsNumber.toFixed(2);
  $("review").textContent = sheet?.reviewed ? "Reviewed ✓" : "Mark as reviewed";
  $("review").ariaPressed = Boolean(sheet?.reviewed);
  for (const button of document.querySelectorAll("#review, [data-export]")) button.disabled = !sheet;
  $("restart").disabled = !labelled;
  $("undo").disabled = !sheet?.canUndo;
  $("delete").disabled = $("label").disabled = !viewer.selected;
}

// Outlines change at once; their numbers and size classes follow from the server.
function refresh() {
  if (sheet) {
    const largest = $("largest").valueAsNumber || Infinity;
    sheet.filter = { threshold: $("threshold").valueAsNumber, smallest: $("smallest").valueAsNumber || 0, largest };
    const known = new Map(viewer.items.map((item) => [item.outline, item]));
    const shown = sheet.shown;
    viewer.items = shown.map((outline) => known.get(outline) ?? { outline, colour: "#fff" });
    if (!shown.includes(viewer.selected)) select(null);
    viewer.redraw();
    stale = true;
    guarded(summarise)();
  }
  showState();
}

async function summarise() {
  if (summarising) return;
  summarising = true;
  try {
    while (stale) {
      stale = false;
      const asked = view();
      const summary = await ask("summary", { name: sheet.name }, asked);
      if (stale) continue;
      viewer.items = summary.rows.map((row, place) => ({
        outline: asked.outlines[row],
        number: summary.objects[place],
        outermost: summary.objects[place] !== summary.objects[place - 1],
        size: summary.diameters[place],
        colour: rgb(folder.palette[summary.colours[place] % folder.palette.length]),
      }));
      panel.show(viewer.items, summary, asked.mm_per_px ? "mm" : "px");
      viewer.redraw();
    }
  } finally {
    summarising = false;
  }
}

function select(outline) {
  viewer.selected = outline;
  $("label").value = outline?.label ?? "";
  $("classes").replaceChildren(...classes().map((name) => element("option", name)));
  panel.select(outline);
  viewer.redraw();
  showState();
}

function edit(change, chosen = null) {
  sheet.edit(change);
  select(chosen);
  refresh();
}

function reshape(changes) {
  const old = viewer.selected;
  if (!old) return;
  let { cx, cy, a, b, theta, label, ignore } = { ...old, ...changes };
  if (b > a) [a, b, theta] = [b, a, theta + Math.PI / 2];
  theta -= Math.PI * Math.floor(theta / Math.PI + 0.5);
  const outline = { cx, cy, a, b, theta, label, ignore, score: 1 };
  edit({ remove: [old], add: [outline] }, outline);
}

async function click({ x, y, outline, forced }) {
  if (!sheet || x < -0.5 || y < -0.5 || x > sheet.width || y > sheet.height) return select(null);
  if (outline && !forced) return select(outline);
  const [clicked, wasSelecting] = [sheet, viewer.selected];
  const [snapped] = await ask("snap", { name: sheet.name, x, y }, {});
  if (sheet !== clicked) return;
  if (!snapped && !forced) {
    return wasSelecting ? select(null) : tell("No clean edge here. Shift+click places an outline anyway.");
  }
  const sizes = sheet.shown.map(diameter).sort((p, q) => p - q);
  const radius = (sizes[sizes.length >> 1] ?? 30) / 2;
  const shape = snapped ?? { cx: x, cy: y, a: radius, b: radius, theta: 0 };
  const near = (other) => Math.hypot(other.cx - shape.cx, other.cy - shape.cy, other.a - shape.a, other.b - shape.b);
  const present = (sheet.labels ?? sheet.shown).find((other) => near(other) < 0.1 * shape.b);
  if (present) return select(present);
  const added = { ...shape, score: 1, label: sheet.shown.at(-1)?.label ?? model().classes[0] };
  edit({ add: [added] }, added);
}

async function addFiles(files) {
  let first;
  for (const file of [...files]) {
    await guarded(async () => {
      const { name } = await ask("image", { name: file.name }, file);
      first ??= name;
    })();
  }
  await listImages();
  if (first) await open(first);
}

async function download(kind) {
  const name = sheet.name;
  const blob = await (await request("export", { name, kind }, view())).blob();
  const download = `${name.split("/").at(-1)}.${kind === "overlay" ? "overlay.png" : kind}`;
  const link = element("a", "", { href: URL.createObjectURL(blob), download });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}

function step(by) {
  const next = folder.images[folder.images.findIndex((image) => image.name === sheet.name) + by];
  return next && open(next.name);
}

function changeSheet(action) {
  action();
  refresh();
}

const actions = {
  delete: () => viewer.selected && edit({ remove: [viewer.selected] }),
  undo: () => changeSheet(() => sheet.undo()),
  review: () => changeSheet(() => sheet.setReviewed(!sheet.reviewed)),
  restart: () => edit({ remove: sheet.labels, add: sheet.proposed }),
};

function keyAction({ key, shiftKey, ctrlKey, metaKey }) {
  const [chosen, far] = [viewer.selected, shiftKey ? 5 : 0.5];
  const nudge = (x, y) => () => chosen && reshape({ cx: chosen.cx + x * far, cy: chosen.cy + y * far });
  const grow = (by) => () => chosen && reshape({ a: Math.max(1, chosen.a + by), b: Math.max(1, chosen.b + by) });
  const turn = (degrees) => () => chosen && reshape({ theta: chosen.theta + (degrees * Math.PI) / 180 });
  const redo = () => changeSheet(() => sheet.redo());
  const history = { z: shiftKey ? redo : actions.undo, y: redo };
  if (ctrlKey || metaKey) return history[key.toLowerCase()];
  if (/^[1-9]$/.test(key)) return () => classes()[key - 1] && reshape({ label: classes()[key - 1] });
  return {
    ...history,
    arrowleft: nudge(-1, 0), arrowright: nudge(1, 0), arrowup: nudge(0, -1), arrowdown: nudge(0, 1),
    "+": grow(0.5), "=": grow(0.5), "-": grow(-0.5), "[": turn(-3), "]": turn(3),
    delete: actions.delete, backspace: actions.delete, escape: () => select(null),
    r: actions.review, n: () => step(1), p: () => step(-1), f: () => viewer.fit(),
  }[key.toLowerCase()];
}

function connectControls() {
  for (const [id, action] of Object.entries(actions)) $(id).onclick = action;
  for (const id of ["threshold", "smallest", "largest", "scale"]) $(id).oninput = refresh;
  for (const button of document.querySelectorAll("[data-export]")) button.onclick = guarded(() => download(button.dataset.export));
  $("model").onchange = guarded(async () => {
    $("threshold").value = model().threshold;
    $("model").blur();
    sheet ? await open(sheet.name) : showState();
  });
  $("label").onchange = () => {
    if ($("label").value.trim()) reshape({ label: $("label").value.trim() });
    $("label").blur();
  };
  $("add-images").onclick = () => $("files").click();
  $("files").onchange = guarded(() => addFiles($("files").files));
  for (const kind of ["dragover", "dragleave", "drop"]) {
    addEventListener(kind, (event) => {
      event.preventDefault();
      document.body.classList.toggle("dropping", kind === "dragover");
      if (kind === "drop") guarded(addFiles)(event.dataTransfer.files);
    });
  }
  addEventListener("keydown", (event) => {
    const typing = event.target.matches("select, input:not([type=range])");
    const sliding = event.target.matches("input") && event.key.startsWith("Arrow");
    const action = sheet && !typing && !sliding && keyAction(event);
    if (!action) return;
    event.preventDefault();
    guarded(action)();
  });
}

function saved(name, labels) {
  if (labels && name === sheet?.name && !outbox.waiting.length) sheet.adopt(labels);
  refresh();
}

await guarded(async () => {
  await listImages();
  const wanted = new URLSearchParams(location.hash.slice(1));
  $("model").replaceChildren(...Object.keys(folder.models).map((name) => element("option", name, { selected: name === wanted.get("model") })));
  Object.assign($("threshold"), { min: folder.lowestScore, value: model().threshold });
  outbox = new Outbox(folder.id, saved, (error) => tell(`${explain(error)} Your changes are kept in this browser until they are saved.`));
  connectControls();
  showState();
  const image = folder.images.find((entry) => entry.name === wanted.get("image")) ?? folder.images[0];
  if (image) await open(image.name);
})();
