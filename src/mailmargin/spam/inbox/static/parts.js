// Small pieces that several views draw.

import { html, icon } from "./dom.js";
import { count, percent, range } from "./format.js";
import { COMMANDS, keyName } from "./keys.js";

export const VERDICTS = { ham: "Ham", unsure: "Unsure", spam: "Spam" };
export const MARKS = { ham: "Marked not spam", spam: "Marked spam" };
export const RATES = { ham_misfiled: "Ham misfiled", spam_missed: "Spam missed", unsure: "Left unsure" };

const GAUGE_REACH = 2;

// A threshold that nothing can reach yet arrives as null.
export const thresholdsOr = ({ ham, spam }, reach) => ({ ham: ham ?? -reach, spam: spam ?? reach });

const gaugePlace = (margin) => `${Math.round(50 + 50 * Math.max(-1, Math.min(1, margin / GAUGE_REACH)))}%`;

export function gauge(margin, thresholds) {
  const { ham, spam } = thresholdsOr(thresholds, GAUGE_REACH);
  const places = { "--at": gaugePlace(margin), "--ham-cut": gaugePlace(ham), "--spam-cut": gaugePlace(spam) };
  return html("span.gauge", { "aria-hidden": "true", ...places }, html("i"));
}

export const verdict = (label, ...more) =>
  label in VERDICTS
    ? html(`span.verdict.${label}`, icon(label), VERDICTS[label], more)
    : html("span.verdict.unreadable", icon("warning"), "No score");

export function button(command, { name = COMMANDS[command].name, bare = false, disabled = false } = {}) {
  const { keys, icon: picture } = COMMANDS[command];
  const kind = bare ? "bare" : command in VERDICTS ? command : "";
  const attributes = { "data-command": command, "aria-label": name, "aria-keyshortcuts": keys[0], disabled };
  return html(
    `button.button.${kind}`,
    { title: `${name} (${keyName(keys[0])})`, ...attributes },
    picture && icon(picture),
    !bare && [html("span", name), html("kbd", keyName(keys[0]))],
  );
}

export const progress = (share, label) =>
  html(
    "div.progress",
    { role: "progressbar", "aria-label": label, "aria-valuenow": Math.floor(100 * share) },
    html("i", { "--done": `${100 * share}%` }),
  );

export const empty = (picture, title, text) => html("div.empty", icon(picture), html("h2", title), html("p", text));

// The predicted performance, and whether the filter is ready.
export function meter({ ready, evidence, progress: done, advice, ham, spam, prediction }) {
  const tone = ready ? "ham" : "unsure";
  const needs = evidence < 1 ? `${advice} Spot checks count.` : advice;
  const taught = `Taught ${count(ham)} ham, ${count(spam)} spam. ${ready ? "" : needs}`;
  const rates = Object.entries(prediction ? RATES : {}).map(([rate, name]) => [
    html("dt", name),
    html("dd", percent(prediction[rate].value), html("small", range(prediction[rate]))),
  ]);
  return [
    html(`span.verdict.${tone}`, icon(ready ? "ham" : "train"), ready ? "The filter is ready" : "Still learning"),
    html(`div.${tone}`, progress(done, "Readiness")),
    prediction && html("dl", rates),
    html("p.soft", ham + spam || ready ? taught : "Mark messages as spam or not spam, and this bar fills."),
  ];
}
