/**
 * The `status.declaredFeatures` of a pool's newest Node. They are kept after that Node has gone, so
 * that a pool at zero does not buy a second server for a pod that the first could not run.
 */
export class LearnedFeatures {
  #newest?: { readonly serverId: number; readonly features: readonly string[] };

  /** Undefined until a Node has been observed. */
  get features(): readonly string[] | undefined {
    return this.#newest?.features;
  }

  observe(serverId: number, features: readonly string[]): void {
    if (serverId >= (this.#newest?.serverId ?? 0)) this.#newest = { serverId, features };
  }
}
