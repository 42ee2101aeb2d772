import type { Repository } from './repository.js';

export interface RenderOptions {
  /** Files and assignments for `helm template`. */
  readonly values: readonly string[];
  readonly set: readonly string[];
  readonly allowRemote: boolean;
  /** For each run of a program. */
  readonly timeoutMs: number;
  /** The paths are the files of a commit. Check whatever uses them, anywhere under the working folder. */
  readonly changed: boolean;
  /** A baseline or measured use is looked up by each object's name and namespace. */
  readonly looksUpNames: boolean;
}

/** All that a render depends on, apart from the chart or kustomization. */
export interface RenderContext extends RenderOptions {
  readonly repository: Repository;
  readonly namespace: string | undefined;
  /** Such as `1.34.0`. */
  readonly kubeVersion: string;
  /** The keys of a kustomization that cannot change a finding under the policy in use. */
  readonly inertKeys: ReadonlySet<string>;
  /** Whether --exclude leaves out this absolute path, or a folder above it. */
  readonly isExcluded: (path: string) => boolean;
}
