// Moving through the mail: fetches what is to be shown, keeps the cursor, and has it drawn.

import { get } from "./api.js";
import { byId } from "./dom.js";
import { drawFrame, showProblem } from "./frame.js";
import { drawList, revealCurrent } from "./list.js";
import { here, pushPlace, restoreScroll } from "./places.js";
import { drawReader } from "./reader.js";
import { drawRecord } from "./record.js";
import { currentId, isNarrow, placeOf, state } from "./state.js";

const FLASH_MILLISECONDS = 1600;
const MOST_PASSED = 200; // They travel in an address.

let lastRequest = 0; // Only the answer to the latest request is shown.
let journeys = 0; // Requests under way that the person asked for. A refresh gives way to them.
let reading = null;

// One request at a time: holding a key down skips the messages that it passes.
export function loadMessage(id = currentId()) {
  if (reading) return void (reading.again = true);
  if (id === null) return;
  reading = {};
  get(`messages/${id}`, { query: state.query })
    .then((message) => {
      if (id !== currentId()) return;
      state.message = { ...message, content: message.content ?? state.message.content };
      drawReader();
    })
    .catch((error) => showProblem(error.message))
    .finally(() => {
      const { again } = reading;
      reading = null;
      if (again) loadMessage();
    });
}

// `byHand` says that the person chose this very row, and so has seen it.
export function open(place, byHand = false) {
  const { rows } = state.list;
  state.cursor = Math.max(0, Math.min(place, rows.length - 1));
  const row = rows[state.cursor] ?? null;
  if (row?.id !== state.message?.id) {
    state.appearedAt = byHand ? 0 : performance.now();
    if (byHand && state.view === "train" && state.message) {
      state.passed = [...state.passed, currentId()].slice(-MOST_PASSED);
    }
    state.message = row;
  }
  if (!row && state.reading) showReader(false);
  drawList();
  drawReader();
  revealCurrent();
  loadMessage();
}

export function showReader(wanted) {
  state.reading = wanted;
  byId("mail").classList.toggle("reading", wanted);
  if (state.view !== "record") drawList();
  focusPane();
}

export function focusPane() {
  byId(state.view === "record" ? "record" : state.reading ? "reader" : "rows").focus({ preventScroll: true });
}

export function startReading() {
  if (!state.message) open(0, true);
  if (!state.message || state.reading) return;
  if (!isNarrow()) return byId("reader").focus({ preventScroll: true });
  pushPlace(state.view);
  showReader(true);
}

// Fetches part of a view and makes it the one shown. Returns false if a later request has overtaken it.
async function load(view, query, where) {
  const request = ++lastRequest;
  const round = state.report?.round;
  const { summary, ...answer } = await get(view === "record" ? "record" : "list", { view, query, round, ...where });
  if (request !== lastRequest) return false;
  if (round !== state.report?.round) Object.assign(summary, { shifts: null, version: null });
  Object.assign(state, { view, query, summary });
  if (view !== "record") takeList(answer);
  drawFrame();
  if (view === "record") drawRecord(answer);
  return true;
}

function takeList(list) {
  const before = state.list.rows;
  const labels = new Map(before.map((row) => [row.id, row.label]));
  const changed = list.rows.filter((row) => (labels.get(row.id) ?? row.label) !== row.label);
  changed.forEach((row) => state.flashing.add(row.id));
  setTimeout(() => changed.forEach((row) => state.flashing.delete(row.id)), FLASH_MILLISECONDS);

  state.list = list;
  state.selected = new Set([...state.selected].filter((id) => placeOf(id) >= 0));
  const survivor = [currentId(), ...before.slice(state.cursor).map((row) => row.id)].find((id) => placeOf(id) >= 0);
  state.cursor = survivor === undefined ? Math.min(state.cursor, list.rows.length) : placeOf(survivor);
}

async function travel(view, query, where) {
  journeys += 1;
  try {
    return await load(view, query, where);
  } finally {
    journeys -= 1;
  }
}

// The top of a sorted list keeps changing while mail is being read, so nothing is opened for the person until the end.
function openFirst() {
  if (!state.summary.loading || state.view === "train") return open(0);
  state.message = null;
  drawList();
  drawReader();
}

// Shows a place as `here` gave it, or the top of a view that is sorted afresh.
export async function goTo(place) {
  const { view, query = "", where = {}, reading = false, beforeSearch = null, passed = [] } = place;
  if (!(await travel(view, query, { ...where, last: passed.join() }))) return;
  Object.assign(state, { beforeSearch, passed, selected: new Set(), message: null });
  if (byId("search").value.trim() !== query && document.activeElement !== byId("search")) byId("search").value = query;
  state.reading = reading;
  byId("mail").classList.toggle("reading", reading);
  restoreScroll(place);
  if (view === "record") return;
  if (state.list.sought === null) openFirst();
  else open(placeOf(state.list.sought));
}

export async function showView(view, where) {
  const { query, beforeSearch, passed } = state;
  if (view !== state.view) pushPlace(view);
  await goTo({ view, query, beforeSearch, passed, where });
  focusPane();
}

export async function search(typed) {
  const query = typed.trim();
  if (query === state.query && !journeys) return;
  const view = state.view === "record" ? "ranked" : state.view;
  if (!query) return goTo(state.beforeSearch?.view === view ? state.beforeSearch : { view });
  if (!state.beforeSearch) {
    pushPlace(view);
    state.beforeSearch = { ...here(), reading: false };
  }
  return goTo({ view, query, beforeSearch: state.beforeSearch });
}

// Shows another part of the same order, and opens the row at `place` in it.
export async function turnTo(where, place = 0) {
  if (!(await travel(state.view, state.query, { order: state.list.order, ...where }))) return;
  byId("rows").scrollTop = 0;
  open(state.list.sought === null ? place : placeOf(state.list.sought));
}

export function step(by, byHand = true) {
  const { rows, first, total, page_rows } = state.list;
  if (!state.message) return open(0, byHand);
  const hasLeft = placeOf(currentId()) < 0; // Then the cursor is on the next row already.
  const place = state.cursor + (hasLeft ? Math.min(by, 0) : by);
  if (place >= rows.length && first + rows.length < total) return turnTo({ top: rows.at(-1).id }, 1);
  if (place < 0 && first > 0) return turnTo({ first: Math.max(first - page_rows, 0) }, Math.min(first, page_rows) - 1);
  return open(place, byHand);
}

export async function showBand(label) {
  await showView("ranked", { label });
  revealCurrent("start");
}

// Sorts the view afresh. Train then starts from its top, and the other views keep the open message if they can.
export function sortAgain() {
  const { view, query, beforeSearch, passed, reading } = state;
  return goTo({ view, query, beforeSearch, passed, reading, where: { around: view === "train" ? null : currentId() } });
}

const looks = (message) => message && JSON.stringify([message.label, message.mark, message.ruling, message.margin]);

// Catches up with the server. The order holds, and the open message stays open.
export async function refresh() {
  if (journeys) return;
  const { view, query, list, summary } = state;
  const top = list.first > 0 ? list.rows[0]?.id : null;
  const hold = summary.loading && state.message && list.rows.length === list.page_rows ? "" : null;
  const around = placeOf(currentId()) < 0 ? null : currentId();
  const where = { order: list.order, first: list.first, top, around, hold, last: state.passed.join() };
  if (!(await load(view, query, where)) || view === "record") return;
  if (hold !== null && !state.summary.loading) state.summary.version = null; // What was held back comes next time.
  if (!state.message) return openFirst();
  const row = state.list.rows[placeOf(currentId())];
  const isOutdated = !row || looks(row) !== looks(state.message) || state.message.problem;
  if (row) Object.assign(state.message, row);
  drawList();
  drawReader();
  if (list.first !== state.list.first) revealCurrent();
  if (isOutdated) loadMessage();
}
