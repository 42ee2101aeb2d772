import type { Measurements } from '../../analysis/fix/measurements.js';
import { propose, slotsOf, type Proposal } from '../../analysis/fix/proposals.js';
import { remainingProblems, type Remaining } from '../../analysis/fix/remaining.js';
import { groupBy, type FieldValue } from '../../analysis/fix/with-values.js';
import type { Identity } from '../../kube/identity.js';
import { exact } from '../../kube/resources.js';
import type { Workload } from '../manifests.js';
import type { Place } from '../source.js';
import { editDocument } from './edit-document.js';
import { EditableFiles } from './editable.js';
import { lineMover } from './line-mover.js';
import { save, type FileEdit } from './save.js';
import { Site, Sites } from './sites.js';
import type { Splice } from './splice.js';

interface FixOptions {
  readonly paths: readonly string[];
  readonly exclude: readonly string[];
  /** The namespace of objects that name none, if the user gave one. */
  readonly namespace: string | undefined;
  readonly measurements: Measurements | undefined;
  readonly isDryRun: boolean;
}

export interface About {
  readonly identity: Identity;
  readonly namespace: string;
}

export interface EditedFile extends FileEdit {
  /** The file's byte order mark. */
  readonly mark: string;
  readonly changes: readonly (About & Proposal)[];
}

export interface Leftover extends About, Remaining {
  /** In the file as it is after the edits. */
  readonly place: Place;
}

export interface FixResult {
  readonly files: readonly EditedFile[];
  readonly leftovers: readonly Leftover[];
}

interface Target {
  readonly workload: Workload;
  /** Each proposal's site, or why it has none. */
  readonly sites: ReadonlyMap<Proposal, Site | string>;
}

interface SiteValue extends FieldValue {
  readonly site: Site;
  readonly change: About & Proposal;
}

const FILES_AT_ONCE = 16;

const aboutOf = ({ identity, namespace }: Workload): About => ({ identity, namespace });

/** Gathers workloads, which must have been evaluated with defaults, and then edits the files that define them. */
export class Fixer {
  private readonly sites: Sites;
  private readonly targets: Target[] = [];

  constructor(private readonly options: FixOptions) {
    this.sites = new Sites(new EditableFiles(options.paths, options.exclude));
  }

  add(workload: Workload): void {
    const { measurements } = this.options;
    const { identity, evaluation, origin } = workload;
    const isExcluded = workload.context.policy.excludes(workload.namespace);
    const measured = measurements?.find(identity, identity.namespace ?? this.options.namespace) ?? [];
    const proposals = isExcluded ? [] : propose(workload, evaluation, measured);
    const sites = new Map<Proposal, Site | string>();
    const byPath = new Map(proposals.map((proposal) => [proposal.path.join(), proposal]));
    for (const slot of slotsOf(evaluation)) {
      const proposal = byPath.get(slot.path.join());
      // Only a kustomization shares its files with other workloads.
      if (proposal === undefined && origin.type !== 'kustomization') continue;
      const obstacle = proposal?.obstacle;
      const site = this.sites.find(workload, slot.path);
      if (site instanceof Site) site.uses.push({ workload, slot, proposal: obstacle ? undefined : proposal });
      if (proposal !== undefined) sites.set(proposal, obstacle ?? site);
    }
    if (!isExcluded) this.targets.push({ workload, sites });
  }

  async apply(): Promise<FixResult> {
    const wanted = [...this.sites.all()].flatMap((site) => {
      const { leader } = site;
      if (leader === undefined) return [];
      site.obstacle = site.conflictWith(leader.proposal.size);
      const change = { ...aboutOf(leader.workload), ...leader.proposal };
      return site.obstacle === undefined ? [{ site, change, path: site.path, value: exact(change.size) }] : [];
    });
    const byFile = [...groupBy(wanted, ({ site }) => site.realPath).values()];
    const files: EditedFile[] = [];
    for (let done = 0; done < byFile.length; done += FILES_AT_ONCE) {
      const batch = byFile.slice(done, done + FILES_AT_ONCE).map((fields) => this.editFile(fields));
      files.push(...(await Promise.all(batch)).flat());
    }
    const moved = lineMover(this.options.isDryRun ? [] : files);
    const leftovers = this.targets.flatMap((target) => this.leftoversOf(target, moved));
    return { files, leftovers };
  }

  private async editFile(fields: readonly SiteValue[]): Promise<EditedFile[]> {
    const splices: Splice[] = [];
    for (const [start, inDocument] of groupBy(fields, ({ site }) => site.document.start)) {
      const edit = editDocument(inDocument[0].site.document, inDocument);
      for (const [{ site }, reason] of edit.refused) site.obstacle = reason;
      for (const each of edit.splices) splices.push({ ...each, start: start + each.start, end: start + each.end });
    }
    const written = fields.filter(({ site }) => site.obstacle === undefined);
    if (written[0] === undefined) return [];
    const { realPath, document } = written[0].site;
    const edit = { realPath, source: document.source, splices: splices.sort((a, b) => a.start - b.start) };
    const outcome = await save(edit, this.options.isDryRun);
    if ('mark' in outcome) return [{ ...edit, ...outcome, changes: written.map(({ change }) => change) }];
    for (const { site } of written) site.obstacle = outcome.failure;
    return [];
  }

  private leftoversOf({ workload, sites }: Target, moved: (place: Place) => Place): Leftover[] {
    const outcomes = Array.from(sites, ([proposal, site]): Proposal => {
      if (!(site instanceof Site)) return { ...proposal, obstacle: site };
      const size = site.obstacle === undefined ? site.leader?.proposal.size : undefined;
      return { ...proposal, size: size ?? proposal.size, obstacle: site.obstacle };
    });
    return remainingProblems(workload, workload.evaluation, outcomes).map((remaining) => ({
      ...aboutOf(workload),
      ...remaining,
      place: moved(workload.locate(remaining.field)),
    }));
  }
}
