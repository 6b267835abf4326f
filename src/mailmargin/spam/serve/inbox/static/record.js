// Draws the filter's record: predicted performance, the spread of scores, the learning curve and thresholds' costs.

import { learningChart, spreadChart } from "./charts.js";
import { byId, fill, html } from "./dom.js";
import { count, percent, range, signed } from "./format.js";
import { RATES, empty } from "./parts.js";
import { state } from "./state.js";

const figure = (name, value, note) => html("section.card.figure", html("h2", name), html("b", value), html("p", note));
const card = (kind, title, note, ...body) => html(`section.card.${kind}`, html("h2", title), html("p", note), body);
const rate = (estimate) => html("td", percent(estimate.value), html("small", range(estimate)));

function figures({ ham, spam, prediction }) {
  const rates = Object.entries(RATES).map(([key, name]) =>
    prediction
      ? figure(name, percent(prediction[key].value), `Likely ${range(prediction[key])}`)
      : figure(name, "–", "Too few lessons to say"),
  );
  return [figure("Lessons", count(ham + spam), `${count(ham)} ham, ${count(spam)} spam`), rates];
}

function costs({ costs, automatic }) {
  const choice = (name, argument, label) =>
    html("button.button", { "data-command": "threshold", "data-argument": argument, "aria-label": label }, name);
  const lines = costs.map(({ threshold, in_use, ham_misfiled, spam_missed, called_spam }) =>
    html(
      in_use ? "tr.in-use" : "tr",
      html("td", signed(threshold)),
      rate(ham_misfiled),
      rate(spam_missed),
      html("td", count(called_spam)),
      html("td", in_use ? "In use" : choice("Use", threshold, `Use ${signed(threshold)}`)),
    ),
  );
  const headers = ["Spam from", RATES.ham_misfiled, RATES.spam_missed, "Called spam in this mail", ""];
  return card(
    "whole",
    "What each threshold would cost",
    "A lower threshold catches more spam and misfiles more ham. The one in use also applies to mail as it is delivered.",
    html("div.scrolls", html("table.costs", html("tr", headers.map((text) => html("th", text))), lines)),
    !automatic && choice("Let the filter choose", "", "Let the filter choose"),
  );
}

export function drawRecord(record) {
  const page = byId("record");
  if (!record.costs.length) {
    return fill(page, empty("record", "No record yet", "Mark some spam and some ham in the Train view, then look again."));
  }
  const { meter, thresholds } = state.summary;
  const spread = card("half", "Spread of scores", "Each message was scored before the filter knew its answer.");
  const curve = card("half", "Learning curve", "Messages on the wrong side of zero, with the 95% interval.");
  page.replaceChildren(html("div.cards", figures(meter), spread, curve, costs(record)));
  const width = spread.firstChild.clientWidth; // Drawn at their real size, the charts' letters stay legible on a phone.
  spread.append(spreadChart(record.spread, thresholds, width));
  curve.append(learningChart(record.curve, width));
}
