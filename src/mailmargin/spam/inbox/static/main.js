// Starts the page: connects keys, clicks and history to commands, and follows what happens behind it.

import { get } from "./api.js";
import { focusPane, goTo, refresh, showReader } from "./browse.js";
import { isChanging } from "./changes.js";
import { run } from "./commands.js";
import { byId } from "./dom.js";
import { showProblem } from "./frame.js";
import { commandFor } from "./keys.js";
import { revealCurrent } from "./list.js";
import { enterPlace, savePlace } from "./places.js";
import { refreshSenders } from "./senders.js";
import { state } from "./state.js";

const POLL_MILLISECONDS = { empty: 50, busy: 400, idle: 1000 };
const TYPING_MILLISECONDS = 120;
const ONCE_A_DOUBLE_CLICK = ["undo", "unlist", "distrust", "threshold"]; // The second click would find another target.

const reportingProblems = (work) => work.catch((error) => showProblem(error.message));

function onClick({ target, shiftKey, detail, timeStamp }) {
  const [control, row] = [target.closest("[data-command]"), target.closest(".row")];
  if (row) return run("clickRow", { id: Number(row.dataset.id), onTick: !!target.closest(".tick"), shiftKey });
  if (!control || control.getAttribute("aria-disabled") === "true") return;
  const { command, argument } = control.dataset;
  if (detail > 1 && ONCE_A_DOUBLE_CLICK.includes(command)) return;
  control.closest("#help")?.close();
  run(command, argument, { clicks: detail, pressedAt: timeStamp });
}

function onKey(event) {
  if (event.key === "Enter" && event.target.id === "new-sender") return run("listTyped", "accepted");
  const command = commandFor(event);
  if (!command) return;
  event.preventDefault();
  run(command, null, { pressedAt: event.timeStamp });
}

function onHistory() {
  const place = enterPlace();
  document.querySelector("dialog[open]")?.close();
  // Coming back from the reader keeps the message that the person got to, not the one that they began with.
  if (state.reading && !place.reading && place.view === state.view && place.query === state.query) {
    showReader(false);
    return revealCurrent();
  }
  byId("search").blur();
  reportingProblems(goTo({ ...place, view: place.view ?? state.view }).then(focusPane));
}

function listenToSearch() {
  const box = byId("search");
  let timer;
  box.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(() => run("find", box.value), TYPING_MILLISECONDS);
  });
  box.addEventListener("keydown", (event) => {
    if (event.isComposing || !["Enter", "Escape", "ArrowDown"].includes(event.key)) return;
    event.preventDefault();
    clearTimeout(timer);
    if (event.key === "Escape") box.value = "";
    run("find", box.value);
    focusPane();
  });
}

async function start({ meter }) {
  const place = enterPlace();
  const view = place.view ?? ((meter.ham && meter.spam) || meter.ready ? "ranked" : "train");
  await goTo({ ...place, view });
  focusPane();
}

async function catchUp() {
  const summary = await get("summary");
  showProblem(summary.problem);
  if (!state.view) return start(summary);
  if (summary.version === state.summary.version || isChanging()) return;
  await refresh();
  await refreshSenders();
}

function pollDelay() {
  const { loading, loaded, settled } = state.summary ?? { settled: true };
  if (loading && !loaded) return POLL_MILLISECONDS.empty;
  return POLL_MILLISECONDS[loading || !settled ? "busy" : "idle"];
}

async function follow() {
  for (;;) {
    await reportingProblems(catchUp());
    // Waiting in short steps notices a mark that makes the server busy again.
    for (const start = Date.now(); document.hidden || Date.now() - start < pollDelay(); ) {
      await new Promise((resume) => setTimeout(resume, POLL_MILLISECONDS.empty));
    }
  }
}

if (sessionStorage.theme) document.documentElement.dataset.theme = sessionStorage.theme;
document.addEventListener("keydown", onKey);
document.addEventListener("click", onClick);
window.addEventListener("popstate", onHistory);
window.addEventListener("pagehide", savePlace);
window.addEventListener("resize", () => state.view === "record" && reportingProblems(refresh()));
listenToSearch();
follow();
