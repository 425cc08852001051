// What the three kinds of plot share: colours, axes, the sweep, the legend and canvas strokes.
import { roundInput } from "#controls";
import {
  createButton,
  createElement,
  formatInput,
  formatLabel,
  formatNumber,
  formatQuantity,
} from "#format";
import { POINT_COUNTS, state, updateState } from "#state";
import { createGrid, findInput, inputs, normalizeInput } from "#table";

export const PIN_DASHES = [
  [7, 4],
  [2, 3],
  [9, 3, 2, 3],
  [14, 6],
];
export const HEIGHT = 270;
const REDUCED_POINT_COUNT = 21; // for a figure that needs a whole sweep at each point
const SERIES_COLOR_COUNT = 6;
const FONT_SIZE = 12;
const TICK_SPACING = { x: 45, y: 24 }; // the smallest, in pixels

const hatchings = new Map(); // by colour

export const getColor = (name) =>
  getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

export const getSeriesColor = (index) => getColor(`series-${index % SERIES_COLOR_COUNT}`);

/** Return the grid of the x axis of `plot`, which shows the quantities `shown`. */
export function createSweep(plot, shown) {
  const index = findInput(plot.x);
  const input = inputs[index];
  const isCostly = !input.isFrequency && shown.some((quantity) => quantity.hasReduction);
  const { xLow: low = input.low, xHigh: high = input.high, pointCount = POINT_COUNTS[0] } = plot;
  const limits = low < high && (low > 0 || !input.isLog) ? { low, high } : {};
  return createGrid([{ index, count: isCostly ? REDUCED_POINT_COUNT : pointCount, ...limits }]);
}

/** Return `value` of the input `index` as [index, value], rounded as its slider would. */
export const snapInput = (index, value) => [
  index,
  roundInput(inputs[index], normalizeInput(inputs[index], value)),
];

/**
 * Return the options of a uPlot axis, whose ticks are `listTicks(low, high, maxCount)`.
 * uPlot's own ticks are rounded to decimals, which fails for values such as 1e-15.
 */
export function createAxis(label, formatTick, listTicks, size) {
  const line = { stroke: getColor("grid"), width: 1 };
  const font = `${FONT_SIZE}px system-ui, sans-serif`;
  const splits = ({ bbox }, axis, low, high) => {
    const count = axis ? bbox.height / TICK_SPACING.y : bbox.width / TICK_SPACING.x;
    return listTicks(low, high, Math.max(3, count / uPlot.pxRatio));
  };
  return {
    ...{ label, size, font, labelFont: font, labelSize: 18, gap: 3 },
    ...{ stroke: getColor("muted"), grid: line, ticks: { ...line, size: 4 } },
    ...{ splits, incrs: [10], space: 0, filter: (_, ticks) => ticks },
    values: (_, ticks) => ticks.map((tick) => formatTick(tick)),
  };
}

/** Return an axis whose ticks are round values in the user's unit, such as mil. */
export function createInputAxis({ name, unit, factor, isLog }, size) {
  const listTicks = (low, high, count) =>
    (isLog ? listLogTicks : listLinearTicks)(low / factor, high / factor, count);
  return createAxis(
    formatLabel(name, unit),
    (tick) => formatNumber(tick / factor, 6),
    (...args) => listTicks(...args).map((tick) => tick * factor),
    size,
  );
}

/** Return the multiples of `step` from `low` to `high`; by default, at most `count` round ones. */
export function listLinearTicks(low, high, count, step = selectStep(high - low, count)) {
  const first = Math.ceil(low / step - 1e-9);
  const length = Math.floor(high / step + 1e-9) - first + 1;
  return Array.from({ length }, (_, index) => (first + index) * step);
}

/** Return about `count` round values from `low` to `high`, in nearly equal ratios. */
export function listLogTicks(low, high, count) {
  const decades = Math.log10(high / low);
  if (decades < 0.9) return listLinearTicks(low, high, count / 1.5);
  const exponents = listLinearTicks(
    Math.log10(low) - 1,
    Math.log10(high),
    0,
    Math.ceil(decades / count),
  );
  const multiples = 3 * decades <= count ? [1, 2, 5] : [1];
  const ticks = exponents.flatMap((exponent) => multiples.map((each) => each * 10 ** exponent));
  return ticks.filter((tick) => tick >= low * (1 - 1e-9) && tick <= high * (1 + 1e-9));
}

/** Return a round step that divides `span` into at most `count` parts. */
function selectStep(span, count) {
  const power = 10 ** Math.floor(Math.log10(span / count));
  return power * [1, 2, 5, 10].find((multiple) => span / (multiple * power) <= count);
}

/** Call `draw` with the chart's context clipped to its plot area, and a map from values to pixels. */
export function drawClipped(chart, draw) {
  const { ctx, bbox } = chart;
  ctx.save();
  ctx.beginPath();
  ctx.rect(bbox.left, bbox.top, bbox.width, bbox.height);
  ctx.clip();
  ctx.setLineDash([]);
  ctx.font = `${(FONT_SIZE - 1) * uPlot.pxRatio}px system-ui, sans-serif`;
  draw(ctx, (x, y) => [chart.valToPos(x, "x", true), chart.valToPos(y, "y", true)]);
  ctx.restore();
}

/** Stroke the line through `pixels`, with a gap at each one that is not finite. */
export function strokeLine(ctx, pixels, color, width = 1, dashes = []) {
  ctx.beginPath();
  let isDrawing = false;
  for (const pixel of pixels) {
    const isVisible = pixel.every(Number.isFinite);
    if (isVisible) ctx[isDrawing ? "lineTo" : "moveTo"](...pixel);
    isDrawing = isVisible;
  }
  Object.assign(ctx, { strokeStyle: color, lineWidth: width * uPlot.pxRatio, lineJoin: "round" });
  ctx.setLineDash(dashes.map((length) => length * uPlot.pxRatio));
  ctx.stroke();
  ctx.setLineDash([]);
}

/** Draw a circle at each of `pixels`: hollow for data, and filled for the present point. */
export function drawCircles(ctx, pixels, color, isFilled = false) {
  const radius = (isFilled ? 4 : 2.2) * uPlot.pxRatio;
  ctx.beginPath();
  for (const [x, y] of pixels) {
    ctx.moveTo(x + radius, y);
    ctx.arc(x, y, radius, 0, 2 * Math.PI);
  }
  const strokeStyle = isFilled ? getColor("panel") : color;
  Object.assign(ctx, { strokeStyle, fillStyle: color, lineWidth: uPlot.pxRatio });
  if (isFilled) ctx.fill();
  ctx.stroke();
}

/** Draw `text` with an outline in the background's colour, so that lines do not obscure it. */
export function drawText(ctx, text, [x, y], color, textAlign = "center") {
  Object.assign(ctx, { textAlign, textBaseline: "middle", fillStyle: color, lineJoin: "round" });
  Object.assign(ctx, { strokeStyle: getColor("panel"), lineWidth: 3 * uPlot.pxRatio });
  ctx.strokeText(text, x, y);
  ctx.fillText(text, x, y);
}

/** Return the fill that marks what is outside the model's domain. */
export function getHatching(ctx) {
  return hatchings.get(getColor("hatching")) ?? createHatching(ctx);
}

function createHatching(ctx) {
  const size = Math.round(8 * uPlot.pxRatio);
  const tile = createElement("canvas", { width: size, height: size });
  strokeLine(
    tile.getContext("2d"),
    [
      [0, size],
      [size, 0],
    ],
    getColor("hatching"),
  );
  const pattern = ctx.createPattern(tile, "repeat");
  hatchings.set(getColor("hatching"), pattern);
  return pattern;
}

/** Return the legend's entry for `quantity`, with its `value`: a number, or text. */
export function createLegendEntry(quantity, color, value) {
  const text = typeof value === "string" ? value : formatQuantity(value, quantity.unit);
  const name = createElement("b", { title: quantity.title }, quantity.name);
  name.style.color = color;
  return createElement("span", {}, name, ` ${text}`);
}

export const formatMarker = (input, value) =>
  `at ${input.isFrequency ? "" : `${input.name} = `}${formatInput(input, value, 4)}`;

/** Return the note under a plot: the `violations` of its rows, or else its `simulated` sweep. */
export function createNote(violations, simulated) {
  const notes = [];
  if (violations.length) {
    const text = `Hatched: ${violations.map((each) => each.description).join("; ")}`;
    notes.push(createElement("span", { className: "warning", title: text }, text));
  }
  if (simulated) {
    const { point } = simulated;
    const differences = inputs.flatMap((input, i) =>
      point[i] === state.point[i] ? [] : `${input.name} = ${formatInput(input, point[i], 4)}`,
    );
    const text = `○ data at ${differences.join(", ") || "this design"}`;
    const title = `Go to the ${text.slice(2)}`;
    notes.push(createButton(text, () => updateState({ point }), { className: "link", title }));
  }
  return notes;
}
