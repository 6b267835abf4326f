// What the page is showing. `browse.js` and `changes.js` change it, and the other modules draw it.

export const state = {
  view: null,
  query: "",
  summary: null, // Counts, thresholds and the meter, as the server last gave them.
  list: { rows: [], first: 0, total: 0, counts: {} }, // A screenful of an order that the server holds still.
  message: null, // What the reader shows. It stays there when it leaves the list.
  cursor: 0, // Its place in the list or, if it has left, the place of the one that followed it.
  appearedAt: 0, // When the page, and not the person, last put a message in the reader.
  reading: false, // Whether the reader has taken the list's place, on a narrow screen.
  beforeSearch: null, // The place to go back to when the search is cleared.
  passed: [], // Messages that were opened in Train and left unmarked. They go to the back of its queue.
  selected: new Set(), // Ticked rows. They are always on the screenful that is shown.
  pending: new Set(), // Rows with a change on its way to the server.
  flashing: new Set(), // Rows whose verdict has just changed.
  report: null, // What the status bar says: { text, round, busy, failed, note }.
  undoable: [], // This tab's changes, as { number, text }, the latest last.
};

export const VIEWS = {
  ranked: { name: "Ranked", about: "Surest ham first, down to surest spam" },
  arrival: { name: "Arrival", about: "Newest first, with spam coloured" },
  unsure: { name: "Unsure", about: "What the filter cannot call either way" },
  train: { name: "Train", about: "The messages that would teach the filter most come first" },
  record: { name: "Record", about: "How the filter did on mail before it was told the answer" },
  changed: { name: "Changed", about: "Mail whose verdict the filter has changed since the page started, latest first" },
};

export const isNarrow = () => matchMedia("(max-width: 1080px)").matches;
export const currentId = () => state.message?.id ?? null;
export const placeOf = (id) => state.list.rows.findIndex((row) => row.id === id);

// A key is for the ticked rows only while the open message is one of them and the ticks are in sight.
export const keysAreForTicks = () => state.selected.has(currentId()) && !(state.reading && isNarrow());
