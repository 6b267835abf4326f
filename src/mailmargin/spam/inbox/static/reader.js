// Draws one message as plain text, under the reason for its verdict.

import { byId, fill, html, icon } from "./dom.js";
import { chance, fullTime, signed, size } from "./format.js";
import { MARKS, button, choice, empty, gauge, highlighted, verdict } from "./parts.js";
import { keysAreForTicks, state } from "./state.js";

const FAINT = 0.05; // Of the strongest evidence. Anything weaker points nowhere.
const POINTS_TO = { spam: "Like spam", ham: "Like ham", faint: "Says little" };

const side = (weight) => (weight > 0 ? "spam" : "ham");
const capitalised = (text) => text[0].toUpperCase() + text.slice(1);

// The reader's buttons are always for the open message, whatever is ticked.
const own = (command, options) => button(command, { argument: "open", showsKey: !keysAreForTicks(), ...options });

function evidence(topics) {
  const strongest = Math.abs(topics[0].weight);
  const line = ({ topic, weight, examples }) => {
    const share = Math.abs(weight) / strongest;
    const kind = share >= FAINT ? side(weight) : "faint";
    const mainly = kind === "faint" ? "" : examples.join(", ");
    return html(
      `li.${kind}`,
      html("b", capitalised(topic)),
      html("bdi.soft.clipped", { title: mainly }, mainly),
      html("span.strength", html("i", { "--share": `${100 * share}%` })),
      html("span.points", POINTS_TO[kind]),
    );
  };
  return html("ul.evidence", topics.map(line));
}

function numbers({ margin, content }) {
  const { ham, spam } = state.summary.thresholds;
  const line = (kind, weight, ...what) =>
    html(`tr.${kind}`, html("td.clipped", what), html(`td.${side(weight)}`, signed(weight, 3)));
  const lines = content.evidence.map(({ topic, weight, numbers }) => [
    line("topic", weight, capitalised(topic)),
    numbers.map(([place, text, part]) => line("", part, html("small", place), html("bdi", { title: text }, text))),
  ]);
  const limits = ham !== null && spam !== null && ` Ham lies below ${signed(ham)}, and spam from ${signed(spam)}.`;
  return html(
    "details.numbers",
    html("summary", "The numbers"),
    html("p.soft", `The weights add up to a margin of ${signed(margin)}.`, limits),
    html("table", lines),
  );
}

function notes({ label, mark, inferred, problem, content }) {
  const note = (picture, text, control) => html("p.note", icon(picture), html("span", text), control);
  const isNews = content?.delivered && content.delivered !== label && !mark;
  const forget = own("forget", { kind: "small", name: "Forget" });
  const basis = inferred ? ", going by its folder" : "";
  return [
    problem && note("warning", problem),
    mark && note(mark, `${MARKS[mark]}${basis}. The filter has learned from it.`, forget),
    content?.accepted_in_vain &&
      note("sender", "This sender is accepted, but that does not cover this message.", choice("See why", "aboutSender")),
    isNews && note("arrival", `It was delivered as ${content.delivered}. The verdict above is today’s.`),
  ];
}

function judgement(message) {
  const { label, margin, mark, ruling, content } = message;
  const showsChance = content && !mark && !ruling && state.summary.thresholds.spam !== null;
  return html(
    `section.judgement.${label}`,
    html(
      "header",
      verdict(label),
      showsChance && html("span.soft", `Chance of spam ${chance(content.probability)}`),
      label !== "unreadable" && gauge(margin, state.summary.thresholds),
    ),
    content && html("p.sentence", content.sentence),
    notes(message),
    content?.evidence.length > 0 && [evidence(content.evidence), numbers(message)],
  );
}

function withoutText({ has_pictures, files, asides }) {
  if (has_pictures) return "This message has no text, only pictures, which the page never loads.";
  return files.length || asides.length ? "This message has no text, only what is attached." : "This message is empty.";
}

function body(content) {
  const { text, asides, files, hosts, is_cut } = content;
  const hasHit = (pieces) => pieces.some(([, kind]) => kind === "hit");
  const aside = ({ title, text: pieces }) =>
    html(
      "details.aside",
      { open: hasHit(pieces) && "" },
      html("summary", html("bdi", title)),
      html("div.text", { dir: "auto" }, highlighted(pieces)),
    );
  const tags = (title, names) =>
    names.length > 0 && html("p.files.soft", title, names.map((name) => html("bdi.tag", name)));
  return [
    text.length ? html("div.text", { dir: "auto" }, highlighted(text)) : html("p.soft.no-text", withoutText(content)),
    is_cut && html("p.soft", "The rest of this long message is not shown."),
    asides.map(aside),
    tags("Attached, not opened:", files.map(({ name, kind, bytes }) => `${name} (${kind}, ${size(bytes)})`)),
    tags("Its links lead to:", hosts),
  ];
}

// Until its content comes, a message is shown as far as its row tells.
function letter(message) {
  const { id, subject, sender, snippet, time, content, problem } = message;
  return html(
    "div.letter",
    { id: `letter-${id}`, "data-id": id, "aria-busy": `${!content && !problem}` },
    html(
      "header",
      html("h2", { dir: "auto" }, highlighted(content?.subject ?? subject, "No subject")),
      html("p", html("bdi", highlighted(sender, "No sender"))),
      html(
        "p.soft.when",
        html("span", fullTime(time)),
        html("span.choices", ["accept", "block"].map((command) => own(command, { kind: "small", showsKey: false }))),
      ),
    ),
    judgement(message),
    content ? body(content) : html("p.soft", highlighted(snippet)),
  );
}

export function drawReader() {
  const { message } = state;
  const reader = byId("reader");
  if (!message) return fill(reader, empty("arrival", "No message open", "Pick one from the list."));
  if (!byId(`letter-${message.id}`)) reader.scrollTop = 0;
  const actions = html(
    "div.actions",
    button("close", { kind: "bare" }),
    own("spam"),
    own("ham"),
    state.summary.can_move && own("move", { name: message.in_junk ? "To Inbox" : "To Junk" }),
    button("up", { kind: "bare" }),
    button("down", { kind: "bare" }),
  );
  fill(reader, actions, letter(message));
}
