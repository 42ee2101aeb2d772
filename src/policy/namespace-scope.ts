import { asString, ownValue } from '../kube/json.js';
import { selects } from '../kube/label-selector.js';
import { anyGlob } from '../text/glob.js';
import type { NamespaceScope } from './document.js';
import { NAME_LABEL, type NamespaceLabels } from './modes.js';

export type NamespaceMatcher = (name: string, labels: NamespaceLabels) => boolean;

export function namespaceMatcher({ namespaces, namespaceSelector }: NamespaceScope): NamespaceMatcher {
  const matchesName = anyGlob(namespaces ?? ['*']);
  if (namespaceSelector === undefined) return matchesName;
  return (name, { all }) =>
    matchesName(name) &&
    selects(namespaceSelector, (key) => (key === NAME_LABEL ? name : asString(ownValue(all, key))));
}
