// The Health page.

import { api, byId, complain, el, icon, latestOnly, picture, plural, productsById, query, sum } from "./common.js";

const REFRESH_MILLISECONDS = 10_000;
const ALARMS = { camera_lost: "camera lost", camera_moved: "camera moved", review_rate: "many more reviews" };

const count = (number) => number.toLocaleString();
const share = (part, whole) => (whole ? (part / whole).toLocaleString([], { style: "percent", maximumSignificantDigits: 3 }) : "–");
const day = (text, options) => new Date(`${text}T12:00`).toLocaleDateString([], { day: "numeric", month: "short", ...options });
const atStake = (row) => sum([[row.overcharged, 1], [row.undercharged, 1]]);

const COLUMNS = {
  Baskets: (row) => count(row.baskets),
  Passed: (row) => share(row.passed, row.baskets),
  "Wrong among passed": (row) => (row.passed_sold ? `${count(row.passed_wrong)} of ${count(row.passed_sold)}` : "–"),
  Overcharged: (row) => row.overcharged,
  Undercharged: (row) => row.undercharged,
  "Caught in review": (row) => row.caught,
  Voided: (row) => count(row.voided),
};

function table(heading, rows, label) {
  const head = el("tr", {}, [heading, ...Object.keys(COLUMNS)].map((text) => el("th", { scope: "col" }, text)));
  const line = (row) => el("tr", {}, el("th", { scope: "row" }, label(row)), Object.values(COLUMNS).map((cell) => el("td", {}, cell(row))));
  const none = el("tr", {}, el("td", { className: "quiet none", colSpan: head.children.length }, "No baskets in this period."));
  return [el("thead", {}, head), el("tbody", {}, rows.length ? rows.map(line) : none)];
}

function alarms(raised) {
  const note = (kind, name, title, text) => el("p", { className: `note ${kind}` }, icon(name), el("span", {}, el("strong", {}, title), ` ${text}`));
  if (!raised.length) return [note("good", "check", "No alarms.", "No camera is lost or has moved, and no lane needs more review than usual.")];
  return raised.map(({ kind, lane, text }) => note("bad", "alert", `Lane ${lane}: ${ALARMS[kind]}.`, text));
}

function figures(total) {
  const figure = (title, value, detail) => el("div", { className: "card" }, el("h2", {}, title), el("strong", {}, value), el("small", {}, detail));
  return [
    figure("Baskets", count(total.baskets), `${count(total.sold)} sold, ${count(total.voided)} voided`),
    figure("Passed review", share(total.passed, total.baskets), `${count(total.baskets - total.passed)} needed a cashier`),
    figure("Wrong among passed", share(total.passed_wrong, total.passed_sold), `${count(total.passed_wrong)} of ${count(total.passed_sold)} with a reported sale`),
    figure("Money at stake", atStake(total), `${total.overcharged} over, ${total.undercharged} under`),
  ];
}

function chart(days) {
  const most = Math.max(1, ...days.map((row) => row.baskets));
  const part = (className, number) => el("i", { className, style: { height: `${(100 * number) / most}%` } });
  const bar = (row) =>
    el(
      "div",
      { title: `${day(row.day)}: ${plural(row.baskets, "basket")}, ${share(row.passed, row.baskets)} passed` },
      part("flagged", row.baskets - row.passed),
      part("wrong", row.passed_wrong),
      part("passed", row.passed - row.passed_wrong),
    );
  const ticks = [...new Set([0, (days.length - 1) >> 1, days.length - 1])].map((index) => el("small", {}, day(days[index].day)));
  return [el("small", { className: "top" }, count(most)), el("div", { className: "bars" }, days.map(bar)), el("div", { className: "ticks" }, ticks)];
}

function corrected(rows, products) {
  const line = ({ product_id: id, name, missed, extra }) =>
    el(
      "li",
      {},
      picture(products.get(id)),
      el("span", { className: "name" }, el("strong", {}, name), el("small", {}, `${count(missed)} missed, ${count(extra)} billed in error`)),
      el("span", { className: "amount" }, count(missed + extra)),
    );
  return rows.length ? rows.map(line) : [el("li", { className: "quiet" }, "No sale has differed from its receipt.")];
}

const refresh = latestOnly(
  async () => {
    const report = await api("GET", `/v1/report?${query({ days: byId("days").value, lane: byId("lane").value })}`);
    return [report, await productsById(report.most_corrected.map((row) => row.product_id))];
  },
  ([report, products]) => {
    const listed = new Set([...byId("lane").options].map(({ value }) => value));
    byId("lane").append(...report.lanes.filter(({ lane }) => !listed.has(lane)).map(({ lane }) => el("option", { value: lane }, `Lane ${lane}`)));
    byId("alarms").replaceChildren(...alarms(report.alarms));
    byId("figures").replaceChildren(...figures(report.total));
    byId("chart").replaceChildren(...chart(report.days));
    byId("corrected").replaceChildren(...corrected(report.most_corrected, products));
    byId("by-lane").replaceChildren(...table("Lane", report.lanes, (row) => row.lane));
    const busyDays = report.days.filter((row) => row.baskets).reverse();
    byId("by-day").replaceChildren(...table("Day", busyDays, (row) => day(row.day, { weekday: "short" })));
  },
);

// A page that is left open on a wall must not go on saying that all is well.
function update() {
  refresh().catch((error) => {
    byId("alarms").replaceChildren(el("p", { className: "note bad" }, icon("alert"), "These figures are out of date."));
    complain(error);
  });
}

byId("lane").onchange = byId("days").onchange = update;
setInterval(update, REFRESH_MILLISECONDS);
update();
