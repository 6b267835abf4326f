// What each command does. Commands run one after another, so keys typed ahead act in their order.

import { post } from "./api.js";
import { LAST, jumpTo, load, placeOf, pointAt, setReading, showView, step, turnTo } from "./browse.js";
import { byId } from "./dom.js";
import { showHelp, switchTheme, toast, toastChange } from "./frame.js";
import { drawList } from "./list.js";
import { VIEWS, state } from "./state.js";

let queue = Promise.resolve();

export function inTurn(work) {
  queue = queue.then(work).catch((error) => toast(error.message));
  return queue;
}

// Sends a change, shows the list as it now ranks, and points at `next` if that is still on the page.
async function change(path, body, next) {
  const { rows } = await post(path, body);
  const undone = rows?.length > 0;
  await load(undone ? { around: rows[0] } : undefined);
  const place = placeOf(undone ? rows[0] : next);
  pointAt(place < 0 ? state.cursor : place);
  toastChange(state.summary.change);
}

// Acts on the selection, or else on the open message and moves on.
async function changeMessages(path, body = {}) {
  const { selected, current, list, view } = state;
  const rows = selected.size ? [...selected] : [current];
  if (rows[0] === null) return;
  const next = selected.size ? current : (list.rows[placeOf(current) + 1]?.id ?? current);
  await change(path, { rows, view, ...body }, view === "train" ? null : next);
  selected.clear();
  drawList();
}

function select(ids, wanted = !ids.every((id) => state.selected.has(id))) {
  for (const id of ids) if (id !== null) state.selected[wanted ? "add" : "delete"](id);
  drawList();
}

async function selectOnwards(by) {
  select([state.current], true);
  await step(by);
  select([state.current], true);
}

async function search(query) {
  if (query.trim() === state.query) return;
  Object.assign(state, { query: query.trim(), selected: new Set() });
  if (state.view === "record") state.view = "ranked";
  byId("mail").classList.remove("reading");
  await turnTo(0);
}

function close() {
  const { selected } = state;
  if (byId("mail").classList.contains("reading")) return setReading(false);
  if (selected.size) return select([...selected], false);
  byId("search").value = "";
  return search("");
}

function clickRow({ id, onTick, shiftKey }) {
  const place = placeOf(id);
  const between = state.list.rows.slice(Math.min(place, state.cursor), Math.max(place, state.cursor) + 1);
  if (place < 0) return;
  if (shiftKey) select(between.map((row) => row.id), true);
  else if (onTick) select([id]);
  pointAt(place);
  const readerIsHidden = !byId("reader").offsetParent;
  if (readerIsHidden && !shiftKey && !onTick) setReading(true);
}

const ON_MAIL = {
  spam: () => changeMessages("mark", { label: "spam" }),
  ham: () => changeMessages("mark", { label: "ham" }),
  forget: () => changeMessages("mark", { label: null }),
  accept: () => changeMessages("accept"),
  move: () => changeMessages("move"),
  select: () => select([state.current]),
  selectDown: () => selectOnwards(1),
  selectUp: () => selectOnwards(-1),
  selectPage: () => select(state.list.rows.map((row) => row.id)),
  down: () => step(1),
  up: () => step(-1),
  open: () => setReading(state.current !== null),
  nextPage: () => state.list.page + 1 < state.list.pages && turnTo(state.list.page + 1),
  previousPage: () => state.list.page > 0 && turnTo(state.list.page - 1),
  first: () => turnTo(0),
  last: () => turnTo(state.list.pages - 1, LAST),
  close,
  clickRow,
};

const ANYWHERE = {
  ...Object.fromEntries(Object.keys(VIEWS).map((view) => [view, () => showView(view)])),
  undo: () => change("undo"),
  threshold: (margin) => change("threshold", { spam: margin === "" ? null : Number(margin) }),
  band: jumpTo,
  find: search,
};

// These do not wait their turn: the letters typed after "/" must reach the search box.
const AT_ONCE = {
  search() {
    byId("mail").classList.remove("reading");
    byId("search").select();
  },
  theme: switchTheme,
  help: showHelp,
};

export function run(command, argument) {
  if (command in AT_ONCE) return AT_ONCE[command]();
  return inTurn(() => (state.view === "record" ? ANYWHERE : { ...ANYWHERE, ...ON_MAIL })[command]?.(argument));
}
