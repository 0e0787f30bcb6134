const all = (selector) => document.querySelectorAll(selector);
const dial = document.getElementById("temperature");
const temperatures = dial.dataset.temperatures.split(" ");

function showSamples() {
  const temperature = temperatures[dial.value];
  document.querySelector("output").textContent = temperature;
  dial.setAttribute("aria-valuetext", temperature);
  for (const card of all("article[data-step]")) card.hidden = card.dataset.step !== dial.value;
}
dial.addEventListener("input", showSamples);
showSamples();

for (const spot of all(".spot")) {
  spot.addEventListener("click", () => {
    dial.value = spot.dataset.step;
    showSamples();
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
