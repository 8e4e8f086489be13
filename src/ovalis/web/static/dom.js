// Small helpers for the document.

export const $ = (id) => document.getElementById(id);

// Text goes in as text, never as markup.
export function element(tag, text, properties = {}) {
  return Object.assign(document.createElement(tag), { textContent: text }, properties);
}

// A table's row. A cell is text or an element.
export function tableRow(cells, tag = "td") {
  const row = element("tr", "");
  for (const cell of cells) row.appendChild(element(tag, "")).append(cell);
  return row;
}

export const rgb = (channels) => `rgb(${channels.join(" ")})`;

export const counted = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;

// A number as people type it, with a decimal point or comma. Anything else gives NaN.
export function decimal(text) {
  return /^\s*(\d+[.,]?\d*|[.,]\d+)(e-?\d+)?\s*$/.test(text) ? Number(text.replace(",", ".")) : NaN;
}

export function saveFile(blob, name) {
  const link = element("a", "", { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}

export function recall(storage, key, otherwise) {
  return JSON.parse(storage.getItem(key)) ?? otherwise;
}

// Returns false if the browser's storage is full.
export function remember(storage, key, value) {
  try {
    storage.setItem(key, JSON.stringify(value));
    return true;
  } catch {
    return false;
  }
}
