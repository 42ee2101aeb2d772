import type { FieldPath } from '../kube/json.js';
import { LARGEST_INT64, parseQuantity, quantity, suggestQuantity } from '../kube/parse-quantity.js';
import type { Medium } from '../kube/pod.js';
import type { Quantity } from '../kube/quantity.js';
import { quote } from '../text/escape.js';
import { glob, type Matcher } from '../text/glob.js';
import type { DefaultsDocument, MaximumName, SettingsDocument, Size, SizeLimitDocument } from './document.js';
import { PolicyError } from './policy-error.js';
import type { RuleName, RuleSetting } from './rule.js';

/** Below this a request or sizeLimit is taken for a slip of the unit. */
export const SMALLEST_PLAUSIBLE_SIZE = quantity('1Ki');
/** The same for a memory or disk limit. */
export const SMALLEST_PLAUSIBLE_LIMIT = quantity('1Mi');

interface SizeLimitDefault {
  readonly matchesName: Matcher;
  /** Undefined for both disk and memory. */
  readonly medium: Medium | undefined;
  readonly size: Quantity;
}

interface DefaultsSettings {
  readonly diskRequest: Quantity;
  readonly maxPodDiskRequest: Quantity;
  readonly memoryShare: number;
  readonly memoryFallback: Quantity | undefined;
  readonly sizeLimits: readonly SizeLimitDefault[];
}

/** What can differ from one namespace to the next. */
export interface Settings {
  readonly rules: Readonly<Partial<Record<RuleName, RuleSetting>>>;
  readonly maximum: Readonly<Partial<Record<MaximumName, Quantity | undefined>>>;
  readonly defaults: DefaultsSettings;
}

/** The settings that one part of a policy file changes. */
export interface SettingsLayer extends Omit<Settings, 'defaults'> {
  readonly defaults: Partial<DefaultsSettings>;
}

export const BUILT_IN_SETTINGS: Settings = {
  rules: {},
  maximum: {},
  defaults: {
    // What default log rotation may keep for one container.
    diskRequest: quantity('50Mi'),
    // Low, because a request counts against quotas and small node disks.
    maxPodDiskRequest: quantity('2Gi'),
    memoryShare: 1,
    memoryFallback: undefined,
    sizeLimits: [],
  },
};

export function readSize(written: Size, field: FieldPath, zero: 'zero-allowed' | 'zero-refused'): Quantity {
  const size = parseQuantity(written);
  const text = quote(String(written));
  if (size === undefined) {
    const meant = suggestQuantity(String(written)) ?? 'a number and a unit, such as 500Mi';
    throw new PolicyError(field, `${text} is not a quantity; write ${meant}`);
  }
  if (size.exceeds(LARGEST_INT64)) throw new PolicyError(field, `${text} is too large; write at most 7Ei`);
  const plainZero = zero === 'zero-allowed' && size.isZero && /\d/.test(String(written));
  if (SMALLEST_PLAUSIBLE_SIZE.exceeds(size) && !plainZero) {
    throw new PolicyError(field, `${text} is less than 1Ki; write a size with a unit, such as 500Mi`);
  }
  return size;
}

function readSizeLimit({ name = '*', medium, size }: SizeLimitDocument, field: FieldPath): SizeLimitDefault {
  return {
    matchesName: glob(name),
    medium: medium === undefined ? undefined : medium === 'Memory' ? 'memory' : 'disk',
    size: readSize(size, [...field, 'size'], 'zero-refused'),
  };
}

function readDefaults(document: DefaultsDocument, field: FieldPath): Partial<DefaultsSettings> {
  const { diskRequest, maxPodDiskRequest, memoryShare, memoryFallback, sizeLimits } = document;
  return {
    ...(diskRequest !== undefined && { diskRequest: readSize(diskRequest, [...field, 'diskRequest'], 'zero-refused') }),
    ...(maxPodDiskRequest !== undefined && {
      maxPodDiskRequest: readSize(maxPodDiskRequest, [...field, 'maxPodDiskRequest'], 'zero-allowed'),
    }),
    ...(memoryShare !== undefined && { memoryShare }),
    ...(memoryFallback !== undefined && {
      memoryFallback:
        memoryFallback === null ? undefined : readSize(memoryFallback, [...field, 'memoryFallback'], 'zero-refused'),
    }),
    ...(sizeLimits !== undefined && {
      sizeLimits: sizeLimits.map((entry, index) => readSizeLimit(entry, [...field, 'sizeLimits', index])),
    }),
  };
}

export function readLayer(document: SettingsDocument, field: FieldPath): SettingsLayer {
  const maximum = Object.entries(document.maximum ?? {}).map(([name, size]): [string, Quantity | undefined] => [
    name,
    size === null ? undefined : readSize(size, [...field, 'maximum', name], 'zero-allowed'),
  ]);
  return {
    rules: document.rules ?? {},
    maximum: Object.fromEntries(maximum),
    defaults: readDefaults(document.defaults ?? {}, [...field, 'defaults']),
  };
}

export function withLayer(settings: Settings, layer: SettingsLayer): Settings {
  return {
    rules: { ...settings.rules, ...layer.rules },
    maximum: { ...settings.maximum, ...layer.maximum },
    defaults: { ...settings.defaults, ...layer.defaults },
  };
}
