// Draws one message as plain text, with the words that moved its score and the rule that applied.

import { byId, fill, html, icon } from "./dom.js";
import { chance, fullTime, signed } from "./format.js";
import { MARKS, button, empty, gauge, verdict } from "./parts.js";
import { state } from "./state.js";

const side = (weight) => (weight > 0 ? "spam" : "ham");

function highlighted(pieces, strongest) {
  return pieces.map(([text, weight]) => {
    const title = `${signed(weight, 3)}, towards ${side(weight)}`;
    return weight ? html(`mark.${side(weight)}`, { title, "--strength": Math.abs(weight) / strongest }, text) : text;
  });
}

function reasons({ reasons: all, strongest }, towards) {
  const lines = all
    .filter(({ weight }) => side(weight) === towards)
    .map(({ text, place, weight }) =>
      html(
        "li",
        html("span.clipped", { title: `${text} (${place})` }, place !== "text" && html("small", place), html("bdi", text)),
        html("i", { "--share": `${(100 * Math.abs(weight)) / strongest}%` }),
        html("data", signed(weight, 3)),
      ),
    );
  return html(
    `div.${towards}`,
    html("h3", html(`mark.${towards}`, `Towards ${towards}`)),
    lines.length ? html("ul.reasons", lines) : html("p.soft", "Nothing"),
  );
}

function judgement({ label, margin, mark, problem, content }) {
  const notes = [
    problem && ["warning", problem],
    mark && [mark, `${MARKS[mark]}. The filter has learned from it.`],
    content?.rule && ["sender", `Rule: ${content.rule}.`],
    content?.delivered && ["arrival", `Delivered as ${content.delivered}, says its header. The verdict above is today’s.`],
  ];
  return html(
    `section.judgement.${label}`,
    html(
      "header",
      verdict(label),
      content && [
        html("span.soft", `Margin ${signed(margin)} · chance of spam ${chance(content.probability)}`),
        gauge(margin, state.summary.thresholds),
      ],
    ),
    notes.map((note) => note && html("p.note", icon(note[0]), html("span", note[1]))),
    content?.reasons.length > 0 && html("div.sides", reasons(content, "ham"), reasons(content, "spam")),
  );
}

function body({ text, strongest, cut, attachments }) {
  return [
    html("div.text", { dir: "auto" }, highlighted(text, strongest)),
    cut && html("p.soft", "The rest of this long message is not shown."),
    attachments.length > 0 &&
      html("p.files.soft", "Attached, not opened:", attachments.map((name) => html("bdi.tag", name))),
  ];
}

function letter(message) {
  const { id, subject, sender, time, content } = message;
  const title = subject && content ? highlighted(content.subject, content.strongest) : subject || "No subject";
  return html(
    "div.letter",
    { "data-id": id },
    html(
      "header",
      html("h2", { dir: "auto" }, title),
      html("p", html("bdi", sender || "No sender")),
      html("p.soft", fullTime(time)),
    ),
    judgement(message),
    content && body(content),
  );
}

export function drawReader(message) {
  const reader = byId("reader");
  if (!message) return fill(reader, empty("arrival", "No message open", "Pick one from the list."));
  if (reader.querySelector(".letter")?.dataset.id !== `${message.id}`) reader.scrollTop = 0;
  const actions = html(
    "div.actions",
    button("close", { bare: true }),
    button("spam"),
    button("ham"),
    button("accept"),
    state.summary.can_move && button("move", { name: message.in_junk ? "To Inbox" : "To Junk" }),
  );
  fill(reader, actions, letter(message));
}
