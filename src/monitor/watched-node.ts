import { atMost } from '../kube/bytes.js';
import { diskSignals, type DiskSignal, type Thresholds } from '../kube/disk-signals.js';
import { asList, asNumber, asString, valueAt, type JsonObject } from '../kube/json.js';
import { readNode, type Node } from '../kube/node.js';
import { parseQuantity } from '../kube/parse-quantity.js';
import { Quantity } from '../kube/quantity.js';
import { DISK } from '../kube/resources.js';
import { LARGEST_USE, type Summary } from '../kube/summary.js';
import { DEFAULT_VERSION, parseVersion } from '../kube/version.js';
import { Forecast } from '../usage/forecast.js';

const DEFAULT_KUBELET_PORT = 10_250;
const ADDRESS_TYPES = ['InternalIP', 'InternalDNS', 'Hostname', 'ExternalIP', 'ExternalDNS'];

const NOTHING = new Map<string, never>();

/** A signal of free bytes that has a threshold. */
interface ByteSignal extends DiskSignal {
  readonly room: bigint;
}

/** A node, and what its latest sample showed. */
export class WatchedNode {
  /** The one to connect to comes first. */
  addresses: readonly string[] = [];
  port = DEFAULT_KUBELET_PORT;
  version = DEFAULT_VERSION;
  /** 0 on a node that offers no ephemeral storage to request. */
  allocatable = 0n;
  /** What decides which pods it can take. */
  described: Node | undefined;
  /** The one with the least room comes first. Empty while the kubelet cannot be read. */
  signals: readonly ByteSignal[] = [];
  /** Of the way to disk pressure. */
  readonly forecast = new Forecast();

  constructor(readonly name: string) {}

  update(object: JsonObject): void {
    const { status } = object;
    const addresses = asList(valueAt(status, ['addresses']));
    this.addresses = ADDRESS_TYPES.flatMap((type) =>
      addresses.flatMap((each) => (valueAt(each, ['type']) === type && asString(valueAt(each, ['address']))) || []),
    );
    this.port = asNumber(valueAt(status, ['daemonEndpoints', 'kubeletEndpoint', 'Port'])) || DEFAULT_KUBELET_PORT;
    this.version = parseVersion(asString(valueAt(status, ['nodeInfo', 'kubeletVersion'])) ?? '') ?? DEFAULT_VERSION;
    this.allocatable = atMost(parseQuantity(valueAt(status, ['allocatable', DISK]))?.units ?? 0n, LARGEST_USE);
    const allocatable = new Map([[DISK, Quantity.ofBytes(this.allocatable)]]);
    this.described = { ...readNode(object), allocatable, capacity: NOTHING, conditions: NOTHING };
  }

  sample(summary: Summary, thresholds: Thresholds, now: number): void {
    const roomShare = ({ room, capacity }: ByteSignal): number => Number(room) / Number(capacity);
    this.signals = diskSignals(summary, thresholds)
      .filter((signal): signal is ByteSignal => signal.unit === 'bytes' && signal.room !== undefined)
      .sort((first, second) => roomShare(first) - roomShare(second));
    if (this.signals[0] !== undefined) this.forecast.add(now, 1 - roomShare(this.signals[0]));
  }
}
