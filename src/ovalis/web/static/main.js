// Builds the page's parts round one session, and shows the picture with the bar above it.

import { openFolder } from "./api.js";
import { $ } from "./dom.js";
import { Editing } from "./editing.js";
import { Images } from "./images.js";
import { Inspection } from "./inspection.js";
import { Jobs } from "./jobs.js";
import { connectKeys, ZOOM_STEP } from "./keys.js";
import { guarded } from "./notices.js";
import { Panel } from "./panel.js";
import { Session } from "./session.js";
import { Tools } from "./tools.js";

const all = (selector) => document.querySelectorAll(selector);

function showPicture(session, viewer, inspection) {
  const { picture, items, compared, selected, name, settings } = session;
  const { regions, examples, exampleImage } = settings.values;
  const nothing = { compared: [], selected: [], regions: [], examples: [] };
  const counting = { items, compared, selected, regions, examples: exampleImage === name ? examples : [] };
  viewer.show({ picture, ...(session.tab === "inspect" && inspection.spec ? { ...nothing, items: inspection.items } : counting) });
}

function showBar(session) {
  const { name, picture, labels, layer, tab, store, loading, views, settings } = session;
  $("name").textContent = name ?? "";
  document.title = name ? `${name} – Ovalis` : "Ovalis";
  const waiting = loading.failed ? "This image cannot be shown." : "Loading…";
  $("empty").textContent = picture ? "" : name ? waiting : "Drop images or a folder here, or choose Add images.";
  const model = views.model.question?.settings.model ?? settings.values.model;
  const found = views.model.fresh || views.model.failed ? `Found by ${model}` : "Detecting…";
  $("source").textContent = picture ? { labels: "Your labels", model: found, both: `Your labels, and ${model} dashed` }[layer] : "";
  $("saved").textContent = store.outbox.waiting.length ? "Not saved yet" : labels ? "Saved" : "";
  for (const button of all("[data-layer]")) Object.assign(button, { ariaPressed: button.dataset.layer === layer, disabled: !labels });
  for (const button of all("[data-tab]")) {
    button.ariaPressed = button.dataset.tab === tab;
    $(button.dataset.tab).hidden = button.dataset.tab !== tab;
  }
}

async function start() {
  const session = new Session(await openFolder());
  const editing = new Editing(session);
  const tools = new Tools(session, editing);
  const inspection = new Inspection(session);
  const jobs = new Jobs(session, () => inspection.spec?.revision);
  const images = new Images(session, (name) => jobs.resultOf(name));
  session.onChange(() => showBar(session));
  session.onChange(() => showPicture(session, tools.viewer, inspection));
  new Panel(session, tools);
  connectKeys({ session, editing, tools, images });

  for (const button of all("[data-layer]")) button.onclick = () => (session.layer = button.dataset.layer);
  for (const button of all("[data-tab]")) {
    button.onclick = guarded(async () => {
      session.tab = button.dataset.tab;
      session.update();
      if (session.tab === "inspect") await inspection.load();
    });
  }
  const { camera } = tools.viewer;
  $("zoom-in").onclick = () => camera.magnify(ZOOM_STEP);
  $("zoom-out").onclick = () => camera.magnify(1 / ZOOM_STEP);
  $("zoom").onclick = () => camera.fit();
  $("show-keys").onclick = () => $("keys").showModal();

  const [wanted, names] = [new URLSearchParams(location.hash.slice(1)).get("image"), session.folder.images];
  if (names.length) session.open(names.includes(wanted) ? wanted : names[0]);
  else session.update();
}

await guarded(start)();
