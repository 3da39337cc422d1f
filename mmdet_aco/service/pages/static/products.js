// The Products page. New cut-outs are shown, and saved only with the rest of the form.

import { api, byId, chooseFile, complain, el, iconButton, latestOnly, picture, query, sentence, toast, wrapping } from "./common.js";

const PAGE = 60;
const FIELDS = ["name", "price", "sku", "barcode"];
const SOURCES = { model: "Catalogue", added: "Added", learnt: "From a sale" };
const isManager = document.body.dataset.role === "manager";
const form = byId("form");

// The product in the editor, or null for a new one, and its unsaved cut-outs.
let editing = null;
let cutouts = [];
let busy = false;

function card(product) {
  return el(
    "button",
    { className: "card product", onclick: () => edit(product.id).catch(complain) },
    picture(product),
    el("strong", {}, wrapping(product.name)),
    el(
      "span",
      { className: "about" },
      el("span", { className: product.price ? "amount" : "quiet" }, product.price ?? "No price"),
      !product.recognised && !product.retired ? el("span", { className: "tag warn" }, "No photo") : el("small", {}, product.sku ?? product.barcode),
    ),
  );
}

const list = latestOnly(
  (offset) => api("GET", `/v1/products?${query({ q: byId("search").value.trim(), retired: byId("which").value, offset, limit: PAGE })}`),
  ({ products, total }, offset) => {
    if (!offset) byId("grid").replaceChildren();
    byId("grid").append(...products.map(card));
    byId("count").textContent = total.toLocaleString();
    byId("none").hidden = total > 0;
    byId("more").hidden = byId("grid").children.length >= total;
  },
);
const listAgain = () => list(0).catch(complain);

function figure(path, caption, kind, onDelete) {
  const button = isManager && onDelete && iconButton("close", `Delete photo: ${caption}`, onDelete, { disabled: busy });
  return el("figure", { className: kind }, el("img", { src: path, alt: caption, loading: "lazy" }), el("figcaption", {}, caption), button);
}

function hint() {
  if (busy) return "Working…";
  if (cutouts.some(({ doubtful }) => doubtful)) return "A cut-out may hold more or less than the product. Look closely, and retake it if so.";
  if (cutouts.length) return "Check that each cut-out is the whole product and nothing else, and then save.";
  if (!isManager) return "Only the manager can change products.";
  return "Show the product alone and whole: on a plain surface, or on the counter. Add each side that can face up.";
}

function draw() {
  const forget = (cutout) => () => {
    cutouts = cutouts.filter((other) => other !== cutout);
    draw();
  };
  const erase = (path) => () => work(async () => (editing = await api("DELETE", path)));
  byId("photos").replaceChildren(
    ...cutouts.map((cutout) => figure(cutout.path, "Not saved yet", cutout.doubtful ? "unsaved doubt" : "unsaved", forget(cutout))),
    ...(editing?.photos ?? []).map(({ path, source }) => figure(path, SOURCES[source], source, source !== "model" && erase(path))),
  );
  byId("title").textContent = editing?.name ?? "New product";
  byId("hint").textContent = hint();
  if (!isManager) return;
  Object.assign(byId("retire"), { hidden: !editing, textContent: editing?.retired ? "Bring back" : "Retire", className: editing?.retired ? "" : "danger" });
  for (const id of ["packshot", "counter", "retire", "save"]) byId(id).disabled = busy;
}

async function work(job) {
  busy = byId("problem").hidden = true;
  draw();
  await job().catch((error) => Object.assign(byId("problem"), { hidden: false, textContent: `${sentence(error.message)}.` }));
  busy = false;
  draw();
}

async function edit(id) {
  if (busy) return;
  [editing, cutouts] = [id ? await api("GET", `/v1/products/${id}`) : null, []];
  for (const field of FIELDS) form.elements[field].value = editing?.[field] ?? "";
  byId("problem").hidden = true;
  draw();
  byId("editor").showModal();
}

function changedFields() {
  const values = Object.fromEntries(FIELDS.map((field) => [field, form.elements[field].value.trim() || null]));
  const changed = Object.fromEntries(Object.entries(values).filter(([field, value]) => value !== (editing?.[field] ?? null)));
  if (/^[1-9]\d{0,2},\d{3}$/.test(changed.price)) throw new Error(`${changed.price} may hold thousands or decimals: write it with a point, or with no mark`);
  if (changed.price) changed.price = changed.price.replace(",", ".");
  return changed;
}

// Each step that succeeds is noted, so that after a failure Save does only what is left.
async function save() {
  const changed = changedFields();
  if (!editing) {
    editing = await api("POST", "/v1/products", { ...changed, cutout: cutouts[0]?.id });
    cutouts.shift();
  } else if (Object.keys(changed).length) {
    editing = await api("PATCH", `/v1/products/${editing.id}`, changed);
  }
  while (cutouts.length) {
    editing = await api("POST", `/v1/products/${editing.id}/photos`, { cutout: cutouts[0].id });
    cutouts.shift();
  }
  finish(`Saved ${editing.name}`);
}

async function retire() {
  editing = await api("PATCH", `/v1/products/${editing.id}`, { retired: !editing.retired });
  finish(`${editing.retired ? "Retired" : "Brought back"} ${editing.name}`);
}

function finish(message) {
  byId("editor").close();
  toast(message);
}

const cutOut = (parameters, photo) => work(async () => cutouts.push(await api("POST", `/v1/cutouts?${query(parameters)}`, photo)));

byId("search").oninput = byId("which").onchange = listAgain;
byId("more").onclick = () => list(byId("grid").children.length).catch(complain);
byId("close").onclick = () => byId("editor").close();
byId("editor").onclose = listAgain;
form.onsubmit = (event) => {
  event.preventDefault();
  if (isManager && !busy) work(save);
};
// A scanner ends a barcode with Enter, which is no wish to save.
form.elements.barcode.onkeydown = (event) => event.key !== "Enter";
listAgain();

if (isManager) {
  byId("add").onclick = () => edit(null);
  byId("retire").onclick = () => work(retire);
  byId("packshot").onclick = () => chooseFile(byId("file"), (photo) => cutOut({}, photo));
  byId("counter").onclick = () =>
    byId("lane").value ? cutOut({ lane: byId("lane").value }) : chooseFile(byId("file"), (photo) => cutOut({ on_counter: true }, photo));
  const cameras = (await api("GET", "/v1/lanes")).lanes.filter(({ camera }) => camera !== "none");
  byId("lane").append(...cameras.map(({ name }) => el("option", { value: name, selected: name === localStorage.lane }, `Lane ${name}`)));
  byId("lane").hidden = cameras.length < 2;
}
