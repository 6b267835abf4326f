// Numbers and times as a person reads them.

const shares = new Intl.NumberFormat("en", { style: "percent", maximumSignificantDigits: 2 });
const clock = new Intl.DateTimeFormat(undefined, { hour: "numeric", minute: "2-digit" });
const day = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });
const dayAndYear = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });
const dayAndTime = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

export const count = (number) => number.toLocaleString("en");
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const percent = (share) => shares.format(share);
export const range = ({ low, high }) => `${percent(low)} to ${percent(high)}`;
export const signed = (number, digits = 2) =>
  `${number.toFixed(digits) < 0 ? "−" : "+"}${Math.abs(number).toFixed(digits)}`;
export const fullTime = (seconds) => (seconds ? dayAndTime.format(seconds * 1000) : "");
export const plainText = (pieces) => pieces.map(([text]) => text).join("");

export function size(bytes) {
  if (bytes < 1000) return plural(bytes, "byte");
  return bytes < 1e6 ? `${Math.round(bytes / 1000)} KB` : `${(bytes / 1e6).toFixed(1)} MB`;
}

export function chance(probability) {
  if (probability < 0.01) return "under 1%";
  return probability > 0.99 ? "over 99%" : percent(probability);
}

export function shortTime(seconds) {
  if (!seconds) return "";
  const [then, now] = [new Date(seconds * 1000), new Date()];
  if (then.toDateString() === now.toDateString()) return clock.format(then);
  return (then.getFullYear() === now.getFullYear() ? day : dayAndYear).format(then);
}
