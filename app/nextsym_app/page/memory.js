// What outlasts a reload: the data, the settings and the jobs under way. It is kept in the tab's
// history entry, which has room for a file and goes when the tab does. The key is not kept.

let kept = history.state ?? {};

export const recall = () => kept;

export function remember(changes) {
  kept = { ...kept, ...changes };
  try {
    history.replaceState(kept, "");
  } catch {
    history.replaceState(null, ""); // over the browser's limit, and older data would mislead
  }
}

// A 53-bit hash. The browser's own digests are missing on plain HTTP.
export function fingerprint(text) {
  let [a, b] = [1, 2];
  for (const tail of [text, "\0\0"]) {
    for (let i = 0; i < tail.length; i++) {
      a = Math.imul(a ^ (b >>> 15) ^ tail.charCodeAt(i), 0x9e3779b1);
      b = Math.imul(b ^ (a >>> 13), 0x85ebca6b) + 1;
    }
  }
  return (a >>> 11) * 2 ** 32 + (b >>> 0);
}
