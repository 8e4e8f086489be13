// What a change does to an image's labels, which are { outlines, reviewed } or null for none.
// The server has the last word; this shows a change while it waits.

export const newId = () => `o${[...crypto.getRandomValues(new Uint32Array(3))].map((n) => n.toString(36)).join("")}`;

export function applied(labels, { start, add = [], alter = {}, remove = [], reviewed, release }) {
  if (!labels && !start && !add.length) return null;
  const outlines = new Map((labels?.outlines ?? start ?? []).map((outline) => [outline.id, outline]));
  for (const outline of add) if (!outlines.has(outline.id)) outlines.set(outline.id, outline);
  for (const [id, fields] of Object.entries(alter)) if (outlines.has(id)) outlines.set(id, { ...outlines.get(id), ...fields });
  for (const id of remove) outlines.delete(id);
  if (release && !outlines.size) return null;
  return { outlines: [...outlines.values()], reviewed: reviewed ?? labels?.reviewed ?? false };
}

// The change that undoes one which is about to be made to these labels.
export function inverse(labels, { start, add = [], alter = {}, remove = [], reviewed, release }) {
  const before = new Map((labels?.outlines ?? start).map((outline) => [outline.id, { ignore: false, ...outline }]));
  const oldFields = ([id, fields]) => [id, Object.fromEntries(Object.keys(fields).map((key) => [key, before.get(id)[key]]))];
  return {
    add: remove.filter((id) => before.has(id)).map((id) => before.get(id)),
    remove: add.map((outline) => outline.id).filter((id) => !before.has(id)),
    alter: Object.fromEntries(Object.entries(alter).filter(([id]) => before.has(id)).map(oldFields)),
    ...(reviewed !== undefined && { reviewed: labels?.reviewed ?? false }),
    ...(release && { start: [] }),
    ...(!labels && !start.length && { release: true }),
  };
}
