// What each command does. Each is given its button's argument, and how it was asked for.

import { post } from "./api.js";
import { focusPane, open, search, showBand, showView, sortAgain, startReading, step, turnTo } from "./browse.js";
import { change, listSender, mark, move, undo } from "./changes.js";
import { byId } from "./dom.js";
import { report, showHelp, switchTheme } from "./frame.js";
import { drawList } from "./list.js";
import { drawReader } from "./reader.js";
import { showSenders } from "./senders.js";
import { VIEWS, currentId, isNarrow, placeOf, state } from "./state.js";

function select(ids, wanted = !ids.every((id) => state.selected.has(id))) {
  for (const id of ids) if (placeOf(id) >= 0) state.selected[wanted ? "add" : "delete"](id);
  drawList();
  drawReader();
}

function selectOnwards(by) {
  select([currentId()], true);
  open(state.cursor + by, true);
  select([currentId()], true);
}

function selectPage() {
  if (placeOf(currentId()) < 0) open(0, true);
  select(state.list.rows.map((row) => row.id));
}

function close() {
  if (state.reading) return history.back();
  if (document.activeElement === byId("reader")) return focusPane();
  if (state.selected.size) return select([...state.selected], false);
  return findFor("");
}

function findFor(query) {
  byId("search").value = query;
  return search(query);
}

function clickRow({ id, onTick, shiftKey }) {
  const place = placeOf(id);
  const between = state.list.rows.slice(Math.min(place, state.cursor), Math.max(place, state.cursor) + 1);
  if (place < 0) return;
  open(place, true);
  if (shiftKey) select(between.map((row) => row.id), true);
  else if (onTick) select([id]);
  else if (isNarrow()) {
    state.appearedAt = performance.now(); // The second tap of a double one would land on the reader's buttons.
    startReading();
  }
}

function turnPage(by) {
  const { first, total, page_rows } = state.list;
  const wanted = first + by * page_rows;
  return wanted < total && wanted > -page_rows && turnTo({ first: Math.max(wanted, 0) });
}

function setThreshold(margin) {
  const margins = margin === "" ? { ham: null, spam: null } : { spam: Number(margin) };
  return change("Setting the threshold", () => post("thresholds", margins));
}

function listEntry(entry, listing) {
  return change("Changing the list", async () => {
    const outcome = await post("list-senders", { entry, as: listing });
    if (listing) byId("new-sender").value = "";
    return outcome;
  });
}

const trust = (server, trusted) => change("Changing the trusted servers", () => post("trust", { server, trusted }));

const ON_MAIL = {
  spam: (whom, how) => mark("spam", { whom, ...how }),
  ham: (whom, how) => mark("ham", { whom, ...how }),
  forget: (whom, how) => mark(null, { whom, ...how }),
  accept: (whom, how) => listSender("accepted", { whom, ...how }),
  block: (whom, how) => listSender("blocked", { whom, ...how }),
  move: (whom, how) => move({ whom, ...how }),
  aboutSender: () => showSenders(currentId()),
  select: () => select([currentId()]),
  selectDown: () => selectOnwards(1),
  selectUp: () => selectOnwards(-1),
  selectPage,
  down: () => step(1),
  up: () => step(-1),
  open: startReading,
  nextPage: () => turnPage(1),
  previousPage: () => turnPage(-1),
  first: () => turnTo({ first: 0 }),
  last: () => turnTo({ first: state.list.total }, state.list.page_rows),
  sort: sortAgain,
  close,
  clickRow,
};

const ANYWHERE = {
  ...Object.fromEntries(Object.keys(VIEWS).map((view) => [view, () => showView(view)])),
  undo,
  threshold: setThreshold,
  addJunk: () => change("Adding the Junk folder", () => post("add-junk")),
  band: (label) => showBand(label ?? "unsure"),
  search: () => byId("search").select(),
  find: search,
  theme: switchTheme,
  help: showHelp,
  senders: () => showSenders(),
  listTyped: (listing) => listEntry(byId("new-sender").value, listing),
  unlist: (entry) => listEntry(entry, null),
  trust: (server) => trust(server, true),
  distrust: (server) => trust(server, false),
  markWanted: (id) => change("Marking", () => post("mark", { rows: [Number(id)], label: "ham" })),
  findSender(address) {
    byId("senders").close();
    return findFor(address);
  },
};

export async function run(command, argument, how = {}) {
  if (!state.view) return;
  try {
    await (state.view === "record" ? ANYWHERE : { ...ANYWHERE, ...ON_MAIL })[command]?.(argument, how);
  } catch (error) {
    report({ text: error.message, failed: true });
  }
}
