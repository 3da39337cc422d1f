// What the pages share. Text reaches a page only through `el` and `textContent`, so a name is never markup.

export const byId = (id) => document.getElementById(id);

/** An element. Properties that start with "aria-" or "data-" are attributes, and empty children are left out. */
export function el(tag, properties = {}, ...children) {
  const node = document.createElement(tag);
  for (const [key, value] of Object.entries(properties)) {
    if (/^(aria|data)-/.test(key)) node.setAttribute(key, value);
    else if (key === "style") Object.assign(node.style, value);
    else node[key] = value;
  }
  node.append(...children.flat().filter((child) => child || child === 0));
  return node;
}

export const icon = (name) => byId("icons").content.querySelector(`[data-icon=${name}] svg`).cloneNode(true);

export const iconButton = (name, label, onclick, properties = {}) =>
  el("button", { type: "button", className: "round", "aria-label": label, title: label, onclick, ...properties }, icon(name));

export const picture = (product) =>
  el("span", { className: "thumb" }, product?.picture ? el("img", { src: product.picture, alt: "", loading: "lazy" }) : icon("products"));

/** A name such as "a1_steak_sauce" may wrap after each underscore. */
export const wrapping = (name) => name.split(/(?<=_)/).flatMap((part, index) => (index ? [el("wbr"), part] : [part]));

export const plural = (count, word) => `${count.toLocaleString()} ${word}${count === 1 ? "" : "s"}`;

export const sentence = (text) => text[0].toUpperCase() + text.slice(1);

/** Calls the API. `body` is a photo or anything that JSON can hold. A refusal throws an Error with its reason. */
export async function api(method, path, body, headers = {}) {
  if (body && !(body instanceof Blob)) {
    headers = { ...headers, "Content-Type": "application/json" };
    body = JSON.stringify(body);
  }
  const response = await fetch(path, { method, body, headers }).catch(() => {
    throw new Error("the service does not answer");
  });
  if (response.status === 401) location.reload(); // The session has ended, and the page becomes the sign-in form.
  const answer = await response.json().catch(() => ({ detail: `the service answered ${response.status}` }));
  if (!response.ok) throw Object.assign(new Error(answer.detail), { status: response.status });
  return answer;
}

export const query = (parameters) =>
  new URLSearchParams(Object.entries(parameters).filter(([, value]) => value || value === 0)).toString();

export async function productsById(ids) {
  if (!ids.length) return new Map();
  const wanted = new URLSearchParams([...new Set(ids)].map((id) => ["id", id]));
  const { products } = await api("GET", `/v1/products?limit=500&${wanted}`);
  return new Map(products.map((product) => [product.id, product]));
}

let toastTimer;

export function toast(text, kind = "") {
  const node = byId("toast");
  Object.assign(node, { textContent: sentence(text), className: kind });
  node.togglePopover(true);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => node.togglePopover(false), kind ? 7000 : 3000);
}

export const complain = (error) => toast(error.message, "bad");

/** Wraps an async function so that an answer which a later call has overtaken is dropped. */
export function latestOnly(load, show) {
  let latest = 0;
  return async (...values) => {
    const turn = ++latest;
    const answer = await load(...values);
    if (turn === latest) show(answer, ...values);
  };
}

/** The exact sum of [price, quantity] pairs, whose prices are decimal text. null if a price is missing. */
export function sum(pairs) {
  if (pairs.some(([price]) => !price)) return null;
  const places = Math.max(0, ...pairs.map(([price]) => price.split(".")[1]?.length ?? 0));
  let units = 0n;
  for (const [price, quantity] of pairs) {
    const [whole, fraction = ""] = price.split(".");
    units += BigInt(whole + fraction.padEnd(places, "0")) * BigInt(quantity);
  }
  const digits = units.toString().padStart(places + 1, "0");
  return places ? `${digits.slice(0, -places)}.${digits.slice(-places)}` : digits;
}

/** Opens the file chooser of an input, and calls back with the file. */
export function chooseFile(input, use) {
  input.value = "";
  input.onchange = () => input.files[0] && use(input.files[0]);
  input.click();
}
