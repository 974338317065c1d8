// Refuses some classes of writes in a daily window of local time, such as that of a backup.
//
//   weir.policy.write.freeze: 23:30-01:00
//   weir.policy.write.freeze-classes: bulk, etl      (by default, all)

import { Invalid, control, facts } from "./weir_sdk/index.js";
/** @import { Input, Ruling, Settings } from "./weir_sdk/types.js" */

const WINDOW = "weir.policy.write.freeze";
const CLASSES = "weir.policy.write.freeze-classes";
const MINUTE_MS = 60_000;
const DAY_MS = 24 * 60 * MINUTE_MS;

export default class Policy {
  /** @param {Settings} settings */
  constructor(settings) {
    this.window = settings.text(WINDOW) ?? "02:00-03:00";
    const [start, end, ...more] = this.window.split("-").map(timeOfDay);
    if (start === null || end == null || more.length > 0 || start === end) {
      throw new Invalid(WINDOW, "write two different times of day, such as 23:30-01:00");
    }
    this.start = start;
    this.end = end;
    this.classes = settings.text(CLASSES)?.split(/\s*,\s*/);
  }

  /**
   * Outside the window, the built-in policy guards the disks.
   * @param {Input} input
   * @returns {Ruling | null}
   */
  decide(input) {
    const offset = facts.known("time.utc-offset-seconds");
    if (offset === null || this.classes?.includes(input.class) === false) return null;

    const now = Number(input.unixMs) + offset * 1000;
    const [toStart, toEnd] = [until(this.start, now), until(this.end, now)];
    if (toStart < toEnd) {
      control.sampleWithin(BigInt(toStart));
      return null;
    }
    const message = `${input.class} writes are frozen ${this.window} each day, in local time`;
    return {
      verdict: { tag: "reject", val: { cause: "other", message } },
      nextSampleMs: BigInt(toEnd),
    };
  }
}

/** Milliseconds since midnight, or null. @param {string} text */
function timeOfDay(text) {
  const parts = /^([01]?\d|2[0-3]):([0-5]\d)$/.exec(text.trim());
  return parts && (Number(parts[1]) * 60 + Number(parts[2])) * MINUTE_MS;
}

/**
 * The time until it is next that time of day: a whole day, if it is that now.
 * @param {number} time
 * @param {number} now
 */
function until(time, now) {
  return DAY_MS - ((now - time + 2 * DAY_MS) % DAY_MS);
}
