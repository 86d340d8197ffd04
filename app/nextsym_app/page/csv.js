// A CSV file that is safe to open in a spreadsheet.

const FORMULA = /^([\t\r\n]|\s*[=+\-@＝＋－＠])/;

function cell(value) {
  if (typeof value !== "string") return String(value ?? "");
  return `"${FORMULA.test(value) ? "'" : ""}${value.replaceAll('"', '""')}"`;
}

export function csvText(rows) {
  const lines = [Object.keys(rows[0]), ...rows.map(Object.values)].map(
    (cells) => `${cells.map(cell).join(",")}\r\n`,
  );
  // Without the byte-order mark, Excel garbles what is not ASCII.
  return `\ufeff${lines.join("")}`;
}
