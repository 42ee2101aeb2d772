import { writeFileSync } from 'node:fs';
import { referencePages } from './pages.js';

for (const [path, text] of Object.entries(referencePages())) {
  writeFileSync(new URL(`../../docs/${path}`, import.meta.url), text);
}
