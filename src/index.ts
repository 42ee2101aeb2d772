export { Policy } from './policy/policy.js';
