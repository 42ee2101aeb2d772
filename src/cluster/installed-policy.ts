import { asString, valueAt, type JsonObject } from '../kube/json.js';
import type { Policy } from '../policy/policy.js';
import { UserError } from '../text/errors.js';
import { quote } from '../text/escape.js';
import type { ClusterReader } from './reader.js';
import { CONFIG_MAPS, VALIDATING_WEBHOOKS } from './resources.js';

// A cluster has one install, so the chart's names are fixed.
const NAME = 'ephemeral-guard';
const POLICY_KEY = 'policy.yaml';
const SERVICE_NAMESPACE = ['webhooks', 0, 'clientConfig', 'service', 'namespace'];

// A webhook that is called by URL names no namespace.
const namespaceOf = (webhooks: JsonObject): string => asString(valueAt(webhooks, SERVICE_NAMESPACE)) ?? NAME;

/** The webhook's namespace. Undefined if no webhook is registered, or if the user may not see it. */
export async function findInstall(reader: ClusterReader): Promise<string | undefined> {
  const webhooks = await reader.get(VALIDATING_WEBHOOKS, NAME, { effect: undefined });
  return typeof webhooks === 'object' ? namespaceOf(webhooks) : undefined;
}

/** Throws if it cannot be read, since a report on another policy would mislead. */
export async function readInstalledPolicy(reader: ClusterReader): Promise<{ policy: Policy; namespace: string }> {
  const effect = 'the installed policy is unknown';
  const unreadable = (): UserError => {
    const reasons = reader.gaps.map(({ missing, reason }) => `${missing} (${reason})`).join(' and ');
    const role = reader.gaps.some(({ permission }) => permission !== undefined)
      ? 'ask for the ClusterRole ephemeral-guard-read-policy of manifests/cli-roles.yaml, or '
      : '';
    return new UserError(`--installed-policy cannot read ${reasons}; ${role}pass --policy FILE`);
  };
  const webhooks = await reader.get(VALIDATING_WEBHOOKS, NAME, { effect });
  if (webhooks === undefined) throw unreadable();
  if (webhooks === 'absent') {
    throw new UserError(
      `ephemeral-guard is not installed in this cluster: it has no ValidatingWebhookConfiguration "${NAME}"; leave out --installed-policy`,
    );
  }
  const namespace = namespaceOf(webhooks);
  const configMap = await reader.get(CONFIG_MAPS, NAME, { namespace, effect });
  if (configMap === undefined) throw unreadable();
  const text = asString(valueAt(configMap, ['data', POLICY_KEY]));
  if (text === undefined) {
    throw new UserError(
      `namespace ${quote(namespace)} has no ConfigMap "${NAME}" with a ${POLICY_KEY}; pass --policy FILE`,
    );
  }
  const { parsePolicy } = await import('../manifest/policy/file.js');
  return { policy: parsePolicy(text, `ConfigMap ${namespace}/${NAME}`), namespace };
}
