-- Merges records into the hash KEYS[1]. A record is "VERSION TIME BODY", and the
-- later time wins. Returns the hash without its expired records, or nothing if
-- its revision, kept in the field "", is still the one that the caller knows.
--
-- ARGV: the known revision, a new one, the records' lifetime, and then a field
-- and a record for each write.
local key, lifetime = KEYS[1], tonumber(ARGV[3])

local function timeOf(record)
  local time = record and tonumber(string.match(record, '^%d+ (%d+) '))
  -- A time far ahead of the clock would outrank every write to come.
  return time and time < now + 60000 and time or 0
end

local revision = redis.pcall('HGET', key, '')
if type(revision) == 'table' then -- The key is not a hash.
  redis.call('DEL', key)
end

for i = 4, #ARGV, 2 do
  if timeOf(ARGV[i + 1]) > timeOf(redis.call('HGET', key, ARGV[i])) then
    redis.call('HSET', key, ARGV[i], ARGV[i + 1], '', ARGV[2])
    redis.call('PEXPIRE', key, ARGV[3])
  end
end
if #ARGV == 3 and revision == ARGV[1] then
  return false
end

local stored, live = redis.call('HGETALL', key), {}
for i = 1, #stored, 2 do
  if stored[i] ~= '' and timeOf(stored[i + 1]) + lifetime <= now then
    redis.call('HDEL', key, stored[i])
  else
    live[#live + 1] = stored[i]
    live[#live + 1] = stored[i + 1]
  end
end
return live
