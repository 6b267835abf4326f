// The record's charts, as SVG that takes its colours from the theme.

import { svg } from "./dom.js";
import { count, percent, plural, range, signed } from "./format.js";
import { thresholdsOr } from "./parts.js";

const HEIGHT = 210;
const [TOP, BOTTOM] = [12, HEIGHT - 36];

const scale = (from, to, start, end) => (value) => start + ((value - from) / (to - from)) * (end - start);
const label = (x, y, text, anchor = "middle", kind = "") => svg(`text.${kind}`, { x, y, "text-anchor": anchor }, text);
const rule = (kind, x1, x2, y) => svg(`line.${kind}`, { x1, x2, y1: y, y2: y });

// Round numbers from zero to the first one at or past `most`.
function ticks(most) {
  const unit = 10 ** Math.floor(Math.log10(most / 4));
  const step = unit * [1, 2, 5, 10].find((times) => (most / unit / times) <= 5);
  return Array.from({ length: Math.ceil(most / step) + 1 }, (_, place) => place * step);
}

function frame(width, description, caption, ...marks) {
  const attributes = { viewBox: `0 0 ${width} ${HEIGHT}`, role: "img", "aria-label": description };
  return svg("svg.chart", attributes, marks, label(width / 2, HEIGHT - 2, caption));
}

const sum = (counts) => counts.reduce((total, messages) => total + messages, 0);

// What both histograms share: the axis of margins with the unsure band behind it, and a way to draw a bar.
function marginAxis(edges, thresholds, width) {
  const reach = edges.at(-1);
  const x = scale(-reach, reach, 0, width);
  const cuts = thresholdsOr(thresholds, reach);
  const [left, right] = [cuts.ham, cuts.spam].map((cut) => Math.max(0, Math.min(width, x(cut))));
  const marks = [
    svg("rect.zone.unsure", { x: left, width: right - left, y: 0, height: BOTTOM }),
    label((left + right) / 2, TOP + 2, "Unsure", "middle", "name.unsure"),
    thresholds.ham !== null && label(left - 3, 2 * TOP + 6, signed(thresholds.ham), "end", "name.ham"),
    thresholds.spam !== null && label(right + 3, 2 * TOP + 6, signed(thresholds.spam), "start", "name.spam"),
    [-2, -1, 0, 1, 2].map((margin) => label(x(margin), BOTTOM + 15, margin ? signed(margin, 0) : "0")),
  ];
  const bar = (kind, bin, messages, y, height) =>
    messages > 0 &&
    svg(
      `rect.bar.${kind}`,
      { x: x(edges[bin]) + 1, width: width / (edges.length - 1) - 2, y, height, rx: 1.5 },
      svg("title", `${count(messages)} ${kind} from ${signed(edges[bin])} to ${signed(edges[bin + 1])}`),
    );
  return { marks, bar };
}

// The mailbox's margins, stacked by verdict.
export function mailChart({ edges, mail }, thresholds, width) {
  const { marks, bar } = marginAxis(edges, thresholds, width);
  const totals = edges.slice(1).map((_, bin) => sum(Object.values(mail).map((counts) => counts[bin])));
  const bars = totals.map((total, bin) => {
    const unit = (Math.sqrt(total / Math.max(...totals)) * (BOTTOM - 3 * TOP)) / total;
    let top = BOTTOM;
    return Object.entries(mail).map(([kind, counts]) => {
      top -= counts[bin] * unit;
      return bar(kind, bin, counts[bin], top, counts[bin] * unit);
    });
  });
  return frame(
    width,
    `The margins of ${plural(sum(totals), "message")}`,
    "Margin",
    marks,
    bars,
    rule("axis", 0, width, BOTTOM),
    label(0, TOP + 2, "Ham", "start", "name.ham"),
    label(width, TOP + 2, "Spam", "end", "name.spam"),
  );
}

// Spam rises from the axis and ham hangs below it, so their places tell them apart as well as their colours.
export function lessonsChart({ edges, lessons: { spam, ham } }, thresholds, width) {
  const { marks, bar } = marginAxis(edges, thresholds, width);
  const middle = (TOP + BOTTOM) / 2;
  const height = (messages) => Math.sqrt(messages / Math.max(...spam, ...ham)) * (middle - 3 * TOP);
  return frame(
    width,
    `The margins of ${count(sum(spam))} spam and ${count(sum(ham))} ham`,
    "Margin",
    marks,
    spam.map((messages, bin) => bar("spam", bin, messages, middle - 1 - height(messages), height(messages))),
    ham.map((messages, bin) => bar("ham", bin, messages, middle + 1, height(messages))),
    rule("axis", 0, width, middle),
    label(0, middle - 40, `↑ ${count(sum(spam))} spam`, "start", "name.spam"),
    label(width, middle + 48, `↓ ${count(sum(ham))} ham`, "end", "name.ham"),
  );
}

export function learningChart(points, width) {
  const rates = ticks(Math.max(0.01, ...points.map(({ error }) => error.high)));
  const lessons = points.at(-1).lessons;
  const [x, y] = [scale(0, lessons, 38, width - 8), scale(0, rates.at(-1), BOTTOM, TOP)];
  const line = (part) => points.map((point) => `${x(point.lessons)},${y(point.error[part])}`);
  return frame(
    width,
    `Mistakes went from ${percent(points[0].error.value)} to ${percent(points.at(-1).error.value)}`,
    "Lessons on record",
    rates.map((rate) => [rule("grid", x(0), width, y(rate)), label(x(0) - 7, y(rate) + 4, percent(rate), "end")]),
    svg("polygon.interval", { points: [...line("high"), ...line("low").reverse()].join(" ") }),
    svg("polyline.curve", { points: line("value").join(" ") }),
    points.map(({ lessons, error }) =>
      svg(
        "circle.dot",
        { cx: x(lessons), cy: y(error.value), r: 3.2 },
        svg("title", `By ${plural(lessons, "lesson")}: ${percent(error.value)} (${range(error)})`),
      ),
    ),
    ticks(lessons).map((tick) => tick <= lessons && label(x(tick), BOTTOM + 15, count(tick))),
  );
}
