import { identityOf, type Identity } from '../kube/identity.js';
import type { FieldPath, JsonObject } from '../kube/json.js';
import type { Problem } from '../kube/pod.js';
import { ClusterState } from '../policy/cluster-state.js';
import { dryRun } from '../policy/dry-run.js';
import type { Evaluation, EvaluationContext } from '../policy/pipeline.js';
import type { Policy } from '../policy/policy.js';
import { printable } from '../text/escape.js';
import { anyGlob } from '../text/glob.js';
import { Document, readDocument, UNRENDERED, type FieldPlace } from './document.js';
import { readSources } from './files.js';
import { contentsOf, holdsContainers } from './objects.js';
import { Source, type InputError, type Place } from './source.js';
import { splitDocuments, type DocumentSpan } from './yaml/split.js';

export interface LoadOptions {
  readonly policy: Policy;
  /** For the objects that name none. Failing that, `default`. */
  readonly namespace?: string | undefined;
  /** As if defaults were enabled in every namespace. */
  readonly defaults?: boolean | undefined;
  /** What a live cluster holds. What the files declare is about to be applied, so it is added over that. */
  readonly cluster?: ClusterState | undefined;
  /** Globs of paths to leave out. */
  readonly exclude?: readonly string[] | undefined;
  /** Called for each file and object, and all through a long document. */
  readonly onProgress?: (describe: () => string) => void;
}

interface ManifestObject {
  readonly object: JsonObject;
  readonly identity: Identity;
  /** Its own, or the one for objects that name none. */
  readonly namespace: string;
  readonly file: string;
  /** The field's path counts from the object's root. */
  readonly locate: (field: FieldPath) => FieldPlace;
}

/** A valid object of a kind that holds pods. */
export interface Workload extends ManifestObject {
  readonly context: EvaluationContext;
  readonly evaluation: Evaluation;
}

/** An object of an unknown kind that holds containers. */
interface Unchecked extends Place {
  readonly identity: Identity;
}

/** Matches the text of every document that could declare cluster state, even through escapes. */
const MAY_DECLARE = /\b(?:Namespace|LimitRange|RuntimeClass)(?:List)?\b|\\(?:(?:x|u00|U0{6})[4-7]|\r|\n)|binary\s/;

/** A document that is still to be parsed, one that had to be parsed early, or what went wrong instead. */
type Pending = { readonly source: Source; readonly span: DocumentSpan } | Document | InputError;

/**
 * The manifests that a command was given. Any document may change how the others are judged, so those that may declare
 * a Namespace, LimitRange or RuntimeClass are parsed first. All others stay text until `workloads` reaches them.
 */
export class Manifests {
  // These five are complete once `workloads` has run to its end.
  readonly errors: InputError[] = [];
  readonly unchecked: Unchecked[] = [];
  /** Kubernetes objects of any kind. */
  objects = 0;
  /** Documents that are not Kubernetes objects. */
  skipped = 0;
  /** A file in which one of those is a policy of ours. */
  policyFile: string | undefined;
  files = 0;
  private readonly pending: (Pending | undefined)[] = [];
  private readonly cluster: ClusterState;
  private readonly templates = new Set<string>();
  /** How many of `pending` have been taken up. */
  private reached = 0;
  private readonly now = Date.now();

  private constructor(private readonly options: LoadOptions) {
    this.cluster = options.cluster ?? new ClusterState();
  }

  /** Paths are files, folders, or `-` for stdin. What cannot be read ends up in `errors`. */
  static async load(paths: readonly string[], options: LoadOptions): Promise<Manifests> {
    const manifests = new Manifests(options);
    for await (const source of readSources(paths, anyGlob(options.exclude ?? []))) {
      options.onProgress?.(() => `Reading file ${manifests.files + 1}`);
      if (source instanceof Source) manifests.add(source);
      else manifests.pending.push(source);
    }
    return manifests;
  }

  /** In the order of the input, and only once. Keep what you need of each: a Workload holds its whole document. */
  *workloads(): Generator<Workload> {
    for (const [index, entry] of this.pending.entries()) {
      if (entry === undefined) continue;
      this.pending[index] = undefined;
      this.reached = index + 1;
      const document = 'span' in entry ? this.read(entry.source, entry.span) : entry;
      if (document instanceof Document) yield* this.workloadsIn(document);
      else this.addError(document);
    }
  }

  private add(source: Source): void {
    this.files++;
    for (const span of splitDocuments(source.text)) {
      const document = MAY_DECLARE.test(source.text.slice(span.start, span.end)) && this.read(source, span);
      this.pending.push(document === false ? { source, span } : document);
      if (!(document instanceof Document)) continue;
      for (const content of contentsOf(document.value)) {
        if (content.type !== 'object') continue;
        this.cluster.add(content.object, this.options.namespace);
      }
    }
  }

  private read(source: Source, span: DocumentSpan): Document | InputError {
    return readDocument(source, span, (share) =>
      this.options.onProgress?.(() => `Reading ${Math.floor(share * 100)}% of a document in ${printable(source.file)}`),
    );
  }

  private describe(document: Document, { object, path }: { object: JsonObject; path: FieldPath }): ManifestObject {
    const identity = identityOf(object);
    return {
      object,
      identity,
      namespace: identity.namespace ?? this.options.namespace ?? 'default',
      file: document.source.file,
      locate: (field) => document.locate(path.concat(field)),
    };
  }

  private *workloadsIn(document: Document): Generator<Workload> {
    for (const content of contentsOf(document.value)) {
      this.options.onProgress?.(
        () => `Checking object ${this.objects + 1}, in document ${this.reached} of ${this.pending.length}`,
      );
      if (content.type === 'other' && content.isPolicy) this.policyFile = document.source.file;
      if (content.type === 'other') this.skipped++;
      else if (content.type === 'problem') this.addProblem(document.locate(content.problem.field), content.problem);
      else {
        const workload = this.evaluate(this.describe(document, content));
        if (workload !== undefined) yield workload;
      }
    }
  }

  private evaluate({ object, identity, namespace, file, locate }: ManifestObject): Workload | undefined {
    this.objects++;
    const { policy, defaults } = this.options;
    const given = {
      policy,
      namespace: this.cluster.in(namespace),
      now: this.now,
      defaults: defaults === true || undefined,
    };
    const { context, evaluation, problems, isSound } = dryRun(object, identity, given);
    for (const problem of problems) this.addProblem(locate(problem.field), problem);
    if (!isSound) return undefined;
    if (evaluation.pods.length > 0) return { object, identity, namespace, file, locate, context, evaluation };
    if (holdsContainers(object)) this.unchecked.push({ ...locate(['kind']), identity });
    return undefined;
  }

  private addProblem({ file, position }: Place, { message, fix }: Problem): void {
    const isTemplate = position?.excerpt?.marked.includes('{{') === true;
    this.addError({ file, position, ...(isTemplate ? UNRENDERED : { message, fix }) });
  }

  private addError(error: InputError): void {
    if (error.message === UNRENDERED.message) {
      // Once is enough for a file.
      if (this.templates.has(error.file)) return;
      this.templates.add(error.file);
    }
    this.errors.push(error);
  }
}
