import { isAbsolute, relative, sep } from 'node:path';
import { pathToFileURL } from 'node:url';
import packageJson from '../../../package.json' with { type: 'json' };
import type { JsonObject } from '../../kube/json.js';
import type { Place } from '../../manifest/source.js';
import type { Rule } from '../../policy/rule.js';
import { RULES } from '../../policy/rules/index.js';
import { jsonText } from '../json.js';
import { mapFindings, sentenceOf, titleOf, type CheckedObject, type PlacedFinding, type Report } from './report.js';

/** Code scanning matches files by their path from the checkout, so only a file outside it gets an absolute URI. */
function uriOf(file: string): string {
  const path = relative('', file);
  if (isAbsolute(path) || (isAbsolute(file) && path.startsWith(`..${sep}`))) return pathToFileURL(file).href;
  return path.split(sep).map(encodeURIComponent).join('/');
}

/** In a SARIF message, braces make a placeholder and `[text](target)` a link. */
function messageOf(text: string): JsonObject {
  const plain = text.replace(/[{}]/g, '$&$&');
  return { text: plain.includes('](') ? plain.replace(/[\\[\]]/g, '\\$&') : plain };
}

function physicalLocation({ file, position }: Place): JsonObject {
  const region = position && { startLine: position.line, startColumn: position.column, endColumn: position.endColumn };
  return { physicalLocation: { artifactLocation: { uri: uriOf(file) }, region } };
}

/** GitHub rejects a result with no file, so an object in a cluster gets a path that names it. */
function clusterLocation({ namespace, kind, name }: CheckedObject): JsonObject {
  const uri = ['cluster', namespace, kind, name].map(encodeURIComponent).join('/');
  return { physicalLocation: { artifactLocation: { uri }, region: { startLine: 1 } } };
}

function descriptor({ name, summary, why, remedy, defaultSetting }: Rule): JsonObject {
  return {
    id: name,
    shortDescription: { text: summary },
    fullDescription: { text: why },
    help: { text: `${why} ${remedy}`, markdown: `${why}\n\n**Fix:** ${remedy}` },
    defaultConfiguration: defaultSetting === 'disabled' ? { enabled: false } : { level: defaultSetting },
  };
}

function result(object: CheckedObject, finding: PlacedFinding): JsonObject {
  const { rule, severity, path, place, extra } = finding;
  const logicalLocations = [{ fullyQualifiedName: `${titleOf(object)} ${path}`, kind: 'property' }];
  return {
    ruleId: rule,
    ruleIndex: RULES.findIndex(({ name }) => name === rule),
    level: severity,
    message: messageOf(sentenceOf(object, finding)),
    locations: [{ ...(place ? physicalLocation(place) : clusterLocation(object)), logicalLocations }],
    properties: extra,
  };
}

export function sarifReport(report: Report): string {
  const { failures, provenance } = report;
  const toolExecutionNotifications = failures.map((failure) => ({
    level: 'error',
    message: messageOf(`${failure.message}. Fix: ${failure.fix}.`),
    locations: 'file' in failure ? [physicalLocation(failure)] : undefined,
  }));
  const run = {
    tool: { driver: { name: packageJson.name, version: packageJson.version, rules: RULES.map(descriptor) } },
    invocations: [{ executionSuccessful: failures.length === 0, toolExecutionNotifications }],
    columnKind: 'utf16CodeUnits',
    properties: provenance?.json,
    results: mapFindings(report, result),
  };
  return jsonText({ $schema: 'https://json.schemastore.org/sarif-2.1.0.json', version: '2.1.0', runs: [run] });
}
