import { uidOf, type Identity, type Owner } from './identity.js';
import type { JsonObject } from './json.js';
import { kindKey, type GroupKind } from './workloads.js';

/** The object at the top of a chain of controllers: the one that a person edits. */
export interface TopOwner extends Owner {
  readonly namespace: string;
}

/** The same for an owner that was deleted and made again, whose old pods may still be there. */
export const ownerKey = ({ namespace, group, kind, name }: TopOwner): string => `${namespace}/${group}/${kind}/${name}`;

/** A static pod's mirror names its Node as the controller, which would lump all of a node's static pods together. */
export const isNode = ({ group, kind }: Owner): boolean => group === '' && kind === 'Node';

/** Who controls whom. Add the workloads, then ask about any object. It keeps one small entry for each owned workload. */
export class Owners {
  private readonly controllers = new Map<string, Owner>();
  private readonly kinds = new Map<string, GroupKind>();

  /** The kind of every controller that was named so far. */
  get controllerKinds(): GroupKind[] {
    return [...this.kinds.values()];
  }

  add(object: JsonObject, identity: Identity): void {
    if (identity.controller !== undefined) this.controllers.set(uidOf(object), identity.controller);
    this.noteKind(identity);
  }

  /** For pods, which control nothing: it keeps their controller's kind and no entry. */
  noteKind({ controller }: Identity): void {
    if (controller !== undefined) this.kinds.set(kindKey(controller), controller);
  }

  /** The object's controllers, nearest first. The chain ends at one that was not added: gone, or of a kind not listed. */
  chainOf({ controller }: Identity): Owner[] {
    const chain = new Map<string, Owner>();
    let next = controller;
    for (; next !== undefined && !isNode(next) && !chain.has(next.uid); next = this.controllers.get(next.uid)) {
      chain.set(next.uid, next);
    }
    return [...chain.values()];
  }

  /** An object with no controller is its own top owner. */
  topOf(object: JsonObject, identity: Identity): TopOwner {
    return this.topOfUid(uidOf(object), identity);
  }

  /** For an object that was not kept. */
  topOfUid(ownUid: string, identity: Identity): TopOwner {
    const chain = this.chainOf(identity);
    const last = chain.at(-1) ?? { ...identity, uid: ownUid };
    // A cycle has no top. Its members agree on the one with the lowest uid.
    const cycleStart = chain.findIndex(({ uid }) => uid === this.controllers.get(last.uid)?.uid);
    const cycle = cycleStart < 0 ? [] : chain.slice(cycleStart);
    const { group, kind, name, uid } = cycle.reduce((low, owner) => (owner.uid < low.uid ? owner : low), last);
    return { group, kind, name, uid, namespace: identity.namespace ?? '' };
  }
}
