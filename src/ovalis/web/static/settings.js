// The controls that choose what counts, spelt as the command spells them and kept across reloads.

import { $, counted, decimal, element, recall, remember } from "./dom.js";
import { Refused } from "./notices.js";

const TYPED = { smallest: "The least diameter", largest: "The greatest diameter", scale: "The scale" };
const CHOSEN = ["unit", "rims", "polarity"];
const TYPING_PAUSE_MS = 250;

export class Settings {
  #key;
  #timer;

  constructor(folder, onChange) {
    Object.assign(this, { models: folder.models, onChange });
    this.#key = `ovalis-settings:${folder.id}`;
    const plain = { threshold: null, smallest: "", largest: "", scale: "", unit: "px", rims: "all", polarity: "" };
    this.values = { ...plain, regions: [], examples: [], exampleImage: "", ...recall(localStorage, this.#key, {}) };
    if (!Object.hasOwn(folder.models, this.values.model)) Object.assign(this.values, { model: Object.keys(folder.models)[0], threshold: null });
    if (folder.calibration) {
      this.values.scale = "";
      Object.assign($("scale"), { disabled: true, placeholder: "calibrated", title: folder.calibration });
    }
    this.#connect();
    this.#show();
  }

  get model() {
    return this.models[this.values.model];
  }

  set(changes) {
    if ("model" in changes) this.values.threshold = null;
    Object.assign(this.values, changes);
    remember(localStorage, this.#key, this.values);
    this.#show();
    this.onChange(changes);
  }

  // For the server. Throws if a number is mistyped.
  query(changes = {}) {
    const values = { ...this.values, ...changes };
    const [smallest, largest, scale] = Object.entries(TYPED).map(([id, name]) => {
      if (!values[id].trim()) return "";
      if (Number.isNaN(decimal(values[id]))) throw new Refused(`${name} must be a number, not '${values[id]}'.`);
      return String(decimal(values[id]));
    });
    return {
      model: values.model,
      threshold: values.threshold,
      diameter: smallest || largest ? `${smallest}:${largest}${values.unit === "mm" ? "mm" : ""}` : null,
      mm_per_px: scale || null,
      rims: values.rims,
      polarity: values.polarity || null,
      region: values.regions.map(String),
      like: values.examples.map(String),
      example_image: values.exampleImage,
    };
  }

  #connect() {
    for (const id of Object.keys(TYPED)) {
      $(id).oninput = () => {
        this.values[id] = $(id).value;
        clearTimeout(this.#timer);
        this.#timer = setTimeout(() => this.set({}), TYPING_PAUSE_MS);
      };
      // Writing the number back shows how it was understood.
      $(id).onchange = () => {
        if (!Number.isNaN(decimal($(id).value))) $(id).value = decimal($(id).value);
        this.set({ [id]: $(id).value });
      };
      $(id).addEventListener("keydown", (event) => event.key === "Enter" && $(id).blur());
    }
    for (const id of ["model", ...CHOSEN]) $(id).onchange = () => this.set({ [id]: $(id).value });
    $("threshold").oninput = () => this.set({ threshold: $("threshold").valueAsNumber });
    $("clear-examples").onclick = () => this.set({ examples: [], exampleImage: "" });
    $("clear-regions").onclick = () => this.set({ regions: [] });
  }

  #show() {
    const { values } = this;
    const names = Object.keys(this.models);
    if ($("model").length !== names.length) $("model").replaceChildren(...names.map((name) => element("option", name, { value: name })));
    for (const id of ["model", ...CHOSEN, ...Object.keys(TYPED)]) if ($(id).value !== values[id]) $(id).value = values[id];
    $("threshold").value = values.threshold ?? this.model.threshold;
    $("threshold-value").textContent = (values.threshold ?? this.model.threshold).toFixed(2);
    const examples = `Like ${counted(values.examples.length, "example")} ×`;
    Object.assign($("clear-examples"), { hidden: !values.examples.length, textContent: examples, title: `In ${values.exampleImage}` });
    Object.assign($("clear-regions"), { hidden: !values.regions.length, textContent: `In ${counted(values.regions.length, "region")} ×` });
  }
}
