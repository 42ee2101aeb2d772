import { Document, readDocument } from '../document.js';
import { readFile } from '../files.js';
import { Source, type InputError } from '../source.js';
import { splitDocuments } from '../yaml/split.js';

/** The documents that are not empty, or the first error. */
export function documentsIn(source: Source | InputError): Document[] | InputError {
  if (!(source instanceof Source)) return source;
  const documents: Document[] = [];
  for (const span of splitDocuments(source.text)) {
    const document = readDocument(source, span);
    if (!(document instanceof Document)) return document;
    if (document.value !== null) documents.push(document);
  }
  return documents;
}

export const documentsOfFile = (file: string): Document[] | InputError => documentsIn(readFile(file));

/** The value of the first document, or undefined if the text cannot be read. */
export function firstValueIn(source: Source | InputError): unknown {
  const documents = documentsIn(source);
  return Array.isArray(documents) ? documents[0]?.value : undefined;
}
