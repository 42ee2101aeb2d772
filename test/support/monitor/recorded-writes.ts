/** What each container's recorded command writes, and where. */
export function usageOf(spec) {
  const usage = { containers: new Map(), emptyDirs: new Map() };
  for (const { name, command, volumeMounts = [] } of [...(spec.initContainers ?? []), ...spec.containers]) {
    const script = command.at(-1);
    const allocated = /fallocate -l (\d+) (\S+)\/f/.exec(script);
    const copied = /of=(\S+)\/f bs=1M count=(\d+)/.exec(script);
    const logged = /%0(\d+)d 0\) \| head -n (\d+)/.exec(script);
    const [bytes, folder] = allocated
      ? [BigInt(allocated[1]), allocated[2]]
      : copied
        ? [BigInt(copied[2]) << 20n, copied[1]]
        : [logged ? BigInt(logged[1]) * BigInt(logged[2]) : 0n, undefined];
    const mount = volumeMounts.find(({ mountPath }) => mountPath === folder);
    if (mount) usage.emptyDirs.set(mount.name, bytes);
    else usage.containers.set(name, bytes);
  }
  return usage;
}
