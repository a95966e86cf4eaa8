// Talks to the command that serves the page, whose name is the page's title.
// Addresses are relative, so each carries the page's secret.

export async function ask(url, options) {
  const response = await fetch(url, options).catch(() => {
    throw new Error(`${document.title} has stopped: run it again, and open its new address`);
  });
  if (response.ok) return response;
  const said = await response.json().catch(() => ({}));
  throw new Error(said.error ?? `${document.title} answered ${response.status}: see its terminal`);
}

export const get = async (url, options) => (await ask(url, options)).json();

let last = Promise.resolve();

/** Changes are sent one at a time, in the order in which they were made. */
export function post(url, body = {}) {
  const options = { method: "POST", body: JSON.stringify(body) };
  const answer = last.then(async () => (await ask(url, options)).json());
  last = answer.catch(() => {});
  return answer;
}

export const posted = () => last;
