// The record's two charts, as SVG that takes its colours from the theme.

import { svg } from "./dom.js";
import { count, percent, plural, range, signed } from "./format.js";
import { thresholdsOr } from "./parts.js";

const HEIGHT = 230;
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

// Spam rises from the axis and ham hangs below it, so their places tell them apart as well as their colours.
export function spreadChart({ edges, spam, ham }, thresholds, width) {
  const reach = edges.at(-1);
  const x = scale(-reach, reach, 0, width);
  const within = (margin) => x(Math.max(-reach, Math.min(reach, margin)));
  const cuts = thresholdsOr(thresholds, reach);
  const middle = (TOP + BOTTOM) / 2;
  const tallest = Math.sqrt(Math.max(1, ...spam, ...ham));
  const bars = (counts, kind) =>
    counts.map((messages, bin) => {
      const height = (Math.sqrt(messages) / tallest) * (middle - TOP - 4);
      const box = { x: x(edges[bin]) + 1, width: width / counts.length - 2, height, rx: 1.5 };
      const title = `${count(messages)} ${kind} from ${signed(edges[bin], 1)} to ${signed(edges[bin + 1], 1)}`;
      return svg(`rect.bar.${kind}`, { ...box, y: kind === "spam" ? middle - height - 1 : middle + 1 }, svg("title", title));
    });
  const total = (counts) => count(counts.reduce((sum, messages) => sum + messages, 0));
  const [left, right] = [within(cuts.ham), within(cuts.spam)];
  return frame(
    width,
    `The margins of ${total(spam)} spam and ${total(ham)} ham`,
    "Margin",
    svg("rect.zone.unsure", { x: left, width: right - left, y: 0, height: BOTTOM }),
    bars(spam, "spam"),
    bars(ham, "ham"),
    rule("axis", 0, width, middle),
    label((left + right) / 2, TOP + 2, "Unsure", "middle", "name.unsure"),
    label(0, middle - 12, `↑ ${total(spam)} spam`, "start", "name.spam"),
    label(width, middle + 20, `↓ ${total(ham)} ham`, "end", "name.ham"),
    [-1, 0, 1].map((margin) => label(x(margin), BOTTOM + 15, margin ? signed(margin, 0) : "0")),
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
    "Lessons",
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
