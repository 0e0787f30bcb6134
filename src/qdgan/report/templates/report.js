const all = (selector) => document.querySelectorAll(selector);

function showSamples(slider) {
  const position = slider.dataset.positions.split(" ")[slider.value];
  const panel = slider.closest("[data-panel]");
  panel.querySelector("output").textContent = position;
  slider.setAttribute("aria-valuetext", position);
  for (const card of panel.querySelectorAll("[data-step]")) card.hidden = card.dataset.step !== slider.value;
}
for (const slider of all("[data-positions]")) {
  slider.addEventListener("input", () => showSamples(slider));
  showSamples(slider);
}

function showDial(dial) {
  for (const panel of all("[data-panel]")) panel.hidden = panel.dataset.panel !== dial;
  for (const tab of all("[data-show]")) tab.setAttribute("aria-pressed", tab.dataset.show === dial);
}
for (const tab of all("[data-show]")) tab.addEventListener("click", () => showDial(tab.dataset.show));

for (const spot of all(".spot")) {
  spot.addEventListener("click", () => {
    const slider = document.getElementById(spot.dataset.dial);
    slider.value = spot.dataset.step;
    showDial(spot.dataset.dial);
    showSamples(slider);
    document.getElementById("samples").scrollIntoView();
  });
}

for (const button of all("[data-pick]")) {
  button.addEventListener("click", () => {
    const picked = button.getAttribute("aria-pressed") === "true" ? null : button.dataset.pick;
    for (const other of all("[data-pick]")) other.setAttribute("aria-pressed", other.dataset.pick === picked);
    for (const line of all("[data-run]")) {
      line.classList.toggle("dimmed", picked !== null && line.dataset.run !== picked);
    }
  });
}
