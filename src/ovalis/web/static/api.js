// Requests to the server. Each names the folder that the page was opened on.

import { inquire, Refused, UNREACHED } from "./notices.js";

let folderId = "";
let askingForToken = null;
let declinedToken = false;

export const OTHER_FOLDER = 410;

export async function openFolder() {
  const folder = await ask("folder");
  if (folderId && folder.id !== folderId) throw new Refused("The server now shows another folder.", OTHER_FOLDER);
  folderId = folder.id;
  return folder;
}

export async function request(route, query = {}, body, patienceMs) {
  const json = body !== undefined && !(body instanceof Blob);
  const token = sessionStorage.getItem("token");
  const response = await fetch(`api/page/${route}?${new URLSearchParams({ ...query, folder: folderId })}`, {
    method: body === undefined ? "GET" : "POST",
    headers: { ...(json && { "Content-Type": "application/json" }), ...(token && { Authorization: `Bearer ${token}` }) },
    body: json ? JSON.stringify(body) : body,
    signal: patienceMs && AbortSignal.timeout(patienceMs),
  }).catch(unreached);
  if (response.ok) return response;
  if (response.status === 401) {
    await newToken(token);
    return request(route, query, body, patienceMs);
  }
  const answer = await response.json().catch(() => ({}));
  throw new Refused(answer.detail ?? `The server failed: ${response.status} ${response.statusText}.`, response.status);
}

export const ask = async (...parts) => (await request(...parts)).json().catch(unreached);

export const fetchFile = async (...parts) => (await request(...parts)).blob().catch(unreached);

export function unreached() {
  throw new Refused("The server does not answer.", UNREACHED);
}

// Requests that are refused together share one question.
async function newToken(refused) {
  if (sessionStorage.getItem("token") !== refused) return;
  if (!declinedToken) {
    askingForToken ??= inquire("This server needs its token", {
      secret: true,
      fault: refused ? "That is not this server's token." : "",
      check: (text) => !/^[ -~]+$/.test(text) && "A token has only ASCII characters. Look for curly quotes.",
    }).finally(() => (askingForToken = null));
    const entered = await askingForToken;
    if (entered) return sessionStorage.setItem("token", entered);
    declinedToken = true;
  }
  throw new Refused("This server needs its token. Reload to enter it.", 401);
}
