// Starts the page: connects keys and clicks to commands, and follows the work that goes on behind it.

import { get } from "./api.js";
import { refresh, setReading, showView } from "./browse.js";
import { inTurn, run } from "./commands.js";
import { byId } from "./dom.js";
import { showProblem, toastChange } from "./frame.js";
import { commandFor } from "./keys.js";
import { VIEWS, state } from "./state.js";

const POLL_MILLISECONDS = { empty: 50, busy: 500, idle: 2000 };
const TYPING_MILLISECONDS = 120;

function listen() {
  document.addEventListener("keydown", (event) => {
    const command = commandFor(event);
    if (!command) return;
    event.preventDefault();
    run(command);
  });
  document.addEventListener("click", ({ target, shiftKey }) => {
    const [control, row] = [target.closest("[data-command]"), target.closest(".row")];
    if (control) run(control.dataset.command, control.dataset.argument);
    else if (row) run("clickRow", { id: Number(row.dataset.id), onTick: !!target.closest(".tick"), shiftKey });
  });
  window.addEventListener("resize", () => state.view === "record" && inTurn(refresh));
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
    setReading(false);
  });
}

async function catchUp() {
  const summary = await get("summary");
  showProblem(summary.problem);
  if (!state.view) {
    const asked = location.hash.slice(1);
    const taughtBoth = summary.meter.ham && summary.meter.spam;
    return showView(Object.hasOwn(VIEWS, asked) ? asked : taughtBoth || summary.meter.ready ? "ranked" : "train");
  }
  if (summary.version === state.summary?.version) return;
  const counting = state.summary?.change?.final === false;
  await refresh();
  if (counting && state.summary.change) toastChange(state.summary.change);
}

function pollDelay() {
  const { loading, loaded, stale } = state.summary ?? {};
  return POLL_MILLISECONDS[loading && !loaded ? "empty" : loading || stale ? "busy" : "idle"];
}

async function follow() {
  for (;;) {
    await inTurn(() => catchUp().catch((error) => showProblem(error.message)));
    // Waiting in short steps notices a mark that makes the server busy again.
    for (const start = Date.now(); document.hidden || Date.now() - start < pollDelay(); ) {
      await new Promise((resume) => setTimeout(resume, POLL_MILLISECONDS.empty));
    }
  }
}

if (sessionStorage.theme) document.documentElement.dataset.theme = sessionStorage.theme;
listen();
listenToSearch();
follow();
