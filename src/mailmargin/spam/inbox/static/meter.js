// Draws the predicted performance, whether the filter is ready, and what would make it so.

import { html, icon } from "./dom.js";
import { count, percent, plural, range } from "./format.js";
import { RATES, choice, progress } from "./parts.js";

const SHORTAGES = {
  spam: ({ lacking, available }) =>
    `This mail has too little spam to fill the meter: it needs ${count(lacking)} more, and the spot checks hold ` +
    `about ${count(available)}. More marks here will hardly move it.`,
  ham: ({ lacking, available }) =>
    `This mail has too little wanted mail to fill the meter: it needs ${count(lacking)} more, and the spot checks ` +
    `hold about ${count(available)}. More marks here will hardly move it.`,
  mail: ({ lacking, available }) =>
    `There is too little mail here to fill the meter: it needs ${plural(lacking, "more spot check")}, and ` +
    `${count(available)} ${available === 1 ? "is" : "are"} left.`,
};

const WHAT_TO_ADD = { spam: "your Junk folder", ham: "your Inbox or archive", mail: "your Junk folder and archive" };

function needs({ ready, own_threshold_blocks, shortage, junk_folder, lacking_spam, lacking_ham, advice }) {
  if (ready) return null;
  if (own_threshold_blocks) {
    const text = "The threshold that you set is why it is not ready. With its own, it would be.";
    return [html("p", text), choice("Let the filter choose", "threshold", "")];
  }
  const addJunk = junk_folder && choice(`Add the folder ${junk_folder}`, "addJunk");
  if (shortage) {
    const how = `Start the page again with ${WHAT_TO_ADD[shortage.of]} named too.`;
    const isEnough = addJunk && shortage.of !== "ham";
    return [html("p.shortage", SHORTAGES[shortage.of](shortage), !isEnough && ` ${how}`), isEnough && addJunk];
  }
  const lacking = [lacking_ham && `${count(lacking_ham)} more ham`, lacking_spam && `${count(lacking_spam)} more spam`];
  if (!lacking.some(Boolean)) return html("p", advice);
  return [html("p", `It needs ${lacking.filter(Boolean).join(" and ")} from the spot checks in Train.`), addJunk];
}

export function meter(status) {
  const { ready, prediction, why_no_prediction, ham, spam } = status;
  const tone = ready ? "ham" : "unsure";
  const rates = Object.entries(prediction ? RATES : {}).map(([rate, name]) => [
    html("dt", name),
    html("dd", percent(prediction[rate].value), html("small", range(prediction[rate]))),
  ]);
  const isObvious = !ready && (status.lacking_ham || status.lacking_spam); // What it needs says it too.
  const heading = ready ? "The filter is ready" : status.own_threshold_blocks ? "Not ready" : "Still learning";
  return [
    html(`span.verdict.${tone}`, icon(ready ? "ham" : "train"), heading),
    html(`div.${tone}`, progress(status.progress, "Readiness")),
    prediction ? html("dl", rates) : !isObvious && html("p.soft", why_no_prediction),
    html("p.soft.taught", `Taught ${count(ham)} ham, ${count(spam)} spam.`),
    needs(status),
  ];
}
