// Corrections to the selected outlines, and the class that each digit key gives.

import { ask } from "./api.js";
import { newId } from "./changes.js";
import { $, counted, element, recall, remember } from "./dom.js";
import { guarded, tell } from "./notices.js";

const DECIMALS = 1e5;
const USUAL_RADIUS_PX = 15;
const SAME_OUTLINE = 0.1; // of the shorter semi-axis
const CLASS_KEYS = 9;

// An outline's changed fields, rounded, with `a` the longer semi-axis and `theta` within a half turn.
function tidy(outline, fields) {
  const { a, b, theta } = { ...outline, ...fields };
  const changed = ("a" in fields || "b" in fields) && b > a ? { ...fields, a: b, b: a, theta: theta + Math.PI / 2 } : { ...fields };
  if ("theta" in changed) changed.theta -= Math.PI * Math.floor(changed.theta / Math.PI + 0.5);
  const rounded = ([key, value]) => [key, typeof value === "number" ? Math.round(value * DECIMALS) / DECIMALS : value];
  return Object.fromEntries(Object.entries(changed).map(rounded));
}

export class Editing {
  classes = [];

  constructor(session) {
    this.session = session;
    const actions = {
      delete: () => this.remove(),
      ignore: () => this.toggleIgnore(),
      undo: () => session.undo(),
      redo: () => session.redo(),
      restart: () => this.startOver(),
      review: () => this.toggleReviewed(),
    };
    for (const [id, action] of Object.entries(actions)) $(id).onclick = guarded(action);
    $("label").onchange = () => {
      this.classify($("label").value.trim());
      $("label").blur();
    };
    session.onChange(() => this.#show());
  }

  alter(fieldsOf) {
    const alter = this.session.selected.map((outline) => [outline.id, tidy(outline, fieldsOf(outline))]);
    if (alter.length) this.session.edit({ alter: Object.fromEntries(alter) });
  }

  classify(label) {
    if (label) this.alter(() => ({ label }));
  }

  toggleIgnore() {
    const ignore = !this.session.selected.every((outline) => outline.ignore);
    this.alter(() => ({ ignore }));
  }

  remove() {
    if (this.session.selection.size) this.session.edit({ remove: [...this.session.selection] });
  }

  toggleReviewed() {
    const { session } = this;
    const hidden = session.view.answer?.hidden;
    session.edit({ reviewed: !session.labels?.reviewed });
    if (hidden && session.labels?.reviewed) tell("hint", `The reviewed labels include ${counted(hidden, "outline")} that the filters hide.`);
  }

  startOver() {
    this.session.edit({ remove: this.session.labels.outlines.map((outline) => outline.id), reviewed: false, release: true });
  }

  // The outline is the model's if one is shown there, or else snaps to an edge, or else is of the usual size.
  async add([x, y], modelsOwn) {
    const { session } = this;
    const { picture } = session;
    const [snapped] = modelsOwn ? [modelsOwn] : await ask("snap", { name: picture.name, x, y });
    if (session.picture !== picture) return;
    const radii = session.items.map(({ outline }) => Math.sqrt(outline.a * outline.b)).sort((p, q) => p - q);
    const radius = radii[radii.length >> 1] ?? USUAL_RADIUS_PX;
    const { cx, cy, a, b, theta } = snapped ?? { cx: x, cy: y, a: radius, b: radius, theta: 0 };
    const everything = session.labels?.outlines ?? session.views.model.answer?.outlines ?? [];
    const twin = everything.find((other) => Math.hypot(other.cx - cx, other.cy - cy, other.a - a, other.b - b) < SAME_OUTLINE * b);
    if (twin) {
      session.select([twin.id]);
      if (!session.selection.size) tell("hint", "There is an outline here already. The filters hide it.");
      return;
    }
    const label = modelsOwn?.label ?? everything.at(-1)?.label ?? session.settings.model.classes[0];
    const outline = { id: newId(), ...tidy({}, { cx, cy, a, b, theta }), score: 1, label };
    session.edit({ add: [outline] }, [outline.id]);
  }

  #show() {
    const { session } = this;
    const [{ selected, labels, history }, hindered] = [session, Boolean(session.hindrance())];
    for (const id of ["delete", "ignore", "label"]) $(id).disabled = hindered || !selected.length;
    for (const [id, change] of [["undo", history?.past.at(-1)], ["redo", history?.future.at(-1)]]) {
      $(id).disabled = !change || Boolean(session.hindrance(change));
    }
    $("restart").disabled = hindered || !labels;
    $("review").disabled = hindered;
    $("review").textContent = labels?.reviewed ? "Reviewed ✓" : "Mark as reviewed";
    $("review").ariaPressed = Boolean(labels?.reviewed);
    $("ignore").ariaPressed = selected.length > 0 && selected.every((outline) => outline.ignore);
    const names = new Set(selected.map((outline) => outline.label));
    if (document.activeElement !== $("label")) $("label").value = names.size === 1 ? [...names][0] : "";
    this.#showClasses();
  }

  // Classes are only ever added to the list, so a key keeps its meaning in a folder.
  #showClasses() {
    const { store, labels, settings, folder } = this.session;
    if (labels === undefined) return;
    const key = `ovalis-classes:${folder.id}`;
    const met = [...store.classes, ...(labels?.outlines ?? []).map((outline) => outline.label), ...settings.model.classes];
    const classes = [...new Set([...this.classes, ...recall(localStorage, key, []), ...met])].filter(Boolean);
    if (classes.length === this.classes.length) return;
    remember(localStorage, key, (this.classes = classes));
    $("classes").replaceChildren(...classes.map((name) => element("option", name)));
    const buttons = classes.slice(0, CLASS_KEYS).map((name, place) => {
      const button = element("button", ` ${name}`, { onclick: () => this.classify(name) });
      button.prepend(element("kbd", place + 1));
      return button;
    });
    $("legend").replaceChildren(...buttons);
  }
}
