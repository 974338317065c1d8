// A `write` policy that refuses writes while a fact that you feed in is too high.
// `weir_sdk/wit/write.wit` documents the types. Its 64-bit integers are BigInts, such as `5n`.

import { facts } from "./weir_sdk/index.js";
/** @import { Input, Ruling, Settings } from "./weir_sdk/types.js" */

export default class Policy {
  /** @param {Settings} settings */
  constructor(settings) {
    this.maxLag = settings.number("weir.policy.write.max-lag") ?? 60;
  }

  /**
   * Null defers to the built-in policy, which guards the disks.
   * @param {Input} input
   * @returns {Ruling | null}
   */
  decide(input) {
    // Feed it with `weir fact set replication-lag=12 --for 1m`. Unknown or stale, it is null.
    const lag = facts.known("replication-lag");
    if (lag === null || lag <= this.maxLag) return null;
    const message = `${input.class} writes wait, because replication is ${lag} s behind`;
    return { verdict: { tag: "reject", val: { cause: "other", message } }, nextSampleMs: 500n };
  }
}
