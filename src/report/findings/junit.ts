import { formatPlace } from '../../manifest/source.js';
import { printable } from '../../text/escape.js';
import { groupBy } from '../../text/group.js';
import { closingCount, fails, sentenceOf, titleOf, type CheckedObject, type Report } from './report.js';

interface TestCase {
  readonly suite: string;
  readonly name: string;
  /** A finding below --fail-on is the output of a test that passes. */
  readonly outcome?: {
    readonly element: 'failure' | 'error' | 'system-out';
    readonly type: string;
    readonly message: string;
    readonly text: string;
  };
}

const TOOL = 'ephemeral-guard';
const ENTITIES: Readonly<Record<string, string>> = { '&': '&amp;', '<': '&lt;', '>': '&gt;', '"': '&quot;' };

// XML has no way at all to write most control characters, so they are spelt out.
const xml = (text: string): string => printable(text).replace(/[&<>"]/g, (character) => ENTITIES[character] ?? '');

function casesOf(object: CheckedObject, { failOn }: Report): TestCase[] {
  const suite = object.file ?? object.namespace;
  if (object.findings.length === 0) return [{ suite, name: titleOf(object) }];
  return object.findings.map((finding) => {
    const { rule, severity, path, message, place } = finding;
    const text = `${place === undefined ? '' : `${formatPlace(place)}: `}${severity}: ${sentenceOf(object, finding)}`;
    const element = fails(finding, failOn) ? 'failure' : 'system-out';
    // The path keeps names unique, which some readers need.
    return { suite, name: `${titleOf(object)}: ${rule} at ${path}`, outcome: { element, type: rule, message, text } };
  });
}

function caseOfFailure(failure: Report['failures'][number]): TestCase {
  const { message, fix } = failure;
  const [suite, name] = 'file' in failure ? [failure.file, formatPlace(failure)] : [TOOL, message];
  return { suite, name, outcome: { element: 'error', type: 'input', message, text: `${message}. Fix: ${fix}.` } };
}

function counts(cases: readonly TestCase[]): string {
  const having = (element: string): number => cases.filter(({ outcome }) => outcome?.element === element).length;
  return `tests="${cases.length}" failures="${having('failure')}" errors="${having('error')}"`;
}

function caseXml({ suite, name, outcome }: TestCase): string {
  const start = `    <testcase classname="${xml(suite)}" name="${xml(name)}"`;
  if (outcome === undefined) return `${start}/>\n`;
  const { element, type, message, text } = outcome;
  const attributes = element === 'system-out' ? '' : ` type="${type}" message="${xml(message)}"`;
  return `${start}>\n      <${element}${attributes}>${xml(text)}</${element}>\n    </testcase>\n`;
}

/** A suite for each file, or with no files for each namespace. */
export function junitReport(report: Report): string {
  const cases = [...report.failures.map(caseOfFailure), ...report.objects.flatMap((object) => casesOf(object, report))];
  // Several CI systems take a report with no test for a broken one.
  if (cases.length === 0) cases.push({ suite: TOOL, name: closingCount(report) });
  const about = report.provenance?.lines[0];
  const properties =
    about === undefined ? '' : `    <properties><property name="about" value="${xml(about)}"/></properties>\n`;
  const suites = [...groupBy(cases, ({ suite }) => suite)].map(
    ([name, members]) =>
      `  <testsuite name="${xml(name)}" ${counts(members)}>\n${properties}${members.map(caseXml).join('')}  </testsuite>\n`,
  );
  return `<?xml version="1.0" encoding="UTF-8"?>\n<testsuites name="${TOOL}" ${counts(cases)}>\n${suites.join('')}</testsuites>\n`;
}
