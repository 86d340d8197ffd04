// Numbers, labels and places in words.

const LONGEST_LABEL = 300;

export const whole = (count) => count.toLocaleString("en");
export const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;

export function percent(probability) {
  if (probability > 0.9995) return probability >= 1 - 1e-12 ? "100%" : "> 99.9%";
  if (probability < 0.0005) return probability <= 0 ? "0%" : "< 0.1%";
  return `${(100 * probability).toFixed(1)}%`;
}

// Writes numbers with the digits that tell apart those which differ by a tenth of the spread.
export function bySpread(spread) {
  const lastPlace = Math.floor(Math.log10(spread)) - 1;
  return (value) => {
    if (!Number.isFinite(lastPlace) || value === 0) return String(value);
    const digits = Math.floor(Math.log10(Math.abs(value))) - lastPlace + 1;
    if (lastPlace < -8 || Math.abs(value) >= 1e15) {
      return String(Number(value.toPrecision(Math.min(Math.max(digits, 1), 16))));
    }
    return value.toFixed(Math.max(0, -lastPlace)).replace(/^-(?=[0.]*$)/, "");
  };
}

// An integer too large for a number arrives as raw JSON.
export const textOf = (symbol) => String(symbol?.rawJSON ?? symbol);

export function symbolName(symbol, step) {
  if (symbol === null) return "(gap)";
  if (step) return symbol ? "event" : "no event";
  if (Array.isArray(symbol)) return `(${symbol.map((part) => symbolName(part)).join(", ")})`;
  const text = textOf(symbol);
  const name = text === "" || text !== text.trim() ? JSON.stringify(text) : text;
  if (name.length <= LONGEST_LABEL) return name;
  return `${name.slice(0, LONGEST_LABEL / 2)}…${name.slice(-LONGEST_LABEL / 2)}`;
}

// The part of a run from `start` to before `end`, with dots for what is left out.
export function excerpt(run, start, end, step) {
  const symbols = [...run];
  const [first, isText] = [Math.max(start, 0), typeof run === "string"];
  const part = symbols.slice(first, end);
  const text = isText
    ? JSON.stringify(part.join(""))
    : part.map((each) => symbolName(each, step)).join(" → ");
  return `${first > 0 ? "… " : ""}${text}${end < symbols.length ? " …" : ""}`;
}

// Where a position of the followed run is, as its owner would look for it.
export function place({ firstLine, step, symbols }, index) {
  if (step) return `${counted(symbols.length - 1 - index, step)} before the end`;
  return firstLine ? `line ${firstLine + index}` : `step ${index + 1}`;
}
