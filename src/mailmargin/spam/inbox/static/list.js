// Draws the list of messages, the bar above it, and the selection and pager below it.

import { byId, fill, html, icon } from "./dom.js";
import { count, fullTime, shortTime } from "./format.js";
import { MARKS, VERDICTS, button, empty, gauge, meter, progress, verdict } from "./parts.js";
import { state } from "./state.js";

const BANDS = {
  ham: "Surest first",
  unsure: "Mistakes gather here, so have a look",
  unreadable: "These could not be read",
  spam: "Surest last",
};

function row(message) {
  const { id, label } = message;
  const flags = [id === state.current && "current", state.changed.has(id) && "changed"].filter(Boolean);
  const tags = [
    message.unreadable && "Unreadable",
    MARKS[message.mark],
    message.accepted && "Accepted",
    message.in_junk && "In Junk",
    state.view === "train" && message.spot_check && "Spot check",
  ];
  return html(
    ["div.row", label, ...flags].join("."),
    { id: `message-${id}`, role: "option", "data-id": id, "aria-selected": `${state.selected.has(id)}` },
    html("span.tick", icon("ham")),
    html(
      "span.who.clipped",
      html("bdi.clipped", message.name || "No sender"),
      tags.map((tag) => tag && html("span.tag", tag)),
    ),
    html("time", { title: fullTime(message.time) }, shortTime(message.time)),
    verdict(label),
    html("span.what.clipped", html("b", html("bdi", message.subject || "No subject")), html("bdi", message.snippet)),
    label in VERDICTS && gauge(message.margin, state.summary.thresholds),
  );
}

const band = (label, note = BANDS[label]) =>
  html(`div.band.${label}`, { "aria-hidden": "true" }, verdict(label), html("span.soft.clipped", note));

// The headings that stand between two rows of the ranked view.
function bandsBetween(above, below) {
  if (state.view !== "ranked" || above === below) return [];
  return [above === "ham" && below === "spam" && band("unsure", "None at present"), band(below)];
}

function nothing() {
  const { loading, loaded } = state.summary;
  if (loading) return empty("arrival", "Reading your mail", "Messages appear here as they are scored.");
  if (state.query) return empty("search", "No match", `No message in this view holds “${state.query}”.`);
  if (!loaded) return empty("arrival", "No mail", "There are no messages here.");
  if (state.view === "train") return empty("train", "Nothing left to mark", "The filter has been taught all of this mail.");
  return empty("ham", "Nothing is unsure", "The filter has a verdict on every message.");
}

function overview() {
  const { counts } = state.list;
  if (state.view === "train") return html("section.meter", meter(state.summary.meter));
  const parts = Object.keys(VERDICTS)
    .filter((label) => counts[label] && state.view !== "unsure")
    .map((label) =>
      html(
        `button.${label}`,
        { "data-command": "band", "data-argument": label, "--share": counts[label] },
        html("i"),
        verdict(label, html("span", count(counts[label]))),
      ),
    );
  return parts.length > 0 && html("div.ribbon", parts);
}

function pager() {
  const { rows, first, total, page, pages } = state.list;
  const { loading, loaded, found, stale } = state.summary;
  const work = loading ? `Scored ${count(loaded)} of ${count(found)}` : stale > 0 && "Re-ranking";
  return [
    html("span.range", total > 0 && `${count(first + 1)}–${count(first + rows.length)} of ${count(total)}`),
    work && [html("span.clipped", work), progress(loading ? loaded / (found || 1) : 1 - stale / loaded, work)],
    button("previousPage", { bare: true, disabled: page === 0 }),
    button("nextPage", { bare: true, disabled: page + 1 >= pages }),
  ];
}

export function drawList() {
  const { rows } = state.list;
  const lines = rows.map((message, place) => [bandsBetween(rows[place - 1]?.label, message.label), row(message)]);
  fill(byId("overview"), overview());
  fill(byId("rows"), rows.length ? lines : nothing());
  byId("rows").setAttribute("aria-activedescendant", `message-${state.current}`);
  byId("selection").hidden = state.selected.size === 0;
  fill(
    byId("selection"),
    html("b", `${count(state.selected.size)} selected`),
    button("spam"),
    button("ham"),
    button("close", { name: "Clear" }),
  );
  fill(byId("pager"), pager());
}

export const revealCurrent = () => byId(`message-${state.current}`)?.scrollIntoView({ block: "nearest" });
