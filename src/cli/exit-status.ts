export const EXIT = {
  clean: 0,
  /** Findings at or above --fail-on. */
  findings: 1,
  /** Could not do the whole job. */
  failed: 2,
} as const;
