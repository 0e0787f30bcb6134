// What both pages share.

export const byId = (id) => document.getElementById(id);

/** An element. Strings among the children become text, never markup. */
export function make(tag, attributes = {}, ...children) {
  const drawn = ["svg", "g", "line", "polyline", "circle", "text", "path"].includes(tag);
  const element = drawn ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (name === "style") Object.assign(element.style, value);
    else if (value !== false) element.setAttribute(name, value);
  }
  return fill(element, ...children);
}

/** Replace an element's children, leaving out those that are false or missing. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat().filter(Boolean));
  return element;
}

/** The server's answer, or an error with a message for the user. */
export async function ask(path, body, signal) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body), signal };
  const response = await fetch(`api/${path}`, body && post).catch(() => {
    throw new Error("The server cannot be reached.");
  });
  if (response.ok) return response.json();
  const refusal = await response.json().catch(() => ({}));
  throw new Error(refusal.detail ?? `The server refused this (${response.status} ${response.statusText}).`);
}

export function failure(message, retry) {
  const button = make("button", { type: "button", click: retry }, "Try again");
  return make("p", { class: "error", role: "alert" }, message, button);
}

export const spinner = () => make("span", { class: "spinner" });
