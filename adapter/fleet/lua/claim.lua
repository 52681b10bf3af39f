-- Decides requests in order, and returns a digit for each: its verdict (0
-- accepted, 1 fingerprint cooling, 2 group cooling), plus 4 if it set the marker.
--
-- ARGV[1] is the time at which the caller stops waiting. Then each request has
-- its value, and the TTLs of its fingerprint, group and marker in one string.
-- KEYS holds a key for each TTL that is not 0.

-- A late claim would be nobody's, and would suppress a job that nobody runs.
if now > tonumber(ARGV[1]) then
  return redis.error_reply('LATE the claim arrived after its deadline')
end

local values, held = redis.call('MGET', unpack(KEYS)), {}
for i, key in ipairs(KEYS) do
  if values[i] and string.find(values[i], '^1:%S+$') then
    held[key] = values[i]
  end
end

local taken = 0
local function nextKey(ttl)
  if ttl ~= '0' then
    taken = taken + 1
    return KEYS[taken]
  end
end

-- A key that holds our own value is free: the client has repeated this call.
local function cooling(key, value)
  return key and held[key] and held[key] ~= value
end

local function set(key, value, ttl)
  if key then
    redis.call('SET', key, value, 'PX', ttl)
    held[key] = value
  end
end

local answers, ttls, ttl, groupTTL, markerTTL = {}
for i = 2, #ARGV, 2 do
  local value, answer = ARGV[i], 0
  if ARGV[i + 1] ~= ttls then
    ttls = ARGV[i + 1]
    ttl, groupTTL, markerTTL = string.match(ttls, '(%d+) (%d+) (%d+)')
  end
  local fingerprint = nextKey(ttl)
  local group = nextKey(groupTTL)
  local marker = nextKey(markerTTL)
  if cooling(fingerprint, value) then
    answer = 1
  elseif cooling(group, value) then
    answer = 2
  else
    set(fingerprint, value, ttl)
    set(group, value, groupTTL)
  end
  if answer ~= 1 and marker and not cooling(marker, value) then
    set(marker, value, markerTTL)
    answer = answer + 4
  end
  answers[i / 2] = 48 + answer
end
return string.char(unpack(answers))
