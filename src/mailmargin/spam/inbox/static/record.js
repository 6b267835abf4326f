// Draws the filter's record: predicted performance, the spread of scores, the learning curve and thresholds' costs.

import { learningChart, lessonsChart, mailChart } from "./charts.js";
import { byId, fill, html } from "./dom.js";
import { count, percent, range, signed } from "./format.js";
import { RATES, choice, empty } from "./parts.js";
import { state } from "./state.js";

const figure = (name, value, note) => html("section.card.figure", html("h2", name), html("b", value), html("p", note));
const card = (kind, title, note, ...body) => html(`section.card.${kind}`, html("h2", title), html("p", note), body);
const rate = (estimate) => html("td", percent(estimate.value), html("small", range(estimate)));

function figures({ ham, spam, prediction, why_no_prediction }) {
  const rates = Object.entries(RATES).map(([key, name]) =>
    prediction
      ? figure(name, percent(prediction[key].value), `Likely ${range(prediction[key])}`)
      : figure(name, "–", "It cannot say yet"),
  );
  const lessons = figure("Lessons", count(ham + spam), `${count(ham)} ham, ${count(spam)} spam`);
  return [lessons, rates, !prediction && html("p.soft.whole", why_no_prediction)];
}

function thresholdsInUse({ own }, thresholds) {
  const line = (label, words, margin) =>
    html(
      `p.threshold.${label}`,
      html("b", margin === null ? `Nothing is called ${label} yet` : `${words} ${signed(margin)}`),
      own[label] ? "Set by you" : "Chosen by the filter",
    );
  const isAutomatic = !own.ham && !own.spam;
  return html(
    "div.thresholds",
    line("ham", "Ham below", thresholds.ham),
    line("spam", "Spam from", thresholds.spam),
    choice("Let the filter choose", "threshold", "", { "aria-disabled": `${isAutomatic}` }),
  );
}

function costLine({ threshold, in_use, ham_misfiled, spam_missed, called_spam }) {
  const attributes = { "aria-label": `Use ${signed(threshold)}`, "aria-disabled": `${in_use}` };
  return html(
    in_use ? "tr.in-use" : "tr",
    { id: `threshold-${threshold}` },
    html("td", signed(threshold)),
    rate(ham_misfiled),
    rate(spam_missed),
    html("td", count(called_spam)),
    html("td", choice(in_use ? "In use" : "Use", "threshold", threshold, attributes)),
  );
}

function costs(record, thresholds) {
  const headers = ["Spam from", RATES.ham_misfiled, RATES.spam_missed, "Called spam in this mail", ""];
  const table = html("table.costs", html("tr", headers.map((text) => html("th", text))), record.costs.map(costLine));
  return card(
    "whole",
    "Thresholds, and what each would cost",
    "A lower spam threshold catches more spam and misfiles more ham. Both also apply to mail as it is delivered.",
    thresholdsInUse(record, thresholds),
    record.costs.length ? html("div.scrolls", table) : html("p", "The filter cannot say yet what others would cost."),
  );
}

function cards(record, width) {
  const { meter, thresholds } = state.summary;
  const exists = record.curve.length > 0;
  const none = () => empty("record", "No record yet", "Mark some spam and some ham in the Train view.");
  const [mail, lessons, curve] = [
    mailChart(record, thresholds, width),
    exists ? lessonsChart(record, thresholds, width) : none(),
    exists ? learningChart(record.curve, width) : none(),
  ];
  return html(
    "div.cards",
    html("div.figures", figures(meter)),
    card("plot", "Spread of scores in this mail", "Heights go by the square root, so rare scores show.", mail),
    card("plot", "Spread of scores on record", "Each lesson, scored before its answer was known.", lessons),
    card("plot", "Learning curve", "The wrong side of zero, with 95% intervals.", curve),
    costs(record, thresholds),
  );
}

// Drawn at their real size, the charts' letters stay legible on a phone. That size is known once the cards are there.
export function drawRecord(record) {
  const width = () => byId("record").querySelector(".plot h2")?.clientWidth;
  if (!width()) fill(byId("record"), cards(record, innerWidth));
  fill(byId("record"), cards(record, width()));
}
