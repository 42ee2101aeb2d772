// Loaded into the programs that end-to-end tests start. It notes each 4xx that ours get from an API server.
// The server's audit log would not do, since a malformed request is refused before it gets that far.
const { subscribe } = process.getBuiltinModule('node:diagnostics_channel');
const { appendFileSync } = process.getBuiltinModule('node:fs');

subscribe('http.client.response.finish', ({ request, response: { statusCode: status } }) => {
  const { method, path } = request;
  const isToApiServer = /^\/(apis?|version)\b/.test(path) && !path.includes('/proxy/');
  if (status < 400 || status > 499 || !isToApiServer || request.getHeader('user-agent') !== 'ephemeral-guard') return;
  // Only a ServiceAccount's token is a JWT.
  const isServiceAccount = /^Bearer ey/.test(request.getHeader('authorization') ?? '');
  appendFileSync(process.env.REFUSALS_FILE, `${JSON.stringify({ status, method, path, isServiceAccount })}\n`);
});
