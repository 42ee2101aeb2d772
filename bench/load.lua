-- Sends the requests in a file in turn: a path, a space and a body on each line. A # in a body becomes a running number.
local entries, sent = {}, 0
local headers = { ["Content-Type"] = "application/json" }

function init(args)
  for line in io.lines(args[1]) do
    local path, body = line:match("^(%S+) (.*)$")
    local before, after = body:match("^([^#]*)#(.*)$")
    entries[#entries + 1] = { path = path, before = before, after = after, whole = not before and wrk.format("POST", path, headers, body) }
  end
end

function request()
  sent = sent + 1
  local entry = entries[sent % #entries + 1]
  return entry.whole or wrk.format("POST", entry.path, headers, entry.before .. sent .. entry.after)
end

function done(summary, latency)
  local errors = summary.errors
  io.write(string.format('\n{"requests":%d,"seconds":%f,"slowestMs":%f,"errors":%d}\n', summary.requests, summary.duration / 1e6,
    latency.max / 1000, errors.connect + errors.read + errors.write + errors.status + errors.timeout))
end
