// Draws what surrounds the views: navigation, heading, meter, toast and help.

import { byId, fill, html } from "./dom.js";
import { count, plural } from "./format.js";
import { GROUPS, keyName } from "./keys.js";
import { button, meter } from "./parts.js";
import { VIEWS, state } from "./state.js";

const TOAST_MILLISECONDS = 7000;
let toastTimer;

function viewButton(view) {
  const { loaded, counts } = state.summary;
  const messages = { arrival: loaded, unsure: counts.unsure }[view];
  const link = button(view);
  if (messages) link.lastChild.before(html("span.count", count(messages)));
  if (view === state.view) link.setAttribute("aria-current", "page");
  return link;
}

export function showProblem(text) {
  byId("problem").hidden = !text;
  byId("problem").textContent = text;
}

export function drawFrame() {
  const { name, about } = VIEWS[state.view];
  document.title = `${name} · Mailmargin`;
  byId("title").textContent = name;
  byId("subtitle").textContent = about;
  byId("mail").hidden = state.view === "record";
  byId("record").hidden = state.view !== "record";
  fill(byId("views"), Object.keys(VIEWS).map(viewButton));
  fill(byId("meter"), meter(state.summary.meter));
  fill(
    byId("tools"),
    button("undo", { bare: true, disabled: !state.summary.can_undo }),
    button("theme", { bare: true }),
    button("help", { bare: true }),
  );
  showProblem(state.summary.problem);
}

export function toast(text, offerUndo = false) {
  fill(byId("toast"), html("p", text), offerUndo && button("undo"));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill(byId("toast")), TOAST_MILLISECONDS);
}

// Says what was done and how many verdicts it changed. In a large mailbox the count grows as the rest is re-scored.
export function toastChange({ text, undoable, changed, final }) {
  const moves = Object.entries(changed).filter(([, messages]) => messages);
  const total = moves.reduce((sum, [, messages]) => sum + messages, 0);
  const detail = moves.map(([label, messages]) => `${count(messages)} to ${label}`).join(", ");
  const outcome = total ? `${plural(total, "other verdict")} changed` : "No other verdict changed";
  toast(`${text} ${outcome}${final ? "" : " so far"}${total ? `: ${detail}` : ""}.`, undoable);
}

export function showHelp() {
  const line = ({ name, keys }) => html("p", html("span", name), keys.map((key) => html("kbd", keyName(key))));
  const groups = Object.entries(GROUPS).map(([title, commands]) =>
    html("section", html("h3", title), Object.values(commands).map(line)),
  );
  const heading = html("form", { method: "dialog" }, html("h2", "Keys"), html("button.button", "Close"));
  fill(byId("help"), heading, html("div.groups", groups));
  byId("help").showModal();
}

export function switchTheme() {
  const root = document.documentElement;
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = sessionStorage.theme = dark ? "light" : "dark";
}
