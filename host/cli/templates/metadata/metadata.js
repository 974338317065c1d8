// A `metadata` policy that keeps znodes small.
// `weir_sdk/wit/metadata.wit` documents the types. Its 64-bit integers are BigInts, such as `5n`.

/** @import { Input, Verdict, Settings } from "./weir_sdk/types.js" */

export default class Policy {
  /** @param {Settings} settings */
  constructor(settings) {
    this.maxBytes = settings.bytes("weir.policy.metadata.max-znode") ?? 512n * 1024n;
  }

  /**
   * Null defers to the built-in policy.
   * @param {Input} input
   * @returns {Verdict | null}
   */
  decide(input) {
    if (input.occasion !== "znode-write" || input.bytes <= this.maxBytes) return null;
    const excess = `${input.bytes} bytes are over the ${this.maxBytes} that a znode may have`;
    return { tag: "reject", val: `${excess}: store less` };
  }
}
