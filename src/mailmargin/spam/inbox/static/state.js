// What the page is showing. `browse.js` and `commands.js` change it, and the other modules draw it.

export const state = {
  view: null,
  query: "",
  summary: null, // Counts, thresholds, the meter and the last change, as the server last gave them.
  list: { rows: [], page: 0, pages: 1, first: 0, total: 0, counts: {} },
  cursor: 0, // The place in the list that the keys move from.
  current: null, // The message in the reader. It stays there if a re-ranking takes it off the page.
  selected: new Set(),
  changed: new Set(), // Rows whose verdict has just changed.
};

export const VIEWS = {
  ranked: { name: "Ranked", about: "Surest ham first, down to surest spam" },
  arrival: { name: "Arrival", about: "Newest first, with spam coloured" },
  unsure: { name: "Unsure", about: "What the filter cannot call either way" },
  train: { name: "Train", about: "The messages that would teach the filter most come first" },
  record: { name: "Record", about: "How the filter did on mail before it was told the answer" },
};
