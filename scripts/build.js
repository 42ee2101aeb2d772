// Bundles src/ into dist/. A few chunks load much faster than a hundred modules, and each command loads only its own.
import { chmodSync, copyFileSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { build } from 'esbuild';

// The one package that is bundled: leaving out its generated API classes saves about 60 MiB and most of a second.
const BUNDLED = '@kubernetes/client-node';

const readJson = (path) => JSON.parse(readFileSync(path, 'utf8'));

function licenceOf(folder) {
  const { name, version, license } = readJson(`${folder}/package.json`);
  const file = readdirSync(folder).find((entry) => /^licen[cs]e/i.test(entry));
  return `${name} ${version} (${license})\n\n${file ? readFileSync(`${folder}/${file}`, 'utf8') : ''}`;
}

rmSync('dist', { recursive: true, force: true });
const { metafile } = await build({
  entryPoints: { cli: 'src/cli/main.ts', index: 'src/index.ts' },
  outdir: 'dist',
  chunkNames: 'chunks/[name]-[hash]',
  bundle: true,
  splitting: true,
  format: 'esm',
  platform: 'node',
  target: 'node20',
  external: Object.keys(readJson('package.json').dependencies).filter((name) => name !== BUNDLED),
  // node-fetch needs this large polyfill only where Node.js has no URL class.
  alias: { 'whatwg-url': 'node:url' },
  // The CommonJS packages in the bundle call require().
  banner: {
    js: "import { createRequire as requireFrom } from 'node:module';\nconst require = requireFrom(import.meta.url);",
  },
  metafile: true,
  logLevel: 'warning',
});
chmodSync('dist/cli.js', 0o755);
copyFileSync('src/policy/policy.schema.json', 'dist/policy.schema.json');

const inputs = Object.values(metafile.outputs).flatMap((output) => Object.keys(output.inputs));
const packages = new Set(inputs.flatMap((path) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path) ?? []));
writeFileSync('dist/THIRD-PARTY-LICENSES.txt', [...packages].sort().map(licenceOf).join('\n\n'));
