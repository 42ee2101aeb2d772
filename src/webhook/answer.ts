import type { GroupKind } from '../kube/workloads.js';
import type { Mode } from '../policy/modes.js';
import type { Severity } from '../policy/rule.js';
import type { RuleName } from '../policy/rules/index.js';
import type { AdmissionContext } from './admission/context.js';
import { serializeDecision, type AdmissionOutcome, type Decision } from './admission/decision.js';
import { mutate } from './admission/mutate.js';
import type { AdmissionRequest } from './admission/review.js';
import { validate } from './admission/validate.js';

const DECIDERS = { validate, mutate } as const;

export type Route = keyof typeof DECIDERS;

export const ROUTES: readonly Route[] = ['validate', 'mutate'];

interface FindingCount {
  readonly rule: RuleName;
  readonly severity: Severity;
  count: number;
}

/** What the metrics and the log keep of a decision. It is plain data, and small however large the object was. */
export interface DecisionSummary {
  readonly type: GroupKind;
  readonly namespace: string;
  /** The object's controller, or else the object. */
  readonly owner: { readonly kind: string; readonly name: string };
  readonly dryRun: boolean;
  readonly outcome: AdmissionOutcome;
  readonly mode: Mode | undefined;
  readonly findings: readonly FindingCount[];
  readonly addedRequests: number;
  readonly addedSizeLimits: number;
  readonly sources: Decision['sources'];
}

export interface Answer {
  /** The AdmissionReview to send back. */
  readonly body: string;
  readonly summary: DecisionSummary;
}

function summarize({ identity, namespace, dryRun }: AdmissionRequest, decision: Decision): DecisionSummary {
  const findings: FindingCount[] = [];
  for (const { rule, severity } of decision.findings) {
    const known = findings.find((each) => each.rule === rule && each.severity === severity);
    if (known === undefined) findings.push({ rule, severity, count: 1 });
    else known.count++;
  }
  let addedRequests = 0;
  let addedSizeLimits = 0;
  for (const { path } of decision.patch) {
    if (path.startsWith('/spec/volumes/')) addedSizeLimits++;
    else if (path.startsWith('/spec/')) addedRequests++;
  }
  const { outcome, mode, sources } = decision;
  const owner = identity.controller ?? identity;
  return { type: identity, namespace, owner, dryRun, outcome, mode, findings, addedRequests, addedSizeLimits, sources };
}

/** The one way from a request to its answer, in the server and in its child process. */
export async function answer(route: Route, request: AdmissionRequest, context: AdmissionContext): Promise<Answer> {
  const decision = await DECIDERS[route](request, context);
  return { body: serializeDecision(request.uid, decision), summary: summarize(request, decision) };
}
