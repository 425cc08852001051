// Quantities against one input, with their intervals, pinned designs, data and a spec's masks.
import * as drawing from "#drawing";
import { formatInput, formatLabel, formatNumber, formatQuantity, selectPrefix } from "#format";
import { listMasks } from "#goals";
import { findNearestSweep } from "#simulated";
import { replacePlot, setInputs, state } from "#state";
import { createGrid, findInput, inputs, predictGrid, quantities } from "#table";

const FAMILY_SIZE = 6;
const MAX_DB_SPAN = 100;
const MAX_LOG_RATIO = 1e12;
const MIN_FILL_FRACTION = 0.4; // of the y axis; it is kept while the curves fill more of it
const [MASK_DEPTH, LABEL_HEIGHT] = [12, 13]; // in pixels

export class CurvesChart {
  #range = null;

  constructor(plot, panel) {
    this.shown = plot.quantities.map((name) => quantities.get(name));
    this.colors = this.shown.map((_, index) => drawing.getSeriesColor(index));
    Object.assign(this, { plot, panel, x: findInput(plot.x) });
    this.grid = drawing.createSweep(plot, this.shown);
    this.xValues = this.grid.columns.get(this.x);
    this.unit = this.shown.every(({ unit }) => unit === this.shown[0].unit)
      ? this.shown[0].unit
      : "";
    this.isLog = plot.isLog ?? this.shown.every((quantity) => quantity.isLog);
  }

  /** Compute the curves at the present point, and draw them. */
  update() {
    const { shown, grid } = this;
    const table = predictGrid(state.point, grid);
    const getValues = (source) => shown.map(({ node }) => source.evaluate(node).re);
    this.curves = getValues(table);
    this.intervals = shown.map((quantity) => table.computeInterval(quantity));
    this.pinnedCurves = state.pins.map((pin) => getValues(predictGrid(pin, grid)));
    this.family = this.#listSteps().map(([label, point]) => [
      label,
      getValues(predictGrid(point, grid)),
    ]);
    this.simulated = findNearestSweep(state.point, this.x, shown[0]);
    this.outsideRows = table.findOutsideRows(shown);
    this.masks = shown.flatMap((quantity) => listMasks(quantity, this.x));
    this.markers = getValues(predictGrid(state.point)).map(([value]) => value);
    this.#range = this.#selectRange();

    const series = [this.curves, ...this.pinnedCurves].flatMap((curves) =>
      curves.map((values, index) => this.#toSeries(values, shown[index])),
    );
    const data = [this.xValues, ...series];
    if (this.chart?.series.length !== data.length) this.#createChart();
    this.chart.batch(() => this.chart.setData(data));
    this.#showLegend(null);
    this.panel.showNote(drawing.createNote(table.findViolations(shown), this.simulated));
  }

  /** Return the label and the point of each curve of the family. */
  #listSteps() {
    const index = findInput(this.plot.step);
    if (index < 0 || index === this.x) return [];
    const input = inputs[index];
    const values = input.choices.length
      ? input.choices.map(({ value }) => value)
      : Array.from(createGrid([{ index, count: FAMILY_SIZE }]).columns.get(index), (value) =>
          drawing.snapInput(index, value).at(1),
        );
    return values.map((value) => [formatInput(input, value, 3), state.point.with(index, value)]);
  }

  #toOrdinate(value) {
    return this.isLog ? Math.abs(value) || Number.NaN : value;
  }

  /** Return `values` for uPlot, in which null is a gap: at NaN, and where a phase wraps. */
  #toSeries(values, { unit }) {
    return Array.from(values, (value, i) => {
      const isWrap = unit === "deg" && Math.abs(value - values[i - 1]) > 180;
      const y = this.#toOrdinate(value);
      return Number.isFinite(y) && !isWrap ? y : null;
    });
  }

  /** Return the limits of the y axis. They change rarely, so that a curve's movement is visible. */
  #selectRange() {
    const curves = [this.curves, ...this.pinnedCurves, ...this.family.map(([, each]) => each)];
    const ranges = curves.flatMap((each) => each.map((y, i) => this.#findRange(y, this.shown[i])));
    const values = [...ranges.flat(), ...this.masks.map(({ bound }) => this.#toOrdinate(bound))];
    const [transform, invert] = this.isLog ? [Math.log, Math.exp] : [Number, Number];
    const scaled = values.map(transform).filter(Number.isFinite);
    let high = scaled.length ? Math.max(...scaled) : 1;
    const maxSpan = this.isLog
      ? Math.log(MAX_LOG_RATIO)
      : this.unit === "dB"
        ? MAX_DB_SPAN
        : Infinity;
    let low = scaled.length ? Math.max(Math.min(...scaled), high - maxSpan) : 0;
    const margin = 0.06 * (high - low > 1e-9 * Math.abs(high) ? high - low : Math.abs(high) || 1);
    const [oldLow, oldHigh] = (this.#range ?? [Number.NaN, Number.NaN]).map(transform);
    if (high - low > MIN_FILL_FRACTION * (Math.max(oldHigh, high) - Math.min(oldLow, low))) {
      [low, high] = [
        low < oldLow ? low - margin : oldLow,
        high > oldHigh ? high + margin : oldHigh,
      ];
    } else {
      [low, high] = [low - margin, high + margin];
    }
    const { yLow = invert(low), yHigh = invert(high) } = this.plot;
    return yLow < yHigh && (yLow > 0 || !this.isLog) ? [yLow, yHigh] : [invert(low), invert(high)];
  }

  /** Return the extremes of `values`, without those at 0 Hz or near a pole. */
  #findRange(values, quantity) {
    const isAtDc = (i) => inputs[this.x].isFrequency && this.xValues[i] === 0;
    const ordinates = values.map((value, i) => (isAtDc(i) ? Number.NaN : this.#toOrdinate(value)));
    const sorted = ordinates.filter(Number.isFinite).sort();
    const [low, high] = [0.15, 0.85].map(
      (fraction) => sorted[Math.floor(fraction * sorted.length)],
    );
    const reach = quantity.hasPoles && !this.isLog ? high - low : Infinity;
    return [Math.max(sorted[0], low - reach), Math.min(sorted.at(-1), high + reach)];
  }

  #createChart() {
    const input = inputs[this.x];
    const createSeries = (dash, width) =>
      this.colors.map((stroke) => ({
        stroke,
        dash,
        width,
        pxAlign: 0,
        paths: buildPath,
        points: { show: false },
      }));
    const pinnedSeries = state.pins.flatMap((_, index) =>
      createSeries(
        drawing.PIN_DASHES[index].map((length) => length * uPlot.pxRatio),
        1.3,
      ),
    );
    const options = {
      width: this.panel.width,
      height: drawing.HEIGHT,
      padding: [8, 14, 0, 0],
      legend: { show: false },
      cursor: { y: false, points: { show: false }, drag: { setScale: false, dist: 8 } },
      scales: {
        x: {
          time: false,
          distr: input.isLog ? 3 : 1,
          range: () => [this.xValues[0], this.xValues.at(-1)],
        },
        y: { distr: this.isLog ? 3 : 1, range: () => this.#range },
      },
      axes: [drawing.createInputAxis(input, 24), this.#createValueAxis()],
      series: [{}, ...createSeries([], 2), ...pinnedSeries],
      hooks: {
        drawAxes: [(chart) => drawing.drawClipped(chart, this.#drawBackground.bind(this))],
        draw: [(chart) => drawing.drawClipped(chart, this.#drawPoints.bind(this))],
        setCursor: [({ cursor }) => this.#showLegend(cursor.idx)],
        setSelect: [(chart) => this.#zoomIn(chart)],
      },
    };
    this.chart?.destroy();
    this.chart = new uPlot(
      options,
      options.series.map(() => []),
      this.panel.container,
    );
    this.chart.over.onclick = ({ offsetX }) =>
      setInputs(drawing.snapInput(this.x, this.chart.posToVal(offsetX, "x")));
    this.chart.over.ondblclick = () =>
      replacePlot(this.plot, { ...this.plot, xLow: undefined, xHigh: undefined });
  }

  #zoomIn(chart) {
    const { left, width } = chart.select;
    const [xLow, xHigh] = [left, left + width].map((pixel) => chart.posToVal(pixel, "x"));
    // The chart is replaced only after uPlot has finished with the mouse event.
    if (width) setTimeout(() => replacePlot(this.plot, { ...this.plot, xLow, xHigh }));
  }

  #createValueAxis() {
    const names = this.shown.map(({ name }) => (this.isLog ? `|${name}|` : name)).join(", ");
    if (this.isLog) {
      const formatTick = (y) => formatQuantity(y, this.unit);
      return drawing.createAxis(names, formatTick, drawing.listLogTicks, 58);
    }
    const getPrefix = () => selectPrefix(Math.max(...this.#range.map(Math.abs)), this.unit);
    const listTicks = (low, high, count) => {
      const isTurn = this.unit === "deg" && high - low > 200 && high - low < 1000;
      return drawing.listLinearTicks(low, high, count, isTurn ? 90 : undefined);
    };
    return drawing.createAxis(
      () => (this.shown.length > 2 ? getPrefix().unit : formatLabel(names, getPrefix().unit)),
      (y) => formatNumber(y / getPrefix().factor, 6),
      listTicks,
      48,
    );
  }

  #drawBackground(ctx, toPixel) {
    const { xValues } = this;
    const { top, height } = this.chart.bbox;
    const toPixels = (values) =>
      Array.from(values, (y, i) => toPixel(xValues[i], this.#toOrdinate(y)));
    ctx.fillStyle = drawing.getHatching(ctx);
    for (const [row, isOutside] of this.outsideRows.entries()) {
      if (!isOutside || this.outsideRows[row - 1]) continue;
      const end = this.outsideRows.indexOf(0, row);
      const [left, right] = [xValues[row], xValues.at(end)].map((x) => toPixel(x, 1)[0]);
      ctx.fillRect(left, top, right - left, height);
    }
    for (const mask of this.masks) drawMask(ctx, mask, toPixel);
    for (const [index, bounds] of this.intervals.entries()) {
      if (!bounds) continue;
      // On a logarithmic axis, an interval that contains zero reaches the bottom.
      const [lower, upper] = bounds;
      const spansZero = (i) => this.isLog && lower[i] <= 0 && upper[i] >= 0;
      const low = toPixels(lower.map((y, i) => (spansZero(i) ? this.#range[0] : y)));
      const high = toPixels(upper.map((y, i) => (spansZero(i) ? Math.max(y, -lower[i]) : y)));
      const isDrawn = (row) => this.chart.data[1 + index][row] !== null;
      ctx.beginPath();
      for (let row = 1; row < xValues.length; row++) {
        if (!isDrawn(row - 1) || !isDrawn(row)) continue;
        ctx.moveTo(...low[row - 1]);
        for (const pixel of [low[row], high[row], high[row - 1]]) ctx.lineTo(...pixel);
      }
      Object.assign(ctx, { fillStyle: this.colors[index], globalAlpha: 0.2 }).fill();
    }
    const labelPositions = [];
    for (const [label, curves] of this.family.toReversed()) {
      const lines = curves.map(toPixels);
      ctx.globalAlpha = 0.4;
      for (const [i, line] of lines.entries()) drawing.strokeLine(ctx, line, this.colors[i]);
      ctx.globalAlpha = 1;
      const [x, y] = lines[0].at(-3);
      if (labelPositions.some((other) => Math.abs(other - y) < LABEL_HEIGHT * uPlot.pxRatio))
        continue;
      labelPositions.push(y);
      drawing.drawText(ctx, label, [x, y], drawing.getColor("muted"), "right");
    }
  }

  #drawPoints(ctx, toPixel) {
    const markerX = state.point[this.x];
    const cursorLine = this.#range.map((y) => toPixel(markerX, y));
    drawing.strokeLine(ctx, cursorLine, drawing.getColor("muted"), 0.6);
    for (const [index, quantity] of this.shown.entries()) {
      const color = this.colors[index];
      if (this.simulated && !quantity.needsSweep) {
        const { table } = this.simulated;
        const pixels = Array.from(table.evaluate(quantity.node).re, (y, row) =>
          toPixel(table.columns[this.x][row], this.#toOrdinate(y)),
        );
        drawing.drawCircles(ctx, pixels, color);
      }
      drawing.drawCircles(
        ctx,
        [toPixel(markerX, this.#toOrdinate(this.markers[index]))],
        color,
        true,
      );
    }
  }

  /** Show the values under the mouse pointer, at the point `row`, or else at the present point. */
  #showLegend(row) {
    const entries = this.shown.map((quantity, index) => {
      const value = this.curves[index][row] ?? this.markers[index];
      return drawing.createLegendEntry(quantity, this.colors[index], value);
    });
    const x = this.xValues[row] ?? state.point[this.x];
    const family = this.family.length ? `; thin curves step ${this.plot.step}` : "";
    this.panel.showLegend([...entries, drawing.formatMarker(inputs[this.x], x) + family]);
  }
}

/** Return a series as a line that ends at each gap. uPlot clips gaps, which leaves slivers. */
function buildPath(chart, seriesIndex) {
  const [xs, ys] = [chart.data[0], chart.data[seriesIndex]];
  const stroke = new Path2D();
  for (const [i, y] of ys.entries()) {
    if (y === null) continue;
    const pixel = [chart.valToPos(xs[i], "x", true), chart.valToPos(y, "y", true)];
    stroke[ys[i - 1] === null ? "moveTo" : "lineTo"](...pixel);
  }
  return { stroke };
}

/** Draw a limit as a line, shaded on the side that fails. */
function drawMask(ctx, { low, high, bound, sign, isMet }, toPixel) {
  const [[left, y], [right]] = [low, high].map((x) => toPixel(x, bound));
  const padding = Math.max(0, 5 * uPlot.pxRatio - (right - left) / 2);
  const color = drawing.getColor(isMet ? "pass" : "fail");
  Object.assign(ctx, { fillStyle: color, globalAlpha: 0.22 });
  ctx.fillRect(left - padding, y, right - left + 2 * padding, sign * MASK_DEPTH * uPlot.pxRatio);
  ctx.globalAlpha = 1;
  drawing.strokeLine(
    ctx,
    [
      [left - padding, y],
      [right + padding, y],
    ],
    color,
    1.5,
  );
}
