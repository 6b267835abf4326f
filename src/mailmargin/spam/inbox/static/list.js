// Draws the list of messages, the bar above it, and the selection and pager below it.

import { byId, fill, html, icon } from "./dom.js";
import { count, fullTime, plural, shortTime } from "./format.js";
import { meter } from "./meter.js";
import { MARKS, VERDICTS, button, empty, gauge, highlighted, progress, verdict } from "./parts.js";
import { currentId, keysAreForTicks, state } from "./state.js";

const BANDS = {
  ham: "Surest first",
  unsure: "Mistakes gather here, so have a look",
  unreadable: "These could not be read",
  spam: "Surest last",
};

const NOTHING_IN = {
  train: ["train", "Nothing left to mark", "The filter has been taught all of this mail."],
  changed: ["changed", "No verdict has changed", "Those that a mark changes appear here."],
  unsure: ["ham", "Nothing is unsure", "The filter has a verdict on every message."],
};

const RULINGS = { ham: "Accepted", spam: "Blocked" };

function row(message) {
  const { id, label } = message;
  const flags = [
    id === currentId() && "current",
    state.flashing.has(id) && "changed",
    state.pending.has(id) && "pending",
  ];
  const tags = [
    message.unreadable && "Unreadable",
    MARKS[message.mark],
    RULINGS[message.ruling],
    message.was && state.view === "changed" && `Was ${message.was}`,
    message.in_junk && "In Junk",
    state.view === "train" && message.spot_check && "Spot check",
  ];
  const hasHit = (pieces) => pieces.some(([, kind]) => kind);
  const who = hasHit(message.sender) && !hasHit(message.name) ? message.sender : message.name;
  return html(
    ["div.row", label, ...flags.filter(Boolean)].join("."),
    { id: `message-${id}`, role: "option", "data-id": id, "aria-selected": `${state.selected.has(id)}` },
    html("span.tick", icon("ham")),
    html(
      "span.who.clipped",
      html("bdi.clipped", highlighted(who, "No sender")),
      tags.map((tag) => tag && html("span.tag", tag)),
    ),
    html("time", { title: fullTime(message.time) }, shortTime(message.time)),
    verdict(label),
    html(
      "span.what.clipped",
      html("b", html("bdi", highlighted(message.subject, "No subject"))),
      html("bdi", highlighted(message.snippet)),
    ),
    label in VERDICTS && gauge(message.margin, state.summary.thresholds),
  );
}

const band = (label, note = BANDS[label]) =>
  html(
    `div.band.${label}`,
    { id: `band-${label}`, "aria-hidden": "true" },
    verdict(label),
    html("span.soft.clipped", note),
  );

// The headings that stand between two rows of the ranked view.
function bandsBetween(above, below) {
  if (state.view !== "ranked" || above === below) return [];
  return [above === "ham" && below === "spam" && band("unsure", "None at present"), band(below)];
}

function nothing() {
  const { loading, counts } = state.summary;
  if (loading) return empty("arrival", "Reading your mail", "Messages appear here as they are scored.");
  if (state.query) return empty("search", "No match", `No message in this view holds “${state.query}”.`);
  if (!Object.values(counts).some(Boolean)) return empty("arrival", "No mail", "Messages appear here as they arrive.");
  return empty(...(NOTHING_IN[state.view] ?? ["arrival", "Reading your mail", "Messages appear here in a moment."]));
}

function searchNote({ elsewhere, long, characters, unread }) {
  const left = [
    "inside pictures and files",
    "other headers, such as To",
    long && `past the first ${count(characters)} characters of ${plural(long, "long message")}`,
    unread && `${plural(unread, "message")} still to be read`,
  ];
  return html(
    "p.soft.unsearched",
    `Searched senders, subjects, text and file names. Not searched: ${left.filter(Boolean).join("; ")}.`,
    elsewhere > 0 && html("b", ` ${count(elsewhere)} more outside this view.`),
  );
}

function ribbon(counts) {
  const part = (label) =>
    html(
      `button.${label}`,
      { "data-command": "band", "data-argument": label, "--share": counts[label] },
      html(counts[label] ? "i" : "i.none"),
      verdict(label, html("span", count(counts[label]))),
    );
  return html("div.ribbon", Object.keys(VERDICTS).map(part));
}

function overview() {
  const { counts, total, unsearched } = state.list;
  return [
    state.view === "train" && html("section.meter", meter(state.summary.meter)),
    ["ranked", "arrival"].includes(state.view) && total > 0 && ribbon(counts),
    unsearched && searchNote(unsearched),
  ];
}

function pager() {
  const { rows, first, total, outdated } = state.list;
  const { loading, loaded, found, stale } = state.summary;
  const work = loading ? `Scored ${count(loaded)} of ${count(found)}` : stale > 0 && "Scoring again";
  const [atStart, atEnd] = [first === 0, first + rows.length >= total];
  return [
    button("selectPage", { kind: "bare", disabled: !rows.length }),
    html("span.range", total > 0 && `${count(first + 1)}–${count(first + rows.length)} of ${count(total)}`),
    loading && html("span.work.clipped", work),
    work && progress(loading ? loaded / (found || 1) : 1 - stale / loaded, work),
    html("span.sort", outdated && button("sort", { kind: "small", showsKey: false })),
    Object.entries({ first: atStart, previousPage: atStart, nextPage: atEnd, last: atEnd }).map(([command, disabled]) =>
      button(command, { kind: "bare", disabled }),
    ),
  ];
}

function selection() {
  const options = { argument: "ticked", showsKey: keysAreForTicks() };
  return [
    html("b", `${count(state.selected.size)} selected`),
    button("spam", options),
    button("ham", options),
    button("close", { name: "Clear", showsKey: false }),
  ];
}

export function drawList() {
  const { rows } = state.list;
  const line = (message, place) => [bandsBetween(rows[place - 1]?.filed_under, message.filed_under), row(message)];
  fill(byId("overview"), overview());
  fill(byId("rows"), rows.length ? rows.map(line) : nothing());
  byId("rows").setAttribute("aria-activedescendant", `message-${currentId()}`);
  byId("selection").hidden = state.selected.size === 0;
  fill(byId("selection"), selection());
  fill(byId("pager"), pager());
}

export const revealCurrent = (block = "nearest") => byId(`message-${currentId()}`)?.scrollIntoView({ block });
