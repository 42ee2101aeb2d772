import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    // Each end-to-end file runs a control plane of its own, and the limits only catch hangs.
    maxWorkers: 2,
    testTimeout: 180_000,
    hookTimeout: 180_000,
    projects: [
      { extends: true, test: { name: 'unit', include: ['test/unit/**/*.test.ts'] } },
      {
        extends: true,
        test: {
          name: 'e2e',
          include: ['test/e2e/**/*.test.ts'],
          globalSetup: 'test/support/global-setup.ts',
          setupFiles: 'test/support/cluster/refusals.ts',
        },
      },
    ],
  },
});
