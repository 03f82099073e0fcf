// Every view works without this script. It adds keys and keeps the log live.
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
const maxRows = 1000;

function addRow(table, event) {
  const row = table.insertRow(0);
  row.className = "fresh";
  const link = Object.assign(document.createElement("a"), { href: `event?seq=${event.seq}`, textContent: event.seq });
  const cells = [[link, "number"], [event.time, "time"], [event.type, "type"], [event.subject, ""], [event.text, ""]];
  for (const [content, className] of cells) {
    Object.assign(row.insertCell(), { className }).append(content);
  }
}

async function follow(table) {
  const state = document.getElementById("feed-state");
  const pause = document.getElementById("pause");
  const show = (text, kind) => {
    if (state.textContent !== text) Object.assign(state, { textContent: text, className: `badge ${kind}` });
  };
  let paused = false;
  pause.addEventListener("click", () => {
    paused = !paused;
    pause.textContent = paused ? "Resume" : "Pause";
    show(paused ? "paused" : "live", paused ? "" : "in-step");
  });
  show("live", "in-step");
  state.hidden = pause.hidden = false;

  for (let url = table.dataset.feed; ; ) {
    await new Promise((resolve) => setTimeout(resolve, pollMillis));
    if (paused || document.hidden) continue;
    try {
      const response = await fetch(url);
      if (!response.ok) throw new Error(response.statusText);
      const feed = await response.json();
      if (paused) continue;
      // A list with a hole in it would mislead, so it starts afresh.
      if (feed.gap || table.rows.length > maxRows) return location.reload();
      for (const event of feed.rows) addRow(table, event);
      url = feed.next;
      show("live", "in-step");
    } catch {
      show("no answer, trying again", "failing");
    }
  }
}

const liveTable = document.querySelector("[data-feed]");
if (liveTable) follow(liveTable);
