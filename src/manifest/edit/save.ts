import { accessSync, constants, readFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { messageOf } from '../../text/errors.js';
import { printable } from '../../text/escape.js';
import { encodingOf } from '../source.js';
import { replaceFile } from './replace-file.js';
import { spliced, type FileEdit } from './splice.js';

function encode(text: string, encoding: ReturnType<typeof encodingOf>): Buffer {
  const bytes = Buffer.from(text, encoding === 'utf-8' ? 'utf8' : 'utf16le');
  return encoding === 'utf-16be' ? bytes.swap16() : bytes;
}

/** Either the saved file's byte order mark, which a diff needs, or the reason that it was not saved. */
type SaveResult = { readonly mark: string } | { readonly failure: string };

/** Replaces the file in one step, with its encoding, mode and owner. A dry run does all but that step. */
export function save({ realPath, source, splices }: FileEdit, isDryRun: boolean): SaveResult {
  try {
    const bytes = readFileSync(realPath);
    const encoding = encodingOf(bytes);
    const text = new TextDecoder(encoding, { ignoreBOM: true }).decode(bytes);
    const mark = text.startsWith('\ufeff') ? '\ufeff' : '';
    if (text !== mark + source.text) return { failure: 'the file changed while fix was running' };
    if (!encode(text, encoding).equals(bytes)) {
      return { failure: `the file has bytes that are not ${encoding.toUpperCase()}, which saving it would lose` };
    }
    // A rename would replace even a file that is read-only.
    for (const path of [realPath, dirname(realPath)]) accessSync(path, constants.W_OK);
    if (!isDryRun) replaceFile(realPath, encode(mark + spliced(source.text, splices), encoding));
    return { mark };
  } catch (error) {
    return { failure: `the file cannot be saved: ${printable(messageOf(error))}` };
  }
}
