/** The expressions that the generated module declares once, however many shaders use them. This keeps bundles small. */
export class SharedCode {
  readonly #names = new Map<string, string>();

  /** Returns the name of a constant with the value of `expression`. */
  declareConstant(expression: string): string {
    return this.#names.getOrInsert(expression, `shared${this.#names.size}`);
  }

  /** Returns the declarations, each after those that it uses. */
  listDeclarations(): string[] {
    return Array.from(this.#names, ([expression, name]) => `const ${name} = ${expression};`);
  }
}
