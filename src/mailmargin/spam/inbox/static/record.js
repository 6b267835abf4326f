// Draws the filter's record: predicted performance, the spread of scores, the learning curve and thresholds' costs.

import { learningChart, lessonsChart, mailChart } from "./charts.js";
import { byId, html } from "./dom.js";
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
    lines.length
      ? html("div.scrolls", html("table.costs", html("tr", headers.map((text) => html("th", text))), lines))
      : html("p", "There are too few lessons on record to say yet."),
    !automatic && choice("Let the filter choose", "", "Let the filter choose"),
  );
}

export function drawRecord(record) {
  const { meter, thresholds } = state.summary;
  const [mail, lessons, curve] = [
    card("", "Spread of scores in this mail", "Heights go by the square root, so rare scores show."),
    card("", "Spread of scores on record", "Each lesson, scored before its answer was known."),
    card("", "Learning curve", "The wrong side of zero, with 95% intervals."),
  ];
  const exists = record.curve.length > 0;
  const none = () => empty("record", "No record yet", "Mark some spam and some ham in the Train view.");
  const cards = [html("div.figures", figures(meter)), mail, lessons, curve, costs(record)];
  byId("record").replaceChildren(html("div.cards", cards));
  const width = mail.firstChild.clientWidth; // Drawn at their real size, the charts' letters stay legible on a phone.
  mail.append(mailChart(record, thresholds, width));
  lessons.append(exists ? lessonsChart(record, thresholds, width) : none());
  curve.append(exists ? learningChart(record.curve, width) : none());
}
