import type { FieldPath } from '../kube/json.js';
import type { InputError, Place, Source } from './source.js';
import { Locator } from './yaml/locate.js';
import type { Outline } from './yaml/outline.js';
import { parseYaml } from './yaml/parse.js';
import type { DocumentSpan, Span } from './yaml/split.js';
import { YamlError } from './yaml/yaml-error.js';

export interface FieldPlace extends Place {
  /** The end of the field's path, where the file does not have it. The position is that of what it does have. */
  readonly missing: FieldPath;
}

export const UNRENDERED = {
  message: 'this is an unrendered Helm template, or another kind of template',
  fix: 'render it first: helm template CHART | ephemeral-guard check -',
} as const;

const HELM_VALUE = /\{\{[^{}\n]{0,200}\.(?:Values|Release|Chart)\b/;
const SECRET = /\bkind["']?\s*:\s*["']?Secret\b/;

/** One YAML or JSON document of a file. */
export class Document {
  private readonly locator: Locator;

  constructor(
    readonly source: Source,
    private readonly start: number,
    readonly outline: Outline,
  ) {
    this.locator = new Locator(outline);
  }

  get value(): unknown {
    return this.outline.value(0);
  }

  locate(field: FieldPath): FieldPlace {
    const location = this.locator.locate(field);
    return { ...this.place(location), missing: location.missing };
  }

  /** A scalar field's text, which may not be how it was read: `off`, `1.30`. Empty for any other field. */
  spelling(field: FieldPath): string {
    return this.locator.spelling(field);
  }

  /** The span counts from the start of the document. */
  place({ start, end }: Span): Place {
    return this.source.place({ start: this.start + start, end: this.start + end });
  }
}

/** Where the template action is that broke the document, if one did. Rendered files hold `{{` too, in strings. */
function templateAction(source: Source, document: Span, errorAt: number): number | undefined {
  const line = source.lineAt(errorAt);
  const nearby = Math.max(document.start, source.lineAt(Math.max(0, line.start - 1)).start);
  const near = source.text.slice(nearby, line.end).search(/(?<=^|[\s:[,-])\{\{/);
  if (near >= 0) return nearby + near;
  const anywhere = source.text.slice(document.start, document.end).search(HELM_VALUE);
  return anywhere < 0 ? undefined : document.start + anywhere;
}

function describeFailure(source: Source, span: Span, { offset, message, fix }: YamlError): InputError {
  // A parser that ran off the end points past the text.
  const at = Math.max(span.start, Math.min(span.start + offset, span.end - 1));
  const action = message.startsWith('the document') ? undefined : templateAction(source, span, at);
  if (action !== undefined) return { ...source.place({ start: action, end: action + 2 }), ...UNRENDERED };
  const { file, position } = source.place({ start: at, end: at + 1 });
  const isPrivate = SECRET.test(source.text.slice(span.start, span.end));
  return { file, position: isPrivate && position ? { ...position, excerpt: undefined } : position, message, fix };
}

export function readDocument(source: Source, span: DocumentSpan): Document | InputError {
  if (span.isBadSeparator) {
    const fix = 'move the rest to the next line, and end lines with LF or CRLF';
    const place = source.place({ start: span.start, end: span.start + 3 });
    return { ...place, message: 'kubectl allows only a comment after ---', fix };
  }
  try {
    return new Document(source, span.start, parseYaml(source.text.slice(span.start, span.end)));
  } catch (error) {
    if (error instanceof YamlError) return describeFailure(source, span, error);
    throw error;
  }
}
