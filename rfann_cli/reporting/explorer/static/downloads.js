// The present design as a Touchstone or a CSV file.
import { createSweep } from "#drawing";
import { createElement, formatInput } from "#format";
import { OUTPUTS } from "#model";
import page from "#page";
import { state } from "#state";
import { frequencyIndex, inputs, predictGrid, quantities } from "#table";
import { listShownQuantities } from "#values";

const MAX_PAIRS_PER_LINE = 4; // in a Touchstone file of three or more ports

const listSweptPlots = () => state.plots.filter(({ kind }) => kind !== "contours");

/** Return the text of a version 1 file, over the band of the first plot against frequency. */
export function formatTouchstone() {
  const { name: x, low, high } = inputs[frequencyIndex];
  const plot = listSweptPlots().find((each) => each.x === x) ?? { x };
  const table = predictGrid(state.point, low < high ? createSweep(plot, []) : undefined);
  const matrix = page.sMatrix.map((names) =>
    names.map((name) => table.evaluate(quantities.get(name).node)),
  );
  // A two-port has one line, in which S21 precedes S12.
  const isTwoPort = matrix.length === 2;
  const rows = isTwoPort ? [[matrix[0][0], matrix[1][0], matrix[0][1], matrix[1][1]]] : matrix;
  const lines = rows.flatMap((row) =>
    row.flatMap((_, i) => (i % MAX_PAIRS_PER_LINE ? [] : [row.slice(i, i + MAX_PAIRS_PER_LINE)])),
  );
  const records = Array.from(table.getColumn(frequencyIndex), (freq, row) => {
    const texts = lines.map((line) => line.map(({ re, im }) => `${re[row]} ${im[row]}`).join(" "));
    return `${freq} ${texts.join("\n ")}`;
  });
  const comments = [
    ...table.findViolations().map(({ description }) => `WARNING: extrapolated ${description}`),
    ...inputs.flatMap((input, i) =>
      input.isFrequency
        ? []
        : `${input.name} = ${formatInput({ ...input, unit: input.siUnit, factor: 1 }, state.point[i], 15)}`,
    ),
    ...page.header,
  ];
  const header = comments.map((line) => `! ${line.replace(/[^ -~]/g, "_")}`.trimEnd());
  return [...header, `# Hz S RI R ${page.reference}`, ...records, ""].join("\n");
}

/** Return the inputs, outputs and shown quantities in SI units, along the first plot's sweep. */
export function formatCsv() {
  const shown = listShownQuantities().filter(({ name }) => !OUTPUTS.includes(name));
  const [plot] = listSweptPlots();
  const table = predictGrid(state.point, plot && createSweep(plot, shown));
  const names = [...inputs.map(({ name }) => name), ...OUTPUTS, ...shown.map(({ name }) => name)];
  const columns = [
    ...table.columns.map((_, index) => table.getColumn(index)),
    ...shown.map(({ node }) => table.evaluate(node).re),
    table.findOutsideRows().map((isOutside) => 1 - isOutside),
  ];
  const formatCell = (value, index) => {
    if (inputs[index]?.isText) return quoteText(formatInput(inputs[index], value));
    return Number.isFinite(value) ? value : "";
  };
  const rows = Array.from({ length: table.length }, (_, row) =>
    columns.map((column, index) => formatCell(column[row], index)),
  );
  return [[...names, "in_range"].map(quoteText), ...rows, ""].join("\n");
}

/** Return a CSV cell that a spreadsheet reads as text, and not as a formula. */
function quoteText(text) {
  const inert = text.replace(/^(?=\s*[=+\-@])/, "'");
  return /[",;\s]/.test(inert) ? `"${inert.replaceAll('"', '""')}"` : inert;
}

export function downloadText(text, extension) {
  const href = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
  createElement("a", { href, download: `${page.name}.${extension}` }).click();
  URL.revokeObjectURL(href);
}
