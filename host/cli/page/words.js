// Labels for the plots' axes. The host sends all other wording in its status.

/** @import { Headroom } from "./api.js" */

/**
 * @param {number} value
 * @param {Headroom["unit"]} unit
 */
export function amount(value, unit) {
  if (unit === "count") return value.toLocaleString("en");
  let name = "B";
  for (const larger of ["KiB", "MiB", "GiB", "TiB", "PiB", "EiB"]) {
    if (value < 1023.95) break;
    value /= 1024;
    name = larger;
  }
  return `${value.toFixed(name === "B" ? 0 : 1)} ${name}`;
}

/**
 * A duration in its two largest units, such as `3h 20m`.
 * @param {number} seconds
 */
export function duration(seconds) {
  /** @type {[number, string][]} */
  const counts = [
    [Math.floor(seconds / 86400), "d"],
    [Math.floor(seconds / 3600) % 24, "h"],
    [Math.floor(seconds / 60) % 60, "m"],
    [Math.floor(seconds) % 60, "s"],
  ];
  const first = counts.findIndex(([count]) => count > 0);
  if (first < 0) return "0s";
  const shown = counts.slice(first, first + 2).filter(([count]) => count > 0);
  return shown.map(([count, unit]) => `${count}${unit}`).join(" ");
}
