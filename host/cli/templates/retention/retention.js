// A `retention` policy that keeps the newest entries.
// `weir_sdk/wit/retention.wit` documents the types. Its 64-bit integers are BigInts, such as `5n`.

/** @import { Input, Ruling, Settings } from "./weir_sdk/types.js" */

export default class Policy {
  /** @param {Settings} settings */
  constructor(settings) {
    this.count = Number(settings.count("weir.policy.retention.newest") ?? 1000n);
  }

  /**
   * Null defers to the built-in policy, which minds the byte budget.
   * @param {Input} input
   * @returns {Ruling | null}
   */
  decide(input) {
    const drop = [];
    for (let position = 0; position < input.entries.length - this.count; position++) {
      if (!input.entries[position].protected) drop.push(position);
    }
    if (drop.length === 0) return null;
    return { drop, reason: `only the newest ${this.count} entries are kept` };
  }
}
