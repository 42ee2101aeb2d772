// All that we use of the client. The build makes a file of its own of this, which only a command that connects loads.
export { KubeConfig } from '@kubernetes/client-node';
