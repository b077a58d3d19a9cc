-- wrk's side of `wrk` in load.py: fills in the request, and checks every answer.
local expect, times, rows, thread
local templates = {}
local serial = 0
faults, example = 0, ""

function setup(only) thread = only end

function init(args)
  for head, body in io.open(args[1], "rb"):read("*a"):gmatch("(.-)\r\n\r\n([^\n]*)\n") do
    templates[#templates + 1] = { (head:gsub("\r\nContent%-Length: %d+", "")), body }
  end
  expect, times, rows = args[2], tonumber(args[3]), tonumber(args[4])
end

function request()
  serial = serial + 1
  local head, body = unpack(templates[serial % #templates + 1])
  local filled = body:gsub("@(%a+)@", { serial = serial, row = serial % rows })
  return head .. "\r\nContent-Length: " .. #filled .. "\r\n\r\n" .. filled
end

function response(status, _, answer)
  local found, at = -1, 0
  while at do found, at = found + 1, answer:find(expect, at + 1, true) end
  if status ~= 200 or found ~= times or answer:find('"errors"', 1, true) then
    faults, example = faults + 1, answer
  end
end

function done(summary)
  local e = summary.errors
  local lost = e.connect + e.read + e.write + e.timeout
  io.write(("tally %d %d %d %s"):format(
    summary.requests, thread:get("faults") + lost, summary.duration, thread:get("example")))
end
