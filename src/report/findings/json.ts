import type { JsonObject } from '../../kube/json.js';
import type { Place } from '../../manifest/source.js';
import { jsonOfFindings } from './json-list.js';
import { summaryOf, type CheckedObject, type PlacedFinding, type Report } from './report.js';

export function placeJson({ file, position }: Place): JsonObject {
  return { file, line: position?.line ?? null, column: position?.column ?? null };
}

function findingJson({ kind, namespace, name }: CheckedObject, finding: PlacedFinding): JsonObject {
  const { rule, severity, subject = null, resource = null, path, message, fix, place, extra } = finding;
  return {
    rule,
    severity,
    kind,
    namespace,
    name,
    subject,
    resource,
    path,
    message,
    fix,
    ...(place && placeJson(place)),
    ...extra,
  };
}

export function jsonReport(report: Report): Generator<string> {
  return jsonOfFindings(report.objects, findingJson, (findings) => ({
    findings,
    ...report.provenance?.json,
    ...report.extra,
    summary: { ...summaryOf(report), ...report.extraSummary },
  }));
}
