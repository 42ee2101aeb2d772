import { request as httpRequest, type IncomingHttpHeaders } from 'node:http';
import { request as httpsRequest, type RequestOptions } from 'node:https';

export interface Reply {
  status: number;
  headers: IncomingHttpHeaders;
  /** Each Warning header's text. */
  warnings: string[];
  text: string;
  /** The parsed text, if it is JSON. */
  body: any;
}

function parsed(text: string) {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

const ignore = () => {};

/** One request. A body that is neither a string nor a Buffer is sent as JSON. */
export function send(url: string, options: RequestOptions = {}, body?: unknown): Promise<Reply> {
  const payload = body === undefined || typeof body === 'string' || Buffer.isBuffer(body) ? body : JSON.stringify(body);
  const headers = { ...(payload !== undefined && { 'content-type': 'application/json' }), ...options.headers };
  return new Promise((resolve, reject) => {
    const request = url.startsWith('https') ? httpsRequest : httpRequest;
    request(url, { method: payload === undefined ? 'GET' : 'POST', ...options, headers }, (response) => {
      let text = '';
      response.setEncoding('utf8').on('data', (chunk) => (text += chunk));
      response.on('error', reject).on('end', () => {
        const warnings = (response.headersDistinct.warning ?? []).map((header) =>
          Buffer.from(header, 'latin1').toString().slice('299 - "'.length, -1).replace(/\\(.)/g, '$1'),
        );
        resolve({ status: response.statusCode!, headers: response.headers, warnings, text, body: parsed(text) });
      });
    })
      // A refusal can arrive while the body is still going out, and Node.js then leaves a reset with no listener.
      .on('socket', (socket) => socket.off('error', ignore).on('error', ignore))
      .on('error', reject)
      .end(payload);
  });
}
