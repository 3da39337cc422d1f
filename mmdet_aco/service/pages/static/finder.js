// The Till's search box. A scanner types a barcode into it and presses Enter, as a cashier would.

import { api, complain, el, latestOnly, picture, query } from "./common.js";

const SHOWN = 6;

export function finder(input, list, choose) {
  let found = [];
  let active = -1;
  let lookups = 0;

  function show() {
    list.replaceChildren(
      ...found.map((product, index) =>
        el(
          "div",
          { id: `found-${index}`, role: "option", "aria-selected": index === active, onclick: () => take(product) },
          picture(product),
          el("span", { className: "name" }, product.name),
          el("span", { className: "amount" }, product.price),
        ),
      ),
    );
    list.hidden = !found.length;
    input.setAttribute("aria-expanded", found.length > 0);
    input.setAttribute("aria-activedescendant", active < 0 ? "" : `found-${active}`);
  }

  const matches = async (text) => (text ? (await api("GET", `/v1/products?${query({ q: text, limit: SHOWN })}`)).products : []);
  const search = latestOnly(matches, (products) => {
    [found, active] = [products, -1];
    show();
  });

  function clear() {
    input.value = "";
    search("");
  }

  function take(product) {
    clear();
    choose(product);
  }

  // A code must match in whole. Part of one, as a bad scan gives, must not add whichever product holds it.
  async function enter(text) {
    try {
      choose(await api("GET", `/v1/products/lookup?${query({ code: text })}`));
    } catch (error) {
      if (error.status !== 422) throw error;
      const words = text.toLowerCase().split(/\s+/);
      const named = (await matches(text)).filter(({ name }) => words.every((word) => name.toLowerCase().includes(word)));
      if (/^[\d\s]+$/.test(text) || !named.length) throw error;
      if (named.length === 1) return choose(named[0]);
      input.value = text;
      await search(text);
    }
  }

  input.oninput = () => {
    active = -1;
    search(input.value.trim()).catch(complain);
  };
  input.onkeydown = (event) => {
    const text = input.value.trim();
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step && found.length) {
      event.preventDefault();
      active = active < 0 && step < 0 ? found.length - 1 : (active + step + found.length) % found.length;
      show();
    } else if (event.key === "Enter" && active >= 0) {
      take(found[active]);
    } else if (event.key === "Enter" && text && !event.ctrlKey) {
      clear(); // At once, since the next scan may come before the answer.
      lookups++;
      enter(text).catch(complain).finally(() => lookups--);
    }
  };
  document.addEventListener("click", (event) => event.target === input || search(""));
  document.addEventListener("keydown", (event) => {
    const isText = event.key.length === 1 && event.key !== " " && !event.ctrlKey && !event.metaKey && !event.altKey;
    if (isText) input.focus();
    if (event.key === "Escape") clear();
  });
  return { clear, isLookingUp: () => lookups > 0 };
}
