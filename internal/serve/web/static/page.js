// Every view works without this script. It adds keys, shows where the sliders stand,
// keeps the warnings and the log live, and says when a view has grown old.
"use strict";

document.addEventListener("keydown", (event) => {
  const typing = event.target.closest("input");
  if (typing && event.key === "Escape") typing.blur();
  // Many layouts need AltGr or Option for the brackets.
  if (typing || event.metaKey || (event.ctrlKey && !event.altKey)) return;
  const target = [...document.querySelectorAll("[data-key]")].find((e) => e.dataset.key === event.key);
  if (!target) return;
  event.preventDefault();
  if (target.matches("input")) {
    target.focus();
    target.select();
  } else {
    target.click();
  }
});

// On a narrow screen the timeline scrolls by itself.
const selected = document.querySelector(".timeline [aria-current]")?.parentElement;
if (selected) selected.parentElement.scrollTop = selected.offsetTop - selected.offsetHeight;

const pollMillis = 1000;
const answerMillis = 5000;
// A view of the present tells its age from then on, even with no news.
const oldMillis = 60_000;
const maxRows = 1000;

const byId = (id) => document.getElementById(id);
const element = (tag, properties) => Object.assign(document.createElement(tag), properties);

async function ask(url) {
  const response = await fetch(url, { signal: AbortSignal.timeout(answerMillis) });
  if (!response.ok) throw new Error(response.statusText);
  return response.json();
}

function since(time) {
  const seconds = Math.round((Date.now() - time) / 1000);
  if (seconds < 120) return `${seconds} s`;
  if (seconds < 7200) return `${Math.floor(seconds / 60)} min`;
  return `${Math.floor(seconds / 3600)} h`;
}

// The strip

function followSliders(strip) {
  const [from, to] = strip.querySelectorAll("input[type=range]");
  const share = (slider) => (100 * (slider.value - slider.min)) / (slider.max - slider.min);
  const showTimes = () => {
    for (const slider of [from, to]) {
      const time = new Date(Number(slider.value) + 1000 * strip.dataset.offset).toISOString();
      const text = slider.max - slider.min > 86400e3 ? time.slice(5, 16).replace("T", " ") : time.slice(11, 19);
      strip.querySelector(`output[for=${slider.id}]`).value = text;
      slider.ariaValueText = text;
    }
  };
  showTimes();
  strip.addEventListener("input", () => {
    showTimes();
    for (const cursor of strip.querySelectorAll(".cursor")) cursor.setAttribute("x", `${share(to)}%`);
    for (const span of strip.querySelectorAll(".span")) {
      span.setAttribute("x", `${Math.min(share(from), share(to))}%`);
      span.setAttribute("width", `${Math.abs(share(to) - share(from))}%`);
    }
  });
}

document.querySelectorAll(".strip").forEach(followSliders);

// The live log

const liveTable = document.querySelector("[data-feed]");
let paused = false;

// A long name breaks best after one of its separators.
const breakable = (text) => text.split(/(?<=[/:.])(?=[a-z])/i).flatMap((part) => [part, element("wbr")]);

function link(href, text) {
  const a = element("a", { href });
  a.append(...breakable(String(text)));
  return a;
}

function addRow(event) {
  const row = liveTable.insertRow(0);
  row.className = "fresh";
  const cells = {
    number: [link(`event?seq=${event.seq}`, event.seq)],
    time: [event.time],
    type: [link(`event?seq=${event.seq}`, event.type)],
    subject: event.link ? [link(event.link, event.subject)] : breakable(event.subject),
    details: breakable(event.text),
  };
  for (const [className, content] of Object.entries(cells)) {
    Object.assign(row.insertCell(), { className }).append(...content);
  }
  byId("no-events")?.remove();
}

async function addNewRows() {
  const feed = await ask(liveTable.dataset.feed);
  if (paused) return;
  // A list with a hole in it would mislead, so it starts afresh.
  if (feed.gap || liveTable.rows.length > maxRows) return location.reload();
  feed.rows.forEach(addRow);
  liveTable.dataset.feed = feed.next;
}

function showFeedState(text, tone) {
  const state = byId("feed-state");
  if (paused) [text, tone] = ["paused", ""];
  if (state && state.textContent !== text) Object.assign(state, { textContent: text, className: `badge ${tone}`, hidden: false });
}

async function follow(pulse) {
  try {
    await addNewRows();
    const behind = pulse.alerts.some((alert) => alert.behind);
    showFeedState(behind ? "not recording" : "live", behind ? "bad" : "good");
  } catch {
    showFeedState("catching up", "warning"); // the feed waits its turn behind other views
  }
}

if (liveTable) {
  const pause = byId("pause");
  pause.hidden = false;
  pause.addEventListener("click", () => {
    paused = !paused;
    pause.textContent = paused ? "Resume" : "Pause";
    showFeedState("catching up", "");
  });
}

// Warnings and age

const loaded = Date.now();
const shownSeq = Number(document.body.dataset.seq);
const showsPresent = "present" in document.body.dataset && !liveTable;

function showAlerts(alerts) {
  const box = byId("alerts");
  const shown = [...box.children].map((banner) => banner.textContent);
  if (shown.join() === alerts.map((alert) => alert.text).join()) return;
  box.replaceChildren(...alerts.map((alert) => element("p", { className: `banner ${alert.behind ? "bad" : "warning"}`, textContent: alert.text })));
}

function showAge(text, tone) {
  Object.assign(byId("age"), { hidden: !text, className: tone });
  byId("age-text").textContent = text;
}

function showPulse(pulse) {
  showAlerts(pulse.alerts);
  const age = `This view is ${since(loaded)} old.`;
  if (showsPresent && pulse.seq !== shownSeq) {
    showAge(`${age} The log has moved on to event ${pulse.seq}: ${pulse.last}`, "warning");
  } else {
    showAge(showsPresent && Date.now() - loaded > oldMillis ? age : "", "");
  }
}

async function watch() {
  for (let answered = loaded; ; await new Promise((resolve) => setTimeout(resolve, pollMillis))) {
    if (document.hidden) continue;
    try {
      const pulse = await ask(`pulse.json?seen=${shownSeq}`);
      answered = Date.now();
      showPulse(pulse);
      if (liveTable && !paused) await follow(pulse);
    } catch {
      showFeedState("no answer", "bad");
      showAge(`The daemon does not answer. It was last heard ${since(answered)} ago, so this view may be out of date.`, "bad");
    }
  }
}

byId("reload").addEventListener("click", () => location.reload());
watch();
