// Every command's name and keys: the one source for the keyboard, the buttons and the help.

import { VIEWS } from "./state.js";

export const GROUPS = {
  Teach: {
    spam: { name: "Spam", keys: ["s"], icon: "spam" },
    ham: { name: "Not spam", keys: ["h", "n"], icon: "ham" },
    accept: { name: "Accept sender", keys: ["a"], icon: "sender" },
    block: { name: "Block sender", keys: ["B"], icon: "block" },
    forget: { name: "Forget the mark", keys: ["f"] },
    move: { name: "Move to or from Junk (IMAP)", keys: ["m"], icon: "move" },
    undo: { name: "Undo", keys: ["u", "z"], icon: "undo" },
  },
  Select: {
    select: { name: "Select or unselect", keys: ["x"] },
    selectDown: { name: "Select downwards", keys: ["J", "Shift+ArrowDown"], repeats: true },
    selectUp: { name: "Select upwards", keys: ["K", "Shift+ArrowUp"], repeats: true },
    selectPage: { name: "Select the whole page", keys: ["*"], icon: "select" },
  },
  "Move about": {
    down: { name: "Next message", keys: ["j", "ArrowDown"], icon: "down", repeats: true },
    up: { name: "Previous message", keys: ["k", "ArrowUp"], icon: "up", repeats: true },
    open: { name: "Open", keys: ["o", "Enter"] },
    close: { name: "Back", keys: ["Escape"], icon: "back" },
    nextPage: { name: "Next page", keys: ["]", "ArrowRight"], icon: "next" },
    previousPage: { name: "Previous page", keys: ["[", "ArrowLeft"], icon: "back" },
    first: { name: "Top of the list", keys: ["g", "Home"], icon: "first" },
    last: { name: "End of the list", keys: ["G", "End"], icon: "last" },
    band: { name: "The unsure band", keys: ["b"] },
    sort: { name: "Sort again", keys: ["r"], icon: "ranked" },
  },
  Views: {
    ...Object.fromEntries(
      Object.entries(VIEWS).map(([view, { name }], place) => [view, { name, keys: [`${place + 1}`], icon: view }]),
    ),
    senders: { name: "Senders", keys: ["A"], icon: "sender" },
    search: { name: "Search", keys: ["/"] },
    theme: { name: "Light or dark", keys: ["t"], icon: "theme" },
    help: { name: "All commands", keys: ["?"], icon: "keys" },
  },
};

export const COMMANDS = Object.assign({}, ...Object.values(GROUPS));

const SCROLLING = /^(Arrow|Home|End)/;

// The command that a key press asks for, if it is not the browser's or a control's own.
export function commandFor({ key, target, shiftKey, ctrlKey, metaKey, altKey, repeat }) {
  // Alt is the browser's, except with a sign: some layouts need it to type a bracket.
  const isShortcut = metaKey || (altKey ? /^\w/.test(key) : ctrlKey);
  if (isShortcut || target.closest("input") || document.querySelector("dialog[open]")) return null;
  if (key === "Enter" && target.closest("button, summary")) return null;
  if (SCROLLING.test(key) && target.closest("#reader, #record")) return null;
  const pressed = shiftKey && key.startsWith("Arrow") ? `Shift+${key}` : key;
  const command = Object.keys(COMMANDS).find((name) => COMMANDS[name].keys.includes(pressed));
  return command && (!repeat || COMMANDS[command].repeats) ? command : null;
}

const ARROWS = { Up: "↑", Down: "↓", Left: "←", Right: "→" };

export const keyName = (key) => key.replace(/Arrow(\w+)/, (_, way) => ARROWS[way]).replace("Escape", "Esc");
