import { quote } from '../../text/escape.js';

/** Reports end up in CI logs, and a URL may hold a password or a token. */
export const withoutCredentials = (text: string): string =>
  text.replace(/(?<=:\/\/)[^/@\s]+@/g, '').replace(/\?(?!ref=[^&\s]*(?:\s|$))[\w-]+=[^\s"']*/g, '?...');

export const quoteAddress = (address: string): string => quote(withoutCredentials(address));
