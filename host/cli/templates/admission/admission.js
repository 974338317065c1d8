// An `admission` policy that caps a table's buckets.
// `weir_sdk/wit/admission.wit` documents the types. Its 64-bit integers are BigInts, such as `5n`.

/** @import { Input, Ruling, Settings } from "./weir_sdk/types.js" */

export default class Policy {
  /** @param {Settings} settings */
  constructor(settings) {
    this.maxBuckets = settings.count("weir.policy.admission.max-buckets") ?? 256n;
  }

  /**
   * Null defers to the built-in policy, which checks the cluster's capacity.
   * @param {Input} input
   * @returns {Ruling | null}
   */
  decide(input) {
    const { request } = input;
    if (request.tag !== "create" || request.val.buckets <= this.maxBuckets) return null;
    const message = `a table may have ${this.maxBuckets} buckets, not ${request.val.buckets}`;
    return { verdict: { tag: "reject", val: { cause: "capacity", message } }, capacity: null };
  }
}
