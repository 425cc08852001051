// The functions of the formula language, on columns. A value is {re, im}; im is absent if it is real.
import { FUNCTIONS, solveSystems } from "#model";

const RELATIVE_TOLERANCE = 1e-12; // values this close compare as equal
const MIN_MAGNITUDE = 1e-20; // so that an exact zero is -400 dB
const MIN_NORMAL = 2.2250738585072014e-308;

/** Return `compute` of the corresponding elements of up to four columns. */
function mapColumns(compute, a, b = a, c = a, d = a) {
  const y = new Float64Array(a.length);
  for (let i = 0; i < y.length; i++) y[i] = compute(a[i], b[i], c[i], d[i]);
  return y;
}

const getParts = (z) => [z.re, z.im ?? new Float64Array(z.re.length)];

/** Return a function of values, from functions of their parts for the result's two parts. */
function defineFunction(computeReal, computeRe, computeIm) {
  return (...args) => {
    if (computeReal && !args.some((z) => z.im)) {
      return { re: mapColumns(computeReal, ...args.map((z) => z.re)) };
    }
    const parts = args.flatMap(getParts);
    return {
      re: mapColumns(computeRe, ...parts),
      im: computeIm && mapColumns(computeIm, ...parts),
    };
  };
}

function defineComparison(computeDifference, includesEquality) {
  return defineFunction((a, b) => {
    const tolerance = RELATIVE_TOLERANCE * Math.min(Math.abs(a), Math.abs(b), Number.MAX_VALUE);
    return computeDifference(a, b) + (includesEquality ? 1 : -1) * (tolerance + MIN_NORMAL) >= 0;
  });
}

const { cos, cosh, exp, sin, sinh, atan2 } = Math;
const computeMagnitude = (a, b) => Math.sqrt(a * a + b * b);
const add = defineFunction(
  (a, b) => a + b,
  (a, _b, c) => a + c,
  (_a, b, _c, d) => b + d,
);
const subtract = defineFunction(
  (a, b) => a - b,
  (a, _b, c) => a - c,
  (_a, b, _c, d) => b - d,
);
const multiply = defineFunction(
  (a, b) => a * b,
  (a, b, c, d) => a * c - b * d,
  (a, b, c, d) => a * d + b * c,
);
const divide = defineFunction(
  (a, b) => a / b,
  (a, b, c, d) => (a * c + b * d) / (c * c + d * d),
  (a, b, c, d) => (b * c - a * d) / (c * c + d * d),
);
const definePolar = (computeReal, getRadius, getAngle) =>
  defineFunction(
    computeReal,
    (...parts) => getRadius(...parts) * cos(getAngle(...parts)),
    (...parts) => getRadius(...parts) * sin(getAngle(...parts)),
  );

export const FORMULA_FUNCTIONS = {
  "+": add,
  "-": subtract,
  "*": multiply,
  "/": divide,
  "^": definePolar(
    Math.pow,
    (a, b, c, d) => computeMagnitude(a, b) ** c * exp(-d * atan2(b, a)),
    (a, b, c, d) => c * atan2(b, a) + (d && d * Math.log(computeMagnitude(a, b))),
  ),
  negate: (z) => scaleValue(z, -1),
  and: defineFunction((a, b) => a !== 0 && b !== 0),
  or: defineFunction((a, b) => a !== 0 || b !== 0),
  not: defineFunction((a) => a === 0),
  "<": defineComparison((a, b) => b - a, false),
  "<=": defineComparison((a, b) => b - a, true),
  ">": defineComparison((a, b) => a - b, false),
  ">=": defineComparison((a, b) => a - b, true),
  "==": defineComparison((a, b) => -Math.abs(a - b), true),
  "!=": defineComparison((a, b) => Math.abs(a - b), false),
  sqrt: definePolar(
    Math.sqrt,
    (a, b) => Math.sqrt(computeMagnitude(a, b)),
    (a, b) => atan2(b, a) / 2,
  ),
  exp: definePolar(exp, exp, (_a, b) => b),
  sin: defineFunction(
    sin,
    (a, b) => sin(a) * cosh(b),
    (a, b) => cos(a) * sinh(b),
  ),
  cos: defineFunction(
    cos,
    (a, b) => cos(a) * cosh(b),
    (a, b) => -sin(a) * sinh(b),
  ),
  tan: defineFunction(
    Math.tan,
    (a, b) => sin(2 * a) / (cos(2 * a) + cosh(2 * b)),
    (a, b) => Math.tanh(2 * b) / (cos(2 * a) / cosh(2 * b) + 1),
  ),
  sinh: defineFunction(
    sinh,
    (a, b) => sinh(a) * cos(b),
    (a, b) => cosh(a) * sin(b),
  ),
  cosh: defineFunction(
    cosh,
    (a, b) => cosh(a) * cos(b),
    (a, b) => sinh(a) * sin(b),
  ),
  tanh: defineFunction(
    Math.tanh,
    (a, b) => Math.tanh(2 * a) / (cos(2 * b) / cosh(2 * a) + 1),
    (a, b) => sin(2 * b) / (cos(2 * b) + cosh(2 * a)),
  ),
  abs: defineFunction(Math.abs, computeMagnitude),
  re: (z) => ({ re: z.re }),
  im: (z) => ({ re: getParts(z)[1] }),
  conj: (z) => ({ re: z.re, im: z.im?.map((b) => -b) }),
  db: defineFunction(
    null,
    (a, b) => 20 * Math.log10(Math.max(computeMagnitude(a, b), MIN_MAGNITUDE)),
  ),
  deg: defineFunction(null, (a, b) => (atan2(b, a) * 180) / Math.PI),
  where: (condition, first, second) => {
    const [re, im] = getParts(first).map((part, index) =>
      mapColumns((c, a, b) => (c !== 0 ? a : b), condition.re, part, getParts(second)[index]),
    );
    return first.im || second.im ? { re, im } : { re };
  },
  log: defineFunction(Math.log),
  ln: defineFunction(Math.log),
  log10: defineFunction(Math.log10),
  atan: defineFunction(Math.atan),
  asinh: defineFunction(Math.asinh),
  softplus: defineFunction(FUNCTIONS.softplus),
  min: defineFunction((a, b) => Math.min(a, b)),
  max: defineFunction((a, b) => Math.max(a, b)),
  entry: (matrix, row, column) => matrix[row.re[0]][column.re[0]],
};

function scaleValue(z, factor, offset = 0) {
  const re = mapColumns((a) => a * factor + offset, z.re);
  return { re, im: z.im && mapColumns((b) => b * factor, z.im) };
}

/**
 * Convert a network's parameters, such as from S to Y, and return the rows of the result.
 * `args` are the ports' reference impedances, and then the entries, row by row.
 */
export function convertMatrix(source, target, args) {
  const size = Math.floor(Math.sqrt(args.length));
  const ports = Array.from({ length: size }, (_, index) => index);
  // Each entry of the numerator N and denominator D is linear in one entry of the source.
  const [numerator, denominator] = [0, 1].map((side) =>
    ports.map((row) => {
      const root = Math.sqrt(args[row].re[0]);
      const [a, b] = getWaves(target, row, root)[side];
      const [[v1, v0], [i1, i0]] = getPortState(source, row, root);
      return ports.map((column) => {
        const offset = row === column ? a * v0 + b * i0 : 0;
        return scaleValue(args[size + row * size + column], a * v1 + b * i1, offset);
      });
    }),
  );
  // N D^-1 is X in D^T X^T = N^T, whose real form is [[A, -B, C], [B, A, E]].
  const system = [0, 1].flatMap((part) =>
    ports.flatMap((row) => [
      ...ports.map((k) => getParts(denominator[k][row])[part]),
      ...ports.map((k) => getParts(scaleValue(denominator[k][row], part ? 1 : -1))[1 - part]),
      ...ports.map((k) => getParts(numerator[k][row])[part]),
    ]),
  );
  const length = args[0].re.length;
  const x = solveSystems(system, 2 * size, 3 * size).map((row) =>
    typeof row === "number" ? new Float64Array(length).fill(row) : row,
  );
  return ports.map((i) =>
    ports.map((j) => ({ re: x[j * size + i], im: x[(size + j) * size + i] })),
  );
}

const isCurrentDriven = (kind, port) => kind === "Z" || kind === ["H", "G"][port];

/** Return a port's voltage and current, as weights of an entry of `kind` and of the identity. */
function getPortState(kind, port, root) {
  if (kind === "S")
    return [
      [root, root],
      [-1 / root, 1 / root],
    ];
  return isCurrentDriven(kind, port)
    ? [
        [1, 0],
        [0, 1],
      ]
    : [
        [0, 1],
        [1, 0],
      ];
}

/** Return a port's response and excitation in `kind`, as weights of its voltage and current. */
function getWaves(kind, port, root) {
  return kind === "S"
    ? [
        [1 / root, -root],
        [1 / root, root],
      ]
    : getPortState(kind, port, root);
}
