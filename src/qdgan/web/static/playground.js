import { chart } from "./chart.js";
import { ask, byId, failure, fill, make, spinner } from "./pages.js";

const FIRST_SHOWN = 3;
const QUICK_CURVE = [1, 0.9, 1.1, 0.8, 1.2, 0.7, 1.3, 0.6, 1.4, 0.5, 1.5, 0.4, 0.3];
const SLOW_CURVE = [1, 0.75, 0.5, 1.25];

let runs = [];
let measuring = false;
let measuringError = null;

const chosen = () => runs.filter((run) => run.box.checked);
const temperature = () => byId("temperature").valueAsNumber;
const percent = (share, digits = 0) => `${(100 * share).toFixed(digits)}%`;
const shown = ({ style }, value) => (style.endsWith("%") ? percent(value, 1) : value.toFixed(style[1]));

/** Ask for a run's samples. While one request is out, only the latest wish waits behind it. */
async function write(run) {
  const [prompt, verdict] = [byId("prompt").value.trim(), byId("verdict").value];
  run.wanted = run.replies && !prompt ? null : {
    run: run.name,
    n: Math.min(byId("count").valueAsNumber, run.most),
    seed: byId("seed").valueAsNumber,
    temperature: temperature(),
    prompt: prompt || null,
    verdict: run.verdicts.includes(verdict) ? verdict : null,
  };
  if (run.busy) return;
  for (let asked; asked !== run.wanted; ) {
    [asked, run.busy] = [run.wanted, true];
    showRun(run);
    try {
      [run.samples, run.error] = [asked && (await ask("samples", asked)), null];
    } catch (error) {
      [run.samples, run.error] = [null, error.message];
    }
  }
  run.busy = false;
  showRun(run);
}

/** The current points first, then the curves, one request at a time so that samples never wait long. */
async function measure() {
  if (measuring) return;
  [measuring, measuringError] = [true, null];
  const missing = () => {
    const wanted = chosen().filter((run) => !run.slow || run.charted);
    const curves = wanted.flatMap((run) => (run.slow ? SLOW_CURVE : QUICK_CURVE).map((at) => [run, at]));
    return [...wanted.map((run) => [run, temperature()]), ...curves].find(([run, at]) => !run.points.has(at));
  };
  for (let next; !measuringError && (next = missing()); ) {
    const [run, at] = next;
    showCharts();
    try {
      run.points.set(at, await ask("point", { run: run.name, temperature: at }));
    } catch (error) {
      measuringError = error.message;
    }
    showFigures(run);
  }
  measuring = false;
  showCharts();
}

function showFigures(run) {
  const point = run.points.get(temperature());
  const figure = (metric) => make(
    "div",
    { title: `${metric.name}: ${metric.meaning} ${metric.direction}` },
    make("dt", {}, metric.title),
    make("dd", {}, point ? shown(metric, point[metric.name]) : "…", make("small", {}, `real ${shown(metric, run.real[metric.name])}`)),
  );
  fill(run.figures, run.metrics.map(figure)).hidden = run.slow && !run.charted;
}

function verdicts({ label, probabilities }) {
  const rows = Object.entries(probabilities).sort(([, a], [, b]) => b - a);
  const cells = rows.flatMap(([name, share]) => [
    make("span", { class: name === label && "chosen" }, name),
    make("progress", { value: share, "aria-label": name }),
    make("span", {}, percent(share)),
  ]);
  const why = label === rows[0][0] ? "" : " It is not the likeliest, but it is likelier here than usual.";
  return [make("div", { class: "verdicts" }, cells), make("p", { class: "aside" }, `The predicted verdict is ${label}.${why}`)];
}

function texts({ texts, copies, figures }) {
  const summary = `Of these, ${percent(figures.unique)} are distinct, and ${percent(figures["distinct-2"])} of their pairs of tokens.`;
  const item = (text, i) => make(
    "li",
    { dir: "auto" },
    make("span", { class: "text" }, text),
    copies[i] && make("span", { class: "tag" }, "copy of a training text"),
  );
  return [make("ol", {}, texts.map(item)), make("p", { class: "aside" }, summary)];
}

function showRun(run) {
  const { samples, error, busy } = run;
  run.column.setAttribute("aria-busy", Boolean(busy));
  showFigures(run);
  fill(
    run.column,
    make(
      "header",
      {},
      make("h2", {}, make("span", { class: "swatch", style: { background: run.colour } }), run.name),
      make("span", { class: "aside" }, run.pi === null ? `method ${run.method}` : `π = ${run.pi}`),
      make("span", { class: "aside", role: "status" }, busy && [spinner(), "Writing…"]),
    ),
    run.figures,
    error && failure(error, update),
    samples?.verdict && verdicts(samples.verdict),
    samples && texts(samples),
    !samples && !error && !busy && make("p", { class: "empty" }, "This run replies to a prompt. Type one, and press Write."),
  );
}

function showCharts() {
  const width = Math.max(260, byId("charts").clientWidth - 34);
  const figures = [...Map.groupBy(chosen(), (run) => run.group).values()].map((group) => {
    const waiting = group.filter((run) => run.slow && !run.charted);
    const start = () => {
      for (const run of waiting) run.charted = true;
      measure();
    };
    const drawn = group.some((run) => run.points.size);
    const note = `Each dot is ${group[0].measured} samples at one temperature; the large one is the current.`;
    return make(
      "figure",
      { class: "card", "aria-busy": String(measuring) },
      drawn ? chart(group, temperature(), width) : make("h2", {}, "Quality against diversity"),
      !drawn && waiting.length > 0 && make("p", { class: "empty" }, "A pretrained model takes some seconds for each point of its curve."),
      waiting.length > 0 && make("p", { class: "empty" }, make("button", { type: "button", click: start }, "Measure the curve")),
      measuringError ? failure(measuringError, measure) : make("p", { class: "aside" }, measuring ? [spinner(), "Measuring…"] : drawn && note),
    );
  });
  fill(byId("charts"), figures.length ? figures : make("p", { class: "card empty" }, "No run is chosen."));
}

function showControls() {
  const replies = chosen().some((run) => run.replies);
  const labels = [...new Set(chosen().flatMap((run) => run.verdicts))];
  const notice = [...new Set(chosen().map((run) => run.notice))].join(" ").trim();
  const option = (label) => make("option", { selected: label === byId("verdict").value }, label);
  fill(byId("verdict"), make("option", { value: "" }, "predicted"), labels.map(option));
  byId("verdict-choice").hidden = !labels.length;
  byId("example").hidden = !replies;
  byId("prompt").rows = replies ? 5 : 1;
  byId("prompt-label").textContent = replies ? "Prompt to reply to" : "Start each text with (optional)";
  fill(byId("notice"), notice).hidden = !notice;
  const columns = chosen().map((run) => run.column);
  fill(byId("columns"), columns.length ? columns : make("p", { class: "card empty" }, "Choose a run to see its texts."));
}

/** While the slider is still moving, only quick runs follow it. */
function update(event) {
  const moving = event?.type === "input";
  byId("shown").textContent = temperature().toFixed(2);
  if (!byId("controls").reportValidity()) return;
  for (const run of chosen()) if (!moving || !run.slow) write(run);
  if (!moving || !chosen().some((run) => run.charted)) measure();
  showCharts();
}

async function start() {
  let served;
  try {
    served = await ask("runs");
  } catch (error) {
    return fill(byId("status"), failure(error.message, start));
  }
  const toggle = () => (showControls(), update());
  runs = served.runs.map((run, number) => ({
    ...run,
    points: new Map(),
    box: make("input", { type: "checkbox", checked: number < FIRST_SHOWN, style: { accentColor: run.colour }, change: toggle }),
    column: make("article", { class: "card" }),
    figures: make("dl"),
  }));
  fill(byId("runs"), runs.map((run) => make("label", {}, run.box, run.name)));
  Object.assign(byId("temperature"), { min: served.temperatures[0], max: served.temperatures.at(-1), value: 1 });
  byId("count").value = runs.some((run) => run.slow) ? 3 : 20;
  [byId("status").hidden, byId("playground").hidden] = [true, false];
  toggle();
}

let examples = 0;
byId("example").addEventListener("click", () => {
  const prompts = chosen().flatMap((run) => run.examples);
  byId("prompt").value = prompts[examples++ % prompts.length] ?? "";
  update();
});
byId("again").addEventListener("click", () => (byId("seed").stepUp(), update()));
byId("controls").addEventListener("submit", (event) => (event.preventDefault(), update()));
byId("temperature").addEventListener("input", update);
for (const id of ["temperature", "verdict"]) byId(id).addEventListener("change", update);
byId("prompt").addEventListener("keydown", (event) => {
  // In a post, Enter is a line break.
  if (event.key !== "Enter" || event.isComposing) return;
  if (event.ctrlKey || event.metaKey || byId("prompt").rows === 1) (event.preventDefault(), update());
});
addEventListener("resize", showCharts);
start();
