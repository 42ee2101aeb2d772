import { obstacleTo, type Proposal, type Slot } from '../../analysis/fix/proposals.js';
import { asObject, valueAt, type FieldPath, type JsonObject } from '../../kube/json.js';
import { isContainer } from '../../kube/pod.js';
import type { Quantity } from '../../kube/quantity.js';
import { printable } from '../../text/escape.js';
import type { Document } from '../document.js';
import type { Workload } from '../manifests.js';
import type { Definition } from '../origin.js';
import { IN_CHART, type EditableFiles } from './editable.js';

/** One workload's use of a site. */
interface Use {
  readonly workload: Workload;
  readonly slot: Slot;
  /** Undefined if this workload needs no change there, or may have none. */
  readonly proposal: Proposal | undefined;
}

/** One field of one file. Every kustomization that includes the file has a use of it. */
export class Site {
  readonly uses: Use[] = [];
  /** Set once it is known that the field will not be written. */
  obstacle: string | undefined;

  constructor(
    readonly realPath: string,
    readonly document: Document,
    readonly path: FieldPath,
  ) {}

  /** The use with the largest proposal, whose size then suffices for all. */
  get leader(): (Use & { readonly proposal: Proposal }) | undefined {
    let leader: Site['leader'];
    for (const { proposal, ...use } of this.uses) {
      if (proposal !== undefined && (leader === undefined || proposal.size.exceeds(leader.proposal.size))) {
        leader = { ...use, proposal };
      }
    }
    return leader;
  }

  /** Why this size would harm a workload that is built from the same file. */
  conflictWith(size: Quantity): string | undefined {
    for (const { workload, slot, proposal } of this.uses) {
      const { origin } = workload;
      if (origin.type !== 'kustomization') continue;
      const suits = isContainer(slot.subject) || proposal?.size.equals(size) === true;
      const obstacle = suits ? obstacleTo(size, slot) : 'that size does not suit the volume';
      if (obstacle !== undefined) return `${printable(origin.folder)} uses the same file, and there ${obstacle}`;
    }
    return undefined;
  }
}

/** Whether the object has what the file has in the field, and still has the maps that hold it there. */
function reaches({ document, field }: Definition, object: JsonObject, path: FieldPath): boolean {
  const isKept = (end: number): boolean =>
    Object.keys(asObject(valueAt(document.value, field.slice(0, end))) ?? {}).length === 0 ||
    valueAt(object, path.slice(0, end)) != null;
  return (valueAt(document.value, field) ?? null) === (valueAt(object, path) ?? null) && isKept(-1) && isKept(-2);
}

/** Finds where each field of a workload is written. */
export class Sites {
  private readonly byKey = new Map<string, Site>();

  constructor(private readonly files: EditableFiles) {}

  all(): Iterable<Site> {
    return this.byKey.values();
  }

  /** The site of a field, or why it has none that may be edited. */
  find(workload: Workload, path: FieldPath): Site | string {
    const definition = workload.definitionOf(path);
    if (definition === undefined) {
      return workload.origin.type === 'chart'
        ? IN_CHART
        : 'it comes from an inline patch, a generator or a remote base';
    }
    const { document, field } = definition;
    const permission = this.files.permission(document.source.file);
    if ('obstacle' in permission) return permission.obstacle;
    if (!reaches(definition, workload.object, path)) return 'a patch or a variable replaces what the file has there';
    const key = `${document.start} ${field.join()} ${permission.realPath}`;
    const site = this.byKey.get(key) ?? new Site(permission.realPath, document, field);
    this.byKey.set(key, site);
    return site;
  }
}
