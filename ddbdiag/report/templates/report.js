"use strict";
// Conveniences only: the page reads fully without this script.
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const byId = (id) => document.getElementById(id);
const make = (tag, properties) => Object.assign(document.createElement(tag), properties);

for (const block of all(".code")) {
  const count = all("code", block).length;
  const label = count > 1 ? `Copy all ${count}` : "Copy";
  const button = make("button", { type: "button", textContent: label, ariaLive: "polite" });
  button.onclick = async () => {
    const text = block.querySelector("pre");
    try {
      await navigator.clipboard.writeText(text.textContent);
      button.textContent = "Copied";
    } catch {
      // A page served over plain HTTP has no clipboard.
      getSelection().selectAllChildren(text);
      button.textContent = document.execCommand("copy") ? "Copied" : "Selected";
    }
    setTimeout(() => (button.textContent = label), 2000);
  };
  // Several commands may not fit one screen, so their button comes after the last.
  block[count > 1 ? "append" : "prepend"](button);
}

const MAX_ROWS_TO_UNFOLD = 300;
// A name may come as an ARN, as auto scaling's table/orders/index/by-day, or as this page's own orders/by-day.
const RESOURCE = /(?:\S*arn:[^\s/]*:|(?<!\S))table\/([\w.-]+)(?:\/index\/([\w.-]+))?\S*/g;
const DATE = /(?<!\S)0?(\d\d?)\s+(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*(?!\S)/g;

// A date is one term, with the space before it, or "4 Jan" would match 14 Jan and any row of January with a 4 in it.
function termsOf(query) {
  const text = query.toLowerCase().replace(/["'`‘’“”,]/g, " ").replace(RESOURCE, "$1 $2");
  const dates = [...text.matchAll(DATE)].map(([, day, month]) => ` ${day} ${month}`);
  return [...dates, ...text.replace(DATE, " ").split(/[\s/]+/)];
}

function narrow(sheet, query) {
  const wanted = termsOf(query);
  const top = sheet.getBoundingClientRect().top;
  const rows = all("[data-words]", sheet);
  for (const row of rows) {
    const times = all("time", row).map((time) => time.textContent);
    row.words ??= `${(row.querySelector("summary") ?? row).textContent} ${row.dataset.words}`;
    const text = [row.words, ...times].join(" ").toLowerCase();
    row.hidden = !wanted.every((term) => text.includes(term));
    // A card is shown when its row is, because its own text names every cause that was ruled out.
    const group = row.firstChild.hash && byId(decodeURIComponent(row.firstChild.hash.slice(1)))?.closest(".group");
    if (group) group.hidden = row.hidden;
  }
  // The first card stands above the filter, which should stay under the reader's hands.
  scrollBy(0, sheet.getBoundingClientRect().top - top);
  const found = rows.filter((row) => !row.hidden).length;
  for (const fold of all(".reference", sheet)) fold.open = Boolean(query) && found <= MAX_ROWS_TO_UNFOLD;
  sheet.querySelector("output").value = query && `${found.toLocaleString("en")} of ${rows.length.toLocaleString("en")}`;
}

const filters = all("input[type=search]");
for (const filter of filters) {
  filter.hidden = false;
  filter.oninput = () => narrow(filter.closest(".sheet"), filter.value);
}

// Going back restores a filter's text, but fires no input event.
addEventListener("pageshow", () => setTimeout(() => filters.forEach((filter) => filter.value && filter.oninput())));

// A link outranks a filter that was left on.
function revealTarget() {
  const target = document.querySelector(":target");
  if (!target) return;
  if (target.closest("[hidden]")) {
    for (const filter of filters) narrow(filter.closest(".sheet"), (filter.value = ""));
  }
  for (const fold of all("details")) fold.open ||= fold.contains(target);
  target.scrollIntoView();
}
addEventListener("load", revealTarget);
addEventListener("hashchange", revealTarget);
// Following the same link again changes no address.
addEventListener("click", ({ target }) => target.closest("a[href^='#']") && setTimeout(revealTarget));

// Older browsers cannot open a fold from the style sheet.
addEventListener("beforeprint", () => {
  const closed = all("details:not([open], .reference)");
  closed.forEach((fold) => (fold.open = true));
  addEventListener("afterprint", () => closed.forEach((fold) => (fold.open = false)), { once: true });
});

const localTime = byId("local-time");
const isLocal = () => localTime.ariaPressed === "true";
const zoneNames = new Intl.DateTimeFormat(undefined, { timeZoneName: "short" });
const localZone = (date) => zoneNames.formatToParts(date).find((part) => part.type === "timeZoneName").value;

function written(date, style, offset = -60 * date.getTimezoneOffset(), zone = localZone(date)) {
  const [, day, month, year, clock] = new Date(+date + 1000 * offset).toUTCString().split(" ");
  const [dated, hour] = [`${+day} ${month}`, clock.slice(0, 5)];
  return { full: `${dated} ${year} ${hour} ${zone}`, minute: `${dated} ${hour} ${zone}`, hour, day: dated }[style];
}

function inLocalTime(element) {
  const { style, end, zone } = element.dataset;
  if (zone !== undefined) return "your local time";
  const date = new Date(element.getAttribute("datetime"));
  if (end) {
    const last = new Date(end);
    const sameDay = date.toDateString() === last.toDateString() && localZone(date) === localZone(last);
    if (!sameDay) return `${written(date, "minute")} – ${written(last, "minute")}`;
    return `${written(date, "day")} ${written(date, "hour")}–${written(last, "hour")} ${localZone(last)}`;
  }
  // A tick at the report's midnight is seldom at the reader's.
  return style === "day" ? `${written(date, "day")} ${written(date, "hour")}` : written(date, style);
}

function showTimes() {
  for (const element of all("[datetime], [data-zone]")) {
    element.original ??= element.textContent;
    element.textContent = isLocal() ? inLocalTime(element) : element.original;
  }
}

// A browser may refuse storage, and the choice then lasts for this page only.
function withStorage(use, key = "ddbdiag-local-time") {
  try {
    return use(localStorage, key);
  } catch {
    return null;
  }
}

// A remedy that has no code for the chosen tool shows its first.
function showTool(chosen) {
  for (const group of all(".tools")) {
    const [buttons, forms] = [all("nav button", group), all(".tool", group)];
    const shown = Math.max(0, buttons.findIndex((button) => button.textContent === chosen));
    forms.forEach((form, position) => {
      form.hidden = position !== shown;
      buttons[position].ariaPressed = String(!form.hidden);
    });
  }
}

function chooseTool({ target }) {
  const top = target.getBoundingClientRect().top;
  withStorage((storage, key) => storage.setItem(key, target.textContent), "ddbdiag-tool");
  showTool(target.textContent);
  // The code above it has changed its height too.
  scrollBy(0, target.getBoundingClientRect().top - top);
}

for (const group of all(".tools:has(.tool)")) {
  const choices = make("nav", { ariaLabel: "Tool" });
  for (const { textContent } of all("h5", group)) {
    choices.append(make("button", { type: "button", textContent, onclick: chooseTool }));
  }
  group.prepend(choices);
}
showTool(withStorage((storage, key) => storage.getItem(key), "ddbdiag-tool"));

localTime.hidden = false;
localTime.ariaPressed = withStorage((storage, key) => storage.getItem(key)) ?? "false";
localTime.onclick = () => {
  localTime.ariaPressed = String(!isLocal());
  withStorage((storage, key) => storage.setItem(key, localTime.ariaPressed));
  showTimes();
};
if (isLocal()) showTimes();

function showAge() {
  const since = (element) => (Date.now() - Date.parse(element.dataset.at)) / 60000;
  const [stale, age, heading] = [byId("stale"), byId("age"), document.querySelector("h1")];
  if (!stale || since(stale) < 0) return;
  const [unit, minutes] = [["days", 1440], ["hours", 60]].find(([, size]) => since(age) >= 2 * size) ?? ["minutes", 1];
  age.textContent = `${Math.round(since(age) / minutes)} ${unit}`;
  if (!stale.hidden) return;
  stale.hidden = false;
  const verdict = heading.textContent;
  for (const later of all("template")) later.parentNode.replaceChildren(later.content);
  document.title = `Out of date: ${document.title.replace(verdict, heading.textContent)}`;
  if (isLocal()) showTimes();
}
showAge();
setInterval(showAge, 30000);

// Paths are in the data's own units: M starts a piece, V sets the value, h holds it for some steps.
function valueAt(path, step) {
  let [x, value] = [0, 0];
  for (const [, move, first, second] of path.getAttribute("d").matchAll(/([MVh])([^MVh ]+) ?([^MVh]*)/g)) {
    if (move === "M") [x, value] = [+first, +second];
    else if (move === "V") value = +first;
    else if (x > step) break;
    else if ((x += +first) > step) return value;
  }
  return null;
}

// As the prose has them: whole from ten upwards, and an estimate no more exact than it is.
function figure(value, estimated) {
  const digits = estimated || value < 10 ? { maximumSignificantDigits: 2 } : { maximumFractionDigits: 0 };
  return (estimated ? "about " : "") + value.toLocaleString("en", digits);
}

function readings(plot, step) {
  const paths = all(".trace", plot).reverse();
  const stacked = plot.classList.contains("strip");
  let below = 0;
  const values = all(".key > span", plot).flatMap((label, position) => {
    const [height, estimated] = [valueAt(paths[position], step), paths[position].matches(".demand")];
    if (height === null) return paths[position].matches(".demand, .fix") ? [] : `${label.textContent}: no data`;
    const value = height - below;
    if (stacked) below = height;
    return `${label.textContent}: ${figure(value, estimated)}${stacked ? (value === 1 ? " event" : " events") : ""}`;
  });
  return [make("b", { textContent: plot.querySelector("b").textContent }), ...values];
}

// The tip keeps to the roomier side of the step, so that it never covers it.
function placeBeside(tip, chart, share) {
  const [whole, axis] = [chart, chart.querySelector(".axis")].map((element) => element.getBoundingClientRect());
  const x = axis.left - whole.left + share * axis.width;
  const [side, distance] = x < whole.width / 2 ? ["left", x] : ["right", whole.width - x];
  tip.style[side] = `${distance + 14}px`;
}

for (const chart of all(".chart")) {
  const steps = +chart.dataset.steps;
  let step = steps - 1;
  const clear = () => all(".tip, .cursor", chart).forEach((element) => element.remove());
  const show = (wanted) => {
    clear();
    step = Math.max(0, Math.min(steps - 1, wanted));
    const date = new Date(Date.parse(chart.dataset.start) + 1000 * step * chart.dataset.step);
    const [, ...zone] = JSON.parse(chart.dataset.offsets).findLast(([from]) => 1000 * from <= date);
    const lines = all(".plot", chart).flatMap((plot) => readings(plot, step));
    const when = written(date, "minute", ...(isLocal() ? [] : zone));
    const tip = make("div", { className: "tip", role: "status" });
    tip.append(when, ...lines.flatMap((line) => ["\n", line]));
    placeBeside(tip, chart, (step + 0.5) / steps);
    chart.append(tip);
    for (const canvas of all(".canvas", chart)) {
      const cursor = canvas.appendChild(document.createElementNS(canvas.namespaceURI, "line"));
      const x = `${(100 * (step + 0.5)) / steps}%`;
      for (const pair of Object.entries({ class: "cursor", x1: x, x2: x, y2: "100%" })) cursor.setAttribute(...pair);
    }
  };
  chart.onpointerdown = chart.onpointermove = (event) => {
    const axis = chart.querySelector(".axis").getBoundingClientRect();
    show(Math.floor((steps * (event.clientX - axis.left)) / axis.width));
  };
  chart.onkeydown = (event) => {
    const move = { ArrowLeft: -1, ArrowRight: 1, Home: -steps, End: steps }[event.key];
    if (event.key === "Escape") clear();
    if (!move) return;
    event.preventDefault();
    show(step + move * (event.shiftKey ? 10 : 1));
  };
  chart.onblur = clear;
  // A finger leaves as soon as it lifts, and the values should stay to be read.
  chart.onpointerleave = (event) => event.pointerType === "touch" || clear();
}
