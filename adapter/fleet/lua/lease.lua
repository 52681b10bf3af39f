-- Takes or keeps the right to probe after one trip, and returns 1 if the caller
-- has it. The record is "1 TRIP HOLDER UNTIL TERM".
--
-- The holder keeps the lease until its term is over and another replica wants
-- it. Each takeover doubles the term, so that however rare calls are, a holder
-- in the end keeps it long enough to get one.
local trip, caller = tonumber(ARGV[1]), ARGV[2]
local wants, probing = ARGV[3] == '1', ARGV[4] == '1'
local dueIn, firstTerm, lifetime = tonumber(ARGV[5]), tonumber(ARGV[6]), tonumber(ARGV[7])

local function hold(ends, term)
  local record = string.format('1 %.0f %s %.0f %.0f', trip, caller, ends, term)
  redis.call('SET', KEYS[1], record, 'PXAT', string.format('%.0f', ends + lifetime))
  return 1
end

local record = redis.call('MGET', KEYS[1])[1] or ''
local leased, holder, ends, term = string.match(record, '^1 (%d+) (%S+) (%d+) (%d+)$')
if tonumber(leased or 0) ~= trip then
  -- A lease for a later trip stands for its term, while the caller catches up.
  local superseded = leased and tonumber(leased) > trip and now <= tonumber(ends)
  if (wants or probing) and not superseded then
    return hold(now + dueIn + firstTerm, firstTerm)
  end
elseif holder == caller then
  if probing then
    hold(math.max(tonumber(ends), now + firstTerm), tonumber(term))
  end
  return 1
elseif wants and now > tonumber(ends) then
  return hold(now + 2 * term, 2 * term)
end
return 0
