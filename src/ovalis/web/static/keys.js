// The keyboard. The dialog `#keys` in index.html lists what is here.

import { $ } from "./dom.js";
import { guarded } from "./notices.js";

const NUDGE_PX = 0.5;
const FAR_NUDGE_PX = 5;
const TURN = (3 * Math.PI) / 180;
export const ZOOM_STEP = 1.5;

export function connectKeys({ session, editing, tools, images }) {
  const { camera } = tools.viewer;

  // Walks the outlines in the table's order, from the one that was selected last.
  function selectNext(by, together) {
    const { items, selection } = session;
    const last = [...selection].at(-1);
    const place = items.findIndex((item) => item.outline.id === last);
    const next = items.at(place < 0 ? Math.min(by, 0) : (place + by) % items.length)?.outline;
    if (!next) return;
    session.select([...(together ? [...selection].filter((id) => id !== next.id) : []), next.id]);
    camera.bringIntoView(next);
  }

  function actionOf({ key, shiftKey, ctrlKey, metaKey, altKey }) {
    const far = shiftKey ? FAR_NUDGE_PX : NUDGE_PX;
    const nudge = (axis, sign) => () => editing.alter((outline) => ({ [axis]: outline[axis] + sign * far }));
    const grow = (by) => () => editing.alter(({ a, b }) => ({ a: Math.max(1, a + by), b: Math.max(1, b + by) }));
    const turn = (by) => () => editing.alter(({ theta }) => ({ theta: theta + by }));
    const tool = (name) => () => tools.choose(name);
    const history = { z: () => (shiftKey ? session.redo() : session.undo()), y: () => session.redo() };
    const selectAll = () => session.select(session.items.map((item) => item.outline.id));
    const typesBracket = key === "[" || key === "]"; // many keyboards need Alt or AltGr for these
    if ((ctrlKey || metaKey) && !altKey) return { ...history, a: selectAll }[key.toLowerCase()];
    if (altKey && !typesBracket) return;
    if (/^[1-9]$/.test(key)) return () => editing.classify(editing.classes[key - 1]);
    return {
      ...history,
      arrowleft: nudge("cx", -1), arrowright: nudge("cx", 1), arrowup: nudge("cy", -1), arrowdown: nudge("cy", 1),
      "+": grow(NUDGE_PX), "=": grow(NUDGE_PX), "-": grow(-NUDGE_PX), "[": turn(-TURN), "]": turn(TURN),
      delete: () => editing.remove(), backspace: () => editing.remove(),
      i: () => editing.toggleIgnore(), r: () => editing.toggleReviewed(),
      j: () => selectNext(1, shiftKey), k: () => selectNext(-1, shiftKey),
      n: () => images.step(1), p: () => images.step(-1),
      f: () => camera.fit(), ".": () => camera.magnify(ZOOM_STEP), ",": () => camera.magnify(1 / ZOOM_STEP),
      a: tool("add"), e: tool("example"), g: tool("region"), l: tool("ruler"),
      escape: () => (tools.current === "select" ? session.select([]) : tools.choose("select")),
      "?": () => $("keys").showModal(),
    }[key.toLowerCase()];
  }

  addEventListener("keydown", (event) => {
    const typing = event.target.matches("input:not([type=range]), dialog, dialog *");
    const choosing = event.target.matches("input, select") && event.key.startsWith("Arrow");
    const action = !typing && !choosing && actionOf(event);
    if (!action) return;
    event.preventDefault();
    guarded(action)();
  });
}
