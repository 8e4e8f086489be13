// Requests to the server.

export class Refused extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

export async function request(route, query = {}, body) {
  const json = body !== undefined && !(body instanceof Blob);
  const token = sessionStorage.getItem("token");
  const headers = {
    ...(json && { "Content-Type": "application/json" }),
    ...(token && { Authorization: `Bearer ${token}` }),
  };
  const response = await fetch(`api/page/${route}?${new URLSearchParams(query)}`, {
    method: body === undefined ? "GET" : "POST",
    headers,
    body: json ? JSON.stringify(body) : body,
  });
  if (response.ok) return response;
  if (response.status === 401) {
    const entered = prompt("This server needs its token:");
    if (entered) {
      sessionStorage.setItem("token", entered.trim());
      return request(route, query, body);
    }
  }
  const answer = await response.json().catch(() => ({}));
  throw new Refused(answer.detail ?? response.statusText, response.status);
}

export const ask = async (...parts) => (await request(...parts)).json();
