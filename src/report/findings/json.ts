import type { JsonObject } from '../../kube/json.js';
import type { Place } from '../../manifest/source.js';
import { jsonText } from '../json.js';
import { mapFindings, summaryOf, type CheckedObject, type PlacedFinding, type Report } from './report.js';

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

export function jsonReport(report: Report): string {
  return jsonText({
    findings: mapFindings(report, findingJson),
    ...report.provenance?.json,
    ...report.extra,
    summary: { ...summaryOf(report), ...report.extraSummary },
  });
}
