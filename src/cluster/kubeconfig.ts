import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { loadAll } from 'js-yaml';
import { asList, asObject, asString, isObject, valueAt, type JsonObject } from '../kube/json.js';
import { decode } from '../manifest/source.js';
import { messageOf, UserError } from '../text/errors.js';
import { printable, quote } from '../text/escape.js';

/** The body of a cluster, user or context, with the folder that its relative paths start from. */
export interface KubeconfigEntry {
  readonly fields: JsonObject;
  readonly folder: string;
}

/** A context with the entries that it names. */
export interface KubeconfigContext {
  readonly name: string;
  readonly namespace: string | undefined;
  readonly cluster: KubeconfigEntry;
  readonly user: KubeconfigEntry;
}

interface KubeconfigFile {
  readonly path: string;
  readonly content: JsonObject;
}

/** As in Go, an empty string is the same as none. */
export function textOf({ fields }: KubeconfigEntry, key: string): string | undefined {
  return fields[key] === '' ? undefined : asString(fields[key]);
}

export function fileOf(entry: KubeconfigEntry, key: string): string | undefined {
  const path = textOf(entry, key);
  return path && resolve(entry.folder, path);
}

function readKubeconfig(path: string): KubeconfigFile {
  try {
    // As in kubectl, only the first document counts, and the last of two equal keys.
    const content = loadAll(decode(readFileSync(path)), null, { json: true })[0] ?? {};
    if (!isObject(content)) throw new Error('it is not a kubeconfig');
    return { path, content };
  } catch (error) {
    // A YAML error goes on to quote the file, which holds credentials.
    const reason = messageOf(error).split('\n', 1).join('');
    throw new UserError(printable(`cannot read the kubeconfig ${path}: ${reason}`));
  }
}

/** The files that kubectl reads without --kubeconfig. It skips those that do not exist. */
export function defaultKubeconfigs(): string[] {
  const listed = process.env.KUBECONFIG ?? '';
  return (listed === '' ? [join(homedir(), '.kube', 'config')] : listed.split(delimiter)).filter(existsSync);
}

/** Of two files that define a name, the first wins with its whole entry. */
function entriesOf(files: readonly KubeconfigFile[], kind: string): Map<string, KubeconfigEntry> {
  const entries = new Map<string, KubeconfigEntry>();
  for (const { path, content } of files) {
    const names = new Set<string>();
    for (const item of asList(content[`${kind}s`])) {
      const name = asString(valueAt(item, ['name'])) ?? '';
      if (names.has(name)) {
        throw new UserError(`the kubeconfig ${printable(path)} has two ${kind}s named ${quote(name)}; remove one`);
      }
      names.add(name);
      const fields = asObject(valueAt(item, [kind])) ?? {};
      if (!entries.has(name)) entries.set(name, { fields, folder: dirname(resolve(path)) });
    }
  }
  return entries;
}

/**
 * Merges the files as kubectl does. The client library lets the last file choose the context, refuses a name that two
 * files define, and drops several fields.
 */
export function loadContext(paths: readonly string[], wanted: string | undefined): KubeconfigContext {
  const files = paths.map(readKubeconfig);
  const source = `the kubeconfig ${printable(paths.join(delimiter))}`;
  const contexts = entriesOf(files, 'context');
  if (contexts.size === 0) throw new UserError(`${source} has no contexts; pass --kubeconfig FILE or set KUBECONFIG`);

  const name = [wanted, ...files.map(({ content }) => asString(content['current-context']))].find(Boolean);
  const context = name === undefined ? undefined : contexts.get(name);
  if (name === undefined || context === undefined) {
    const lacking = name === undefined ? 'current context' : `context ${quote(name)}`;
    throw new UserError(`${source} has no ${lacking}; its contexts are: ${[...contexts.keys()].map(quote).join(', ')}`);
  }
  const named = (kind: string): KubeconfigEntry => {
    const entryName = textOf(context, kind) ?? '';
    const entry = entriesOf(files, kind).get(entryName);
    if (entry !== undefined) return entry;
    // Behind `kubectl proxy`, for example, a context needs no user.
    if (kind === 'user') return { fields: {}, folder: context.folder };
    throw new UserError(`${source} has no ${kind} ${quote(entryName)}, which context ${quote(name)} names`);
  };
  return { name, namespace: textOf(context, 'namespace'), cluster: named('cluster'), user: named('user') };
}
