// Talking to the server. Addresses are relative to the page's base, which holds the token.

export const tab = (sessionStorage.tab ??= Math.random().toString(36).slice(2));

export function address(path, parameters = {}) {
  const given = Object.entries(parameters).filter(([, value]) => value != null && value !== "");
  return given.length ? `${path}?${new URLSearchParams(given)}` : path;
}

async function request(url, options) {
  const response = await fetch(url, options).catch(() => {
    throw new Error("The server does not answer. What you saw confirmed is saved.");
  });
  if (response.ok) return response;
  const isJson = response.headers.get("content-type") === "application/json";
  throw new Error(isJson ? (await response.json()).error : await response.text());
}

export const get = async (path, parameters) => (await request(address(`api/${path}`, parameters))).json();

export async function post(path, body) {
  const headers = { "Content-Type": "application/json" };
  return (await request(`api/${path}`, { method: "POST", headers, body: JSON.stringify(body) })).json();
}

/** A decoded picture. Colour profiles are ignored, as they are in training. */
export async function bitmap(url) {
  return createImageBitmap(await (await request(url)).blob(), { colorSpaceConversion: "none" });
}
