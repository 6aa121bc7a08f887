function hashWord(word: number): number {
  const a = Math.imul(word ^ (word >>> 16), 0x85ebca6b);
  const b = Math.imul(a ^ (a >>> 13), 0xc2b2ae35);
  return (b ^ (b >>> 16)) >>> 0;
}

/** Counter-based random numbers: the nth draw depends only on n and the key, such as (seed, purpose, item). */
export class Random {
  // A 64-bit state in two words, so that millions of keys do not collide.
  readonly #low: number;
  readonly #high: number;
  #drawCount = 0;

  constructor(...key: number[]) {
    this.#low = key.reduce((state, word) => hashWord(state ^ word) + 0x9e3779b9, 1);
    this.#high = key.reduce((state, word) => hashWord(state + word) ^ 0x7f4a7c15, 2);
  }

  bits(): number {
    return hashWord(hashWord(this.#low + this.#drawCount++) ^ this.#high);
  }

  /** Samples the open interval (`low`, `high`). */
  uniform(low = 0, high = 1): number {
    return low + ((high - low) * (this.bits() + 0.5)) / 2 ** 32;
  }

  logUniform(low: number, high: number): number {
    return low * (high / low) ** this.uniform();
  }

  /** Samples an integer from `low` to `high`, inclusive. */
  integer(low: number, high: number): number {
    return Math.floor(this.uniform(low, high + 1));
  }

  bernoulli(probability: number): boolean {
    return this.uniform() < probability;
  }

  normal(mean = 0, deviation = 1): number {
    return mean + deviation * Math.sqrt(-2 * Math.log(this.uniform())) * Math.cos(2 * Math.PI * this.uniform());
  }
}
