// The dialog of accepted and blocked senders: the lists, whether the rule is on, and how to turn it on.

import { get } from "./api.js";
import { byId, fill, html, icon } from "./dom.js";
import { choice, dialogHeading } from "./parts.js";
import { state } from "./state.js";

let about = null; // The message whose sender the dialog explains.
let earlierReport = null; // What the status bar said before the dialog opened, which is none of its business.

const serverName = (server) => (server === "unnamed" ? "a server that gives no name, as Microsoft’s do" : server);

function rule({ is_on, proposed }) {
  const status = is_on
    ? "Accepting is on. An accepted sender’s mail is never spam, if your mail server proves that it is really theirs."
    : "Accepting is off. Anyone can forge a From address, so it needs the word of a mail server that you trust.";
  const none = "This mail has no such word from any one server, so the rule cannot work for it. Marks and blocks do.";
  return html(
    `section.rule.${is_on ? "ham" : "unsure"}`,
    html("p.note", icon(is_on ? "ham" : "warning"), html("span", status)),
    proposed && [
      html("p", `Most of your wanted mail was checked by ${serverName(proposed)}. Is that your mail provider’s?`),
      choice(`Yes, trust ${proposed}`, "trust", proposed),
    ],
    !is_on && !proposed && html("p", none),
  );
}

// What accepting did for the message that it was done from, and what to do if that is nothing.
function outcome({ id, address, is_covered, can_be_covered, mark }) {
  if (is_covered) return html("section.rule", html("p", `This message from ${address} now counts as wanted mail.`));
  if (can_be_covered) return html("section.rule", html("p", `One step is left before mail from ${address} is spared.`));
  return html(
    "section.rule",
    html("p", `Nothing proves that this message is from ${address}, so accepting them does not cover it.`),
    html("p", "What does work is marking their mail as not spam: the filter learns who sent it, and how."),
    html(
      "p.choices",
      mark !== "ham" && choice("Mark this message as not spam", "markWanted", id),
      choice("Show all their mail", "findSender", address),
    ),
  );
}

function entries(title, names, command, whenEmpty) {
  const line = (name) =>
    html("li", html("bdi.clipped", name), choice("Remove", command, name, { "aria-label": `Remove ${name}` }));
  return html("section", html("h3", title), names.length ? html("ul", names.map(line)) : html("p.soft", whenEmpty));
}

function draw(senders) {
  const field = { id: "new-sender", placeholder: "Address or domain", "aria-label": "Address or domain" };
  const { text, failed } = state.report === earlierReport ? {} : state.report;
  fill(
    byId("senders"),
    dialogHeading("Senders"),
    html("div.rules", senders.message && outcome(senders.message), rule(senders)),
    html(
      "div.choices",
      html("input", { ...field, maxlength: 200, autocomplete: "off", autocapitalize: "off", spellcheck: "false" }),
      choice("Accept", "listTyped", "accepted"),
      choice("Block", "listTyped", "blocked"),
    ),
    html(failed ? "p.failed" : "p.soft", { role: "status" }, text),
    entries("Accepted", senders.accepted, "unlist", "Nobody."),
    entries("Blocked", senders.blocked, "unlist", "Nobody. A blocked sender’s mail is spam, and needs no proof."),
    entries("Trusted mail servers", senders.servers, "distrust", "None."),
  );
}

// With `onlyIfUncovered`, it opens only if accepting has not done what the person wanted.
export async function showSenders(id = null, onlyIfUncovered = false) {
  const senders = await get("senders", { row: id });
  if (onlyIfUncovered && senders.message.is_covered) return;
  about = id;
  earlierReport = onlyIfUncovered ? null : state.report;
  draw(senders);
  if (!byId("senders").open) byId("senders").showModal();
}

export async function refreshSenders() {
  if (byId("senders").open) draw(await get("senders", { row: about }));
}
