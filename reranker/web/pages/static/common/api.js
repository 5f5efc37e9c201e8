// Calling the service. Paths are relative to the page, so that it works under any prefix.

export const credentials = {};

class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export async function call(method, path, body) {
  const headers = { "Content-Type": "application/json", ...credentials };
  const reply = await fetch(path, { method, headers, body: JSON.stringify(body) }).catch(() => {
    throw new Refusal(0, "The service could not be reached. Check your connection.");
  });
  const content = await reply.json().catch(() => null);
  if (reply.ok && content) return content;
  throw new Refusal(reply.status, content?.error?.reason ?? `The service answered with status ${reply.status}.`);
}

export const get = (path) => call("GET", path);
export const post = (path, body) => call("POST", path, body);
export const userPath = (user, ...parts) => `../users/${[user, ...parts].map(encodeURIComponent).join("/")}`;
