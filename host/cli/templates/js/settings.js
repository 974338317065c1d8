/** @import { Notice, Setting } from "weir:policy/settings@1.1.0" */

/** Throw it from a policy's constructor to refuse a setting. */
export class Invalid extends Error {
  /**
   * @param {string} key
   * @param {string} message what is wrong, and how to fix it
   */
  constructor(key, message) {
    super(message);
    this.key = key;
  }
}

/**
 * The settings of one decision. Each getter gives null for a key that is not set, and refuses a
 * value of another kind. The host warns the operator of keys that no getter asked for.
 */
export class Settings {
  #all;
  #unread;
  /** @type {Notice[]} */
  #warnings = [];

  /** @param {Setting[]} settings */
  constructor(settings) {
    this.#all = new Map(settings.map((setting) => [setting.key, setting]));
    this.#unread = new Set(this.#all.keys());
  }

  /** The value as it was typed. @param {string} key */
  text(key) {
    return this.#read(key, "text", (setting) => setting.text);
  }

  /** A finite number. `85%` reads as 0.85. @param {string} key */
  number(key) {
    return this.#read(key, "a number, such as 0.85 or 85%", (setting) => setting.number);
  }

  /** A number from 0 to 1. @param {string} key */
  ratio(key) {
    return this.#read(key, "a ratio from 0 to 1, such as 0.85 or 85%", ({ number }) =>
      number !== null && number >= 0 && number <= 1 ? number : null,
    );
  }

  /** A whole number that is not negative. @param {string} key */
  count(key) {
    return this.#read(key, "a whole number from 0 up", ({ text }) =>
      /^\d{1,19}$/.test(text) ? BigInt(text) : null,
    );
  }

  /** A size in bytes. @param {string} key */
  bytes(key) {
    return this.#read(key, "a size, such as 8mb", (setting) => setting.bytes);
  }

  /** A duration in milliseconds. @param {string} key */
  millis(key) {
    return this.#read(key, "a duration, such as 30s", (setting) => setting.millis);
  }

  /** True or false. @param {string} key */
  flag(key) {
    return this.#read(key, "true or false", (setting) => setting.flag);
  }

  /** The whole keys that start with `prefix`. @param {string} prefix */
  keysUnder(prefix) {
    return [...this.#all.keys()].filter((key) => key.startsWith(prefix));
  }

  /**
   * Tells the operator of a value that works but looks unwise.
   * @param {string} key
   * @param {string} message
   */
  warn(key, message) {
    this.#warnings.push({ key, message });
  }

  /** What the host is told once the policy has read its settings. */
  accepted() {
    return { unread: [...this.#unread], warnings: this.#warnings };
  }

  /**
   * @template T
   * @param {string} key
   * @param {string} expected
   * @param {(setting: Setting) => T | null} pick
   */
  #read(key, expected, pick) {
    const setting = this.#all.get(key);
    if (setting === undefined) return null;
    this.#unread.delete(key);
    const value = pick(setting);
    if (value === null) throw new Invalid(key, `\`${setting.text}\` is not ${expected}`);
    return value;
  }
}
