"use strict";
// Conveniences only: the page reads fully without this script.
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const byId = (id) => document.getElementById(id);
const make = (tag, properties) => Object.assign(document.createElement(tag), properties);

for (const block of all(".code")) {
  const button = make("button", { type: "button", textContent: "Copy", ariaLive: "polite" });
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
    setTimeout(() => (button.textContent = "Copy"), 2000);
  };
  block.prepend(button);
}

const filter = byId("filter");
if (filter) {
  // A card is shown when its row is, because its own text names every cause that was ruled out.
  const rows = all(".ranking li");
  const groups = all(".group");
  filter.hidden = false;
  filter.oninput = () => {
    const wanted = filter.value.toLowerCase().split(/\s+/);
    for (const item of all("[data-filter]")) {
      const text = item.textContent.toLowerCase();
      item.hidden = !wanted.every((word) => text.includes(word));
    }
    // The first card stays, since hiding it would move the filter from under the reader's hands.
    groups.forEach((group, rank) => (group.hidden = rank > 0 && rows[rank].hidden));
    byId("matches").value = filter.value ? `${rows.filter((row) => !row.hidden).length} of ${rows.length}` : "";
  };
}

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
  if (end) return `${written(date, "minute")} – ${written(new Date(end), "minute")}`;
  // A tick at the report's midnight is seldom at the reader's.
  return style === "day" ? `${written(date, "day")} ${written(date, "hour")}` : written(date, style);
}

localTime.hidden = false;
localTime.onclick = () => {
  localTime.ariaPressed = String(!isLocal());
  for (const element of all("[datetime], [data-zone]")) {
    element.original ??= element.textContent;
    element.textContent = isLocal() ? inLocalTime(element) : element.original;
  }
};

function showAge() {
  const since = (element) => (Date.now() - Date.parse(element.dataset.at)) / 60000;
  const [stale, age] = [byId("stale"), byId("age")];
  if (stale) stale.hidden = since(stale) < 0;
  if (age && since(age) >= 10) {
    const [unit, minutes] = [["days", 1440], ["hours", 60], ["minutes", 1]].find(([, size]) => since(age) >= 2 * size);
    age.textContent = `, made ${Math.round(since(age) / minutes)} ${unit} ago`;
  }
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

function readings(plot, step) {
  const paths = all(".trace", plot).reverse();
  const stacked = plot.classList.contains("strip");
  let below = 0;
  const title = plot.classList.contains("main") ? [] : [`\n${plot.querySelector("b").textContent}`];
  const values = all(".key > span", plot).map((label, position) => {
    const height = valueAt(paths[position], step);
    if (height === null) return `${label.textContent}: no data`;
    const value = height - below;
    if (stacked) below = height;
    return `${label.textContent}: ${value.toLocaleString("en")}`;
  });
  return [...title, ...values];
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
    const tip = make("div", { className: "tip", role: "status", textContent: [when, ...lines].join("\n") });
    tip.style[step < steps / 2 ? "right" : "left"] = "0";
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
