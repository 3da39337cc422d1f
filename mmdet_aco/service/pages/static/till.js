// The Till page. The cashier edits `items`, and nothing is sent until the basket is confirmed or voided.

import { api, byId, chooseFile, complain, el, icon, iconButton, picture, plural, productsById, query, sentence, sum, toast, wrapping } from "./common.js";
import { finder } from "./finder.js";

const DOUBTS = {
  unknown: "Not recognised",
  ambiguous: "Too close to call",
  size: "An unusual size",
  cut: "Partly out of view",
  duplicate: "May be counted twice",
  unsettled: "It was moving",
  retired: "No longer sold",
};
const PREVIEW_MILLISECONDS = 250;
const FOLLOW_MILLISECONDS = 1000;
// The lane of photos that name none.
const UPLOADS = "uploads";

let lanes = [];
let basket = null;
// One for each thing on the bill: {productId, and if the camera saw it, box, choices and doubts}.
let items = [];
let products = new Map();
// The item that the search box is to name, if it is not to add one.
let naming = null;
let busy = false;
let hasPhoto = false;
// The id of the basket that the page last took up from a point-of-sale system.
let followed = null;
// The lane's latest baskets, newest first, or null until they are read.
let recent = null;

const lane = () => lanes.find(({ name }) => name === byId("lane").value);
const hasCamera = () => lane() !== undefined && lane().camera !== "none";
const isOpen = () => basket?.state === "open";
const doubtful = () => items.filter((item) => item.doubts?.length);
const isEdited = () => JSON.stringify(items) !== JSON.stringify(itemsOf(basket));
const nameOf = (id) => products.get(id).name;

// As the service prices a sale: what the receipt showed holds.
function priceOf(id) {
  const shown = basket.sale?.lines ?? basket.items;
  return shown.find((line) => line.product_id === id)?.unit_price ?? products.get(id).price;
}

function counts(some) {
  const counted = new Map();
  for (const { productId } of some) counted.set(productId, (counted.get(productId) ?? 0) + 1);
  return counted;
}

function itemsOf({ items: read, sale }) {
  const seen = read.map((item) => ({
    productId: item.product_id,
    box: item.box,
    choices: [item.product_id, ...item.alternative_ids],
    doubts: item.doubts,
  }));
  if (!sale) return seen;
  return sale.lines.flatMap(({ product_id: productId, quantity }) => {
    const own = seen.filter((item) => item.productId === productId);
    return Array.from({ length: quantity }, (_, index) => ({ ...own[index], productId, doubts: [] }));
  });
}

// Drawing

function boxes() {
  const [width, height] = basket.size;
  const place = ([left, top, right, bottom]) => ({
    left: `${(100 * left) / width}%`,
    top: `${(100 * top) / height}%`,
    width: `${(100 * (right - left)) / width}%`,
    height: `${(100 * (bottom - top)) / height}%`,
  });
  const drawn = items
    .filter((item) => item.box)
    .map((item) => {
      const number = doubtful().indexOf(item) + 1;
      const properties = { className: `box ${number ? "doubt" : ""}`, style: place(item.box), disabled: !isOpen() };
      const label = el("span", {}, number ? `${number} · ${nameOf(item.productId)}?` : nameOf(item.productId));
      return el("button", { ...properties, "aria-label": `Change ${nameOf(item.productId)}`, onclick: () => question(item) }, label);
    });
  const unexplained = isOpen() ? basket.unexplained : [];
  return [...unexplained.map((box) => el("div", { className: "box stray", style: place(box) }, el("span", {}, "Not on the bill"))), ...drawn];
}

function closeUp([left, top, right, bottom]) {
  const scale = byId("photo").naturalWidth / basket.size[0];
  const [x, y, width, height] = [left, top, right - left, bottom - top].map((length) => Math.max(1, length * scale));
  const canvas = el("canvas", { width, height });
  canvas.getContext("2d").drawImage(byId("photo"), x, y, width, height, 0, 0, width, height);
  return canvas;
}

function doubtfulLine(item, index) {
  const choice = (id) =>
    el(
      "button",
      { className: "choice", onclick: () => settle(item, id) },
      picture(products.get(id)),
      el("span", { className: "name" }, wrapping(nameOf(id))),
      el("span", { className: "amount" }, priceOf(id)),
    );
  const why = item.doubts.map((code) => DOUBTS[code]).filter(Boolean).join(". ");
  return el(
    "li",
    { className: "question" },
    el(
      "div",
      { className: "ask" },
      el("span", { className: "seen" }, hasPhoto && closeUp(item.box), el("span", { className: "number" }, index + 1)),
      el("span", { className: "name" }, el("strong", {}, "Which is this?"), why && el("small", {}, why)),
      el("button", { className: "small", "aria-pressed": naming === item, onclick: () => nameBySearch(item) }, "Other"),
      iconButton("close", `Remove item ${index + 1}`, () => remove(item)),
    ),
    el("div", { className: "choices" }, item.choices.filter((id) => !products.get(id).retired).map(choice)),
  );
}

function sureLine([id, quantity]) {
  const [name, price] = [nameOf(id), priceOf(id)];
  const last = () => items.findLast((item) => item.productId === id && !item.doubts?.length);
  const stepper = isOpen()
    ? [
        iconButton("minus", `One less ${name}`, () => remove(last()), { id: `less-${id}` }),
        el("span", {}, quantity),
        iconButton("plus", `One more ${name}`, () => add(products.get(id), null), { id: `more-${id}` }),
      ]
    : el("span", {}, `× ${quantity}`);
  return el(
    "li",
    { className: "line" },
    picture(products.get(id)),
    el("span", { className: "name" }, el("strong", {}, wrapping(name)), el("small", { className: price ? "" : "error" }, price ? `${price} each` : "No price")),
    el("span", { className: "stepper" }, stepper),
    el("span", { className: "amount" }, sum([[price, quantity]])),
  );
}

function notice() {
  if (basket?.sale) {
    const { learnt, not_learnt: reason } = basket.sale;
    const text = learnt ? `The till has learnt from ${plural(learnt, "item")}.` : reason && `Nothing was learnt: ${reason}.`;
    return el("p", { className: "note good" }, icon("check"), el("span", {}, el("strong", {}, "Sale recorded. "), text));
  }
  if (!isOpen() || !basket.basket_reasons.length) return "";
  const reasons = basket.basket_reasons.map((reason) => el("span", { className: "reason" }, `${sentence(reason)}.`));
  return el("p", { className: "note warn" }, icon("alert"), el("span", {}, reasons));
}

function state() {
  if (basket.state !== "open") return basket.sale ? ["Sold", "good"] : ["Void", "bad"];
  return basket.needs_review || doubtful().length ? ["Please check", "warn"] : ["Passed", "good"];
}

function drawCounter() {
  const lost = lane()?.camera === "lost";
  const idle = lost ? "This lane's camera gives no picture." : hasCamera() ? "Waiting for the camera…" : "Take or drop a photo of the goods to bill them.";
  byId("picture").hidden = !hasPhoto;
  byId("no-photo").hidden = hasPhoto;
  byId("no-photo").lastChild.textContent = basket ? "The photo of this basket is not kept." : idle;
  Object.assign(byId("live"), { hidden: !hasCamera() || (basket && !lost), textContent: lost ? "Camera lost" : "Live", className: `tag ${lost ? "bad" : "good"}` });
}

function draw() {
  const focused = document.activeElement?.id;
  const waiting = doubtful();
  drawCounter();
  drawRecent();
  byId("boxes").replaceChildren(...(basket ? boxes() : []));
  byId("notice").replaceChildren(notice());
  const sure = counts(items.filter((item) => !waiting.includes(item)));
  byId("lines").replaceChildren(...waiting.map(doubtfulLine), ...[...sure].map(sureLine));
  byId("no-lines").hidden = items.length > 0;
  byId("no-lines").lastChild.textContent = basket ? "Nothing is on the bill." : "Ready for the next customer.";
  const [label, kind] = basket ? state() : [];
  Object.assign(byId("state"), { hidden: !basket, textContent: label ?? "", className: `tag ${kind}` });
  byId("count").textContent = basket ? plural(items.length, "item") : "";
  byId("total").value = (basket && sum([...counts(items)].map(([id, quantity]) => [priceOf(id), quantity]))) ?? "–";

  const settled = Boolean(basket) && !isOpen();
  byId("search").disabled = !isOpen();
  byId("search").placeholder = naming ? `Name item ${waiting.indexOf(naming) + 1}: search or scan` : "Search, or scan a barcode";
  byId("confirm").firstChild.textContent = waiting.length ? `Check ${plural(waiting.length, "item")} first` : "Confirm";
  Object.assign(byId("confirm"), { hidden: settled, disabled: busy || !basket || waiting.length > 0 || !items.length });
  Object.assign(byId("void"), { hidden: settled, disabled: busy || !basket });
  for (const id of ["undo", "next"]) Object.assign(byId(id), { hidden: !settled, disabled: busy });
  Object.assign(byId("bill"), { hidden: !hasCamera(), disabled: busy, className: isOpen() ? "" : "primary" });
  Object.assign(byId("upload"), { disabled: busy, className: hasCamera() || isOpen() ? "" : "primary" });
  byId("stage").ariaBusy = busy;
  if (focused) byId(focused)?.focus();
}

function drawRecent() {
  const chip = (one) => {
    const time = new Date(one.created).toLocaleTimeString([], { hour: "2-digit", minute: "2-digit" });
    const kind = { open: "warn", sold: "good", void: "bad" }[one.state];
    const onclick = () => act(async () => open(await api("GET", `/v1/baskets/${one.id}`)));
    const total = el("strong", {}, (one.sale ?? one).total ?? "–");
    return el("button", { id: `recent-${one.id}`, onclick, "aria-pressed": one.id === basket?.id }, total, el("small", {}, el("i", { className: kind }), `${sentence(one.state)} · ${time}`));
  };
  byId("recent").replaceChildren(...(recent ?? []).map(chip));
}

function showPhoto(image) {
  hasPhoto = Boolean(image);
  if (!image) return;
  byId("picture").style.setProperty("--aspect", image.naturalWidth / image.naturalHeight);
  byId("photo").replaceWith(Object.assign(image, { id: "photo", alt: "The counter" }));
}

async function loaded(path) {
  const image = el("img", { src: path });
  return image.decode().then(() => image, () => null);
}

// Editing

/** The keyboard goes on to what needs doing next. */
function focusNext() {
  const question = document.querySelector(".question");
  question?.scrollIntoView({ block: "nearest" });
  // Not Confirm, which a stray Enter from a scanner would press.
  (question?.querySelector(".choice") ?? byId(isOpen() ? "receipt" : "next")).focus({ preventScroll: true });
}

function settle(item, productId) {
  if (busy) return;
  Object.assign(item, { productId, doubts: [] });
  naming = null;
  draw();
  focusNext();
}

function question(item) {
  if (busy) return;
  if (!item.doubts.length) item.doubts = ["asked"];
  draw();
  byId("lines").children[doubtful().indexOf(item)].querySelector(".choice")?.focus();
}

function nameBySearch(item) {
  naming = naming === item ? null : item;
  draw();
  byId("search").focus();
}

/** Adds a line, or gives the product's name to the item `unnamed`. */
function add(product, unnamed = naming) {
  if (!isOpen() || busy) return toast(`${product.name} was not added, as the basket is closed`, "bad");
  if (product.retired) return toast(`${product.name} is retired`, "bad");
  products.set(product.id, product);
  if (unnamed) return settle(unnamed, product.id);
  items.push({ productId: product.id });
  draw();
}

function remove(item) {
  if (busy) return;
  items = items.filter((other) => other !== item);
  if (naming === item) naming = null;
  draw();
}

// Talking to the service

async function act(job) {
  if (busy) return;
  busy = true;
  draw();
  await job().catch(complain);
  recent = await latestBaskets().catch(() => recent);
  busy = false;
  draw();
  if (basket) focusNext();
}

async function latestBaskets() {
  return (await api("GET", `/v1/baskets?${query({ lane: lane()?.name ?? UPLOADS, limit: 8 })}`)).baskets;
}

/** A point-of-sale system may bill and settle this lane's baskets. The page keeps up, but never drops a cashier's work. */
async function follow() {
  const before = recent;
  const latest = await latestBaskets();
  if (busy || recent !== before || JSON.stringify(latest) === JSON.stringify(before)) return;
  const shown = latest.find(({ id }) => id === basket?.id);
  const arrived = before && lane() && lane().name !== UPLOADS && latest[0].id !== before[0]?.id && latest[0].state === "open";
  const inHand = (shown ?? basket)?.state === "open" && (basket.id !== followed || isEdited());
  if (arrived && !inHand) {
    followed = latest[0].id;
    return act(() => open(latest[0]));
  }
  if (arrived) toast("This lane has a newer basket than the one shown", "bad");
  if (shown && JSON.stringify([shown.state, shown.sale]) !== JSON.stringify([basket.state, basket.sale])) return act(() => open(shown));
  recent = latest;
  drawRecent();
}

async function open(next) {
  const lines = itemsOf(next);
  const ids = lines.flatMap((item) => [item.productId, ...(item.choices ?? [])]);
  const [named, image] = await Promise.all([productsById(ids), loaded(`/v1/baskets/${next.id}/photo`)]);
  [basket, items, products, naming] = [next, lines, named, null];
  if (next.state === "void") items.forEach((item) => (item.doubts = []));
  showPhoto(image);
  search.clear();
  history.replaceState(null, "", `#${next.id}`);
}

function clear() {
  [basket, items, naming] = [null, [], null];
  showPhoto(null);
  history.replaceState(null, "", "/");
}

function bill(photo) {
  const key = crypto.getRandomValues(new Uint32Array(4)).join("-");
  const send = () => api("POST", `/v1/baskets?${query({ lane: lane()?.name })}`, photo, { "Idempotency-Key": key });
  // If the answer was lost, asking again with the same key gives the same basket.
  return act(async () => open(await send().catch((error) => (error.status ? Promise.reject(error) : send()))));
}

async function confirm() {
  // Names are read afresh, since a manager may have changed one while the basket was open.
  const named = await productsById(items.map((item) => item.productId));
  const sold = Object.fromEntries([...counts(items)].map(([id, quantity]) => [named.get(id).name, quantity]));
  basket = await api("PUT", `/v1/baskets/${basket.id}/sale`, { counts: sold });
}

async function voidBasket() {
  basket = await api("PUT", `/v1/baskets/${basket.id}/void`);
  items.forEach((item) => (item.doubts = []));
}

async function undo() {
  const wasSold = Boolean(basket.sale);
  basket = await api("DELETE", `/v1/baskets/${basket.id}/${wasSold ? "sale" : "void"}`);
  if (!wasSold) items = itemsOf(basket);
  toast(wasSold ? "The sale is taken back, and what it taught is forgotten" : "The basket is open again");
}

async function readLanes() {
  lanes = (await api("GET", "/v1/lanes")).lanes.sort((a, b) => (a.name === UPLOADS) - (b.name === UPLOADS));
}

async function preview() {
  for (let tick = 0; ; tick++) {
    if (!basket && !busy && hasCamera() && !document.hidden) {
      const image = await loaded(`/v1/lanes/${encodeURIComponent(lane().name)}/frame?${tick}`);
      if (!image || lane().camera === "lost") await readLanes().catch(() => {});
      if (!basket) showPhoto(image);
      drawCounter();
    }
    await new Promise((resume) => setTimeout(resume, PREVIEW_MILLISECONDS * (hasPhoto ? 1 : 4)));
  }
}

const search = finder(byId("search"), byId("found"), add);
byId("bill").onclick = () => bill();
byId("upload").onclick = () => chooseFile(byId("file"), bill);
byId("confirm").onclick = () => (search.isLookingUp() ? toast("A scan is still on its way. Confirm again", "bad") : act(confirm));
byId("void").onclick = () => act(voidBasket);
byId("undo").onclick = () => act(undo);
byId("next").onclick = () => act(async () => clear());
byId("lane").onchange = () => {
  localStorage.lane = byId("lane").value;
  act(async () => clear());
};
byId("stage").ondragover = (event) => event.preventDefault();
byId("stage").ondrop = (event) => {
  event.preventDefault();
  if (event.dataTransfer.files[0]) bill(event.dataTransfer.files[0]);
};
document.addEventListener("keydown", (event) => {
  const id = { F2: hasCamera() ? "bill" : "upload", F9: "confirm" }[event.key];
  if (id && !byId(id).hidden) {
    event.preventDefault();
    byId(id).click();
  }
});
// A scanner ends each code with Enter. If the search box is closed, that must not press whichever button has the focus.
let lastTyped = -Infinity;
document.addEventListener("keydown", (event) => {
  if (event.key.length === 1) lastTyped = event.timeStamp;
  else if (event.key === "Enter" && !isOpen() && event.timeStamp - lastTyped < 200) {
    event.preventDefault();
    toast("Bill the goods first, and then scan what is missing", "bad");
  }
});

await act(async () => {
  await readLanes();
  byId("lane").append(...lanes.map(({ name }) => el("option", { value: name, selected: name === localStorage.lane }, name)));
  byId("lane-choice").hidden = lanes.every(({ name }) => name === UPLOADS);
  if (location.hash) await open(await api("GET", `/v1/baskets/${encodeURIComponent(location.hash.slice(1))}`));
});
preview();
setInterval(() => document.hidden || follow().catch(() => {}), FOLLOW_MILLISECONDS);
