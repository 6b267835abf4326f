// Moving through the mail: fetches what is to be shown, keeps the cursor, and has it drawn.

import { get } from "./api.js";
import { byId } from "./dom.js";
import { drawFrame, showProblem } from "./frame.js";
import { drawList, revealCurrent } from "./list.js";
import { drawReader } from "./reader.js";
import { drawRecord } from "./record.js";
import { state } from "./state.js";

export const LAST = Number.MAX_SAFE_INTEGER;

export const placeOf = (id) => state.list.rows.findIndex((row) => row.id === id);

let reading = null;

// One request at a time: holding a key down skips the messages that it passes.
function loadReader() {
  if (reading) return void (reading.again = true);
  const id = state.current;
  if (id === null) return drawReader(null);
  reading = {};
  get(`messages/${id}`)
    .then((message) => id === state.current && drawReader(message))
    .catch((error) => showProblem(error.message))
    .finally(() => {
      const { again } = reading;
      reading = null;
      if (again) loadReader();
    });
}

export function pointAt(place) {
  const { rows } = state.list;
  state.cursor = Math.max(0, Math.min(place, rows.length - 1));
  state.current = rows[state.cursor]?.id ?? null;
  if (state.current === null) byId("mail").classList.remove("reading");
  drawList();
  revealCurrent();
  loadReader();
}

export function setReading(open) {
  byId("mail").classList.toggle("reading", open);
  byId(state.view === "record" ? "record" : open ? "reader" : "rows").focus({ preventScroll: true });
}

// Fetches the page that `where` names (by default the one shown). The caller then points at a row.
export async function load(where = { page: state.list.page }) {
  if (state.view === "record") {
    const { summary, ...record } = await get("record");
    state.summary = summary;
    drawFrame();
    return drawRecord(record);
  }
  const before = new Map(state.list.rows.map((row) => [row.id, row.label]));
  const { summary, ...list } = await get("list", { view: state.view, query: state.query, ...where });
  const changed = list.rows.filter((row) => (before.get(row.id) ?? row.label) !== row.label);
  Object.assign(state, { summary, list, changed: new Set(changed.map((row) => row.id)) });
  setTimeout(() => changed.forEach((row) => state.changed.delete(row.id)), 1600);
  drawFrame();
}

export async function turnTo(page, place = 0) {
  await load({ page });
  byId("rows").scrollTop = 0;
  pointAt(place);
}

export async function showView(view) {
  Object.assign(state, { view, selected: new Set() });
  history.replaceState(null, "", `#${view}`);
  await turnTo(0);
  setReading(false);
}

export async function step(by) {
  const { rows, page, pages } = state.list;
  const place = state.cursor + (placeOf(state.current) < 0 ? 0 : by);
  if (place >= rows.length && page + 1 < pages) await turnTo(page + 1);
  else if (place < 0 && page > 0) await turnTo(page - 1, LAST);
  else pointAt(place);
}

// Shows the first message with this verdict.
export async function jumpTo(label = "unsure") {
  state.view = "ranked";
  await load({ label });
  pointAt(state.list.place ?? state.cursor);
  setReading(false);
  byId(`message-${state.current}`)?.scrollIntoView({ block: "start" });
}

// Catches up with work done behind the page. The open message never changes under the reader's eyes.
export async function refresh() {
  await load();
  if (state.current === null) return pointAt(0);
  if (placeOf(state.current) >= 0) state.cursor = placeOf(state.current);
  drawList();
  if (!state.summary.loading) loadReader();
}
