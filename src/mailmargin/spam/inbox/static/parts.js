// Small pieces that several views draw.

import { html, icon } from "./dom.js";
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

// A button for a command that has a key. `showsKey` is false while the key would act on something else.
export function button(command, options = {}) {
  const { keys, icon: picture } = COMMANDS[command];
  const { name = COMMANDS[command].name, kind = "", argument, disabled = false, showsKey = true } = options;
  const isBare = kind === "bare";
  const key = showsKey && keyName(keys[0]);
  return html(
    `button.button.${kind || (command in VERDICTS ? command : "")}`,
    {
      title: key ? `${options.title ?? name} (${key})` : name,
      "aria-label": name,
      "aria-keyshortcuts": showsKey && keys[0],
      "data-command": command,
      "data-argument": argument,
      disabled,
    },
    picture && icon(picture),
    !isBare && [html("span", name), key && html("kbd", key)],
  );
}

// A button for a command that has no key.
export const choice = (name, command, argument, attributes = {}) =>
  html("button.button.small", { "data-command": command, "data-argument": argument, ...attributes }, name);

export const dialogHeading = (title) =>
  html("form.heading", { method: "dialog" }, html("h2", title), html("button.button", "Close"));

const HIGHLIGHTS = { hit: "Matches the search", spam: "Points to spam", ham: "Points to wanted mail" };

// Text that the server has cut into pieces.
export const highlighted = (pieces, whenEmpty) =>
  pieces.length
    ? pieces.map(([text, kind]) => (kind ? html(`mark.${kind}`, { title: HIGHLIGHTS[kind] }, text) : text))
    : whenEmpty;

export const progress = (share, label) =>
  html(
    "div.progress",
    { role: "progressbar", "aria-label": label, "aria-valuenow": Math.floor(100 * share) },
    html("i", { "--done": `${100 * share}%` }),
  );

export const empty = (picture, title, text) => html("div.empty", icon(picture), html("h2", title), html("p", text));
