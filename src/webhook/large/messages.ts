import type { PolicyDocument } from '../../policy/document.js';
import type { Answer, Route } from '../answer.js';
import type { NamespaceCopy } from './namespace-copy.js';

/** The end of a body, and what the child needs to answer it. */
export interface Order {
  readonly type: 'order';
  readonly route: Route;
  /** Left out if the child already has this policy. */
  readonly policy: PolicyDocument | undefined;
  readonly ownNamespace: string | undefined;
  readonly now: number;
  readonly unread: string | undefined;
}

export type ToChild =
  /** A body comes in pieces. One at offset 0 starts the next body. */
  | { readonly type: 'piece'; readonly offset: number; readonly bytes: Uint8Array }
  | Order
  | { readonly type: 'namespace'; readonly copy: NamespaceCopy };

export type FromChild =
  | { readonly type: 'started' }
  | { readonly type: 'needs-namespace'; readonly name: string }
  | { readonly type: 'answer'; readonly answer: Answer }
  | { readonly type: 'refusal'; readonly statusCode: number; readonly message: string }
  | { readonly type: 'bug'; readonly error: Error };
