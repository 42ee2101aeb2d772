import { parseQuantity } from '../../kube/parse-quantity.js';
import { describe, emptyDirPath, type EmptyDir, type Pod } from '../../kube/pod.js';
import { quote } from '../../text/escape.js';
import { nearest } from '../../text/suggest.js';
import { defineRule, violationsOf } from '../rule.js';

interface Fault {
  readonly reason: string;
  readonly fix: string;
}

const HUGE_PAGES_RESOURCE = 'hugepages-';

function requestedPageSizes(pod: Pod): Set<bigint | undefined> {
  const sizes = new Set<bigint | undefined>();
  for (const holder of [pod.podLevel, ...pod.containers]) {
    for (const name of holder?.requests.keys() ?? []) {
      if (name.startsWith(HUGE_PAGES_RESOURCE)) sizes.add(parseQuantity(name.slice(HUGE_PAGES_RESOURCE.length))?.nanos);
    }
  }
  return sizes;
}

function unknownMedium(written: string): Fault {
  const meant = /^(tmpfs|ram|mem)$/i.test(written) ? 'Memory' : nearest(written, ['Memory', 'HugePages']);
  const fix = meant === undefined ? 'write Memory for a tmpfs, or leave medium out for disk' : `write ${meant}`;
  return { reason: 'the kubelet does not know', fix };
}

function hugePagesFault(written: string, sizes: ReadonlySet<bigint | undefined>): Fault | undefined {
  const unrequested = {
    reason: 'no container requests',
    fix: 'request huge pages of that size, such as hugepages-2Mi',
  };
  if (written !== 'HugePages') {
    const size = parseQuantity(written.slice('HugePages-'.length));
    if (size === undefined) return { reason: 'has no valid page size', fix: 'write HugePages-2Mi or HugePages-1Gi' };
    return sizes.has(size.nanos) ? undefined : unrequested;
  }
  if (sizes.size > 1) return { reason: 'fits several requested page sizes', fix: 'name one, as in HugePages-2Mi' };
  return sizes.size === 0 ? unrequested : undefined;
}

export const emptyDirMedium = defineRule({
  name: 'emptydir-medium',
  defaultSetting: 'error',
  summary: 'A mounted emptyDir has a medium that will never mount, such as `memory`.',
  why: 'The API server does not check the medium. The pod is admitted and scheduled, and then stays in ContainerCreating.',
  remedy:
    'Write `Memory`, or leave `medium` out for disk. `HugePages` needs a request for huge pages of one matching size.',

  check({ footprint }) {
    const { pod } = footprint;
    let pageSizes: ReadonlySet<bigint | undefined> | undefined;
    const faultOf = ({ medium, writtenMedium }: EmptyDir): Fault | undefined => {
      if (medium === 'unknown') return unknownMedium(writtenMedium);
      return medium === 'huge-pages'
        ? hugePagesFault(writtenMedium, (pageSizes ??= requestedPageSizes(pod)))
        : undefined;
    };
    return violationsOf(pod.emptyDirs, (volume) => {
      const fault = faultOf(volume);
      if (fault === undefined || footprint.mounters(volume).length === 0) return undefined;
      return {
        subject: volume,
        field: emptyDirPath(pod, volume, 'medium'),
        message: `${describe(volume)} will never mount: it has medium ${quote(volume.writtenMedium)}, which ${fault.reason}`,
        fix: fault.fix,
      };
    });
  },
});
