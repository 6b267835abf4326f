// Remembers where the person is in each entry of the tab's history, for Back, Forward and reloading.
// The address names only the view, so that searches stay out of the browser's lasting history.

import { byId } from "./dom.js";
import { VIEWS, currentId, state } from "./state.js";

let entry = null;

const scroller = () => byId(state.view === "record" ? "record" : "rows");

export function here() {
  const { view, query, reading, beforeSearch, passed, list } = state;
  const where = { order: list.order, first: list.first, around: currentId() };
  return { view, query, reading, beforeSearch, passed, where, scroll: scroller().scrollTop };
}

export function restoreScroll({ scroll = 0 }) {
  scroller().scrollTop = scroll;
}

export function savePlace() {
  if (entry && state.view) sessionStorage[entry] = JSON.stringify(here());
}

// Call it before leaving a place that Back should return to.
export function pushPlace(view) {
  savePlace();
  entry = `place-${crypto.randomUUID()}`;
  history.pushState({ entry }, "", `#${view}`);
}

// The place of the history entry that the tab has just come to. A new entry has only a view, or not even that.
export function enterPlace() {
  savePlace();
  entry = history.state?.entry ?? `place-${crypto.randomUUID()}`;
  history.replaceState({ entry }, "");
  const view = location.hash.slice(1);
  return JSON.parse(sessionStorage[entry] ?? "null") ?? { view: Object.hasOwn(VIEWS, view) ? view : null };
}
