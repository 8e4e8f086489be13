// Messages and questions. A message stays until it is dismissed or its cause is gone.

import { $, element } from "./dom.js";

const notices = new Map();

// A fault whose message is fit to show.
export class Refused extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

export const UNREACHED = 0; // the status of a request that got no answer

// A topic has one message at a time. `action` is a button's text and what it does.
export function tell(topic, text, action) {
  if (notices.get(topic)?.text === text) return;
  withdraw(topic);
  const box = element("p", "");
  box.append(element("span", text));
  if (action) box.append(element("button", action[0], { onclick: action[1] }));
  box.append(element("button", "×", { ariaLabel: "Dismiss", onclick: () => box.remove() }));
  notices.set(topic, { text, box });
  $("notices").append(box);
}

export function withdraw(topic) {
  notices.get(topic)?.box.remove();
  notices.delete(topic);
}

// The same action, with any failure told.
export function guarded(action) {
  return async (...parts) => {
    try {
      await action(...parts);
    } catch (error) {
      withdraw("action");
      tell("action", error.message);
      if (!(error instanceof Refused)) throw error;
    }
  };
}

// Resolves to what was typed, or to null. `check` gives the fault of an answer, if it has one.
export function inquire(question, { fault = "", check, secret = false }) {
  const [dialog, field] = [$("dialog"), $("answer")];
  $("question").textContent = question;
  $("fault").textContent = fault;
  Object.assign(field, { value: "", type: secret ? "password" : "text" });
  dialog.returnValue = "";
  dialog.showModal();
  $("answer-cancel").onclick = () => dialog.close();
  $("answer-form").onsubmit = (event) => {
    event.preventDefault();
    $("fault").textContent = check(field.value.trim()) || "";
    if (!$("fault").textContent) dialog.close("answered");
  };
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue ? field.value.trim() : null)));
}
