// Writes the files in manifests/ that follow from others.
import { writeFileSync } from 'node:fs';
import { installMissing } from '../../test/support/programs.js';
import { GENERATED } from './generated.js';

installMissing(['helm']);
for (const [path, render] of Object.entries(GENERATED)) writeFileSync(path, await render());
