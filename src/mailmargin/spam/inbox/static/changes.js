// Changing the filter. A change names its messages at the moment of the key or click, as they were on the screen.

import { post } from "./api.js";
import { loadMessage, refresh, sortAgain, step, turnTo } from "./browse.js";
import { plainText, plural } from "./format.js";
import { drawStatus, report } from "./frame.js";
import { drawList } from "./list.js";
import { refreshSenders, showSenders } from "./senders.js";
import { currentId, keysAreForTicks, state } from "./state.js";

// A message that the page has just opened cannot have been read yet: the press is the second half of a double one.
const UNSEEN_MILLISECONDS = { key: 200, pointer: 500 };
const UNDO_DEPTH = 1000;
const NAME_CHARACTERS = 36;
const UNDOABLE = `undoable-${location.pathname}`; // Numbers mean nothing to another start of the server.

let queue = Promise.resolve();
let underWay = 0;
let isUndoing = false;
let wasRepeated = false;

state.undoable = JSON.parse(sessionStorage[UNDOABLE] ?? "[]");

export const isChanging = () => underWay > 0;

function remember(undoable) {
  state.undoable = undoable.slice(-UNDO_DEPTH);
  sessionStorage[UNDOABLE] = JSON.stringify(state.undoable);
}

function ignore(note) {
  state.report = { ...state.report, note };
  drawStatus();
}

// Changes go to the server one after another. `show` then brings the page up to date.
export function change(doing, send, show = refresh) {
  underWay += 1;
  report({ text: `${doing}…`, busy: true });
  queue = queue.then(async () => {
    try {
      const outcome = await send();
      if (outcome.number !== null) remember([...state.undoable, { number: outcome.number, text: outcome.text }]);
      report({ text: outcome.text, round: outcome.round, busy: underWay > 1, note: state.report?.note });
      const opened = currentId();
      await show(outcome);
      if (opened === currentId()) loadMessage(); // Its reasons may have changed.
    } catch (error) {
      report({ text: error.message, failed: true });
    } finally {
      underWay -= 1;
    }
    await refreshSenders().catch(() => {}); // The status bar has said what is wrong.
  });
  return queue;
}

function nameOf(ids) {
  if (ids.length > 1) return plural(ids.length, "message");
  const message = [state.message, ...state.list.rows].find((row) => row?.id === ids[0]);
  return `“${plainText(message.subject).slice(0, NAME_CHARACTERS)}”`;
}

// The server has stored the mark, so it is shown without waiting for the list to be scored again.
function showMark(ids, label) {
  for (const row of state.list.rows) if (ids.includes(row.id)) Object.assign(row, { mark: label, label });
  if (state.view === "train") drawList(); // Elsewhere, moving on draws it.
}

// `whom` is "open" or "ticked" for a button, and nothing for a key. A busy page handles a press late,
// so `pressedAt` is the time of the event itself.
async function changeMessages({ whom, clicks = 0, pressedAt }, doing, path, body, after) {
  const forTicks = whom ? whom === "ticked" : keysAreForTicks();
  const ids = forTicks ? [...state.selected] : [currentId()];
  if ((ids[0] ?? null) === null) return;
  if (ids.some((id) => state.pending.has(id))) {
    wasRepeated = true;
    return ignore("A repeated press was ignored.");
  }
  const isUnseen = pressedAt - state.appearedAt < UNSEEN_MILLISECONDS[clicks ? "pointer" : "key"];
  if (clicks > 1 || (isUnseen && !forTicks)) return ignore("A press that came too soon was ignored.");
  const { view, list } = state;
  wasRepeated = false;
  ids.forEach((id) => state.pending.add(id));
  drawList();
  await change(
    `${doing} ${nameOf(ids)}`,
    () => post(path, { rows: ids, view, ...body }),
    ({ rows }) => {
      if (body.label) showMark(rows, body.label);
      if (forTicks) ids.forEach((id) => state.selected.delete(id));
      // Someone who pressed again, or went elsewhere, while waiting is not looking at what would come next.
      const isStillThere = !wasRepeated && view === state.view && list.order === state.list.order;
      return after({ ids, forTicks, mayMoveOn: isStillThere && ids.includes(currentId()) });
    },
  );
  ids.forEach((id) => state.pending.delete(id));
  if (state.view !== "record") drawList();
}

async function moveOn({ forTicks, mayMoveOn }) {
  if (mayMoveOn && state.view === "train") return sortAgain();
  if (mayMoveOn && !forTicks) await step(1, false);
  return refresh();
}

export function mark(label, source) {
  const doing = label ? "Marking" : "Forgetting the mark on";
  return changeMessages(source, doing, "mark", { label }, label ? moveOn : refresh);
}

export const move = (source) =>
  changeMessages(source, "Moving", "move", { to: state.message?.in_junk ? "inbox" : "junk" }, moveOn);

export const listSender = (listing, source) =>
  changeMessages(source, "Listing the sender of", "list-senders", { as: listing }, async ({ ids }) => {
    await refresh();
    if (listing === "accepted") await showSenders(ids[0], true);
  });

// Takes back this tab's latest change, and shows the message that it was about.
export async function undo() {
  if (isUndoing) return ignore("A repeated press was ignored.");
  if (!state.undoable.length && !underWay) return report({ text: "This tab has nothing to undo." });
  isUndoing = true;
  const earlier = state.undoable.length - (underWay ? 0 : 1);
  const send = async () => {
    // If the change that was under way has failed, an earlier one must not be undone in its place.
    if (state.undoable.length <= earlier) throw new Error("There was nothing to undo.");
    const outcome = await post("undo", { number: state.undoable.at(-1).number });
    remember(state.undoable.slice(0, -1));
    return outcome;
  };
  const show = ({ rows }) => {
    if (!rows.length || state.view === "record") return refresh();
    const order = state.view === "train" ? null : state.list.order;
    return turnTo({ order, first: state.list.first, around: rows[0] }, state.cursor);
  };
  await change("Undoing", send, show);
  isUndoing = false;
}
