// Draws what surrounds the views: navigation, heading, meter, status bar and the list of commands.

import { byId, fill, html } from "./dom.js";
import { count, plural } from "./format.js";
import { GROUPS, keyName } from "./keys.js";
import { meter } from "./meter.js";
import { button, choice, dialogHeading } from "./parts.js";
import { VIEWS, state } from "./state.js";

function viewButton(view) {
  const { counts, changed } = state.summary;
  const all = Object.values(counts).reduce((sum, messages) => sum + messages);
  const messages = { arrival: all, unsure: counts.unsure, changed }[view];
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
  byId("mail").classList.toggle("reading", state.reading);
  byId("record").hidden = state.view !== "record";
  fill(byId("views"), Object.keys(VIEWS).map(viewButton));
  fill(byId("meter"), meter(state.summary.meter));
  fill(byId("tools"), ["senders", "theme", "help"].map((command) => button(command, { kind: "bare" })));
  showProblem(state.summary.problem);
  drawStatus();
}

// The other verdicts that the last change moved. In a large mailbox the count grows as the rest is scored again.
function shifts() {
  const { shifts: moves, stale } = state.summary ?? {};
  if (!state.report?.round || !moves) return {};
  const total = moves.reduce((sum, [, , messages]) => sum + messages, 0);
  const soFar = stale ? " so far" : "";
  if (!total) return { text: `No other verdict changed${soFar}.` };
  const detail = moves.map(([was, now, messages]) => `${count(messages)} from ${was} to ${now}`).join(", ");
  return { text: `${plural(total, "other verdict")} changed${soFar}: ${detail}.`, total };
}

const seeChanged = (messages) =>
  choice([`See ${messages}`, html("span", "changed")], "changed", null, {
    id: "see-changed",
    "aria-label": `See ${messages} changed`,
  });

// The bar has a place of its own, so it covers nothing, moves nothing, and need not vanish.
export function drawStatus() {
  const { text = "", note, busy, failed } = state.report ?? {};
  const { text: changed, total } = shifts();
  const last = state.undoable.at(-1);
  byId("status").setAttribute("aria-busy", `${Boolean(busy)}`);
  fill(
    byId("status"),
    html("span.spinner", { hidden: !busy }),
    html(
      failed ? "p.failed" : "p",
      { role: "status" },
      text,
      changed && html("span.soft.shifts", ` ${changed}`),
      note && html("b", ` ${note}`),
    ),
    total && seeChanged(count(total)),
    button("undo", { disabled: !last, title: last && `Undo: ${last.text}` }),
  );
}

export function report(fields) {
  state.report = fields;
  if (state.summary) state.summary.shifts = null; // They belong to the last report.
  drawStatus();
}

export function showHelp() {
  const line = ([command, { name, keys }]) =>
    html("button", { "data-command": command }, html("span", name), keys.map((key) => html("kbd", keyName(key))));
  const groups = Object.entries(GROUPS).map(([title, commands]) =>
    html("section", html("h3", title), Object.entries(commands).map(line)),
  );
  fill(byId("help"), dialogHeading("All commands"), html("div.groups", groups));
  byId("help").showModal();
}

export function switchTheme() {
  const root = document.documentElement;
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = sessionStorage.theme = dark ? "light" : "dark";
}
