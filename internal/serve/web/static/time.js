// The strip works without this script. It shows where the sliders stand.
"use strict";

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
