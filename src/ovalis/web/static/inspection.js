// The spec with its tolerances, and the verdict on the open image.

import { ask } from "./api.js";
import { $, counted, decimal, element, tableRow } from "./dom.js";
import { Latest } from "./latest.js";
import { guarded, Refused, tell, withdraw } from "./notices.js";

const [GOOD, BAD] = ["#00dc82", "#ff3737"];
const MOST_LINES = 50;

export class Inspection {
  spec = null;
  #saving = Promise.resolve();

  constructor(session) {
    this.session = session;
    this.verdict = new Latest("verdict", ({ name, model }) => ask("verdict", { name, model }), () => session.update());
    $("draft").onclick = guarded(() => this.#draft());
    $("limits").onchange = () => (this.#saving = this.#saving.then(guarded(() => this.#save())));
    session.onChange(() => this.#show());
  }

  // The rims of the verdict, as the viewer draws them.
  get items() {
    if (!this.verdict.fresh) return [];
    const { ellipses, faults, missing } = this.verdict.answer;
    const bad = new Set(faults.map((fault) => fault.row));
    return [
      ...ellipses.map((outline, row) => ({ outline, colour: bad.has(row) ? BAD : GOOD, number: outline.name, outermost: bad.has(row) })),
      ...missing.map((outline) => ({ outline, colour: BAD, dashed: true, number: "missing", outermost: true })),
    ];
  }

  async load() {
    this.#take((await ask("spec")).spec);
  }

  async #draft() {
    const { name, settings } = this.session;
    tell("drafting", `Drafting a spec from ${name}…`);
    const { spec, leftOut } = await ask("spec/draft", { name }, settings.query()).finally(() => withdraw("drafting"));
    $("left-out").replaceChildren(...leftOut.slice(0, MOST_LINES).map((text) => element("li", `Not gauged, at ${text}`)));
    this.#take(spec);
  }

  async #save() {
    const numberIn = (field) => {
      if (decimal(field.value) > 0) return decimal(field.value);
      throw new Refused(`${field.ariaLabel} must be a number above 0, not '${field.value}'. The spec is unchanged.`);
    };
    const column = (name) => [...$("limits").querySelectorAll(`[name=${name}]`)].map(numberIn);
    try {
      const tolerances = column("tolerance");
      const holes = column("diameter").map((diameter, row) => ({ diameter, tolerance: tolerances[row] }));
      const limits = { revision: this.spec.revision, holes, position_tolerance: column("position")[0] ?? null };
      this.spec = (await ask("spec", {}, limits)).spec;
      this.session.update();
    } catch (error) {
      this.#take(this.spec); // the fields never show limits that are not in force
      if (error.status === 409) await this.load();
      throw error;
    }
  }

  #take(spec) {
    this.spec = spec;
    const field = (name, value, ariaLabel) => element("input", "", { name, value, ariaLabel, inputMode: "decimal", disabled: spec.fixed });
    const rows = (spec?.holes ?? []).map(({ name, count, diameter, tolerance }) => {
      const holes = name ? `${count} × ${name}` : counted(count, "hole");
      return tableRow([holes, field("diameter", diameter, `The diameter of ${holes}`), field("tolerance", tolerance, `The tolerance of ${holes}`)]);
    });
    $("ungauged").textContent = spec?.ungauged ? `The spec leaves ${counted(spec.ungauged, "round thing")} unchecked.` : "";
    if (spec?.position_tolerance) rows.push(tableRow(["Position", "", field("position", spec.position_tolerance, "The position tolerance")]));
    $("limits").replaceChildren(...(spec ? [tableRow([spec.file, `Ø ${spec.unit}`, `± ${spec.unit}`], "th"), ...rows] : []));
    this.session.update();
  }

  #show() {
    const { tab, name, picture, settings } = this.session;
    const wanted = tab === "inspect" && picture && this.spec;
    this.verdict.want(wanted ? { picture: picture.digest, name, model: settings.values.model, revision: this.spec.revision } : null);
    const verdict = this.verdict.fresh && this.verdict.answer;
    Object.assign($("draft"), { hidden: Boolean(this.spec?.fixed), disabled: !picture });
    $("draft").textContent = this.spec ? "Draft again from this picture" : "Draft a spec from this good part";
    $("with-spec").hidden = !this.spec;
    $("verdict").textContent = verdict ? (verdict.passed ? "PASS" : "FAIL") : "–";
    $("verdict").dataset.result = $("verdict").textContent;
    $("faults").replaceChildren(...(verdict ? verdict.faults.slice(0, MOST_LINES) : []).map((fault) => element("li", fault.message)));
  }
}
