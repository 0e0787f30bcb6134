import { ask, byId, failure, fill, make, spinner } from "./pages.js";

const VIEWS = ["welcome", "returning", "sheet", "finished"];
const SCALE = [0, 1, 2, 3, 4, 5];
const PATIENCE = 15_000; // milliseconds

let study, rater, page;
let cards = [];
let active = 0;
// Ratings are sent one after another, so that a correction cannot overtake what it corrects.
let sending = Promise.resolve();
const unsaved = new Map(); // the latest rating of each slot that the server does not have yet

const total = () => study.pages * study.texts;
const left = () => page.ratings.filter((rating) => rating === null).length;
// The study's id keeps a tab that was left open from writing into the next study at this address.
const send = (path, body) => ask(path, { study: study.id, rater, ...body }, AbortSignal.timeout(PATIENCE));

function show(view) {
  for (const id of VIEWS) byId(id).hidden = id !== view;
  fill(byId("status"));
}

/** Do `work`; if it fails, say why and offer it again. */
async function attempt(work) {
  byId("sheet").setAttribute("aria-busy", true);
  try {
    await work();
  } catch (error) {
    fill(byId("status"), failure(error.message, () => attempt(work)));
  }
  byId("sheet").setAttribute("aria-busy", false);
}

/** Whether every rating has reached the server. Until then, the page must stay. */
async function allSaved() {
  await sending;
  return !unsaved.size;
}

async function welcome() {
  if (!(await allSaved())) return;
  localStorage.removeItem(study.id);
  show("welcome");
  byId("name").select();
}

/** The page at `place`, or else the first that is not finished. */
async function open(place = null) {
  if (!(await allSaved())) return;
  page = await send("page", { place });
  localStorage.setItem(study.id, rater);
  if (place === null && page.rated === total()) {
    byId("total").textContent = `All ${total()} of your ratings are saved.`;
    return show("finished");
  }
  byId("who").textContent = rater;
  byId("place").textContent = `Page ${page.place + 1} of ${study.pages}`;
  byId("prompt").textContent = page.prompt;
  byId("asked").hidden = !page.prompt;
  cards = page.texts.map(card);
  fill(byId("texts"), cards.map(({ section }) => section));
  showProgress();
  show("sheet");
  cards[Math.max(0, page.ratings.indexOf(null))].section.focus({ preventScroll: true });
  scrollTo(0, 0);
}

function card(text, slot) {
  const name = `${page.prompt ? "Reply" : "Text"} ${slot + 1}`;
  const state = make("span", { role: "status" }, page.ratings[slot] !== null && "Saved");
  const buttons = SCALE.map((rating) => make("button", { click: () => rate(slot, rating) }, `${rating}`));
  const section = make(
    "section",
    { class: "card", tabindex: -1, "aria-label": name, focusin: () => (active = slot) },
    make("h2", {}, name, state),
    text ? make("div", { class: "text", dir: "auto" }, text) : make("div", { class: "aside" }, "(empty)"),
    make("div", { class: "scale", role: "group", "aria-label": `Rating of ${name}` }, buttons),
  );
  return { section, state, buttons };
}

/** A rating shows as chosen only once the server has it. */
function showProgress() {
  cards.forEach(({ buttons }, slot) => {
    for (const rating of SCALE) buttons[rating].setAttribute("aria-pressed", page.ratings[slot] === rating);
  });
  Object.assign(byId("progress"), { max: total(), value: page.rated });
  byId("left").textContent = left() ? `${left()} left on this page` : "";
  byId("back").disabled = page.place === 0;
  byId("next").disabled = left() > 0;
}

function rate(slot, rating) {
  const [own, { state }] = [page, cards[slot]];
  const given = { place: page.place, slot, rating };
  fill(state, spinner(), "Saving…");
  unsaved.set(slot, given);
  sending = sending.then(async () => {
    try {
      await send("rating", given);
      own.rated += own.ratings[slot] === null;
      own.ratings[slot] = rating;
      if (unsaved.get(slot) === given) (unsaved.delete(slot), fill(state, "Saved"));
      if (!unsaved.size) fill(byId("status"));
    } catch (error) {
      fill(state, make("span", { class: "unsaved" }, `${rating} is not saved`));
      const retry = () => [...unsaved.values()].forEach((lost) => rate(lost.slot, lost.rating));
      fill(byId("status"), failure(`A rating is not saved. ${error.message}`, retry));
    }
    showProgress();
  });
}

async function next() {
  const from = page;
  await sending;
  if (page !== from || left()) return;
  await open(page.place + 1 < study.pages ? page.place + 1 : null);
}

function focus(slot) {
  const { section } = cards[Math.max(0, Math.min(slot, cards.length - 1))];
  section.focus({ preventScroll: true });
  section.scrollIntoView({ block: "nearest" });
}

addEventListener("keydown", (event) => {
  const busy = byId("sheet").getAttribute("aria-busy") === "true";
  if (byId("sheet").hidden || busy || event.ctrlKey || event.metaKey || event.altKey) return;
  if (/^[0-5]$/.test(event.key)) {
    if (event.repeat) return; // a held key would rate every text
    rate(active, Number(event.key));
    focus(active + 1);
  } else if (event.key === "ArrowDown" || event.key === "ArrowUp") {
    focus(active + (event.key === "ArrowDown" ? 1 : -1));
  } else if (event.key === "Enter" && event.target.tagName !== "BUTTON") {
    attempt(next);
  } else {
    return;
  }
  event.preventDefault();
});
addEventListener("beforeunload", (event) => unsaved.size && event.preventDefault());

byId("welcome").addEventListener("submit", (event) => {
  event.preventDefault();
  attempt(async () => {
    rater = byId("name").value.trim();
    const { rated } = await send("page");
    if (!rated) return open();
    // Two people under one name would overwrite each other's ratings.
    byId("known").textContent = `“${rater}” has given ${rated} of ${total()} ratings already. Is that you?`;
    show("returning");
    byId("resume").focus();
  });
});
byId("resume").addEventListener("click", () => attempt(open));
byId("review").addEventListener("click", () => attempt(() => open(0)));
byId("back").addEventListener("click", () => attempt(() => open(page.place - 1)));
byId("next").addEventListener("click", () => attempt(next));
for (const button of document.querySelectorAll(".leave")) button.addEventListener("click", welcome);

attempt(async () => {
  study = await ask("study");
  byId("question").textContent = study.question;
  byId("size").textContent = `There are ${total()} texts to rate, ${study.texts} to a page.`;
  fill(byId("notice"), study.notice).hidden = !study.notice;
  rater = localStorage.getItem(study.id);
  await (rater ? open() : welcome());
});
