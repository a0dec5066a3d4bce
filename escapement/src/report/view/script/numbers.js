// Searching, bounding and printing numbers.

/** @type {(value: number, low: number, high: number) => number} */
export const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

/** @type {(from: number, to: number, share: number) => number} */
export const between = (from, to, share) => from + (to - from) * share;

/**
 * The index of the last item whose key is at most `limit`, or -1. Keys must not fall.
 * @template T
 * @param {ArrayLike<T>} items
 * @param {number} limit
 * @param {(item: T) => number} key
 */
export function lastUpTo(items, limit, key = Number) {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (key(items[middle]) <= limit) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}

/** An instant, cut off as in the terminal report: `1.270s`. @param {number} micros */
export const instant = (micros, digits = 3) => `${(micros / 1e6).toFixed(6).slice(0, digits - 6 || undefined)}s`;

/** A length of time: `700 ms`. @param {number} micros */
export function duration(micros) {
  if (micros < 1e3) return `${Math.round(micros)} µs`;
  return micros < 1e6 ? `${Math.floor(micros / 1e3)} ms` : `${(micros / 1e6).toFixed(1)} s`;
}
