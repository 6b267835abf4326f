// Requests to the server. Paths are relative, so each carries the secret in the page's address.

const STOPPED = "Mailmargin is not running. Start “mailmargin spam inbox” again and open its new address.";

async function ask(path, options) {
  const response = await fetch(`api/${path}`, options).catch(() => {
    throw new Error(STOPPED);
  });
  if (response.status === 403) throw new Error(await response.text());
  const answer = await response.json().catch(() => ({}));
  if (!response.ok) throw new Error(answer.error ?? `Mailmargin could not do that (error ${response.status}).`);
  return answer;
}

export function get(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null);
  return ask(`${path}?${new URLSearchParams(given)}`);
}

export const post = (path, body = {}) =>
  ask(path, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) });
