// Requests to the server. Paths are relative, so each carries the secret in the page's address.

async function ask(path, options) {
  const response = await fetch(`api/${path}`, options).catch(() => {
    throw new Error("Mailmargin is not running. Start “mailmargin spam inbox” again and open its new address.");
  });
  const answer = await response.json().catch(() => ({}));
  if (!response.ok) throw new Error(answer.error ?? `Mailmargin could not do that (error ${response.status}).`);
  return answer;
}

export const get = (path, query = {}) => ask(`${path}?${new URLSearchParams(query)}`);

export const post = (path, body = {}) =>
  ask(path, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) });
